//! Starts the daemon for a client that needs one.

use std::{env, process::Stdio, time::Duration};

use tokio::{io::AsyncReadExt, process::Command, time::timeout};

use super::{Daemon, Info};
use crate::{
    exit::{Exit, Failure, Result},
    settings::Settings,
};

/// The first start on a store without marks reads every record.
const LONGEST_START: Duration = Duration::from_secs(120);

impl Daemon {
    /// Starts the daemon unless it runs. Any number of clients may do so at once: all but one daemon give way.
    pub(crate) async fn ensure_running(&self) -> Result<Info> {
        match self.info().await {
            // A silent daemon still holds the home, so another could not start.
            Err(failure) if failure.exit == Exit::Unreachable && failure.silence.is_none() => {}
            answered => return answered,
        }
        // A mistake in the environment is a usage error, to be found before there is a daemon.
        Settings::from_env()?;
        let complaint = timeout(LONGEST_START, self.launch()).await.unwrap_or_else(|late| Err(late.into()));
        let complaint = complaint.unwrap_or_else(|error| error.to_string());
        self.info().await.map_err(|failure| match complaint.trim().trim_start_matches("codex-bridge: ") {
            "" => failure,
            reason => Failure::unreachable(format!("the daemon did not start: {reason}")),
        })
    }

    /// The daemon lets go of its standard error once it listens, or says there why it won't.
    async fn launch(&self) -> std::io::Result<String> {
        let mut command = Command::new(env::current_exe()?);
        command.args(["daemon", "run", "--detach", "--socket"]).arg(&self.socket);
        let mut daemon = command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::piped()).spawn()?;
        let mut complaint = String::new();
        if let Some(stderr) = &mut daemon.stderr {
            stderr.read_to_string(&mut complaint).await?;
        }
        Ok(complaint)
    }
}
