//! A fleet of one machine: Temporal's development server, and a worker.

use std::{
    io::ErrorKind,
    net::{Ipv4Addr, TcpListener},
    process::Stdio,
    time::Duration,
};

use anyhow::{Context, Result, bail, ensure};
use rustix::process::{Pid, Signal, kill_process};
use temporalio_client::Client;
use tokio::{
    process::{Child, Command},
    time::{sleep, timeout},
};

use crate::{
    store::{Store, data_folder, make_private_folder},
    temporal, worker,
};

const START_LIMIT: Duration = Duration::from_mins(1);
const STOP_LIMIT: Duration = Duration::from_secs(10);

const NOT_INSTALLED: &str = "`dev` needs the program `temporal` on PATH. Install it with `brew install temporal` or \
    `micromamba install -c conda-forge temporalio-cli`, or from https://docs.temporal.io/cli";

pub async fn serve(options: worker::Options) -> Result<()> {
    let store = Store::open()?;
    let mut server = start_server()?;
    let serving = async {
        let client = timeout(START_LIMIT, connect_once_up()).await.context("Temporal's server did not come up")?;
        worker::serve(options, store, client).await
    };
    let served = tokio::select! {
        served = serving => served,
        status = server.wait() => bail!("Temporal's server ended with {}", status?),
    };
    if let Some(pid) = server.id().and_then(|pid| Pid::from_raw(pid.cast_signed())) {
        kill_process(pid, Signal::TERM)?;
        _ = timeout(STOP_LIMIT, server.wait()).await;
    }
    served
}

fn start_server() -> Result<Child> {
    let (connection, client) = temporal::settings()?;
    // The server asks for no login, and whoever reaches it can run jobs.
    let is_loopback = matches!(connection.target.host_str(), Some("localhost" | "127.0.0.1"));
    let port = connection.target.port().filter(|_| is_loopback);
    let port = port.context("`dev` serves only this machine. Unset TEMPORAL_ADDRESS, or set it to localhost:PORT")?;
    let is_free = |port| TcpListener::bind((Ipv4Addr::LOCALHOST, port)).is_ok();
    ensure!(is_free(port), "port {port} is in use. If Temporal is there, run `worker`; else change TEMPORAL_ADDRESS");

    let folder = data_folder()?;
    make_private_folder(&folder)?;
    let mut command = Command::new("temporal");
    command.args(["server", "start-dev", "--ip", "127.0.0.1", "--log-level", "error", "--port", &port.to_string()]);
    command.args(["--namespace", &client.namespace, "--db-filename"]).arg(folder.join("temporal.db"));
    match port.checked_add(1000).filter(|&port| is_free(port)) {
        Some(port) => command.args(["--ui-port", &port.to_string()]),
        None => command.arg("--headless"),
    };
    // In a group of its own, so that Ctrl-C leaves it up while the worker drains.
    command.env("TEMPORAL_VERSION_CHECK_DISABLED", "1").stdin(Stdio::null()).process_group(0).kill_on_drop(true);
    #[cfg(target_os = "linux")]
    // SAFETY: the closure makes one system call, and neither allocates nor locks.
    unsafe {
        command.pre_exec(|| Ok(rustix::process::set_parent_process_death_signal(Some(Signal::TERM))?));
    }
    match command.spawn() {
        Err(error) if error.kind() == ErrorKind::NotFound => bail!(NOT_INSTALLED),
        server => server.context("can't start `temporal`"),
    }
}

async fn connect_once_up() -> Client {
    loop {
        match temporal::connect().await {
            Ok(client) => return client,
            Err(_) => sleep(Duration::from_millis(100)).await,
        }
    }
}
