//! Policies made of other policies.

use std::{borrow::Cow, fmt, future::ready, sync::Arc, time::Duration};

use futures::{FutureExt, future::BoxFuture};
use tokio::time::{Instant, timeout};

use super::{Decision, Expiry, Kind, Policy, Request, Ruling};
use crate::sync::unblock;

/// A policy whose type is erased. Every function of this module returns one, so they fit in one array. Cheap to clone.
#[derive(Clone)]
#[must_use = "a rule does nothing until it is given to a session"]
pub struct Rule(Arc<dyn Fn(Request) -> BoxFuture<'static, Ruling> + Send + Sync>);

impl Rule {
    /// Wraps a policy of your own type.
    pub fn new(policy: impl Policy) -> Self {
        Self::over(policy, |policy, request| async move { policy.ruling(request).await })
    }

    /// Sets the name under which this rule's decisions are recorded.
    pub fn named(self, name: impl Into<Cow<'static, str>>) -> Self {
        self.over_ruling(name.into(), |name, ruling| Ruling { rule: name.clone(), ..ruling })
    }

    /// Sets the reason that is recorded with this rule's decisions.
    pub fn because(self, reason: impl Into<String>) -> Self {
        self.over_ruling(reason.into(), |reason, ruling| ruling.because(reason))
    }

    /// Tells the model why, whenever this rule denies. See [`Ruling::telling`].
    pub fn telling(self, message: impl Into<String>) -> Self {
        self.over_ruling(message.into(), |message, ruling| match ruling.decision {
            Decision::Deny => ruling.telling(message),
            _ => ruling,
        })
    }

    /// A rule that decides at once, and gives its reason.
    pub(super) fn check(
        name: &'static str,
        check: impl Fn(&Request) -> (Decision, String) + Send + Sync + 'static,
    ) -> Self {
        Self(Arc::new(move |request| {
            let (decision, reason) = check(&request);
            ready(Ruling::new(decision, name).because(reason)).boxed()
        }))
    }

    /// As [`check`](Self::check), for a rule that looks at this machine's files, which may be slow to answer.
    pub(super) fn check_on_disk(
        name: &'static str,
        check: impl Fn(&Request) -> (Decision, String) + Send + Sync + 'static,
    ) -> Self {
        Self::over(check, move |check, request| async move {
            let (decision, reason) = unblock(move || check(&request)).await;
            Ruling::new(decision, name).because(reason)
        })
    }

    /// A rule whose futures share `state`.
    fn over<S, F>(state: S, rule: impl Fn(Arc<S>, Request) -> F + Send + Sync + 'static) -> Self
    where
        S: Send + Sync + 'static,
        F: Future<Output = Ruling> + Send + 'static,
    {
        let state = Arc::new(state);
        Self(Arc::new(move |request| rule(state.clone(), request).boxed()))
    }

    fn over_ruling<S: Send + Sync + 'static>(self, state: S, amend: fn(&S, Ruling) -> Ruling) -> Self {
        Self::over((self, state), move |shared, request| async move {
            let mut ruling = amend(&shared.1, shared.0.ruling(request).await);
            if let Some(expiry) = &mut ruling.expiry {
                expiry.ruling = amend(&shared.1, expiry.ruling.clone());
            }
            ruling
        })
    }
}

impl Policy for Rule {
    fn decide(&self, request: Request) -> BoxFuture<'_, Decision> {
        Box::pin(async move { self.ruling(request).await.decision })
    }

    fn ruling(&self, request: Request) -> BoxFuture<'_, Ruling> {
        // Nothing runs until the future is polled, so a closure's panic is raised where it is caught.
        Box::pin(async move { (self.0)(request).await })
    }
}

impl fmt::Debug for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Rule").finish_non_exhaustive()
    }
}

/// A policy from an async closure. Give it a name for the record with [`Rule::named`].
///
/// It must not block its thread; for that, use [`from_blocking_fn`].
pub fn from_fn<F, Fut>(decide: F) -> Rule
where
    F: Fn(Request) -> Fut + Send + Sync + 'static,
    Fut: Future<Output = Decision> + Send + 'static,
{
    Rule(Arc::new(move |request| decide(request).map(|decision| Ruling::new(decision, "from_fn")).boxed()))
}

/// A policy from a closure that may block, such as one that reads the terminal. It runs on a thread of its own.
///
/// It can't be cancelled: if the request is withdrawn meanwhile, the closure runs to its end and is ignored. The runtime
/// waits for it when it shuts down.
///
/// ```no_run
/// use codex_agent::{Decision, policy};
///
/// let ask_the_user = policy::from_blocking_fn(|request| {
///     println!("{} [y/N]", request.summary());
///     let is_yes = std::io::stdin().lines().next().is_some_and(|line| line.is_ok_and(|line| line == "y"));
///     if is_yes { Decision::Allow } else { Decision::Deny }
/// });
/// ```
pub fn from_blocking_fn(decide: impl Fn(Request) -> Decision + Send + Sync + 'static) -> Rule {
    Rule::over(decide, |decide, request| async move {
        Ruling::new(unblock(move || decide(request)).await, "from_blocking_fn")
    })
}

