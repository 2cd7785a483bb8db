//! The manual, a page per topic.

#[doc = include_str!("../docs/safety.md")]
pub mod safety {}

#[doc = include_str!("../docs/policies.md")]
pub mod policies {}

#[cfg(feature = "schema")]
#[doc = include_str!("../docs/tools.md")]
pub mod tools {}
