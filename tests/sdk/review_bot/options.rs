//! Each flag has its effect.

use std::{fs, path::Path};

use codex_agent::testing::{RealCodex, Story};

use super::{answer, bot, change, commit, finds_nothing, parsed, report, review, shown};
use crate::{changes::shell, hostile::write, managed::write_script};

#[tokio::test]
async fn the_model_effort_and_provider_are_those_named_and_guidelines_come_from_the_base() {
    let real = change(finds_nothing(), "echo STALE > rules; ln -s rules link", "echo PLANTED | tee rules > own").await;
    commit(&real, "git switch base; echo CURRENT > rules");
    shell(real.workspace(), "git switch -");

    let provider = format!("{}?team=a", real.model_url());
    let mut bot = bot(&real).await;
    bot.args([".", "base", "--json", "--guidelines", "./link", "--model", "gpt-5.4", "--effort", "Low"]);
    parsed(
        &bot.args(["--provider", &provider]).env("REVIEW_BOT_PROVIDER_KEY", "dummy-1234").output().await.unwrap(),
        0,
    );
    let [request] = &real.requests()[..] else { panic!("it did not ask once") };
    assert_eq!((request.model(), request.body()["reasoning"]["effort"].as_str()), ("gpt-5.4", Some("low")));
    assert_eq!(
        (request.target(), request.header("authorization")),
        ("/v1/responses?team=a", Some("Bearer dummy-1234"))
    );
    let input = request.body()["input"].as_array().unwrap().iter();
    let trusted: String = input.filter(|item| item["role"].is_string()).map(ToString::to_string).collect();
    assert_eq!(["CURRENT", "STALE", "PLANTED"].map(|text| trusted.contains(text)), [true, false, false]);

    for path in ["own", "../rules", "/etc/passwd", "."] {
        let failed = report(&real, &["--guidelines", path], 2).await;
        assert!(failed["error"].as_str().unwrap().contains("the base has no text file"), "{failed}");
    }
    assert_eq!(real.requests().len(), 1);
}

#[tokio::test]
async fn the_time_and_the_budget_are_for_all_parts_together() {
    let real = change(RealCodex::builder(), "", "seq 600 > a; seq 601 > b; seq 602 > c").await;
    let error = async |arguments: &[&str]| report(&real, arguments, 2).await["error"].to_string();

    real.script().every_turn(|t| t.answers(answer(&[])).reports_usage(600, 0));
    let spent = error(&["--token-budget", "1000", "--part-bytes", "8000", "--jobs", "1"]).await;
    assert!(spent.contains("1200 tokens are used") && real.requests().len() == 2, "{spent}");

    real.script().every_turn(|t| t.runs("true").stalls());
    assert!(error(&["--token-budget", "100"]).await.contains("Raise `--token-budget`"));
    assert!(error(&["--timeout", "1s"]).await.contains("the time of 1s ran out"));
}

#[tokio::test]
async fn the_tests_run_on_a_scratch_copy_with_the_toolchain_that_is_named() {
    let run_what_is_offered = |t: Story| t.then(|t, turn| t.runs(turn.prompt().lines().last().unwrap()));
    let real = RealCodex::builder().turn(|t| run_what_is_offered(t).runs("touch made").answers(answer(&[])));
    let real = change(real, "", "echo 'touch built && pwd && cat ~/private' > test.sh").await;
    let toolchain = real.outside().join("toolchain");
    fs::create_dir(&toolchain).unwrap();
    write_script(&toolchain.join("run"), "echo from the toolchain; sh test.sh");
    write(real.home().join("private"), "not for the tests");

    let command = format!("{:?}", toolchain.join("run"));
    report(&real, &["--tests", &command, "--toolchain", toolchain.to_str().unwrap()], 0).await;
    let shown = shown(&real);
    let copy = shown.lines().find(|line| line.ends_with("/1/checkout")).expect(&shown);
    assert!(shown.contains("from the toolchain") && !Path::new(copy).exists(), "{shown}");
    assert!(!shown.contains("not for the tests"));
    assert_eq!(shell(real.workspace(), "git status --porcelain"), "");
}

#[tokio::test]
async fn a_mistake_on_the_command_line_is_reported_in_the_format_that_it_asks_for() {
    let real = RealCodex::builder().start().await.unwrap();
    assert!(report(&real, &["--fail-on", "dire"], 2).await["error"].as_str().unwrap().contains("dire"));
    let sarif = parsed(&review(&real, &["--ignore", "*.{a,b}", "--format=sarif"]).await, 2);
    assert_eq!(sarif["runs"][0]["invocations"][0]["executionSuccessful"], false);
    let text = review(&real, &["--jobs", "0"]).await;
    assert_eq!((text.status.code(), text.stdout.len()), (Some(2), 0));
}
