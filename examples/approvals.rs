//! Lets Codex work in the current folder, and asks at the terminal before it goes beyond its sandbox.
//!
//! ```text
//! cargo run --example approvals -- "Install the dependencies and run the tests."
//! ```

use std::{io, process::ExitCode};

use codex_agent::{
    Client, Decision, ErrorKind, Policy, Request, Sandbox, Status,
    policy::{self, Action, printable, printable_lines},
};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

#[tokio::main]
async fn main() -> ExitCode {
    let Some(prompt) = std::env::args().nth(1) else {
        eprintln!("usage: approvals PROMPT");
        return ExitCode::from(2);
    };
    if let Err(error) = work(&prompt).await {
        eprintln!("error: {error}");
        return ExitCode::FAILURE;
    }
    ExitCode::SUCCESS
}

async fn work(prompt: &str) -> Result<()> {
    let client = Client::spawn().await?;
    // `ask` parks requests, so that the loop below can put them to the user one at a time.
    let policy = policy::deny_outside(".").or(policy::ask());
    let session = client.session(".").sandbox(Sandbox::WorkspaceWrite).policy(policy).start().await?;

    let run = session.run(prompt).start().await?;
    let handle = run.handle();
    while handle.wait().await == Status::Blocked {
        let Some(request) = handle.pending().into_iter().next() else { continue };
        let id = request.id().clone();
        let decision = tokio::task::spawn_blocking(move || ask_the_user(&request)).await??;
        match handle.answer(&id, decision) {
            // Codex took the request back, or the answer didn't fit and the request is asked again.
            Err(error) if matches!(error.kind(), ErrorKind::NotPending | ErrorKind::InvalidInput) => {
                eprintln!("{error}")
            }
            answered => answered?,
        }
    }

    let outcome = run.await?;
    println!("{}", printable_lines(outcome.text()));
    for denial in outcome.denied() {
        eprintln!("denied by {}: {}", denial.ruling.rule, denial.request.summary());
    }
    for question in outcome.questions() {
        eprintln!("unanswered: {}", printable(&question.text));
    }
    Ok(client.close().await?)
}

fn ask_the_user(request: &Request) -> io::Result<Decision> {
    eprintln!("\n{}\nRequest: {}", request.details(), request.summary());
    if let Action::Questions(questions) = request.action() {
        let mut answers = Vec::new();
        for question in questions {
            let answer = read_line(&printable(&question.question))?;
            answers.extend((!answer.is_empty()).then_some((&question.id, answer)));
        }
        return Ok(if answers.is_empty() { Decision::Deny } else { Decision::answers(answers) });
    }
    Ok(match read_line("Allow? [y]es, for the [s]ession, [N]o, [q]uit the run:")?.to_lowercase().as_str() {
        "y" | "yes" => Decision::Allow,
        "s" | "session" => Decision::AllowForSession,
        "q" | "quit" => Decision::Cancel,
        _ => Decision::Deny,
    })
}

/// At the end of the input this is an empty line, which denies.
fn read_line(question: &str) -> io::Result<String> {
    eprint!("{question} ");
    let mut line = String::new();
    io::stdin().read_line(&mut line)?;
    Ok(line.trim().to_owned())
}
