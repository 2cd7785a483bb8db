//! Runs a test in a process of its own, for variables, limits and mounts that other tests must not share.
#![cfg(target_os = "linux")]

use std::{
    env, fs,
    path::{Path, PathBuf},
    process::Command,
    thread,
};

const IS_COPY: &str = "CODEX_AGENT_TEST_IS_COPY";

/// Lets any user mount file systems that only the test sees.
pub(crate) const OWN_MOUNTS: &[&str] = &["unshare", "--map-root-user", "--mount", "sh", "-ec", OWN_TMP];

/// Codex keeps a folder in `/tmp` for each user, and takes the test for root, whose folder may be the real root's.
const OWN_TMP: &str = r#"
case " $0 $CODEX_AGENT_TEST_CACHE $TMPDIR" in *" /tmp/"*) ;; *) mount -t tmpfs own /tmp ;; esac
exec "$0" "$@""#;

/// Runs the current test again in a copy of this program, behind `wrapper` and with these variables. Returns true once
/// that has passed, and false in the copy, which goes on to do the test's work.
pub(crate) fn passed_in_copy(wrapper: &[&str], variables: &[(&str, &str)]) -> bool {
    if env::var_os(IS_COPY).is_some() {
        return false;
    }
    let mut copy = Command::new("env");
    copy.args(wrapper).arg(env::current_exe().unwrap()).args(["--exact", thread::current().name().unwrap()]);
    let output = copy.env(IS_COPY, "1").envs(variables.iter().copied()).output().unwrap();
    let report = String::from_utf8_lossy(&output.stdout);
    assert!(report.contains("1 passed"), "{report}{}", String::from_utf8_lossy(&output.stderr));
    true
}

/// Runs a line of shell in a folder.
#[track_caller]
pub(crate) fn shell(folder: &Path, line: &str) {
    let output = Command::new("sh").args(["-ec", line]).current_dir(folder).output().unwrap();
    assert!(output.status.success(), "{line}: {}", String::from_utf8_lossy(&output.stderr));
}

/// A small disk in the place of a Codex home, with the same configuration. It needs [`OWN_MOUNTS`].
pub(crate) struct SmallDisk(PathBuf);

impl SmallDisk {
    /// Takes all the room that is left, when run in the home.
    pub(crate) const FILL: &str = "! cat /dev/zero > filler";

    pub(crate) fn over(home: &Path) -> Self {
        let config = fs::read(home.join("config.toml")).unwrap();
        shell(home, r#"mount -t tmpfs -o size=24m small "$PWD""#);
        fs::write(home.join("config.toml"), config).unwrap();
        Self(home.to_owned())
    }
}

impl Drop for SmallDisk {
    fn drop(&mut self) {
        _ = Command::new("umount").arg("--lazy").arg(&self.0).status();
    }
}
