//! What a set-up needs of a connection.

use std::sync::Arc;

use futures::future::BoxFuture;
use serde::de::DeserializeOwned;
use serde_json::{Value, value::RawValue};
use tokio::sync::OnceCell;

use super::{look::Host, project::SharedSkills};
use crate::{
    Result, Version,
    protocol::{InitializeResponse, Method},
    rpc::{Lane, bad_reply},
    transport::Launch,
};

pub(crate) trait Codex: Sync {
    fn send(&self, method: &str, params: Value, lane: Lane) -> BoxFuture<'static, Result<Box<RawValue>>>;
    fn server(&self) -> &InitializeResponse;
    /// How Codex was started, if this client started it.
    fn launch(&self) -> Option<&Launch>;
    /// Whether paths belong to another machine.
    fn is_remote(&self) -> bool;
    fn is_experimental(&self) -> bool;
    fn known(&self) -> &Known;
}

/// What stays true for as long as one Codex process lives, and so is found out once.
#[derive(Default)]
pub(crate) struct Known {
    pub(super) host: OnceCell<Arc<Host>>,
    /// Set once the sandbox has been seen to confine a command.
    pub(super) proof: OnceCell<()>,
    pub(crate) skills: SharedSkills,
    /// The names of the models in Codex's catalogue.
    pub(super) catalogue: OnceCell<Vec<String>>,
}

/// The system that Codex runs on.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) enum System {
    #[default]
    Linux,
    MacOs,
    Windows,
}

impl dyn Codex + '_ {
    /// A call on the way to opening a thread.
    pub(super) async fn request<M: Method>(&self, params: M) -> Result<M::Reply> {
        self.request_in(Lane::Opening, params).await
    }

    /// A call that a run waits for, and that must not queue behind the sessions that are opening.
    pub(super) async fn request_for_run<M: Method>(&self, params: M) -> Result<M::Reply> {
        self.request_in(Lane::Ordinary, params).await
    }

    async fn request_in<M: Method>(&self, lane: Lane, params: M) -> Result<M::Reply> {
        let params = serde_json::to_value(params).map_err(|error| super::invalid(error.to_string()))?;
        self.call(M::METHOD, params, lane).await
    }

    /// A call whose reply is read into a type of the caller's own.
    pub(super) async fn call<T: DeserializeOwned>(&self, method: &str, params: Value, lane: Lane) -> Result<T> {
        serde_json::from_str(self.send(method, params, lane).await?.get()).map_err(|error| bad_reply(method, error))
    }

    pub(super) fn system(&self) -> System {
        match self.server().platform_os.as_str() {
            "macos" => System::MacOs,
            "windows" => System::Windows,
            _ => System::Linux,
        }
    }

    /// A Codex that names no version is taken for a new one.
    pub(super) fn version(&self) -> Version {
        Version::in_user_agent(&self.server().user_agent).unwrap_or(Version::new(u32::MAX, 0, 0))
    }
}
