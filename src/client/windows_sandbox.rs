//! The sandbox on Windows, which has to be set up once.

use std::{path::Path, time::Duration};

use tokio::time::timeout;
use tokio_stream::StreamExt;

use super::threads::folder_for_codex;
use crate::{
    Client, Error, ErrorKind, Result,
    policy::printable,
    protocol::{
        ServerNotification, WindowsSandboxReadiness, WindowsSandboxReadinessParams, WindowsSandboxSetupMode,
        WindowsSandboxSetupStartParams,
    },
};

/// Time for a person to notice Windows's prompt, and for Codex to set permissions on many files.
const SET_UP_TIMEOUT: Duration = Duration::from_secs(20 * 60);

/// # The sandbox on Windows
///
/// These follow Codex's source, and have not been run on Windows. Both fail with [`ErrorKind::Unsupported`] if Codex
/// runs on another system.
impl Client {
    /// Whether the sandbox is set up. Until it is, Codex on Windows has none.
    ///
    /// Codex answers from the configuration that it was started with.
    pub async fn windows_sandbox(&self) -> Result<WindowsSandboxReadiness> {
        self.require_windows()?;
        Ok(self.request(WindowsSandboxReadinessParams::new()).await?.status)
    }

    /// Sets the sandbox up, or brings it up to date, for work in `folder`. Start a new client afterwards.
    ///
    /// This changes the machine, and Codex stores the mode in its `config.toml`. [`Elevated`] makes Windows ask for an
    /// administrator's consent; [`Unelevated`] does not, and can't hide files from commands. A set-up that fails or is
    /// declined is [`ErrorKind::Sandbox`]. After 20 minutes, or when the future is dropped, only the waiting ends.
    ///
    /// ```no_run
    /// # async fn example(client: codex_agent::Client) -> codex_agent::Result<()> {
    /// use codex_agent::protocol::{WindowsSandboxReadiness, WindowsSandboxSetupMode};
    ///
    /// if client.windows_sandbox().await? != WindowsSandboxReadiness::Ready {
    ///     client.set_up_windows_sandbox(WindowsSandboxSetupMode::Elevated, ".").await?;
    /// }
    /// # Ok(()) }
    /// ```
    ///
    /// [`Elevated`]: WindowsSandboxSetupMode::Elevated
    /// [`Unelevated`]: WindowsSandboxSetupMode::Unelevated
    pub async fn set_up_windows_sandbox(&self, mode: WindowsSandboxSetupMode, folder: impl AsRef<Path>) -> Result<()> {
        self.require_windows()?;
        let mut params = WindowsSandboxSetupStartParams::new(mode.clone());
        params.cwd = Some(folder_for_codex(self, folder.as_ref()).await?.into());
        // The ending may come right behind the reply.
        let mut endings = self.notifications().filter_map(|notification| match notification {
            Ok(ServerNotification::WindowsSandboxSetupCompleted(ending)) if ending.mode == mode => Some(Ok(ending)),
            other => other.err().map(Err),
        });
        let reply = self.request(params).await.map_err(|error| match error.rpc() {
            Some(rpc) if error.kind() == ErrorKind::Rejected => {
                failed(&rpc.message, "Choose a mode that the administrator and the configuration allow")
                    .with_rpc(rpc.clone())
            }
            _ => error,
        })?;
        if !reply.started {
            return Err(failed("Codex did not begin", "Try again"));
        }
        let late = "the set-up of the Windows sandbox did not end in time. Answer Windows's prompt, or start it again";
        let ending = timeout(SET_UP_TIMEOUT, endings.next()).await.map_err(|_| Error::new(ErrorKind::Timeout, late))?;
        let Some(ending) = ending.transpose()? else { return Err(self.closed().await) };
        if ending.success {
            return Ok(());
        }
        let remedy = "Try again, and accept Windows's prompt if it shows one; or run Codex in WSL";
        Err(failed(ending.error.as_deref().unwrap_or("Codex gave no reason"), remedy))
    }

    pub(crate) fn is_on_windows(&self) -> bool {
        self.server().platform_os == "windows"
    }

    /// Elsewhere Codex says "not configured" of a sandbox that works.
    fn require_windows(&self) -> Result<()> {
        if self.is_on_windows() {
            return Ok(());
        }
        let system = printable(&self.server().platform_os);
        let message = format!("this Codex runs on {system}, where there is no Windows sandbox. Use `Client::diagnose`");
        Err(Error::new(ErrorKind::Unsupported, message))
    }
}

fn failed(cause: &str, remedy: &str) -> Error {
    Error::new(ErrorKind::Sandbox, format!("the Windows sandbox was not set up: {}. {remedy}", printable(cause)))
}
