//! Signing in, and what an account can use.

pub(crate) mod backend;

use std::{fs, path::Path};

use codex_agent::{
    AccountStatus, Client, ClientBuilder, ErrorKind,
    policy::Credentials,
    protocol::{
        Account, ChatgptAuthTokensLoginAccountParams, ChatgptAuthTokensRefreshParams, ChatgptAuthTokensRefreshResponse,
        LoginAccountParams, RateLimitSnapshot,
    },
    testing::{Failure, FakeCodex, PINNED_VERSION, RealCodex, RealCodexBuilder, Recorder, Reply},
};
use futures::{StreamExt, future::BoxFuture};
use serde_json::json;

const KEY: &str = "sk-dummy-given-0123456789";
const OTHER_KEY: &str = "sk-dummy-other-0123456789";
const STORED_LOGIN: &str = r#"{"OPENAI_API_KEY": "sk-dummy-stored-0123456789"}"#;

fn needing_sign_in() -> RealCodexBuilder {
    RealCodex::builder().provider_config("requires_openai_auth = true").every_turn(|t| t.says("Hello"))
}

/// Runs a turn, and returns the key that the provider got.
async fn key_used(real: &RealCodex, builder: ClientBuilder) -> String {
    let client = builder.spawn().await.unwrap();
    client.session(real.workspace()).start().await.unwrap().run("Hi").await.unwrap();
    client.close().await.unwrap();
    real.requests().last().unwrap().header("authorization").unwrap_or_default().replace("Bearer ", "")
}

fn any_file_holds(path: &Path, text: &str) -> bool {
    match fs::read_dir(path) {
        _ if path.is_symlink() => false,
        Ok(mut entries) => entries.any(|entry| any_file_holds(&entry.unwrap().path(), text)),
        Err(_) => memchr::memmem::find(&fs::read(path).unwrap(), text.as_bytes()).is_some(),
    }
}

async fn connect(fake: &FakeCodex) -> Client {
    Client::builder().connect(fake.transport()).await.unwrap()
}

#[tokio::test]
async fn with_nobody_signed_in_a_session_fails_before_its_first_turn_and_names_the_ways_in() {
    let real = needing_sign_in().start().await.unwrap();
    let client = real.client().spawn().await.unwrap();
    assert_eq!(client.account().await.unwrap(), AccountStatus::SignedOut);
    let error = client.session(real.workspace()).start().await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::SignIn);
    for way in ["codex login", "CODEX_API_KEY", "api_key", "device_code"] {
        assert!(error.to_string().contains(way), "{error}");
    }
    assert_eq!(client.rate_limits().await.unwrap_err().kind(), ErrorKind::SignIn);
    assert!(real.requests().is_empty());
}

#[tokio::test]
async fn a_key_in_the_environment_signs_in_and_is_written_nowhere() {
    let real = needing_sign_in().start().await.unwrap();
    let with_other = real.client().env("OPENAI_API_KEY", OTHER_KEY);
    assert_eq!(key_used(&real, with_other.clone()).await, OTHER_KEY);
    assert_eq!(key_used(&real, with_other.env("CODEX_API_KEY", KEY)).await, KEY);
    assert!(any_file_holds(real.root(), "Hello"), "the search does not reach Codex's files");
    assert!(!any_file_holds(real.root(), "sk-dummy"));
}

#[tokio::test]
async fn a_stored_login_outranks_the_environment_and_survives_a_given_key() {
    let real = needing_sign_in().start().await.unwrap();
    let login = real.codex_home().join("auth.json");
    fs::write(&login, STORED_LOGIN).unwrap();
    assert!(key_used(&real, real.client().env("CODEX_API_KEY", OTHER_KEY)).await.contains("stored"));

    let given = real.client().api_key(format!("\u{feff}{KEY}\r\n"));
    assert_eq!(key_used(&real, given.clone()).await, KEY);
    let client = given.spawn().await.unwrap();
    assert!(matches!(client.account().await.unwrap(), AccountStatus::SignedIn(Account::ApiKey(_))));
    client.sign_out().await.unwrap();
    assert_eq!(client.account().await.unwrap(), AccountStatus::SignedOut);
    assert_eq!(fs::read_to_string(login).unwrap(), STORED_LOGIN);
}

