//! Turns the error of a failed turn into ours.

use std::time::Duration;

use serde_json::Value;

use super::failure::sentences;
use crate::{
    Error,
    ErrorKind::{self, *},
    error::shortage,
    policy::printable,
    protocol::TurnError,
};

/// How providers say that they lack a model. Few of them have a code for it.
const NO_SUCH: [&str; 6] = [
    "does not exist",
    "not found",
    "not have access",
    "not supported when using",
    "unknown model",
    "not a valid model",
];

const NO_SCHEMA: &str = "Simplify the output schema, or choose a model that takes one";
const UNREACHABLE: &str = "The provider can't be reached, or its certificate is not trusted: check its `base_url`, \
    the network and HTTPS_PROXY, and name a private authority's certificate in CODEX_CA_CERTIFICATE";

pub(crate) fn of_turn(error: &TurnError) -> Error {
    let failure = Failure::read(error);
    let (kind, remedy) = failure.judge();
    let error = Error::new(kind, sentences(printable(&failure.text), remedy));
    if kind == Provider && failure.is_lasting() { error.permanent() } else { error }
}

/// The run met a limit of its own while Codex was retrying, so more time would not have helped.
pub(crate) fn while_retrying(kind: ErrorKind, limit: Duration, notice: &Error) -> Error {
    let message = format!("the run was interrupted after {limit:?}, while Codex was retrying the provider: {notice}");
    Error::new(kind, message).with_source(notice.clone())
}

struct Failure {
    /// Codex's name for the cause.
    name: String,
    status: Option<u64>,
    /// Codex's words, with the provider's message in place of its JSON.
    text: String,
    /// The error in that JSON.
    body: Value,
}

impl Failure {
    fn read(error: &TurnError) -> Self {
        let details = error.additional_details.as_deref().map(|details| format!(" ({details})")).unwrap_or_default();
        let mut text = format!("{}{details}", error.message);
        // Read as JSON, so that the HTTP status is found even in a cause that a newer Codex adds.
        let info = serde_json::to_value(&error.codex_error_info).unwrap_or_default();
        let (name, status) = match info.as_object().and_then(|info| info.iter().next()) {
            Some((name, cause)) => (name.as_str(), cause["httpStatusCode"].as_u64()),
            None => (info.as_str().unwrap_or("other"), None),
        };
        // Codex before 0.166 files most HTTP errors under "other". Of a 400, every version gives the bare body.
        let status = status.or_else(|| text.split_once("unexpected status ")?.1.get(..3)?.parse().ok());
        let status = status.or(text.starts_with('{').then_some(400));
        let body = unwrap_body(&mut text).unwrap_or_default();
        Self { name: name.into(), status, text, body }
    }

