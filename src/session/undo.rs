//! Takes runs back, in the workspace and in the conversation.

use std::{future::ready, time::Duration};

use futures::{
    FutureExt, StreamExt, TryStreamExt,
    future::{BoxFuture, try_join_all},
    stream::BoxStream,
};
use tokio::time::{sleep, timeout};

use super::Session;
use crate::{
    Error, ErrorKind, Result,
    client::pages,
    protocol::{
        SortDirection, ThreadBackgroundTerminalsCleanParams, ThreadRevertParams, ThreadTurnsListParams, Turn,
        TurnItemsView,
    },
    workspace::Undoing,
};

const AGENTS_LIMIT: Duration = Duration::from_secs(30);
const AGENTS_PAUSE: Duration = Duration::from_millis(20);

/// An undo that has not begun. Await it.
///
/// It stops the session's sub-agents and commands, restores the files, and cuts the conversation. If any part fails,
/// files and conversation are both left as they were. Once polled, it goes on to its end even if the future is dropped.
///
/// # Errors
///
/// - [`ErrorKind::Conflict`]: somebody has changed a file that it would restore, or the run moved an unrecorded file
///   onto one. The message names the files. Or the run's [untrusted](crate::Input::untrusted) text would stay.
/// - [`ErrorKind::NoCheckpoint`]: the conversation has no turn left, or one that ran without checkpoints.
/// - [`ErrorKind::Busy`]: a run is under way.
/// - [`ErrorKind::Unsupported`]: the session is ephemeral, or the experimental API is off.
#[derive(Debug)]
#[must_use = "nothing is undone until this is awaited"]
pub struct Undo {
    session: Session,
    since: Option<String>,
    force: bool,
}

impl Undo {
    /// Takes back this turn and every later one. The id is that of [`Outcome::turn_id`](crate::Outcome::turn_id).
    pub fn since(mut self, turn_id: impl Into<String>) -> Self {
        self.since = Some(turn_id.into());
        self
    }

    /// Restores files even where that loses later changes, or a file that the run moved onto them. A turn with no
    /// checkpoint leaves the conversation, and its files stay. So does untrusted text that can't be taken back.
    pub fn force(mut self) -> Self {
        self.force = true;
        self
    }

    async fn carry_out(self) -> Result<()> {
        let Self { session, since, force } = self;
        let (client, checkpoints) = (session.client(), session.checkpoints()?);
        if session.setup().settings().ephemeral {
            return Err(unsupported("Codex can't take a turn out of an ephemeral session. Drop `ephemeral`"));
        } else if !client.is_experimental() {
            return Err(unsupported("an undo has to stop commands, so leave `ClientBuilder::experimental_api` on"));
        }
        let _codex = session.ready().await?;
        let _no_run = checkpoints.turnstile.write().await;
        session.ensure_idle()?;
        checkpoints.catch_up().await;
        session.settle_undo().await?;
        let (cut, turns) = session.turns_since(since.as_deref()).await?;
        session.stop_background_work().await?;
        // Codex may have begun a turn by itself meanwhile.
        session.ensure_idle()?;

        checkpoints.with_ledger(move |ledger| ledger.restore(Undoing { turns, force })).await?;
        match client.request(ThreadRevertParams::new(cut, session.id())).await {
            Ok(_) => checkpoints.with_ledger(|ledger| ledger.settle(true)).await,
            Err(error) if error.rpc().is_some() => {
                checkpoints.with_ledger(|ledger| ledger.settle(false)).await?;
                Err(if error.codex_says("paginated") { unsupported(TOO_OLD) } else { error })
            }
            // With no reply, only the history tells. If that can't be read either, the next start or run settles it.
            Err(error) => session.settle_undo().map(|_| Err(error)).await,
        }
    }
}

const TOO_OLD: &str = "this thread is stored in Codex's older form, which it can't cut. Fork it with `at_turn` instead";

impl IntoFuture for Undo {
    type Output = Result<()>;
    type IntoFuture = BoxFuture<'static, Result<()>>;

    fn into_future(self) -> Self::IntoFuture {
        let cut_short =
            |error| Err(Error::new(ErrorKind::Closed, format!("the undo was cut short: {error}")).with_source(error));
        Box::pin(async move { tokio::spawn(self.carry_out()).await.unwrap_or_else(cut_short) })
    }
}

