//! Transcripts: conversations with Codex, as JSON Lines. `docs/testing.md` describes the format.

mod choices;
mod difference;
mod lookups;
mod record;
mod replay;
mod scrub;

use serde_json::{Value, json};

pub use record::Recorder;
pub use replay::Replay;

const FORMAT: &str = "codex-agent-transcript";
const VERSION: u64 = 1;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Side {
    Client,
    Codex,
}

#[derive(Clone, Debug, PartialEq)]
enum Body {
    Frame(Value),
    /// A line that is not JSON.
    Text(String),
    /// Codex closed the connection before the client did.
    Closed,
}

impl Body {
    fn of_line(line: &str) -> Self {
        serde_json::from_str(line).map_or_else(|_| Self::Text(line.to_owned()), Self::Frame)
    }

    fn into_value(self) -> Value {
        match self {
            Self::Frame(frame) => frame,
            Self::Text(text) => text.into(),
            Self::Closed => Value::Null,
        }
    }

    /// Null, unless it is a frame.
    fn frame(&self) -> &Value {
        match self {
            Self::Frame(frame) => frame,
            _ => &Value::Null,
        }
    }
}

#[derive(Clone, Debug)]
struct Entry {
    /// Where it is in its file, from 1.
    line: usize,
    from: Side,
    body: Body,
}

fn is_reply(frame: &Value) -> bool {
    frame["method"].is_null() && !frame["id"].is_null()
}

/// The name of the script, if this is one by which a set-up looks at Codex's machine.
fn script_name(frame: &Value) -> Option<&str> {
    frame["params"]["command"][3].as_str().filter(|name| frame["method"] == "command/exec" && name.starts_with("find-"))
}

/// The folder, if this is the script by which an isolated session finds its checkout.
fn checkout_sought(frame: &Value) -> Option<&Value> {
    (script_name(frame) == Some("find-checkout")).then(|| &frame["params"]["command"][4])
}

/// The writable folders that the application named. Those that a set-up adds on one machine end in a slash.
fn writable_folders(params: &Value) -> Vec<Value> {
    let all = params["sandboxPolicy"]["writableRoots"].as_array().into_iter().flatten();
    all.filter(|folder| !folder.as_str().is_some_and(|folder| folder.ends_with('/'))).cloned().collect()
}

fn write_header(remote: bool) -> String {
    format!("{{\"format\":\"{FORMAT}\",\"version\":{VERSION},\"remote\":{remote}}}\n")
}

fn write_entry(from: Side, body: &Body) -> String {
    let from = if from == Side::Client { "client" } else { "codex" };
    match body {
        Body::Frame(frame) => format!("{{\"from\":\"{from}\",\"frame\":{frame}}}\n"),
        Body::Text(text) => format!("{{\"from\":\"{from}\",\"text\":{}}}\n", json!(text)),
        Body::Closed => format!("{{\"from\":\"{from}\",\"closed\":true}}\n"),
    }
}

/// Whether the server was remote, and the entries; or what is wrong, and where.
fn parse(bytes: &[u8]) -> Result<(bool, Vec<Entry>), String> {
    let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
    let lines = (1..).zip(bytes.split(|byte| *byte == b'\n')).filter(|(_, text)| !text.trim_ascii().is_empty());
    let mut values = lines.map(|(line, text)| match serde_json::from_slice::<Value>(text) {
        Ok(value) => Ok((line, value)),
        Err(error) => Err(format!("line {line} is torn or is not JSON, at column {}", error.column())),
    });
    let (line, header) = values.next().ok_or("it is empty")??;
    if header["format"] != FORMAT {
        return Err(format!("line {line} is not a transcript's header"));
    }
    if header["version"] != VERSION {
        return Err(format!("its format is version {}, and this crate reads version {VERSION}", header["version"]));
    }
    let entries = values.map(|value| {
        let (line, mut value) = value?;
        let from = match value["from"].as_str() {
            Some("client") => Side::Client,
            Some("codex") => Side::Codex,
            _ => return Err(format!("line {line} is from neither \"client\" nor \"codex\"")),
        };
        let body = match (value.get_mut("frame").map(Value::take), value["text"].as_str()) {
            (Some(frame), _) => Body::Frame(frame),
            (None, Some(text)) => Body::Text(text.to_owned()),
            (None, None) if value["closed"] == true && from == Side::Codex => Body::Closed,
            (None, None) => return Err(format!("line {line} has no frame")),
        };
        Ok(Entry { line, from, body })
    });
    Ok((header["remote"] == true, entries.collect::<Result<_, String>>()?))
}
