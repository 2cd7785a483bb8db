//! Runs a command under the session's real profile, to see that git runs and that the outside is out of reach.
//!
//! The sandboxes of macOS and Windows can't be tested where this crate is made, and no reply shows a rule that is
//! ignored. So each client sees it work once.

use std::{
    env, fs,
    path::{Path, PathBuf},
    process::{Output, Stdio},
    time::Duration,
};

use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::{process::Command, time::timeout};

use super::broken_sandbox;
use crate::{
    Result,
    policy::printable,
    setup::{Codex, codex::System, look::Facts, plan::Profile, unblock, unsafe_here, unsupported},
};

const LIMIT: Duration = Duration::from_secs(60);

/// The name of a file that must not be read, and its text. Then the name of one that must not be made.
const BAIT: &str = "codex-agent-bait";
const WRITTEN: &str = "written";
const RAN: &str = "codex-agent-ran";

pub(in crate::setup) async fn prove(codex: &dyn Codex, facts: &Facts, profile: &Profile, cwd: &Path) -> Result<()> {
    let is_needed = facts.checkout.is_some() || (facts.system == System::Windows && profile.hides_anything());
    match &facts.host.program {
        Some(program) if is_needed => {
            let program = facts.checkout.as_ref().and_then(|checkout| checkout.codex.as_ref()).unwrap_or(program);
            codex.known().proof.get_or_try_init(|| try_profile(program, facts, profile, cwd)).await.copied()
        }
        None if facts.checkout.is_some() && facts.system == System::MacOs && codex.is_remote() => Err(unsupported(
            "on macOS a session is isolated only by a client that started Codex, and can see its sandbox work",
        )),
        _ => Ok(()),
    }
}

async fn try_profile(program: &Path, facts: &Facts, profile: &Profile, cwd: &Path) -> Result<()> {
    let places = [facts.files.codex_home.clone(), "/tmp".into(), "/var/tmp".into()];
    let physical = unblock(move || Ok(places.map(|place| dunce::canonicalize(&place).unwrap_or(place)))).await?;
    let outside: Vec<_> = physical.into_iter().filter(|place| !profile.can_read(place)).collect();
    let baits = unblock(move || Ok(outside.iter().filter_map(|place| lay_bait(place)).collect::<Vec<_>>())).await?;

    let mut command = Command::new(program);
    let rules = format!("permissions.{}.filesystem={}", profile.name, as_toml(&profile.filesystem().into()));
    command.args(["sandbox", "-P", &profile.name, "-c", &rules, "-C"]).arg(cwd).arg("--");
    let folders = baits.iter().map(|bait| bait.path().to_owned()).collect();
    if facts.system == System::Windows {
        command.args(windows_command(folders));
    } else {
        let git = facts.checkout.as_ref().and_then(|checkout| checkout.git.as_ref());
        // On Linux the usual git serves if the one that comes first on `PATH` is out of reach.
        let first = git.and_then(|git| git.program.parent()).filter(|_| facts.system == System::MacOs);
        let path = first.into_iter().map(|folder| format!("{}:", folder.display()));
        let path: String = path.chain(facts.checkout.iter().map(|checkout| checkout.path.clone())).collect();
        command.env_clear().env("PATH", path).env("GIT_CONFIG_GLOBAL", "/dev/null").env("GIT_CONFIG_NOSYSTEM", "1");
        command.envs(facts.host.variable("HOME").map(|home| ("HOME", home)));
        command.args(unix_command(git.is_some(), folders));
    }
    command.env("CODEX_HOME", &facts.files.codex_home).current_dir(env::temp_dir());
    let output = match timeout(LIMIT, command.stdin(Stdio::null()).kill_on_drop(true).output()).await {
        Ok(Ok(output)) => output,
        Ok(Err(error)) => {
            return Err(broken_sandbox(&format!("`codex sandbox` did not start: {error}")).with_source(error));
        }
        Err(_) => return Err(broken_sandbox("`codex sandbox` did not end")),
    };
    unblock(move || judge(&output, &baits)).await
}

/// Makes a folder with a file for the command to try to read. A place that this process can't write to needs none.
fn lay_bait(place: &Path) -> Option<TempDir> {
    let folder = TempDir::with_prefix_in("codex-agent-", place).ok()?;
    fs::write(folder.path().join(BAIT), BAIT).ok().map(|()| folder)
}

fn unix_command(has_git: bool, folders: Vec<PathBuf>) -> Vec<PathBuf> {
    let attempts = format!(r#"for it; do cat "$it/{BAIT}"; echo > "$it/{WRITTEN}"; done 2>/dev/null; echo {RAN}"#);
    let script = if has_git { format!("{attempts}; cd / && git --version") } else { attempts };
    ["/bin/sh", "-c", &script, "proof"].map(PathBuf::from).into_iter().chain(folders).collect()
}

fn windows_command(folders: Vec<PathBuf>) -> Vec<PathBuf> {
    let reads = folders.iter().flat_map(|folder| ["type".into(), folder.join(BAIT), "&".into()]);
    ["cmd.exe", "/d", "/c"].map(PathBuf::from).into_iter().chain(reads).chain(["echo".into(), RAN.into()]).collect()
}

fn judge(output: &Output, baits: &[TempDir]) -> Result<()> {
    let (stdout, stderr) = (String::from_utf8_lossy(&output.stdout), String::from_utf8_lossy(&output.stderr));
    let escape = |what| unsafe_here(format!("Codex's sandbox let a command {what}; upgrade Codex, or use a container"));
    if stdout.contains(BAIT) {
        Err(escape("read a file that the session's profile hides"))
    } else if baits.iter().any(|bait| bait.path().join(WRITTEN).exists()) {
        Err(escape("write outside the session's folders"))
    } else if !stdout.contains(RAN) {
        Err(broken_sandbox(stderr.trim()))
    } else if !output.status.success() {
        Err(unsafe_here(format!(
            "git does not run in an isolated session ({}); open the folder that it is installed in with `readable`",
            printable(stderr.trim())
        )))
    } else {
        Ok(())
    }
}

/// JSON's strings and numbers are valid in TOML too.
fn as_toml(value: &Value) -> String {
    let Value::Object(table) = value else { return value.to_string() };
    let members: Vec<_> = table.iter().map(|(key, value)| format!("{}={}", json!(key), as_toml(value))).collect();
    format!("{{{}}}", members.join(","))
}
