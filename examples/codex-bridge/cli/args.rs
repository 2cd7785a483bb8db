//! The command line. The doc comments are its help.

use std::{
    io::{self, Read},
    path::PathBuf,
    time::Duration,
};

use clap::{Args, Parser, Subcommand, builder::FalseyValueParser, value_parser};
use codex_agent::{Approval, Effort, Sandbox};

use crate::{
    control::LONGEST_REQUEST,
    exit::{Failure, Result},
    run::{Mode, Rules, RunId, Task},
};

const EXIT_CODES: &str = "\
Exit codes:
   0  completed, or the command did its job     13  interrupted
   2  usage error, or the daemon refused        14  daemon unreachable
  10  BLOCKED: needs a human answer             15  STALLED: no activity for too long
  11  still running                             16  nothing to report
  12  failed";

/// Runs Codex in a daemon, and tells a run that stopped to ask from one that finished.
#[derive(Parser)]
#[command(name = "codex-bridge", version, args_override_self = true, after_help = EXIT_CODES)]
pub(super) struct Cli {
    #[command(subcommand)]
    pub(super) command: Command,
    /// Print the record or records as JSON, and nothing else
    #[arg(long, global = true, env = "CODEX_BRIDGE_JSON", value_parser = FalseyValueParser::new())]
    pub(super) json: bool,
    /// The daemon's control socket, in place of CODEX_BRIDGE_SOCKET
    #[arg(long, global = true, value_name = "PATH")]
    pub(super) socket: Option<PathBuf>,
}

#[derive(Subcommand)]
pub(super) enum Command {
    /// Start a run, and the daemon if need be
    Dispatch {
        #[command(flatten)]
        turn: Turn,
        /// Standing instructions for the model
        #[arg(long, allow_hyphen_values = true, value_name = "TEXT", value_parser = not_a_flag)]
        instructions: Option<String>,
    },
    /// Send another prompt to a finished run. Settings that no flag changes are kept
    #[command(mut_arg("prompt", |prompt| prompt.required(false).required_unless_present("resend")))]
    Resume {
        run_id: RunId,
        /// Send the run's last prompt again, in place of --prompt
        #[arg(long, conflicts_with = "prompt")]
        resend: bool,
        /// Go on under a new id, and leave this run's record as it is
        #[arg(long)]
        new_run: bool,
        #[command(flatten)]
        turn: Turn,
    },
    /// Show where a run stands
    Status { run_id: RunId },
    /// Wait, for a limited time, until a run is finished, blocked or stalled
    Wait {
        run_id: RunId,
        #[command(flatten)]
        window: Window,
    },
    /// Wait for as long as it takes, even across a restart of the daemon
    Watch {
        #[arg(required_unless_present = "all")]
        run_id: Option<RunId>,
        /// Watch every live run, and report the first that is finished, blocked or stalled
        #[arg(long, conflicts_with = "run_id")]
        all: bool,
        /// With --all: exit 16 if no run has settled in this time
        #[arg(long, value_name = "MS", conflicts_with = "run_id", value_parser = value_parser!(u64).range(1..))]
        heartbeat: Option<u64>,
        /// How long the daemon may be unreachable without a break
        #[arg(long, value_name = "MS", default_value_t = 300_000)]
        retry_unreachable: u64,
        #[command(flatten)]
        window: Window,
    },
    /// Answer a request that blocks a run
    Answer {
        run_id: RunId,
        /// The request's id, which `status` shows in brackets
        #[arg(long, value_name = "ID")]
        request: String,
        /// accept, approve-session, decline or cancel. For a question, text or JSON by question id; for a form, JSON
        #[arg(long, allow_hyphen_values = true, value_name = "VALUE")]
        answer: String,
    },
    /// Stop a run, its commands and its sub-agents
    Interrupt { run_id: RunId },
    /// Print what a finished run's last turn changed, as a patch. The run needs --checkpoints
    Diff { run_id: RunId },
    /// Take back a finished run's last turn, in the folder and in the conversation. The run needs --checkpoints
    Undo {
        run_id: RunId,
        /// Restore files even if they were changed after the turn
        #[arg(long)]
        force: bool,
    },
    /// List the runs, newest first
    List {
        /// Show only this many
        #[arg(long)]
        limit: Option<usize>,
    },
    /// Print a run's log, one JSON object a line
    Events {
        run_id: RunId,
        /// How many lines to skip
        #[arg(long, value_name = "N", default_value_t = 0)]
        since: u64,
        /// The most lines to print
        #[arg(long, value_name = "N", default_value_t = 500)]
        limit: u64,
    },
    /// Start, stop or look at the daemon
    Daemon {
        #[command(subcommand)]
        command: Option<DaemonCommand>,
    },
    /// Serve the bridge as MCP tools on standard input and output
    Mcp,
    /// Check Codex, the sign-in, the sandbox and the MCP servers, and that runs can start in this folder
    Doctor,
    /// Print a completion script
    Completions { shell: clap_complete::Shell },
}

