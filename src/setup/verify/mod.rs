//! The third step of a set-up: checks what Codex put in force, by its replies and, where they can't tell, by effect.

mod features;
mod proof;
mod reply;

pub(crate) use self::reply::InForce;
pub(super) use self::{proof::prove, reply::Found};
use super::unsafe_here;
use crate::{Error, ErrorKind, error::shortage, policy::printable};

pub(crate) fn broken_sandbox(detail: &str) -> Error {
    if let Some(remedy) = shortage(detail) {
        return Error::new(ErrorKind::System, format!("Codex can't run a command ({}). {remedy}", printable(detail)));
    }
    unsafe_here(format!(
        "Codex's sandbox can't run a command ({}). On Linux it needs user namespaces: give a Docker container \
         `--security-opt seccomp=unconfined --security-opt apparmor=unconfined`, and on Ubuntu 24.04 set \
         `kernel.apparmor_restrict_unprivileged_userns=0`. If the container is boundary enough, use \
         `.sandbox(Sandbox::FullAccess)` without `isolated`",
        printable(detail)
    ))
}

/// While a file is hidden, Codex reads `AGENTS.md` through its sandbox, and blames that file if the sandbox is broken.
pub(super) fn true_cause(error: Error) -> Error {
    let Some(rpc) = error.rpc() else { return error };
    let signs = ["fs sandbox helper", "sandbox cannot be enforced", "refusing to run unsandboxed"];
    let detail = rpc.message.split_once("`local`: ").map_or(&*rpc.message, |(_, detail)| detail);
    let cause = if !signs.iter().any(|sign| detail.contains(sign)) {
        return error;
    } else if detail.contains("Bad file descriptor") {
        unsafe_here("this Codex can't hide more than one file with the system's bubblewrap; upgrade it to 0.177")
    } else {
        broken_sandbox(detail)
    };
    cause.with_rpc(rpc.clone())
}
