//! A failure names its true cause, and has a kind and a remedy that fit it.

use std::{error::Error as _, io, time::Duration};

use codex_agent::{
    Client, Effort, Error, ErrorKind, Event, Input, Outcome, RpcError, Session,
    testing::{Failure, FakeCodex, RealCodex, Story},
};
use futures::StreamExt;
use serde_json::json;

async fn on_fake(fake: &FakeCodex) -> Session {
    Client::builder().connect(fake.transport()).await.unwrap().session(".").start().await.unwrap()
}

async fn on_real(real: &RealCodex) -> Session {
    real.client().spawn().await.unwrap().session(real.workspace()).start().await.unwrap()
}

fn source<T: std::error::Error + 'static>(error: &Error) -> &T {
    error.source().and_then(|source| source.downcast_ref()).unwrap_or_else(|| panic!("no such source: {error:?}"))
}

#[tokio::test]
async fn an_error_has_its_cause_as_its_source_and_equals_its_stored_form() {
    let fake = FakeCodex::new().refuses("a/b", "no").replies("account/read", json!({"requiresOpenaiAuth": false}));
    let session = on_fake(&fake).await;

    let missing = session.run(Input::new().image_file("missing.png")).await.unwrap_err();
    assert_eq!(source::<io::Error>(&missing).kind(), io::ErrorKind::NotFound);
    let refused = session.client().request_raw("a/b", json!({})).await.unwrap_err();
    assert_eq!(source::<RpcError>(&refused).message, "no");
    _ = fake.replies("account/read", json!(7));
    let unreadable = session.client().account().await.unwrap_err();
    assert!(source::<serde_json::Error>(&unreadable).is_data());

    for error in [missing, refused, unreadable] {
        assert_eq!(serde_json::from_value::<Error>(json!(error)).unwrap(), error);
    }
}

#[tokio::test]
async fn every_effort_that_a_model_takes_has_a_name_and_reaches_the_model() {
    let real = RealCodex::builder().model("gpt-5.6-sol").turn(|t| t.says("Hi")).start().await.unwrap();
    let client = real.client().spawn().await.unwrap();
    for effort in client.models().await.unwrap().into_iter().flat_map(|model| model.supported_reasoning_efforts) {
        assert!(!matches!(Effort::from(effort.reasoning_effort.as_str()), Effort::Other(_)), "{effort:?}");
    }
    client.session(real.workspace()).effort(Effort::Max).start().await.unwrap().run("Hi").await.unwrap();
    assert_eq!(real.requests()[0].body()["reasoning"]["effort"], "max");
}

#[tokio::test]
async fn cache_reads_and_writes_add_up_over_a_run_and_an_outcome_stored_without_them_still_reads() {
    let story =
        |t: Story| t.reports_usage(100, 1).with_cache(0, 90).says("Hi").reports_usage(120, 1).with_cache(90, 25);
    let real = RealCodex::builder().turn(story).start().await.unwrap();
    for session in [on_real(&real).await, on_fake(&FakeCodex::new().turn(story)).await] {
        let outcome = session.run("Hi").await.unwrap();
        let usage = outcome.usage();
        assert_eq!((usage.input_tokens, usage.cached_input_tokens, usage.cache_write_tokens), (220, 90, 115));

        let mut stored = json!(outcome);
        stored["usage"].as_object_mut().unwrap().remove("cacheWriteTokens").unwrap();
        assert_eq!(serde_json::from_value::<Outcome>(stored).unwrap().usage().cached_input_tokens, 90);
    }
}

