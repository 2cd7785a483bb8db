//! The rows that the replay server plays.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use others::{Job, Report, Tape};

use super::{BARE, CODES, Finding, OURS, RUNS, SDK, Stage, median};
use crate::recording::Recording;

pub const CLIENTS: [&str; 4] = [OURS, CODES, SDK, BARE];

const MIB: f64 = (1 << 20) as f64;

pub struct Row {
    pub name: &'static str,
    title: &'static str,
    pub job: Job,
}

const fn named(name: &'static str, title: &'static str, job: Job) -> Row {
    Row { name, title, job }
}

const PACED: Job = Job { gap: Duration::from_micros(100), ..Job::new(Tape::Text, 50) };

pub const ROWS: [Row; 6] = [
    named("deltas", "Text deltas in bulk", Job::new(Tape::Text, 3000)),
    named("sessions", "100 sessions interleaved", Job { sessions: 100, ..Job::new(Tape::Text, 30) }),
    named("mix", "A mix of items, output and usage", Job::new(Tape::Mix, 1000)),
    named("paced", "Deltas arriving one at a time", PACED),
    named("approvals", "Approval round trips", Job::new(Tape::Approval, 3000)),
    named("huge", "One 16 MiB frame", Job::new(Tape::Output, 1)),
];

const AWAKE: Job = Job { sessions: 2, ..Job::new(Tape::Text, 3000) };
const ASLEEP: Job = Job { nap: Duration::from_secs(3), ..AWAKE };

pub fn row(name: &str) -> Result<&'static Row> {
    ROWS.iter().find(|row| row.name == name).with_context(|| format!("the replay server plays no row {name:?}"))
}

/// The runs of one client on one job.
struct Runs(Vec<Report>);

impl Runs {
    /// Takes turns, so that a slow spell of the machine hits all alike.
    fn interleaved<const N: usize>(stage: &Stage, entrants: [(&str, Job); N]) -> Result<[Self; N]> {
        let mut all = entrants.map(|_| Self(Vec::new()));
        for _ in 0..RUNS {
            for ((client, job), runs) in entrants.iter().zip(&mut all) {
                runs.0.push(stage.replay(client, *job)?);
            }
        }
        Ok(all)
    }

    fn cpu_ms(&self) -> f64 {
        median(self.0.iter().map(|report| (report.cpu - report.opening).as_secs_f64() * 1e3))
    }

    fn opening_ms(&self) -> f64 {
        median(self.0.iter().map(|report| report.opening.as_secs_f64() * 1e3))
    }

    fn peak_mib(&self) -> f64 {
        median(self.0.iter().map(|report| report.peak_bytes as f64 / MIB))
    }

    fn turn_ms(&self) -> f64 {
        median(self.0.iter().flat_map(|report| &report.turns).map(|turn| turn.as_secs_f64() * 1e3))
    }

    /// How many runs delivered something else than the bare loop.
    fn faulty(&self, bare: &Report) -> usize {
        self.0.iter().filter(|report| report.delivered != bare.delivered).count()
    }
}

/// The frames that one session's repeats come to, and their bytes.
fn size(stage: &Stage, job: Job) -> Result<(usize, usize)> {
    let recording = Recording::read(stage.real.codex_home())?;
    let [_, middle, _] = recording.parts(job.tape)?;
    Ok((middle.len() * job.repeats, middle.concat().len() * job.repeats))
}

impl Row {
    /// Returns its line of the table.
    pub(super) fn compare(&self, stage: &Stage) -> Result<String> {
        let all = Runs::interleaved(stage, CLIENTS.map(|client| (client, self.job)))?;
        let [ours, codes, sdk, bare] = &all;
        let expected = &bare.0[0];
        ensure!(ours.faulty(expected) == 0, "{OURS} did not deliver what the bare loop did: {:?}", ours.0);

        let cells = all.each_ref().map(|runs| {
            let cost = format!("{:.0} + {:.0} ms, {:.0} MiB", runs.opening_ms(), runs.cpu_ms(), runs.peak_mib());
            match runs.faulty(expected) {
                0 => cost,
                faulty => format!("{cost} (lost events in {faulty} of {RUNS} runs)"),
            }
        });
        let frames = size(stage, self.job)?.0 * self.job.sessions;
        let (over_bare, under_peers) =
            (ours.cpu_ms() / bare.cpu_ms(), codes.cpu_ms().min(sdk.cpu_ms()) / ours.cpu_ms());
        Ok(format!("| {} | {frames} | {} | {over_bare:.2}x | {under_peers:.2}x |", self.title, cells.join(" | ")))
    }
}

/// Two sessions in a flood, with both consumers awake and with one asleep.
pub(super) fn sleeper(stage: &Stage) -> Result<Finding> {
    let [asleep, awake] = Runs::interleaved(stage, [(OURS, ASLEEP), (OURS, AWAKE)])?;
    let lost = asleep.faulty(&stage.replay(BARE, AWAKE)?) > 0;
    let share = (asleep.peak_mib() - awake.peak_mib()) * MIB / size(stage, ASLEEP)?.1 as f64;
    let (beside_sleeper, beside_reader) = (asleep.turn_ms(), awake.turn_ms());
    Ok((
        "A consumer that sleeps 3 s in a flood",
        format!(
            "{} lost; the other session took {beside_sleeper:.0} ms ({beside_reader:.0} ms with no sleeper); \
             its backlog took {:.0}% of its size on the wire",
            if lost { "events" } else { "nothing" },
            share * 100.0
        ),
    ))
}

pub(super) fn tenfold(stage: &Stage) -> Result<Finding> {
    let mut ratios = Vec::new();
    for (name, job) in ROWS.iter().map(|row| (row.name, row.job)).chain([("sleeper", ASLEEP)]) {
        let larger = Job { repeats: job.repeats * 10, ..job };
        let [small, large] = Runs::interleaved(stage, [(OURS, job), (OURS, larger)])?;
        let expected = stage.replay(BARE, Job { gap: Duration::ZERO, ..larger })?;
        ensure!(large.faulty(&expected) == 0, "{OURS} did not deliver what the bare loop did: {:?}", large.0);
        let ratio = large.cpu_ms() / small.cpu_ms();
        ratios.push(format!("{name} {ratio:.1}x"));
    }
    Ok(("The CPU of ten times each stream", ratios.join(", ")))
}
