//! The SDK as its users see it: on the fake, and on real Codex with a scripted model.
// Much of the shared test code serves modules that only run on Linux.
#![cfg_attr(not(target_os = "linux"), allow(dead_code, unused_imports))]

mod account;
mod agents;
mod asking;
mod boundaries;
mod bridge;
mod causes;
mod conformance;
mod connection;
mod diagnosis;
mod endings;
mod examples;
mod fake;
mod host;
mod hostile;
mod input;
mod isolation;
mod limits;
mod live;
mod masking;
mod output;
mod policy;
mod process;
mod programs;
mod puppet;
mod quickstart;
mod rejoining;
mod remote;
mod replay;
mod requests;
mod resume;
mod runs;
mod scripted_model;
mod settings;
mod simulation;
mod sleeper;
mod starting;
mod support;
mod threads;
mod tools;
mod tracing;
mod turns;
mod variables;
