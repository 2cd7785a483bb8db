//! Holds an answer to the ranges in its schema. Parsing it as a Rust type has checked its shape, and not these.

use serde_json::Value;

/// A schema may refer to itself without end. `serde_json` parses no value that is half this deep.
const MAX_DEPTH: usize = 512;

/// A keyword, the test that it sets, and its words.
type Bound = (&'static str, fn(&f64, &f64) -> bool, &'static str);

const OF_A_NUMBER: [Bound; 4] = [
    ("minimum", f64::ge, "at least"),
    ("maximum", f64::le, "at most"),
    ("exclusiveMinimum", f64::gt, "more than"),
    ("exclusiveMaximum", f64::lt, "less than"),
];
const OF_A_STRING: [Bound; 2] = [("minLength", f64::ge, "at least"), ("maxLength", f64::le, "at most")];
const OF_A_LIST: [Bound; 2] = [("minItems", f64::ge, "at least"), ("maxItems", f64::le, "at most")];

/// The first value that is out of its range, in words.
pub(crate) fn out_of_range(schema: &Value, answer: &Value) -> Option<String> {
    let Fault { path, problem } = check(schema, schema, answer, 0).err()?;
    let path: Vec<_> = path.into_iter().rev().collect();
    Some(format!("`{}` {problem}", path.join(".")))
}

struct Fault {
    /// From the value up to the root.
    path: Vec<String>,
    problem: String,
}

fn check(root: &Value, schema: &Value, value: &Value, depth: usize) -> Result<(), Fault> {
    let schema = resolved(root, schema);
    if depth > MAX_DEPTH || !schema.is_object() {
        return Ok(());
    }
    let descend = |schema, value| check(root, schema, value, depth + 1);
    let inside = |name: &dyn ToString, schema, value| {
        descend(schema, value).map_err(|mut fault: Fault| {
            fault.path.push(name.to_string());
            fault
        })
    };
    match value {
        Value::Number(number) => within(schema, &OF_A_NUMBER, number.as_f64().unwrap_or_default(), "")?,
        Value::String(text) => within(schema, &OF_A_STRING, text.chars().count() as f64, " characters long")?,
        Value::Array(items) => {
            within(schema, &OF_A_LIST, items.len() as f64, " items long")?;
            items.iter().enumerate().try_for_each(|(at, item)| inside(&at, &schema["items"], item))?;
        }
        Value::Object(members) => {
            members.iter().try_for_each(|(name, member)| inside(name, &schema["properties"][name], member))?;
        }
        Value::Null | Value::Bool(_) => {}
    }
    // Serde too takes the first variant that has the value's shape.
    let chosen = list(&schema["anyOf"]).find(|option| has_shape(resolved(root, option), value));
    chosen.map_or(Ok(()), |option| descend(option, value))
}

fn within(schema: &Value, bounds: &[Bound], actual: f64, unit: &str) -> Result<(), Fault> {
    for (keyword, holds, words) in bounds {
        if let Some(limit) = schema[keyword].as_f64().filter(|limit| !holds(&actual, limit)) {
            return Err(Fault { path: Vec::new(), problem: format!("is {actual}{unit}, and must be {words} {limit}") });
        }
    }
    Ok(())
}

fn resolved<'a>(root: &'a Value, schema: &'a Value) -> &'a Value {
    schema["$ref"].as_str().and_then(|reference| root.pointer(reference.strip_prefix('#')?)).unwrap_or(schema)
}

/// Whether the value has the schema's type, its fields and its tag.
fn has_shape(schema: &Value, value: &Value) -> bool {
    let is_of_type = |name: &Value| match value {
        Value::Null => name == "null",
        Value::Bool(_) => name == "boolean",
        Value::Number(number) => name == "number" || (name == "integer" && !number.is_f64()),
        Value::String(_) => name == "string",
        Value::Array(_) => name == "array",
        Value::Object(_) => name == "object",
    };
    let is_listed = |schema: &Value, value| {
        schema.get("const").is_none_or(|only| only == value)
            && schema["enum"].as_array().is_none_or(|all| all.contains(value))
    };
    // A field that may be null parses without being there.
    let has_field = |name: &str| {
        let field = &schema["properties"][name];
        value.get(name).map_or_else(|| has_shape(field, &Value::Null), |member| is_listed(field, member))
    };
    schema.get("type").is_none_or(|types| is_of_type(types) || list(types).any(is_of_type))
        && is_listed(schema, value)
        && (!value.is_object() || list(&schema["required"]).filter_map(Value::as_str).all(has_field))
}

fn list(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}
