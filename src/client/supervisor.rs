//! Gives a supervised client another Codex when it has lost one, and stops a Codex that is better replaced.

use std::{
    fs,
    hash::{DefaultHasher, Hash, Hasher},
    mem,
    sync::{Arc, Mutex, OnceLock, Weak},
    time::Duration,
};

use tokio::{
    sync::{Notify, oneshot},
    time::{Instant, sleep, sleep_until, timeout},
};

use super::{Client, ClientBuilder, Inner};
use crate::{
    Error, ErrorKind, Result, Version,
    driver::Connection,
    engine::{Idle, LinkKey, Login, client_closed},
    protocol::InitializeResponse,
    session::WeakSession,
    setup::Known,
    sync::{lock, unblock},
    transport::{Dial, Environment, Keys},
};

/// The time from one start to the next doubles from the first of these to the second.
const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(2);
/// A Codex that lasted this long was not one of a series of failures.
const STEADY: Duration = Duration::from_secs(10);
/// After so many failed starts in a row, those who wait are told why.
const MAX_STARTS: u32 = 4;
/// How long runs wait for a server that is out of reach.
const LONGEST_OUTAGE: Duration = Duration::from_secs(300);

const LOOK_EVERY: Duration = Duration::from_secs(1);
/// How long a Codex with no session is kept. Stopping it frees its memory, and picks up an upgrade.
const LINGER: Duration = Duration::from_secs(60);
/// An older Codex keeps each closed thread for as long as it lives: its lock, its MCP servers, and about 1 MB.
const RELEASES_THREADS: Version = Version::new(0, 154, 0);
/// With sessions open, such a Codex is replaced only once it keeps this many, since each must be resumed.
const MAX_KEPT_THREADS: usize = 32;

/// One Codex process, or one connection to a server.
pub(super) struct Instance {
    pub(super) link: LinkKey,
    pub(super) process_id: Option<u32>,
    /// That of the process, if this client started it.
    pub(super) environment: Option<Arc<Environment>>,
    pub(super) keys: Keys,
    pub(super) server: OnceLock<InitializeResponse>,
    pub(super) known: Known,
}

pub(super) struct Supervisor {
    state: Mutex<State>,
    wanted: Arc<Notify>,
}

struct State {
    current: Arc<Instance>,
    /// A hash of the stored login, from when the current Codex started.
    login: Option<u64>,
    last_used: Instant,
    waiting: Vec<oneshot::Sender<Result<Arc<Instance>>>>,
    /// Those to reopen as soon as a server is back, since their turns go on there.
    sessions: Vec<WeakSession>,
}

impl Client {
    /// `builder` starts each later Codex, or shakes hands over each transport from `dial`.
    pub(super) async fn supervise(self, builder: ClientBuilder, dial: Option<Dial>) -> Result<Self> {
        let (current, login, wanted) = (self.0.first.clone(), self.stored_login().await, Arc::new(Notify::new()));
        let state = State { current, login, last_used: Instant::now(), waiting: Vec::new(), sessions: Vec::new() };
        self.connection().with(|engine| engine.supervise())?;
        _ = self.0.supervisor.set(Supervisor { state: Mutex::new(state), wanted: wanted.clone() });
        let (client, connection) = (Arc::downgrade(&self.0), self.connection().clone());
        let task =
            Task { client, connection, wanted, builder, dial, last_start: Instant::now(), pause: Duration::ZERO };
        self.connection().supervise(task.run());
        Ok(self)
    }

    pub(crate) fn is_supervised(&self) -> bool {
        self.0.supervisor.get().is_some()
    }

    /// A handle to the Codex of this moment. Its calls never go to a later one, and it keeps this one from being stopped.
    pub(crate) fn pinned(&self) -> Self {
        let current = || self.0.supervisor.get().map(|supervisor| lock(&supervisor.state).current.clone());
        Self(self.0.clone(), self.1.clone().or_else(current))
    }

    /// Waits for a Codex that works, and returns a [pinned](Self::pinned) handle to it.
    pub(crate) async fn ready(&self, limit: Option<Duration>) -> Result<Self> {
        let (Some(supervisor), None) = (self.0.supervisor.get(), &self.1) else { return Ok(self.clone()) };
        let (connection, (sender, next)) = (self.connection(), oneshot::channel());
        let loss = {
            let mut state = lock(&supervisor.state);
            state.last_used = Instant::now();
            match connection.with(|engine| (engine.check_link(state.current.link), engine.is_closed())) {
                (Ok(()), _) => return Ok(Self(self.0.clone(), Some(state.current.clone()))),
                (Err(closed), true) => return Err(closed),
                (Err(loss), false) => {
                    state.waiting.retain(|waiter| !waiter.is_closed());
                    state.waiting.push(sender);
                    loss
                }
            }
        };
        supervisor.wanted.notify_one();
        // Starting a process has limits of its own, and its failure says more.
        let usual = if self.is_spawned() { Duration::MAX } else { connection.limits.request_timeout };
        let limit = limit.unwrap_or(usual);
        let next = tokio::select! {
            biased;
            closed = connection.ended() => Err(closed),
            next = timeout(limit, next) => match next {
                Ok(next) => next.unwrap_or_else(|_| Err(client_closed())),
                Err(_) => {
                    let message = format!("Codex was not back within {limit:?}. Try again later. Earlier: {loss}");
                    Err(Error::new(ErrorKind::ConnectionLost, message).with_source(loss))
                }
            },
        };
        Ok(Self(self.0.clone(), Some(next?)))
    }

