//! A Codex app-server in memory.
//!
//! Every function here that isn't generic or async is `#[inline]`, which puts off its compilation until a crate calls
//! it. One without the attribute is compiled into every user's build, with all that it calls.

mod calls;
mod connection;
mod files;
mod methods;
mod player;
mod settings;
mod thread;
mod world;

use std::{
    fmt,
    sync::{Arc, Mutex},
};

use serde_json::Value;

use self::world::{Kind, World};
use super::{Script, Story, lock, script::script_shortcuts};
use crate::Transport;

/// A stand-in for Codex that plays [`Story`]s, with no process, socket or real clock, and no file unless
/// it is [given some](Self::with_files).
///
/// It sits behind a [`Transport`], so a test runs the same client code as production. It keeps threads, their
/// settings and their history, and asks for approval when real Codex would. Clones are the same fake.
#[derive(Clone)]
pub struct FakeCodex {
    script: Script,
    world: Arc<Mutex<World>>,
    /// Apart from the world, so that a handler may look at the fake.
    handlers: Arc<Mutex<Vec<(String, Handler)>>>,
}

type Handler = Box<dyn FnMut(&Value) -> Reply + Send>;

/// How the fake replies to a call, for [`FakeCodex::on`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Reply {
    /// As it would without the handler.
    Usual,
    /// As it would without the handler, with these members merged into the result, at any depth.
    Amended(Value),
    /// With this result, and no other effect.
    Result(Value),
    /// With this JSON-RPC code and message. Codex uses -32600 for nearly everything.
    Error(i64, String),
    /// Never.
    Silence,
}

/// One of the fake's requests, and what the client answered.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Answer {
    /// The request's method.
    pub method: String,
    /// The request's parameters.
    pub params: Value,
    /// The client's result, or its JSON-RPC error.
    pub reply: Result<Value, Value>,
}

impl Answer {
    /// Whether the answer granted something, gave information, or reported a successful tool call.
    pub fn allowed(&self) -> bool {
        let Ok(result) = &self.reply else { return false };
        let filled = |member: &Value| member.as_object().is_some_and(|all| all.values().any(|value| !value.is_null()));
        let decision = &result["decision"];
        let decision = decision.as_str().or_else(|| Some(decision.as_object()?.keys().next()?.as_str()));
        decision.is_some_and(|word| word.starts_with("accept") || word.starts_with("approved"))
            || result["action"] == "accept"
            || result["success"] == true
            || filled(&result["permissions"])
            || filled(&result["answers"])
            || result["accessToken"].is_string()
            || result["token"].is_string()
    }
}

impl FakeCodex {
    /// A fake with no turns and no threads.
    pub fn new() -> Self {
        Self { script: Script::new(), world: Arc::default(), handlers: Arc::default() }
    }

    script_shortcuts!();

    /// The fake's script, to add turns later or to verify it.
    pub fn script(&self) -> &Script {
        &self.script
    }

    /// Gives the fake a home in a temporary folder, and has it apply its stories' patches to real files. Checkpoints,
    /// worktrees, exports and imports need this. Commands still do not run. Open its sessions in a scratch folder.
    ///
    /// # Panics
    ///
    /// If no temporary folder can be made.
    #[must_use]
    pub fn with_files(self) -> Self {
        lock(&self.world).make_home().expect("the fake can't make a temporary folder");
        self
    }

    /// Claims to be this version of Codex. It goes on behaving as the pinned one.
    #[must_use]
    pub fn version(self, version: impl Into<String>) -> Self {
        lock(&self.world).version = Some(version.into());
        self
    }

    /// Gives the fake's home a [profile](crate::SessionBuilder::profile) with this text.
    #[must_use]
    pub fn profile(self, name: impl Into<String>, toml: impl Into<String>) -> Self {
        lock(&self.world).profiles.insert(name.into(), toml.into());
        self
    }

    /// Replies to every call of this method with this result.
    #[must_use]
    pub fn replies(self, method: impl Into<String>, result: Value) -> Self {
        self.on(method, move |_| Reply::Result(result.clone()))
    }

    /// Refuses every call of this method with this message.
    #[must_use]
    pub fn refuses(self, method: impl Into<String>, message: impl Into<String>) -> Self {
        let message = message.into();
        self.on(method, move |_| Reply::Error(methods::INVALID_REQUEST, message.clone()))
    }

    /// Chooses the reply to each call of this method from its parameters. A method's last handler is the one used.
    #[must_use]
    pub fn on(self, method: impl Into<String>, handler: impl FnMut(&Value) -> Reply + Send + 'static) -> Self {
        lock(&self.handlers).push((method.into(), Box::new(handler)));
        self
    }

    /// A new connection. Each acts as a Codex process of its own on the same home: it can resume what another stored.
    ///
    /// # Panics
    ///
    /// Outside a tokio runtime.
    pub fn transport(&self) -> Transport {
        let fake = self.clone();
        connection::open(self.clone()).redial(move || std::future::ready(Ok(fake.transport())))
    }

    /// Starts a turn that no client asked for, as Codex does when it pursues a goal.
    ///
    /// # Panics
    ///
    /// Unless the thread is open and idle.
    #[track_caller]
    pub fn starts_turn(&self, thread_id: &str, story: impl FnOnce(Story) -> Story) {
        let story = story(Story::default());
        let mut world = lock(&self.world);
        let idle = world.threads.get(thread_id).is_some_and(|thread| thread.peer.is_some() && thread.live.is_none());
        assert!(idle, "the fake can't start a turn: thread {thread_id} is not open and idle");
        player::start(self, &mut world, thread_id, Kind::Unasked, story);
    }

    /// Sends a frame, or any other text, as one line on every connection.
    pub fn sends(&self, line: impl ToString) {
        lock(&self.world).peers.values().for_each(|peer| peer.send_line(line.to_string()));
    }

    /// Closes every connection, as when Codex dies.
    pub fn disconnects(&self) {
        let mut world = lock(&self.world);
        let peers: Vec<_> = world.peers.keys().copied().collect();
        peers.into_iter().for_each(|peer| world.disconnect(peer));
    }

    /// The method of every call and notification that clients have sent, in order.
    pub fn methods(&self) -> Vec<String> {
        lock(&self.world).received.iter().map(|(method, _)| method.clone()).collect()
    }

    /// The parameters of every call of this method, in order.
    pub fn received(&self, method: &str) -> Vec<Value> {
        lock(&self.world).received.iter().filter(|call| call.0 == method).map(|call| call.1.clone()).collect()
    }

    /// The text of every prompt that was sent to start a turn, in order.
    pub fn prompts(&self) -> Vec<String> {
        self.received("turn/start").iter().map(|params| thread::text_of(&params["input"])).collect()
    }

    /// Every answer that clients have given to the fake's requests, in order.
    pub fn answers(&self) -> Vec<Answer> {
        lock(&self.world).answers.clone()
    }
}

impl Default for FakeCodex {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for FakeCodex {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("FakeCodex").field("script", &self.script).finish_non_exhaustive()
    }
}