#[tokio::test]
async fn a_provider_that_needs_no_sign_in_gets_no_key() {
    let real = RealCodex::builder().turn(|t| t.says("Hello")).start().await.unwrap();
    let builder = real.client().env("OPENAI_API_KEY", KEY);
    assert_eq!(builder.clone().spawn().await.unwrap().account().await.unwrap(), AccountStatus::NotNeeded);
    assert_eq!(key_used(&real, builder).await, "");
}

#[tokio::test]
async fn a_key_that_the_provider_quotes_reaches_no_error_event_or_recording() {
    let real = needing_sign_in().turn(|t| t.fails(Failure::Other(format!("{KEY} is wrong")))).start().await.unwrap();
    let recorder = Recorder::new();
    let builder = real.client().api_key(KEY).record(&recorder);
    let mut shown = format!("{builder:?}");
    let client = builder.spawn().await.unwrap();
    let session = client.session(real.workspace()).start().await.unwrap();
    let mut run = session.run("Hi").raw_frames().start().await.unwrap();
    let events: Vec<_> = run.by_ref().collect().await;
    let error = run.await.unwrap_err();
    assert!(error.to_string().contains("*** is wrong"), "{error}");
    shown += &format!("{client:?} {error:?} {events:?} {} {}", json!(events), recorder.transcript());
    assert!(shown.contains("account/login/start") && !shown.contains(KEY));
}

#[tokio::test]
async fn a_key_is_not_sent_if_it_is_malformed_or_would_be_stored_or_shared() {
    let in_memory = json!({"config": {"cli_auth_credentials_store": "ephemeral"}, "origins": {}});
    let requiring = |store: Option<&str>| {
        FakeCodex::new().replies("configRequirements/read", json!({"requirements": {"cliAuthCredentialsStore": store}}))
    };
    let fit = || requiring(None).replies("config/read", in_memory.clone());
    let cases = [
        (fit(), KEY, false, None),
        (fit(), KEY, true, Some(ErrorKind::InvalidInput)),
        (fit(), " ", false, Some(ErrorKind::InvalidInput)),
        (fit(), "Bearer sk-dummy", false, Some(ErrorKind::InvalidInput)),
        (requiring(None), KEY, false, Some(ErrorKind::Config)),
        (requiring(Some("file")).replies("config/read", in_memory.clone()), KEY, false, Some(ErrorKind::Config)),
    ];
    for (fake, key, is_remote, refusal) in cases {
        let transport = if is_remote { fake.transport().remote() } else { fake.transport() };
        let error = Client::builder().api_key(key).connect(transport).await.err();
        assert_eq!(error.as_ref().map(|error| error.kind()), refusal, "{key}");
        assert_eq!(fake.received("account/login/start").is_empty(), refusal.is_some());
        assert!(!format!("{error:?}").contains("sk-dummy"));
    }
}

#[tokio::test]
async fn models_are_listed_with_the_hidden_ones() {
    let real = RealCodex::builder().start().await.unwrap();
    let models = real.client().spawn().await.unwrap().models().await.unwrap();
    assert_eq!(models.iter().filter(|model| model.is_default).count(), 1);
    assert!(models.iter().any(|model| model.hidden) && models.iter().any(|model| model.model == real.model()));
}

#[tokio::test]
async fn a_listing_follows_its_pages_past_a_bad_entry_and_stops_at_a_circle() {
    let model = |id: &str| json!({"id": id, "model": id, "defaultReasoningEffort": "low"});
    let fake = FakeCodex::new().on("model/list", move |params| {
        Reply::Result(match params["cursor"].as_str() {
            None => json!({"data": [model("a"), {"id": 7}], "nextCursor": "empty"}),
            Some("empty") => json!({"data": [], "nextCursor": "last"}),
            _ => json!({"data": [model("b")], "nextCursor": "empty"}),
        })
    });
    let entries = connect(&fake).await.models().map(|entry| entry.map(|model| model.id).map_err(|error| error.kind()));
    let expected = [Ok("a".into()), Err(ErrorKind::Protocol), Ok("b".into()), Err(ErrorKind::Protocol)];
    assert_eq!(entries.collect::<Vec<_>>().await, expected);
}

