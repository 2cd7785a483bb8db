//! A process group, led by a watchdog that ends the tree if the host can't.

use std::{env, io, process::Stdio};

use rustix::process::{Pid, Signal, kill_process_group};
use tokio::process::{Child, Command};

#[cfg(target_os = "linux")]
use super::linux::{Mark, enlarge_pipe};

/// The watchdog's input ends when the host dies, however it dies. `PR_SET_PDEATHSIG` would reach only Codex, and fires
/// as soon as the thread that spawned it exits.
///
/// Codex sees the end of its own input at the same moment, and gets a second to leave in good order. Then every process
/// that has the mark `$1` is killed (Linux only), and last the group.
const WATCHDOG: &str = r#"
trap '' HUP INT TERM
read -r _
sleep 1
[ -n "$1" ] && for _ in 1 2 3; do
    for limits in $(grep -ls "^Max file locks  *$1 " /proc/[0-9]*/limits); do
        process=${limits%/*}
        grep -qs "^Max file locks  *$1 " "$limits" && kill -s KILL "${process##*/}"
    done
done
kill -s KILL 0
"#;

pub(in crate::transport) struct Tree {
    /// Until it is reaped, its id, which is also the group's, can't pass to another process.
    watchdog: Child,
    #[cfg(target_os = "linux")]
    mark: Mark,
}

impl Tree {
    pub(in crate::transport) fn spawn(mut command: Command) -> io::Result<(Child, Self)> {
        let mut watchdog = Command::new("/bin/sh");
        watchdog.args(["-c", WATCHDOG, "codex-agent-watchdog"]).current_dir("/").process_group(0);
        watchdog.env_clear().envs(env::var_os("PATH").map(|path| ("PATH", path)));
        watchdog.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());

        #[cfg(target_os = "linux")]
        let mark = Mark::random();
        #[cfg(target_os = "linux")]
        {
            mark.put_on(&mut command);
            // If the host is itself in a marked tree, the watchdog must outlive the killing of that one.
            Mark::random().put_on(watchdog.arg(mark.to_string()));
        }

        let tree = Self {
            watchdog: watchdog.spawn().map_err(|error| match error.kind() {
                io::ErrorKind::NotFound => io::Error::other(format!("/bin/sh is needed too: {error}")),
                _ => error,
            })?,
            #[cfg(target_os = "linux")]
            mark,
        };
        let child = command.process_group(tree.group().unwrap_or(0)).spawn()?;
        #[cfg(target_os = "linux")]
        child.stdout.iter().for_each(enlarge_pipe);
        Ok((child, tree))
    }

    #[cfg(target_os = "linux")]
    pub(in crate::transport) fn mark(&self) -> Option<Mark> {
        Mark::is_possible().then_some(self.mark)
    }

    pub(in crate::transport) fn terminate(&self) {
        self.signal_group(Signal::TERM);
    }

    pub(in crate::transport) fn kill(&self) {
        // The watchdog goes last, in case the host dies in between.
        #[cfg(target_os = "linux")]
        self.mark.kill_all();
        self.signal_group(Signal::KILL);
    }

    pub(in crate::transport) async fn emptied(&mut self) {
        #[cfg(target_os = "linux")]
        while self.mark.is_on_a_live_process() {
            tokio::time::sleep(super::POLL).await;
        }
        let _ = self.watchdog.wait().await;
    }

    fn group(&self) -> Option<i32> {
        self.watchdog.id()?.try_into().ok()
    }

    fn signal_group(&self, signal: Signal) {
        if let Some(group) = self.group().and_then(Pid::from_raw) {
            _ = kill_process_group(group, signal);
        }
    }
}

impl Drop for Tree {
    fn drop(&mut self) {
        // Without marks, only Codex can reach its commands. It is asked to, and the watchdog, whose input closes here,
        // does the rest.
        if cfg!(target_os = "linux") { self.kill() } else { self.terminate() }
    }
}
