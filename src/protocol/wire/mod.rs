//! How the generated types meet serde.
//!
//! Serde's derives compile a visitor for each pair of type and format, which for hundreds of types would be most of this
//! crate's build. Here a type only lists its fields as trait objects, and one visitor and one serializer serve them all.

mod debug;
mod decode;
mod encode;
mod source;
mod union;

pub(crate) use debug::{Outline, debug_record, debug_variant};
pub(crate) use decode::{Blank, Decode, Decoded, Name, decode_name, decode_record};
pub(crate) use encode::{Encode, Shape, Written};
pub(crate) use source::{Token, deserialize, deserialize_into};
pub(crate) use union::{Body, Union, decode_by_kind, decode_keyed, decode_message, decode_tagged};

/// What the shared code needs to know of a struct.
pub(crate) struct Layout {
    pub(crate) name: &'static str,
    /// At most 64, in the order in which the struct hands over its values.
    pub(crate) fields: &'static [Field],
    /// The wire names of the fields that `Debug` hides.
    pub(crate) secrets: &'static [&'static str],
    /// For params that may be left out. Where a method takes none, the schema allows `null` and not `{}`.
    pub(crate) null_when_empty: bool,
}

pub(crate) struct Field {
    pub(crate) name: &'static str,
    pub(crate) wire: &'static str,
    pub(crate) presence: Presence,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Presence {
    /// Always written, and an error if missing.
    Required,
    /// Always written, and blank if missing or null.
    Defaulted,
    /// Written only if it is `Some`.
    Optional,
}
