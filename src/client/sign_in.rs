//! Signing in to ChatGPT through Codex's own flows.

use std::{fmt, time::Duration};

use futures::{future::BoxFuture, stream};
use tokio_stream::{Stream, StreamExt};

use crate::{
    Client, Error, ErrorKind, Event, Result,
    policy::printable,
    protocol::{
        CancelLoginAccountParams, ChatgptDeviceCodeLoginAccountParams, ChatgptLoginAccountParams, LoginAccountParams,
        LoginAccountResponse, LogoutAccountParams, Method, ServerNotification,
    },
    rpc::{Outgoing, bad_reply},
};

/// Longer than Codex waits for either flow.
const PATIENCE: Duration = Duration::from_secs(20 * 60);

/// A sign-in that waits for the user. Show them the [`url`](Self::url) and any [`user_code`](Self::user_code), then await it.
///
/// Codex stores the login as `codex login` would, except on a client that signed in with an API key, where it lasts as
/// long as the process. Dropping this, or its future, cancels the sign-in. So does waiting for 20 minutes.
#[must_use = "dropping a sign-in cancels it"]
pub struct SignIn {
    url: String,
    user_code: Option<String>,
    events: Notifications,
    attempt: Attempt,
}

type Notifications = stream::BoxStream<'static, Result<ServerNotification>>;

/// Cancels when dropped, which is harmless once the sign-in is over.
struct Attempt {
    client: Client,
    id: String,
}

impl Drop for Attempt {
    fn drop(&mut self) {
        if let Ok(cancel) = Outgoing::typed(&CancelLoginAccountParams::new(&self.id)) {
            drop(self.client.connection().call(cancel, None));
        }
    }
}

impl SignIn {
    /// The page for the user to open. Keep it out of logs.
    pub fn url(&self) -> &str {
        &self.url
    }

    /// The code for the user to type there, in a device-code sign-in.
    pub fn user_code(&self) -> Option<&str> {
        self.user_code.as_deref()
    }

    async fn completed(mut self) -> Result<()> {
        while let Some(notification) = self.events.next().await {
            let ServerNotification::AccountLoginCompleted(ending) = notification? else { continue };
            if ending.login_id.as_ref() != Some(&self.attempt.id) {
                continue;
            }
            if ending.success {
                return Ok(());
            }
            let cause = printable(ending.error.as_deref().unwrap_or("Codex gave no reason"));
            return Err(Error::new(ErrorKind::SignIn, format!("the sign-in failed; start it again. Cause: {cause}")));
        }
        Err(self.attempt.client.closed().await)
    }
}

impl IntoFuture for SignIn {
    type Output = Result<()>;
    type IntoFuture = BoxFuture<'static, Result<()>>;

    fn into_future(self) -> Self::IntoFuture {
        Box::pin(async move {
            let late = |_| Error::new(ErrorKind::Timeout, "nobody finished the sign-in in time. Start it again");
            tokio::time::timeout(PATIENCE, self.completed()).await.map_err(late)?
        })
    }
}

impl fmt::Debug for SignIn {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SignIn").finish_non_exhaustive()
    }
}

/// # Signing in and out
impl Client {
    /// Begins a ChatGPT sign-in in a browser, which must run on the same machine as Codex.
    pub async fn sign_in_with_browser(&self) -> Result<SignIn> {
        self.sign_in(LoginAccountParams::Chatgpt(ChatgptLoginAccountParams::new())).await
    }

    /// Begins a ChatGPT sign-in that the user finishes on any device, by typing a code.
    pub async fn sign_in_with_device_code(&self) -> Result<SignIn> {
        self.sign_in(LoginAccountParams::ChatgptDeviceCode(ChatgptDeviceCodeLoginAccountParams::new())).await
    }

    /// Signs out, and removes the stored login as `codex logout` would. A client that signed in with an API key only
    /// forgets the key.
    pub async fn sign_out(&self) -> Result<()> {
        self.request(LogoutAccountParams::new()).await.map(drop)
    }

    async fn sign_in(&self, params: LoginAccountParams) -> Result<SignIn> {
        // The ending may come right behind the reply.
        let events = Box::pin(self.notifications());
        let (id, url, user_code) = match self.request(params).await? {
            LoginAccountResponse::Chatgpt(it) => (it.login_id, it.auth_url, None),
            LoginAccountResponse::ChatgptDeviceCode(it) => (it.login_id, it.verification_url, Some(it.user_code)),
            _ => return Err(bad_reply(LoginAccountParams::METHOD, "it names no page to sign in at")),
        };
        Ok(SignIn { url, user_code, events, attempt: Attempt { client: self.clone(), id } })
    }

    /// The notifications that belong to no session, from now on, and the error that ends them.
    pub(super) fn notifications(&self) -> impl Stream<Item = Result<ServerNotification>> + Send + Unpin + use<> {
        self.events().filter_map(|event| match event {
            Event::Notification(notification) => Some(Ok(std::sync::Arc::unwrap_or_clone(notification))),
            Event::Error(error) | Event::Retrying(error) => Some(Err(error)),
            _ => None,
        })
    }
}
