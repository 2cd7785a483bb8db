//! The state of sessions, turns, requests and sub-agents.

mod census;
pub(crate) mod context;
pub(crate) mod limits;
mod openings;
mod orphans;
mod routing;
mod session;
pub(crate) mod state;
mod subscribers;

pub(crate) use self::{
    context::{Context, SessionKey, Traits},
    limits::Limits,
    session::{
        Bounds, Kickoff, Opening, Progress, Reservation, RunKey, RunPlan, Session, TurnKind, Watched, cannot_steer,
        not_parked,
    },
};
use crate::{
    driver::judge,
    event::backlog,
    rpc::{calls, failure, frame},
};
