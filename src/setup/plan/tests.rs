//! Plans for the systems that the tests can't run on.

use std::path::Path;

use super::*;
use crate::{
    ErrorKind, Sandbox, Version,
    protocol::WindowsSandboxReadiness,
    setup::{
        codex::System,
        look::{Checkout, Git},
    },
};

const OCCASION: Occasion = Occasion { has_policy: false, is_new_thread: true, random: 0 };

fn facts(system: System, codex_home: &str, hidden: &[&str]) -> Facts {
    let mut facts = Facts { system, version: Version::new(0, 177, 4), is_spawned: true, ..Facts::default() };
    facts.files.codex_home = codex_home.into();
    facts.files.hidden = hidden.iter().chain([&codex_home]).map(PathBuf::from).collect();
    facts
}

fn isolated_on_macos(cwd: &str, git: [&str; 2]) -> (Settings, Facts) {
    let mut facts = facts(System::MacOs, "/Users/u/.codex", &["/Users/u/.ssh"]);
    facts.checkout = Some(Checkout {
        cwd: cwd.into(),
        folders: vec![cwd.into()],
        programs: vec!["/Library/Developer/CommandLineTools".into()],
        git: Some(Git { program: git[0].into(), physical: git[1].into() }),
        path: "/usr/bin".into(),
        ..Checkout::default()
    });
    (Settings { setup: Mode::Isolated, ..Settings::new(cwd.into()) }, facts)
}

fn filesystem(plan: &Plan) -> Value {
    plan.profile.as_ref().unwrap().filesystem().into()
}

#[test]
fn on_macos_an_isolated_session_gets_the_developer_tools_git_and_loses_the_temporary_folders() {
    let git = "/Library/Developer/CommandLineTools/usr/bin/git";
    let (settings, mut facts) = isolated_on_macos("/private/tmp/checkout", [git, git]);
    let planned = plan(&settings, &facts, OCCASION).unwrap();
    let expected = json!({
        ":minimal": "read", "/private/tmp/checkout": "read", "/Library/Developer/CommandLineTools": "read",
        "/private/tmp": "deny", "/private/var/tmp": "deny", "/codex-agent/nothing": "deny",
    });
    assert_eq!(filesystem(&planned), expected);
    let variable = |name| &planned.config[&format!("shell_environment_policy.set.{name}")];
    assert_eq!(variable("PATH"), "/Library/Developer/CommandLineTools/usr/bin:/usr/bin");
    assert_eq!(variable("GIT_CONFIG_GLOBAL"), "/dev/null");

    facts.version = Version::new(0, 155, 1);
    assert_eq!(plan(&settings, &facts, OCCASION).err().unwrap().kind(), ErrorKind::Unsupported);
}

#[test]
fn on_macos_homebrew_s_git_brings_its_libraries_and_not_its_services_data() {
    let (settings, facts) =
        isolated_on_macos("/Users/u/x", ["/opt/homebrew/bin/git", "/opt/homebrew/Cellar/git/2/bin/git"]);
    let profile = plan(&settings, &facts, OCCASION).unwrap().profile.unwrap();
    let paths = ["/opt/homebrew/opt/pcre2", "/opt/homebrew/var/postgres", "/Users/u/x/a", "/Users/u/y", "/private/tmp"];
    assert_eq!(paths.map(|path| profile.can_read(Path::new(path))), [true, false, true, false, false]);
}

#[test]
fn on_windows_the_default_set_up_needs_a_sandbox_that_can_hide_files() {
    let mut settings = Settings::new("C:/project".into());
    let mut facts = facts(System::Windows, "C:/Users/u/.codex", &["C:/Users/u/.ssh"]);
    let unfit = [
        (WindowsSandboxReadiness::NotConfigured, None, "has not been set up"),
        (WindowsSandboxReadiness::UpdateRequired, Some("elevated"), "set up again"),
        (WindowsSandboxReadiness::Ready, Some("unelevated"), "can't hide files"),
    ];
    for (readiness, mode, words) in unfit {
        (facts.windows_sandbox, facts.config.windows.sandbox) = (Some(readiness), mode.map(str::to_owned));
        let error = plan(&settings, &facts, OCCASION).err().unwrap();
        assert!(error.kind() == ErrorKind::Sandbox && error.to_string().contains(words), "{error}");
    }
    facts.config.windows.sandbox = Some("elevated".into());
    let expected = json!({":root": "read", "C:/Users/u/.codex": "deny", "C:/Users/u/.ssh": "deny"});
    assert_eq!(filesystem(&plan(&settings, &facts, OCCASION).unwrap()), expected);

    facts.windows_sandbox = Some(WindowsSandboxReadiness::NotConfigured);
    settings.options.sandbox = Some(Sandbox::FullAccess);
    assert_eq!(filesystem(&plan(&settings, &facts, OCCASION).unwrap()), json!({":root": "read"}));
}

#[test]
fn a_folder_above_a_hidden_path_is_pinned_and_none_inside_a_git_folder_becomes_writable() {
    let facts = facts(System::Linux, "/h/.codex", &["/w/a/b/key", "/w/sub/.git/modules/m/config", "/x/y/key"]);
    let profile = plan(&Settings::new("/w".into()), &facts, OCCASION).unwrap().profile.unwrap();
    let pins = profile.pins(System::Linux, &["/w".into()].into());
    assert_eq!(pins, ["/w/a", "/w/a/b", "/w/sub"].map(PathBuf::from).into());
}
