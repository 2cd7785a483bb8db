//! `Debug` output that is safe to log.

use std::fmt::{self, Debug, Formatter};

use serde_json::Value;

use super::Layout;
use crate::protocol::Extra;

pub(crate) fn debug_record(
    f: &mut Formatter<'_>,
    layout: &Layout,
    values: &[&dyn Debug],
    extra: &Extra,
) -> fmt::Result {
    let mut out = f.debug_struct(layout.name);
    for (field, value) in layout.fields.iter().zip(values) {
        let name = field.name.trim_start_matches("r#");
        if layout.secrets.contains(&field.wire) {
            out.field(name, &format_args!("<hidden>"));
        } else {
            out.field(name, value);
        }
    }
    if !extra.is_empty() {
        out.field("extra", extra);
    }
    out.finish()
}

pub(crate) fn debug_variant(f: &mut Formatter<'_>, name: &str, body: &dyn Debug) -> fmt::Result {
    f.debug_tuple(name).field(body).finish()
}

/// Shows unknown data, which may hold secrets, as its members' names and the value of its tag, if it has one.
pub(crate) struct Outline<'a> {
    pub(crate) raw: &'a Value,
    pub(crate) tag: Option<&'a str>,
}

impl Debug for Outline<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let members = match self.raw {
            Value::Object(members) => members,
            Value::Array(_) => return f.write_str("[..]"),
            scalar => return write!(f, "{scalar}"),
        };
        let mut out = f.debug_map();
        for (name, value) in members {
            if self.tag == Some(name) {
                out.entry(name, &format_args!("{value}"));
            } else {
                out.entry(name, &format_args!(".."));
            }
        }
        out.finish()
    }
}
