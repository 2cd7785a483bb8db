//! How much of a ChatGPT plan's allowance is used.

use serde_json::{Value, json};
use tokio_stream::{Stream, StreamExt};

use crate::{
    Client, Error, ErrorKind, Result,
    protocol::{GetAccountRateLimitsParams, RateLimitSnapshot, ServerNotification},
};

/// The limit that a snapshot with no id is of.
const MAIN_LIMIT: &str = "codex";

/// # Rate limits
impl Client {
    /// Each of the account's limits, the main one first.
    ///
    /// Only a ChatGPT sign-in has them. With an API key or none, the error is [`ErrorKind::SignIn`].
    pub async fn rate_limits(&self) -> Result<Vec<RateLimitSnapshot>> {
        let read = self.request(GetAccountRateLimitsParams::new()).await.map_err(|error| match error.rpc() {
            Some(rpc) if rpc.message.contains("authentication required") => {
                let message = "Codex reports rate limits only for a ChatGPT sign-in. Run `codex login`";
                Error::new(ErrorKind::SignIn, message).with_rpc(rpc.clone())
            }
            _ => error,
        })?;
        let mut limits = vec![read.rate_limits];
        for (id, mut limit) in read.rate_limits_by_limit_id.unwrap_or_default() {
            limit.limit_id.get_or_insert(id);
            merge(&mut limits, limit);
        }
        Ok(limits)
    }

    /// Each of the [`rate_limits`](Self::rate_limits) as it is now, and again whenever a model's response changes it.
    ///
    /// Codex's updates are partial. They are merged here, so every item is whole. The stream keeps nothing alive, ends
    /// with the client, and buffers the client's events until it is read or dropped.
    pub async fn watch_rate_limits(
        &self,
    ) -> Result<impl Stream<Item = Result<RateLimitSnapshot>> + Send + Unpin + use<>> {
        let notifications = self.notifications();
        let mut limits = self.rate_limits().await?;
        let now = tokio_stream::iter(limits.clone()).map(Ok);
        let changes = notifications.filter_map(move |notification| match notification {
            Ok(ServerNotification::AccountRateLimitsUpdated(update)) => merge(&mut limits, update.rate_limits).map(Ok),
            other => other.err().map(Err),
        });
        Ok(now.chain(changes))
    }
}

/// Returns the whole limit, if the update changed it.
fn merge(limits: &mut Vec<RateLimitSnapshot>, update: RateLimitSnapshot) -> Option<RateLimitSnapshot> {
    let id = update.limit_id.as_deref().unwrap_or(MAIN_LIMIT);
    let Some(known) = limits.iter_mut().find(|known| known.limit_id.as_deref().unwrap_or(MAIN_LIMIT) == id) else {
        limits.push(update.clone());
        return Some(update);
    };
    // As JSON, so that the members which a newer Codex adds are merged too.
    let (Value::Object(mut members), Value::Object(new)) = (json!(known), json!(update)) else { return None };
    members.extend(new.into_iter().filter(|(_, value)| !value.is_null()));
    *known = serde_json::from_value(members.into()).ok().filter(|merged| merged != known)?;
    Some(known.clone())
}
