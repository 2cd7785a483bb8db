//! One connection to Codex: its [`State`] behind a lock, and the tasks that move bytes and time in and out of it.

pub(crate) mod judge;
mod tasks;
pub(crate) mod trace;

use std::{
    mem,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use futures::FutureExt;
use tokio::{
    runtime::Handle,
    sync::{Notify, oneshot, watch},
    time::Instant,
};

pub(crate) use self::judge::Judge;
use crate::{
    Error, Result, Transport,
    engine::{
        Context, Limits, Session, SessionKey, Traits,
        state::{self, State},
    },
    policy::Credentials,
};

pub(crate) struct Connection {
    state: Mutex<State>,
    /// Tells the driver that there are bytes to write.
    writable: Notify,
    /// Tells the driver that the alarm moved up, or that the connection is done.
    rescheduled: Notify,
    /// Set once the transport is closed and the process tree is gone.
    ending: watch::Sender<Option<Error>>,
    credentials: Option<Arc<dyn Credentials>>,
    runtime: Handle,
    pub(crate) limits: Limits,
    pub(crate) traits: Traits,
}

impl Connection {
    pub(crate) fn start(
        transport: Transport,
        limits: Limits,
        experimental: bool,
        credentials: Option<Arc<dyn Credentials>>,
    ) -> Arc<Self> {
        let (remote, spawned) = (transport.remote, transport.process.is_some());
        let (has_credentials, max_line_bytes) = (credentials.is_some(), transport.max_line_bytes);
        let traits = Traits { experimental, remote, spawned, has_credentials, max_line_bytes };
        let connection = Arc::new(Self {
            state: Mutex::new(State::new(limits, traits, Instant::now())),
            writable: Notify::new(),
            rescheduled: Notify::new(),
            ending: watch::Sender::new(None),
            credentials,
            runtime: Handle::current(),
            limits,
            traits,
        });
        connection.spawn(tasks::drive(connection.clone(), transport));
        connection
    }

    /// Changes the state, then wakes and starts whatever the change calls for. Never blocks for long, so `Drop` may
    /// call it.
    pub(crate) fn with<T>(self: &Arc<Self>, change: impl FnOnce(&mut State) -> T) -> T {
        // The runtime's clock, which a test may have paused, and not that of whichever thread calls.
        let now = Handle::try_current().map_or_else(|_| self.now_outside_runtime(), |_| Instant::now());
        let mut state = lock(&self.state);
        state.cx.clock.now = state.cx.clock.now.max(now);
        let result = change(&mut state);
        self.follow_up(state);
        result
    }

    /// Boxed, since tokio compiles its task code anew for each type of future.
    pub(crate) fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) {
        self.runtime.spawn(task.boxed());
    }

    fn now_outside_runtime(&self) -> Instant {
        let _inside = self.runtime.enter();
        Instant::now()
    }

    pub(crate) fn session<T>(
        self: &Arc<Self>,
        key: SessionKey,
        change: impl FnOnce(&mut Session, &mut Context) -> T,
    ) -> Result<T> {
        self.with(|state| state.session(key, change))
    }

    fn follow_up(self: &Arc<Self>, mut state: MutexGuard<'_, State>) {
        state.deliver();
        let outbox = state.cx.calls.outbox.len();
        if outbox > self.limits.max_backlog_bytes.max(self.limits.max_frame_bytes) {
            state.end(tasks::not_reading(outbox));
        }
        if let Err(flood) = state.cx.calls.check_answers(self.limits.max_open_requests) {
            state.end(flood);
        }
        let rescheduled = mem::take(&mut state.cx.clock.moved_up) || state.is_done();
        let jobs = mem::take(&mut state.cx.jobs);
        drop(state);
        if outbox > 0 {
            self.writable.notify_one();
        }
        if rescheduled {
            self.rescheduled.notify_one();
        }
        for job in jobs {
            self.spawn(job.run(self.clone()));
        }
    }

    /// Waits for something that the state has promised to send.
    pub(crate) async fn received<T>(&self, receiver: oneshot::Receiver<Result<T>>) -> Result<T> {
        match receiver.await {
            Ok(result) => result,
            Err(_) => Err(lock(&self.state).check().err().unwrap_or_else(state::session_closed)),
        }
    }

    /// Waits until the transport is closed and the process tree is gone.
    pub(crate) async fn ended(&self) -> Error {
        let mut ending = self.ending.subscribe();
        let ending = ending.wait_for(Option::is_some).await;
        ending.ok().and_then(|ending| ending.clone()).expect("the sender lives in `self`")
    }
}

/// Locks even after a panic, so that the waiters can still be ended.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