#[tokio::test]
async fn a_providers_refusal_has_a_kind_of_its_own_a_remedy_and_no_json() {
    use ErrorKind::*;
    let openai = |status, code: &str, param: &str, message: &str| {
        let error = json!({"message": message, "type": "invalid_request_error", "param": param, "code": code});
        Failure::Response(status, json!({"error": error}))
    };
    let outside_plan = "The 'x' model is not supported when using Codex with a ChatGPT account.";
    let cases = [
        (openai(404, "model_not_found", "", "The model `x` does not exist."), ModelUnavailable, "Client::models"),
        (openai(400, "model_not_found", "model", "No such thing as `x`."), ModelUnavailable, "Client::models"),
        (
            openai(403, "model_not_found", "", "`p` does not have access to model `x`"),
            ModelUnavailable,
            "Client::models",
        ),
        (openai(404, "", "", "model 'x' not found, try pulling it first"), ModelUnavailable, "try pulling it"),
        (Failure::Response(400, json!({"detail": outside_plan})), ModelUnavailable, outside_plan),
        (openai(400, "invalid_json_schema", "text.format.schema", "No `oneOf`."), BadRequest, "output schema"),
        (openai(400, "invalid_function_parameters", "tools[0].parameters", "Bad."), BadRequest, "tool's schema"),
        (
            openai(400, "unsupported_value", "reasoning.effort", "'max' is not supported with this model."),
            BadRequest,
            "efforts",
        ),
        (openai(400, "", "", "The image data you provided does not represent a valid image"), BadRequest, "image"),
        (Failure::Status(400), BadRequest, "scripted failure"),
        (openai(400, "cyber_policy", "", "Flagged."), ContentPolicy, "new session"),
        (openai(400, "bio_policy", "", "Flagged."), ContentPolicy, "new session"),
        (openai(400, "content_filter", "", "Filtered."), ContentPolicy, "new session"),
        (
            openai(400, "invalid_prompt", "", "Flagged as potentially violating our usage policy."),
            ContentPolicy,
            "new session",
        ),
        (openai(400, "context_length_exceeded", "", "Too long."), ContextOverflow, "Compact"),
        (openai(404, "", "", "No such route"), Provider, "base_url"),
    ];
    let (real, fake) = (RealCodex::builder().start().await.unwrap(), FakeCodex::new());
    let check = async |session: &Session, kind, words: &str| {
        let error = session.run("Hi").await.unwrap_err();
        let message = error.to_string();
        assert!(error.kind() == kind && message.contains(words) && !message.contains('{'), "{kind:?}: {error:?}");
        assert!(!error.is_retryable(), "{error:?}");
    };
    let session = on_real(&real).await;
    for (failure, kind, words) in cases.clone() {
        real.script().turn(|t| t.fails(failure));
        check(&session, kind, words).await;
    }
    // Codex files a plan that leaves it out with the limits that reset.
    real.script().turn(|t| t.fails(Failure::Response(429, json!({"error": {"type": "usage_not_included"}}))));
    check(&session, ModelUnavailable, "API key").await;

    let session = on_fake(&fake).await;
    for (failure, kind, words) in cases.into_iter().filter(|(.., words)| *words != "image") {
        fake.script().turn(|t| t.fails(failure));
        check(&session, kind, words).await;
    }
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_provider_whose_certificate_is_unknown_fails_the_run_until_codex_is_given_it() {
    let real = RealCodex::builder().turn(|t| t.says("Hi")).start().await.unwrap();
    let model_port = real.model_url().rsplit([':', '/']).nth(1).unwrap().parse().unwrap();
    let (port, certificate) = crate::remote::servers::tls_proxy(model_port).await;
    let open = async |client: codex_agent::ClientBuilder, retries_for_ever: bool| {
        let session = client.spawn().await.unwrap().session(real.workspace());
        let session = session.config("model_providers.scripted.base_url", format!("https://localhost:{port}/v1"));
        session.config("features.unbounded_connection_retries", retries_for_ever).start().await.unwrap()
    };
    let names_the_cause = |error: &Error| {
        let words = ["error sending request", "base_url", "HTTPS_PROXY", "CODEX_CA_CERTIFICATE"];
        assert!(words.iter().all(|words| error.to_string().contains(words)), "{error}");
    };

    let error = open(real.client(), false).await.run("Hi").await.unwrap_err();
    assert!(error.kind() == ErrorKind::Provider && error.is_retryable(), "{error:?}");
    names_the_cause(&error);

    // The clock jumps to the run's deadline once Codex has begun to retry.
    let hour = Duration::from_secs(3600);
    let session = open(real.client().stall_timeout(2 * hour), true).await;
    let mut run = session.run("Hi").timeout(hour).start().await.unwrap();
    while !matches!(run.next().await.unwrap(), Event::Retrying(_)) {}
    tokio::time::pause();
    tokio::time::advance(hour).await;
    tokio::time::resume();
    let error = run.await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Timeout);
    names_the_cause(&error);

    let file = real.outside().join("authority.pem");
    std::fs::write(&file, certificate).unwrap();
    let session = open(real.client().env("CODEX_CA_CERTIFICATE", file), false).await;
    assert_eq!(session.run("Hi").await.unwrap().text(), "Hi");
}

#[tokio::test(start_paused = true)]
async fn a_timeout_or_a_stall_during_retries_blames_the_provider_unless_the_model_came_back() {
    let fake = FakeCodex::new().turn(|t| t.retries().stalls()).turn(|t| t.retries().stalls());
    let session = on_fake(&fake.turn(|t| t.retries().comments("Back").stalls())).await;
    let minute = Duration::from_secs(60);

    for (run, kind) in [(session.run("A").timeout(minute), ErrorKind::Timeout), (session.run("B"), ErrorKind::Stalled)]
    {
        let mut run = run.start().await.unwrap();
        let events: Vec<_> = run.by_ref().collect().await;
        let notice = events.iter().find_map(|event| if let Event::Retrying(it) = event { Some(it) } else { None });
        let error = run.await.unwrap_err();
        assert_eq!((error.kind(), Some(source::<Error>(&error))), (kind, notice));
        let message = error.to_string();
        assert!(message.contains("stream disconnected") && !message.to_lowercase().contains("raise"), "{message}");
    }
    let error = session.run("C").timeout(minute).await.unwrap_err();
    assert!(error.source().is_none() && error.to_string().contains("RunBuilder::timeout"), "{error}");
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn after_a_full_disk_a_thread_resumes_once_there_is_room_or_the_error_says_that_it_was_never_stored() {
    use crate::host::{OWN_MOUNTS, SmallDisk, passed_in_copy, shell};

    if passed_in_copy(OWN_MOUNTS, &[]) {
        return;
    }
    let real = RealCodex::builder().every_turn(|t| t.says("Noted")).start().await.unwrap();
    let _disk = SmallDisk::over(real.codex_home());
    let client = real.client().spawn().await.unwrap();
    let open = || client.session(real.workspace()).start();
    let (old, new) = (open().await.unwrap(), open().await.unwrap());
    old.run("With room").await.unwrap();
    shell(real.codex_home(), SmallDisk::FILL);
    for session in [&old, &new] {
        session.run("Without room. ".repeat(1000)).await.unwrap();
    }
    client.close().await.unwrap();
    shell(real.codex_home(), "rm filler");

    let client = real.client().spawn().await.unwrap();
    client.resume(&old.reference()).start().await.unwrap().run("Again").await.unwrap();
    assert!(real.requests().last().unwrap().contains("With room"));
    let error = client.resume(&new.reference()).start().await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::ThreadNotFound, "{error}");
    assert!(["disk", "new session"].iter().all(|words| error.to_string().contains(words)), "{error}");
    client.session(real.workspace()).start().await.unwrap().run("Anew").await.unwrap();
    client.close().await.unwrap();
}
