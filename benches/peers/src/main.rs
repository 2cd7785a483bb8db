//! Measures codex-agent beside the other Codex clients, and prints the tables of `docs/performance.md`.
//!
//! One program plays three parts: the judge, this crate's client, and the server that a client starts in Codex's place.

mod ours;
mod recording;
mod rows;
mod server;

use anyhow::Result;

fn main() -> Result<()> {
    let args: Vec<String> = std::env::args().skip(1).collect();
    match *args.iter().map(String::as_str).collect::<Vec<_>>() {
        ["app-server", ..] => server::serve(),
        ["client", _job] => ours::main(),
        [set_up @ ("default" | "isolated" | "inherit"), count] => ours::jobs(set_up, count.parse()?),
        ["profile", row, program, ref args @ ..] => rows::profile(row, program, args),
        ref filters => rows::print(filters),
    }
}
