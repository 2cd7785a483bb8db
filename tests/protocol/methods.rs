//! Finds the methods in the schema, and the types that they reach.

use std::collections::BTreeSet;

use serde_json::{Map, Value};

use crate::model::{Model, Shape, list, reference, tag_of};
use crate::tables::{self, look_up};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Kind {
    ClientRequest,
    ServerRequest,
    ServerNotification,
}

pub(crate) struct Method {
    pub(crate) name: String,
    pub(crate) kind: Kind,
    pub(crate) domain: &'static str,
    pub(crate) params: String,
    /// Whether Codex accepts `null` as the params.
    pub(crate) params_optional: bool,
    pub(crate) reply: Option<String>,
    pub(crate) experimental: bool,
}

/// The methods that get types. Shapes come from `experimental`, since real frames carry its fields.
pub(crate) fn select(stable: &Map<String, Value>, experimental: &Map<String, Value>) -> Vec<Method> {
    let mut methods = Vec::new();
    for (kind, union) in [
        (Kind::ClientRequest, "ClientRequest"),
        (Kind::ServerRequest, "ServerRequest"),
        (Kind::ServerNotification, "ServerNotification"),
    ] {
        let stable: BTreeSet<_> = list(&stable[union]["oneOf"]).iter().map(method_name).collect();
        for option in list(&experimental[union]["oneOf"]) {
            let name = method_name(option);
            let is_used = tables::EXPERIMENTAL_METHODS.iter().any(|prefix| name.starts_with(prefix));
            if stable.contains(name) || is_used || kind == Kind::ServerNotification {
                methods.push(method(kind, name, &option["properties"]["params"], !stable.contains(name)));
            }
        }
    }
    methods.sort_by(|a, b| a.name.cmp(&b.name));
    methods
}

/// Adds the types of `methods` to the model, domain by domain.
pub(crate) fn reach(methods: &[Method], model: &mut Model<'_>) {
    for (domain, _) in tables::DOMAINS {
        model.domain = domain;
        for method in methods.iter().filter(|method| method.domain == *domain) {
            if look_up(tables::WITHOUT_PARAMS, &method.name).is_some() {
                model.add(&method.params, Shape::Record(Vec::new()));
            } else {
                model.reach(&method.params);
            }
            if let Some(reply) = &method.reply {
                model.reach(reply);
            }
        }
    }
}

fn method_name(option: &Value) -> &str {
    tag_of(option, "method").unwrap_or_else(|| panic!("a message names no method: {option}"))
}

fn method(kind: Kind, name: &str, schema: &Value, experimental: bool) -> Method {
    let (params, params_optional) = match (reference(schema), list(&schema["anyOf"])) {
        (Some(params), _) => (Some(params.to_owned()), false),
        (None, [some, none]) if none["type"] == "null" => (reference(some).map(str::to_owned), true),
        _ if schema["type"] == "null" => {
            (look_up(tables::WITHOUT_PARAMS, name).map(|stem| format!("{stem}Params")), true)
        }
        _ => (None, false),
    };
    let params = params.unwrap_or_else(|| panic!("the params of {name} have no name: give one in tables.rs"));
    let reply = (kind != Kind::ServerNotification).then(|| match look_up(tables::REPLIES, name) {
        Some(reply) => reply.to_owned(),
        None => format!("{}Response", params.trim_end_matches("Params")),
    });
    let segment = name.split('/').next().unwrap_or(name);
    let domain = match tables::DOMAINS.iter().find(|(_, segments)| segments.contains(&segment)) {
        _ if kind == Kind::ServerRequest => tables::SERVER_REQUEST_DOMAIN,
        Some((domain, _)) => domain,
        None => tables::OTHER_DOMAIN,
    };
    Method { name: name.to_owned(), kind, domain, params, params_optional, reply, experimental }
}
