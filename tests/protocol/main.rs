//! The generator of `src/protocol/generated`.

mod emit;
mod methods;
mod model;
mod tables;

use std::fs;
use std::path::Path;

#[test]
fn the_checked_in_types_are_what_the_pinned_codex_generates() {
    let base = std::env::var("CODEX_SCHEMA").expect("set CODEX_SCHEMA");
    let read = |suffix: &str| {
        let text = fs::read_to_string(format!("{base}{suffix}/codex_app_server_protocol.schemas.json")).unwrap();
        methods::definitions(&serde_json::from_str(&text).unwrap())
    };
    let (stable, experimental) = (read(""), read("-x"));
    let methods = methods::select(&stable, &experimental);
    let mut model = model::Model::new(&experimental);
    methods::reach(&methods, &mut model);
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("src/protocol/generated");
    for (name, text) in emit::files(&model, &methods) {
        if std::env::var_os("UPDATE_PROTOCOL").is_some() {
            fs::write(folder.join(&name), &text).unwrap();
        }
        assert!(fs::read_to_string(folder.join(&name)).unwrap() == text, "{name} is out of date");
    }
}
