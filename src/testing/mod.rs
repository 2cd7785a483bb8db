//! Test your own code against Codex, with no account.
//!
//! A test tells a [`Story`] of what the agent does in a turn. [`FakeCodex`] plays it in memory. With the feature
//! `testing`, `RealCodex` plays it on the real program, with its real sandbox, by scripting the model behind it, and
//! `Recorder` and `Replay` keep a conversation to play again. See the [guide](crate::guide::testing).

mod fake;
mod gate;
mod pipe;
#[cfg(feature = "testing")]
mod real;
mod script;
mod step;
mod story;
#[cfg(feature = "testing")]
mod transcript;

pub use fake::{Answer, FakeCodex, Reply};
pub use gate::Gate;
#[cfg(feature = "testing")]
pub use real::{ModelRequest, RealCodex, RealCodexBuilder, install_codex};
pub use script::Script;
pub use step::{Edit, Exec, Failure, Progress};
pub use story::Story;
#[cfg(feature = "testing")]
pub use transcript::{Recorder, Replay};

/// The Codex release that this crate's protocol types, and its fake, follow.
pub const PINNED_VERSION: &str = "0.177.4";

/// An absolute path where nothing is, for a Codex that isn't there.
fn invented_path(name: &str) -> String {
    format!("{}/fake-codex/{name}", if cfg!(windows) { "C:" } else { "" })
}

/// Takes a boxed task, since tokio's code for a task is compiled anew for each type of future.
fn spawn(task: futures::future::BoxFuture<'static, ()>) -> tokio::task::AbortHandle {
    tokio::spawn(task).abort_handle()
}

/// A failed assertion poisons a lock, and must not hide itself behind a second panic.
fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}
