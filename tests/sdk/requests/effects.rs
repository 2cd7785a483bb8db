//! What each decision does on real Codex, told by the files that exist afterwards.

use std::{
    fs,
    sync::{Arc, Mutex},
};

use codex_agent::{
    Approval, Client, Decision, Policy, Status,
    policy::{self, Action, Kind, Reach},
    testing::{RealCodex, Story},
};
use futures::future::join_all;

use super::{
    attempts::{Attempt, Attempt::*, asking_codex, escalation_leaves_the_sandbox, session},
    noting,
};

/// Denies, grants and cancels one attempt, in turns of one session. The last shows that no grant outlasts its turn.
async fn decide_in_every_way(attempt: Attempt, client: &Client, real: &RealCodex) {
    let next = Arc::new(Mutex::new(Decision::Deny));
    let (policy, seen) = noting({
        let next = next.clone();
        move |_| next.lock().unwrap().clone()
    });
    let policy = policy::for_kind(attempt.kind(), policy).or(policy::allow_all());
    let session = attempt.session(client, real).policy(policy).start().await.unwrap();

    let ways = [(Decision::Deny, false), (Decision::Deny, true), (Decision::Allow, false), (Decision::Allow, true)];
    for (way, parks) in ways.into_iter().chain([(Decision::Cancel, false)]) {
        let name = format!("{attempt:?}-{way:?}-{}", if parks { "parked" } else { "at-once" });
        let (grants, cancels) = (way == Decision::Allow, way == Decision::Cancel);
        let decision = if grants { attempt.grant(&name) } else { way };
        *next.lock().unwrap() = if parks { Decision::Ask } else { decision.clone() };
        let (story, mark) = attempt.play(real, &name);
        real.script().turn_for(&name, |_| if cancels { story.stalls() } else { story });

        let run = session.run(&name).start().await.unwrap();
        let handle = run.handle();
        if parks {
            assert_eq!(handle.wait().await, Status::Blocked, "{name}");
            assert!(!mark.exists(), "{name}");
            handle.answer(handle.pending()[0].id(), decision).unwrap();
        }
        let outcome = handle.finished().await;
        assert_eq!(outcome.status(), if cancels { Status::Interrupted } else { Status::Completed }, "{outcome:?}");
        assert_eq!((seen.lock().unwrap().drain(..).count(), mark.exists()), (1, grants), "{name}");
        let denied = Vec::from_iter(outcome.denied().iter().map(|denial| denial.request.kind()));
        assert_eq!(denied, Vec::from_iter((!grants).then_some(attempt.kind())), "{name}");
    }
}

#[tokio::test]
async fn every_kind_of_request_takes_effect_only_when_it_is_granted_at_once_or_after_parking() {
    let real = asking_codex().await;
    let client = real.client().spawn().await.unwrap();
    let attempts = [
        Command,
        Escalation,
        ExtraPermissions,
        Stdin,
        Patch,
        PermissionGrant,
        Question,
        McpTool,
        Elicitation,
        HostTool,
    ];
    join_all(attempts.map(|attempt| decide_in_every_way(attempt, &client, &real))).await;
    real.script().verify();
}

#[tokio::test]
async fn no_policy_an_abstention_or_a_panic_grants_nothing_and_the_outcome_lists_it() {
    let real = &asking_codex().await;
    let client = &real.client().spawn().await.unwrap();
    let cases = [
        ("none", None, "the session has no policy"),
        ("abstains", Some(noting(|_| Decision::Abstain).0), "no rule decided"),
        // A panic is no abstention: the rule behind it must not be asked.
        ("panics", Some(noting(|_| panic!("a bug")).0.or(policy::allow_all())), "the policy panicked"),
    ];
    join_all(cases.map(|(case, policy, reason)| async move {
        let builder = policy.into_iter().fold(session(client, real), |builder, policy| builder.policy(policy));
        let session = builder.start().await.unwrap();
        for attempt in [Escalation, ExtraPermissions, Patch, PermissionGrant, Question, McpTool, HostTool] {
            let name = format!("{attempt:?}-{case}");
            let (story, mark) = attempt.play(real, &name);
            real.script().turn_for(&name, |_| story);
            let outcome = session.run(&name).await.unwrap();

            let granted_by_registering = attempt == HostTool && case != "panics";
            assert_eq!(mark.exists(), granted_by_registering, "{name}");
            let denied = outcome.denied().iter().map(|denial| (denial.request.kind(), denial.ruling.reason.as_deref()));
            let expected = (!granted_by_registering).then_some((attempt.kind(), Some(reason)));
            assert_eq!(Vec::from_iter(denied), Vec::from_iter(expected), "{name}");
            assert_eq!(outcome.questions().len(), usize::from(attempt == Question), "{name}");
        }
    }))
    .await;
}

#[tokio::test]
async fn a_grant_for_the_session_covers_later_turns_and_no_other_session_and_writes_nothing() {
    let real = asking_codex().await;
    let config = fs::read(real.codex_home().join("config.toml")).unwrap();
    let client = real.client().spawn().await.unwrap();
    let (policy, seen) = noting(|_| Decision::AllowForSession);
    let granting = session(&client, &real).policy(policy).start().await.unwrap();
    let other = session(&client, &real).policy(policy::deny_all()).start().await.unwrap();

    // The permission comes last, since it opens the folder in which the others are asked about.
    for attempt in [Escalation, Patch, McpTool, HostTool, PermissionGrant] {
        let (story, mark) = attempt.play(&real, "mark");
        let repeat = match attempt {
            PermissionGrant => Story::default().runs("touch ../outside/mark"),
            _ => story.clone(),
        };
        let turns = [(&granting, story, true), (&granting, repeat.clone(), true), (&other, repeat, false)];
        for (session, story, granted) in turns {
            real.script().turn(|_| story);
            session.run("Go.").await.unwrap();
            assert_eq!(fs::remove_file(&mark).is_ok(), granted, "{attempt:?}");
        }
        assert_eq!(Vec::from_iter(seen.lock().unwrap().drain(..).map(|request| request.kind())), [attempt.kind()]);
    }
    client.close().await.unwrap();
    assert_eq!(fs::read(real.codex_home().join("config.toml")).unwrap(), config);
    assert!(!real.codex_home().join("rules").exists());
}

#[tokio::test]
async fn an_allowed_command_gains_no_more_than_its_request_says() {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    let connect = format!("bash -c ': </dev/tcp/127.0.0.1/{}'", listener.local_addr().unwrap().port());
    let line = format!("touch ../outside/mark; {connect}");
    let real = RealCodex::builder().every_turn(|t| t.asks_to_run(line)).start().await.unwrap();
    let client = real.client().spawn().await.unwrap();
    let (start, writes) = (|| client.session(real.workspace()), escalation_leaves_the_sandbox(&real));
    let cases = [
        (start(), Reach::WritesAnywhere, (writes, false)),
        (start().network(true), Reach::WritesAnywhereWithNetwork, (writes, true)),
        (start().inherit().approval(Approval::OnRequest), Reach::Unsandboxed, (true, true)),
    ];
    for (builder, reach, gains) in cases {
        let (policy, seen) = noting(|_| Decision::Allow);
        builder.policy(policy::for_kind(Kind::Command, policy)).start().await.unwrap().run("Go.").await.unwrap();
        assert!(matches!(seen.lock().unwrap()[0].action(), Action::Command(command) if command.reach == reach));
        let (wrote, connected) = (fs::remove_file(real.outside().join("mark")).is_ok(), listener.accept().is_ok());
        assert_eq!((wrote, connected), gains, "{reach:?}");
    }
}
