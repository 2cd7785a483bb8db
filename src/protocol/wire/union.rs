//! Decoding of unions: choose the variant by its tag, then decode the body straight into it.

use serde_json::Value;

use super::decode::{Decode, Decoded, Fault, raw_members, raw_value};
use super::encode::{Encode, Written};
use super::source::{Key, Members, Token, deserialize_into};
use super::{Field, Presence};

pub(crate) trait Union {
    /// Becomes a blank of the variant that `tag` names, or of `Unknown`.
    fn select(&mut self, tag: &str);
    fn body(&mut self) -> Body<'_>;
}

pub(crate) enum Body<'a> {
    /// The variant holds nothing.
    Unit,
    Known(&'a mut dyn Decode),
    Unknown(&'a mut Value),
}

impl Decode for Body<'_> {
    fn decode(&mut self, token: Token<'_>) -> Decoded {
        match self {
            Self::Unit => Err(token.is_not("nothing")),
            Self::Known(place) => place.decode(token),
            Self::Unknown(raw) => raw.decode(token),
        }
    }
}

/// Decodes `{"type": "tag", ...}`, where `key` is `type`.
pub(crate) fn decode_tagged(token: Token<'_>, key: &'static str, union: &mut dyn Union) -> Decoded {
    let (unknown_tag, mut rest) = select_by_tag(token, key, union)?;
    match union.body() {
        Body::Known(body) => body.decode(Token::Object(&mut rest)),
        Body::Unknown(raw) => {
            let mut members = raw_members(&mut rest)?;
            members.insert(key.to_owned(), unknown_tag.into());
            *raw = members.into();
            Ok(())
        }
        Body::Unit => Ok(()),
    }
}

/// Decodes `{"method": "tag", "params": ...}`. The frame's other members are not part of the message.
pub(crate) fn decode_message(token: Token<'_>, union: &mut dyn Union) -> Decoded {
    let (_, mut rest) = select_by_tag(token, "method", union)?;
    let params = &mut union.body();
    let mut has_params = false;
    while let Some(key) = rest.key(&only("params"))? {
        match key {
            Key::Field(_) => {
                rest.value(params)?;
                has_params = true;
            }
            Key::Other(_) => drop(raw_value(&mut rest)?),
        }
    }
    if has_params { Ok(()) } else { params.decode(Token::Null).map_err(|fault| fault.within("params")) }
}

/// Decodes `"tag"` or `{"tag": ...}`. Anything that isn't exactly a known variant's form is kept raw.
pub(crate) fn decode_keyed<U: Union + Encode>(token: Token<'_>, union: &mut U) -> Decoded {
    match token {
        Token::Text(tag) => select_unit(tag, union),
        Token::Object(members) => {
            let siblings = select_by_key(members, union)?;
            if !siblings.is_empty() {
                let known = serde_json::to_value(Written(union)).map_err(|error| Fault::new(&error))?;
                keep_raw(known, siblings, union);
            }
            Ok(())
        }
        other => Err(other.is_not("a string or an object")),
    }
}

/// Decodes a union whose variants are told apart by their kind of JSON value.
pub(crate) fn decode_by_kind(token: Token<'_>, union: &mut dyn Union) -> Decoded {
    union.select(match token {
        Token::Text(_) => "string",
        Token::Array(_) => "array",
        Token::Object(_) => "object",
        _ => "",
    });
    union.body().decode(token)
}

fn select_unit(tag: &str, union: &mut dyn Union) -> Decoded {
    union.select(tag);
    match union.body() {
        Body::Unit => {}
        Body::Known(_) => return Err(Token::Text(tag).is_not("an object").within(tag)),
        Body::Unknown(raw) => *raw = tag.into(),
    }
    Ok(())
}

/// Reads the first member as the variant, and returns the members that this leaves unexplained.
fn select_by_key(members: &mut dyn Members, union: &mut dyn Union) -> Decoded<serde_json::Map<String, Value>> {
    let Some(Key::Other(tag)) = members.key(&[])? else { return Err(Fault::new(&"expected an object with a member")) };
    union.select(&tag);
    if let Body::Known(body) = union.body() {
        members.value(body).map_err(|fault| fault.within(&tag))?;
        return raw_members(members);
    }
    let value = raw_value(members)?;
    let mut all = raw_members(members)?;
    all.insert(tag, value);
    Ok(all)
}

fn keep_raw(known: Value, mut members: serde_json::Map<String, Value>, union: &mut dyn Union) {
    if let Value::Object(known) = known {
        members.extend(known);
    }
    union.select("");
    if let Body::Unknown(raw) = union.body() {
        *raw = members.into();
    }
}

fn only(wire: &'static str) -> [Field; 1] {
    [Field { name: wire, wire, presence: Presence::Required }]
}

/// Reads up to the tag and selects its variant. Returns the tag if it is unknown, and the object's other members.
fn select_by_tag<'a>(token: Token<'a>, key: &'static str, union: &mut dyn Union) -> Decoded<(String, Rest<'a>)> {
    let Token::Object(members) = token else { return Err(token.is_not("an object")) };
    let mut early = Vec::new();
    loop {
        match members.key(&only(key))? {
            Some(Key::Field(_)) => break,
            Some(Key::Other(name)) => early.push((name, raw_value(members)?)),
            None => return Err(Fault::missing(key, "a union")),
        }
    }
    let mut tag = Tag { union, unknown: String::new() };
    members.value(&mut tag).map_err(|fault| fault.within(key))?;
    Ok((tag.unknown, Rest { early: early.into_iter(), pending: None, members }))
}

struct Tag<'a> {
    union: &'a mut dyn Union,
    unknown: String,
}

impl Decode for Tag<'_> {
    fn decode(&mut self, token: Token<'_>) -> Decoded {
        let Token::Text(tag) = token else { return Err(token.is_not("a string")) };
        self.union.select(tag);
        if let Body::Unknown(_) = self.union.body() {
            tag.clone_into(&mut self.unknown);
        }
        Ok(())
    }
}

/// The members that came before the tag, which had to be buffered, and then those still unread.
struct Rest<'a> {
    early: std::vec::IntoIter<(String, Value)>,
    pending: Option<Value>,
    members: &'a mut dyn Members,
}

impl Members for Rest<'_> {
    fn key(&mut self, fields: &[Field]) -> Decoded<Option<Key>> {
        let Some((name, value)) = self.early.next() else { return self.members.key(fields) };
        self.pending = Some(value);
        Ok(Some(Key::find(&name, fields)))
    }

    fn value(&mut self, place: &mut dyn Decode) -> Decoded {
        match self.pending.take() {
            Some(value) => deserialize_into(&value, place).map_err(|error| Fault::new(&error)),
            None => self.members.value(place),
        }
    }
}
