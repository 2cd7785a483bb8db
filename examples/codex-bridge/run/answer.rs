//! What a person's `--answer` means.

use std::collections::BTreeMap;

use codex_agent::{Decision, Request, policy::Action, protocol::ToolRequestUserInputQuestion};
use serde::Deserialize;

pub(crate) fn decision(request: &Request, answer: &str) -> Result<Decision, String> {
    let answer = answer.trim();
    let word = match answer.to_ascii_lowercase().as_str() {
        "accept" | "approve" => Some(Decision::Allow),
        "approve-session" => Some(Decision::AllowForSession),
        "decline" | "deny" => Some(Decision::Deny),
        "cancel" | "abort" => Some(Decision::Cancel),
        _ => None,
    };
    match (request.action(), word) {
        (Action::Questions(questions), word) => answer_questions(questions, answer, word),
        (Action::HostTool(_), Some(word)) if word.grants() => {
            Err("the bridge has no tool to call, and won't invent a result; decline the request".into())
        }
        (_, Some(word)) => Ok(word),
        (Action::Elicitation(_), None) => serde_json::from_str(answer)
            .map(Decision::Form)
            .map_err(|error| format!("answer with accept, decline, cancel, or the form as a JSON object ({error})")),
        (_, None) => Err(format!("{answer:?} is not an answer; use accept, approve-session, decline or cancel")),
    }
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "a string or a list of strings")]
enum Chosen {
    One(String),
    Several(Vec<String>),
    AsCodexHasIt { answers: Vec<String> },
}

fn answer_questions(
    questions: &[ToolRequestUserInputQuestion],
    answer: &str,
    word: Option<Decision>,
) -> Result<Decision, String> {
    if answer.starts_with('{') {
        let by_id: BTreeMap<String, Chosen> = serde_json::from_str(answer)
            .map_err(|error| format!(r#"answers in JSON look like {{"question id": ["answer"]}}: {error}"#))?;
        let lists = by_id.into_iter().map(|(id, chosen)| match chosen {
            Chosen::One(answer) => (id, vec![answer]),
            Chosen::Several(answers) | Chosen::AsCodexHasIt { answers } => (id, answers),
        });
        return Ok(Decision::Answers(lists.collect()));
    }
    // A question may itself offer "Cancel" or "Decline".
    let is_offered = |question: &ToolRequestUserInputQuestion| {
        question.options.iter().flatten().any(|option| option.label.eq_ignore_ascii_case(answer))
    };
    match (questions, word.filter(|word| !word.grants())) {
        ([only], refusal) if !answer.is_empty() && (refusal.is_none() || is_offered(only)) => {
            Ok(Decision::answers([(&only.id, answer)]))
        }
        (_, Some(refusal)) => Ok(refusal),
        (_, None) => {
            let ids = Vec::from_iter(questions.iter().map(|question| &question.id));
            Err(format!("decline, or answer with a JSON object whose keys are {ids:?}"))
        }
    }
}
