//! Codex's requests to one session, from their arrival to their one answer.

use std::{
    collections::{HashSet, VecDeque},
    mem,
    sync::Arc,
    time::Instant,
};

use serde_json::value::{RawValue, to_raw_value};

use super::{
    Context, Effect, Job, JobKey, SessionKey,
    agents::Place,
    context::{Address, Purpose, Waiter},
    explanation::explanation,
    thread::Scope,
};
use crate::{
    Decision, Error, ErrorKind, Event, Request, Result,
    event::Denial,
    policy::{self, Kind, Reach, Reply, Ruling},
    protocol::{RequestId, ServerRequest},
};

/// The thread that asked, and whether it asked in its current turn.
#[derive(Clone, Copy)]
pub(super) struct Asker {
    pub(super) place: Place,
    pub(super) scope: Scope,
    /// The turn that asked has been interrupted or given up.
    pub(super) is_stopped: bool,
}

impl Asker {
    /// Whether the request lasts only as long as the current turn at `place`.
    fn is_turn_at(self, place: Place) -> bool {
        self.place == place && self.scope != Scope::OtherTurn
    }
}

/// What has happened to a request, for the session to report and to act on. The numbers are bytes of memory.
pub(super) enum Change {
    Event(Event, usize),
    Denied(Denial, usize),
    /// It needs nothing more from us.
    Closed,
    /// The decision was to end its turn.
    Cancelled,
}

struct OpenRequest {
    /// Codex's id for it. Callers know it by another.
    wire_id: RequestId,
    request: Request,
    asker: Asker,
    thread_id: Arc<str>,
    step: Step,
    /// It asks for something that its session never grants.
    breaks_isolation: bool,
    /// About how much memory it holds.
    bytes: usize,
}

enum Step {
    /// The session's settings have not been checked yet.
    Waiting,
    Deciding(JobKey),
    /// With the time at which the ruling's expiry takes effect.
    Parked(Ruling, Option<Instant>),
    /// It is denied with this reply, as soon as Codex has taken the message for the model.
    Explaining(u64, Box<RawValue>),
    CallingTool(JobKey),
    /// Its turn is being stopped. An answer now would let the model go on, so it gets one when the turn is over.
    Abandoned,
}

pub(super) struct Requests {
    session: SessionKey,
    /// Whether requests go to the policy yet.
    is_deciding: bool,
    open: Vec<OpenRequest>,
    /// Tools that are allowed for the session.
    grants: HashSet<String>,
    changes: VecDeque<(Asker, Change)>,
}

impl Requests {
    pub(super) fn new(session: SessionKey) -> Self {
        Self { session, is_deciding: false, open: Vec::new(), grants: HashSet::new(), changes: VecDeque::new() }
    }

    pub(super) fn next_change(&mut self) -> Option<(Asker, Change)> {
        self.changes.pop_front()
    }

    pub(super) fn is_empty(&self) -> bool {
        self.open.is_empty()
    }

    pub(super) fn parked(&self) -> impl Iterator<Item = &Request> {
        self.open.iter().filter(|open| matches!(open.step, Step::Parked(..))).map(|open| &open.request)
    }

    /// What a reader who joins late has missed of the requests that are open.
    pub(super) fn events_so_far(&self) -> Vec<(Place, Event)> {
        let mut events = Vec::new();
        for open in self.open.iter().filter(|open| !matches!(open.step, Step::Abandoned | Step::Explaining(..))) {
            events.push((open.asker.place, Event::Requested(open.request.clone())));
            if let Step::Parked(ruling, _) = &open.step {
                events
                    .push((open.asker.place, Event::Parked { request: open.request.clone(), ruling: ruling.clone() }));
            }
        }
        events
    }

    pub(super) fn begin_deciding(&mut self) {
        self.is_deciding = true;
    }

    pub(super) fn stop_deciding(&mut self) {
        self.is_deciding = false;
    }

