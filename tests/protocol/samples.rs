//! Holds the types against the schema of the Codex under test, which `CODEX_AGENT_TEST_VERSION` can make an older one.

use std::fmt::Debug;

use codex_agent::protocol::*;
use codex_agent::testing::{PINNED_VERSION, install_codex};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};

use crate::model::{list, reference};
use crate::schema::{self, Api};

#[test]
fn every_field_and_variant_in_the_schema_decodes_and_encodes_again_equal() {
    let definitions = schema::of_codex(None, Api::Experimental);
    let is_pinned = install_codex(None).unwrap() == install_codex(Some(PINNED_VERSION)).unwrap();
    let codex = Schema { definitions, is_pinned };
    macro_rules! check {
        ($($name:ident),+) => { $(codex.check::<$name>(stringify!($name));)+ };
    }
    check!(ServerNotification, ServerRequest, InitializeParams, InitializeResponse, LoginAccountParams);
    check!(ThreadStartParams, ThreadStartResponse, ThreadResumeResponse, ThreadForkResponse, ThreadReadResponse);
    check!(
        ThreadListParams,
        ThreadListResponse,
        ThreadTurnsListResponse,
        ThreadItemsListParams,
        ThreadItemsListResponse
    );
    check!(
        TurnStartParams,
        TurnStartResponse,
        ReviewStartParams,
        ReviewStartResponse,
        ThreadBackgroundTerminalsListResponse
    );
    check!(ConfigReadResponse, GetAccountResponse, GetAccountRateLimitsResponse, ModelListResponse, HooksListResponse);
    check!(
        SkillsListResponse,
        CommandExecutionRequestApprovalResponse,
        DynamicToolCallResponse,
        ExecCommandApprovalResponse
    );
}

struct Schema {
    definitions: Map<String, Value>,
    is_pinned: bool,
}

impl Schema {
    fn check<T: Debug + DeserializeOwned + Serialize>(&self, name: &str) {
        let samples = self.samples(&self.definitions[name]);
        assert!(!samples.is_empty(), "{name} has no samples");
        for mut sample in samples {
            if let Some(frame) = sample.as_object_mut().filter(|frame| frame.contains_key("method")) {
                frame.retain(|member, _| member == "method" || member == "params");
            }
            let decoded: T =
                serde_json::from_str(&sample.to_string()).unwrap_or_else(|e| panic!("{name}: {e}: {sample}"));
            let encoded = serde_json::to_value(&decoded).unwrap();
            if self.is_pinned {
                assert_eq!(encoded, sample, "{name}");
                let shown = format!("{decoded:?}");
                assert!(!shown.contains("Unknown") && !shown.contains("extra:"), "{name} is partly unknown: {shown}");
            } else {
                assert!(contains(&encoded, &sample), "{name}: {encoded} lost some of {sample}");
            }
        }
    }

    /// Values that between them have every field and variant of `schema`. The first is the smallest.
    fn samples(&self, schema: &Value) -> Vec<Value> {
        if let Some(name) = reference(schema) {
            return self.samples(&self.definitions[name]);
        }
        let options = ["anyOf", "oneOf", "allOf"].map(|keyword| list(&schema[keyword]));
        let Some(options) = options.into_iter().find(|options| !options.is_empty()) else {
            return self.own_samples(schema);
        };
        let samples: Vec<_> = options.iter().flat_map(|option| self.samples(option)).collect();
        if schema.get("properties").is_none() {
            return samples;
        }
        let shared = self.own_samples(schema);
        let each_option = samples.iter().map(|sample| merged(&shared[0], sample));
        each_option.chain(shared[1..].iter().map(|shared| merged(shared, &samples[0]))).collect()
    }

    fn own_samples(&self, schema: &Value) -> Vec<Value> {
        if let Some(values) = schema["enum"].as_array() {
            return values.clone();
        }
        let kind = match list(&schema["type"]) {
            [] => schema["type"].as_str(),
            [kind, null] if null == "null" => kind.as_str(),
            // The schema's own catch-all for unknown values.
            _ => return Vec::new(),
        };
        let inner = |keyword: &str| self.samples(&schema[keyword]).into_iter();
        match kind {
            Some("null") => Vec::new(),
            Some("boolean") => vec![json!(true)],
            Some("integer") => vec![json!(7)],
            Some("number") => vec![json!(0.5)],
            Some("string") => vec![json!("é \"text\"\n")],
            Some("array") => inner("items").map(|element| json!([element])).collect(),
            Some("object") if schema.get("properties").is_some() => self.object_samples(schema),
            Some("object") if schema.get("additionalProperties").is_some() => {
                inner("additionalProperties").map(|value| json!({"key": value})).collect()
            }
            Some("object") => vec![json!({})],
            _ => vec![json!({"free": [1, null, u64::MAX]})],
        }
    }

    fn object_samples(&self, schema: &Value) -> Vec<Value> {
        let properties = schema["properties"].as_object().unwrap();
        let members: Vec<_> = properties.iter().map(|(name, member)| (name, self.samples(member))).collect();
        let is_required = |name: &str| list(&schema["required"]).iter().any(|required| required == name);
        let required = members.iter().filter(|(name, _)| is_required(name));
        let smallest: Value = required.map(|(name, samples)| (name.as_str(), samples[0].clone())).collect();
        let mut all = vec![smallest.clone()];
        for (name, samples) in &members {
            let further = samples.iter().skip(is_required(name).into());
            all.extend(further.map(|sample| merged(&smallest, &json!({*name: sample}))));
        }
        all
    }
}

fn merged(base: &Value, more: &Value) -> Value {
    let members = [base, more].into_iter().flat_map(|object| object.as_object().unwrap().clone());
    Value::Object(members.collect())
}

/// Whether `whole` is `part`, but for members added at any depth, as the defaults for an older Codex are.
fn contains(whole: &Value, part: &Value) -> bool {
    match (whole, part) {
        (Value::Object(_), Value::Object(part)) => part.iter().all(|(name, value)| contains(&whole[name], value)),
        (Value::Array(whole), Value::Array(part)) => {
            whole.len() == part.len() && whole.iter().zip(part).all(|(whole, part)| contains(whole, part))
        }
        _ => whole == part,
    }
}
