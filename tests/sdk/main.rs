//! The SDK as its users see it: on the fake, and on real Codex with a scripted model.

mod policy;
mod runs;