    /// Takes a request that came in a frame of `frame_bytes`. It waits for [`ask_policy`](Self::ask_policy).
    pub(super) fn add(
        &mut self,
        (asker, thread_id): (Asker, Arc<str>),
        (wire_id, wire): (RequestId, Arc<ServerRequest>),
        frame_bytes: usize,
        context: policy::Context<'_>,
        cx: &mut Context,
    ) {
        // Resuming a thread repeats its open requests.
        if self.open.iter().any(|open| open.wire_id == wire_id) {
            return;
        }
        let refusal = if matches!(*wire, ServerRequest::Unknown { .. }) {
            Some("this client does not know the method")
        } else if self.open.len() >= cx.limits.max_open_requests {
            Some("too many requests are open")
        } else if self.open.iter().map(|open| open.bytes).sum::<usize>() > cx.limits.max_backlog_bytes {
            Some("the requests that are open take too much memory")
        } else {
            None
        };
        if let Some(reason) = refusal {
            cx.refuse(&wire_id, reason);
            return self.report_refusal(asker, wire.method(), reason);
        }
        let is_isolated = context.reach == Reach::Sandboxed;
        let request = Request::new(cx.new_request_id(), wire, context);
        // An isolated session has no MCP servers but those that its caller gave it.
        let is_callers_tool = matches!(request.kind(), Kind::HostTool | Kind::McpTool);
        let breaks_isolation = is_isolated && !request.is_question() && !is_callers_tool;
        // It holds the text as it came, and again as an action, as words and as a summary.
        let bytes = 4 * frame_bytes + size_of::<ServerRequest>();
        self.changes.push_back((asker, Change::Event(Event::Requested(request.clone()), bytes)));
        self.open.push(OpenRequest {
            wire_id,
            request,
            asker,
            thread_id,
            step: Step::Waiting,
            breaks_isolation,
            bytes,
        });
    }

    pub(super) fn report_refusal(&mut self, asker: Asker, method: &str, reason: &str) {
        let event = Event::Refused { method: method.into(), reason: reason.into() };
        self.changes.push_back((asker, Change::Event(event, method.len() + reason.len())));
    }

    /// Gives the policy the requests that wait for it, unless their decision is known already.
    pub(super) fn ask_policy(&mut self, cx: &mut Context) {
        while let Some(index) = self.find(|open| self.is_deciding && matches!(open.step, Step::Waiting)) {
            let OpenRequest { request, breaks_isolation, asker, .. } = &self.open[index];
            let known = if *breaks_isolation {
                Some(Ruling::new(Decision::Deny, "isolation").because("nothing leaves an isolated session's sandbox"))
            } else if asker.is_stopped {
                Some(Ruling::new(Decision::Deny, "default").because("its turn was stopped"))
            } else if request.grant_key().is_some_and(|key| self.grants.contains(&key)) {
                Some(Ruling::new(Decision::Allow, "session grant").because("it was allowed for the session"))
            } else {
                None
            };
            if known.is_none_or(|ruling| self.decide(index, ruling, cx).is_err()) {
                let job = cx.start(Job::Decide(self.session, self.open[index].request.clone()));
                self.set_step(index, Step::Deciding(job), cx);
            }
        }
    }

    pub(super) fn on_ruling(&mut self, job: JobKey, ruling: Ruling, cx: &mut Context) {
        let Some(index) = self.find(|open| matches!(open.step, Step::Deciding(it) if it == job)) else { return };
        if matches!(ruling.decision, Decision::Ask) {
            let expires = ruling.expiry.as_ref().map(|expiry| cx.clock.after(expiry.after));
            self.set_step(index, Step::Parked(ruling.clone(), expires), cx);
            return self.report(index, |request| Event::Parked { request, ruling });
        }
        self.decide_or_deny(index, ruling, cx);
    }

    /// Decides the parked requests whose time is up.
    pub(super) fn expire(&mut self, cx: &mut Context) {
        let mut index = 0;
        while let Some(open) = self.open.get(index) {
            match &open.step {
                Step::Parked(Ruling { expiry: Some(expiry), .. }, Some(expires))
                    if cx.clock.poll_deadline(*expires) =>
                {
                    self.decide_or_deny(index, expiry.ruling.clone(), cx);
                }
                _ => index += 1,
            }
        }
    }