#[tokio::test]
async fn a_partial_update_of_a_rate_limit_is_merged_into_the_whole() {
    let backend = backend::start().await;
    let config = format!(
        "chatgpt_base_url = '{backend}/'\nmodel_provider = 'metered'\n\
         [model_providers.metered]\nname = 'metered'\nbase_url = '{backend}/v1'"
    );
    let real = RealCodex::builder().config(config).start().await.unwrap();
    let client = real.client().spawn().await.unwrap();
    let tokens = ChatgptAuthTokensLoginAccountParams::new(backend::token(), backend::ACCOUNT);
    client.request(LoginAccountParams::ChatgptAuthTokens(tokens)).await.unwrap();

    let used = |limit: RateLimitSnapshot| [limit.primary, limit.secondary].map(|window| window.unwrap().used_percent);
    let mut limits = client.watch_rate_limits().await.unwrap();
    assert_eq!(used(limits.next().await.unwrap().unwrap()), [10, 20]);
    client.session(real.workspace()).start().await.unwrap().run("Hi").await.unwrap();
    client.close().await.unwrap();
    assert_eq!(limits.map(|limit| used(limit.unwrap())).collect::<Vec<_>>().await, [[55, 20]]);
}

#[tokio::test]
async fn a_device_code_sign_in_is_stored() {
    let backend = backend::start().await;
    // Older releases can't be pointed at another issuer.
    let real = needing_sign_in().version(PINNED_VERSION).config(format!("chatgpt_base_url = '{backend}/'"));
    let real = real.start().await.unwrap();
    let client = real.client().env("CODEX_APP_SERVER_LOGIN_ISSUER", &backend).spawn().await.unwrap();
    let sign_in = client.sign_in_with_device_code().await.unwrap();
    assert!(sign_in.url().starts_with(&backend));
    assert_eq!(sign_in.user_code(), Some(backend::USER_CODE));
    assert!(!format!("{sign_in:?}").contains(backend::USER_CODE));
    sign_in.await.unwrap();

    let AccountStatus::SignedIn(Account::Chatgpt(account)) = client.account().await.unwrap() else { panic!() };
    assert_eq!(account.email.as_deref(), Some(backend::EMAIL));
    assert!(real.codex_home().join("auth.json").exists());
    client.close().await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn a_browser_sign_in_ends_with_its_own_ending_and_is_cancelled_when_given_up() {
    let begun = json!({"type": "chatgpt", "loginId": "ours", "authUrl": "https://example.invalid/?state=1"});
    let fake = FakeCodex::new().replies("account/login/start", begun);
    let fake = fake.replies("account/login/cancel", json!({"status": "canceled"}));
    let client = connect(&fake).await;
    let ends = |id: &str, error: Option<&str>| {
        let params = json!({"loginId": id, "success": error.is_none(), "error": error});
        fake.sends(json!({"method": "account/login/completed", "params": params}));
    };

    let ignored = client.sign_in_with_browser().await.unwrap();
    assert_eq!((ignored.url(), ignored.user_code()), ("https://example.invalid/?state=1", None));
    assert_eq!(ignored.await.unwrap_err().kind(), ErrorKind::Timeout);

    let refused = client.sign_in_with_browser().await.unwrap();
    assert_eq!(fake.received("account/login/cancel"), [json!({"loginId": "ours"})]);
    ends("another", None);
    ends("ours", Some("access denied"));
    assert!(
        refused.await.is_err_and(|error| error.kind() == ErrorKind::SignIn && error.to_string().contains("denied"))
    );

    let accepted = client.sign_in_with_browser().await.unwrap();
    ends("ours", None);
    accepted.await.unwrap();

    let cut_off = client.sign_in_with_browser().await.unwrap();
    fake.disconnects();
    assert_eq!(cut_off.await.unwrap_err().kind(), ErrorKind::ConnectionLost);
}

#[tokio::test]
async fn the_credentials_handler_refreshes_tokens() {
    struct Vault;
    impl Credentials for Vault {
        fn refresh_tokens(
            &self,
            _: ChatgptAuthTokensRefreshParams,
        ) -> BoxFuture<'_, Option<ChatgptAuthTokensRefreshResponse>> {
            Box::pin(async { Some(ChatgptAuthTokensRefreshResponse::new("dummy-fresh", backend::ACCOUNT)) })
        }
    }
    let fake =
        FakeCodex::new().turn(|t| t.asks("account/chatgptAuthTokens/refresh", json!({"reason": "unauthorized"})));
    let client = Client::builder().credentials(Vault).connect(fake.transport()).await.unwrap();
    client.session(".").start().await.unwrap().run("Hi").await.unwrap();
    assert_eq!(fake.answers()[0].reply.as_ref().unwrap()["accessToken"], "dummy-fresh");
}