impl Session {
    /// Describes taking back the last run: its changes to the workspace, and its turn in the conversation. Each undo
    /// goes one run further back. The session must keep [`checkpoints`](crate::SessionBuilder::checkpoints).
    pub fn undo(&self) -> Undo {
        Undo { session: self.clone(), since: None, force: false }
    }

    /// Finishes an undo that was cut short, if the conversation has lost its turns, and takes it back otherwise.
    pub(super) async fn settle_undo(&self) -> Result<()> {
        let checkpoints = self.checkpoints()?;
        let Some(first) = checkpoints.with_ledger(|ledger| ledger.unsettled()).await? else { return Ok(()) };
        let is_kept = self.turns_newest_first().try_any(|turn| ready(turn.id == first)).await?;
        checkpoints.with_ledger(move |ledger| ledger.settle(!is_kept)).await
    }

    pub(super) fn turns_newest_first(&self) -> BoxStream<'static, Result<Turn>> {
        let mut params = ThreadTurnsListParams::new(self.id());
        params.items_view = Some(TurnItemsView::NotLoaded);
        params.sort_direction = Some(SortDirection::Desc);
        let turns = pages(self.client().clone(), params, |params| &mut params.cursor);
        turns.filter(|turn| ready(!turn.as_ref().is_err_and(Error::says_thread_has_no_turn))).boxed()
    }

    /// The turn to cut the conversation before, and the runs' turns that go with it, oldest first.
    async fn turns_since(&self, first: Option<&str>) -> Result<(String, Vec<String>)> {
        let repairs = self.checkpoints()?.with_ledger(|ledger| ledger.repairs()).await?;
        let listed = self.turns_newest_first().try_filter(move |turn| ready(!repairs.contains(&turn.id)));
        let (mut listed, mut turns) = (listed.boxed(), Vec::new());
        let mut next = listed.try_next().await?;
        while let Some(turn) = next {
            next = listed.try_next().await?;
            // Codex 0.152 to 0.177 list a review as two turns, and can cut only before the inner one. That comes
            // first, has the later id and never completes.
            let inner = next.take_if(|inner| inner.id > turn.id && inner.completed_at.is_none());
            if inner.is_some() {
                next = listed.try_next().await?;
            }
            turns.push(turn.id.clone());
            if first.is_none_or(|first| first == turn.id) {
                turns.reverse();
                return Ok((inner.unwrap_or(turn).id, turns));
            }
        }
        Err(match first {
            Some(id) => Error::new(ErrorKind::InvalidInput, format!("the conversation has no turn {id:?} to undo")),
            None => Error::new(ErrorKind::NoCheckpoint, "there is nothing to undo: the conversation has no turn"),
        })
    }

    fn ensure_idle(&self) -> Result<()> {
        let busy =
            |_| Err(Error::new(ErrorKind::Busy, "the session has a run. Wait for it or interrupt it, then undo"));
        self.current_run().map_or(Ok(()), busy)
    }

    async fn stop_background_work(&self) -> Result<()> {
        let stop_agents = async {
            while let Some(agent) = self.agents().first() {
                // It may have ended by itself just now.
                _ = self.cancel_agent(agent);
                sleep(AGENTS_PAUSE).await;
            }
        };
        let late = |_| Error::new(ErrorKind::Timeout, "the session's sub-agents did not stop, so nothing was undone");
        timeout(AGENTS_LIMIT, stop_agents).await.map_err(late)?;

        let client = self.client();
        let agents = client.sub_agents(self.id()).await?.into_iter().map(|agent| agent.id);
        let clean = async |thread_id| match client.request(ThreadBackgroundTerminalsCleanParams::new(thread_id)).await {
            // A thread that is not loaded has no commands.
            Err(error) if error.kind() != ErrorKind::ThreadNotFound => Err(error),
            _ => Ok(()),
        };
        try_join_all(agents.chain([self.id().to_owned()]).map(clean)).await.map(drop)
    }
}

fn unsupported(message: &str) -> Error {
    Error::new(ErrorKind::Unsupported, message)
}
