//! Codex's requests, from their arrival to their one answer.

use std::sync::Arc;

use futures::future::{AbortHandle, AbortRegistration};
use serde_json::value::RawValue;

use super::{OWN, Session, Stage, frames::Scope, tally::Tally};
use crate::{
    Decision, Error, ErrorKind, Event, Request, Result,
    engine::{
        context::Context,
        judge::{Case, Job},
    },
    event::Denial,
    policy::{self, Kind, Reach, Reply, Ruling},
    protocol::{RequestId, ServerRequest},
};

pub(super) struct OpenRequest {
    serial: u64,
    wire_id: RequestId,
    request: Request,
    pub(super) place: usize,
    pub(super) scope: Scope,
    step: Step,
    /// About how much memory the request holds.
    bytes: usize,
}

enum Step {
    /// The session is not open yet.
    Waiting,
    Deciding(#[expect(dead_code, reason = "held for its `Drop`")] Task),
    Parked(Ruling),
    Calling(#[expect(dead_code, reason = "held for its `Drop`")] Task),
    /// Its turn is being stopped. An answer now would let the model go on, so it gets one when the turn is over.
    Dropped,
}

/// Cancels a policy's or a tool's future when dropped.
struct Task(AbortHandle);

impl Drop for Task {
    fn drop(&mut self) {
        self.0.abort();
    }
}

impl Session {
    pub(super) fn on_request(
        &mut self,
        place: usize,
        scope: Scope,
        id: RequestId,
        wire: Arc<ServerRequest>,
        cx: &mut Context,
    ) {
        // Resuming a thread repeats its open requests.
        if self.requests.iter().any(|open| open.wire_id == id) {
            return;
        }
        let refusal = match *wire {
            ServerRequest::Unknown { .. } => Some("this client does not know the method"),
            _ if self.requests.len() >= cx.limits.max_open_requests => Some("too many requests are open"),
            _ if self.requests.iter().map(|open| open.bytes).sum::<usize>() > cx.limits.max_backlog_bytes => {
                Some("the requests that are open take too much memory")
            }
            _ if self.is_releasing() => Some("the session is closed"),
            _ => None,
        };
        if let Some(reason) = refusal {
            cx.refuse(&id, reason);
            return self.report_refusal(place, scope, wire.method(), reason, cx);
        }
        let thread = &self.threads[place];
        let stopping = thread.turn.as_ref().is_some_and(|turn| turn.stop.is_some());
        let context = policy::Context {
            agent: thread.agent.as_deref().cloned(),
            items: thread.items.all(),
            cwd: &self.setup.cwd,
            reach: self.setup.reach,
            remote: cx.traits.remote,
        };
        // It holds the text as it came, and again as an action, as words and as a summary.
        cx.frame_bytes = 4 * cx.frame_bytes + size_of::<ServerRequest>();
        let (request, bytes) = (Request::new(cx.new_request_id(), wire, context), cx.frame_bytes);
        self.emit(place, scope.audience(place), Event::Requested(request.clone()), cx);
        self.requests.push(OpenRequest {
            serial: cx.serial(),
            wire_id: id,
            request,
            place,
            scope,
            step: Step::Waiting,
            bytes,
        });
        if stopping && scope != Scope::OtherTurn {
            self.drop_requests(place, cx);
        } else if !matches!(self.stage, Stage::Unchecked) {
            self.ask_policy(self.requests.len() - 1, cx);
        }
    }

    pub(super) fn report_refusal(&mut self, place: usize, scope: Scope, method: &str, reason: &str, cx: &mut Context) {
        self.tallies(place, scope, cx).for_each(|tally| tally.add_refusal(method));
        self.emit(place, scope.audience(place), Event::Refused { method: method.into(), reason: reason.into() }, cx);
    }

    /// The outcomes that should list a request: its turn's, and the run's if a sub-agent asked. A full one takes no
    /// more, since a flood may go on while its run is being stopped.
    fn tallies(&mut self, place: usize, scope: Scope, cx: &Context) -> impl Iterator<Item = &mut Tally> {
        let threads = self.threads.iter_mut().enumerate().take(place + 1);
        let listing = threads.filter(move |(at, _)| if *at == place { scope != Scope::OtherTurn } else { *at == OWN });
        let tallies = listing.filter_map(|(_, thread)| Some(&mut thread.turn.as_mut()?.tally));
        tallies.filter(|tally| !tally.is_flooded() && tally.bytes <= cx.limits.max_backlog_bytes)
    }

    pub(super) fn ask_policy(&mut self, index: usize, cx: &mut Context) {
        let open = &self.requests[index];
        if !matches!(open.step, Step::Waiting) {
            return;
        }
        if self.setup.reach == Reach::Sandboxed && !open.request.is_question() && open.request.kind() != Kind::HostTool
        {
            let ruling =
                Ruling::new(Decision::Deny, "isolation").because("nothing leaves an isolated session's sandbox");
            _ = self.decide(index, ruling, cx);
            return;
        }
        if open.request.grant_key().is_some_and(|key| self.grants.contains(&key)) {
            let ruling = Ruling::new(Decision::Allow, "session grant").because("it was allowed for the session");
            if self.decide(index, ruling, cx).is_ok() {
                return;
            }
        }
        self.requests[index].step = Step::Deciding(self.start_job(index, Job::Decide, cx));
    }

    fn start_job(&self, index: usize, job: fn(Case, AbortRegistration) -> Job, cx: &mut Context) -> Task {
        let (handle, registration) = AbortHandle::new_pair();
        let OpenRequest { serial, request, .. } = &self.requests[index];
        let (judge, span) = (self.setup.judge.clone(), self.setup.trace.span_for(request));
        let case = Case { session: self.key, serial: *serial, request: request.clone(), judge, span };
        cx.jobs.push(job(case, registration));
        Task(handle)
    }

    pub(crate) fn on_ruling(&mut self, serial: u64, ruling: Ruling, cx: &mut Context) {
        let deciding = |open: &OpenRequest| open.serial == serial && matches!(open.step, Step::Deciding(_));
        let Some(index) = self.requests.iter().position(deciding) else { return };
        if matches!(ruling.decision, Decision::Ask) {
            self.requests[index].step = Step::Parked(ruling.clone());
            return self.emit_about(index, |request| Event::Parked { request, ruling }, cx);
        }
        let rule = ruling.rule.clone();
        if let Err(misfit) = self.decide(index, ruling, cx) {
            _ = self.decide(index, Ruling::new(Decision::Deny, rule).because(misfit.to_string()), cx);
        }
    }

    pub(crate) fn answer(&mut self, id: &RequestId, decision: Decision, cx: &mut Context) -> Result<()> {
        let parked = |open: &OpenRequest| open.request.id() == id && matches!(open.step, Step::Parked(_));
        let index = self.requests.iter().position(parked).ok_or_else(|| not_parked(id))?;
        if matches!(decision, Decision::Ask | Decision::Abstain) {
            let message = format!("{decision:?} does not answer a request. Allow it, deny it or cancel");
            return Err(Error::new(ErrorKind::InvalidInput, message));
        }
        self.decide(index, Ruling::new(decision, "answer"), cx)
    }

    /// Carries a decision out, or changes nothing if it does not fit the request.
    fn decide(&mut self, index: usize, ruling: Ruling, cx: &mut Context) -> Result<()> {
        let OpenRequest { request, place, scope, .. } = &self.requests[index];
        let (reply, place, scope) = (request.reply(&ruling.decision)?, *place, *scope);
        if matches!(ruling.decision, Decision::AllowForSession) {
            self.grants.extend(request.grant_key());
        }
        let cancel = matches!(ruling.decision, Decision::Cancel) && scope != Scope::OtherTurn;
        if !ruling.decision.grants() {
            self.list_denial(index, &ruling, cx);
        }
        self.emit_about(index, |request| Event::Decided { request, ruling }, cx);
        match reply {
            Reply::CallTool => self.requests[index].step = Step::Calling(self.start_job(index, Job::CallTool, cx)),
            Reply::Result(result) => {
                let open = self.remove_request(index, cx);
                cx.reply(&open.wire_id, &result);
            }
        }
        if cancel {
            self.stop(place, Error::new(ErrorKind::Interrupted, "a request was cancelled, which ends its turn"), cx);
        }
        Ok(())
    }

    pub(crate) fn on_tool_result(&mut self, serial: u64, result: Option<Box<RawValue>>, cx: &mut Context) {
        let calling = |open: &OpenRequest| open.serial == serial && matches!(open.step, Step::Calling(_));
        let Some(index) = self.requests.iter().position(calling) else { return };
        let open = self.remove_request(index, cx);
        match result {
            Some(result) => cx.reply(&open.wire_id, &result),
            None => cx.refuse(&open.wire_id, "the tool's result can't be sent as JSON"),
        }
    }

    pub(super) fn on_withdrawn(&mut self, id: &RequestId, cx: &mut Context) {
        if let Some(index) = self.requests.iter().position(|open| open.wire_id == *id) {
            if !matches!(self.requests[index].step, Step::Dropped) {
                self.emit_about(index, Event::Withdrawn, cx);
            }
            self.remove_request(index, cx);
        }
    }

    /// Stops deciding the requests of a turn that is being stopped.
    pub(super) fn drop_requests(&mut self, place: usize, cx: &mut Context) {
        for index in 0..self.requests.len() {
            if self.requests[index].place == place && self.requests[index].scope != Scope::OtherTurn {
                self.drop_request(index, cx);
            }
        }
    }

    fn drop_request(&mut self, index: usize, cx: &mut Context) {
        match std::mem::replace(&mut self.requests[index].step, Step::Dropped) {
            Step::Dropped => return,
            Step::Calling(_) => {}
            _ => self.list_denial(index, &Ruling::new(Decision::Deny, "default").because("its turn ended first"), cx),
        }
        self.emit_about(index, Event::Withdrawn, cx);
    }

    /// Denies the requests that are still open. Codex ignores the answer to one that it has taken back.
    pub(super) fn close_requests(&mut self, which: impl Fn(&OpenRequest) -> bool, cx: &mut Context) {
        while let Some(index) = self.requests.iter().position(&which) {
            self.drop_request(index, cx);
            let OpenRequest { request, wire_id, .. } = self.remove_request(index, cx);
            match request.reply(&Decision::Deny) {
                Ok(Reply::Result(denial)) => cx.reply(&wire_id, &denial),
                _ => cx.refuse(&wire_id, "its turn is over"),
            }
        }
    }

    /// Leaves the open requests unanswered, for whoever resumes the thread.
    pub(super) fn forget_requests(&mut self, cx: &mut Context) {
        (0..self.requests.len()).for_each(|index| self.drop_request(index, cx));
        self.requests.clear();
    }

    fn remove_request(&mut self, index: usize, cx: &mut Context) -> OpenRequest {
        let open = self.requests.remove(index);
        // The silence that counts towards a stall begins here.
        self.note_activity(cx);
        open
    }

    fn list_denial(&mut self, index: usize, ruling: &Ruling, cx: &Context) {
        let OpenRequest { request, place, scope, bytes, .. } = &self.requests[index];
        let (denial, bytes) = (Denial { request: request.clone(), ruling: ruling.clone() }, *bytes);
        self.tallies(*place, *scope, cx).for_each(|tally| tally.add_denial(denial.clone(), bytes));
    }

    fn emit_about(&mut self, index: usize, event: impl FnOnce(Request) -> Event, cx: &mut Context) {
        let OpenRequest { request, place, scope, .. } = &self.requests[index];
        self.emit(*place, scope.audience(*place), event(request.clone()), cx);
    }

    pub(crate) fn parked(&self) -> impl Iterator<Item = &Request> {
        self.requests.iter().filter(|open| matches!(open.step, Step::Parked(_))).map(|open| &open.request)
    }

    /// What a consumer that joins late has missed of the requests that are open.
    pub(super) fn open_request_events(&self) -> Vec<Event> {
        let mut events = Vec::new();
        for open in self.requests.iter().filter(|open| !matches!(open.step, Step::Dropped)) {
            let agent = self.threads[open.place].agent.as_ref();
            events.push(Event::Requested(open.request.clone()).of(agent));
            if let Step::Parked(ruling) = &open.step {
                events.push(Event::Parked { request: open.request.clone(), ruling: ruling.clone() }.of(agent));
            }
        }
        events
    }
}

pub(crate) fn not_parked(id: &RequestId) -> Error {
    let message = format!("request {id} is not waiting for an answer: it was answered or withdrawn. See `pending`");
    Error::new(ErrorKind::NotPending, message)
}
