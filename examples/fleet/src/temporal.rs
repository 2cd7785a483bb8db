//! The connection to Temporal's server.

use std::{env, path::PathBuf, process, time::Duration};

use anyhow::{Result, anyhow};
use temporalio_client::{Client, ClientOptions, ConnectionOptions};
use tokio::time::timeout;

const CONNECT_LIMIT: Duration = Duration::from_secs(10);

/// Reads `TEMPORAL_ADDRESS` and the other settings that all of Temporal's tools share.
pub fn settings() -> Result<(ConnectionOptions, ClientOptions)> {
    let settings = ClientOptions::load_from_config(Default::default());
    settings.map_err(|error| anyhow!("a TEMPORAL_ variable or temporal.toml is wrong: {error}"))
}

/// Where [`settings`] may find a key to the server.
pub fn credential_files() -> Vec<PathBuf> {
    let named = |name| env::var_os(name).map(PathBuf::from).filter(|path| !path.as_os_str().is_empty());
    let in_home = [".config", "Library/Application Support"].map(|folder| Some(env::home_dir()?.join(folder)));
    let folders = in_home.into_iter().chain([named("XDG_CONFIG_HOME")]).flatten().map(|it| it.join("temporalio"));
    let files = ["TEMPORAL_CONFIG_FILE", "TEMPORAL_TLS_CLIENT_KEY_PATH"].into_iter().filter_map(named);
    folders.chain(files).filter_map(|path| path.canonicalize().ok()).collect()
}

pub async fn connect() -> Result<Client> {
    let (mut connection, options) = settings()?;
    connection.identity = format!("{}@{}", process::id(), rustix::system::uname().nodename().to_string_lossy());
    let address = connection.target[url::Position::BeforeHost..url::Position::AfterPort].to_owned();
    let cause = match timeout(CONNECT_LIMIT, Client::connect(connection, options)).await {
        Ok(Ok(client)) => return Ok(client),
        Ok(Err(error)) => anyhow::Error::new(error).root_cause().to_string(),
        Err(_) => format!("no answer in {CONNECT_LIMIT:?}"),
    };
    Err(anyhow!("can't reach Temporal at {address}: {cause}. Set TEMPORAL_ADDRESS, or run `codex-fleet dev`"))
}
