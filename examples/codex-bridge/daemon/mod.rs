//! The process that owns Codex and the store.
//!
//! One thread serves Codex and the control socket, and never waits for the disk. Each live run has a thread of its own,
//! which does.

mod changes;
mod claim;
mod codex;
mod connection;
mod detach;
mod history;
mod recorder;
mod runs;
mod setup;
mod worker;

use std::{env, path::PathBuf, sync::Arc, time::Duration};

use rustix::process::{Resource, getrlimit};
use tokio::{
    net::UnixListener,
    signal::unix::{SignalKind, signal},
    sync::{Notify, Semaphore},
    time::{sleep, timeout},
};

pub(crate) use self::detach::leave_caller;
use self::{claim::Claim, connection::Connection, runs::Runs};
use crate::{
    control::{Info, is_own},
    exit::{Failure, Result, complain},
    run::now_ms,
    settings::Settings,
};

const RETRY_SAVES_EVERY: Duration = Duration::from_secs(2);
const CHECK_SOCKET_EVERY: Duration = Duration::from_secs(1);

/// What a connection can reach.
struct Shared {
    info: Info,
    runs: Arc<Runs>,
    stop: Notify,
}

/// Serves until it is told to stop.
pub(crate) async fn serve(socket: PathBuf, detached: bool) -> Result<()> {
    let settings = Settings::from_env()?;
    // The caller's folder may be deleted or unmounted while the daemon lives.
    env::set_current_dir("/").map_err(Failure::refused)?;
    let mut terminate = signal(SignalKind::terminate()).map_err(Failure::refused)?;
    let mut interrupt = signal(SignalKind::interrupt()).map_err(Failure::refused)?;

    let info = Info {
        pid: std::process::id(),
        version: env!("CARGO_PKG_VERSION").into(),
        socket_path: socket,
        home: settings.home.clone(),
        started_at_ms: now_ms(),
    };
    let claim = Claim::acquire(&info).await?;
    let runs = Runs::new(settings, &info.socket_path);
    let complaints = runs.reconcile();
    let listener = claim.listen()?;
    if detached {
        detach::log_to(&info.home.join("daemon.log"));
    }
    complaints.into_iter().for_each(complain);
    claim.announce();

    let shared = Arc::new(Shared { info, runs: runs.clone(), stop: Notify::new() });
    tokio::select! {
        () = accept(listener, &claim, &shared) => {}
        () = retry_saves(&runs) => {}
        () = shared.stop.notified() => {}
        _ = terminate.recv() => {}
        _ = interrupt.recv() => {}
    }
    runs.shut_down().await;
    Ok(())
}

async fn accept(mut listener: UnixListener, claim: &Claim, shared: &Arc<Shared>) {
    // Clients may not use up the descriptors that runs need.
    let descriptors = getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX);
    let places = Arc::new(Semaphore::new((descriptors / 2).min(4096) as usize));
    loop {
        let Ok(accepted) = timeout(CHECK_SOCKET_EVERY, listener.accept()).await else {
            listener = claim.listen_again().unwrap_or(listener);
            continue;
        };
        match accepted {
            Ok((stream, _)) if is_own(&stream) => {
                tokio::spawn(Connection::new(stream, shared.clone()).serve(places.clone().try_acquire_owned().ok()));
            }
            Ok(_) => {}
            Err(error) => {
                complain(format_args!("can't accept a client: {error}"));
                sleep(Duration::from_secs(1)).await;
            }
        }
    }
}

async fn retry_saves(runs: &Arc<Runs>) {
    loop {
        runs.has_unsaved.notified().await;
        sleep(RETRY_SAVES_EVERY).await;
        runs.on_disk(|runs| runs.retry_saves()).await;
    }
}

/// Runs a job that blocks.
async fn blocking<T: Send + 'static>(job: impl FnOnce() -> T + Send + 'static) -> T {
    tokio::task::spawn_blocking(job).await.unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic()))
}
