//! Who is signed in.

use crate::{Client, Error, ErrorKind, Result, protocol::GetAccountParams};

impl Client {
    /// With nobody signed in, Codex starts threads and turns as usual, and then retries the model for a long time.
    pub(crate) async fn ensure_signed_in(&self) -> Result<()> {
        let status = self.request(GetAccountParams::new()).await?;
        if status.account.is_some() || !status.requires_openai_auth {
            return Ok(());
        }
        let message = "nobody is signed in to Codex. Run `codex login`, or `codex login --with-api-key`";
        Err(Error::new(ErrorKind::SignIn, message))
    }
}
