//! The SDK as its users see it: on the fake, and on real Codex with a scripted model.

mod output;
mod policy;
mod programs;
mod remote;
mod runs;
mod tools;
