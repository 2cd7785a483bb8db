//! Runs whose final answer is a value.

use std::collections::HashMap;

use codex_agent::{
    Client, ErrorKind, Event,
    testing::{FakeCodex, RealCodex},
};
use futures::StreamExt;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

#[derive(Debug, PartialEq, Deserialize, JsonSchema)]
struct Verdict {
    reasoning: String,
    note: Option<String>,
    approve: bool,
}

const DRAFT: &str = r#"{"reasoning":"first look","note":null,"approve":true}"#;
const FINAL: &str = r#"{"reasoning":"it leaks","note":null,"approve":false}"#;

/// The properties of the schema that the model last got, in the order of the request's text.
fn order_at_the_model<'a>(real: &RealCodex, mut fields: [&'a str; 3]) -> [&'a str; 3] {
    let request = real.requests().pop().unwrap();
    assert_eq!(request.body()["text"]["format"]["strict"], true);
    let schema = request.text().split_once(r#""json_schema""#).unwrap().1;
    fields.sort_by_key(|field| schema.find(&format!(r#""{field}":{{"#)).unwrap());
    fields
}

#[tokio::test]
async fn the_model_gets_fields_in_order_and_the_final_answer_is_the_value() {
    // Commentary that fits the schema comes both before and after the answer.
    let real =
        RealCodex::builder().every_turn(|t| t.comments(DRAFT).answers(FINAL).comments(DRAFT)).start().await.unwrap();
    let client = real.client().spawn().await.unwrap();
    let session = client.session(real.workspace()).start().await.unwrap();
    let expected = Verdict { reasoning: "it leaks".into(), note: None, approve: false };

    let review = session.run("Review.").output::<Verdict>().await.unwrap();
    assert_eq!((&review.value, review.outcome.text()), (&expected, FINAL));
    assert_eq!(order_at_the_model(&real, ["approve", "note", "reasoning"]), ["reasoning", "note", "approve"]);

    let mut run = session.run("Review.").output::<Verdict>().start().await.unwrap();
    let mut streamed = String::new();
    while let Some(event) = run.next().await {
        if let Event::Text(delta) = event {
            streamed += &delta.text;
        }
    }
    assert_eq!((streamed, run.await.unwrap().value), ([DRAFT, FINAL, DRAFT].concat(), expected));

    let by_hand = json!({
        "type": "object", "additionalProperties": false, "required": ["note", "reasoning", "approve"],
        "properties": { "approve": { "type": "boolean" }, "note": { "type": "null" }, "reasoning": { "type": "string" } },
    });
    let raw = session.run("Review.").output_with_schema::<Value>(&by_hand).await.unwrap();
    assert_eq!(raw.value["reasoning"], "it leaks");
    assert_eq!(real.requests().pop().unwrap().body()["text"]["format"]["schema"], by_hand);
    assert_eq!(order_at_the_model(&real, ["approve", "note", "reasoning"]), ["note", "reasoning", "approve"]);

    session.run("Just talk.").await.unwrap();
    assert_eq!(real.requests().pop().unwrap().body()["text"]["format"], Value::Null, "a schema lasts one run");
}

#[tokio::test]
async fn an_answer_that_is_not_the_value_is_an_error_with_the_text_and_the_outcome() {
    let real = RealCodex::builder()
        .turn(|t| t.asks_to_run("touch x").says("Looks fine to me."))
        .turn(|t| t.says(r#"{"reasoning":"no verdict"}"#))
        .turn(|t| t.comments(DRAFT));
    let real = real.start().await.unwrap();
    let client = real.client().spawn().await.unwrap();
    let session = client.session(real.workspace()).start().await.unwrap();
    let cases = [
        ("Looks fine to me.", "line 1", 1),
        (r#"{"reasoning":"no verdict"}"#, "`approve`", 0),
        ("", "no final answer", 0),
    ];
    for (text, cause, denials) in cases {
        let error = session.run("Review.").output::<Verdict>().await.unwrap_err();
        assert!(error.kind() == ErrorKind::InvalidOutput && error.to_string().contains(cause), "{error}");
        let outcome = error.outcome().unwrap();
        assert_eq!((outcome.text(), outcome.denied().len()), (text, denials));
    }
}

#[tokio::test]
async fn a_type_with_a_map_fails_before_the_turn_and_names_its_field() {
    #[derive(Debug, Deserialize, JsonSchema)]
    struct Scores {
        #[expect(dead_code, reason = "no answer is ever parsed")]
        by_file: HashMap<String, u8>,
    }
    let fake = FakeCodex::new();
    let client = Client::builder().connect(fake.transport()).await.unwrap();
    let error = client.session(".").start().await.unwrap().run("Score.").output::<Scores>().await.unwrap_err();
    assert!(error.kind() == ErrorKind::InvalidInput && error.to_string().contains("`by_file` is a map"), "{error}");
    assert!(fake.received("turn/start").is_empty());
}
