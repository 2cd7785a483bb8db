//! Schemas for a run's final answer.
//!
//! The model writes fields in the order of the schema, so `reasoning` before `approve` matters. `serde_json::Value`
//! sorts its keys unless a feature is on that would change every other user of serde_json in the build, so schemas
//! leave here as raw JSON.

#[cfg(feature = "schema")]
mod fields;
mod ranges;
#[cfg(feature = "schema")]
mod strict;

pub(crate) use ranges::out_of_range;
use serde::{Serialize, Serializer, ser::SerializeMap};
use serde_json::{Value, value::RawValue};
#[cfg(feature = "schema")]
pub(crate) use strict::{self_contained, strict_schema};

use crate::{Error, ErrorKind, Result};

/// `schema` as JSON text, with the properties of each object in the order of its `required` list.
pub(crate) fn ordered_schema(schema: &(impl Serialize + ?Sized)) -> Result<Box<RawValue>> {
    serde_json::to_value(schema)
        .and_then(|value| serde_json::value::to_raw_value(&Ordered { value: &value, first: &Value::Null }))
        .map_err(|error| {
            Error::new(ErrorKind::InvalidInput, format!("the output schema is not JSON: {error}")).with_source(error)
        })
}

/// Serializes `value` with the keys that `first` lists ahead of the others.
struct Ordered<'a> {
    value: &'a Value,
    first: &'a Value,
}

impl Serialize for Ordered<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.value {
            Value::Array(items) => {
                serializer.collect_seq(items.iter().map(|value| Ordered { value, first: &Value::Null }))
            }
            Value::Object(members) => {
                let listed = self.first.as_array().into_iter().flatten().filter_map(Value::as_str);
                let mut written = std::collections::HashSet::new();
                let mut map = serializer.serialize_map(Some(members.len()))?;
                for (key, value) in listed.filter_map(|key| members.get_key_value(key)).chain(members) {
                    if written.insert(key) {
                        let first = if key == "properties" { &self.value["required"] } else { &Value::Null };
                        map.serialize_entry(key, &Ordered { value, first })?;
                    }
                }
                map.end()
            }
            scalar => scalar.serialize(serializer),
        }
    }
}
