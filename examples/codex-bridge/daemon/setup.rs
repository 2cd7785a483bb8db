//! Opens a run's session with the run's settings, and with the bridge itself out of its reach.

use std::{
    env,
    path::{Path, PathBuf},
    time::Duration,
};

use codex_agent::{Approval, Client, Error, ErrorKind, Provider, Sandbox, Session, SessionBuilder, SessionRef};
use tokio::time::{Instant, sleep};

use crate::{
    exit::{Failure, Result},
    run::Record,
    settings::default_socket,
};

/// The Codex of a daemon that was killed holds its threads for a moment longer.
const THREAD_RELEASE: Duration = Duration::from_secs(5);

/// With the socket a command could approve its own requests. With the store it could read other runs, and give its own
/// a wider sandbox for the next resume.
pub(super) struct OwnFiles {
    home: PathBuf,
    /// The socket's folder if that is the bridge's own, or else the socket alone.
    socket: PathBuf,
    /// What a workspace-write sandbox opens besides the run's folder.
    temporary: [PathBuf; 2],
}

impl OwnFiles {
    pub(super) fn new(home: &Path, socket: &Path) -> Self {
        let physical = |path: &Path| path.canonicalize().unwrap_or_else(|_| path.to_owned());
        let folder = physical(socket.parent().unwrap_or(socket));
        Self {
            home: physical(home),
            socket: if socket == default_socket() {
                folder
            } else {
                folder.join(socket.file_name().unwrap_or_default())
            },
            temporary: [physical(Path::new("/tmp")), physical(&env::temp_dir())],
        }
    }

    pub(super) fn check_folder(&self, cwd: &Path) -> Result<()> {
        if !cwd.starts_with(&self.home) && !cwd.starts_with(&self.socket) {
            return Ok(());
        }
        let problem = "it is in the bridge's home or its socket's folder, which runs can't see";
        Err(Failure::refused(format!("can't work in {cwd:?}: {problem}; give another cwd")))
    }

    fn hide(&self, session: SessionBuilder, record: &Record) -> SessionBuilder {
        let is_writable = |path: &Path| {
            record.sandbox == Some(Sandbox::WorkspaceWrite)
                && self.temporary.iter().chain([&record.cwd]).any(|root| path.starts_with(root))
        };
        // While anything is hidden, Codex keeps an accepted command in the sandbox, and a run that inherits is meant to
        // let it out. So that run hides them only where its sandbox alone would not protect them, or nothing is asked.
        let is_exposed = record.network == Some(true) || is_writable(&self.home);
        let lets_commands_out = record.inherit && !is_exposed && record.approval_policy != Some(Approval::Never);
        if lets_commands_out || record.sandbox == Some(Sandbox::FullAccess) {
            return session;
        }
        session.hide(&self.home).hide(&self.socket)
    }
}

pub(super) async fn open_session(
    client: &Client,
    record: &Record,
    instructions: Option<&str>,
    own_files: &OwnFiles,
) -> Result<Session, Error> {
    // Codex stores a thread's instructions with its first turn.
    let instructions = instructions.filter(|_| record.turn_id.is_none());
    let set_up = |session| {
        let session = instructions.into_iter().fold(session, SessionBuilder::instructions);
        own_files.hide(configure(session, record), record)
    };
    if let Some(thread_id) = &record.thread_id {
        let deadline = Instant::now() + THREAD_RELEASE;
        loop {
            match set_up(client.resume(&SessionRef::new(thread_id, &record.cwd))).start().await {
                Err(error) if error.kind() == ErrorKind::ThreadInUse && Instant::now() < deadline => {
                    sleep(Duration::from_millis(100)).await;
                }
                // Codex may not have stored a thread that has had no turn. Then there is no conversation to lose.
                Err(error) if error.kind() == ErrorKind::ThreadNotFound && record.turn_id.is_none() => break,
                opened => return opened,
            }
        }
    }
    set_up(client.session(&record.cwd)).start().await
}

fn configure(mut session: SessionBuilder, record: &Record) -> SessionBuilder {
    session = session.policy(record.policy.clone().into_policy());
    if let Some(model) = &record.model {
        session = session.model(model);
    }
    if let Some(provider) = &record.provider {
        session =
            session.provider(if provider.contains("://") { Provider::compatible(provider) } else { provider.into() });
    }
    if let Some(profile) = &record.profile {
        session = session.profile(profile);
    }
    if let Some(effort) = &record.effort {
        session = session.effort(effort.clone());
    }
    if let Some(network) = record.network {
        session = session.network(network);
    }
    if record.checkpoints {
        session = session.checkpoints();
    }
    if record.isolated {
        return session.isolated();
    }
    if record.inherit {
        session = session.inherit();
    }
    session.sandbox(record.sandbox.unwrap_or_default()).approval(record.approval_policy.unwrap_or_default())
}
