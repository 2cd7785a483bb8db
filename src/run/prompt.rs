//! The call that starts a turn with a prompt.

use serde::Serialize;
use serde_json::value::RawValue;

use crate::{
    Result,
    engine::{Bounds, TurnKind, TurnStart},
    input::texts,
    protocol::{Method, TurnStartParams},
    rpc::Outgoing,
};

#[derive(Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Prompt {
    #[serde(flatten)]
    pub(super) params: TurnStartParams,
    /// It goes around `Value`, which would sort its fields.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) output_schema: Option<Box<RawValue>>,
    #[serde(skip)]
    pub(super) bounds: Bounds,
}

impl Prompt {
    pub(super) fn turn_start(&self) -> Result<TurnStart> {
        let kind = TurnKind::Prompt(texts(&self.params.input).map(str::to_owned).collect());
        let request = Outgoing::new(TurnStartParams::METHOD, self)?;
        Ok(TurnStart { bounds: Some(self.bounds), model: self.params.model.clone(), ..TurnStart::new(request, kind) })
    }
}
