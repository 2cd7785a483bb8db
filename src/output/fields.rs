//! Asks a type's `Deserialize` for the order in which a nested struct declares its fields.
//!
//! Serde hands the names to the deserializer. This one leads it down a path to the struct, takes the names and gives
//! up, so no value is ever made.

use std::{fmt, iter::once};

use serde::de::{
    self, DeserializeOwned, Deserializer, IntoDeserializer, Visitor,
    value::{MapDeserializer, SeqDeserializer},
};

/// The fields of the struct that `path` leads to in `T`. A path names fields and variants; lists and options are
/// passed through. Empty where serde buffers its input: in flattened structs, and in tagged or untagged enums.
pub(super) fn declared<T: DeserializeOwned>(path: &[String]) -> &'static [&'static str] {
    T::deserialize(Probe { path, wrappers_left: MAX_WRAPPERS }).err().map_or(&[], |Found(fields)| fields)
}

/// Ends the descent into a type that contains only itself, such as `struct Nest(Vec<Nest>)`.
const MAX_WRAPPERS: usize = 64;

#[derive(Debug)]
struct Found(&'static [&'static str]);

impl fmt::Display for Found {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "found the fields {:?}", self.0)
    }
}

impl std::error::Error for Found {}

impl de::Error for Found {
    fn custom<T: fmt::Display>(_: T) -> Self {
        Self(&[])
    }
}

#[derive(Clone, Copy)]
struct Probe<'a> {
    path: &'a [String],
    wrappers_left: usize,
}

impl<'a> Probe<'a> {
    fn unwrapped(self) -> Result<Self, Found> {
        Ok(Self { wrappers_left: self.wrappers_left.checked_sub(1).ok_or(Found(&[]))?, ..self })
    }

    /// The next name on the path, and the probe for what lies behind it.
    fn step(self) -> Option<(&'a str, Self)> {
        let (name, path) = self.path.split_first()?;
        Some((name, Self { path, ..self }))
    }
}

impl IntoDeserializer<'_, Found> for Probe<'_> {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

impl<'de> Deserializer<'de> for Probe<'_> {
    type Error = Found;

    fn deserialize_any<V: Visitor<'de>>(self, _: V) -> Result<V::Value, Found> {
        Err(Found(&[]))
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Found> {
        visitor.visit_map(MapDeserializer::new(once(self.step().ok_or(Found(fields))?)))
    }

    fn deserialize_enum<V: Visitor<'de>>(self, _: &str, _: &[&str], visitor: V) -> Result<V::Value, Found> {
        visitor.visit_enum(self)
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Found> {
        visitor.visit_some(self.unwrapped()?)
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(self, _: &str, visitor: V) -> Result<V::Value, Found> {
        visitor.visit_newtype_struct(self.unwrapped()?)
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Found> {
        visitor.visit_seq(SeqDeserializer::new(once(self.unwrapped()?)))
    }

    fn deserialize_tuple<V: Visitor<'de>>(self, _: usize, visitor: V) -> Result<V::Value, Found> {
        self.deserialize_seq(visitor)
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 f32 f64 char str string bytes byte_buf unit unit_struct
        tuple_struct map identifier ignored_any
    }
}

impl<'de> de::EnumAccess<'de> for Probe<'_> {
    type Error = Found;
    type Variant = Self;

    fn variant_seed<S: de::DeserializeSeed<'de>>(self, seed: S) -> Result<(S::Value, Self), Found> {
        let (name, rest) = self.step().ok_or(Found(&[]))?;
        Ok((seed.deserialize(de::value::StrDeserializer::<Found>::new(name))?, rest))
    }
}

impl<'de> de::VariantAccess<'de> for Probe<'_> {
    type Error = Found;

    fn unit_variant(self) -> Result<(), Found> {
        Err(Found(&[]))
    }

    fn newtype_variant_seed<S: de::DeserializeSeed<'de>>(self, seed: S) -> Result<S::Value, Found> {
        seed.deserialize(self)
    }

    fn tuple_variant<V: Visitor<'de>>(self, _: usize, visitor: V) -> Result<V::Value, Found> {
        self.deserialize_any(visitor)
    }

    fn struct_variant<V: Visitor<'de>>(self, fields: &'static [&'static str], visitor: V) -> Result<V::Value, Found> {
        self.deserialize_struct("", fields, visitor)
    }
}
