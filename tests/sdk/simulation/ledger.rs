//! What the server did and what the users saw. On the wire, an id is a letter and a place in one of these lists.
//!
//! A *mark* is a number that the server puts in a piece of text, of output or in a diff, and never uses again.

use codex_agent::{Error, Event, Outcome, Request, RunHandle, protocol::ServerRequest};
use tokio::time::Instant;

use super::wire::Cargo;

#[derive(Default)]
pub(super) struct Ledger {
    pub(super) threads: Vec<Thread>,
    pub(super) turns: Vec<Turn>,
    pub(super) requests: Vec<Asked>,
    /// The turn of each mark.
    pub(super) marks: Vec<usize>,
    pub(super) runs: Vec<Attempt>,
    /// What each subscriber to a session saw, and whose session it was.
    pub(super) subscriptions: Vec<(usize, Vec<Seen>)>,
    /// The users who have allowed the host tool for a whole session.
    pub(super) trust_the_tool: Vec<usize>,
    pub(super) connected_throughout: bool,
}

#[derive(Default)]
pub(super) struct Thread {
    pub(super) user: usize,
    /// The turn that spawned it, if it is a sub-agent's.
    pub(super) parent: Option<usize>,
    pub(super) subscribed: bool,
    /// Another client began it, or it was resumed in mid-turn, so the client may leave its work alone.
    pub(super) is_shared: bool,
    /// The client had to ask what thread this is.
    pub(super) was_looked_up: bool,
    /// A look-up took over a minute, after which the client leaves the thread's requests to whoever owns it.
    pub(super) was_described_late: bool,
    pub(super) latest_turn: Option<usize>,
    /// Calls that name one thread are served in order.
    pub(super) busy_until: Option<Instant>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) enum Cause {
    #[default]
    Prompt,
    Review,
    Compaction,
    Spawn,
    Unasked,
}

#[derive(Default)]
pub(super) struct Turn {
    pub(super) thread: usize,
    pub(super) cause: Cause,
    /// The runs whose prompt it got: the one that started it, and any that joined it as a steer.
    pub(super) runs: Vec<usize>,
    pub(super) joined: bool,
    pub(super) begun: bool,
    pub(super) steps_left: u8,
    pub(super) hangs: bool,
    pub(super) waits_for_answers: bool,
    /// A sub-agent that works already, and that the client has not been told of.
    pub(super) unannounced: Option<usize>,
    /// The marks that went on the wire, in order, repeats included.
    pub(super) marks: Vec<usize>,
    pub(super) ending: Option<Ending>,
}

#[derive(Clone, Copy)]
pub(super) struct Ending {
    pub(super) status: &'static str,
    /// The marks from this one on came after the turn.
    pub(super) next_mark: usize,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) enum Wish {
    #[default]
    Command,
    Tool,
    /// A method that the client does not know.
    Novelty,
    /// A command of a thread that nothing ever announces.
    Stray,
}

#[derive(Default)]
pub(super) struct Asked {
    pub(super) turn: usize,
    pub(super) wish: Wish,
    /// How often it went on the wire with its id legible.
    pub(super) copies: usize,
    pub(super) answers: usize,
    pub(super) withdrawn: bool,
    /// The server got a denial while the turn was under way.
    pub(super) declined: bool,
    pub(super) granted: bool,
    pub(super) tool_calls: usize,
}

impl Asked {
    pub(super) fn is_open(&self) -> bool {
        self.answers == 0 && !self.withdrawn
    }
}

/// One run, from its user's side.
#[derive(Default)]
pub(super) struct Attempt {
    pub(super) user: usize,
    /// `Unasked` stands for a turn that was followed.
    pub(super) cause: Cause,
    pub(super) handle: Option<RunHandle>,
    pub(super) seen: Vec<Seen>,
    pub(super) read_to_end: bool,
    /// What starting it failed with, or awaiting it gave.
    pub(super) result: Option<Result<Outcome, Error>>,
    /// When its user stopped waiting for it.
    pub(super) left_at: Option<Instant>,
}

impl Attempt {
    pub(super) fn has_reconnected(&self) -> bool {
        self.seen.iter().any(|seen| seen.event == Event::Reconnected)
    }

