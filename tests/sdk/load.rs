//! Real Codex under load. With `CODEX_AGENT_TEST_LONG=1` these run at full size.
#![cfg(target_os = "linux")]

use std::{
    env, fs,
    time::{Duration, Instant},
};

use codex_agent::{Approval, Event, Status, policy, testing::RealCodex};
use futures::{StreamExt, future::join_all, stream};

use crate::{host::shell, sleeper::Sleeper};

fn size(quick: u32, long: u32) -> u32 {
    if env::var_os("CODEX_AGENT_TEST_LONG").is_some() { long } else { quick }
}

#[tokio::test]
async fn many_checkouts_with_a_skill_open_at_once_while_a_sessions_turns_go_on() {
    let real = RealCodex::builder().every_turn(|t| t.says("Done")).start().await.unwrap();
    let checkouts = Vec::from_iter((0..size(3, 200)).map(|number| real.root().join(format!("checkout{number}"))));
    for checkout in &checkouts {
        let skill = checkout.join(".agents/skills/greet");
        fs::create_dir_all(&skill).unwrap();
        fs::write(skill.join("SKILL.md"), "---\nname: greet\ndescription: Greets.\n---\nSay hello.\n").unwrap();
        shell(checkout, "git init --quiet");
    }
    let client = real.client().spawn().await.unwrap();
    let session = client.session(real.workspace()).start().await.unwrap();
    let (began, mut turns) = (Instant::now(), Vec::new());
    let work = async {
        loop {
            let began = Instant::now();
            session.run("Go").await.unwrap();
            turns.push(began.elapsed());
        }
    };
    let opened = tokio::select! {
        opened = join_all(checkouts.iter().map(|checkout| client.session(checkout).start())) => opened,
        never = work => never,
    };
    println!(
        "opened in {:?}, beside {} turns; the longest took {:?}",
        began.elapsed(),
        turns.len(),
        turns.iter().max()
    );
    assert_eq!(
        Vec::from_iter(opened.iter().filter_map(|opened| opened.as_ref().err())),
        [] as [&codex_agent::Error; 0]
    );
    // Of the lane's 16 places, each is used a dozen times over, so a turn that queued there would finish last.
    assert!(checkouts.len() < 200 || turns.len() > 12, "{turns:?}");
}

#[tokio::test]
async fn an_interrupt_at_any_moment_after_an_approval_leaves_no_command_running() {
    let (real, count) = (RealCodex::builder().start().await.unwrap(), size(6, 300));
    let client = real.client().spawn().await.unwrap();
    let (real, client) = (&real, &client);
    let interrupt = |number: u32| async move {
        let (sleeper, prompt) = (Sleeper::new(), format!("Task {number}."));
        real.script().turn_for(&prompt, |t| t.runs(sleeper.command()).stalls());
        let session = client.session(real.workspace()).approval(Approval::Untrusted).policy(policy::allow_all());
        let session = session.start().await.unwrap();
        let mut run = session.run(prompt).start().await.unwrap();
        while !matches!(run.next().await.unwrap(), Event::Decided { .. }) {}
        // This pause is the input: it picks the moment.
        tokio::time::sleep(Duration::from_millis(60) * number / count).await;
        assert_eq!(run.handle().interrupt().await.status(), Status::Interrupted);
        // The session is kept, since closing it would end the command too.
        (sleeper, session)
    };
    let interrupted: Vec<_> = stream::iter(0..count).map(interrupt).buffered(2).collect().await;
    for (sleeper, _) in &interrupted {
        assert!(!sleeper.is_running().await, "`{}` was left running", sleeper.command());
    }
}
