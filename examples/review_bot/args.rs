//! The command line.

use std::{env, num::NonZeroUsize, path::PathBuf, time::Duration};

use clap::{Parser, ValueEnum, value_parser};
use codex_agent::{Effort, Provider};

use crate::{finding::Severity, formats::Format, ignore::Glob};

const KEY_VARIABLE: &str = "REVIEW_BOT_PROVIDER_KEY";

/// Reviews what a checkout's HEAD changes. Exits with 0 to approve, 1 to ask for changes, 2 on failure.
#[derive(Parser)]
pub(crate) struct Args {
    /// The git checkout to review.
    pub(crate) checkout: PathBuf,
    /// The branch, tag or commit that the changes start from.
    pub(crate) base: String,

    /// How to print the review.
    #[arg(long, default_value = "text", ignore_case = true)]
    format: Format,
    /// The same as `--format json`.
    #[arg(long, conflicts_with = "format")]
    json: bool,
    /// The least severity that keeps a change from being approved.
    #[arg(long, value_name = "SEVERITY", default_value = "medium", ignore_case = true)]
    pub(crate) fail_on: Severity,
    /// Files that need no review, as in .gitignore. Can be repeated.
    #[arg(long, value_name = "GLOB")]
    pub(crate) ignore: Vec<Glob>,
    /// A file of the team's rules, by its path in the repository. It is read from the base. Can be repeated.
    #[arg(long, value_name = "PATH")]
    pub(crate) guidelines: Vec<PathBuf>,

    /// The model [default: the one in Codex's configuration]
    #[arg(long, help_heading = "Model")]
    pub(crate) model: Option<String>,
    /// How hard the model reasons, such as low, medium or high.
    #[arg(long, help_heading = "Model", value_parser = |name: &str| Ok::<_, String>(Effort::from(name)))]
    pub(crate) effort: Option<Effort>,
    /// A provider of Codex's configuration, or the URL of a Responses API, whose key is in REVIEW_BOT_PROVIDER_KEY.
    #[arg(long, help_heading = "Model", value_name = "ID|URL")]
    provider: Option<String>,

    /// The time for the whole review, such as 90s or 1h.
    #[arg(long, help_heading = "Limits", default_value = "30m", value_parser = humantime::parse_duration)]
    pub(crate) timeout: Duration,
    /// Stop once all parts together have used this many tokens.
    #[arg(long, help_heading = "Limits", value_name = "TOKENS")]
    pub(crate) token_budget: Option<u64>,
    /// How many parts are reviewed at once.
    #[arg(long, help_heading = "Limits", default_value = "8")]
    pub(crate) jobs: NonZeroUsize,
    /// How much of the diff one session reads.
    #[arg(long, help_heading = "Limits", value_name = "BYTES", default_value = "64000")]
    #[arg(value_parser = value_parser!(u32).range(8_000..=1_000_000))]
    pub(crate) part_bytes: u32,
    /// How much diff is reviewed in all. Past it the largest files are left out, and the change is not approved.
    #[arg(long, help_heading = "Limits", value_name = "BYTES", default_value = "4000000")]
    pub(crate) max_bytes: usize,

    /// Let the model run this shell command on a scratch copy of the checkout, with no network.
    #[arg(long, help_heading = "Tests", value_name = "COMMAND")]
    pub(crate) tests: Option<String>,
    /// A folder that the tests may read, such as ~/.rustup. Can be repeated.
    #[arg(long, help_heading = "Tests", value_name = "FOLDER", requires = "tests")]
    pub(crate) toolchain: Vec<PathBuf>,
}

impl Args {
    pub(crate) fn format(&self) -> Format {
        if self.json { Format::Json } else { self.format }
    }

    pub(crate) fn provider(&self) -> Option<Provider> {
        let provider = self.provider.as_deref()?;
        if !provider.contains("://") {
            return Some(provider.into());
        }
        // A CI system sets a secret that it doesn't have to the empty string.
        let key = env::var(KEY_VARIABLE).ok().filter(|key| !key.is_empty());
        Some(key.into_iter().fold(Provider::compatible(provider), Provider::key))
    }
}

/// The format that a command line asks for, even if it doesn't parse, so that the mistake can be reported in it.
pub(crate) fn format_despite_mistakes() -> Format {
    let words: Vec<_> = env::args_os().map(|word| word.to_string_lossy().into_owned()).collect();
    let named = words.array_windows().find_map(|[previous, word]| match (previous.as_str(), word.as_str()) {
        (_, "--json") => Some("json"),
        ("--format", name) => Some(name),
        (_, word) => word.strip_prefix("--format="),
    });
    named.and_then(|name| Format::from_str(name, true).ok()).unwrap_or(Format::Text)
}
