//! What a run leaves behind keeps that run's sandbox: its commands, such as a shell, and its sub-agents. A later run
//! could make them write for it, so they are stopped before a run with a tighter sandbox is sent.

use std::{mem, task::Poll};

use super::{
    Context,
    agents::{OWN, Place, Threads},
    context::Purpose,
    rejoin::EarlierAgents,
};
use crate::{
    Error, ErrorKind, Result, Sandbox,
    protocol::{ThreadArchiveParams, ThreadUnarchiveParams},
};

pub(super) struct Leftovers {
    /// The thread was resumed on a server that outlives its clients, and may have commands that an earlier one left.
    may_have_earlier_commands: bool,
    /// How many of the calls that unload a sub-agent still wait for their reply.
    replies_due: usize,
}

impl Leftovers {
    pub(super) fn new(may_have_earlier_commands: bool) -> Self {
        Self { may_have_earlier_commands, replies_due: 0 }
    }

    pub(super) fn is_unloading(&self) -> bool {
        self.replies_due > 0
    }

    /// Takes the next step towards having nothing left with more access than `sandbox` gives.
    pub(super) fn clear(
        &mut self,
        sandbox: Sandbox,
        threads: &mut Threads,
        earlier: &EarlierAgents,
        cx: &mut Context,
    ) -> Poll<Result<()>> {
        if sandbox == Sandbox::FullAccess {
            return Poll::Ready(Ok(()));
        }
        if stop_wider_agents(sandbox, threads, earlier, cx) || !earlier.are_known() || self.is_unloading() {
            return Poll::Pending;
        }
        if sandbox == Sandbox::ReadOnly && mem::take(&mut self.may_have_earlier_commands) {
            threads[OWN].commands.on_started(Sandbox::WorkspaceWrite);
        }
        for place in threads.places() {
            let thread = &mut threads[place];
            // Unloading a sub-agent ends its commands too.
            if thread.commands.may_exceed(sandbox)
                && !thread.end_commands(cx)
                && place == OWN
                && thread.items.has_command()
            {
                let message = format!(
                    "a command from an earlier run has a wider sandbox than {sandbox}, and can't be ended. Leave \
                     `ClientBuilder::experimental_api` on, or start another session"
                );
                return Poll::Ready(Err(Error::new(ErrorKind::Sandbox, message)));
            }
        }
        if threads.places().any(|place| threads[place].commands.are_being_ended()) {
            return Poll::Pending;
        }
        // Codex (0.152 to 0.177) can't tighten a sub-agent's sandbox, and archiving is the only way to unload one.
        // Archiving a sub-agent also archives those below it, so they go one at a time.
        let Some(agent) = threads.agents().find(|&place| is_wider(place, sandbox, threads)) else {
            return Poll::Ready(Ok(()));
        };
        cx.call_urgently(&ThreadArchiveParams::new(&*threads[agent].id), threads[agent].waiter(Purpose::Archive));
        self.replies_due += 1;
        Poll::Pending
    }

    pub(super) fn on_archived(
        &mut self,
        agent: Place,
        reply: Result<()>,
        threads: &mut Threads,
        cx: &mut Context,
    ) -> Result<()> {
        self.replies_due -= 1;
        if let Err(error) = reply {
            let message = "a sub-agent from an earlier run has a wider sandbox than this run, and Codex can't unload it, \
                           as it can't in an ephemeral session. Run this in another session";
            let is_refused = error.rpc().is_some();
            return Err(if is_refused { Error::new(ErrorKind::Sandbox, message).with_source(error) } else { error });
        }
        threads.on_unloaded(agent);
        for place in threads.family(agent) {
            cx.call_urgently(
                &ThreadUnarchiveParams::new(&*threads[place].id),
                threads[place].waiter(Purpose::Unarchive),
            );
            self.replies_due += 1;
        }
        Ok(())
    }

    /// A failure leaves the sub-agent among the archived threads, where Codex still finds it.
    pub(super) fn on_unarchived(&mut self) {
        self.replies_due -= 1;
    }
}

/// Stops the sub-agents that work with more access than `sandbox` gives. Returns whether any has yet to end.
pub(super) fn stop_wider_agents(
    sandbox: Sandbox,
    threads: &mut Threads,
    earlier: &EarlierAgents,
    cx: &mut Context,
) -> bool {
    let mut any = false;
    for place in threads.agents() {
        let Some(turn) = &threads[place].turn else { continue };
        if is_wider(place, sandbox, threads) && !earlier.is_rejoining(place) {
            any = true;
            if !turn.is_winding_up() {
                let message = format!(
                    "the sub-agent was stopped, since it has a wider sandbox than the session's next turn, which is {sandbox}"
                );
                threads[place].stop(Error::new(ErrorKind::Sandbox, message), cx);
            }
        }
    }
    any
}

fn is_wider(agent: Place, sandbox: Sandbox, threads: &Threads) -> bool {
    threads.is_loaded(agent) && !sandbox.covers(threads[agent].sandbox)
}
