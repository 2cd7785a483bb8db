//! Runs a turn on a remote Codex, and goes on with it however often the connection drops.
//!
//! ```text
//! codex app-server --listen ws://127.0.0.1:4500
//! cargo run --features websocket --example remote -- ws://127.0.0.1:4500 /srv/project "Fix the failing test."
//! ```
//!
//! The folder is the server's. If the server wants a token, put it in `CODEX_REMOTE_TOKEN`. Progress and questions go to
//! stderr, and the answer to stdout.

use std::{env, io, process::ExitCode};

use codex_agent::{
    Client, Decision, Event, Outcome, Remote, Result, Run, Sandbox,
    policy::{self, printable_lines},
};
use futures::StreamExt;
use tokio::sync::mpsc;

#[tokio::main]
async fn main() -> ExitCode {
    let Ok([url, folder, prompt]) = <[String; 3]>::try_from(env::args().skip(1).collect::<Vec<_>>()) else {
        eprintln!("usage: remote URL FOLDER PROMPT");
        return ExitCode::from(2);
    };
    let mut remote = Remote::new(url);
    if let Ok(token) = env::var("CODEX_REMOTE_TOKEN") {
        remote = remote.token(token);
    }
    match run_to_the_end(&remote, &folder, &prompt).await {
        Ok(outcome) => {
            eprintln!();
            println!("{}", printable_lines(outcome.text()));
            ExitCode::SUCCESS
        }
        Err(error) => {
            eprintln!("\nerror: {}", printable_lines(&error.to_string()));
            ExitCode::FAILURE
        }
    }
}

async fn run_to_the_end(remote: &Remote, folder: &str, prompt: &str) -> Result<Outcome> {
    let client = Client::builder().supervised().connect(remote.connect().await?).await?;
    let session = client.session(folder).sandbox(Sandbox::WorkspaceWrite).policy(policy::ask()).start().await?;
    show(session.run(prompt).start().await?).await
}

/// Prints the run's messages and asks about its requests, until it ends.
async fn show(mut run: Run) -> Result<Outcome> {
    let (handle, mut lines, mut asked) = (run.handle(), typed_lines(), None);
    loop {
        if let Some(request) = handle.pending().into_iter().next().filter(|_| asked.is_none()) {
            eprintln!("\n{}\nAllow? [y/N]", request.details());
            asked = Some(request);
        }
        tokio::select! {
            event = run.next() => match event {
                Some(Event::Text(delta)) => eprint!("{}", printable_lines(&delta.text)),
                Some(Event::Retrying(error)) => eprintln!("\nRetrying: {}", printable_lines(&error.to_string())),
                Some(Event::Reconnected) => eprintln!("Reconnected."),
                Some(_) => {}
                None => return run.await,
            },
            line = lines.recv(), if asked.is_some() => {
                let is_yes = line.is_some_and(|line| matches!(&*line.trim().to_lowercase(), "y" | "yes"));
                let decision = if is_yes { Decision::Allow } else { Decision::Deny };
                if let Some(Err(error)) = asked.take().map(|request| handle.answer(request.id(), decision)) {
                    eprintln!("{}", printable_lines(&error.to_string()));
                }
            }
        }
    }
}

fn typed_lines() -> mpsc::Receiver<String> {
    let (sender, lines) = mpsc::channel(1);
    // A read from tokio's stdin can't be cancelled, and would keep the program from exiting.
    std::thread::spawn(move || {
        io::stdin().lines().map_while(io::Result::ok).try_for_each(|line| sender.blocking_send(line))
    });
    lines
}
