//! The folder's conversations. Codex stores them, so the server keeps only those that are open.

use std::{path::PathBuf, sync::Mutex, time::Duration};

use axum::http::StatusCode;
use codex_agent::{Client, Decision, Sandbox, Session, SessionBuilder, SessionRef, policy};
use tempfile::TempDir;

use crate::api::{Refusal, Result};

const MAX_OPEN: usize = 32;
const LOG_BYTES: usize = 8 << 20;
const TIME_TO_ANSWER: Duration = Duration::from_secs(15 * 60);

pub struct Conversations {
    pub client: Client,
    pub folder: PathBuf,
    /// Holds the folder, if this is the demonstration on the fake.
    pub scratch: Option<TempDir>,
    /// The one that was used last comes last.
    open: Mutex<Vec<Session>>,
    /// Two tabs that ask for one conversation must get one session.
    resuming: tokio::sync::Mutex<()>,
}

impl Conversations {
    pub fn new(client: Client, folder: PathBuf) -> Self {
        Self { client, folder, scratch: None, open: Mutex::default(), resuming: Default::default() }
    }

    pub async fn start(&self) -> Result<Session> {
        self.keep(self.client.session(&self.folder)).await
    }

    pub async fn get(&self, id: &str) -> Result<Session> {
        if let Some(session) = self.find(id) {
            return Ok(session);
        }
        let _only_one = self.resuming.lock().await;
        if let Some(session) = self.find(id) {
            return Ok(session);
        }
        // A resume would move any of the user's threads to this folder.
        if self.client.thread(id).await?.cwd.canonicalize().ok().as_ref() != Some(&self.folder) {
            return Err(Refusal(StatusCode::NOT_FOUND, "that conversation is about another folder".into()));
        }
        self.keep(self.client.resume(&SessionRef::new(id, &self.folder))).await
    }

    fn find(&self, id: &str) -> Option<Session> {
        let mut open = self.open.lock().unwrap();
        let index = open.iter().position(|session| session.id() == id)?;
        open[index..].rotate_left(1);
        open.last().cloned()
    }

    async fn keep(&self, session: SessionBuilder) -> Result<Session> {
        let policy = policy::deadline(TIME_TO_ANSWER, policy::ask(), Decision::Deny);
        let session = session.sandbox(Sandbox::WorkspaceWrite).policy(policy).checkpoints().event_log(LOG_BYTES);
        let session = session.start().await?;
        let mut open = self.open.lock().unwrap();
        if open.len() >= MAX_OPEN {
            let full = || Refusal(StatusCode::TOO_MANY_REQUESTS, "too many conversations are at work".into());
            let idle = open.iter().position(|session| session.current_run().is_none()).ok_or_else(full)?;
            open.remove(idle);
        }
        open.push(session.clone());
        Ok(session)
    }
}
