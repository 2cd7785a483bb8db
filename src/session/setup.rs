//! A session's settings as Codex takes them.

use std::path::{Path, PathBuf};

use super::Options;
use crate::{
    Client, Error, ErrorKind, Result,
    policy::Reach,
    protocol::{TurnStartParams, UserInput},
};

pub(crate) struct Setup {
    pub(super) cwd: PathBuf,
    pub(super) model: String,
}

impl Setup {
    pub(crate) fn turn_params(&self, id: &str, input: Vec<UserInput>, _: &Options) -> Result<(TurnStartParams, Reach)> {
        Ok((TurnStartParams::new(input, id), Reach::Unsandboxed))
    }

    pub(crate) async fn restore(&self, _: &Client, _thread_id: &str) -> Result<()> {
        Ok(())
    }

    pub(crate) fn configure(&self, _: Options) -> Result<()> {
        Err(Error::new(ErrorKind::Unsupported, "a session's settings can't be changed"))
    }

    pub(crate) fn cwd(&self) -> &Path {
        &self.cwd
    }

    pub(crate) fn model(&self) -> String {
        self.model.clone()
    }
}
