//! Writes the model as calls of the macros in `src/protocol/macros.rs`.

use std::collections::{BTreeMap, BTreeSet};

use crate::methods::{Kind, Method};
use crate::model::{Field, Model, Shape, Variant, snake_case, variant_name};
use crate::tables;

const HEADER: &str =
    "// Generated from Codex's schema. To rewrite: UPDATE_PROTOCOL=1 cargo test --all-features --test protocol\n";

const IMPORTS: &str = "
use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;

use serde_json::Value;

use super::ids::{AsId, raw_thread_id, raw_turn_id};
use super::wire::*;
use super::{Extra, Method, RequestId};
";

/// The contents of `src/protocol/generated`, by file name.
pub(crate) fn files(model: &Model<'_>, methods: &[Method]) -> BTreeMap<String, String> {
    let built = built_by_callers(model, methods);
    let mut modules = BTreeMap::new();
    for (domain, _) in tables::DOMAINS {
        let types = model.types.iter().filter(|(_, found)| found.domain == *domain);
        let mut blocks: Vec<_> =
            types.map(|(name, found)| type_block(name, &found.shape, methods, built.contains(name.as_str()))).collect();
        let requests = methods.iter().filter(|method| method.domain == *domain && method.kind == Kind::ClientRequest);
        let lines = lines(requests, |m| format!("{:?}: {} => {},", m.name, m.params, m.reply.as_ref().unwrap()));
        if !lines.is_empty() {
            blocks.insert(0, format!("methods! {{\n{}}}\n", lines.replace("        ", "    ")));
        }
        modules.insert(*domain, blocks);
    }
    modules.insert(
        "message",
        vec![
            messages(model, methods, Kind::ServerNotification, "ServerNotification", "What Codex tells a client."),
            messages(
                model,
                methods,
                Kind::ServerRequest,
                "ServerRequest",
                "What Codex asks a client, and then waits for.",
            ),
        ],
    );
    let declarations: String = modules.keys().map(|name| format!("mod {name};\npub use {name}::*;\n")).collect();
    let mut files = BTreeMap::from([("mod.rs".to_owned(), format!("{HEADER}{IMPORTS}\n{declarations}"))]);
    for (name, blocks) in modules {
        files.insert(format!("{name}.rs"), format!("{HEADER}\nuse super::*;\n\n{}", blocks.join("\n")));
    }
    files
}

/// The types that a client sends, which get constructors.
fn built_by_callers<'a>(model: &'a Model<'_>, methods: &'a [Method]) -> BTreeSet<&'a str> {
    let sent = |method: &'a Method| match method.kind {
        Kind::ClientRequest => Some(method.params.as_str()),
        Kind::ServerRequest | Kind::ServerNotification => method.reply.as_deref(),
    };
    let mut pending: Vec<&str> = methods.iter().filter_map(sent).collect();
    let mut built = BTreeSet::new();
    while let Some(rust_type) = pending.pop() {
        let name = rust_type.trim_end_matches('>').rsplit(['<', ' ']).next().unwrap_or(rust_type);
        let Some(found) = model.types.get(name).filter(|_| built.insert(name)) else { continue };
        match &found.shape {
            Shape::Record(fields) => pending.extend(fields.iter().map(|field| field.rust_type.as_str())),
            Shape::Tagged { variants, .. } | Shape::Keyed { variants, .. } | Shape::ByKind(variants) => {
                pending.extend(variants.iter().map(|variant| variant.rust_type.as_str()));
            }
            Shape::Names(_) => {}
        }
    }
    built
}

fn type_block(name: &str, shape: &Shape, methods: &[Method], is_built: bool) -> String {
    let units = |tags: &[String]| lines(tags, |tag| format!("{} = {tag:?},", variant_name(tag)));
    let bodies =
        |variants: &[Variant]| lines(variants, |v| format!("{}({}) = {:?},", variant_name(&v.tag), v.rust_type, v.tag));
    let (form, body) = match shape {
        Shape::Record(fields) => ("record", record(name, fields, methods, is_built)),
        Shape::Names(tags) => ("names", braces(&units(tags))),
        Shape::Tagged { key, variants } => ("tagged", format!("by {key:?} {}", braces(&bodies(variants)))),
        Shape::Keyed { units: tags, variants } => {
            ("keyed", format!("{} {}", braces(&units(tags)), braces(&bodies(variants))))
        }
        Shape::ByKind(variants) => ("by_kind", braces(&bodies(variants))),
    };
    format!("{form}! {{\n{}    {name} {body}\n}}\n", docs(name, methods))
}