    pub(super) fn outcome(&self) -> Option<Outcome> {
        let awaited = self.result.as_ref().and_then(|result| result.as_ref().map_or_else(Error::outcome, Some));
        self.handle.as_ref().map_or(awaited.cloned(), RunHandle::outcome)
    }
}

/// An event, and the thread of the sub-agent that it came wrapped for.
pub(super) struct Seen {
    pub(super) agent: Option<usize>,
    pub(super) event: Event,
}

impl Seen {
    pub(super) fn new(event: Event) -> Self {
        match event {
            Event::Agent { agent, event, .. } => Self { agent: Some(place(&agent.thread_id)), event: *event },
            event => Self { agent: None, event },
        }
    }

    pub(super) fn mark(&self) -> Option<usize> {
        let text = match &self.event {
            Event::Text(delta) => &delta.text,
            Event::CommandOutput(delta) => &delta.text,
            Event::Diff(diff) => diff,
            _ => return None,
        };
        text.starts_with('é').then(|| place(text))
    }
}

/// The number in an id.
pub(super) fn place(id: &str) -> usize {
    id.trim_start_matches(|c: char| !c.is_ascii_digit()).parse().unwrap_or_else(|_| panic!("{id:?} is no id"))
}

/// The place of a request, which the server puts in the id of its item.
pub(super) fn number(request: &Request) -> usize {
    match request.wire() {
        ServerRequest::CommandExecutionRequestApproval(params) => place(&params.item_id),
        ServerRequest::DynamicToolCall(params) => place(&params.call_id),
        other => panic!("the model of Codex never asks {other:?}"),
    }
}

impl Ledger {
    pub(super) fn sent(&mut self, cargo: Cargo) {
        match cargo {
            Cargo::Other => {}
            Cargo::Mark(mark) => self.turns[self.marks[mark]].marks.push(mark),
            Cargo::Request(request) => self.requests[request].copies += 1,
        }
    }

    pub(super) fn live_turn(&self, thread: usize) -> Option<usize> {
        self.threads[thread].latest_turn.filter(|&turn| self.turns[turn].ending.is_none())
    }

    pub(super) fn open_requests(&self, turn: usize) -> Vec<usize> {
        let is_open = |&request: &usize| self.requests[request].turn == turn && self.requests[request].is_open();
        (0..self.requests.len()).filter(is_open).collect()
    }

    /// The turn of a session's own thread that this one is, or descends from.
    pub(super) fn root(&self, turn: usize) -> usize {
        self.threads[self.turns[turn].thread].parent.map_or(turn, |parent| self.root(parent))
    }

    pub(super) fn thread_of(&self, turn: usize) -> &Thread {
        &self.threads[self.turns[turn].thread]
    }

    pub(super) fn is_granted(&self, request: usize) -> bool {
        let Asked { turn, wish, granted, .. } = self.requests[request];
        granted || wish == Wish::Tool && self.trust_the_tool.contains(&self.thread_of(turn).user)
    }

    /// What happened, so that a simulation that has stopped reaching its cases is noticed.
    pub(super) fn sights(&self) -> impl Iterator<Item = String> {
        let endings = self.runs.iter().filter_map(Attempt::outcome);
        let endings =
            endings.map(|outcome| outcome.error().map_or("Completed".into(), |it| format!("{:?}", it.kind())));
        let requests = self.requests.iter().flat_map(|asked| {
            [(asked.granted, "a grant"), (asked.declined, "a denial"), (asked.withdrawn, "a withdrawal")]
        });
        let runs = self.runs.iter().flat_map(|run| {
            let has_agent = run.seen.iter().any(|seen| seen.agent.is_some());
            let went_on = run.has_reconnected() && run.outcome().is_some_and(|outcome| outcome.error().is_none());
            [
                (has_agent, "a sub-agent's event"),
                (run.cause == Cause::Unasked, "a followed turn"),
                (went_on, "a run that outlived its connection"),
            ]
        });
        endings.chain(requests.chain(runs).filter(|(happened, _)| *happened).map(|(_, sight)| sight.into()))
    }
}
