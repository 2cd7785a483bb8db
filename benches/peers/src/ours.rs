//! This crate, with its defaults.

use std::time::{Duration, Instant};

use anyhow::Result;
use codex_agent::{Client, Event, Session, policy, protocol::ThreadItem};
use futures::StreamExt;
use others::{Delivered, Job};

#[tokio::main]
pub async fn main() -> Result<()> {
    let job = others::job()?;
    let client = Client::spawn().await?;
    let start = || {
        let session = client.session(".").policy(policy::allow_all());
        if job.inherit { session.inherit().start() } else { session.start() }
    };
    let mut others = Vec::new();
    for nth in 1..job.sessions {
        let nap = if nth == 1 { job.nap } else { Duration::ZERO };
        others.push(tokio::spawn(consume(start().await?, job, nap)));
    }
    // As with the other clients, the main task reads too.
    let last = consume(start().await?, job, Duration::ZERO).await?;
    let mut all = Vec::new();
    for other in others {
        all.push(other.await??);
    }
    others::report(all.iter().chain([&last]).map(|(_, delivered, _)| *delivered).sum(), last.2.clone())?;
    client.close().await?;
    Ok(())
}

/// Hands the session back, since the other clients leave their threads open.
async fn consume(session: Session, job: Job, nap: Duration) -> Result<(Session, Delivered, Vec<Duration>)> {
    let (mut delivered, mut turns) = (Delivered::default(), Vec::new());
    for _ in 0..job.turns {
        let began = Instant::now();
        let mut run = session.run(job.prompt()).start().await?;
        if !nap.is_zero() {
            tokio::time::sleep(nap).await;
        }
        while let Some(event) = run.next().await {
            match event {
                Event::Text(delta) => delivered.add(&delta.text),
                Event::CommandOutput(delta) => delivered.add(&delta.text),
                Event::ItemCompleted(item) => match &*item {
                    ThreadItem::CommandExecution(command) => {
                        delivered.add_item(&command.id, command.aggregated_output.as_deref());
                    }
                    ThreadItem::AgentMessage(message) => delivered.add_item(&message.id, None),
                    _ => {}
                },
                _ => {}
            }
        }
        run.await?;
        turns.push(began.elapsed());
    }
    Ok((session, delivered, turns))
}