    fn decide_or_deny(&mut self, index: usize, ruling: Ruling, cx: &mut Context) {
        let rule = ruling.rule.clone();
        if let Err(misfit) = self.decide(index, ruling, cx) {
            _ = self.decide(index, Ruling::new(Decision::Deny, rule).because(misfit.to_string()), cx);
        }
    }

    pub(super) fn answer(&mut self, id: &RequestId, ruling: Ruling, cx: &mut Context) -> Result<()> {
        let is_parked = |open: &OpenRequest| open.request.id() == id && matches!(open.step, Step::Parked(..));
        let index = self.find(is_parked).ok_or_else(|| not_parked(id))?;
        if let decision @ (Decision::Ask | Decision::Abstain) = &ruling.decision {
            let message = format!("{decision:?} does not answer a request. Allow it, deny it or cancel");
            return Err(Error::new(ErrorKind::InvalidInput, message));
        }
        self.decide(index, ruling, cx)
    }

    /// Carries a decision out, or changes nothing if it does not fit the request.
    fn decide(&mut self, index: usize, ruling: Ruling, cx: &mut Context) -> Result<()> {
        let (request, asker) = (self.open[index].request.clone(), self.open[index].asker);
        let reply = request.reply(&ruling.decision)?;
        if let Reply::Result(result) = &reply {
            cx.check_answer_size(result)?;
        }
        let explanation = explanation(&ruling, &self.open[index].thread_id)?;
        if matches!(ruling.decision, Decision::AllowForSession) {
            self.grants.extend(request.grant_key());
        }
        if !ruling.decision.grants() {
            self.report_denial(index, ruling.clone());
        }
        let cancels = matches!(ruling.decision, Decision::Cancel) && asker.scope != Scope::OtherTurn;
        self.report(index, |request| Event::Decided { request, ruling });
        match (reply, explanation) {
            (Reply::CallTool, _) => {
                let job = cx.start(Job::CallTool(self.session, request));
                self.set_step(index, Step::CallingTool(job), cx);
            }
            (Reply::Result(denial), Some(explanation)) => {
                let (serial, address) = (cx.serial(), Address { session: self.session, place: asker.place });
                cx.call_urgently(&explanation, Waiter::Thread(address, Purpose::Explain(serial)));
                self.set_step(index, Step::Explaining(serial, denial), cx);
            }
            (Reply::Result(result), None) => {
                let open = self.remove(index, cx);
                cx.reply(&open.wire_id, &result);
            }
        }
        self.changes.extend(cancels.then_some((asker, Change::Cancelled)));
        Ok(())
    }

    pub(super) fn on_explained(&mut self, serial: u64, result: Result<()>, cx: &mut Context) {
        let Some(index) = self.find(|open| matches!(open.step, Step::Explaining(it, _) if it == serial)) else {
            return;
        };
        if let Err(error) = result {
            self.report(index, |_| Event::Warning(format!("the model was not told why a request was denied: {error}")));
        }
        if let Step::Explaining(_, denial) = &self.open[index].step {
            cx.reply(&self.open[index].wire_id, denial);
        }
        self.remove(index, cx);
    }

    pub(super) fn on_tool_result(&mut self, job: JobKey, mut result: Option<Box<RawValue>>, cx: &mut Context) {
        let Some(index) = self.find(|open| matches!(open.step, Step::CallingTool(it) if it == job)) else { return };
        if let Some(Err(too_large)) = result.as_deref().map(|result| cx.check_answer_size(result)) {
            self.report(index, |_| Event::Warning(format!("a tool's call failed, since {too_large}")));
            result = to_raw_value(&policy::failed_call(too_large.to_string())).ok();
        }
        let open = self.remove(index, cx);
        match result {
            Some(result) => cx.reply(&open.wire_id, &result),
            None => cx.refuse(&open.wire_id, "the tool's result can't be sent as JSON"),
        }
    }

