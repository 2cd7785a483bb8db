//! Decodes a line from Codex in one pass.

use std::{borrow::Cow, fmt, sync::Arc};

use serde::{
    Deserialize, Deserializer,
    de::{DeserializeSeed, Error as _, IgnoredAny, MapAccess, Visitor},
};
use serde_json::{de::StrRead, value::RawValue};

use crate::{
    RpcError,
    protocol::{RequestId, ServerNotification, ServerRequest},
};

pub(crate) enum Frame<'a> {
    /// Nearly every frame is one of these, so they borrow from the line.
    Delta(DeltaFrame<'a>),
    Notification(Arc<ServerNotification>),
    Request(RequestId, Arc<ServerRequest>),
    Reply(RequestId, Result<&'a RawValue, Box<RpcError>>),
    Unreadable(Box<Unreadable>),
}

pub(crate) struct DeltaFrame<'a> {
    pub(crate) kind: DeltaKind,
    pub(crate) params: DeltaParams<'a>,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum DeltaKind {
    Text,
    /// A piece of the reasoning's summary, with the number of its section.
    Summary(u32),
    Reasoning(u32),
    Plan,
    Output,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct DeltaParams<'a> {
    #[serde(borrow)]
    pub(crate) thread_id: Cow<'a, str>,
    #[serde(borrow)]
    pub(crate) turn_id: Cow<'a, str>,
    #[serde(borrow)]
    pub(crate) item_id: Cow<'a, str>,
    #[serde(borrow)]
    pub(crate) delta: Cow<'a, str>,
    #[serde(default, alias = "summaryIndex")]
    content_index: u32,
}

/// What can be told of a line that did not decode: enough to answer it, or to tell whom it was for.
pub(crate) struct Unreadable {
    pub(crate) reason: String,
    pub(crate) id: Option<Box<RawValue>>,
    pub(crate) method: Option<String>,
    pub(crate) thread_id: Option<String>,
    pub(crate) turn_id: Option<String>,
}

impl<'a> Frame<'a> {
    pub(crate) fn decode(line: &'a str) -> Self {
        let mut json = serde_json::Deserializer::from_str(line);
        let frame = json.deserialize_map(Envelope { line }).and_then(|frame| json.end().map(|()| frame));
        frame.unwrap_or_else(|error| Self::unreadable(line, error.to_string()))
    }

    #[cold]
    pub(crate) fn unreadable(line: &str, reason: String) -> Self {
        let params = member(line, "params").map_or("", RawValue::get);
        Self::Unreadable(Box::new(Unreadable {
            reason,
            id: member(line, "id").filter(|id| id.get() != "null").map(RawValue::to_owned),
            method: text_at(line, &["method"]),
            thread_id: text_at(params, &["threadId"]).or_else(|| text_at(params, &["conversationId"])),
            turn_id: text_at(params, &["turnId"]).or_else(|| text_at(params, &["turn", "id"])),
        }))
    }

    pub(crate) fn thread_id(&self) -> Option<&str> {
        match self {
            Self::Delta(delta) => Some(&delta.params.thread_id),
            Self::Notification(notification) => notification.thread_id(),
            Self::Request(_, request) => request.thread_id(),
            Self::Unreadable(unreadable) => unreadable.thread_id.as_deref(),
            Self::Reply(..) => None,
        }
    }

    pub(crate) fn turn_id(&self) -> Option<&str> {
        match self {
            Self::Delta(delta) => Some(&delta.params.turn_id),
            Self::Notification(notification) => notification.turn_id(),
            Self::Request(_, request) => request.turn_id(),
            Self::Unreadable(unreadable) => unreadable.turn_id.as_deref(),
            Self::Reply(..) => None,
        }
    }
}

/// A delta's line as the notification that it is, for when no session wants it.
pub(crate) fn as_notification(line: &str) -> serde_json::Result<Arc<ServerNotification>> {
    ServerNotification::decode(&text_at(line, &["method"]).unwrap_or_default(), &mut params_of(line))
}

fn params_of(line: &str) -> serde_json::Deserializer<StrRead<'_>> {
    serde_json::Deserializer::from_str(member(line, "params").map_or("null", RawValue::get))
}

