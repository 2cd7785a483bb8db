//! The program as its users run it, on a real Temporal server and real Codex. Needs `temporal` on `PATH`.

mod asking;
mod conversations;
mod deaths;
mod errors;
mod harness;
mod stopping;
