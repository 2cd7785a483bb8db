//! A command that runs until it is killed, and that can be seen from outside its sandbox.

use std::{
    process,
    sync::atomic::{AtomicU32, Ordering},
    time::Duration,
};

use tokio::{
    process::Command,
    time::{interval, timeout},
};

pub(crate) struct Sleeper(String);

impl Sleeper {
    pub(crate) fn new() -> Self {
        static COUNT: AtomicU32 = AtomicU32::new(0);
        Self(format!("sleep 300.{}{:03}", process::id(), COUNT.fetch_add(1, Ordering::Relaxed)))
    }

    pub(crate) fn command(&self) -> &str {
        &self.0
    }

    pub(crate) async fn is_running(&self) -> bool {
        let listing = Command::new("ps").args(["-Aww", "-o", "args="]).output().await.unwrap();
        String::from_utf8_lossy(&listing.stdout).lines().any(|line| line.trim() == self.0)
    }

    pub(crate) async fn started(&self) {
        self.until(true, 60).await;
    }

    /// Codex acknowledges a kill a moment before the process is gone.
    pub(crate) async fn gone(&self) {
        self.until(false, 10).await;
    }

    async fn until(&self, running: bool, seconds: u64) {
        let mut polls = interval(Duration::from_millis(100));
        let poll = async {
            while self.is_running().await != running {
                polls.tick().await;
            }
        };
        let what = if running { "never started" } else { "is still running" };
        timeout(Duration::from_secs(seconds), poll).await.unwrap_or_else(|_| panic!("`{}` {what}", self.0));
    }
}

/// Waits for something that no event announces.
pub(crate) async fn eventually(what: &str, mut holds: impl AsyncFnMut() -> bool) {
    let mut polls = interval(Duration::from_millis(20));
    let poll = async {
        while !holds().await {
            polls.tick().await;
        }
    };
    timeout(Duration::from_secs(60), poll).await.unwrap_or_else(|_| panic!("it never came true that {what}"));
}
