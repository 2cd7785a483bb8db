//! Conversations with Codex about one folder, in a browser.
//!
//! ```sh
//! cargo run --manifest-path examples/web/Cargo.toml -- [FOLDER]
//! ```
//!
//! `CODEX_WEB_PORT` sets the port, and `CODEX_WEB_TOKEN` a token that outlasts a restart. `docs/web.md` has the rest.

mod api;
mod conversations;
mod demo;
mod guard;

use std::{
    env,
    error::Error,
    net::Ipv4Addr,
    path::{Path, PathBuf},
    process::ExitCode,
    sync::Arc,
    time::Duration,
};

use axum::{Router, http::header::CONTENT_TYPE, middleware, routing::get};
use codex_agent::{Client, ErrorKind};
use tokio::net::TcpListener;

use crate::{conversations::Conversations, guard::Guard};

const DEFAULT_PORT: u16 = 4747;
const DRAIN_LIMIT: Duration = Duration::from_secs(30);

#[tokio::main]
async fn main() -> ExitCode {
    match serve().await {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}

async fn serve() -> Result<(), Box<dyn Error>> {
    let (folder, listener) = (folder()?, listen().await?);
    let address = listener.local_addr()?;
    let guard = Arc::new(Guard::new(address.port(), env::var("CODEX_WEB_TOKEN").ok())?);
    let conversations = Arc::new(match on_codex(&folder).await {
        Err(error) if matches!(error.kind(), ErrorKind::CodexNotFound | ErrorKind::SignIn) => {
            eprintln!("{error}\n\nUntil then, the page talks to a scripted fake, in a scratch folder.\n");
            demo::conversations().await?
        }
        client => Conversations::new(client?, folder),
    });

    let file = |kind, text| get(async move || ([(CONTENT_TYPE, format!("text/{kind}; charset=utf-8"))], text));
    let api = api::routes(conversations.clone()).layer(middleware::from_fn_with_state(guard.clone(), guard::token));
    let site = Router::new()
        .route("/", file("html", include_str!("../page/index.html")))
        .route("/page.css", file("css", include_str!("../page/page.css")))
        .route("/page.js", file("javascript", include_str!("../page/page.js")))
        .route("/views.js", file("javascript", include_str!("../page/views.js")))
        .nest("/api", api)
        .layer(middleware::from_fn_with_state(guard.clone(), guard::site));
    println!("Open http://{address}/#token={}", guard.token());

    // The server goes on during the drain, so that people can still answer and watch.
    let stopped = async {
        told_to_stop().await;
        eprintln!("Waiting up to {DRAIN_LIMIT:?} for runs to end. Press Ctrl-C to stop them now.");
        tokio::select! {
            () = conversations.client.drain(DRAIN_LIMIT) => {}
            () = told_to_stop() => {}
        }
        conversations.client.close().await
    };
    tokio::select! {
        served = axum::serve(listener, site).into_future() => Ok(served?),
        closed = stopped => Ok(closed?),
    }
}

/// A trial session shows at once what would keep the first conversation from starting.
async fn on_codex(folder: &Path) -> codex_agent::Result<Client> {
    let client = Client::builder().supervised().spawn().await?;
    client.session(folder).ephemeral(true).start().await?.close().await?;
    Ok(client)
}

fn folder() -> Result<PathBuf, String> {
    const USAGE: &str = "usage: codex-web [FOLDER]";
    let mut args = env::args_os().skip(1);
    let (named, None) = (PathBuf::from(args.next().unwrap_or(".".into())), args.next()) else {
        return Err(USAGE.into());
    };
    let found = named.canonicalize().ok().filter(|folder| folder.is_dir());
    found.ok_or_else(|| format!("{named:?} is not a folder\n{USAGE}"))
}

async fn listen() -> Result<TcpListener, String> {
    let port = env::var("CODEX_WEB_PORT").map_or(Ok(DEFAULT_PORT), |port| port.parse());
    let port = port.map_err(|_| "CODEX_WEB_PORT must be a number from 0 to 65535")?;
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await;
    listener.map_err(|error| format!("can't listen on port {port}: {error}. Choose another with CODEX_WEB_PORT"))
}

/// Waits for Ctrl-C, or for the signal that service managers send.
async fn told_to_stop() {
    #[cfg(unix)]
    if let Ok(mut terminate) = tokio::signal::unix::signal(tokio::signal::unix::SignalKind::terminate()) {
        return tokio::select! {
            _ = terminate.recv() => {}
            _ = tokio::signal::ctrl_c() => {}
        };
    }
    _ = tokio::signal::ctrl_c().await;
}
