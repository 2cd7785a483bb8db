//! The `review_bot` example on real Codex, and the comparison of commits that it is built on.
#![cfg(target_os = "linux")]

mod clones;
mod coverage;
mod findings;
mod formats;
mod options;

use std::{path::PathBuf, process::Output};

use codex_agent::testing::{RealCodex, RealCodexBuilder};
use serde_json::{Value, json};
use tokio::{process::Command, sync::OnceCell};

use crate::{changes::shell, programs::example};

/// A workspace in which one script made the branch `base`, and another the commit after it.
async fn change(real: RealCodexBuilder, base: &str, change: &str) -> RealCodex {
    let real = real.start().await.unwrap();
    commit(&real, base);
    shell(real.workspace(), "git branch base");
    commit(&real, change);
    real
}

fn commit(real: &RealCodex, script: &str) {
    shell(real.workspace(), &format!("{script}\ngit add --all\ngit commit --allow-empty --message Change"));
}

pub(crate) async fn bot(real: &RealCodex) -> Command {
    static PROGRAM: OnceCell<PathBuf> = OnceCell::const_new();
    let mut command = Command::from(real.command(PROGRAM.get_or_init(|| example("review_bot")).await));
    command.kill_on_drop(true);
    command
}

/// Reviews the workspace against `base`.
async fn review(real: &RealCodex, arguments: &[&str]) -> Output {
    bot(real).await.args([".", "base"]).args(arguments).output().await.unwrap()
}

/// The JSON report of a review that has to exit with this code.
async fn report(real: &RealCodex, arguments: &[&str], code: i32) -> Value {
    let report = parsed(&review(real, &[arguments, &["--json"]].concat()).await, code);
    assert_eq!((&report["approve"], report["error"].is_string()), (&json!(code == 0), code == 2), "{report:#}");
    report
}

#[track_caller]
fn parsed(output: &Output, code: i32) -> Value {
    assert_eq!(output.status.code(), Some(code), "{output:?}");
    serde_json::from_slice(&output.stdout).unwrap()
}

pub(crate) fn answer(findings: &[Value]) -> String {
    json!({"findings": findings, "summary": "Looked."}).to_string()
}

pub(crate) fn finding(file: &str, line: u32, severity: &str, problem: &str) -> Value {
    json!({"file": file, "line": line, "endLine": null, "problem": problem, "severity": severity, "replacement": null})
}

fn finds_nothing() -> RealCodexBuilder {
    RealCodex::builder().every_turn(|t| t.answers(answer(&[])))
}

/// All that the model was given as the output of a tool, which is how it gets the diff.
fn shown(real: &RealCodex) -> String {
    real.requests().iter().flat_map(|request| request.call_outputs()).collect()
}

/// Some members of each object in a list, as a line of text for each.
fn rows(list: &Value, members: &[&str]) -> Vec<String> {
    let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    let row = |object: &Value| members.iter().map(|member| text(&object[member])).collect::<Vec<_>>().join(" ");
    list.as_array().unwrap().iter().map(row).collect()
}
