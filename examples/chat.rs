//! A conversation at the terminal, about the current folder, in a read-only sandbox.
//!
//! ```text
//! cargo run --example chat -- --session ~/chat.json
//! ```
//!
//! A line that you type while Codex is working steers it. Ctrl-C interrupts it, and at the prompt it quits, as Ctrl-D
//! does. Start again with the same file to go on where you left off.

use std::{
    collections::VecDeque,
    fs,
    io::{self, Write},
    path::{Path, PathBuf},
    process::ExitCode,
};

use clap::Parser;
use codex_agent::{
    Client, Event, Input, Session,
    policy::{printable, printable_lines},
    protocol::ThreadItem,
};
use futures::StreamExt;
use tokio::sync::mpsc;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

/// Chat with Codex about the current folder.
#[derive(Parser)]
struct Args {
    /// Where the conversation's reference is kept. If the file exists, the conversation is resumed.
    #[arg(long, value_name = "FILE")]
    session: Option<PathBuf>,
}

#[tokio::main]
async fn main() -> ExitCode {
    if let Err(error) = chat(Args::parse().session.as_deref()).await {
        eprintln!("error: {error}");
        return ExitCode::FAILURE;
    }
    ExitCode::SUCCESS
}

async fn chat(file: Option<&Path>) -> Result<()> {
    let client = Client::spawn().await?;
    let session = match file.filter(|file| file.exists()) {
        Some(file) => {
            let reference = serde_json::from_slice(&fs::read(file)?)
                .map_err(|error| format!("{file:?} holds no session ({error}). Name another file"))?;
            client.resume(&reference).start().await?
        }
        None => client.session(".").start().await?,
    };
    let mut user = User::listen();
    while let Some(prompt) = user.next_prompt().await {
        match take_turn(&session, prompt, &mut user).await {
            Err(error) if !client.is_closed() => eprintln!("[{error}]"),
            Err(error) => return Err(error),
            // Codex has stored the thread by now, so the reference can be resumed.
            Ok(()) => file.map_or(Ok(()), |file| fs::write(file, serde_json::to_vec(&session.reference())?))?,
        }
    }
    Ok(client.close().await?)
}

async fn take_turn(session: &Session, prompt: Input, user: &mut User) -> Result<()> {
    let mut run = session.run(prompt).start().await?;
    let handle = run.handle();
    loop {
        tokio::select! {
            event = run.next() => match event {
                Some(Event::SteerLost(input)) => user.unheard.push_back(input.into()),
                Some(event) => show(&event)?,
                None => return Ok(()),
            },
            Some(line) = user.lines.recv() => {
                // A turn that is ending takes no more input.
                if handle.steer(&line).await.is_err() {
                    user.unheard.push_back(line.into());
                }
            }
            Some(()) = user.interrupts.recv() => drop(handle.interrupt().await),
        }
    }
}

fn show(event: &Event) -> io::Result<()> {
    let mut out = io::stdout();
    match event {
        Event::Text(delta) => write!(out, "{}", printable_lines(&delta.text))?,
        Event::ItemCompleted(item) if matches!(**item, ThreadItem::AgentMessage(_)) => writeln!(out)?,
        Event::Abandoned { .. } => writeln!(out, " [cut short]")?,
        Event::ItemStarted(item) => item.tool_name().iter().for_each(|tool| eprintln!("[{}]", printable(tool))),
        Event::Retrying(error) => eprintln!("[retrying: {error}]"),
        Event::Finished(outcome) => {
            outcome.denied().iter().for_each(|denial| eprintln!("[denied: {}]", denial.request.summary()));
            outcome.error().iter().for_each(|error| eprintln!("[{error}]"));
        }
        _ => {}
    }
    out.flush()
}

/// What comes from the keyboard.
struct User {
    lines: mpsc::Receiver<String>,
    interrupts: mpsc::Receiver<()>,
    /// Steering that the model never saw, to be the next prompts.
    unheard: VecDeque<Input>,
}

impl User {
    fn listen() -> Self {
        let ((send_line, lines), (send_interrupt, interrupts)) = (mpsc::channel(1), mpsc::channel(1));
        // A read of stdin can't be cancelled, so on tokio's pool it would keep the program from ending.
        std::thread::spawn(move || {
            let lines = io::stdin().lines().map_while(io::Result::ok);
            lines.filter(|line| !line.trim().is_empty()).try_for_each(|line| send_line.blocking_send(line))
        });
        tokio::spawn(
            async move { while tokio::signal::ctrl_c().await.is_ok() && send_interrupt.send(()).await.is_ok() {} },
        );
        Self { lines, interrupts, unheard: VecDeque::new() }
    }

    async fn next_prompt(&mut self) -> Option<Input> {
        if let Some(input) = self.unheard.pop_front() {
            return Some(input);
        }
        eprint!("> ");
        tokio::select! {
            line = self.lines.recv() => line.map(Input::from),
            Some(()) = self.interrupts.recv() => None,
        }
    }
}
