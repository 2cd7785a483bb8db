//! The generator of `src/protocol/generated`, and the tests of what it generates.
//!
//! To move to a new Codex, change `PINNED_VERSION` and run
//! `UPDATE_PROTOCOL=1 cargo test --all-features --test protocol`. What the schema doesn't say is in `tables.rs`.

mod decoding;
mod emit;
mod encoding;
mod methods;
mod model;
mod samples;
mod schema;
mod tables;

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use codex_agent::testing::PINNED_VERSION;
use serde_json::{Value, json};

use model::Model;
use schema::Api;

#[test]
fn the_checked_in_types_are_what_the_pinned_codex_generates() {
    let stable = schema::of_codex(Some(PINNED_VERSION), Api::Stable);
    let experimental = schema::of_codex(Some(PINNED_VERSION), Api::Experimental);
    let methods = methods::select(&stable, &experimental);
    let mut model = Model::new(&experimental);
    methods::reach(&methods, &mut model);
    let generated = emit::files(&model, &methods);

    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("src/protocol/generated");
    if std::env::var_os("UPDATE_PROTOCOL").is_some() {
        read_folder(&folder).keys().for_each(|name| fs::remove_file(folder.join(name)).unwrap());
        generated.iter().for_each(|(name, text)| fs::write(folder.join(name), text).unwrap());
    }
    let checked_in = read_folder(&folder);
    for name in generated.keys().chain(checked_in.keys()) {
        let is_current = generated.get(name) == checked_in.get(name);
        assert!(is_current, "{name} is out of date: run this test with UPDATE_PROTOCOL=1");
    }
}

fn read_folder(folder: &Path) -> BTreeMap<String, String> {
    let read = |entry: fs::DirEntry| {
        // Git may check the files out with CRLF.
        (entry.file_name().into_string().unwrap(), fs::read_to_string(entry.path()).unwrap().replace("\r\n", "\n"))
    };
    fs::read_dir(folder).unwrap().map(Result::unwrap).map(read).collect()
}

#[test]
fn the_generator_stops_at_a_shape_that_it_does_not_know() {
    let with_field = |field: Value| json!({"type": "object", "properties": {"field": field}});
    for shape in [
        with_field(json!({"type": "string", "not": {"enum": ["a"]}})),
        with_field(json!({"type": ["string", "integer"]})),
        with_field(json!({"type": "array", "items": [{"type": "string"}, {"type": "integer"}]})),
        with_field(with_field(json!({"type": "string"}))),
        json!({"anyOf": [{"type": "string"}, {"type": "string", "minLength": 2}]}),
        json!({"type": "integer"}),
    ] {
        let definitions = [("Novel".to_owned(), shape)].into_iter().collect();
        let panic = std::panic::catch_unwind(|| Model::new(&definitions).reach("Novel")).unwrap_err();
        let message = panic.downcast_ref::<String>().unwrap();
        assert!(message.starts_with("Novel") && message.contains("doesn't know"), "{message}");
    }
}
