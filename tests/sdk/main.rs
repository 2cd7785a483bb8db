//! The SDK as its users see it: on the fake, and on real Codex with a scripted model.

mod account;
mod agents;
mod asking;
mod connection;
mod endings;
mod input;
mod limits;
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
