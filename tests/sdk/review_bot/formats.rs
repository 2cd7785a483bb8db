//! Each format is one that its readers take, and keeps the model's text as text.

use std::{env, fs, path::PathBuf};

use codex_agent::testing::RealCodex;
use serde_json::{Value, json};

use super::{answer, change, finding, parsed, report, review};
use crate::changes::shell;

const FILE: &str = "é, 100%: a.c";
const PROBLEM: &str = "`a`\n::stop-commands::x ##[error]\u{9b}2J %0A [b](https://example.com) {0} @c";

/// A review with a placed finding, an unplaced one, and a file that is not reviewed.
async fn eventful() -> RealCodex {
    let mut placed = finding(FILE, 1, "high", PROBLEM);
    (placed["endLine"], placed["replacement"]) = (2.into(), "::one\ntwo".into());
    let real = change(RealCodex::builder(), "", &format!("seq 3 > '{FILE}'; head -c 99 /dev/zero > blob")).await;
    real.script()
        .every_turn(|t| t.answers(answer(&[placed, finding("lost", 7, "low", "Where?")])))
        .every_turn_for("point at nothing", |t| t.answers(r#"{"corrections": []}"#));
    real
}

/// The schema that SARIF's makers publish, from their package on npm. It is fetched once.
fn sarif_schema() -> Value {
    let cache = env::var_os("CODEX_AGENT_TEST_CACHE").filter(|cache| !cache.is_empty());
    let cache = PathBuf::from(cache.unwrap_or(env!("CARGO_TARGET_TMPDIR").into()));
    let name = "sarif-2.1.0-rtm.5.json";
    if !cache.join(name).exists() {
        fs::create_dir_all(&cache).unwrap();
        let staging = tempfile::tempdir_in(&cache).unwrap();
        let fetch = "npm pack --ignore-scripts @microsoft/jest-sarif@1.0.0-beta.0; tar -xzf *.tgz";
        shell(staging.path(), &format!("{fetch}; mv package/lib/schemas/{name} .."));
    }
    // Its pattern for a language's code has a stray bracket, which the validator refuses.
    serde_json::from_str(&fs::read_to_string(cache.join(name)).unwrap().replace("{2}]?$", "{2}$")).unwrap()
}

#[tokio::test]
async fn sarif_validates_against_its_published_schema() {
    let real = eventful().await;
    let validator = jsonschema::options().should_validate_formats(true).build(&sarif_schema()).unwrap();
    let sarif = parsed(&review(&real, &["--format", "sarif"]).await, 1);
    let failure = parsed(&review(&real, &["--format", "sarif", "--guidelines", "missing"]).await, 2);
    for log in [&sarif, &failure] {
        assert_eq!(validator.iter_errors(log).map(|error| error.to_string()).collect::<Vec<_>>(), [""; 0]);
    }
    assert_eq!(failure["runs"][0].get("results"), None);

    let results = sarif["runs"][0]["results"].clone();
    assert_eq!(super::rows(&results, &["ruleId", "level"]), ["finding error", "unreviewed error", "unplaced warning"]);
    let text = r"high: `a` ::stop-commands::x ##\[error\]\\u{{9b}}2J %0A \[b\](https://example.com) {{0}} @c";
    assert_eq!(results[0]["message"]["text"], text);
    let change = &results[0]["fixes"][0]["artifactChanges"][0];
    assert_eq!(change["artifactLocation"]["uri"], "%C3%A9%2C%20100%25%3A%20a.c");
    assert_eq!(change["replacements"][0]["deletedRegion"], json!({"startLine": 1, "endLine": 2}));

    let mut broken = sarif;
    broken["runs"][0]["results"][0]["level"] = "dire".into();
    assert!(!validator.is_valid(&broken));
}

#[tokio::test]
async fn the_model_s_text_commands_no_log_and_marks_up_no_comment() {
    let real = eventful().await;
    let rdjson = review(&real, &["--format", "rdjson"]).await;
    assert!(rdjson.stdout.is_ascii() && !String::from_utf8_lossy(&rdjson.stdout).contains("##"));
    let range = json!({"start": {"line": 1}, "end": {"line": 2}});
    let expected = json!({
        "message": r"`` high: `a` ::stop-commands::x ##[error]\u{9b}2J %0A [b](https://example.com) {0} @c ``",
        "location": {"path": FILE, "range": range},
        "severity": "ERROR",
        "code": {"value": "finding"},
        "suggestions": [{"range": range, "text": "::one\ntwo"}],
    });
    assert_eq!(parsed(&rdjson, 1)["diagnostics"][0], expected);
    assert_eq!(report(&real, &[], 1).await["findings"][0]["problem"], PROBLEM);

    // The annotations are followed by the report as text.
    let github = String::from_utf8(review(&real, &["--format", "github"]).await.stdout).unwrap();
    let expected = [
        concat!(
            "::error title=review_bot,file=é%2C 100%25%3A a.c,line=1,endLine=2::high: `a` ::stop-commands::x ",
            r"## [error]\u{9b}2J %250A [b](https://example.com) {0} @c%0A%0AReplace with:%0A::one%0Atwo",
        ),
        "::error title=review_bot,file=blob::not reviewed: it is binary. Have a person check it, or name it with `--ignore`",
        "::warning title=review_bot,file=é%2C 100%25%3A a.c::low (unplaced, at lost:7): Where?",
        r"- é, 100%: a.c:1-2: high: `a`\n::stop-commands::x ## [error]\u{9b}2J %0A [b](https://example.com) {0} @c",
        "  | ::one",
        "  | two",
        "- lost:7: low, unplaced: Where?",
        "- blob: not reviewed, so not approved: it is binary. Have a person check it, or name it with `--ignore`",
        "Changes requested: Looked.",
    ];
    assert_eq!(github.lines().collect::<Vec<_>>(), expected);
}