    /// As [`ready`](Self::ready), for work that needs the model. Codex reads the login only when it starts.
    pub(crate) async fn ready_for_work(&self) -> Result<Self> {
        if self.is_supervised() && self.is_spawned() {
            let login = self.stored_login().await;
            self.stop_if(|state, idle| state.login != login || idle.login == Login::Refused);
        }
        self.ready(None).await
    }

    /// Has the session reopened whenever a server is back.
    pub(crate) fn keep_open(&self, session: WeakSession) {
        let Some(supervisor) = self.0.supervisor.get().filter(|_| !self.is_spawned()) else { return };
        let sessions = &mut lock(&supervisor.state).sessions;
        if sessions.len() == sessions.capacity() {
            sessions.retain(WeakSession::is_alive);
        }
        sessions.push(session);
    }

    async fn stored_login(&self) -> Option<u64> {
        let file = self.is_spawned().then(|| self.server().codex_home.join("auth.json"))?;
        // A sandbox that hides a missing file may leave an empty one.
        let bytes = unblock(move || fs::read(file)).await.ok().filter(|bytes| !bytes.is_empty())?;
        let mut hasher = DefaultHasher::new();
        bytes.hash(&mut hasher);
        Some(hasher.finish())
    }

    /// Stops Codex, if it is idle and `is_better_gone`. The next call starts another.
    fn stop_if(&self, is_better_gone: impl FnOnce(&State, Idle) -> bool) {
        let Some(supervisor) = self.0.supervisor.get() else { return };
        let state = lock(&supervisor.state);
        let is_pinned = Arc::strong_count(&state.current) > 1 + usize::from(Arc::ptr_eq(&state.current, &self.0.first));
        self.connection().with(|engine| {
            let idle = engine.idle().filter(|_| !is_pinned && engine.check_link(state.current.link).is_ok());
            if idle.is_some_and(|idle| is_better_gone(&state, idle)) {
                engine.end(Error::new(ErrorKind::Closed, "Codex was stopped while it was idle. Try again"));
            }
        });
    }

    fn stop_if_grown_or_unused(&self) {
        let keeps_threads = self.version().is_some_and(|version| version < RELEASES_THREADS);
        self.stop_if(|state, idle| {
            let (kept, is_empty) = (if keeps_threads { idle.closed_sessions } else { 0 }, idle.open_sessions == 0);
            let is_unused = is_empty && (kept > 0 || state.last_used.elapsed() >= LINGER);
            idle.login != Login::ChangedByCaller && (is_unused || kept >= MAX_KEPT_THREADS.max(idle.open_sessions))
        });
    }
}

/// It does not keep the client alive, except during a start.
struct Task {
    client: Weak<Inner>,
    connection: Arc<Connection>,
    wanted: Arc<Notify>,
    builder: ClientBuilder,
    dial: Option<Dial>,
    last_start: Instant,
    pause: Duration,
}

impl Task {
    async fn run(mut self) {
        loop {
            self.watch().await;
            let mut is_wanted = self.dial.is_some();
            loop {
                while !is_wanted {
                    self.wanted.notified().await;
                    is_wanted = self.with_state(|state| !state.waiting.is_empty()).unwrap_or(false);
                }
                let Err(error) = self.start_patiently().await else { break };
                self.connection.with(|engine| engine.give_up_on_server(&error));
                self.tell_waiters(&Err(error));
                is_wanted = false;
            }
        }
    }

    fn client(&self) -> Option<Client> {
        self.client.upgrade().map(|inner| Client(inner, None))
    }

    fn with_state<T>(&self, action: impl FnOnce(&mut State) -> T) -> Option<T> {
        let client = self.client()?;
        let mut state = lock(&client.0.supervisor.get()?.state);
        Some(action(&mut state))
    }

    fn tell_waiters(&self, result: &Result<Arc<Instance>>) {
        self.with_state(|state| {
            result.iter().for_each(|instance| state.current = instance.clone());
            mem::take(&mut state.waiting).into_iter().for_each(|waiter| _ = waiter.send(result.clone()));
        });
    }

    /// Returns when the present Codex is gone.
    async fn watch(&self) {
        let look_after_process = async {
            loop {
                sleep(LOOK_EVERY).await;
                self.client().iter().for_each(Client::stop_if_grown_or_unused);
            }
        };
        tokio::select! {
            biased;
            () = self.connection.unlinked() => {}
            () = look_after_process, if self.dial.is_none() => {}
        }
    }

    async fn start_patiently(&mut self) -> Result<()> {
        if self.last_start.elapsed() >= STEADY {
            self.pause = Duration::ZERO;
        }
        let (began, mut starts) = (Instant::now(), 0);
        loop {
            sleep_until(self.last_start + self.pause).await;
            (self.last_start, self.pause) = (Instant::now(), (self.pause * 2).clamp(FIRST_PAUSE, LONGEST_PAUSE));
            starts += 1;
            let Err(error) = self.start().await else { return Ok(()) };
            let tries_again = match self.dial {
                Some(_) => error.is_retryable() && began.elapsed() < LONGEST_OUTAGE,
                // One that is killed as it starts can't be told from one that is broken.
                None => starts < MAX_STARTS,
            };
            if !tries_again {
                return Err(error);
            }
        }
    }

    async fn start(&self) -> Result<()> {
        let transport = match &self.dial {
            Some(dial) => Some(dial().await?),
            None => None,
        };
        let started = self.builder.clone().start_again(self.client().ok_or_else(client_closed)?, transport).await?;
        let login = started.stored_login().await;
        self.connection.with(|engine| engine.on_handshake());
        let sessions = self.with_state(|state| {
            state.login = login;
            state.sessions.clone()
        });
        self.tell_waiters(&started.1.clone().ok_or_else(client_closed));
        sessions.into_iter().flatten().for_each(|session| self.connection.spawn(session.reopen()));
        Ok(())
    }
}
