//! Who is signed in, and what they can use.

use std::path::Path;

use super::{Listing, listing::pages, threads::folder_for_codex};
use crate::{
    Client, Error, ErrorKind, Result,
    protocol::{
        Account, GetAccountParams, ListMcpServerStatusParams, McpServerStatus, McpServerStatusDetail, Model,
        ModelListParams, SkillMetadata, SkillsListParams,
    },
    rpc::Lane,
};

/// Whether Codex can reach its default model provider as it is.
#[derive(Clone, Debug, PartialEq)]
pub enum AccountStatus {
    /// With this account. Only a run shows whether the provider still accepts it.
    SignedIn(Account),
    /// The provider needs a sign-in, and there is none.
    SignedOut,
    /// The provider has credentials of its own, or needs none.
    NotNeeded,
}

/// # Account, models and skills
impl Client {
    /// Who is signed in.
    pub async fn account(&self) -> Result<AccountStatus> {
        self.account_in(Lane::Ordinary).await
    }

    async fn account_in(&self, lane: Lane) -> Result<AccountStatus> {
        let status = self.request(GetAccountParams::new()).sent(|request| request.in_lane(lane)).await?;
        Ok(match status.account {
            Some(account) => AccountStatus::SignedIn(account),
            None if status.requires_openai_auth => AccountStatus::SignedOut,
            None => AccountStatus::NotNeeded,
        })
    }

    /// Every model that Codex knows, with its efforts and service tiers. Leave the `hidden` ones out of a menu.
    pub fn models(&self) -> Listing<Model> {
        let mut params = ModelListParams::new();
        params.include_hidden = Some(true);
        Listing::new(pages(self.clone(), params, |params| &mut params.cursor))
    }

    /// The skills that a session in `folder` can be given with [`Input::skill`](crate::Input::skill).
    pub async fn skills(&self, folder: impl AsRef<Path>) -> Result<Vec<SkillMetadata>> {
        let mut params = SkillsListParams::new();
        let (folder, codex) = (folder_for_codex(self, folder.as_ref()).await?, self.ready(None).await?);
        // Codex would list a shared folder's skills for any project, and as the user's own.
        codex.known().skills.enter(&codex, folder.as_ref(), None).await?;
        params.cwds = Some(vec![folder]);
        params.force_reload = Some(true);
        Ok(self.request(params).await?.data.into_iter().flat_map(|entry| entry.skills).collect())
    }

    /// The MCP servers of a thread, else those of the configuration.
    pub(crate) fn mcp_servers(&self, thread_id: Option<&str>) -> Listing<McpServerStatus> {
        let mut params = ListMcpServerStatusParams::new();
        params.detail = Some(McpServerStatusDetail::ToolsAndAuthOnly);
        params.thread_id = thread_id.map(Into::into);
        Listing::new(pages(self.clone(), params, |params| &mut params.cursor))
    }

    pub(crate) fn signed_out(&self) -> Error {
        let ways = if self.is_spawned() {
            "Run `codex login`, set CODEX_API_KEY, or use `ClientBuilder::api_key` or"
        } else {
            "Run `codex login` where the server runs, or use"
        };
        Error::new(
            ErrorKind::SignIn,
            format!("nobody is signed in to Codex. {ways} `Client::sign_in_with_device_code`"),
        )
    }

    /// With nobody signed in, Codex starts threads and turns as usual, and then retries the model for a long time.
    pub(crate) async fn ensure_signed_in(&self) -> Result<()> {
        match self.account_in(Lane::Opening).await {
            Ok(AccountStatus::SignedOut) => {
                self.connection().with(|engine| engine.on_login_refused());
                Err(self.signed_out())
            }
            // Codex 0.177 refuses to describe a ChatGPT account when it can't reach the account service.
            Err(error) if error.kind() != ErrorKind::Rejected => Err(error),
            _ => Ok(()),
        }
    }
}
