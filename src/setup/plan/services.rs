//! The provider and the MCP servers that the caller gave in code.

use std::path::Path;

use crate::{
    Error, ErrorKind, Result,
    service::Endpoint,
    setup::{Mode, Settings, invalid, look::Facts, overrides::Overrides},
};

/// Their tables in Codex's configuration, secrets included.
pub(in crate::setup) fn tables(settings: &Settings) -> Result<Overrides> {
    let mut config = Overrides::default();
    if let Some(endpoint) = &settings.endpoint {
        let table = endpoint.table().map_err(|problem| invalid(format!("the provider {problem}")))?;
        config.set(&["model_providers", Endpoint::ID], table);
    } else if settings.provider.as_deref() == Some(Endpoint::ID) {
        return Err(invalid("the thread's provider was given in code, and did not travel with it. Give it again"));
    }
    let default_dir = (settings.setup == Mode::Isolated).then_some(Path::new("/"));
    for (name, server) in &settings.mcp_servers {
        if name.is_empty() || !name.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '_' | '-')) {
            return Err(faulty_server(name, "needs a name of ASCII letters, digits, `_` or `-`"));
        }
        config.set(&["mcp_servers", name], server.table(default_dir).map_err(|problem| faulty_server(name, &problem))?);
    }
    Ok(config)
}

pub(in crate::setup) fn faulty_server(name: &str, problem: &str) -> Error {
    invalid(format!("the MCP server {name:?} {problem}"))
}

/// Codex merges tables of one name, so the caller's secrets would meet another's address, or another's headers the
/// caller's.
pub(super) fn plan(config: &mut Overrides, settings: &Settings, facts: &Facts) -> Result<()> {
    if let Some(name) = settings.mcp_servers.keys().find(|name| facts.config.mcp_servers.contains_key(*name)) {
        return Err(faulty_server(name, "has the name of one in Codex's configuration. Give it another"));
    }
    if settings.endpoint.is_some() && facts.config.has_provider(Endpoint::ID) {
        let message =
            format!("the id {:?} is kept for a provider given in code. Rename the configured one", Endpoint::ID);
        return Err(Error::new(ErrorKind::Config, message));
    }
    *config = tables(settings)?.over(config).into();
    Ok(())
}
