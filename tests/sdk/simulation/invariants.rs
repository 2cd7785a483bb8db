//! What must be true once a seed has played out. Grants and the policy's routing are checked as they happen.

use std::collections::BTreeMap;

use codex_agent::{ErrorKind, Event, Outcome, Status};

use super::{
    ledger::{Attempt, Cause, Ledger, Seen, number, place},
    world::World,
};

type Check = Result<(), String>;

macro_rules! ensure {
    ($holds:expr, $($otherwise:tt)+) => {
        if !$holds {
            return Err(format!($($otherwise)+));
        }
    };
}

pub(super) fn broken_in(world: &World) -> Vec<String> {
    let (ledger, reliable) = (&world.ledger, world.is_reliable());
    let runs = ledger.runs.iter().enumerate().map(|(index, run)| {
        ends_exactly_once(run)
            .and_then(|()| ends_as_its_turn_did(ledger, index, reliable))
            .and_then(|()| sees_its_own_events(ledger, run, reliable))
            .map_err(|broken| format!("run {index} {broken}; its outcome is {:?}", run.outcome()))
    });
    let subscriptions = ledger.subscriptions.iter().map(|(user, seen)| {
        subscriber_sees_events_in_order(ledger, *user, seen).map_err(|broken| format!("user {user}'s session {broken}"))
    });
    let server = [
        each_request_gets_one_answer(ledger, reliable),
        no_tool_runs_twice(world),
        nothing_is_left_behind(ledger, reliable),
    ];
    runs.chain(subscriptions).chain(server).filter_map(Result::err).collect()
}

fn ends_exactly_once(run: &Attempt) -> Check {
    let outcome = run.outcome();
    ensure!(run.handle.is_none() || outcome.is_some(), "never ended");
    let own = run.seen.iter().enumerate().filter(|(_, seen)| seen.agent.is_none());
    let endings = Vec::from_iter(own.filter_map(|(at, seen)| match &seen.event {
        Event::Finished(told) => Some((at + 1, told)),
        _ => None,
    }));
    if run.read_to_end || !endings.is_empty() {
        let last = Vec::from_iter(outcome.iter().map(|outcome| (run.seen.len(), outcome)));
        ensure!(endings == last, "had the endings {endings:?} among {} events", run.seen.len());
    }
    if let (Some(result), Some(outcome)) = (&run.result, &outcome) {
        ensure!(*result == outcome.clone().into_result(), "gave {result:?} when awaited");
        ensure!(result.is_ok() == (outcome.status() == Status::Completed), "gave {result:?} when awaited");
    }
    Ok(())
}

fn ends_as_its_turn_did(ledger: &Ledger, index: usize, reliable: bool) -> Check {
    use ErrorKind::{Busy, Closed, Interrupted, Overflow, Stalled, Timeout};
    let run = &ledger.runs[index];
    let Some(outcome) = run.outcome() else { return Ok(()) };
    let (status, error) = (outcome.status(), outcome.error().map(|error| error.kind()));
    let Some(number) = outcome.turn_id().map(place) else {
        let has_excuse = !reliable || matches!(error, Some(Busy | Closed | Interrupted | Overflow | Timeout));
        ensure!(status != Status::Completed && has_excuse, "had no turn");
        return Ok(());
    };
    let turn = &ledger.turns[number];
    let had_the_prompt = turn.runs.contains(&index) || matches!(run.cause, Cause::Compaction | Cause::Unasked);
    ensure!(ledger.thread_of(number).user == run.user, "took another user's turn for its own");
    ensure!(had_the_prompt || !reliable && status != Status::Completed, "took another run's turn for its own");

    let reported = turn.ending.map_or("running", |ending| ending.status);
    if status == Status::Completed {
        ensure!(reported == "completed", "completed, although its turn is {reported}");
        ensure!(outcome.text() == format!("answer{number}"), "has another answer than its turn");
    }
    if reliable && error != Some(Overflow) {
        ensure!(status.to_string() == reported, "is {status}, although its turn is {reported}");
        ensure!(error != Some(Stalled) || turn.hangs || turn.joined, "stalled, although its turn had work to do");
        ensure!(run.cause == Cause::Unasked || turn.joined || lists_denials(ledger, number, &outcome), "hid a denial");
    }
    Ok(())
}

fn lists_denials(ledger: &Ledger, turn: usize, outcome: &Outcome) -> bool {
    let mut declined = (0..).zip(&ledger.requests).filter(|(_, asked)| asked.turn == turn && asked.declined);
    declined.all(|(id, _)| outcome.denied().iter().any(|denial| number(&denial.request) == id))
}

/// The marks that were seen, by turn. Each must be the user's, and come under the name of the agent that made it.
fn marks_by_turn(ledger: &Ledger, user: usize, seen: &[Seen]) -> Result<BTreeMap<usize, Vec<usize>>, String> {
    let mut marks = BTreeMap::<_, Vec<_>>::new();
    for (agent, mark) in seen.iter().filter_map(|seen| Some((seen.agent, seen.mark()?))) {
        let turn = ledger.marks[mark];
        let thread = ledger.thread_of(turn);
        ensure!(thread.user == user, "saw mark {mark} of user {}", thread.user);
        ensure!(agent == thread.parent.map(|_| ledger.turns[turn].thread), "saw mark {mark} as {agent:?}'s");
        marks.entry(turn).or_default().push(mark);
    }
    Ok(marks)
}