    fn judge(&self) -> (ErrorKind, &'static str) {
        let says = |phrase| self.text.contains(phrase);
        let code = self.body["code"].as_str().unwrap_or_default();
        let overflow = (ContextOverflow, "Compact the session, or start a new one");
        let no_model = (ModelUnavailable, "Choose a model that the provider and the plan have; see `Client::models`");
        let flagged = (ContentPolicy, "Reword the request in a new session, since this one keeps what was refused");
        match (&*self.name, self.status) {
            _ if says("provider auth command") => (
                SignIn,
                "Make the provider's `auth` command work. It gets only Codex's variables: add any that it lacks with \
                 `ClientBuilder::pass_env`",
            ),
            _ if says("Missing environment variable") => {
                (SignIn, "Give it to Codex with `ClientBuilder::env` or `pass_env`, or where the server runs")
            }
            ("unauthorized", _) | (_, Some(401)) => (SignIn, "Sign in again with `codex login`, or check the API key"),
            // Codex reports this as a usage limit, but waiting would not help.
            _ if says("To use Codex with your ChatGPT plan") => (ModelUnavailable, "Or sign in with an API key"),
            (name, _)
                if matches!(name, "usageLimitExceeded" | "sessionBudgetExceeded")
                    || name.ends_with("SpendLimitExceeded") =>
            {
                (UsageLimit, "Wait for the limit to reset, or raise it")
            }
            ("rateLimitExceeded", _) | (_, Some(429)) => (RateLimit, "Wait, then run it again"),
            ("contextWindowExceeded", _) => overflow,
            _ if code == "context_length_exceeded" || says("context_length_exceeded") => overflow,
            ("modelNotFound", _) => no_model,
            _ if code == "model_not_found" || self.lacks_model() => no_model,
            ("cyberPolicy" | "bioPolicy" | "misalignmentPolicyViolation" | "inferenceHookDenied", _) => flagged,
            _ if code.ends_with("_policy") || code.starts_with("content_") || says("usage policy") => flagged,
            ("badRequest", _) | (_, Some(400 | 422)) => (BadRequest, self.remedy_for_request()),
            ("tooManyDenials", _) => (TurnFailed, "Allow more of what it asks for, or give it a task that needs less"),
            ("sandboxError", _) => (Sandbox, "See `Client::diagnose`"),
            _ if self.is_lasting() => (Provider, "Check the provider's `base_url`, and what its key may do"),
            _ if says("Connection failed") || says("error sending request") => (Provider, UNREACHABLE),
            _ if self.is_passing() => {
                (Provider, "Run it again; if it keeps failing, check the network and the provider")
            }
            _ => shortage(&self.text).map_or((TurnFailed, ""), |remedy| (System, remedy)),
        }
    }

    fn is_lasting(&self) -> bool {
        matches!(self.status, Some(400..500)) && self.status != Some(408)
    }

    fn is_passing(&self) -> bool {
        let names = [
            "httpConnectionFailed",
            "internalServerError",
            "serverOverloaded",
            "flexUnavailable",
            "policyCapacityUnavailable",
        ];
        // Every version files a cut stream under "other".
        let is_stream = self.name.starts_with("response") || self.text.contains("stream disconnected");
        self.status.is_some() || names.contains(&&*self.name) || is_stream
    }

    fn lacks_model(&self) -> bool {
        // Without Codex's "404 Not Found" before the provider's words, and the URL after them.
        let words = self.text.split_once("unexpected status ").and_then(|(_, rest)| rest.split_once(": "));
        let words = words.map_or(&*self.text, |(_, words)| words);
        let words = words.split_once(", url: ").map_or(words, |(words, _)| words).to_lowercase();
        let is_refusal = self.is_lasting() || (self.name == "other" && self.status.is_none());
        let is_about_model = words.contains("model") || words.contains("deployment");
        is_refusal && is_about_model && NO_SUCH.iter().any(|phrase| words.contains(phrase))
    }

    fn remedy_for_request(&self) -> &'static str {
        match self.body["param"].as_str().unwrap_or_default().split(['.', '[']).next() {
            Some("response_format") => NO_SCHEMA,
            Some("text") if self.body["param"] != "text.verbosity" => NO_SCHEMA,
            Some("tools") => "Simplify that tool's schema, or leave the tool out",
            Some("reasoning") => "Choose among the model's efforts in `Client::models`, or drop the summary",
            _ => "Change or leave out what the provider names. If it is in the conversation, start a new session",
        }
    }
}

/// Replaces a provider's JSON in the text with the message that it holds, and returns the object that held it.
fn unwrap_body(text: &mut String) -> Option<Value> {
    let start = text.find('{')?;
    let mut values = serde_json::Deserializer::from_str(&text[start..]).into_iter::<Value>();
    let body = values.next()?.ok()?;
    let end = start + values.byte_offset();
    let error = body.get("error").unwrap_or(&body);
    let message = [&error["message"], &error["detail"], error].into_iter().find_map(Value::as_str)?;
    text.replace_range(start..end, message);
    Some(error.clone())
}
