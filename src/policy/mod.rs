//! Who decides what Codex may do.
//!
//! Each time Codex asks for approval or for information, the session's [`Policy`] gets a [`Request`] and gives a
//! [`Decision`]. Build a policy from the functions of this module, from a closure, or by implementing the trait.
//!
//! ```
//! use codex_agent::{Decision, Policy, Request, policy};
//!
//! # #[tokio::main(flavor = "current_thread")] async fn main() {
//! let policy = policy::deny_outside(".").or(policy::allow_commands(["cargo test"])).or(policy::ask());
//!
//! assert_eq!(policy.decide(Request::command(".", "cargo test --lib")).await, Decision::Allow);
//! assert_eq!(policy.decide(Request::command(".", "cargo test; rm -r src")).await, Decision::Ask);
//! assert_eq!(policy.decide(Request::edit(".", ["../elsewhere"])).await, Decision::Deny);
//! # }
//! ```
//!
//! A policy sees only what Codex asks about. What the sandbox permits runs unasked, and a command that is allowed may
//! reach beyond the sandbox: see [`Reach`].

mod action;
mod combine;
mod credentials;
mod decision;
mod join;
mod paths;
mod reads;
mod reply;
mod request;
mod rules;
mod sample;
mod sed;
mod shell;
mod summary;

use std::{any::type_name, sync::Arc};

use futures::future::BoxFuture;

pub use action::{
    Action, Change, ChangeKind, Command, Elicitation, Kind, McpTool, Network, Patch, Permissions, Reach, Stdin,
    ToolCall,
};
pub use combine::{Rule, all_of, deadline, first_match, for_kind, from_blocking_fn, from_fn};
pub use credentials::Credentials;
pub use decision::{Decision, Expiry, Ruling};
pub(crate) use reply::{Reply, failed_call};
pub(crate) use request::Context;
pub use request::{Agent, Request};
pub use rules::{
    allow_all, allow_categories, allow_commands, allow_edits_in, ask, deny_all, deny_commands, deny_outside, read_only,
};
pub(crate) use summary::is_unprintable;
pub use summary::{printable, printable_lines};

pub use crate::protocol::Category;

/// Decides the requests of a session and of its sub-agents.
///
/// Several requests can be in a policy at once. It may take as long as it likes; its future is dropped if Codex
/// withdraws the request. A policy that abstains or panics has denied.
pub trait Policy: Send + Sync + 'static {
    /// Decides one request.
    fn decide(&self, request: Request) -> BoxFuture<'_, Decision>;

    /// The decision together with the rule and the reason that its event records.
    ///
    /// This is what a session calls. By default it is [`decide`](Self::decide), under the name of the type.
    fn ruling(&self, request: Request) -> BoxFuture<'_, Ruling> {
        Box::pin(async move { Ruling::new(self.decide(request).await, type_name::<Self>()) })
    }

    /// Hands the requests on which this policy abstains to `next`.
    fn or(self, next: impl Policy) -> Rule
    where
        Self: Sized,
    {
        first_match([Rule::new(self), Rule::new(next)])
    }
}

impl<P: Policy + ?Sized> Policy for Arc<P> {
    fn decide(&self, request: Request) -> BoxFuture<'_, Decision> {
        (**self).decide(request)
    }

    fn ruling(&self, request: Request) -> BoxFuture<'_, Ruling> {
        (**self).ruling(request)
    }
}