/// The string that lies at `path` within a JSON object.
pub(crate) fn text_at(object: &str, path: &[&str]) -> Option<String> {
    value_at(object, path)
}

/// What lies at `path` within a JSON object, if it is a `T`.
pub(crate) fn value_at<'a, T: Deserialize<'a>>(object: &'a str, path: &[&str]) -> Option<T> {
    serde_json::from_str(path.iter().try_fold(object, |object, name| member(object, name).map(RawValue::get))?).ok()
}

/// One member of a JSON object, undecoded.
pub(crate) fn member<'a>(object: &'a str, name: &str) -> Option<&'a RawValue> {
    let mut json = serde_json::Deserializer::from_str(object);
    json.deserialize_map(Member(name)).ok()?.filter(|_| json.end().is_ok())
}

struct Member<'n>(&'n str);

impl<'de> Visitor<'de> for Member<'_> {
    type Value = Option<&'de RawValue>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
        let mut found = None;
        while let Some((Text(name), value)) = map.next_entry()? {
            found = if name == self.0 { Some(value) } else { found };
        }
        Ok(found)
    }
}

#[derive(Deserialize)]
#[serde(field_identifier, rename_all = "lowercase")]
enum Key {
    Method,
    Params,
    Id,
    Result,
    Error,
    #[serde(other)]
    Other,
}

#[derive(Deserialize)]
struct Text<'a>(#[serde(borrow)] Cow<'a, str>);

struct Envelope<'a> {
    line: &'a str,
}

impl<'de> Visitor<'de> for Envelope<'de> {
    type Value = Frame<'de>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a JSON-RPC message")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Frame<'de>, A::Error> {
        let (mut id, mut method, mut frame, mut reply) = (None, None::<Text<'de>>, None, None);
        while let Some(key) = map.next_key()? {
            match (key, &method) {
                (Key::Id, _) => (id, frame) = (map.next_value::<Option<RequestId>>()?, None),
                (Key::Method, _) => (method, frame) = (Some(map.next_value()?), None),
                (Key::Params, Some(method)) => frame = Some(map.next_value_seed(Params(&method.0, id.clone()))?),
                (Key::Result, _) => reply = reply.or(Some(Ok(map.next_value()?))),
                (Key::Error, _) => reply = map.next_value::<Option<_>>()?.map(Err).or(reply),
                (Key::Params | Key::Other, _) => _ = map.next_value::<IgnoredAny>()?,
            }
        }
        match (frame, method, id) {
            (Some(frame), ..) => Ok(frame),
            // The method and the id decide what the params are. Codex writes them first; any other order takes a
            // second pass.
            (None, Some(method), id) => {
                Params(&method.0, id).deserialize(&mut params_of(self.line)).map_err(A::Error::custom)
            }
            (None, None, Some(id)) => Ok(Frame::Reply(id, reply.ok_or_else(|| A::Error::missing_field("result"))?)),
            (None, None, None) => Err(A::Error::custom("it has neither a method nor an id")),
        }
    }
}

/// Decodes params, given the message's method and id.
struct Params<'m>(&'m str, Option<RequestId>);

impl<'de> DeserializeSeed<'de> for Params<'_> {
    type Value = Frame<'de>;

    fn deserialize<D: Deserializer<'de>>(self, json: D) -> Result<Frame<'de>, D::Error> {
        let Self(method, id) = self;
        if let Some(id) = id {
            return Ok(Frame::Request(id, ServerRequest::decode(method, json)?));
        }
        let kind: fn(u32) -> DeltaKind = match method {
            "item/agentMessage/delta" => |_| DeltaKind::Text,
            "item/commandExecution/outputDelta" => |_| DeltaKind::Output,
            "item/plan/delta" => |_| DeltaKind::Plan,
            "item/reasoning/summaryTextDelta" => DeltaKind::Summary,
            "item/reasoning/textDelta" => DeltaKind::Reasoning,
            _ => return Ok(Frame::Notification(ServerNotification::decode(method, json)?)),
        };
        let params = DeltaParams::deserialize(json)?;
        Ok(Frame::Delta(DeltaFrame { kind: kind(params.content_index), params }))
    }
}
