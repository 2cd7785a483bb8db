//! What processes have cost.

use std::{fs, time::Duration};

use anyhow::{Context, Result};
use nix::sys::{
    resource::{UsageWho, getrusage},
    time::TimeValLike,
};

/// User and system time together.
pub fn cpu(who: UsageWho) -> Result<Duration> {
    let usage = getrusage(who)?;
    Ok(Duration::from_micros((usage.user_time() + usage.system_time()).num_microseconds().try_into()?))
}

/// This process's peak resident memory. `getrusage` would count the parent's peak too.
pub fn peak_bytes() -> Result<u64> {
    let kib = field("/proc/self/status", "VmHWM")?;
    Ok(kib.trim_end_matches(" kB").parse::<u64>()? << 10)
}

/// The memory of a process and its descendants, with each shared page divided among those that share it.
pub fn tree_bytes(process: u32) -> u64 {
    let own = field(&format!("/proc/{process}/smaps_rollup"), "Pss").unwrap_or_default();
    let threads = fs::read_dir(format!("/proc/{process}/task")).into_iter().flatten().flatten();
    let children: String =
        threads.filter_map(|thread| fs::read_to_string(thread.path().join("children")).ok()).collect();
    let theirs: u64 = children.split_whitespace().filter_map(|child| child.parse().ok()).map(tree_bytes).sum();
    (own.trim_end_matches(" kB").parse().unwrap_or(0_u64) << 10) + theirs
}

/// A value from a file of `name: value` lines.
pub fn field(path: &str, name: &str) -> Result<String> {
    let text = fs::read_to_string(path).with_context(|| format!("can't read {path}; the benchmark needs Linux"))?;
    let found = text.lines().filter_map(|line| line.split_once(':')).find(|(key, _)| key.trim() == name);
    Ok(found.with_context(|| format!("{path} has no {name}"))?.1.trim().to_owned())
}
