//! Whether Codex's process has the variables that a session needs.

use serde_json::Value;

use crate::{
    Client, Error, ErrorKind, Result,
    policy::printable,
    transport::{Keys, Needs},
};

impl Client {
    /// Makes ready for a session with this whole configuration, and gives the keys that are the session's alone.
    ///
    /// It is an error if its provider or one of its MCP servers needs a variable that Codex lacks. Codex would often go
    /// on without it.
    pub(crate) fn provide_for(&self, config: &Value) -> Result<Keys> {
        let own = Keys::default();
        Needs::of(config).keys(|_| None).into_iter().for_each(|key| own.add(key));
        own.remove_all(self.keys());
        self.environment().into_iter().for_each(|environment| environment.session_keys.add_all(&own));
        self.provide_for_provider(config)?;
        let servers = config["mcp_servers"].as_object().into_iter().flatten();
        for (name, server) in servers.filter(|(_, server)| server["enabled"] != false) {
            let mut needs = Needs::default();
            needs.add(server);
            self.provide(&needs, "MCP server", name)?;
        }
        Ok(own)
    }

    pub(crate) fn provide_for_provider(&self, config: &Value) -> Result<()> {
        let id = config["model_provider"].as_str().unwrap_or("openai");
        let provider = &config["model_providers"][id];
        let mut needs = Needs::default();
        needs.add_provider(id, provider);
        self.provide(&needs, "provider", id)?;

        let Some((environment, name)) = self.environment().zip(provider["env_key"].as_str()) else {
            return Ok(());
        };
        // A wrapper may have set it.
        if !environment.is_wrapped && environment.variable(name).is_none_or(|key| key.trim().is_empty()) {
            let message = format!(
                "the provider {id:?} takes its key from {}, which is not set. Set it before `spawn`, or with \
                 `ClientBuilder::env`",
                printable(name)
            );
            return Err(Error::new(ErrorKind::SignIn, message));
        }
        Ok(())
    }

    fn provide(&self, needs: &Needs, what: &str, name: &str) -> Result<()> {
        let environment = self.environment();
        needs.keys_in_variables(|name| environment?.variable(name)).into_iter().for_each(|key| self.keys().add(key));
        match environment.and_then(|environment| environment.withheld(|name| needs.includes(name))) {
            Some(advice) => Err(Error::new(ErrorKind::Config, format!("the {what} {name:?} needs {advice}"))),
            None => Ok(()),
        }
    }
}
