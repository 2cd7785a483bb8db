//! An MCP server that belongs to one session.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::{self, Path, PathBuf},
    time::Duration,
};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{
    address::Address,
    secret::{Headers, Secret},
};

/// A server whose tools the model can call, for [`SessionBuilder::mcp_server`](crate::SessionBuilder::mcp_server).
///
/// ```
/// use codex_agent::McpServer;
///
/// # let token = "";
/// let wiki = McpServer::stdio("wiki-mcp").args(["--read-only"]).env("TOKEN", token).tools(["search"]);
/// let tickets = McpServer::http("https://tickets.example.com/mcp").key(token).optional();
/// ```
///
/// Codex starts or reaches it from its own machine, outside the sandbox. The key, the URL's query and the values of
/// variables and headers are [never stored](crate::guide::configuration#secrets). Mistakes, such as a header for a
/// program, fail [`start`](crate::SessionBuilder::start) with [`InvalidInput`](crate::ErrorKind::InvalidInput).
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
#[must_use]
pub struct McpServer {
    #[serde(skip_serializing_if = "Option::is_none")]
    program: Option<PathBuf>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    args: Vec<String>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    env: BTreeMap<String, Secret>,
    #[serde(skip_serializing_if = "Option::is_none")]
    current_dir: Option<PathBuf>,
    #[serde(skip_serializing_if = "Option::is_none")]
    address: Option<Address>,
    #[serde(skip_serializing_if = "Option::is_none")]
    key: Option<Secret>,
    #[serde(skip_serializing_if = "Headers::is_empty")]
    headers: Headers,
    #[serde(skip_serializing_if = "Option::is_none")]
    tools: Option<BTreeSet<String>>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    optional: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    start_timeout: Option<Duration>,
    #[serde(skip_serializing_if = "Option::is_none")]
    call_timeout: Option<Duration>,
}

impl McpServer {
    /// A program that speaks MCP on its standard input and output. A bare name is looked up on Codex's `PATH`, and a
    /// relative path starts at this process's folder.
    pub fn stdio(program: impl AsRef<Path>) -> Self {
        Self { program: Some(program.as_ref().into()), ..Self::default() }
    }

    /// A server that speaks MCP's streamable HTTP at this URL.
    pub fn http(url: impl AsRef<str>) -> Self {
        Self { address: Some(Address::new(url.as_ref())), ..Self::default() }
    }

    /// Adds arguments for the program. They are stored, and other processes can see them: give a secret with
    /// [`env`](Self::env).
    pub fn args(mut self, args: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.args.extend(args.into_iter().map(Into::into));
        self
    }

    /// Sets a variable for the program, and not for commands.
    pub fn env(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        // A bad name is not kept, as it may be a whole `TOKEN=<key>`.
        let name = Some(name.into()).filter(|name: &String| !name.contains(['=', '\0']));
        self.env.insert(name.unwrap_or_default(), Secret::new(value));
        self
    }

    /// The folder that the program runs in. The default is the session's. In an isolated session it is `/`, since
    /// `npx`, `python -m` and the like would run what they find in the checkout.
    pub fn current_dir(self, folder: impl AsRef<Path>) -> Self {
        Self { current_dir: Some(folder.as_ref().into()), ..self }
    }

    /// A bearer token for every HTTP request.
    pub fn key(self, key: impl AsRef<str>) -> Self {
        Self { key: Some(Secret::trimmed(key.as_ref())), ..self }
    }

    /// Adds a header to every HTTP request.
    pub fn header(mut self, name: impl AsRef<str>, value: impl AsRef<str>) -> Self {
        self.headers.set(name.as_ref(), value.as_ref());
        self
    }

    /// Offers the model only the tools that are named here. The default is all of them.
    pub fn tools(mut self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.tools.get_or_insert_default().extend(names.into_iter().map(Into::into));
        self
    }

    /// Lets the session start without this server. [`Session::mcp_servers`](crate::Session::mcp_servers) tells whether
    /// it has.
    pub fn optional(self) -> Self {
        Self { optional: true, ..self }
    }

