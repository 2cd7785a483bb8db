//! Encoding: a value describes its [`Shape`], and one function writes shapes to any serde serializer.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::ser::{Error, Serialize, SerializeMap, Serializer};
use serde_json::Value;

use super::{Layout, Presence};
use crate::protocol::Extra;

pub(crate) trait Encode {
    /// Calls `out` once. A callback, because a shape borrows a list of fields that lives on the stack.
    fn encode(&self, out: &mut dyn FnMut(Shape<'_>));

    fn is_none(&self) -> bool {
        false
    }
}

pub(crate) enum Shape<'a> {
    Null,
    Bool(bool),
    Integer(i64),
    Float(f64),
    Text(&'a str),
    Path(&'a Path),
    Raw(&'a Value),
    List(Vec<&'a dyn Encode>),
    Map(&'a [(&'a str, &'a dyn Encode)]),
    Record(&'a Layout, &'a [&'a dyn Encode], &'a Extra),
    /// A record, with a tag as its first member.
    Tagged {
        key: &'a str,
        tag: &'a str,
        record: &'a dyn Encode,
    },
}

/// Makes any [`Encode`] serializable.
pub(crate) struct Written<'a>(pub(crate) &'a dyn Encode);

impl Serialize for Written<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        write(self.0, None, serializer)
    }
}

fn write<S: Serializer>(value: &dyn Encode, tag: Option<(&str, &str)>, serializer: S) -> Result<S::Ok, S::Error> {
    let (mut serializer, mut result) = (Some(serializer), None);
    value.encode(&mut |shape| result = serializer.take().map(|serializer| write_shape(shape, tag, serializer)));
    result.unwrap_or_else(|| Err(S::Error::custom("a protocol value described no shape")))
}

fn write_shape<S: Serializer>(shape: Shape<'_>, tag: Option<(&str, &str)>, serializer: S) -> Result<S::Ok, S::Error> {
    match shape {
        Shape::Null => serializer.serialize_unit(),
        Shape::Bool(value) => serializer.serialize_bool(value),
        Shape::Integer(value) => serializer.serialize_i64(value),
        Shape::Float(value) => serializer.serialize_f64(value),
        Shape::Text(text) => serializer.serialize_str(text),
        Shape::Path(path) => path.serialize(serializer),
        Shape::Raw(value) => value.serialize(serializer),
        Shape::List(elements) => serializer.collect_seq(elements.into_iter().map(Written)),
        Shape::Map(members) => write_members(members, serializer),
        Shape::Tagged { key, tag, record } => write(record, Some((key, tag)), serializer),
        Shape::Record(layout, values, extra) => {
            let members = record_members(tag.as_ref(), layout, values, extra);
            if members.is_empty() && layout.null_when_empty {
                return serializer.serialize_unit();
            }
            write_members(&members, serializer)
        }
    }
}

fn write_members<S: Serializer>(members: &[(&str, &dyn Encode)], serializer: S) -> Result<S::Ok, S::Error> {
    let mut map = serializer.serialize_map(Some(members.len()))?;
    for (name, value) in members {
        map.serialize_entry(name, &Written(*value))?;
    }
    map.end()
}

fn record_members<'a>(
    tag: Option<&'a (&'a str, &'a str)>,
    layout: &Layout,
    values: &[&'a dyn Encode],
    extra: &'a Extra,
) -> Vec<(&'a str, &'a dyn Encode)> {
    let mut members: Vec<(&str, &dyn Encode)> = Vec::with_capacity(values.len() + 1);
    if let Some((key, tag)) = tag {
        members.push((key, tag));
    }
    for (field, value) in layout.fields.iter().zip(values) {
        if field.presence != Presence::Optional || !value.is_none() {
            members.push((field.wire, *value));
        }
    }
    for (name, value) in extra.iter() {
        members.push((name, value));
    }
    members
}

macro_rules! scalars {
    ($($type:ty: $value:ident => $shape:expr,)+) => {$(
        impl Encode for $type {
            fn encode(&self, out: &mut dyn FnMut(Shape<'_>)) {
                let $value = self;
                out($shape);
            }
        }
    )+};
}

scalars! {
    bool: value => Shape::Bool(*value),
    i64: value => Shape::Integer(*value),
    f64: value => Shape::Float(*value),
    &str: text => Shape::Text(text),
    String: text => Shape::Text(text),
    PathBuf: path => Shape::Path(path),
    Value: value => Shape::Raw(value),
}

impl<T: Encode> Encode for Option<T> {
    fn encode(&self, out: &mut dyn FnMut(Shape<'_>)) {
        match self {
            Some(value) => value.encode(out),
            None => out(Shape::Null),
        }
    }

    fn is_none(&self) -> bool {
        Option::is_none(self)
    }
}

impl<T: Encode> Encode for Vec<T> {
    fn encode(&self, out: &mut dyn FnMut(Shape<'_>)) {
        out(Shape::List(self.iter().map(|element| element as &dyn Encode).collect()));
    }
}

impl<T: Encode> Encode for BTreeMap<String, T> {
    fn encode(&self, out: &mut dyn FnMut(Shape<'_>)) {
        let members = Vec::from_iter(self.iter().map(|(name, value)| (name.as_str(), value as &dyn Encode)));
        out(Shape::Map(&members));
    }
}
