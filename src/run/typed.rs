//! Runs whose final answer is a value.

use std::{error::Error as _, sync::Arc};

use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Value, value::RawValue};

use super::{RunBuilder, prompt::Prompt};
use crate::{
    Error, ErrorKind, Outcome, Result,
    driver::AnswerCheck,
    engine::{Repairs, TurnStart},
    input::Pieces,
    output::out_of_range,
    policy::printable,
    protocol::{TextUserInput, ThreadInjectItemsParams, UserInput},
    rpc::Outgoing,
};

/// The problem may quote the answer, and so a stranger's text. It therefore goes as a tool's output, and not in here.
const ASK_AGAIN: &str = "Your final answer was not accepted, and the text named \"problem\" above says why. Answer again, \
    with only JSON that fits the schema.";

const LONGEST_FEEDBACK_CHARS: usize = 1000;

/// The final answer of a run as a value, and the rest of its outcome.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Output<T> {
    /// The final answer, parsed.
    pub value: T,
    /// What else the run did.
    pub outcome: Outcome,
}

impl RunBuilder {
    /// Has the model answer with a `T`, whose fields it writes in the order that they are declared.
    ///
    /// A type that strict JSON Schema can't describe, such as a map, fails with [`ErrorKind::InvalidInput`] before the
    /// turn. An answer that does not parse fails the run with [`ErrorKind::InvalidOutput`], and its outcome has the text.
    #[cfg(feature = "schema")]
    pub fn output<T: DeserializeOwned + schemars::JsonSchema>(self) -> RunBuilder<Output<T>> {
        self.parsing(crate::output::strict_schema::<T>())
    }

    /// As `output`, with a strict JSON Schema of the caller's own. The model writes each object's fields in the
    /// order of its `required` list.
    ///
    /// Codex does not check the answer against it: the answer has to parse as a `T`, and with
    /// [`repair`](RunBuilder::repair) to keep to its ranges.
    pub fn output_with_schema<T: DeserializeOwned>(self, schema: &(impl Serialize + ?Sized)) -> RunBuilder<Output<T>> {
        self.parsing(crate::output::ordered_schema(schema))
    }

    fn parsing<T: DeserializeOwned>(mut self, schema: Result<Box<RawValue>>) -> RunBuilder<Output<T>> {
        let parses = |text: &str| parse::<T>(text).map(drop);
        self.spec.expected = Some(Expected { schema, parses, checks: Vec::new(), repairs: None });
        RunBuilder { spec: self.spec, conclude }
    }
}

impl<T: DeserializeOwned + 'static> RunBuilder<Output<T>> {
    /// Tells the model what is wrong with its answer and asks again, up to this many times.
    ///
    /// With this, even with 0, an answer is also held to the schema's ranges: of numbers, and of the lengths of strings
    /// and lists.
    ///
    /// Each attempt is a turn of the same run, with its settings, and within its timeout and budgets. The outcome adds
    /// them up. Between two, the events have [`Abandoned`](crate::Event::Abandoned) and
    /// [`Retrying`](crate::Event::Retrying).
    ///
    /// While a [goal](crate::Session::set_goal) is active, the run fails with [`ErrorKind::InvalidInput`].
    pub fn repair(mut self, attempts: u32) -> Self {
        self.spec.expected.iter_mut().for_each(|expected| expected.repairs = Some(attempts));
        self
    }

    /// Adds a check of your own. An answer that it refuses is treated as one that did not parse, so with
    /// [`repair`](Self::repair) the model reads the message. It should be quick, and may run twice on one answer.
    pub fn check(mut self, check: impl Fn(&T) -> Result<(), String> + Send + Sync + 'static) -> Self {
        let check = Arc::new(move |text: &str| check(&parse(text)?).map_err(unfit));
        self.spec.expected.iter_mut().for_each(|expected| expected.checks.push(check.clone()));
        self
    }
}

/// What a run's final answer has to be.
pub(super) struct Expected {
    schema: Result<Box<RawValue>>,
    parses: fn(&str) -> Result<()>,
    checks: Vec<AnswerCheck>,
    repairs: Option<u32>,
}

impl Expected {
    pub(super) fn schema(&self) -> Result<Box<RawValue>> {
        self.schema.clone()
    }

    pub(super) fn may_ask_again(&self) -> bool {
        self.repairs.is_some_and(|attempts| attempts > 0)
    }

    pub(super) fn check(&self) -> AnswerCheck {
        let schema = self.schema.as_ref().ok().filter(|_| self.repairs.is_some());
        let ranges: Option<Value> = schema.and_then(|schema| serde_json::from_str(schema.get()).ok());
        let (parses, checks) = (self.parses, self.checks.clone());
        Arc::new(move |text| {
            parses(text)?;
            if let Some(schema) = &ranges {
                out_of_range(schema, &parse(text)?).map_or(Ok(()), |problem| Err(unfit(problem)))?;
            }
            checks.iter().try_for_each(|check| check(text))
        })
    }

    /// `first` is the run's own prompt, whose settings and schema each further one has.
    pub(super) fn repairs(self, mut first: Prompt) -> Option<Repairs> {
        (first.params.input, first.params.additional_context) =
            (vec![UserInput::Text(TextUserInput::new(ASK_AGAIN))], None);
        Some(Repairs::new(self.repairs?, move |fault| {
            // Only a check that panicked has no source, and the model can't mend that.
            let problem = fault.source().ok_or_else(|| fault.clone())?.to_string();
            let problem: String = printable(&problem).chars().take(LONGEST_FEEDBACK_CHARS).collect();
            let problem =
                ThreadInjectItemsParams::new(Pieces::one("problem", &problem).items(), &first.params.thread_id);
            Ok(TurnStart { preceded_by: Some(Outgoing::typed(&problem)?), ..first.turn_start()? })
        }))
    }
}

/// The run has completed, so the answer has parsed once already. It is parsed again here since a `T` need not be `Send`.
fn conclude<T: DeserializeOwned>(outcome: Outcome) -> Result<Output<T>> {
    match parse(outcome.text()) {
        Ok(value) => Ok(Output { value, outcome }),
        Err(error) => Err(error.with_outcome(outcome)),
    }
}

fn parse<T: DeserializeOwned>(answer: &str) -> Result<T> {
    serde_json::from_str(answer).map_err(|error| match answer {
        "" => invalid_output("the run gave no final answer").with_source(error),
        _ => unfit(error),
    })
}

fn unfit(problem: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> Error {
    let problem = problem.into();
    let cause = format!("the final answer is not the value that was asked for: {}", printable(&problem.to_string()));
    invalid_output(&cause).with_source(problem)
}

fn invalid_output(cause: &str) -> Error {
    Error::new(ErrorKind::InvalidOutput, format!("{cause}. See the error's `outcome()`, or run it again"))
}
