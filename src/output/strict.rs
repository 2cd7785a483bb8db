//! Turns a derived schema into the subset that a provider's strict mode accepts.

use std::any::type_name;

use schemars::{JsonSchema, generate::SchemaSettings};
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json, value::RawValue};

use super::{fields, ordered_schema};
use crate::{Error, ErrorKind, Result};

const MAX_DEPTH: usize = 10;
const MAX_PROPERTIES: usize = 5000;

/// Keywords that pass as they are. What is dropped, such as `uniqueItems`, is left to deserialization.
const KEPT: &str = "type description enum pattern minLength maxLength minimum maximum exclusiveMinimum \
    exclusiveMaximum multipleOf minItems maxItems";
const FORMATS: [&str; 9] = ["date", "date-time", "duration", "email", "hostname", "ipv4", "ipv6", "time", "uuid"];

/// Settings under which only recursive types are references.
pub(crate) fn self_contained() -> SchemaSettings {
    SchemaSettings::draft2020_12().with(|settings| {
        settings.inline_subschemas = true;
        settings.meta_schema = None;
    })
}

/// The strict schema of `T`, with fields in the order of their declaration.
pub(crate) fn strict_schema<T: JsonSchema + DeserializeOwned>() -> Result<Box<RawValue>> {
    let derive = |settings: SchemaSettings| settings.into_generator().into_root_schema_for::<T>().to_value();
    let (source, written) = (derive(self_contained()), derive(self_contained().for_serialize()));
    let converter = Converter {
        source: &source,
        written: &written,
        declared: fields::declared::<T>,
        path: Vec::new(),
        definitions: Map::new(),
        properties: 0,
    };
    let schema = converter.root().map_err(|fault| {
        Error::new(ErrorKind::InvalidInput, format!("`{}` can't be a run's output: {fault}", type_name::<T>()))
    })?;
    ordered_schema(&schema)
}

struct Converter<'a> {
    source: &'a Value,
    /// The schema of the type as it is serialized. Its `required` lists have optional fields too, in their order.
    written: &'a Value,
    declared: fn(&[String]) -> &'static [&'static str],
    /// The fields and variants that lead to the schema in hand.
    path: Vec<String>,
    definitions: Map<String, Value>,
    properties: usize,
}

impl<'a> Converter<'a> {
    fn root(mut self) -> Result<Value, String> {
        if self.source["type"] != "object" {
            return Err("the answer must be a JSON object; wrap the type in a struct with a named field".into());
        }
        let mut schema = self.convert(self.source, self.written)?;
        if self.properties > MAX_PROPERTIES {
            return Err(format!("it has {} fields in all, and the limit is {MAX_PROPERTIES}", self.properties));
        }
        if !self.definitions.is_empty() {
            schema["$defs"] = self.definitions.into();
        }
        Ok(schema)
    }

    fn convert(&mut self, schema: &'a Value, written: &'a Value) -> Result<Value, String> {
        self.check(schema)?;
        if let Some(reference) = schema["$ref"].as_str() {
            return self.reference(reference);
        }
        let kept =
            KEPT.split_whitespace().filter_map(|keyword| Some((keyword.to_owned(), schema.get(keyword)?.clone())));
        let mut strict = Value::Object(kept.collect());
        if let Some(constant) = schema.get("const") {
            strict["enum"] = json!([constant]);
        }
        if let Some(format) = schema["format"].as_str().filter(|format| FORMATS.contains(format)) {
            strict["format"] = format.into();
        }
        if let Some(items) = schema.get("items") {
            strict["items"] = self.convert(items, &written["items"])?;
        }
        for keyword in ["oneOf", "anyOf"] {
            if let Some(options) = schema[keyword].as_array() {
                let options =
                    options.iter().enumerate().map(|(at, option)| self.convert(option, &written[keyword][at]));
                strict["anyOf"] = options.collect::<Result<_, _>>()?;
            }
        }
        if has_type(schema, "object") {
            self.object(schema, written, &mut strict)?;
        }
        Ok(strict)
    }

