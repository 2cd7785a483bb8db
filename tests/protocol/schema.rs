//! Asks a real Codex for its schema.

use std::fs;
use std::process::Command;

use codex_agent::testing::install_codex;
use serde_json::{Map, Value};

use crate::tables::{self, look_up};

#[derive(PartialEq)]
pub(crate) enum Api {
    Stable,
    Experimental,
}

/// The schema's definitions, by name. With no `version`, they are those of the Codex under test.
pub(crate) fn of_codex(version: Option<&str>, api: Api) -> Map<String, Value> {
    let scratch = tempfile::tempdir().unwrap();
    let output = Command::new(install_codex(version).unwrap())
        .args(["app-server", "generate-json-schema", "--out"])
        .arg(scratch.path())
        .args((api == Api::Experimental).then_some("--experimental"))
        .env("CODEX_HOME", scratch.path())
        .output()
        .unwrap();
    assert!(output.status.success(), "Codex wrote no schema: {}", String::from_utf8_lossy(&output.stderr));
    let bundle = fs::read(scratch.path().join("codex_app_server_protocol.schemas.json")).unwrap();
    definitions(&serde_json::from_slice(&bundle).unwrap())
}

/// The definitions of a schema bundle, with those of its `v2` namespace among them.
fn definitions(bundle: &Value) -> Map<String, Value> {
    let mut all = bundle["definitions"].as_object().expect("the bundle has no definitions").clone();
    let Some(Value::Object(v2)) = all.remove("v2") else { panic!("the bundle has no v2 namespace") };
    for (name, schema) in v2 {
        let differs = all.get(&name).is_some_and(|other| *other != schema);
        assert!(!differs || look_up(tables::ALIASES, &name).is_some(), "two definitions are called {name}");
        all.insert(name, schema);
    }
    all
}
