//! Spans, and the redacted forms of errors and events.

use std::{
    collections::BTreeMap,
    fmt::Debug,
    sync::{Arc, Mutex},
};

use ::tracing::{
    Dispatch, Instrument, Subscriber, dispatcher,
    field::{Field, Visit},
    span,
};
use codex_agent::{
    Client, Decision, Event, Tool, policy,
    testing::{Failure, FakeCodex, RealCodex},
};
use futures::StreamExt;
use serde_json::{Value, json};
use tracing_subscriber::{
    Layer,
    layer::{Context, SubscriberExt},
    registry::LookupSpan,
};

/// A closed span or a log event, with the names of the spans that it is in.
#[derive(Clone, Debug, Default)]
struct Entry {
    path: String,
    fields: BTreeMap<&'static str, String>,
}

impl Visit for Entry {
    fn record_debug(&mut self, field: &Field, value: &dyn Debug) {
        self.record_str(field, &format!("{value:?}"));
    }

    fn record_str(&mut self, field: &Field, value: &str) {
        self.fields.insert(field.name(), value.into());
    }
}

#[derive(Clone, Debug, Default)]
struct Log(Arc<Mutex<Vec<Entry>>>);

impl<S: Subscriber + for<'a> LookupSpan<'a>> Layer<S> for Log {
    fn on_new_span(&self, attributes: &span::Attributes<'_>, id: &span::Id, cx: Context<'_, S>) {
        let span = cx.span(id).unwrap();
        let path = span.scope().from_root().map(|span| span.name()).collect::<Vec<_>>().join("/");
        let mut entry = Entry { path, ..Entry::default() };
        attributes.record(&mut entry);
        span.extensions_mut().insert(entry);
    }

    fn on_record(&self, id: &span::Id, values: &span::Record<'_>, cx: Context<'_, S>) {
        values.record(cx.span(id).unwrap().extensions_mut().get_mut::<Entry>().unwrap());
    }

    fn on_close(&self, id: span::Id, cx: Context<'_, S>) {
        self.0.lock().unwrap().extend(cx.span(&id).unwrap().extensions_mut().remove::<Entry>());
    }

    fn on_event(&self, event: &::tracing::Event<'_>, cx: Context<'_, S>) {
        let spans = cx.event_scope(event).into_iter().flat_map(|scope| scope.from_root()).map(|span| span.name());
        let mut entry = Entry { path: spans.chain(["log"]).collect::<Vec<_>>().join("/"), ..Entry::default() };
        event.record(&mut entry);
        self.0.lock().unwrap().push(entry);
    }
}

impl Log {
    /// The fields of the first entry at this path that has this value in any field.
    #[track_caller]
    fn find(&self, path: &str, value: &str) -> BTreeMap<&'static str, String> {
        let entries = self.0.lock().unwrap().clone();
        let found = entries.iter().find(|entry| entry.path == path && entry.fields.values().any(|it| it == value));
        found.unwrap_or_else(|| panic!("no {path} with {value} in {entries:#?}")).fields.clone()
    }
}

/// A session with one run that works and one that fails. All that is content has `private` in it.
async fn traced(with_content: bool) -> Log {
    let log = Log::default();
    // While there is only one subscriber, `tracing` lets another test's thread switch a span off for good.
    let _second = Dispatch::new(tracing_subscriber::registry());
    let _default = dispatcher::set_default(&Dispatch::new(tracing_subscriber::registry().with(log.clone())));
    let real = RealCodex::builder()
        .turn(|t| {
            t.asks_to_run("touch private-file")
                .calls_tool("echo", json!({"text": "private argument"}))
                .spawns_v1("private task", |t| t.reports_usage(7, 3))
                .waits_for_agents()
                .says("private answer")
        })
        .turn(|t| t.fails(Failure::Other("private reason".into())));
    let real = real.start().await.unwrap();
    let folder = real.workspace().join("private-folder");
    std::fs::create_dir(&folder).unwrap();
    let echo = Tool::with_schema("echo", "Echoes.", json!({"type": "object"}), async |_: Value| {
        ::tracing::info!("in the tool");
        Ok("private result")
    });
    let policy = policy::from_fn(async |request| {
        ::tracing::info!("in the policy");
        if request.kind() == policy::Kind::HostTool { Decision::Allow } else { Decision::Deny }
    });
    let client = real.client().trace_content(with_content).spawn().await.unwrap();
    let session = client.session(folder).tool(echo).policy(policy.named("tools only")).start().await.unwrap();
    session.run("private prompt").id("first").await.unwrap();
    let failing = session.run("private again").into_future().instrument(::tracing::info_span!("job"));
    let error = failing.await.unwrap_err();
    assert!(error.to_string().contains("private reason"));
    assert_eq!(error.redacted(), format!("{:?}", error.kind()));
    assert_eq!(client.thread("private-id").await.unwrap_err().redacted(), "ThreadNotFound (code -32600)");
    client.close().await.unwrap();
    log
}