#[derive(Subcommand)]
pub(super) enum DaemonCommand {
    /// Start it in the background, unless it runs
    Start,
    /// Interrupt its runs, and wait until it is gone
    Stop,
    /// Tell whether it runs (the default)
    Status,
    /// Run it in the foreground, for a service manager
    Run {
        #[arg(long, hide = true)]
        detach: bool,
    },
}

#[derive(Args)]
pub(super) struct Window {
    /// How long one wait lasts
    #[arg(long, value_name = "MS", default_value_t = 240_000)]
    timeout: u64,
}

impl Window {
    pub(super) fn limit(&self) -> Duration {
        Duration::from_millis(self.timeout)
    }
}

#[derive(Args)]
pub(super) struct Turn {
    /// What Codex is to do, or - to read that from standard input
    #[arg(long, required = true, allow_hyphen_values = true, value_name = "TEXT", value_parser = not_a_flag)]
    prompt: Option<String>,
    /// The folder to work in [default for a new run: the current one]
    #[arg(long, value_name = "DIR")]
    cwd: Option<PathBuf>,
    /// Wait until the run is finished, blocked or stalled, and exit with its code
    #[arg(long)]
    pub(super) wait: bool,
    #[command(flatten)]
    pub(super) window: Window,
    /// The model [default: the one in Codex's configuration]
    #[arg(long)]
    model: Option<String>,
    /// The model's provider: its id in Codex's configuration, or the URL of a Responses API that needs no key
    #[arg(long, value_name = "ID|URL")]
    provider: Option<String>,
    /// Lay NAME.config.toml in Codex's home over its configuration
    #[arg(long, value_name = "NAME")]
    profile: Option<String>,
    /// How hard the model reasons, such as low or high
    #[arg(long)]
    effort: Option<String>,
    /// read-only (the default), workspace-write or danger-full-access
    #[arg(long)]
    sandbox: Option<Sandbox>,
    /// untrusted, on-request (the default) or never
    #[arg(long)]
    approval: Option<Approval>,
    /// Let commands in the sandbox use the network
    #[arg(long, num_args = 0..=1, require_equals = true, default_missing_value = "true", value_name = "BOOL")]
    network: Option<bool>,
    /// For code that nobody trusts: commands read only the checkout, write nothing, and never ask
    #[arg(long)]
    isolated: bool,
    /// Behave as the Codex CLI does: commands see your credentials and variables, and an accepted one may leave the
    /// sandbox
    #[arg(long, num_args = 0..=1, require_equals = true, default_missing_value = "true", value_name = "BOOL")]
    inherit: Option<bool>,
    /// Record the folder around each turn, for diff and undo
    #[arg(long)]
    checkpoints: bool,
    /// Kinds: exec, patch, fileChange, permissions, userInput, elicitation, toolCall. Modes: ask (the default),
    /// approve, deny. May be repeated
    #[arg(long, value_name = "KIND=MODE", value_parser = Rules::parse)]
    policy: Vec<Rules>,
    /// Approve every command, patch and MCP tool, unless --policy says otherwise
    #[arg(long, conflicts_with = "auto_deny")]
    auto_approve: bool,
    /// Deny every request, unless --policy says otherwise
    #[arg(long)]
    auto_deny: bool,
}

impl Turn {
    pub(super) fn task(&self) -> Result<Task> {
        let blanket = [(self.auto_approve, Mode::Approve), (self.auto_deny, Mode::Deny)];
        let blanket = blanket.into_iter().find_map(|(is_set, mode)| is_set.then(|| Rules::all(mode)));
        Ok(Task {
            prompt: if self.prompt.as_deref() == Some("-") { Some(read_prompt()?) } else { self.prompt.clone() },
            cwd: self.cwd.clone(),
            model: self.model.clone(),
            provider: self.provider.clone(),
            profile: self.profile.clone(),
            effort: self.effort.clone().map(Effort::from),
            sandbox: self.sandbox,
            approval: self.approval,
            network: self.network,
            isolated: self.isolated,
            inherit: self.inherit,
            checkpoints: self.checkpoints,
            instructions: None,
            policy: self.policy.iter().fold(blanket.unwrap_or_default(), Rules::with),
        })
    }
}

/// Text may start with a dash. But `--prompt $EMPTY --wait` must not send "--wait" and exit 0 at once.
fn not_a_flag(text: &str) -> Result<String, &'static str> {
    let flags = Turn::augment_args(clap::Command::new("turn"));
    let is_flag = |name| flags.get_arguments().any(|flag| flag.get_long() == Some(name));
    match text.strip_prefix("--").is_some_and(is_flag) {
        true => Err("that is a flag, so the text before it is missing"),
        false => Ok(text.into()),
    }
}

fn read_prompt() -> Result<String> {
    let mut text = String::new();
    let mut input = io::stdin().take(LONGEST_REQUEST as u64);
    let read = input.read_to_string(&mut text);
    if input.limit() == 0 {
        return Err(Failure::refused("the prompt is over 16 MiB; put it in a file, and name the file"));
    }
    read.map_err(|error| Failure::refused(format!("can't read the prompt, which must be UTF-8: {error}")))?;
    Ok(text.trim_start_matches('\u{feff}').replace("\r\n", "\n"))
}
