//! Signing in with an API key, for one Codex process and with nothing written.

use futures::future::try_join;
use serde_json::Value;

use super::Call;
use crate::{
    Client, Error, ErrorKind, Result,
    protocol::{ApiKeyLoginAccountParams, ConfigReadParams, ConfigRequirementsReadParams, LoginAccountParams},
    rpc::Outgoing,
    transport::{Keys, Launch},
};

/// In order of precedence. The app-server reads neither.
const VARIABLES: [&str; 2] = ["CODEX_API_KEY", "OPENAI_API_KEY"];

const STORE: &str = "cli_auth_credentials_store";

/// Has no `Debug`, so that nothing can print it.
#[derive(Clone)]
pub(super) struct ApiKey {
    text: String,
    /// Where it came from, for error messages.
    source: &'static str,
}

impl ApiKey {
    pub(super) fn new(text: &str, source: &'static str) -> Self {
        // A key that was read from a file brings the file's BOM and line ending.
        Self { text: text.trim_start_matches('\u{feff}').trim().to_owned(), source }
    }

    pub(super) fn in_environment(launch: &Launch) -> Option<Self> {
        let keys = VARIABLES.iter().filter_map(|name| Some(Self::new(&launch.variable(name)?.to_string_lossy(), name)));
        keys.into_iter().find(|key| !key.text.is_empty())
    }

    /// Has Codex keep its login in memory. That also hides a stored login, and leaves its file alone.
    pub(super) fn prepare(&self, launch: &mut Launch) {
        launch.args.extend(["-c".into(), format!("{STORE}=\"ephemeral\"").into()]);
        launch.secrets.push(self.text.clone());
    }

    pub(super) fn add_to(&self, keys: &Keys) {
        keys.add(&self.text);
    }

    pub(super) async fn sign_in(&self, client: &Client) -> Result<()> {
        let refused = |kind, problem| Err(Error::new(kind, format!("the API key from {} {problem}", self.source)));
        if self.text.is_empty() || self.text.contains(|c: char| !c.is_ascii_graphic() || matches!(c, '"' | '\\')) {
            let problem = "is empty, or has a space, a quote or a character outside ASCII in it. Give the key alone";
            return refused(ErrorKind::InvalidInput, problem);
        }
        if client.is_remote() {
            let problem = "was not sent, since it would sign in every client of the remote server. Sign in there";
            return refused(ErrorKind::InvalidInput, problem);
        }
        if !keeps_login_in_memory(client).await? {
            let problem = "was not used, since this Codex would store it: its `cli_auth_credentials_store` is not \
                           \"ephemeral\". To store it, run `codex login --with-api-key`";
            return refused(ErrorKind::Config, problem);
        }
        client.request(LoginAccountParams::ApiKey(ApiKeyLoginAccountParams::new(&self.text))).await.map(drop)
    }
}

/// An administrator's configuration and requirements outrank the command line.
async fn keeps_login_in_memory(client: &Client) -> Result<bool> {
    // Untyped, or every program would compile the decoders of the whole configuration for these two words.
    let ask = |request| Call::<Value>::new(client.clone(), request).into_future();
    let (read, required) = try_join(
        ask(Outgoing::typed(&ConfigReadParams::new())),
        ask(Outgoing::typed(&ConfigRequirementsReadParams::new())),
    )
    .await?;
    let required = Some(&required["requirements"]["cliAuthCredentialsStore"]).filter(|store| !store.is_null());
    Ok(*required.unwrap_or(&read["config"][STORE]) == "ephemeral")
}
