//! Measures codex-agent beside the other Codex clients, and prints the tables of `docs/performance.md`.
//!
//! One program plays three parts: the judge, each client, and the server that a client starts in Codex's place.

mod clients;
mod recording;
mod rows;
mod server;
mod usage;
mod workload;

use anyhow::Result;

fn main() -> Result<()> {
    let args: Vec<String> = std::env::args().skip(1).collect();
    match *args.iter().map(String::as_str).collect::<Vec<_>>() {
        ["app-server", ..] => server::serve(),
        ["client", client, job] => clients::run(client, job),
        ["profile", row, program, ref args @ ..] => rows::profile(row, program, args),
        ref filters => rows::print(filters),
    }
}