/// Consults each policy in turn, and takes the first decision that is not an abstention.
pub fn first_match(policies: impl IntoIterator<Item = impl Policy>) -> Rule {
    Rule::over(Vec::from_iter(policies), |policies, request| async move {
        let mut abstentions = Vec::new();
        for policy in policies.iter() {
            let ruling = policy.ruling(request.clone()).await;
            if ruling.decision != Decision::Abstain {
                return ruling;
            }
            abstentions.push(ruling);
        }
        all_abstained("first_match", &abstentions)
    })
}

/// Consults each policy in turn, and takes the strictest decision.
///
/// The first denial or cancellation wins at once. Otherwise `Ask` beats a grant, and a grant for once beats one for
/// the session. Partial grants give what they have in common. A policy that abstains has no say. A parked request
/// expires at the first [`deadline`] that refuses, and at one that grants only if the other policies allow.
pub fn all_of(policies: impl IntoIterator<Item = impl Policy>) -> Rule {
    Rule::over(Vec::from_iter(policies), |policies, request| async move {
        let (mut opinions, mut abstentions) = (Vec::new(), Vec::new());
        for policy in policies.iter() {
            let ruling = policy.ruling(request.clone()).await;
            match ruling.decision {
                Decision::Deny | Decision::Cancel => return ruling,
                Decision::Abstain => abstentions.push(ruling),
                _ => opinions.push(ruling),
            }
        }
        let Some(mut strictest) = opinions.iter().min_by_key(|ruling| leniency(ruling)).cloned() else {
            return all_abstained("all_of", &abstentions);
        };
        for opinion in &opinions {
            if let (Decision::AllowOnly(part), Decision::AllowOnly(other)) =
                (&mut strictest.decision, &opinion.decision)
            {
                *part = part.shared_with(other);
            }
        }
        strictest.expiry = strictest_expiry(&opinions);
        strictest
    })
}

fn leniency(ruling: &Ruling) -> u8 {
    match ruling.decision {
        Decision::Ask => 0,
        Decision::Answers(_) | Decision::Form(_) | Decision::AllowOnly(_) => 1,
        Decision::Allow => 2,
        _ => 3,
    }
}

/// The first expiry that refuses. One that grants holds only if every other opinion allows as much.
fn strictest_expiry(opinions: &[Ruling]) -> Option<Box<Expiry>> {
    let expiry = opinions.iter().filter_map(|opinion| opinion.expiry.as_ref());
    let expiry = expiry.min_by_key(|expiry| (expiry.ruling.decision.grants(), expiry.after))?;
    let allows_less = |opinion: &&Ruling| leniency(opinion) < leniency(&expiry.ruling).max(2);
    // The opinion that has the expiry is one of these.
    let is_unopposed = opinions.iter().filter(allows_less).count() == 1;
    (!expiry.ruling.decision.grants() || is_unopposed).then(|| expiry.clone())
}

/// Keeps each rule's reason, since an abstention usually ends as a denial that somebody wants explained.
fn all_abstained(name: &'static str, abstentions: &[Ruling]) -> Ruling {
    let reasons: Vec<_> = abstentions
        .iter()
        .filter_map(|ruling| {
            let reason = ruling.reason.as_ref()?;
            Some(if ruling.rule == name { reason.clone() } else { format!("{}: {reason}", ruling.rule) })
        })
        .collect();
    Ruling { reason: (!reasons.is_empty()).then(|| reasons.join("; ")), ..Ruling::new(Decision::Abstain, name) }
}

/// Applies `policy` to requests of one kind, and abstains on the rest.
///
/// ```
/// use codex_agent::{Policy, policy::{self, Kind}};
///
/// let policy = policy::for_kind(Kind::Patch, policy::allow_all())
///     .or(policy::for_kind(Kind::Permissions, policy::deny_all()))
///     .or(policy::ask());
/// ```
pub fn for_kind(kind: Kind, policy: impl Policy) -> Rule {
    Rule::over(policy, move |policy, request| async move {
        if request.kind() == kind { policy.ruling(request).await } else { Ruling::new(Decision::Abstain, "for_kind") }
    })
}

/// Gives `policy` a time limit, after which `fallback` is the decision.
///
/// The limit covers both the policy's future, which is then dropped, and the wait for an answer if the policy parks
/// the request. No later policy sees a parked request, so there a fallback of `Abstain` denies.
///
/// ```
/// use codex_agent::{Decision, policy};
/// use std::time::Duration;
///
/// let ask_for_a_while = policy::deadline(Duration::from_secs(600), policy::ask(), Decision::Deny);
/// ```
pub fn deadline(limit: Duration, policy: impl Policy, fallback: Decision) -> Rule {
    Rule::over(policy, move |policy, request| {
        let late = Ruling::new(fallback.clone(), "deadline");
        async move {
            let began = Instant::now();
            let Ok(mut ruling) = timeout(limit, policy.ruling(request)).await else {
                return late.because(format!("no decision within {limit:?}"));
            };
            let after = limit.saturating_sub(began.elapsed());
            let is_sooner = ruling.expiry.as_ref().is_none_or(|inner| after < inner.after);
            if ruling.decision == Decision::Ask && late.decision != Decision::Ask && is_sooner {
                let decision = if late.decision == Decision::Abstain { Decision::Deny } else { late.decision };
                let late = Ruling { decision, ..late }.because(format!("no answer within {limit:?}"));
                ruling.expiry = Some(Box::new(Expiry { after, ruling: late }));
            }
            ruling
        }
    })
}