    /// Refuses what strict mode can't express.
    fn check(&self, schema: &Value) -> Result<(), String> {
        let has = |keyword| schema.get(keyword).is_some();
        let is_choice = has("oneOf") || has("anyOf") || has("$ref");
        let is_open = |keyword| schema.get(keyword).is_some_and(|rest| rest != false);
        let fault = if is_open("additionalProperties") || is_open("unevaluatedProperties") || has("patternProperties") {
            "is a map, and the keys of an answer must be fixed; use a `Vec` of structs with a key and a value"
        } else if has("prefixItems") {
            "is a tuple; use a struct with named fields"
        } else if has("allOf") || has("not") || (is_choice && has_type(schema, "object")) {
            "combines several shapes, as a flattened enum does; make the enum a field of its own"
        } else if !is_choice && !has("type") && !has("enum") && !has("const") {
            "can be any JSON; give it a concrete type"
        } else if has_type(schema, "object") && self.path.len() >= MAX_DEPTH {
            "is nested more than 10 objects deep; flatten the type"
        } else {
            return Ok(());
        };
        Err(if self.path.is_empty() {
            format!("it {fault}")
        } else {
            format!("the field `{}` {fault}", self.path.join("."))
        })
    }

    /// A reference with nothing beside it, which strict mode forbids.
    fn reference(&mut self, reference: &str) -> Result<Value, String> {
        if reference != "#" {
            let defined = self.source["$defs"].as_object().into_iter().flatten();
            let target = self.source.pointer(reference.trim_start_matches('#'));
            let (name, definition) = defined
                .into_iter()
                .find(|(_, definition)| target.is_some_and(|target| std::ptr::eq(target, *definition)))
                .ok_or_else(|| {
                    format!("its schema refers to `{reference}`, which can't be found; rename that type in ASCII")
                })?;
            // The placeholder ends the recursion.
            if !self.definitions.contains_key(name) {
                self.definitions.insert(name.clone(), Value::Null);
                let converted = self.convert(definition, &self.written["$defs"][name])?;
                self.definitions.insert(name.clone(), converted);
            }
        }
        Ok(json!({ "$ref": reference }))
    }

    /// Closes an object and requires all its fields, in order. An `Option` already admits null.
    fn object(&mut self, schema: &'a Value, written: &'a Value, strict: &mut Value) -> Result<(), String> {
        let mut fields = Vec::from_iter(schema["properties"].as_object().into_iter().flatten());
        let declared = (self.declared)(&self.path);
        let listed = |schema: &Value, name: &str| schema["required"].as_array()?.iter().position(|entry| entry == name);
        fields.sort_by_cached_key(|(name, field)| {
            let is_tag = field.get("const").is_some();
            let places = [declared.iter().position(|entry| entry == name), listed(written, name), listed(schema, name)];
            (!is_tag, places.map(|place| place.unwrap_or(usize::MAX)))
        });
        self.properties += fields.len();
        strict["required"] = fields.iter().map(|(name, _)| name.as_str()).collect();
        strict["additionalProperties"] = false.into();
        strict["properties"] = json!({});
        for (name, field) in fields {
            self.path.push(name.clone());
            strict["properties"][name] = self.convert(field, &written["properties"][name])?;
            self.path.pop();
        }
        Ok(())
    }
}

fn has_type(schema: &Value, name: &str) -> bool {
    schema["type"] == name || schema["type"].as_array().is_some_and(|types| types.iter().any(|entry| entry == name))
}

#[cfg(test)]
#[allow(dead_code, reason = "only the types' schemas are used")]
mod tests {
    use std::collections::HashMap;

    use serde::Deserialize;

    use super::*;

    /// A verdict.
    #[derive(Deserialize, JsonSchema)]
    struct Report {
        #[serde(skip_serializing_if = "Option::is_none")]
        why: Option<String>,
        /// How bad it is.
        severity: Option<Severity>,
        #[serde(default)]
        places: Vec<Place>,
        fix: Fix,
        next: Option<Box<Report>>,
        also: Tree,
    }

    #[derive(Deserialize, JsonSchema)]
    enum Severity {
        /// Must be fixed.
        High,
        /// Can wait.
        Low,
    }

    #[derive(Deserialize, JsonSchema)]
    enum Place {
        Line {
            #[serde(skip_serializing_if = "Option::is_none")]
            path: Option<String>,
            line: u32,
        },
    }

