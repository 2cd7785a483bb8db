//! This package's examples, as programs that tests run.

use std::path::PathBuf;

use serde_json::Value;
use tokio::process::Command;

/// Builds an example, unless it is fresh, and returns its program. Cargo tells tests only where binaries are.
pub(crate) async fn example(name: &str) -> PathBuf {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["build", "--all-features", "--message-format=json", "--example", name]);
    // Build scripts watch these, so passing on the ones that Cargo set for this test would rebuild dependencies.
    for (name, _) in
        std::env::vars().filter(|(name, _)| name.starts_with("CARGO_PKG_") || name.starts_with("CARGO_MANIFEST_"))
    {
        cargo.env_remove(name);
    }
    let output = cargo.current_dir(env!("CARGO_MANIFEST_DIR")).output().await.unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let messages = serde_json::Deserializer::from_slice(&output.stdout).into_iter::<Value>();
    messages.filter_map(|message| message.unwrap()["executable"].as_str().map(PathBuf::from)).last().unwrap()
}
