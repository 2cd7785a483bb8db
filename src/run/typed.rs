//! Runs whose final answer is a value.

use serde::{Serialize, de::DeserializeOwned};
use serde_json::value::RawValue;

use super::RunBuilder;
use crate::{Error, ErrorKind, Outcome, Result, policy::printable};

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
    /// Neither Codex nor this crate checks the answer against it: the answer only has to parse as a `T`.
    pub fn output_with_schema<T: DeserializeOwned>(self, schema: &(impl Serialize + ?Sized)) -> RunBuilder<Output<T>> {
        self.parsing(crate::output::ordered_schema(schema))
    }

    fn parsing<T: DeserializeOwned>(mut self, schema: Result<Box<RawValue>>) -> RunBuilder<Output<T>> {
        self.spec.expect_answer(schema, |text| parse::<T>(text).map(drop));
        RunBuilder { spec: self.spec, conclude }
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
    serde_json::from_str(answer).map_err(|error| {
        let cause = match answer {
            "" => "the run gave no final answer".to_owned(),
            _ => format!("the final answer is not the value that was asked for: {}", printable(&error.to_string())),
        };
        let message = format!("{cause}. See the error's `outcome()`, or run it again");
        Error::new(ErrorKind::InvalidOutput, message).with_source(error)
    })
}
