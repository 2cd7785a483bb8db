//! What tokens cost, at the caller's prices.

use std::collections::BTreeMap;

use super::{Report, Usage};
use crate::{Error, ErrorKind, Result, policy::printable};

/// What a million of one model's tokens cost, in any currency.
#[derive(Clone, Copy, Debug, PartialEq)]
#[must_use]
pub struct Price {
    input: f64,
    cached_input: f64,
    cache_write: f64,
    output: f64,
}

impl Price {
    /// The prices of input and of output, reasoning included. The cache's tokens cost as input, unless you say otherwise.
    pub fn per_million(input: f64, output: f64) -> Self {
        Self { input, cached_input: input, cache_write: input, output }
    }

    /// The price of input that the provider had cached.
    pub fn cached_input(self, price: f64) -> Self {
        Self { cached_input: price, ..self }
    }

    /// The price of input that the provider wrote to its cache.
    pub fn cache_write(self, price: f64) -> Self {
        Self { cache_write: price, ..self }
    }

    fn of(self, usage: Usage) -> f64 {
        let fresh =
            usage.input_tokens.saturating_sub(usage.cached_input_tokens).saturating_sub(usage.cache_write_tokens);
        let parts = [
            (fresh, self.input),
            (usage.cached_input_tokens, self.cached_input),
            (usage.cache_write_tokens, self.cache_write),
            (usage.output_tokens, self.output),
        ];
        parts.iter().map(|(tokens, price)| *tokens as f64 * price).sum::<f64>() / 1e6
    }
}

/// A [`Price`] for each model, for [`Outcome::cost`](crate::Outcome::cost) and
/// [`RunBuilder::cost_budget`](crate::RunBuilder::cost_budget). The crate knows no prices of its own.
///
/// ```
/// use codex_agent::{Price, Prices};
///
/// let prices = Prices::new().model("my-model", Price::per_million(2.0, 10.0).cached_input(0.2));
/// ```
#[derive(Clone, Debug, Default, PartialEq)]
#[must_use]
pub struct Prices(BTreeMap<String, Price>);

impl Prices {
    /// No prices yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the price of the model with exactly this name.
    pub fn model(mut self, name: impl Into<String>, price: Price) -> Self {
        self.0.insert(name.into(), price);
        self
    }

    pub(crate) fn find(&self, model: &str) -> Result<Price> {
        let problem = match self.0.get(model) {
            Some(it) if [it.input, it.cached_input, it.cache_write, it.output].into_iter().all(is_amount) => {
                return Ok(*it);
            }
            Some(_) => "has a price that is negative or not a number",
            None => "has no price",
        };
        let message = format!("the model \"{}\" {problem}. Give it one with `Prices::model`", printable(model));
        Err(Error::new(ErrorKind::InvalidInput, message))
    }

    pub(crate) fn cost_of(&self, report: &Report) -> Result<f64> {
        let counted = report.usage_by_model.values().fold(Usage::default(), |sum, usage| sum + *usage);
        let unknown = if report.is_review {
            "Codex reports no usage for a review"
        } else if report.lacks_usage {
            "the provider reports no usage"
        } else if counted != report.usage + report.agent_usage {
            "Codex did not say which model used some of the tokens"
        } else {
            let mut models = report.usage_by_model.iter();
            return models.try_fold(0.0, |sum, (model, usage)| Ok(sum + self.find(model)?.of(*usage)));
        };
        Err(Error::new(ErrorKind::Unsupported, format!("the run's cost is not known: {unknown}. Go by time instead")))
    }
}

/// The most that a run may cost.
#[derive(Clone, Debug)]
pub(crate) struct CostBudget {
    pub(crate) amount: f64,
    pub(crate) prices: Prices,
}

impl CostBudget {
    /// Refuses a budget that a run on this model could not be held to.
    pub(crate) fn check(&self, model: &str) -> Result<()> {
        if !is_amount(self.amount) {
            return Err(Error::new(ErrorKind::InvalidInput, format!("a cost budget can't be {}", self.amount)));
        }
        self.prices.find(model).map(drop)
    }

    /// The reason to stop a run that has done this much, if there is one.
    pub(crate) fn exceeded_by(&self, report: &Report) -> Option<Error> {
        let message = match self.prices.cost_of(report) {
            Ok(cost) if cost <= self.amount => return None,
            Ok(cost) => format!(
                "the run was interrupted at a cost of {cost:.4}. Raise its budget of {} to let it finish",
                self.amount
            ),
            Err(error) => format!("the run can't be held to its cost budget: {error}"),
        };
        Some(Error::new(ErrorKind::CostBudget, message))
    }
}

fn is_amount(number: f64) -> bool {
    number.is_finite() && number >= 0.0
}
