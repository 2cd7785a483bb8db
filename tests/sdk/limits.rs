//! Long use, and a server that knows no bounds, against a client with default settings.

#[cfg(target_os = "linux")]
mod capped;
pub(crate) mod stub;

use std::{sync::Arc, time::Duration};

use codex_agent::{
    policy::{self, Credentials},
    protocol::{ChatgptAuthTokensRefreshParams, ChatgptAuthTokensRefreshResponse},
};
use futures::future::BoxFuture;
use serde_json::json;

use crate::puppet::{Puppet, pass, settle};

#[tokio::test(start_paused = true)]
async fn a_few_huge_requests_that_stay_open_use_up_the_budget_and_the_next_is_refused() {
    let puppet =
        Puppet::with(|client| client.max_backlog_bytes(100_000), |session| session.policy(policy::ask())).await;
    let huge = json!({"itemId": "i", "command": "x".repeat(10_000)});
    for id in 0..4 {
        puppet.voice("turn").requests(id, "item/commandExecution/requestApproval", huge.clone());
    }
    assert_eq!(puppet.grants().await, [false]);
    assert_eq!(puppet.session.pending().len(), 3);
}

#[tokio::test(start_paused = true)]
async fn a_credentials_handler_is_dropped_with_its_connection() {
    struct Hangs(Arc<()>);
    impl Credentials for Hangs {
        fn refresh_tokens(
            &self,
            _: ChatgptAuthTokensRefreshParams,
        ) -> BoxFuture<'_, Option<ChatgptAuthTokensRefreshResponse>> {
            let working = self.0.clone();
            Box::pin(async move {
                pass(Duration::from_secs(30)).await;
                drop(working);
                None
            })
        }
    }

    let holders = Arc::new(());
    let puppet = Puppet::with(|client| client.credentials(Hangs(holders.clone())), |session| session).await;
    let params = json!({"reason": "unauthorized"});
    puppet.fake.sends(json!({"id": 0, "method": "account/chatgptAuthTokens/refresh", "params": params}));
    settle().await;
    let while_working = Arc::strong_count(&holders);
    puppet.client.close().await.unwrap();
    settle().await;
    assert_eq!(Arc::strong_count(&holders), while_working - 1);
}
