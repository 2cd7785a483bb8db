//! The SDK as its users see it: on the fake, and on real Codex with a scripted model.

mod agents;
mod asking;
mod connection;
mod endings;
mod account;
mod input;
mod output;
mod policy;
mod process;
mod programs;
mod puppet;
mod quickstart;
mod remote;
mod requests;
mod runs;
mod sleeper;
mod threads;
mod tools;
mod turns;
