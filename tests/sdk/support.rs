//! Holds a recorded conversation against Codex's own schema, and against this crate's protocol types.

use std::{collections::HashMap, fmt::Debug, fs, process::Command};

use codex_agent::{protocol::*, testing::install_codex};
use jsonschema::Validator;
use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Value, json};

/// A transcript's frames, each with whether the client sent it.
pub(crate) fn frames(transcript: &str) -> Vec<(bool, Value)> {
    let entries = transcript.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    let entries = entries.filter(|entry| entry["frame"].is_object());
    entries.map(|entry| (entry["from"] == "client", entry["frame"].clone())).collect()
}

/// Checks frames for one version of Codex.
pub(crate) struct Auditor {
    definitions: Value,
    validators: HashMap<String, Validator>,
    /// Whether the protocol types should know everything: they follow one version.
    knows_all: bool,
}

/// A protocol type: its name in the schema, and a trip through it that gives the JSON and the `Debug` text.
#[derive(Clone, Copy)]
struct Type {
    name: &'static str,
    trip: fn(&Value) -> serde_json::Result<(Value, String)>,
}

impl Type {
    fn of<T: DeserializeOwned + Serialize + Debug>() -> Self {
        let trip = |json: &Value| {
            let decoded: T = serde_json::from_str(&json.to_string())?;
            Ok((serde_json::to_value(&decoded)?, format!("{decoded:?}")))
        };
        Self { name: std::any::type_name::<T>().rsplit("::").next().unwrap(), trip }
    }
}

/// The types of a client's request and of its reply.
fn call_types(method: &str) -> Option<[Type; 2]> {
    macro_rules! find {
        ($($params:ty),+ $(,)?) => {$(
            if method == <$params>::METHOD {
                return Some([Type::of::<$params>(), Type::of::<<$params as Method>::Reply>()]);
            }
        )+};
    }
    #[rustfmt::skip]
    find!(
        InitializeParams, GetAccountParams, LoginAccountParams, LogoutAccountParams, ConfigReadParams, SkillsListParams,
        HooksListParams, ConfigRequirementsReadParams, ExperimentalFeatureListParams, ThreadInjectItemsParams,
        CommandExecParams, ModelListParams, ThreadStartParams, ThreadResumeParams, ThreadForkParams,
        ThreadReadParams, ThreadListParams, ThreadTurnsListParams, ThreadSettingsUpdateParams, ThreadUnsubscribeParams,
        ThreadSetNameParams, ThreadArchiveParams, ThreadUnarchiveParams, ThreadDeleteParams, ThreadCompactStartParams,
        ThreadBackgroundTerminalsCleanParams, TurnStartParams, TurnSteerParams, TurnInterruptParams, ReviewStartParams,
    );
    None
}

fn answer_type(method: &str) -> Option<Type> {
    Some(match method {
        "item/commandExecution/requestApproval" => Type::of::<CommandExecutionRequestApprovalResponse>(),
        "item/fileChange/requestApproval" => Type::of::<FileChangeRequestApprovalResponse>(),
        "item/permissions/requestApproval" => Type::of::<PermissionsRequestApprovalResponse>(),
        "item/tool/requestUserInput" => Type::of::<ToolRequestUserInputResponse>(),
        "item/tool/call" => Type::of::<DynamicToolCallResponse>(),
        "mcpServer/elicitation/request" => Type::of::<McpServerElicitationRequestResponse>(),
        _ => return None,
    })
}

impl Auditor {
    /// Blocks while that version writes its schema.
    pub(crate) fn new(version: &str) -> Self {
        let scratch = tempfile::tempdir().unwrap();
        let mut codex = Command::new(install_codex(Some(version)).unwrap());
        codex.args(["app-server", "generate-json-schema", "--experimental", "--out"]).arg(scratch.path());
        assert!(codex.env("CODEX_HOME", scratch.path()).output().unwrap().status.success());
        let bundle = fs::read(scratch.path().join("codex_app_server_protocol.schemas.json")).unwrap();
        let definitions = serde_json::from_slice::<Value>(&bundle).unwrap()["definitions"].take();
        Self { definitions, validators: HashMap::new(), knows_all: version == codex_agent::testing::PINNED_VERSION }
    }

