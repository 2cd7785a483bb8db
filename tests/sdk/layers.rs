//! The shape of the source, as CONTRIBUTING.md describes it.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::{Path, PathBuf},
};

const HANDLES: [&str; 3] = ["client", "session", "run"];

fn source() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("src")
}

/// The code of a file or of a folder's files, without comments and unit tests.
fn code_of(path: &Path) -> String {
    if path.is_dir() {
        let entries = fs::read_dir(path).unwrap().map(|entry| entry.unwrap().path());
        return entries
            .filter(|path| path.file_stem().is_none_or(|name| name != "tests"))
            .map(|path| code_of(&path))
            .collect();
    }
    let text = fs::read_to_string(path).unwrap();
    let lines = text.split("#[cfg(test)]\nmod tests {").next().unwrap().lines();
    lines.filter(|line| !line.trim_start().starts_with("//")).flat_map(|line| [line, "\n"]).collect()
}

/// The first name of each path in `a::b` or in `{a::{b, c}, d}`.
fn first_names(paths: &str) -> Vec<&str> {
    let name_at =
        |at: usize| paths[at..].trim_start().split(|c: char| !c.is_alphanumeric() && c != '_').next().unwrap();
    if !paths.starts_with('{') {
        return vec![name_at(0)];
    }
    let (mut names, mut depth) = (Vec::new(), 0);
    for (at, c) in paths.char_indices() {
        depth += i32::from(c == '{') - i32::from(c == '}');
        match (depth, c) {
            (0, _) => break,
            (1, '{' | ',') => names.push(name_at(at + 1)),
            _ => {}
        }
    }
    names
}

/// Which top-level modules each one imports. A name from the root counts for the module that defines it.
fn imports() -> BTreeMap<String, BTreeSet<String>> {
    let root = code_of(&source().join("lib.rs"));
    let mut homes = BTreeMap::new();
    for (module, names) in root.split("pub use ").skip(1).filter_map(|path| path.split_once("::")) {
        homes.extend(first_names(names).into_iter().map(|name| (name, module)));
    }
    let modules = fs::read_dir(source()).unwrap().map(|entry| entry.unwrap().path());
    let imports_of = |path: PathBuf| {
        // In a module of one file, `super` is the root too.
        let code = if path.is_dir() { code_of(&path) } else { code_of(&path).replace("super::", "crate::") };
        let names = code.match_indices("crate::").flat_map(|(at, root)| first_names(&code[at + root.len()..]));
        let imported = names.map(|name| homes.get(name).unwrap_or(&name).to_string()).collect();
        (path.file_stem().unwrap().to_str().unwrap().to_owned(), imported)
    };
    modules.map(imports_of).collect()
}

#[test]
fn no_two_modules_import_each_other_except_the_handles_and_the_error() {
    let imports = imports();
    assert!(imports["driver"].contains("engine") && imports["engine"].contains("options"), "{imports:#?}");
    let is_excused = |pair: [&str; 2]| pair.contains(&"error") || pair.iter().all(|module| HANDLES.contains(module));
    let pairs = imports.iter().flat_map(|(one, others)| others.iter().map(move |other| [one.as_str(), other]));
    let mutual = pairs.filter(|[one, other]| one < other && imports.get(*other).is_some_and(|it| it.contains(*one)));
    assert_eq!(Vec::from_iter(mutual.filter(|pair| !is_excused(*pair))), [[""; 2]; 0]);
}

#[test]
fn the_engine_has_no_runtime_channel_lock_clock_or_tracing() {
    let code = code_of(&source().join("engine"));
    for word in ["tokio", "futures", "tracing", "Mutex", "mpsc", "Instant::now", "async ", "fs::", "dyn Policy"] {
        assert!(!code.contains(word), "the engine uses `{word}`");
    }
}
