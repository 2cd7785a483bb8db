//! The manual, a page per topic.

#[cfg(all(doctest, feature = "schema"))]
#[doc = include_str!("../README.md")]
mod readme {}

#[doc = include_str!("../docs/runs.md")]
pub mod runs {}

#[doc = include_str!("../docs/promises.md")]
pub mod promises {}

#[doc = include_str!("../docs/safety.md")]
pub mod safety {}

#[doc = include_str!("../docs/policies.md")]
pub mod policies {}

#[cfg(feature = "schema")]
#[doc = include_str!("../docs/tools.md")]
pub mod tools {}
#[cfg(feature = "websocket")]
#[doc = include_str!("../docs/remote.md")]
pub mod remote {}
#[doc = include_str!("../docs/testing.md")]
pub mod testing {}

#[doc = include_str!("../docs/tracing.md")]
pub mod tracing {}

#[doc = include_str!("../docs/recipes.md")]
pub mod recipes {}

#[cfg(feature = "schema")]
#[doc = include_str!("../docs/adapters.md")]
pub mod adapters {}
#[doc = include_str!("../docs/performance.md")]
pub mod performance {}

#[doc = include_str!("../docs/bridge.md")]
pub mod bridge {}
