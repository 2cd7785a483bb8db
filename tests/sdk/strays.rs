//! Commands that Codex itself can't end, since it has lost track of them.
#![cfg(target_os = "linux")]

use codex_agent::{
    Sandbox,
    testing::{Exec, RealCodex},
};

use crate::sleeper::Sleeper;

#[tokio::test]
async fn an_interrupt_or_a_close_ends_a_command_that_left_its_session_and_spares_a_neighbours() {
    for (closes, experimental) in [(false, true), (true, true), (false, false)] {
        let real = RealCodex::builder().start().await.unwrap();
        let client = real.client().experimental_api(experimental).spawn().await.unwrap();
        let mut working = Vec::new();
        for _ in 0..2 {
            let (sleeper, session) = (Sleeper::new(), client.session(real.workspace()).sandbox(Sandbox::FullAccess));
            let line = format!("trap '' TERM HUP; setsid {} >/dev/null 2>&1 & sleep 300", sleeper.command());
            real.script().turn(|t| t.runs(Exec::new(line)).stalls());
            let session = session.start().await.unwrap();
            let run = session.run("Work").start().await.unwrap();
            sleeper.started().await;
            working.push((sleeper, session, run));
        }
        let (sleeper, session, run) = &working[0];
        if closes {
            session.close().await.unwrap();
        } else {
            run.handle().interrupt().await;
        }
        assert!(!sleeper.is_running().await, "closes: {closes}, experimental: {experimental}");
        assert!(working[1].0.is_running().await);
    }
}
