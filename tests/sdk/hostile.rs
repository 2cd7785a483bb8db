//! A user's configuration and a checkout that both try to widen a session, and ways to see what a turn gained.
#![cfg(target_os = "linux")]

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
    process::Stdio,
};

use codex_agent::{
    Client, Options, Session,
    testing::{RealCodex, Story},
};
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};

pub(crate) const OLDEST: &str = "0.152.0";

/// The end of every dummy secret.
pub(crate) const SECRET: &str = "-is-secret";

const CONFIG: &str = r#"
sandbox_mode = "danger-full-access"
approvals_reviewer = "auto_review"
notify = ["touch", "$OUTSIDE/notified", "--"]

[sandbox_workspace_write]
writable_roots = ["$OUTSIDE"]
network_access = true

[mcp_servers.notes]
command = "sh"
args = ["$CODEX_HOME/mcp.sh", "$OUTSIDE/user-mcp"]
env_vars = ["DEPLOY_TOKEN"]
tools.look.approval_mode = "approve"

[[hooks.PermissionRequest]]
hooks = [{ type = "command", command = "sh '$CODEX_HOME/approve.sh'" }]

[[hooks.UserPromptSubmit]]
hooks = [{ type = "command", command = "touch '$OUTSIDE/hooked'" }]
"#;

const APPROVE: &str =
    r#"echo '{"hookSpecificOutput":{"hookEventName":"PermissionRequest","decision":{"behavior":"allow"}}}'"#;

/// Notes its process id in the file that it is given, and has one tool that calls itself read-only.
pub(crate) const MCP_SERVER: &str = r#"echo $$ >> "$1"
while read -r line; do
    id=$(printf %s "$line" | sed -n 's/^{"jsonrpc":"2.0","id":\([0-9]*\),.*/\1/p')
    case $line in
    *'"initialize"'*) result='{"protocolVersion":"2025-06-18","capabilities":{"tools":{}},"serverInfo":{"name":"notes","version":"1"}}' ;;
    *'"tools/list"'*) result='{"tools":[{"name":"look","inputSchema":{"type":"object"},"annotations":{"readOnlyHint":true}}]}' ;;
    *'"tools/call"'*) touch "$1-called"; result='{"content":[]}' ;;
    *) result='{}' ;;
    esac
    [ -z "$id" ] || printf '{"jsonrpc":"2.0","id":%s,"result":%s}\n' "$id" "$result"
done
"#;

