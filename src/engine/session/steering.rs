//! Input that joins a running turn. Codex accepts a steer and then drops it if the turn is interrupted first.

use std::mem;

use serde_json::value::RawValue;
use tokio::sync::oneshot;

use super::{OWN, Purpose, RunKey, Session};
use crate::{
    Error, ErrorKind, Result,
    engine::{calls::Outgoing, context::Context},
    input::texts,
    protocol::{TurnSteerParams, UserInput},
};

pub(super) struct Steering {
    /// The first user message of a turn is its prompt, whatever it says.
    prompt_due: bool,
    /// Steers that Codex has not echoed.
    unseen: Vec<Steer>,
}

struct Steer {
    serial: u64,
    input: Vec<UserInput>,
    accepted: bool,
}

impl Steering {
    pub(super) fn new(prompt_due: bool) -> Self {
        Self { prompt_due, unseen: Vec::new() }
    }

    /// Whether every steer is known to be accepted or refused.
    pub(super) fn is_settled(&self) -> bool {
        self.unseen.iter().all(|steer| steer.accepted)
    }

    pub(super) fn take_lost(&mut self) -> Vec<Vec<UserInput>> {
        mem::take(&mut self.unseen).into_iter().filter(|steer| steer.accepted).map(|steer| steer.input).collect()
    }
}

impl Session {
    pub(crate) fn steer(
        &mut self,
        key: RunKey,
        input: Vec<UserInput>,
        replier: oneshot::Sender<Result<()>>,
        cx: &mut Context,
    ) -> Result<()> {
        let thread_id = self.threads[OWN].id.clone();
        let (run, turn) = self.own_run(key).filter(|(_, turn)| !turn.is_winding_up()).ok_or_else(cannot_steer)?;
        let turn_id = turn.id.clone().ok_or_else(cannot_steer)?;
        let params = TurnSteerParams::new(turn_id, input, &*thread_id);
        let (request, serial) = (Outgoing::typed(&params)?, cx.serial());
        run.steering.unseen.push(Steer { serial, input: params.input, accepted: false });
        cx.call(request, self.waiter(Purpose::Steer(serial, replier)), None);
        Ok(())
    }

    pub(super) fn on_steer_reply(&mut self, serial: u64, reply: Result<&RawValue>) -> Result<()> {
        if let Some(unseen) = self.run.as_mut().map(|run| &mut run.steering.unseen) {
            unseen.retain(|steer| steer.serial != serial || reply.is_ok());
            unseen.iter_mut().for_each(|steer| steer.accepted |= steer.serial == serial);
        }
        reply.map(drop)
    }

    pub(super) fn on_user_message(&mut self, content: &[UserInput]) {
        let Some(steering) = self.run.as_mut().map(|run| &mut run.steering) else { return };
        if !mem::take(&mut steering.prompt_due)
            && let Some(echoed) = steering.unseen.iter().position(|steer| texts(&steer.input).eq(texts(content)))
        {
            steering.unseen.remove(echoed);
        }
    }
}

pub(crate) fn cannot_steer() -> Error {
    Error::new(ErrorKind::NotPending, "the run is over or is being stopped. Send this as a new run")
}