#[tokio::test]
async fn spans_nest_and_carry_names_usage_and_decisions_but_no_content() {
    let log = traced(false).await;
    let run = log.find("session/invoke_agent", "first");
    log.find("session", &run["gen_ai.conversation.id"]);
    let named = ["otel.name", "gen_ai.request.model", "codex.status"].map(|field| &*run[field]);
    assert_eq!(named, ["invoke_agent codex", "gpt-5.5", "completed"]);
    assert_eq!([&*run["gen_ai.usage.input_tokens"], &*run["gen_ai.usage.output_tokens"]], ["500", "50"]);
    assert!(!run.contains_key("error.type"));

    assert_eq!(log.find("session/invoke_agent/execute_tool", "execute_tool exec_command")["error.type"], "Declined");
    assert_eq!(log.find("session/invoke_agent/execute_tool", "echo")["gen_ai.tool.type"], "function");
    assert_eq!(log.find("session/invoke_agent/request", "deny")["codex.request.rule"], "tools only");
    log.find("session/invoke_agent/request/log", "in the policy");
    log.find("session/invoke_agent/execute_tool/log", "in the tool");
    let agent = log.find("session/invoke_agent/invoke_agent", "completed");
    assert_ne!(agent["gen_ai.conversation.id"], run["gen_ai.conversation.id"]);

    assert_eq!(log.find("job/invoke_agent", "failed")["otel.status_code"], "error");
    assert_eq!(log.find("call", "ThreadNotFound")["rpc.method"], "thread/read");
    assert!(!format!("{log:?}").contains("private"), "{log:#?}");
}

#[tokio::test]
async fn content_is_traced_when_asked_for() {
    let log = traced(true).await;
    let messages = &log.find("session/invoke_agent", "first")["gen_ai.input.messages"];
    let expected = json!([{"role": "user", "parts": [{"type": "text", "content": "private prompt"}]}]);
    assert_eq!(serde_json::from_str::<Value>(messages).unwrap(), expected);
    let all = format!("{log:?}");
    for content in ["-folder", "-file", " argument", " result", " task", " answer", " reason"] {
        assert!(all.contains(&format!("private{content}")), "{content} is missing from {log:#?}");
    }
}

#[tokio::test]
async fn a_redacted_event_is_short_and_shows_only_its_shape() {
    let notification = |method: &str, params: Value| json!({"method": method, "params": params});
    let wide: Value = ('a'..='z').map(|name| (name, ('a'..='z').map(|name| (name, 1)).collect::<Value>())).collect();
    let params = json!({"threadId": "$THREAD", "pin": 1234, "list": ["private"], "files": {"/private/a": "private"}});
    let fake = FakeCodex::new().turn(|t| {
        t.sends(notification("thread/novel", params))
            .sends(notification("private\n", json!({"threadId": "$THREAD", "wide": wide})))
            .sends(notification("model/verification", json!({"threadId": "$THREAD", "turnId": "$TURN"})))
            .sends("private, and not JSON")
            .asks_to_run("cat private")
            .says("private")
            .fails(Failure::Other("private".into()))
    });
    let client = Client::builder().connect(fake.transport()).await.unwrap();
    let run = client.session(".").start().await.unwrap().run("private").raw_frames().start().await.unwrap();
    let events: Vec<Event> = run.collect().await;
    let lines: Vec<_> = events.iter().map(Event::redacted).collect();
    for (event, line) in events.iter().zip(&lines) {
        assert_eq!(line.split(' ').next(), json!(event)["type"].as_str());
    }
    assert!(lines.iter().all(|line| !line.contains("private") && line.len() < 250), "{lines:#?}");
    for line in ["notification thread/novel {files: {_: _}, list: [..], pin: _, threadId: _}", "unreadable", "text"] {
        assert!(lines.iter().any(|it| it == line), "{line} is missing from {lines:#?}");
    }
    assert!(lines.iter().any(|line| line.starts_with("notification model/verification {threadId: _,")), "{lines:#?}");
    assert_eq!(lines.last().unwrap(), "finished TurnFailed");
}

/// Runs some code whenever a tool's span begins.
struct OnTool<F>(F);

impl<S: Subscriber, F: Fn() + 'static> Layer<S> for OnTool<F> {
    fn on_new_span(&self, attributes: &span::Attributes<'_>, _: &span::Id, _: Context<'_, S>) {
        if attributes.metadata().name() == "execute_tool" {
            self.0();
        }
    }
}

#[tokio::test]
async fn a_subscriber_that_blocks_or_calls_the_client_holds_up_no_session() {
    let fake = FakeCodex::new().turn(|t| t.asks_to_run("ls").says("First")).turn(|t| t.says("Second"));
    let client = Client::builder().connect(fake.transport()).await.unwrap();
    let ((release, released), (tell, mut told)) =
        (std::sync::mpsc::channel::<()>(), tokio::sync::mpsc::unbounded_channel());
    let (released, inner) = (Mutex::new(released), client.clone());
    let blocks = OnTool(move || {
        let waited = released.lock().unwrap().recv_timeout(std::time::Duration::from_secs(30));
        tell.send(waited.map(|()| inner.is_closed())).unwrap();
    });
    let _second = Dispatch::new(tracing_subscriber::registry());
    let _default = dispatcher::set_default(&Dispatch::new(tracing_subscriber::registry().with(blocks)));
    for text in ["First", "Second"] {
        let session = client.session(".").policy(policy::allow_all()).start().await.unwrap();
        assert_eq!(session.run("Go").await.unwrap().text(), text);
    }
    release.send(()).unwrap();
    assert_eq!(told.recv().await, Some(Ok(false)));
}
