//! Reads JSON Schema definitions into Rust types. It panics at a shape that it doesn't know.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Map, Value};

use crate::tables::{self, look_up};

pub(crate) enum Shape {
    Record(Vec<Field>),
    Names(Vec<String>),
    Tagged { key: String, variants: Vec<Variant> },
    Keyed { units: Vec<String>, variants: Vec<Variant> },
    ByKind(Vec<Variant>),
}

pub(crate) struct Field {
    pub(crate) wire: String,
    pub(crate) rust_type: String,
    pub(crate) required: bool,
}

pub(crate) struct Variant {
    pub(crate) tag: String,
    pub(crate) rust_type: String,
}

pub(crate) struct Type {
    pub(crate) shape: Shape,
    pub(crate) domain: &'static str,
}

/// The types reached so far.
pub(crate) struct Model<'a> {
    definitions: &'a Map<String, Value>,
    pub(crate) types: BTreeMap<String, Type>,
    /// The domain that newly reached types go in.
    pub(crate) domain: &'static str,
}

/// An object's members, each with its schema and whether it is required.
type Members<'a> = BTreeMap<&'a str, (&'a Value, bool)>;

const KEYWORDS: &[&str] =
    &["$ref", "additionalProperties", "allOf", "anyOf", "enum", "items", "oneOf", "properties", "required", "type"];
/// Keywords that don't change the Rust type.
const ANNOTATIONS: &[&str] = &[
    "$schema",
    "const",
    "default",
    "deprecated",
    "description",
    "format",
    "maxItems",
    "maxLength",
    "maximum",
    "minItems",
    "minLength",
    "minimum",
    "pattern",
    "title",
    "writeOnly",
];

impl<'a> Model<'a> {
    pub(crate) fn new(definitions: &'a Map<String, Value>) -> Self {
        Self { definitions, types: BTreeMap::new(), domain: tables::OTHER_DOMAIN }
    }

    /// The Rust type of a definition, which is added to the model with all that it refers to.
    pub(crate) fn reach(&mut self, name: &str) -> String {
        if let Some(alias) = look_up(tables::ALIASES, name) {
            return alias.to_owned();
        }
        let schema = self.definition(name);
        if schema["type"] == "string" && schema.get("enum").is_none() {
            return self.rust_type(name, schema);
        }
        if !self.types.contains_key(name) {
            // A placeholder, in case the type refers to itself.
            self.add(name, Shape::Record(Vec::new()));
            let shape = self.shape(name, schema);
            self.types.get_mut(name).unwrap().shape = shape;
        }
        name.to_owned()
    }

    pub(crate) fn add(&mut self, name: &str, shape: Shape) {
        let earlier = self.types.insert(name.to_owned(), Type { shape, domain: self.domain });
        assert!(earlier.is_none(), "two types are called {name}");
    }

    fn definition(&self, name: &str) -> &'a Value {
        self.definitions.get(name).unwrap_or_else(|| panic!("the schema has no {name}: name the type in tables.rs"))
    }

    fn shape(&mut self, name: &str, schema: &'a Value) -> Shape {
        check_keywords(name, schema);
        if let Some(names) = string_values(schema) {
            return Shape::Names(names);
        }
        let options = alternatives(schema);
        if options.is_empty() {
            return self.record(name, self.members(name, schema));
        }
        if let Some(names) = options.iter().map(string_values).collect::<Option<Vec<_>>>() {
            return Shape::Names(names.concat());
        }
        if let Some(key) = tag_key(options) {
            return self.tagged(name, schema, key);
        }
        if options.iter().any(|option| string_values(option).is_some()) {
            return self.keyed(name, options);
        }
        if options.iter().all(|option| self.resolve(option)["type"] == "object") {
            return self.record(name, self.members(name, schema));
        }
        self.by_kind(name, options)
    }

    fn record(&mut self, name: &str, members: Members<'a>) -> Shape {
        assert!(members.len() <= 64, "{name} has more fields than the decoder can track");
        let field = |(wire, (schema, required)): (&str, (&'a Value, bool))| {
            let mut rust_type = self.rust_type(&format!("{name}.{wire}"), schema);
            if tables::null_matters(name, wire) || !(required || rust_type.starts_with("Option<")) {
                rust_type = format!("Option<{rust_type}>");
            }
            Field { wire: wire.to_owned(), rust_type, required }
        };
        Shape::Record(members.into_iter().map(field).collect())
    }

    /// An object's own members, and those of its untagged alternatives, which are required only if all require them.
    fn members(&self, name: &str, schema: &'a Value) -> Members<'a> {
        let mut members = own_members(name, schema);
        let options: Vec<_> =
            alternatives(schema).iter().map(|option| self.members(name, self.resolve(option))).collect();
        for (wire, (schema, _)) in options.iter().flatten() {
            let required = options.iter().all(|option| option.get(wire).is_some_and(|(_, required)| *required));
            members.entry(wire).or_insert((schema, required));
        }
        members
    }

    /// Members that stand beside the alternatives go into every variant.
    fn tagged(&mut self, name: &str, schema: &'a Value, key: &str) -> Shape {
        let variant = |option: &'a Value| {
            let tag = tag_of(option, key).unwrap();
            let mut members = self.members(name, option);
            members.extend(own_members(name, schema));
            members.remove(key);
            self.record_variant(name, tag, members)
        };
        Shape::Tagged { key: key.to_owned(), variants: alternatives(schema).iter().map(variant).collect() }
    }

    fn keyed(&mut self, name: &str, options: &'a [Value]) -> Shape {
        let (mut units, mut variants) = (Vec::new(), Vec::new());
        for option in options {
            if let Some(names) = string_values(option) {
                units.extend(names);
            } else if option["type"] == serde_json::json!(["string", "object"]) {
                // The schema's own catch-all, which is our `Unknown`.
            } else if let [(tag, (body, true))] = Vec::from_iter(own_members(name, option))[..] {
                variants.push(match body.get("properties") {
                    Some(_) => self.record_variant(name, tag, self.members(name, body)),
                    None => Variant { tag: tag.to_owned(), rust_type: self.rust_type(name, body) },
                });
            } else {
                unknown_shape(name, option);
            }
        }
        Shape::Keyed { units, variants }
    }

    fn record_variant(&mut self, union: &str, tag: &str, members: Members<'a>) -> Variant {
        let rust_type = format!("{}{union}", variant_name(tag));
        let shape = self.record(&rust_type, members);
        self.add(&rust_type, shape);
        Variant { tag: tag.to_owned(), rust_type }
    }

    fn by_kind(&mut self, name: &str, options: &'a [Value]) -> Shape {
        let mut kinds = BTreeSet::new();
        let variant = |option: &'a Value| {
            let resolved = self.resolve(option);
            let kind =
                if tag_key(alternatives(resolved)).is_some() { Some("object") } else { resolved["type"].as_str() };
            match kind {
                Some(kind @ ("string" | "array" | "object")) if kinds.insert(kind) => {
                    Variant { tag: kind.to_owned(), rust_type: self.rust_type(name, option) }
                }
                _ => unknown_shape(name, option),
            }
        };
        Shape::ByKind(options.iter().map(variant).collect())
    }

    /// The type of a schema that is not itself a definition. `place` is for error messages.
    fn rust_type(&mut self, place: &str, schema: &'a Value) -> String {
        check_keywords(place, schema);
        if let Some(name) = reference(schema) {
            return self.reach(name);
        }
        match (alternatives(schema), list(&schema["allOf"])) {
            ([], []) => {}
            ([], [only]) => return self.rust_type(place, only),
            ([some, none], []) if none["type"] == "null" => return format!("Option<{}>", self.rust_type(place, some)),
            _ => unknown_shape(place, schema),
        }
        if schema.get("properties").is_some() || string_values(schema).is_some() {
            unknown_shape(place, schema);
        }
        match (&schema["type"], list(&schema["type"])) {
            (Value::Null, _) => "Value".to_owned(),
            (_, [kind, null]) if null == "null" => format!("Option<{}>", self.plain_type(place, kind, schema)),
            (kind, _) => self.plain_type(place, kind, schema),
        }
    }

    fn plain_type(&mut self, place: &str, kind: &Value, schema: &'a Value) -> String {
        match kind.as_str() {
            Some("boolean") => "bool".to_owned(),
            Some("integer") => "i64".to_owned(),
            Some("number") => "f64".to_owned(),
            Some("string") => "String".to_owned(),
            Some("array") => format!("Vec<{}>", self.rust_type(place, &schema["items"])),
            Some("object") => format!("BTreeMap<String, {}>", self.rust_type(place, &schema["additionalProperties"])),
            _ => unknown_shape(place, schema),
        }
    }

    fn resolve(&self, schema: &'a Value) -> &'a Value {
        reference(schema).map_or(schema, |name| self.definition(name))
    }
}

fn own_members<'a>(name: &str, schema: &'a Value) -> Members<'a> {
    check_keywords(name, schema);
    let is_object = schema["type"] == "object" || !alternatives(schema).is_empty();
    if !is_object || schema["additionalProperties"].is_object() || schema.get("allOf").is_some() {
        unknown_shape(name, schema);
    }
    let is_required = |wire: &str| list(&schema["required"]).iter().any(|required| required == wire);
    let properties = schema["properties"].as_object().into_iter().flatten();
    properties.map(|(wire, member)| (wire.as_str(), (member, is_required(wire)))).collect()
}