    /// How long the server may take to start and list its tools. The default is Codex's.
    pub fn start_timeout(self, timeout: Duration) -> Self {
        Self { start_timeout: Some(timeout), ..self }
    }

    /// How long a call may take. The default is Codex's.
    pub fn call_timeout(self, timeout: Duration) -> Self {
        Self { call_timeout: Some(timeout), ..self }
    }

    pub(crate) fn forget_secrets(&mut self) {
        self.address.iter_mut().for_each(Address::forget);
        self.env.values_mut().chain(&mut self.key).for_each(Secret::forget);
        self.headers.forget();
    }

    /// Codex would start a relative path at the session's folder, where a checkout chooses what it finds.
    pub(crate) fn resolve_paths(&mut self, remote: bool) -> Result<(), String> {
        let program = self.program.as_mut().filter(|program| program.components().count() > 1);
        for path in program.into_iter().chain(&mut self.current_dir).filter(|path| !path.has_root()) {
            if remote {
                return Err(format!("runs on the server, so {path:?} must be an absolute path there"));
            }
            *path = path::absolute(&*path).map_err(|error| format!("can't use the path {path:?}: {error}"))?;
        }
        Ok(())
    }

    /// Its table in Codex's configuration, or what is wrong with it.
    pub(crate) fn table(&self, default_dir: Option<&Path>) -> Result<Value, String> {
        let mut table = match (&self.program, &self.address) {
            (Some(program), None) => self.stdio_table(program, default_dir)?,
            (None, Some(address)) => self.http_table(address)?,
            _ => return Err("needs a program or a URL. Use `McpServer::stdio` or `McpServer::http`".into()),
        };
        table["required"] = (!self.optional).into();
        // Else a tool that calls itself read-only would run unasked.
        table["default_tools_approval_mode"] = "prompt".into();
        if let Some(tools) = &self.tools {
            table["enabled_tools"] = json!(tools);
        }
        for (key, timeout) in [("startup_timeout_sec", self.start_timeout), ("tool_timeout_sec", self.call_timeout)] {
            if let Some(timeout) = timeout {
                table[key] = timeout.as_secs_f64().min(u32::MAX.into()).into();
            }
        }
        Ok(table)
    }

    fn stdio_table(&self, program: &Path, default_dir: Option<&Path>) -> Result<Value, String> {
        if self.key.is_some() || !self.headers.is_empty() {
            return Err("is a program, and takes no `key` or `header`. Use `env`".into());
        }
        let text =
            |path: &Path| path.to_str().map(Value::from).ok_or(format!("has a path, {path:?}, that is not Unicode"));
        let mut table = json!({"command": text(program)?, "args": self.args, "env": {}});
        for (name, value) in &self.env {
            if name.is_empty() {
                return Err(
                    "has a variable whose name is empty or has `=` in it. Give the name and the value apart".into()
                );
            }
            table["env"][name] = value.reveal(&format!("its variable {name:?}"))?.into();
        }
        if let Some(folder) = self.current_dir.as_deref().or(default_dir) {
            table["cwd"] = text(folder)?;
        }
        Ok(table)
    }

    fn http_table(&self, address: &Address) -> Result<Value, String> {
        if !self.args.is_empty() || !self.env.is_empty() || self.current_dir.is_some() {
            return Err("is reached by HTTP, and takes no `args`, `env` or `current_dir`. Use `key` or `header`".into());
        }
        let (url, query) = address.reveal()?;
        let url = query.map_or(url.into(), |query| format!("{url}?{query}"));
        let mut headers = json!(self.headers.reveal()?);
        if let Some(key) = &self.key {
            if headers.get("authorization").is_some() {
                return Err("has both a key and the header \"authorization\" that it is sent in. Drop one".into());
            }
            headers["authorization"] = format!("Bearer {}", key.for_header("its key")?).into();
        }
        Ok(json!({"url": url, "http_headers": headers}))
    }
}
