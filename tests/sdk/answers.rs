//! What people need of a parked request: it can expire, and its answer has an author and can tell the model why.

use codex_agent::{
    Decision::{self, Abstain, Allow, Ask, Cancel, Deny},
    ErrorKind, Event, Policy, Request, Status,
    policy::{self, Rule, all_of, allow_all, ask, deadline},
    testing::{RealCodex, Reply, Story},
};
use futures::{FutureExt, StreamExt};
use serde_json::json;

use crate::{
    puppet::{Puppet, minutes, pass, read_until, settle, told, told_so_far},
    runs::open,
};

async fn under(policy: impl Policy) -> Puppet {
    Puppet::with(|client| client, |session| session.policy(policy)).await
}

fn asking_for(limit: u64, fallback: Decision) -> Rule {
    deadline(minutes(limit), ask(), fallback)
}

#[tokio::test(start_paused = true)]
async fn a_parked_request_expires_with_the_fallback_and_the_time_to_decide_counts() {
    // A form does not fit a command, so it denies.
    for (fallback, word) in
        [(Deny, "denied"), (Allow, "allowed"), (Abstain, "denied"), (Decision::Form(json!({})), "denied")]
    {
        let slow_to_ask = policy::from_fn(|_| pass(minutes(4)).map(|()| Ask));
        let puppet = under(deadline(minutes(10), slow_to_ask, fallback)).await;
        let (mut run, voice) = puppet.run("t1").await;
        voice.asks(0);
        pass(minutes(9)).await;
        let request = puppet.session.pending().remove(0);
        pass(minutes(1)).await;
        assert_eq!(puppet.grants().await, [word == "allowed"]);
        assert_eq!(puppet.session.answer(request.id(), Allow).unwrap_err().kind(), ErrorKind::NotPending);
        let Event::Decided { ruling, .. } = read_until(&mut run, word).await else { unreachable!() };
        assert_eq!((&*ruling.rule, ruling.by, run.handle().status()), ("deadline", None, Status::Running));
    }
}

#[tokio::test(start_paused = true)]
async fn an_answer_in_time_is_the_only_one_and_its_ruling_names_who_gave_it() {
    let puppet = under(asking_for(10, Cancel)).await;
    let (mut run, voice) = puppet.run("t1").await;
    voice.asks(0);
    let Event::Parked { request, ruling, .. } = read_until(&mut run, "parked").await else { unreachable!() };
    assert_eq!(ruling.expiry.map(|expiry| (expiry.after, expiry.ruling.decision)), Some((minutes(10), Cancel)));
    run.handle().answer(request.id(), Allow.by("ada")).unwrap();
    let Event::Decided { ruling, .. } = read_until(&mut run, "allowed").await else { unreachable!() };
    assert_eq!((&*ruling.rule, ruling.by.as_deref()), ("answer", Some("ada")));
    pass(minutes(11)).await;
    assert_eq!((puppet.grants().await, puppet.interrupts().await.len()), (vec![true], 0));

    voice.asks(1);
    pass(minutes(10)).await;
    assert_eq!((puppet.grants().await, puppet.interrupts().await.len()), (vec![true, false], 1));
}

#[tokio::test(start_paused = true)]
async fn combined_deadlines_never_grant_what_another_policy_would_have_a_person_decide() {
    let cases = [
        (deadline(minutes(5), asking_for(9, Allow), Deny), Some((5, Deny))),
        (deadline(minutes(9), asking_for(5, Allow), Deny), Some((5, Allow))),
        (asking_for(5, Ask), None),
        (all_of([ask(), asking_for(9, Cancel), asking_for(5, Deny)]), Some((5, Deny))),
        (all_of([asking_for(5, Allow), asking_for(9, Deny)]), Some((9, Deny))),
        (all_of([asking_for(5, Allow), ask()]), None),
        (all_of([asking_for(5, Decision::AllowForSession), allow_all()]), None),
        (all_of([allow_all(), asking_for(5, Allow)]), Some((5, Allow))),
    ];
    for (nth, (rule, wanted)) in cases.into_iter().enumerate() {
        let ruling = rule.ruling(Request::command(".", "make")).await;
        let expiry = ruling.expiry.map(|expiry| (expiry.after.as_secs() / 60, expiry.ruling.decision));
        assert_eq!((ruling.decision, expiry), (Ask, wanted), "case {nth}");
    }
}

