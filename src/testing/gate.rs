//! A point in a story that the test controls.

use tokio::sync::watch;

/// Holds a story at [`Story::waits_for`](super::Story::waits_for) until the test opens it. Clones are the same gate.
#[derive(Clone, Debug, Default)]
pub struct Gate(watch::Sender<State>);

#[derive(Debug, Default)]
struct State {
    reached: bool,
    open: bool,
}

impl Gate {
    /// A closed gate.
    pub fn new() -> Self {
        Self::default()
    }

    /// Lets every story through, now and from now on.
    pub fn open(&self) {
        self.0.send_modify(|state| state.open = true);
    }

    /// Waits until a story has come to the gate. The events of its earlier steps may still be on their way.
    pub async fn reached(&self) {
        self.until(|state| state.reached).await;
    }

    pub(super) async fn pass(&self) {
        self.0.send_modify(|state| state.reached = true);
        self.until(|state| state.open).await;
    }

    async fn until(&self, condition: fn(&State) -> bool) {
        // Fails only without a sender, and `self` is one.
        let _ = self.0.subscribe().wait_for(condition).await;
    }
}
