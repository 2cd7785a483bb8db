//! Decoding in place: structs, and the standard types that their fields have.

use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;

use serde_json::{Map, Value};

use super::source::{Key, Members, Token};
use super::{Layout, Presence};
use crate::protocol::Extra;

/// Why a value could not be decoded. Boxed, so that a result fits in a register.
#[allow(clippy::box_collection)]
pub(crate) struct Fault(Box<String>);

pub(crate) type Decoded<T = ()> = Result<T, Fault>;

impl Fault {
    #[cold]
    pub(super) fn new(message: &dyn fmt::Display) -> Self {
        Self(Box::new(message.to_string()))
    }

    #[cold]
    pub(super) fn within(self, member: &str) -> Self {
        Self::new(&format_args!("{member}: {self}"))
    }

    #[cold]
    pub(super) fn missing(member: &str, owner: &str) -> Self {
        Self::new(&format_args!("missing field `{member}` of {owner}"))
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// A value to decode over, made without allocating. It is not `Default`, because a blank id or status must never escape.
pub(crate) trait Blank {
    /// Whether `null` is a value of this type rather than its absence.
    const HOLDS_NULL: bool = false;

    fn blank() -> Self;
}

pub(crate) trait Decode {
    /// Overwrites a blank `self` with the value that starts at `token`.
    fn decode(&mut self, token: Token<'_>) -> Decoded;
}

/// Reads an object's members into `places`, which are in the order of the layout's fields.
pub(crate) fn decode_record(
    token: Token<'_>,
    layout: &Layout,
    places: &mut [&mut dyn Decode],
    extra: &mut Extra,
) -> Decoded {
    let members = match token {
        Token::Object(members) => members,
        Token::Null if layout.null_when_empty => return Ok(()),
        other => return Err(other.is_not("an object")),
    };
    let mut seen = 0_u64;
    while let Some(key) = members.key(layout.fields)? {
        match key {
            Key::Field(index) => {
                let (field, place) = (&layout.fields[index], &mut *places[index]);
                seen |= 1 << index;
                match field.presence {
                    Presence::Defaulted => members.value(&mut UnlessNull(place)),
                    Presence::Required | Presence::Optional => members.value(place),
                }
                .map_err(|fault| fault.within(field.wire))?;
            }
            Key::Other(name) => drop(extra.insert(name, raw_value(members)?)),
        }
    }
    for (index, field) in layout.fields.iter().enumerate() {
        if field.presence == Presence::Required && seen & (1 << index) == 0 {
            return Err(Fault::missing(field.wire, layout.name));
        }
    }
    Ok(())
}

struct UnlessNull<'a>(&'a mut dyn Decode);

impl Decode for UnlessNull<'_> {
    fn decode(&mut self, token: Token<'_>) -> Decoded {
        if matches!(token, Token::Null) { Ok(()) } else { self.0.decode(token) }
    }
}

pub(crate) enum Name {
    Known(usize),
    Unknown(String),
}

/// Looks for the value of a string enum among `known`.
pub(crate) fn decode_name(token: Token<'_>, known: &[&str]) -> Decoded<Name> {
    match token {
        Token::Text(name) => Ok(known
            .iter()
            .position(|known| *known == name)
            .map_or_else(|| Name::Unknown(name.to_owned()), Name::Known)),
        // When Codex adds a variant with data to such an enum, it arrives as an object. Its JSON stands in for a name.
        Token::Object(members) => Ok(Name::Unknown(Value::Object(raw_members(members)?).to_string())),
        other => Err(other.is_not("a string")),
    }
}

pub(super) fn raw_value(members: &mut dyn Members) -> Decoded<Value> {
    let mut value = Value::Null;
    members.value(&mut value)?;
    Ok(value)
}

pub(super) fn raw_members(members: &mut dyn Members) -> Decoded<Map<String, Value>> {
    let mut raw = Map::new();
    while let Some(Key::Other(name)) = members.key(&[])? {
        raw.insert(name, raw_value(members)?);
    }
    Ok(raw)
}

macro_rules! scalars {
    ($($type:ty, $expected:literal { $($token:pat => $value:expr),+ })+) => {$(
        impl Blank for $type {
            fn blank() -> Self {
                Self::default()
            }
        }

        impl Decode for $type {
            fn decode(&mut self, token: Token<'_>) -> Decoded {
                *self = match token {
                    $($token => $value,)+
                    other => return Err(other.is_not($expected)),
                };
                Ok(())
            }
        }
    )+};
}

scalars! {
    bool, "a boolean" { Token::Bool(value) => value }
    // Some of Codex's integers are unsigned, and the largest stands for "no limit".
    i64, "an integer" { Token::Integer(value) => value, Token::Large(_) => i64::MAX }
    String, "a string" { Token::Text(text) => text.to_owned() }
    PathBuf, "a path" { Token::Text(text) => PathBuf::from(text) }
}

impl Blank for f64 {
    fn blank() -> Self {
        0.0
    }
}

impl Decode for f64 {
    fn decode(&mut self, token: Token<'_>) -> Decoded {
        let mut raw = Value::Null;
        raw.decode(token)?;
        *self = raw.as_f64().ok_or_else(|| Fault::new(&"expected a number"))?;
        Ok(())
    }
}

impl Blank for Value {
    fn blank() -> Self {
        Self::Null
    }
}

impl Decode for Value {
    fn decode(&mut self, token: Token<'_>) -> Decoded {
        *self = match token {
            Token::Null => Self::Null,
            Token::Bool(value) => value.into(),
            Token::Integer(value) => value.into(),
            Token::Large(value) => value.into(),
            Token::Float(value) => value.into(),
            Token::Text(text) => text.into(),
            array @ Token::Array(_) => {
                let mut elements = Vec::new();
                elements.decode(array)?;
                Self::Array(elements)
            }
            Token::Object(members) => {
                let raw = raw_members(members)?;
                // If any crate in the build turns on serde_json's `arbitrary_precision`, a float arrives as this object.
                let number = raw.get("$serde_json::private::Number").and_then(|digits| digits.as_str()?.parse().ok());
                number.map_or(Self::Object(raw), Self::Number)
            }
        };
        Ok(())
    }
}

impl<T> Blank for Option<T> {
    const HOLDS_NULL: bool = true;

    fn blank() -> Self {
        None
    }
}

impl<T: Blank + Decode> Decode for Option<T> {
    fn decode(&mut self, token: Token<'_>) -> Decoded {
        if matches!(token, Token::Null) && !T::HOLDS_NULL {
            return Ok(());
        }
        self.insert(T::blank()).decode(token)
    }
}

impl<T> Blank for Vec<T> {
    fn blank() -> Self {
        Self::new()
    }
}

impl<T: Blank + Decode> Decode for Vec<T> {
    fn decode(&mut self, token: Token<'_>) -> Decoded {
        let Token::Array(elements) = token else { return Err(token.is_not("an array")) };
        self.clear();
        loop {
            let mut element = T::blank();
            if !elements.next(&mut element)? {
                return Ok(());
            }
            self.push(element);
        }
    }
}

impl<T> Blank for BTreeMap<String, T> {
    fn blank() -> Self {
        Self::new()
    }
}

impl<T: Blank + Decode> Decode for BTreeMap<String, T> {
    fn decode(&mut self, token: Token<'_>) -> Decoded {
        let Token::Object(members) = token else { return Err(token.is_not("an object")) };
        while let Some(Key::Other(name)) = members.key(&[])? {
            let mut value = T::blank();
            members.value(&mut value)?;
            self.insert(name, value);
        }
        Ok(())
    }
}
