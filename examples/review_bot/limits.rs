//! The time and the tokens that all parts of a review share.

use std::{cell::RefCell, collections::HashMap, mem, ops::Add, time::Duration};

use codex_agent::{Event, Output, RunBuilder, event::Usage};
use futures::StreamExt;
use tokio::time::{Instant, sleep, timeout_at};

use crate::Result;

pub(crate) struct Limits {
    timeout: Duration,
    deadline: Instant,
    budget: Option<u64>,
    /// By the number of the part.
    used: RefCell<HashMap<usize, Usage>>,
}

impl Limits {
    pub(crate) fn new(timeout: Duration, budget: Option<u64>) -> Self {
        // Unlike an addition, a timer takes any duration.
        Self { timeout, deadline: sleep(timeout).deadline(), budget, used: RefCell::default() }
    }

    pub(crate) fn usage(&self) -> Usage {
        self.used.borrow().values().copied().fold(Usage::default(), Usage::add)
    }

    pub(crate) async fn in_time<T, E>(&self, work: impl Future<Output = std::result::Result<T, E>>) -> Result<T>
    where
        E: Into<Box<dyn std::error::Error>>,
    {
        let late = |_| format!("the time of {} ran out. Raise `--timeout`", humantime::format_duration(self.timeout));
        timeout_at(self.deadline, work).await.map_err(late)?.map_err(Into::into)
    }

    /// Runs a turn of a part's session, and counts its tokens. Giving up drops the run, which interrupts it.
    pub(crate) async fn run<T: 'static>(&self, part: usize, run: RunBuilder<Output<T>>) -> Result<T> {
        self.check_budget()?;
        let mut run = self.in_time(run.start()).await?;
        self.in_time(async {
            let (mut has_spoken, mut was_spared) = (false, false);
            while let Some(event) = run.next().await {
                has_spoken |= matches!(event, Event::Text(_));
                let Event::Usage { session, .. } = event else { continue };
                self.used.borrow_mut().insert(part, session);
                // A request that ends in a message is most likely the answer, which is paid for and worth having.
                let may_be_done = mem::take(&mut has_spoken) && !was_spared;
                match self.check_budget() {
                    Err(_) if may_be_done => was_spared = true,
                    within_budget => within_budget?,
                }
            }
            Result::Ok(run.await?.value)
        })
        .await
    }

    fn check_budget(&self) -> Result<()> {
        let used = self.usage().total_tokens;
        match self.budget.filter(|&budget| used >= budget) {
            Some(budget) => {
                Err(format!("{used} tokens are used, of a budget of {budget}. Raise `--token-budget`").into())
            }
            None => Ok(()),
        }
    }
}
