//! What the server, the wire and the users share: the dice, this seed's faults, and the record.

use std::{
    fmt::{self, Write},
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    task::Poll,
    time::Duration,
};

use fastrand::Rng;
use tokio::time::{Instant, sleep};

use super::{ledger::Ledger, server::Agenda, wire::Wire};

/// What goes wrong in one seed.
#[derive(Clone, Copy, Debug)]
pub(super) struct Weather {
    /// Reads and writes move only some of the bytes.
    pub(super) splits: bool,
    /// Frames come twice in a row, and lines of noise between them.
    pub(super) stutters: bool,
    /// Frames go missing, are malformed, or come again much later.
    pub(super) lossy: bool,
    /// The server may take longer than the client's deadlines.
    pub(super) slow: bool,
    /// The connection breaks once this many bytes have crossed it, in either direction.
    pub(super) cut_at: Option<usize>,
    /// The client dials again after a cut. The next connection may be cut too, and may reach a server that restarted.
    pub(super) supervised: bool,
    pub(super) closes_early: bool,
    /// The server begins turns by itself.
    pub(super) restless: bool,
    pub(super) max_in_flight: usize,
    pub(super) max_backlog_bytes: usize,
}

pub(super) struct World {
    pub(super) dice: Rng,
    pub(super) weather: Weather,
    pub(super) wire: Wire,
    pub(super) agenda: Agenda,
    pub(super) ledger: Ledger,
    /// The invariants that did not hold.
    pub(super) broken: Vec<String>,
    pub(super) trace: Option<String>,
    began: Instant,
}

impl World {
    pub(super) fn one_in(&mut self, chances: u32) -> bool {
        self.dice.u32(..chances) == 0
    }

    /// Whether the client hears all that the server says, in time. Then it has no excuse.
    pub(super) fn is_reliable(&self) -> bool {
        !self.weather.lossy && !self.weather.slow && self.wire.cuts == 0
    }

    pub(super) fn require(&mut self, holds: bool, otherwise: impl FnOnce() -> String) {
        if !holds {
            let broken = otherwise();
            self.note(format_args!("BROKEN: {broken}"));
            self.broken.push(broken);
        }
    }

    pub(super) fn note(&mut self, what: fmt::Arguments<'_>) {
        if let Some(trace) = &mut self.trace {
            writeln!(trace, "{:9.3} {what}", self.began.elapsed().as_secs_f64()).unwrap();
        }
    }
}

#[derive(Clone)]
pub(super) struct Sim(Arc<Mutex<World>>);

impl Sim {
    pub(super) fn new(seed: u64, traced: bool) -> Self {
        let mut dice = Rng::with_seed(seed);
        let supervised = seed % 4 == 3;
        let weather = Weather {
            supervised,
            splits: dice.bool(),
            stutters: dice.u8(..4) == 0,
            lossy: dice.u8(..4) == 0,
            slow: dice.u8(..6) == 0,
            cut_at: (dice.u8(..5) == 0 || supervised).then(|| dice.usize(..16_000)),
            closes_early: dice.u8(..10) == 0,
            restless: dice.u8(..5) == 0,
            max_in_flight: if dice.u8(..4) == 0 { dice.usize(1..3) } else { 64 },
            max_backlog_bytes: if dice.u8(..8) == 0 { dice.usize(1500..6000) } else { 256 << 20 },
        };
        let (wire, agenda, ledger, broken) = Default::default();
        let (trace, began) = (traced.then(String::new), Instant::now());
        Self(Arc::new(Mutex::new(World { dice, weather, wire, agenda, ledger, broken, trace, began })))
    }

    /// The client must not be called while this is held.
    pub(super) fn world(&self) -> MutexGuard<'_, World> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn into_world(self) -> World {
        let world = Arc::into_inner(self.0).expect("the client leaked its transport, a policy or a tool");
        world.into_inner().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn below(&self, bound: usize) -> usize {
        self.world().dice.usize(..bound)
    }

    pub(super) fn one_in(&self, chances: u32) -> bool {
        self.world().one_in(chances)
    }

    /// Lets others go first: for a few polls, for some milliseconds, or now and then for longer than a stall takes.
    pub(super) async fn pause(&self) {
        let millis = match self.below(32) {
            0 => self.below(20 * 60_000),
            1..12 => self.below(30),
            _ => 0,
        };
        if millis > 0 {
            return sleep(Duration::from_millis(millis as u64)).await;
        }
        std::future::poll_fn(|cx| {
            if self.one_in(2) {
                return Poll::Ready(());
            }
            cx.waker().wake_by_ref();
            Poll::Pending
        })
        .await;
    }

    /// Awaits the future, or sometimes drops it half-way.
    pub(super) async fn impatiently<T>(&self, future: impl IntoFuture<Output = T>) -> Option<T> {
        let impatient = self.one_in(8);
        tokio::select! {
            biased;
            output = future.into_future() => Some(output),
            () = self.pause(), if impatient => None,
        }
    }
}
