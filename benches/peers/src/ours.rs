//! This crate, with its defaults.

use std::time::{Duration, Instant};

use anyhow::Result;
use codex_agent::{Client, Error, Event, Sandbox, Session, policy, protocol::ThreadItem};
use futures::{StreamExt, future::try_join_all};
use others::{Delivered, Job};

#[tokio::main]
pub async fn main() -> Result<()> {
    let job = others::job()?;
    let client = Client::spawn().await?;
    let start = || {
        let session = client.session(".").policy(policy::allow_all());
        if job.inherit { session.inherit().start() } else { session.start() }
    };
    let mut sessions = Vec::new();
    for _ in 1..job.sessions {
        sessions.push(start().await?);
    }
    let last = start().await?;
    others::opened()?;
    let nap = |nth| if nth == 0 { job.nap } else { Duration::ZERO };
    let others = sessions.into_iter().enumerate().map(|(nth, session)| tokio::spawn(consume(session, job, nap(nth))));
    let others: Vec<_> = others.collect();
    // As with the other clients, the main task reads too.
    let last = consume(last, job, Duration::ZERO).await?;
    let mut all = Vec::new();
    for other in others {
        all.push(other.await??);
    }
    others::report(all.iter().chain([&last]).map(|(_, delivered, _)| *delivered).sum(), last.2.clone())?;
    client.close().await?;
    Ok(())
}

/// Does whole jobs at once, and prints their answers on one line.
#[tokio::main]
pub async fn jobs(set_up: &str, count: usize) -> Result<()> {
    let client = Client::spawn().await?;
    let builder = match set_up {
        "isolated" => client.session(".").isolated(),
        "inherit" => client.session(".").inherit().sandbox(Sandbox::ReadOnly),
        _ => client.session("."),
    };
    let job = async || Ok::<_, Error>(builder.clone().start().await?.run("Do the job.").await?.text().to_owned());
    println!("{}", try_join_all((0..count).map(|_| job())).await?.concat());
    Ok(client.close().await?)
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
