//! Runs the users and the server inside one task, in an order that the seed chooses.
//!
//! As tasks of tokio's they would not be replayable, since it wakes the watchers of one channel in a random order.
//! This also leaves tokio's count of tasks to the client alone.

use std::{
    cell::{Cell, RefCell},
    future::poll_fn,
    rc::Rc,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    task::{Context, Poll, Wake, Waker},
};

use futures::{FutureExt, channel::oneshot, future::LocalBoxFuture, task::AtomicWaker};

use super::world::Sim;

#[derive(Clone)]
pub(super) struct Stage {
    pub(super) sim: Sim,
    arrivals: Rc<RefCell<Vec<LocalBoxFuture<'static, ()>>>>,
    unfinished: Rc<Cell<usize>>,
}

impl Stage {
    /// The result resolves when the actor is done. Dropping it lets the actor go on.
    pub(super) fn spawn(&self, actor: impl Future<Output = ()> + 'static) -> oneshot::Receiver<()> {
        let (sender, done) = oneshot::channel();
        self.arrivals.borrow_mut().push(Box::pin(actor.map(|()| drop(sender))));
        self.unfinished.set(self.unfinished.get() + 1);
        done
    }

    /// How many actors are unfinished, apart from the one that asks.
    pub(super) fn others(&self) -> usize {
        self.unfinished.get() - 1
    }
}

struct Bell {
    rung: AtomicBool,
    task: Arc<AtomicWaker>,
}

impl Wake for Bell {
    fn wake(self: Arc<Self>) {
        self.rung.store(true, Relaxed);
        self.task.wake();
    }
}

/// Returns when `lead` does, and drops the other actors.
pub(super) async fn run<F: Future<Output = ()> + 'static>(sim: &Sim, lead: impl FnOnce(Stage) -> F) {
    let stage = Stage { sim: sim.clone(), arrivals: Rc::default(), unfinished: Rc::default() };
    let mut done = stage.spawn(lead(stage.clone()));
    let (mut actors, task) = (Vec::new(), Arc::new(AtomicWaker::new()));
    poll_fn(|cx| {
        task.register(cx.waker());
        loop {
            for actor in stage.arrivals.take() {
                actors.push((actor, Arc::new(Bell { rung: true.into(), task: task.clone() })));
            }
            let rung = Vec::from_iter((0..actors.len()).filter(|&index| actors[index].1.rung.load(Relaxed)));
            if rung.is_empty() {
                break;
            }
            // The client's own tasks get their turn.
            if sim.one_in(4) {
                cx.waker().wake_by_ref();
                break;
            }
            let index = rung[sim.below(rung.len())];
            let (actor, bell) = &mut actors[index];
            bell.rung.store(false, Relaxed);
            if actor.poll_unpin(&mut Context::from_waker(&Waker::from(bell.clone()))).is_ready() {
                drop(actors.swap_remove(index));
                stage.unfinished.set(stage.unfinished.get() - 1);
            }
        }
        if done.poll_unpin(cx).is_ready() { Poll::Ready(()) } else { Poll::Pending }
    })
    .await;
}