fn docs(name: &str, methods: &[Method]) -> String {
    let line = |method: &Method| {
        let wire = format!("{}`{}`", if method.experimental { "the experimental " } else { "" }, method.name);
        match &method.reply {
            Some(reply) if reply == name => Some(format!("The reply to {wire}.")),
            _ if method.params != name => None,
            Some(reply) => Some(format!("The params of {wire}, which is answered with [`{reply}`].")),
            None => Some(format!("The params of {wire}.")),
        }
    };
    methods.iter().filter_map(line).map(|line| format!("    /// {line}\n")).collect()
}

fn record(name: &str, fields: &[Field], methods: &[Method], is_built: bool) -> String {
    let mut text = braces(&lines(fields, |field| {
        let presence = match field.required {
            true if tables::has_harmless_default(name, &snake_case(&field.wire), &field.rust_type) => "Defaulted",
            true => "Required",
            false => "Optional",
        };
        format!("{}: {} = {:?} {presence},", field_name(&field.wire), field.rust_type, field.wire)
    }));
    let is_secret = |field: &&Field| tables::is_secret(name, &field.wire, &snake_case(&field.wire), &field.rust_type);
    let secrets: Vec<_> = fields.iter().filter(is_secret).map(|field| format!("{:?}", field.wire)).collect();
    if !secrets.is_empty() {
        text += &format!("\n    secrets({})", secrets.join(", "));
    }
    if methods.iter().any(|method| method.params == name && method.params_optional) {
        assert!(fields.iter().all(|field| !field.required), "{name} may be null, yet has required fields");
        text += "\n    null_when_empty(true)";
    }
    if is_built {
        let mut required: Vec<_> = fields.iter().filter(|field| field.required).collect();
        required.sort_by_key(|field| snake_case(&field.wire));
        let argument = |field: &Field| match field.rust_type.as_str() {
            text @ ("String" | "PathBuf") => format!("{}: impl Into<{text}>", field_name(&field.wire)),
            other => format!("{}: {other}", field_name(&field.wire)),
        };
        text += &format!("\n    new({})", required.into_iter().map(argument).collect::<Vec<_>>().join(", "));
    }
    text
}

fn field_name(wire: &str) -> String {
    match snake_case(wire).as_str() {
        keyword @ ("async" | "type") => format!("r#{keyword}"),
        // Every struct has an `extra` of our own.
        "extra" => "extra_data".to_owned(),
        name => name.to_owned(),
    }
}

fn messages(model: &Model<'_>, methods: &[Method], kind: Kind, name: &str, doc: &str) -> String {
    let variants = lines(methods.iter().filter(|method| method.kind == kind), |method| {
        let is_shared = methods.iter().filter(|other| other.params == method.params).count() > 1;
        let stem = method.params.strip_suffix("Notification").or(method.params.strip_suffix("Params"));
        let variant = stem.filter(|_| !is_shared).map_or_else(|| variant_name(&method.name), str::to_owned);
        let shape = &model.types[&method.params].shape;
        let (thread, turn) = (id_expression(shape, "thread"), id_expression(shape, "turn"));
        format!("{variant}({}) = {:?}, {thread}, {turn};", method.params, method.name)
    });
    format!("messages! {{\n    /// {doc}\n    {name} |p| {}\n}}\n", braces(&variants))
}

/// How to get the id of a `thread` or `turn` from the params `p`.
fn id_expression(params: &Shape, owner: &str) -> String {
    // Params that are a union have these methods written by hand.
    let Shape::Record(fields) = params else { return format!("p.{owner}_id()") };
    let has = |wire: &str| fields.iter().any(|field| field.wire == wire);
    if has(&format!("{owner}Id")) {
        format!("p.{owner}_id.as_id()")
    } else if has(owner) {
        format!("p.{owner}.id.as_id()")
    } else if owner == "thread" && has("conversationId") {
        "p.conversation_id.as_id()".to_owned()
    } else {
        "None".to_owned()
    }
}

fn lines<T>(entries: impl IntoIterator<Item = T>, line: impl Fn(T) -> String) -> String {
    entries.into_iter().map(|entry| format!("        {}\n", line(entry))).collect()
}

fn braces(lines: &str) -> String {
    if lines.is_empty() { "{}".to_owned() } else { format!("{{\n{lines}    }}") }
}