/// The options of a union. Where a schema has both keywords, `oneOf` may only say which members exclude each other.
fn alternatives(schema: &Value) -> &[Value] {
    let (any, one) = (list(&schema["anyOf"]), list(&schema["oneOf"]));
    if !any.is_empty() && one.iter().any(|option| option.get("type").or(option.get("$ref")).is_some()) {
        unknown_shape("a union", schema);
    }
    if any.is_empty() { one } else { any }
}

/// The member that has one fixed string in every option.
fn tag_key(options: &[Value]) -> Option<&str> {
    let mut keys = options.first()?["properties"].as_object()?.keys().map(String::as_str);
    keys.find(|key| options.iter().all(|option| tag_of(option, key).is_some()))
}

pub(crate) fn tag_of<'a>(option: &'a Value, key: &str) -> Option<&'a str> {
    match list(&option["properties"][key]["enum"]) {
        [tag] => tag.as_str(),
        _ => None,
    }
}

fn string_values(schema: &Value) -> Option<Vec<String>> {
    schema["enum"].as_array()?.iter().map(|value| value.as_str().map(str::to_owned)).collect()
}

pub(crate) fn reference(schema: &Value) -> Option<&str> {
    schema["$ref"].as_str()?.rsplit('/').next()
}

pub(crate) fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn check_keywords(place: &str, schema: &Value) {
    let is_known = |keyword: &String| KEYWORDS.contains(&keyword.as_str()) || ANNOTATIONS.contains(&keyword.as_str());
    match schema {
        Value::Object(keywords) if keywords.keys().all(is_known) => {}
        Value::Bool(true) | Value::Null => {}
        _ => unknown_shape(place, schema),
    }
}

fn unknown_shape(place: &str, schema: &Value) -> ! {
    panic!("{place} has a shape that the generator doesn't know: {schema}")
}

pub(crate) fn variant_name(tag: &str) -> String {
    if let Some(name) = look_up(tables::VARIANT_NAMES, tag) {
        return name.to_owned();
    }
    let capitalized = |word: &str| word[..1].to_uppercase() + &word[1..];
    snake_case(tag).split('_').map(capitalized).collect()
}

pub(crate) fn snake_case(wire: &str) -> String {
    let mut name = String::new();
    let mut previous = '_';
    for letter in wire.chars() {
        let starts_word =
            !previous.is_ascii_alphanumeric() || (letter.is_ascii_uppercase() && !previous.is_ascii_uppercase());
        if letter.is_ascii_alphanumeric() {
            if starts_word && !name.is_empty() {
                name.push('_');
            }
            name.push(letter.to_ascii_lowercase());
        }
        previous = letter;
    }
    name
}
