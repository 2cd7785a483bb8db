//! Findings are checked against the diff, and alone decide the verdict.

use codex_agent::testing::{Failure, RealCodex};
use serde_json::json;

use super::{answer, change, finding, report, review, rows};

/// The diff shows lines 45 to 55 of `a.c`.
async fn one_changed_line() -> RealCodex {
    change(RealCodex::builder(), "seq 100 > a.c; echo x > gone.c", "sed -i s/^50$/fifty/ a.c; rm gone.c").await
}

#[tokio::test]
async fn a_small_change_takes_one_request_and_the_severity_decides_the_exit_code() {
    let real = one_changed_line().await;
    let mut fault = finding("./a.c", 50, "medium", "Not a number.");
    fault["replacement"] = "50\n".into();
    let answer = json!({"findings": [fault], "summary": "Looked.", "approve": true}).to_string();
    real.script().every_turn(|t| t.answers(answer).reports_usage(700, 30));

    let expected = json!([{
        "file": "a.c", "line": 50, "endLine": 50, "problem": "Not a number.", "severity": "medium", "replacement": "50",
        "placed": true, "blocking": true,
    }]);
    let refused = report(&real, &[], 1).await;
    assert_eq!((&refused["findings"], &refused["summary"]), (&expected, &json!("Looked.")));
    assert_eq!(real.requests().len(), 1);

    let approved = review(&real, &["--fail-on", "High"]).await;
    assert_eq!(approved.status.code(), Some(0));
    assert_eq!(str::from_utf8(&approved.stdout), Ok("- a.c:50: medium: Not a number.\n  | 50\nApproved: Looked.\n"));
    assert_eq!(str::from_utf8(&approved.stderr), Ok("730 tokens: 700 in (0 cached), 30 out\n"));
}

#[tokio::test]
async fn a_finding_that_points_nowhere_is_sent_back_once_and_never_dropped() {
    let real = one_changed_line().await;
    let mut backwards = finding("a.c", 52, "low", "backwards");
    backwards["endLine"] = 48.into();
    let findings = [
        finding("gone.c", 1, "low", "placed"),
        finding("$invented.c", 50, "low", "moved"),
        finding("a.c", 56, "critical", "forgotten"),
        backwards,
    ];
    let to = |finding: u32, line: u32| json!({"finding": finding, "file": "a.c", "line": line});
    let corrections = json!({"corrections": [to(0, 50), to(1, 50), to(2, 45), to(4, 0), to(9, 50)]}).to_string();
    real.script().turn(|t| t.answers(answer(&findings))).turn(|t| t.answers(corrections));

    let placed = async || rows(&report(&real, &[], 1).await["findings"], &["problem", "file", "line", "placed"]);
    let expected = ["placed gone.c 1 true", "moved a.c 45 true", "forgotten a.c 56 false", "backwards a.c 52 false"];
    assert_eq!(placed().await, expected);
    let [_, sent_back] = &real.requests()[..] else { panic!("it did not ask twice") };
    assert!(sent_back.prompt().contains("\n- 2: its file is not in the diff\n- 3: no one hunk"));
    assert!(!sent_back.prompt().contains("invented"));

    real.script().turn(|t| t.answers(answer(&findings[2..3]))).turn(|t| t.fails(Failure::Status(500)));
    assert_eq!(placed().await, ["forgotten a.c 56 false"]);
    real.script().verify();
}

#[tokio::test]
async fn a_part_with_no_answer_leaves_no_approval_and_the_other_parts_findings() {
    let real = change(RealCodex::builder(), "", "seq 600 > a; seq 601 > b; seq 602 > c").await;
    real.script()
        .turn(|t| t.answers(answer(&[finding("a", 1, "low", "Kept.")])))
        .turn(|t| t.answers("Looks good!"))
        .turn(|t| t.answers("Still good!"));

    let failed = report(&real, &["--part-bytes", "8000", "--jobs", "1"], 2).await;
    assert_eq!(rows(&failed["findings"], &["problem"]), ["Kept."]);
    assert_eq!(rows(&failed["unreviewed"], &["file", "reason"]), ["b failed", "c failed"]);
    real.script().verify();
}
