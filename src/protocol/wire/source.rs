//! Turns any serde deserializer into [`Token`]s, without buffering.

use std::fmt;
use std::marker::PhantomData;

use serde::de::{self, DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};

use super::Field;
use super::decode::{Blank, Decode, Decoded, Fault};

/// The start of one JSON value. The contents of an array or object are still unread.
pub(crate) enum Token<'a> {
    Null,
    Bool(bool),
    Integer(i64),
    /// Above `i64::MAX`.
    Large(u64),
    Float(f64),
    Text(&'a str),
    Array(&'a mut dyn Elements),
    Object(&'a mut dyn Members),
}

impl Token<'_> {
    /// The error for a value of the wrong kind. It never quotes the value, which may be secret.
    #[cold]
    pub(crate) fn is_not(&self, expected: &str) -> Fault {
        let found = match self {
            Self::Null => "null",
            Self::Bool(_) => "a boolean",
            Self::Integer(_) | Self::Large(_) | Self::Float(_) => "a number",
            Self::Text(_) => "a string",
            Self::Array(_) => "an array",
            Self::Object(_) => "an object",
        };
        Fault::new(&format_args!("expected {expected}, found {found}"))
    }
}

pub(crate) trait Elements {
    /// Reads the next element into `place`, or returns false at the end.
    fn next(&mut self, place: &mut dyn Decode) -> Decoded<bool>;
}

pub(crate) trait Members {
    /// Reads the next member's name, and looks for it in `fields`.
    fn key(&mut self, fields: &[Field]) -> Decoded<Option<Key>>;
    /// Reads the value of the member whose name was just read.
    fn value(&mut self, place: &mut dyn Decode) -> Decoded;
}

pub(crate) enum Key {
    Field(usize),
    Other(String),
}

impl Key {
    pub(super) fn find(name: &str, fields: &[Field]) -> Self {
        fields.iter().position(|field| field.wire == name).map_or_else(|| Self::Other(name.to_owned()), Self::Field)
    }
}

pub(crate) fn deserialize<'de, T: Blank + Decode, D: Deserializer<'de>>(source: D) -> Result<T, D::Error> {
    let mut value = T::blank();
    deserialize_into(source, &mut value)?;
    Ok(value)
}

pub(crate) fn deserialize_into<'de, D: Deserializer<'de>>(source: D, place: &mut dyn Decode) -> Result<(), D::Error> {
    source.deserialize_any(Place(place))
}

struct Place<'a>(&'a mut dyn Decode);

impl Place<'_> {
    fn put<E: de::Error>(self, token: Token<'_>) -> Result<(), E> {
        self.0.decode(token).map_err(E::custom)
    }
}

impl<'de> DeserializeSeed<'de> for Place<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, source: D) -> Result<(), D::Error> {
        source.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Place<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a JSON value")
    }

    fn visit_unit<E: de::Error>(self) -> Result<(), E> {
        self.put(Token::Null)
    }

    fn visit_none<E: de::Error>(self) -> Result<(), E> {
        self.put(Token::Null)
    }

    fn visit_some<D: Deserializer<'de>>(self, source: D) -> Result<(), D::Error> {
        source.deserialize_any(self)
    }

    fn visit_bool<E: de::Error>(self, value: bool) -> Result<(), E> {
        self.put(Token::Bool(value))
    }

    fn visit_i64<E: de::Error>(self, value: i64) -> Result<(), E> {
        self.put(Token::Integer(value))
    }

    fn visit_u64<E: de::Error>(self, value: u64) -> Result<(), E> {
        self.put(i64::try_from(value).map_or(Token::Large(value), Token::Integer))
    }

    fn visit_f64<E: de::Error>(self, value: f64) -> Result<(), E> {
        self.put(Token::Float(value))
    }

    fn visit_str<E: de::Error>(self, value: &str) -> Result<(), E> {
        self.put(Token::Text(value))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, access: A) -> Result<(), A::Error> {
        self.put(Token::Array(&mut Access(access, PhantomData)))
    }

    fn visit_map<A: MapAccess<'de>>(self, access: A) -> Result<(), A::Error> {
        self.put(Token::Object(&mut Access(access, PhantomData)))
    }
}

struct Access<'de, A>(A, PhantomData<&'de ()>);

impl<'de, A: SeqAccess<'de>> Elements for Access<'de, A> {
    fn next(&mut self, place: &mut dyn Decode) -> Decoded<bool> {
        self.0.next_element_seed(Place(place)).map(|read| read.is_some()).map_err(|error| Fault::new(&error))
    }
}

impl<'de, A: MapAccess<'de>> Members for Access<'de, A> {
    fn key(&mut self, fields: &[Field]) -> Decoded<Option<Key>> {
        self.0.next_key_seed(KeyAmong(fields)).map_err(|error| Fault::new(&error))
    }

    fn value(&mut self, place: &mut dyn Decode) -> Decoded {
        self.0.next_value_seed(Place(place)).map_err(|error| Fault::new(&error))
    }
}

struct KeyAmong<'a>(&'a [Field]);

impl<'de> DeserializeSeed<'de> for KeyAmong<'_> {
    type Value = Key;

    fn deserialize<D: Deserializer<'de>>(self, source: D) -> Result<Key, D::Error> {
        source.deserialize_str(self)
    }
}

impl Visitor<'_> for KeyAmong<'_> {
    type Value = Key;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a member's name")
    }

    fn visit_str<E: de::Error>(self, name: &str) -> Result<Key, E> {
        Ok(Key::find(name, self.0))
    }
}
