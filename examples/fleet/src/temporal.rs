//! The connection to Temporal's server.

use std::{process, time::Duration};

use anyhow::{Result, anyhow};
use temporalio_client::{Client, ClientOptions, ConnectionOptions};
use tokio::time::timeout;

const CONNECT_LIMIT: Duration = Duration::from_secs(10);

/// Reads `TEMPORAL_ADDRESS` and the other settings that all of Temporal's tools share.
pub fn settings() -> Result<(ConnectionOptions, ClientOptions)> {
    let settings = ClientOptions::load_from_config(Default::default());
    settings.map_err(|error| anyhow!("a TEMPORAL_ variable or temporal.toml is wrong: {error}"))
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