    #[derive(Deserialize, JsonSchema)]
    #[serde(tag = "what")]
    enum Fix {
        Replace { old: Option<String>, new: String },
    }

    #[derive(Deserialize, JsonSchema)]
    struct Tree {
        text: String,
        children: Vec<Tree>,
    }

    fn assert_strict(schema: &Value) {
        let Some(keywords) = schema.as_object() else { panic!("{schema} is not a schema") };
        for keyword in ["oneOf", "allOf", "not", "const", "default", "format", "$schema"] {
            assert!(!keywords.contains_key(keyword), "{keyword} in {schema}");
        }
        assert!(!keywords.contains_key("$ref") || keywords.len() == 1, "{schema}");
        let members = |keyword| schema[keyword].as_object().into_iter().flatten();
        if has_type(schema, "object") {
            assert_eq!(schema["additionalProperties"], false);
            assert!(
                members("properties").all(|(name, _)| schema["required"].as_array().unwrap().contains(&json!(name)))
            );
        }
        let nested = members("properties").chain(members("$defs")).map(|(_, nested)| nested);
        nested
            .chain(schema.get("items"))
            .chain(schema["anyOf"].as_array().into_iter().flatten())
            .for_each(assert_strict);
    }

    #[test]
    fn options_documented_enums_and_recursion_give_a_strict_schema_that_fits_the_type() {
        let schema: Value = serde_json::from_str(strict_schema::<Report>().unwrap().get()).unwrap();
        assert_strict(&schema);
        assert!(schema.to_string().contains("Must be fixed."));

        let mut answer = json!({
            "why": null, "severity": "High", "places": [{ "Line": { "path": null, "line": 1 } }], "next": null,
            "fix": { "what": "Replace", "old": null, "new": "x" },
            "also": { "text": "", "children": [{ "text": "", "children": [] }] },
        });
        answer["next"] = answer.clone();
        assert!(jsonschema::is_valid(&schema, &answer) && Report::deserialize(&answer).is_ok());
        answer["next"]["severity"] = "Middling".into();
        assert!(!jsonschema::is_valid(&schema, &answer));
    }

    #[test]
    fn fields_keep_their_order_at_every_depth_with_the_tag_first() {
        let schema = strict_schema::<Report>().unwrap();
        let orders: [&[&str]; 4] = [
            &["why", "severity", "places", "fix", "next", "also"],
            &["path", "line"],
            &["what", "old", "new"],
            &["text", "children"],
        ];
        for order in orders {
            let places = order.iter().map(|field| schema.get().find(&format!("\"{field}\":{{")).unwrap());
            assert!(places.is_sorted(), "{order:?} in {schema}");
        }
    }

    #[test]
    fn what_strict_mode_cannot_express_fails_naming_its_field() {
        #[derive(Deserialize, JsonSchema)]
        struct Outer<T> {
            inner: Vec<Inner<T>>,
        }
        #[derive(Deserialize, JsonSchema)]
        struct Inner<T> {
            scores: Option<T>,
        }
        #[derive(Deserialize, JsonSchema)]
        struct Flat {
            name: String,
            #[serde(flatten)]
            fix: Fix,
        }
        type Four<T> = Outer<Outer<T>>;
        fn fault<T: JsonSchema + DeserializeOwned>() -> String {
            strict_schema::<T>().unwrap_err().to_string()
        }
        for (fault, expected) in [
            (fault::<Outer<HashMap<String, u8>>>(), "`inner.scores` is a map"),
            (fault::<Outer<HashMap<u8, u8>>>(), "`inner.scores` is a map"),
            (fault::<Outer<Value>>(), "`inner.scores` can be any JSON"),
            (fault::<Outer<(u8, String)>>(), "`inner.scores` is a tuple"),
            (fault::<Outer<Flat>>(), "`inner.scores` combines several shapes"),
            (fault::<Vec<Tree>>(), "wrap the type in a struct"),
            (fault::<Four<Four<Outer<Inner<u8>>>>>(), "more than 10 objects deep"),
        ] {
            assert!(fault.contains(expected), "{fault}");
        }
        assert!(strict_schema::<Four<Four<Outer<u8>>>>().is_ok());
    }
}