    pub(super) fn on_withdrawn(&mut self, wire_id: &RequestId, cx: &mut Context) {
        let Some(index) = self.find(|open| open.wire_id == *wire_id) else { return };
        if !matches!(self.open[index].step, Step::Abandoned | Step::Explaining(..)) {
            self.report(index, Event::Withdrawn);
        }
        self.remove(index, cx);
    }

    /// Stops deciding the requests of the turn at `place`, which is being stopped.
    pub(super) fn abandon_turn(&mut self, place: Place, cx: &mut Context) {
        for index in 0..self.open.len() {
            if self.open[index].asker.is_turn_at(place) {
                self.abandon(index, cx);
            }
        }
    }

    /// Denies what is still open of the turn at `place`. Codex ignores the answer to a request that it has taken back.
    pub(super) fn close_turn(&mut self, place: Place, cx: &mut Context) {
        self.close(|asker| asker.is_turn_at(place), cx);
    }

    pub(super) fn close_all(&mut self, cx: &mut Context) {
        self.close(|_| true, cx);
    }

    /// Leaves the requests of these threads unanswered, for whoever resumes them.
    pub(super) fn forget(&mut self, which: impl Fn(Place) -> bool, cx: &mut Context) {
        while let Some(index) = self.find(|open| which(open.asker.place)) {
            self.abandon(index, cx);
            self.open.remove(index);
        }
    }

    fn close(&mut self, which: impl Fn(Asker) -> bool, cx: &mut Context) {
        while let Some(index) = self.find(|open| which(open.asker)) {
            self.abandon(index, cx);
            let open = self.remove(index, cx);
            deny(&open.request, &open.wire_id, "its turn is over", cx);
        }
    }

    fn abandon(&mut self, index: usize, cx: &mut Context) {
        match self.set_step(index, Step::Abandoned, cx) {
            Step::Abandoned | Step::Explaining(..) => return,
            Step::CallingTool(_) => {}
            _ => self.report_denial(index, Ruling::new(Decision::Deny, "default").because("its turn ended first")),
        }
        self.report(index, Event::Withdrawn);
    }

    fn find(&self, wanted: impl Fn(&OpenRequest) -> bool) -> Option<usize> {
        self.open.iter().position(wanted)
    }

    /// Moves a request to a new step, and cancels the job of the previous step, which it returns.
    fn set_step(&mut self, index: usize, step: Step, cx: &mut Context) -> Step {
        let left = mem::replace(&mut self.open[index].step, step);
        if let Step::Deciding(job) | Step::CallingTool(job) = left {
            cx.effects.push(Effect::Cancel(job));
        }
        left
    }

    fn remove(&mut self, index: usize, cx: &mut Context) -> OpenRequest {
        self.set_step(index, Step::Abandoned, cx);
        self.changes.push_back((self.open[index].asker, Change::Closed));
        self.open.remove(index)
    }

    fn report(&mut self, index: usize, event: impl FnOnce(Request) -> Event) {
        let OpenRequest { request, asker, .. } = &self.open[index];
        self.changes.push_back((*asker, Change::Event(event(request.clone()), 0)));
    }

    fn report_denial(&mut self, index: usize, ruling: Ruling) {
        let OpenRequest { request, asker, bytes, .. } = &self.open[index];
        self.changes.push_back((*asker, Change::Denied(Denial { request: request.clone(), ruling }, *bytes)));
    }
}

/// Answers with the denial that fits the request, or else with an error that gives the reason.
pub(super) fn deny(request: &Request, wire_id: &RequestId, reason: &str, cx: &mut Context) {
    match request.reply(&Decision::Deny) {
        Ok(Reply::Result(denial)) => cx.reply(wire_id, &denial),
        _ => cx.refuse(wire_id, reason),
    }
}

pub(crate) fn not_parked(id: &RequestId) -> Error {
    let id = policy::printable(&id.to_string());
    let message =
        format!("request {id} is not waiting for an answer: it was answered, expired or was withdrawn. See `pending`");
    Error::new(ErrorKind::NotPending, message)
}