#[tokio::test]
async fn the_model_reads_a_denials_message_in_its_very_next_request() {
    let real = RealCodex::builder().turn(|t| t.asks_to_run("touch a").asks_to_edit("b", "x").says("Done"));
    let patches = policy::for_kind(policy::Kind::Patch, asking_for(0, Deny).telling("Nobody is here."));
    let (real, session) = open(real, |session| session.policy(patches.or(ask()))).await;
    let mut run = session.run("Write").start().await.unwrap();
    let Event::Parked { request, .. } = read_until(&mut run, "parked").await else { unreachable!() };
    session.answer(request.id(), Deny.by("ada-lovelace").telling("Use the Makefile.").because("audit only")).unwrap();
    let outcome = run.await.unwrap();

    let messages = Vec::from_iter(outcome.denied().iter().map(|denial| denial.ruling.message.as_deref()));
    assert_eq!(messages, [Some("Use the Makefile."), Some("Nobody is here.")]);
    let heard = |text| Vec::from_iter(real.requests().iter().map(|request| request.contains(text)));
    assert_eq!([heard("Use the Makefile."), heard("Nobody is here.")], [[false, true, true], [false, false, true]]);
    assert_eq!([heard("ada-lovelace"), heard("audit only")], [[false; 3]; 2]);
    assert!(!real.workspace().join("a").exists() && !real.workspace().join("b").exists());
}

#[tokio::test]
async fn a_denials_message_goes_to_the_sub_agent_that_asked_or_the_run_warns_that_codex_refused_it() {
    for second_form in [false, true] {
        let child = |t: Story| t.asks_to_run("touch a").says("Skipped");
        let parent = |t: Story| if second_form { t.spawns("k", child) } else { t.spawns_v1("Try", child) };
        let real = RealCodex::builder().feature("multi_agent_v2", second_form).turn(|t| parent(t).waits_for_agents());
        let (real, session) = open(real, |session| session.policy(policy::deny_all().telling("Not today."))).await;
        let outcome = session.run("Delegate").await.unwrap();
        let heard = Vec::from_iter(real.requests().into_iter().filter(|request| request.contains("Not today.")));
        let warned = outcome.warnings().iter().any(|warning| warning.contains("not told why"));
        assert_eq!((heard.len(), outcome.denied().len()), (usize::from(!warned), 1));
        assert!(heard.iter().all(|request| request.thread_id() != session.id()) && (second_form || !warned));
    }
}

#[tokio::test(start_paused = true)]
async fn a_message_that_does_not_fit_leaves_the_request_parked() {
    let puppet = under(ask()).await;
    let (run, voice) = puppet.run("t1").await;
    voice.asks(0);
    run.handle().wait().await;
    let request = puppet.session.pending().remove(0);
    for misfit in [Allow.telling("But"), Cancel.telling("Stop"), Deny.telling("x".repeat(17 << 10))] {
        assert_eq!(puppet.session.answer(request.id(), misfit).unwrap_err().kind(), ErrorKind::InvalidInput);
    }
    puppet.session.answer(request.id(), Allow.telling(" ")).unwrap();
    assert_eq!((puppet.grants().await, puppet.fake.received("thread/inject_items").len()), (vec![true], 0));
}

#[tokio::test(start_paused = true)]
async fn a_denial_waits_for_its_message_and_is_sent_once_even_if_that_fails_or_the_turn_ends() {
    let puppet = under(policy::deny_all().telling("No.")).await;
    _ = puppet.fake.clone().on("thread/inject_items", |_| Reply::Silence);
    let (mut run, voice) = puppet.run("t1").await;
    voice.asks(0);
    assert_eq!(told_so_far(&mut run).await, ["started", "requested", "denied"]);
    assert!(puppet.grants().await.is_empty());
    pass(minutes(1)).await;
    assert_eq!(puppet.grants().await, [false]);
    assert!(matches!(run.next().await, Some(Event::Warning(warning)) if warning.contains("not told why")));

    voice.asks(1);
    settle().await;
    voice.ends("completed");
    assert_eq!(told(&mut run).await, ["requested", "denied", "completed"]);
    pass(minutes(1)).await;
    assert_eq!((run.await.unwrap().denied().len(), puppet.grants().await), (2, vec![false; 2]));
}

#[test]
fn a_request_says_whether_its_summary_was_cut_whatever_its_text_claims() {
    let (long, files) = ("x".repeat(301), ["a", "b", "c", "d", "e", "f"]);
    let cases = [
        (Request::command(".", &long[1..]), false),
        (Request::command(".", "echo [9 CHARACTERS NOT SHOWN]"), false),
        (Request::edit(".", &files[1..]), false),
        (Request::command(".", &long), true),
        (Request::edit(".", files), true),
        (Request::edit(".", [&long]), true),
        (Request::tool_call("note", json!({"text": long})), true),
    ];
    for (request, is_cut) in cases {
        let stored: Request = serde_json::from_value(json!(request)).unwrap();
        assert_eq!([request.is_summary_cut(), stored.is_summary_cut()], [is_cut; 2], "{}", request.summary());
    }
}
