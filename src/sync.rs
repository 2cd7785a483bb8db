//! Locking that survives a panic, and blocking that holds up no task.

use std::{
    any::Any,
    sync::{Mutex, MutexGuard, PoisonError},
};

/// Locks even after a panic, so that whoever waits can still be given an ending.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Runs blocking work on a thread that is meant for it. Its panic is raised here.
pub(crate) async fn unblock<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    // Erased, since tokio compiles a thousand lines for each type of task.
    let result = unblock_any(Box::new(|| Box::new(work()))).await;
    *result.downcast().expect("the work's own result comes back")
}

async fn unblock_any(work: Box<dyn FnOnce() -> Box<dyn Any + Send> + Send>) -> Box<dyn Any + Send> {
    // A policy can be tested without a runtime, and then there is no task to hold up.
    let Ok(runtime) = tokio::runtime::Handle::try_current() else { return work() };
    let (dispatch, span) = (tracing::dispatcher::get_default(Clone::clone), tracing::Span::current());
    let work = move || tracing::dispatcher::with_default(&dispatch, || span.in_scope(work));
    match runtime.spawn_blocking(work).await.map_err(tokio::task::JoinError::try_into_panic) {
        Ok(result) => result,
        Err(Ok(panic)) => std::panic::resume_unwind(panic),
        // The runtime is shutting down, and drops the caller's task next.
        Err(Err(_)) => std::future::pending().await,
    }
}