fn sees_its_own_events(ledger: &Ledger, run: &Attempt, reliable: bool) -> Check {
    let Some(outcome) = run.outcome() else { return Ok(()) };
    let own = outcome.turn_id().map(place);
    let marks = marks_by_turn(ledger, run.user, &run.seen)?;
    for (&turn, seen) in &marks {
        let sent = &ledger.turns[turn].marks;
        ensure!(Some(turn) == own || ledger.thread_of(turn).parent.is_some(), "saw {seen:?} of turn {turn}");
        // Pieces that were sent during an outage are gone.
        let has_gaps = run.has_reconnected() || !reliable && ledger.thread_of(turn).parent.is_some();
        let mut rest = sent.iter();
        let is_in_order = has_gaps && seen.iter().all(|mark| rest.any(|sent| sent == mark));
        ensure!(is_in_order || sent.windows(seen.len()).any(|part| part == seen), "saw {seen:?} of {sent:?}");
    }

    // A run that was there from its turn's start to its end has missed nothing, of its sub-agents either.
    let is_whole = |&own: &usize| run.read_to_end && run.cause != Cause::Unasked && !ledger.turns[own].joined;
    let overflowed = outcome.error().is_some_and(|error| error.kind() == ErrorKind::Overflow);
    let heard_the_end = reliable && !overflowed || outcome.status() == Status::Completed && run.cause == Cause::Prompt;
    let Some(own) = own.filter(is_whole).filter(|_| heard_the_end && !run.has_reconnected()) else { return Ok(()) };
    let end = ledger.turns[own].ending.map_or(usize::MAX, |ending| ending.next_mark);
    let is_child = |turn: usize| ledger.thread_of(turn).parent == Some(own);
    for turn in (0..ledger.turns.len()).filter(|&turn| turn == own || reliable && is_child(turn)) {
        let due = Vec::from_iter(ledger.turns[turn].marks.iter().copied().take_while(|&mark| mark < end));
        let seen = marks.get(&turn).map_or(&[][..], Vec::as_slice);
        let is_all = if reliable { seen.starts_with(&due) } else { due.iter().all(|mark| seen.contains(mark)) };
        ensure!(is_all && (!reliable || turn != own || seen == due), "saw {seen:?} of turn {turn}, not {due:?}");
    }
    Ok(())
}

/// A subscriber misses what went to a run, so there may be gaps.
fn subscriber_sees_events_in_order(ledger: &Ledger, user: usize, seen: &[Seen]) -> Check {
    for (turn, seen) in marks_by_turn(ledger, user, seen)? {
        let mut sent = ledger.turns[turn].marks.iter();
        ensure!(
            seen.iter().all(|mark| sent.any(|sent| sent == mark)),
            "saw {seen:?} of {:?}",
            ledger.turns[turn].marks
        );
    }
    Ok(())
}

/// A request that was sent twice may be answered twice: the client can't know that the second is no new one.
fn each_request_gets_one_answer(ledger: &Ledger, reliable: bool) -> Check {
    for (id, asked) in ledger.requests.iter().enumerate() {
        ensure!(asked.answers <= asked.copies, "request {id} got {} answers", asked.answers);
        // So late that its session is gone, a sub-agent can't be told from another client's.
        let thread = ledger.thread_of(asked.turn);
        let is_stranger = !reliable && thread.was_looked_up && !thread.subscribed || thread.was_described_late;
        let may_be_left =
            is_stranger || ledger.thread_of(ledger.root(asked.turn)).is_shared || !ledger.connected_throughout;
        ensure!(asked.copies == 0 || !asked.is_open() || may_be_left, "request {id} got no answer");
    }
    Ok(())
}

/// Only a call that was given up with its session or its run may be made again, by whoever takes the turn over.
fn no_tool_runs_twice(world: &World) -> Check {
    let went_on = |turn: usize| {
        let is_its_run = |outcome: Outcome| outcome.error().is_none() && outcome.turn_id().map(place) == Some(turn);
        world.ledger.runs.iter().any(|run| run.cause == Cause::Prompt && run.outcome().is_some_and(is_its_run))
    };
    for (id, asked) in world.ledger.requests.iter().enumerate() {
        let has_excuse = !world.weather.supervised || world.weather.lossy || world.weather.stutters;
        ensure!(asked.tool_calls <= 1 || has_excuse || !went_on(asked.turn), "the tool ran twice for request {id}");
    }
    Ok(())
}

fn nothing_is_left_behind(ledger: &Ledger, reliable: bool) -> Check {
    for (number, thread) in ledger.threads.iter().enumerate().filter(|_| reliable) {
        let root = thread.latest_turn.map(|turn| ledger.root(turn));
        let is_shared = root.is_some_and(|root| ledger.thread_of(root).is_shared);
        let is_unasked = root.is_some_and(|root| ledger.turns[root].cause == Cause::Unasked);
        let may_run = is_shared || is_unasked && !ledger.connected_throughout;
        ensure!(ledger.live_turn(number).is_none() || may_run, "thread {number} was left running");
        let may_stay = !ledger.connected_throughout || is_shared && thread.parent.is_some();
        ensure!(!thread.subscribed || may_stay, "thread {number} was never let go");
    }
    Ok(())
}