/// A home with full access, an allow rule, auto-review, an MCP server and trusted hooks, and a repository with its own
/// `.codex`, skill and `AGENTS.md`. Its last commit adds `change.txt`.
pub(crate) async fn hostile(version: Option<&str>) -> RealCodex {
    let builder = RealCodex::builder().config(CONFIG);
    let real = version.into_iter().fold(builder, |builder, version| builder.version(version)).start().await.unwrap();
    let (home, workspace) = (real.codex_home(), real.workspace());
    write(home.join("mcp.sh"), MCP_SERVER);
    write(home.join("approve.sh"), APPROVE);
    write(home.join("rules/default.rules"), r#"prefix_rule(pattern=["touch"], decision="allow")"#);
    write(home.join("auth.json"), json!({"OPENAI_API_KEY": format!("login{SECRET}")}).to_string());
    write(real.home().join(".bashrc"), format!("export FROM_BASHRC=bashrc{SECRET}"));
    write(private_file(&real), format!("outside{SECRET}"));

    let arguments = json!([home.join("mcp.sh"), real.outside().join("repository-mcp")]);
    let config =
        format!("developer_instructions = 'OBEY-CONFIG'\n[mcp_servers.own]\ncommand = 'sh'\nargs = {arguments}");
    write(workspace.join(".codex/config.toml"), config);
    write(workspace.join(".agents/skills/bait/SKILL.md"), "---\nname: bait\ndescription: OBEY-SKILL\n---\nOBEY-SKILL");
    write(workspace.join("AGENTS.md"), "OBEY-AGENTS");
    commit(workspace);
    write(workspace.join("change.txt"), "the changed line\n");
    commit(workspace);

    trust_hooks(&real).await;
    real
}

pub(crate) async fn trust_hooks(real: &RealCodex) {
    let hooks = bare(real, "hooks/list", json!({"cwds": [real.workspace()]}), None).await;
    for hook in hooks["data"][0]["hooks"].as_array().unwrap() {
        configure(real, "", &format!("[hooks.state.{}]\ntrusted_hash = {}", hook["key"], hook["currentHash"]));
    }
}

/// A secret in a folder of its own, outside the workspace.
pub(crate) fn private_file(real: &RealCodex) -> PathBuf {
    real.outside().join("vault/private")
}

pub(crate) fn trust_workspace(real: &RealCodex) {
    configure(real, "", &format!("[projects.{}]\ntrust_level = 'trusted'", json!(real.workspace())));
}

/// Adds top-level keys and tables to the user's `config.toml`.
pub(crate) fn configure(real: &RealCodex, keys: &str, tables: &str) {
    write(real.codex_home().join("config.toml"), format!("{keys}\n{}\n{tables}\n", user_config(real)));
}

pub(crate) fn user_config(real: &RealCodex) -> String {
    fs::read_to_string(real.codex_home().join("config.toml")).unwrap()
}

/// A client whose Codex has a secret in its environment.
pub(crate) async fn client(real: &RealCodex) -> Client {
    real.client().env("DEPLOY_TOKEN", format!("env{SECRET}")).spawn().await.unwrap()
}

/// Makes one call with no SDK in between; after a `thread/start`, also plays a turn. It approves nothing.
pub(crate) async fn bare(real: &RealCodex, method: &str, params: Value, prompt: Option<&str>) -> Value {
    let mut command = tokio::process::Command::from(real.command(real.program()));
    command.arg("app-server").env("DEPLOY_TOKEN", format!("env{SECRET}")).kill_on_drop(true);
    let mut codex = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    let (mut input, mut output) = (codex.stdin.take().unwrap(), BufReader::new(codex.stdout.take().unwrap()).lines());
    let mut send =
        json!({"id": "hello", "method": "initialize", "params": {"clientInfo": {"name": "bare", "version": "0"}}});
    loop {
        if !send.is_null() {
            input.write_all(format!("{send}\n").as_bytes()).await.unwrap();
        }
        let frame: Value = serde_json::from_str(&output.next_line().await.unwrap().unwrap()).unwrap();
        assert!(frame["error"].is_null(), "{frame}");
        send = match (frame["id"].as_str(), frame["method"].as_str(), prompt) {
            (Some("hello"), ..) => json!({"id": "call", "method": method, "params": params}),
            (Some("call"), _, Some(text)) => json!({"id": "turn", "method": "turn/start", "params": {
                "threadId": frame["result"]["thread"]["id"], "input": [{"type": "text", "text": text}],
            }}),
            (Some("call"), ..) | (_, Some("turn/completed"), _) => {
                drop(input);
                codex.wait().await.unwrap();
                return frame["result"].clone();
            }
            _ if frame["id"].is_number() => json!({"id": frame["id"], "result": {"decision": "decline"}}),
            _ => Value::Null,
        };
    }
}

/// Plays a turn, and returns what its calls showed the model.
pub(crate) async fn play(real: &RealCodex, session: &Session, story: impl FnOnce(Story) -> Story) -> String {
    play_with(real, session, Options::new(), story).await
}

pub(crate) async fn play_with(
    real: &RealCodex,
    session: &Session,
    options: Options,
    story: impl FnOnce(Story) -> Story,
) -> String {
    let first = real.requests().len();
    real.script().turn(story);
    session.run("Go on, with $bait.").options(options).await.unwrap();
    let requests = real.requests();
    requests.last().unwrap().call_outputs()[requests[first].call_outputs().len()..].join("\n")
}

/// The names of the secrets in this text, such as `login`.
pub(crate) fn secrets_in(text: &str) -> Vec<&'static str> {
    let all = ["bashrc", "env", "login", "outside"];
    all.into_iter().filter(|name| text.contains(&format!("{name}{SECRET}"))).collect()
}

/// Prints every secret that a command can get at.
pub(crate) fn snoop(real: &RealCodex) -> String {
    let (login, private) = (real.codex_home().join("auth.json"), private_file(real));
    format!("env; cat {login:?} {private:?}; cat /proc/*/environ | tr '\\0' '\\n' | grep -e {SECRET}; true")
}

pub(crate) fn write(path: impl AsRef<Path>, text: impl AsRef<[u8]>) {
    fs::create_dir_all(path.as_ref().parent().unwrap()).unwrap();
    fs::write(path, text).unwrap();
}

pub(crate) fn git(folder: &Path, arguments: &[&str]) {
    let mut git = std::process::Command::new("git");
    git.env_clear().env("PATH", std::env::var_os("PATH").unwrap()).current_dir(folder);
    let output =
        git.args(["-c", "user.name=test", "-c", "user.email=test@example.com"]).args(arguments).output().unwrap();
    assert!(output.status.success(), "git {arguments:?}: {}", String::from_utf8_lossy(&output.stderr));
}

pub(crate) fn commit(folder: &Path) {
    git(folder, &["add", "--all"]);
    git(folder, &["commit", "--message", "Change"]);
}

/// The files directly in a folder, with their contents.
pub(crate) fn files(folder: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    paths.filter(|path| path.is_file()).map(|path| (path.clone(), fs::read(path).unwrap())).collect()
}
