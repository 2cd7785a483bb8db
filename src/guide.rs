//! The manual, a page per topic.

#[doc = include_str!("../docs/safety.md")]
pub mod safety {}
