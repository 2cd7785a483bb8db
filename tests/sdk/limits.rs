//! Long use, and a server that knows no bounds, against a client with default settings.

#[cfg(target_os = "linux")]
mod capped;
pub(crate) mod stub;
