//! The `codex-bridge` example as its users run it: the real program and socket, on real Codex.
//!
//! With `CODEX_AGENT_TEST_LONG=1`, the tests that repeat a scenario do so 50 times.
#![cfg(target_os = "linux")]

mod answering;
mod arguments;
mod changes;
mod confinement;
mod daemon;
mod durability;
mod harness;
mod mcp;
mod resuming;
mod running;
mod store;
mod watching;
