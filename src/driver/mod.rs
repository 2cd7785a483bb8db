//! Connects an [`Engine`] to the world: reads and writes its transport, keeps its time, and carries out its effects.

mod handles;
mod jobs;
mod link;
mod outlets;
mod spans;
mod tasks;
pub(crate) mod trace;

use std::{
    hash::{BuildHasher, RandomState},
    sync::{Arc, Mutex},
    time::Instant,
};

use tokio::{
    runtime::Handle,
    sync::{Notify, watch},
};

pub(crate) use self::{
    handles::{Following, Watched},
    jobs::{AnswerCheck, Handlers},
};
use self::{outlets::Outlets, trace::Tracer};
use crate::{
    Error, Result, Transport,
    engine::{Context, Engine, Limits, LinkKey, Peer, SessionKey, SessionState},
    policy::Credentials,
    sync::lock,
    transport::CommandKiller,
};

pub(crate) struct Connection {
    /// Locked before the engine, and until the effects are carried out. That keeps them in order, and lets a caller
    /// add what it will wait on before the effect that ends the wait. The reader needs only the engine for each frame.
    outlets: Mutex<Outlets>,
    engine: Mutex<Engine>,
    /// Tells the writer that there are bytes to write.
    writable: Notify,
    /// Tells the timekeeper that the alarm is now due earlier, or that the connection is done.
    rescheduled: Notify,
    /// Whether there is a transport, or a process that has yet to go.
    is_linked: watch::Sender<bool>,
    /// Set once the last transport is closed and the process tree is gone.
    ending: watch::Sender<Option<Error>>,
    credentials: Option<Arc<dyn Credentials>>,
    killer: Mutex<Option<CommandKiller>>,
    runtime: Handle,
    pub(crate) limits: Limits,
    pub(crate) peer: Peer,
}

impl Connection {
    pub(crate) fn start(
        transport: Transport,
        limits: Limits,
        experimental: bool,
        credentials: Option<Arc<dyn Credentials>>,
    ) -> (Arc<Self>, LinkKey) {
        let killer = transport.process.as_ref().and_then(|process| process.command_killer());
        let peer = Peer {
            experimental,
            remote: transport.remote,
            spawned: transport.process.is_some(),
            can_kill_commands: killer.is_some(),
            has_credentials: credentials.is_some(),
            max_line_bytes: transport.max_line_bytes,
        };
        let (runtime, nonce) = (Handle::current(), RandomState::new().hash_one(std::process::id()));
        let connection = Arc::new(Self {
            outlets: Mutex::new(Outlets::new(Tracer::for_client(&runtime))),
            engine: Mutex::new(Engine::new(limits, peer, nonce, now())),
            writable: Notify::new(),
            rescheduled: Notify::new(),
            is_linked: watch::Sender::new(false),
            ending: watch::Sender::new(None),
            credentials,
            killer: Mutex::default(),
            runtime,
            limits,
            peer,
        });
        let link = connection.link(transport);
        (connection, link)
    }

    /// Changes the engine, and carries out the effects. It never blocks for long, so `Drop` may call it.
    pub(crate) fn with<T>(self: &Arc<Self>, change: impl FnOnce(&mut Engine) -> T) -> T {
        self.with_outlets(|engine, _| change(engine))
    }

    pub(crate) fn session<T>(
        self: &Arc<Self>,
        key: SessionKey,
        change: impl FnOnce(&mut SessionState, &mut Context) -> T,
    ) -> Result<T> {
        self.with(|engine| engine.session(key, change))
    }

    fn with_outlets<T>(self: &Arc<Self>, change: impl FnOnce(&mut Engine, &mut Outlets) -> T) -> T {
        let now = Handle::try_current().map_or_else(|_| self.now_outside_runtime(), |_| now());
        let mut outlets = lock(&self.outlets);
        let mut engine = lock(&self.engine);
        engine.set_time(now);
        let result = change(&mut engine, &mut outlets);
        loop {
            outlets.exchange_with(&mut engine);
            drop(engine);
            if !outlets.carry_out(self) {
                break;
            }
            engine = lock(&self.engine);
        }
        let jobs = outlets.take_jobs();
        // A runtime that has shut down drops a new task on the spot, and a job may then call back.
        drop(outlets);
        jobs.into_iter().for_each(|job| self.spawn(job));
        result
    }

    pub(crate) fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) {
        self.runtime.spawn(task);
    }

    fn now_outside_runtime(&self) -> Instant {
        let _inside = self.runtime.enter();
        now()
    }

    /// Waits until the transport is closed and the process tree is gone, and tells why.
    pub(crate) async fn ended(&self) -> Error {
        let mut ending = self.ending.subscribe();
        let ending = ending.wait_for(Option::is_some).await;
        ending.ok().and_then(|ending| ending.clone()).expect("the sender lives in `self`")
    }
}

/// The runtime's clock, which a test may have paused.
fn now() -> Instant {
    tokio::time::Instant::now().into_std()
}
