//! Keeps the tracing subscriber away from the connection. It is the caller's code, and may block or call the client.
//!
//! Each session queues what it has to say, and a blocking thread makes the spans from that, in order.

use std::{
    collections::VecDeque,
    mem,
    panic::{AssertUnwindSafe, catch_unwind},
    path::Path,
    sync::{Arc, Mutex},
    time::Duration,
};

use tokio::{runtime::Handle, sync::oneshot, time::timeout};
use tracing::{Dispatch, Span, dispatcher, subscriber::NoSubscriber};

use super::spans::Spans;
pub(crate) use super::spans::{call, record_error};
use crate::{engine::Note, sync::lock};

/// How far a subscriber may fall behind a session before what it has missed is dropped.
const MAX_QUEUED: usize = 8192;

/// The longest that a policy, a tool or a caller waits for the subscriber.
const MAX_WAIT: Duration = Duration::from_millis(250);

type Task = Box<dyn FnOnce(&mut Spans) + Send>;

/// The way to one session's spans, or to the client's.
#[derive(Clone)]
pub(crate) struct Tracer(Arc<Shared>);

struct Shared {
    /// The subscriber of whoever started the session. The connection's tasks may have another.
    dispatch: Dispatch,
    runtime: Handle,
    queue: Mutex<Queue>,
    spans: Mutex<Spans>,
}

#[derive(Default)]
struct Queue {
    tasks: VecDeque<Task>,
    /// A thread is working through the tasks.
    is_served: bool,
}

/// Something that the subscriber's thread will get to.
pub(crate) struct Later<T>(oneshot::Receiver<T>);

pub(crate) type Flush = Later<()>;

impl<T> Later<T> {
    /// `None` if the subscriber is too slow.
    pub(crate) async fn wait(self) -> Option<T> {
        timeout(MAX_WAIT, self.0).await.ok()?.ok()
    }
}

impl Tracer {
    /// `None` if there is no subscriber. Call it on the caller's task, whose span is the session's parent.
    pub(crate) fn for_session(cwd: &Path, with_content: bool) -> Option<Self> {
        Self::new(&Handle::current(), || Spans::of_session(cwd, with_content))
    }

    pub(super) fn for_client(runtime: &Handle) -> Option<Self> {
        Self::new(runtime, Spans::default)
    }

    fn new(runtime: &Handle, spans: impl FnOnce() -> Spans) -> Option<Self> {
        let dispatch = Some(dispatcher::get_default(Dispatch::clone)).filter(|it| !it.is::<NoSubscriber>())?;
        Some(Self(Arc::new(Shared {
            dispatch,
            runtime: runtime.clone(),
            queue: Mutex::default(),
            spans: Mutex::new(spans()),
        })))
    }

    pub(super) fn note(&self, note: Note) {
        self.queue(move |spans| spans.take(note));
    }

    pub(super) fn set_parent_of_next_run(&self, parent: Option<Span>) {
        self.queue(move |spans| spans.set_parent_of_next_run(parent));
    }

    pub(super) fn flush(&self) -> Flush {
        self.ask(|_| ())
    }

    pub(super) fn close(&self) {
        self.queue(|spans| drop(mem::take(spans)));
    }

    pub(super) fn is_busy(&self) -> bool {
        lock(&self.0.queue).is_served
    }

    /// Looks at the spans once all that came before has been traced.
    pub(super) fn ask<T: Send + 'static>(&self, ask: impl FnOnce(&mut Spans) -> T + Send + 'static) -> Later<T> {
        let (sender, receiver) = oneshot::channel();
        self.queue(move |spans| _ = sender.send(ask(spans)));
        Later(receiver)
    }

    fn queue(&self, task: impl FnOnce(&mut Spans) + Send + 'static) {
        let mut queue = lock(&self.0.queue);
        if queue.tasks.len() >= MAX_QUEUED {
            // A task may hold the last copy of a span, so even dropping it is for a blocking thread.
            let missed = mem::replace(&mut queue.tasks, VecDeque::from([Box::new(Spans::start_afresh) as Task]));
            self.0.runtime.spawn_blocking(move || drop(missed));
        }
        queue.tasks.push_back(Box::new(task));
        if !mem::replace(&mut queue.is_served, true) {
            drop(queue);
            let shared = self.0.clone();
            self.0.runtime.spawn_blocking(move || dispatcher::with_default(&shared.dispatch, || shared.serve()));
        }
    }
}

impl Shared {
    fn serve(&self) {
        while let Some(task) = self.next_task() {
            // The panic hook has reported it, and the other spans are still worth making.
            _ = catch_unwind(AssertUnwindSafe(|| task(&mut lock(&self.spans))));
        }
    }

    fn next_task(&self) -> Option<Task> {
        let mut queue = lock(&self.queue);
        queue.is_served = !queue.tasks.is_empty();
        queue.tasks.pop_front()
    }
}