    /// Everything that is wrong with the frames.
    pub(crate) fn faults(&mut self, frames: &[(bool, Value)]) -> Vec<String> {
        let mut faults = Vec::new();
        let mut replies: HashMap<(bool, String), Option<Type>> = HashMap::new();
        for (from_client, frame) in frames {
            let (id, message) = (&frame["id"], json!({"method": frame["method"], "params": frame["params"]}));
            let (schema, typed) = match (from_client, frame["method"].as_str(), id.is_null()) {
                (true, Some(_), true) => ("ClientNotification", None),
                (true, Some(method), false) => {
                    let types = call_types(method);
                    replies.insert((false, id.to_string()), types.map(|[_, reply]| reply));
                    ("ClientRequest", types.map(|[params, _]| (params, &frame["params"])))
                }
                (false, Some(_), true) => ("ServerNotification", Some((Type::of::<ServerNotification>(), &message))),
                (false, Some(method), false) => {
                    replies.insert((true, id.to_string()), answer_type(method));
                    ("ServerRequest", Some((Type::of::<ServerRequest>(), &message)))
                }
                (_, None, _) if frame.get("error").is_some() => ("JSONRPCError", None),
                (_, None, _) => {
                    let Some(reply) = replies.remove(&(*from_client, id.to_string())).flatten() else {
                        faults.push(format!("the audit knows no type for this reply: {frame}"));
                        continue;
                    };
                    faults.extend(self.validate(reply.name, &frame["result"]));
                    ("JSONRPCResponse", Some((reply, &frame["result"])))
                }
            };
            faults.extend(self.validate(schema, frame));
            faults.extend(typed.and_then(|(ty, json)| self.round_trip(ty, json)));
        }
        faults
    }

    fn validate(&mut self, name: &str, json: &Value) -> Option<String> {
        // Only a message's own branch of its union is compiled: that is quicker, and its errors say more.
        let key = format!("{name} {}", json["method"]);
        let validator = self.validators.entry(key).or_insert_with(|| {
            let all = &self.definitions;
            let mut schema = all.get(name).or(all["v2"].get(name)).unwrap_or_else(|| panic!("no schema for {name}"));
            let mut branches = schema["oneOf"].as_array().into_iter().flatten();
            let own = |branch: &&Value| {
                json["method"].is_string() && branch["properties"]["method"]["enum"][0] == json["method"]
            };
            schema = branches.find(own).unwrap_or(schema);
            let mut root = json!({"allOf": [schema], "definitions": {"v2": {}}});
            add_references(schema, all, &mut root["definitions"]);
            jsonschema::draft7::new(&root).unwrap()
        });
        let error = validator.iter_errors(json).next()?;
        Some(format!("not a valid {name} at {}: {error}\n    {json}", error.instance_path()))
    }

    fn round_trip(&self, ty: Type, json: &Value) -> Option<String> {
        let (encoded, debug) = match (ty.trip)(json) {
            Ok(trip) => trip,
            Err(error) => return Some(format!("does not decode as {}: {error}\n    {json}", ty.name)),
        };
        // The schema leaves the configuration open, and its type has only the commonest keys.
        let is_open = ty.name == "ConfigReadResponse";
        let unknown = ["Unknown(", "Unknown {", "extra: {"].into_iter().find_map(|mark| debug.find(mark));
        match (self.knows_all, unknown) {
            (true, Some(at)) if !is_open => {
                Some(format!("{} has something unknown: {:.80}\n    {json}", ty.name, &debug[at..]))
            }
            (true, _) if without_nulls(&encoded) != without_nulls(json) => {
                Some(format!("{} encodes differently\n    {json}\n    {encoded}", ty.name))
            }
            _ => None,
        }
    }
}

/// Copies the definitions that `schema` reaches.
fn add_references(schema: &Value, all: &Value, reached: &mut Value) {
    match schema {
        Value::Array(items) => items.iter().for_each(|item| add_references(item, all, reached)),
        Value::Object(members) => members.values().for_each(|member| add_references(member, all, reached)),
        Value::String(text) => {
            let Some(pointer) = text.strip_prefix("#/definitions").filter(|at| reached.pointer(at).is_none()) else {
                return;
            };
            let definition = all.pointer(pointer).unwrap();
            *pointer[1..].split('/').fold(&mut *reached, |place, key| &mut place[key]) = definition.clone();
            add_references(definition, all, reached);
        }
        _ => {}
    }
}

/// Codex writes an absent member now as null, and now not at all.
pub(crate) fn without_nulls(value: &Value) -> Value {
    match value {
        Value::Array(items) => items.iter().map(without_nulls).collect(),
        Value::Object(members) => members
            .iter()
            .filter(|(_, member)| !member.is_null())
            .map(|(key, member)| (key, without_nulls(member)))
            .collect(),
        other => other.clone(),
    }
}
