//! Runs a turn on a remote Codex, and picks it up again whenever the connection drops.
//!
//! ```text
//! codex app-server --listen ws://127.0.0.1:4500
//! cargo run --features websocket --example remote -- ws://127.0.0.1:4500 /srv/project "Fix the failing test."
//! ```
//!
//! The folder is the server's. If the server wants a token, put it in `CODEX_REMOTE_TOKEN`. Progress and questions go to
//! stderr, and the answer to stdout.

use std::{env, io, process::ExitCode, time::Duration};

use codex_agent::{
    Client, Decision, ErrorKind, Event, Outcome, Remote, Request, Result, Run, Sandbox, SessionRef,
    policy::{self, printable, printable_lines},
};
use futures::StreamExt;
use tokio::{
    sync::mpsc,
    time::{Instant, sleep},
};

const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(5);
const LONGEST_OUTAGE: Duration = Duration::from_secs(300);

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
    let mut terminal = Terminal::new();
    let session = connect(remote).await?.session(folder).sandbox(Sandbox::WorkspaceWrite);
    let session = session.policy(policy::ask()).start().await?;
    let reference = session.reference();
    // The prompt is sent once. Sending it again after a cut would do the work twice.
    let mut run = session.run(prompt).start().await?;
    loop {
        match terminal.show(run).await {
            Err(error) if error.kind() == ErrorKind::ConnectionLost => {
                eprintln!("\nThe connection dropped. Reconnecting to thread {}.", printable(reference.thread_id()));
                run = reattach_patiently(remote, &reference).await?.ok_or(error)?;
                eprintln!("Reattached.");
            }
            ending => return ending,
        }
    }
}

async fn connect(remote: &Remote) -> Result<Client> {
    Client::builder().connect(remote.connect().await?).await
}

/// The turn if it is still going, or else a run that ends as it did. The run keeps its session and client alive.
async fn reattach(remote: &Remote, reference: &SessionRef) -> Result<Option<Run>> {
    connect(remote).await?.resume(reference).policy(policy::ask()).start().await?.follow().await
}

async fn reattach_patiently(remote: &Remote, reference: &SessionRef) -> Result<Option<Run>> {
    let (start, mut pause) = (Instant::now(), FIRST_PAUSE);
    loop {
        match reattach(remote, reference).await {
            Err(error) if error.is_retryable() && start.elapsed() < LONGEST_OUTAGE => sleep(pause).await,
            result => return result,
        }
        pause = LONGEST_PAUSE.min(pause * 2);
    }
}

struct Terminal {
    lines: mpsc::Receiver<String>,
    /// What the next line answers. After an outage Codex sends the request again, under a new id, so a line that was typed
    /// meanwhile answers only a request that is the same in every detail.
    asked: Option<Request>,
}

impl Terminal {
    fn new() -> Self {
        let (sender, lines) = mpsc::channel(1);
        // A read from tokio's stdin can't be cancelled, and would keep the program from exiting.
        std::thread::spawn(move || {
            io::stdin().lines().map_while(io::Result::ok).try_for_each(|line| sender.blocking_send(line))
        });
        Self { lines, asked: None }
    }

    /// Prints the run's messages and asks about its requests, until it ends.
    async fn show(&mut self, mut run: Run) -> Result<Outcome> {
        let handle = run.handle();
        loop {
            let waiting = handle.pending().into_iter().next();
            if let Some(request) = waiting.as_ref().filter(|_| self.asked.is_none()) {
                eprintln!("\n{}\nAllow? [y/N]", request.details());
                self.asked = Some(request.clone());
            }
            tokio::select! {
                event = run.next() => match event {
                    Some(Event::Text(delta)) => eprint!("{}", printable_lines(&delta.text)),
                    Some(_) => {}
                    None => return run.await,
                },
                line = self.lines.recv(), if waiting.is_some() => {
                    let is_yes = line.is_some_and(|line| matches!(&*line.trim().to_lowercase(), "y" | "yes"));
                    let decision = if is_yes { Decision::Allow } else { Decision::Deny };
                    // If the answer is lost on its way, Codex sends the request again and it is asked anew.
                    let asked = self.asked.take();
                    let same = handle.pending().into_iter().find(|it| Some(it.wire()) == asked.as_ref().map(Request::wire));
                    if let Some(Err(error)) = same.map(|request| handle.answer(request.id(), decision)) {
                        eprintln!("{}", printable_lines(&error.to_string()));
                    }
                }
            }
        }
    }
}
