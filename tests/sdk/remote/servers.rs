//! Real Codex on a socket, and the proxies that tests put before it.

use std::{fs, process::Stdio, sync::Arc};

use codex_agent::{Client, Remote, testing::RealCodex};
use tokio::{
    io::{AsyncBufReadExt, AsyncRead, AsyncWrite, BufReader, copy_bidirectional},
    net::{TcpListener, TcpStream},
    process::{Child, Command},
    sync::watch,
    task::JoinSet,
};
use tokio_rustls::{TlsAcceptor, rustls};

pub(super) const TOKEN: &str = "dummy-token-0123456789";

/// Codex listening on loopback, for clients that have [`TOKEN`].
pub(crate) struct Server {
    pub(super) port: u16,
    _process: Child,
}

impl Server {
    pub(crate) async fn start(real: &RealCodex) -> Self {
        Self::with_variables(real, &[]).await
    }

    /// One that can isolate sessions.
    pub(crate) async fn tamed(real: &RealCodex) -> Self {
        Self::with_variables(real, &[("GIT_INDEX_FILE", "/dev/null"), ("GIT_ALLOW_PROTOCOL", "none")]).await
    }

    async fn with_variables(real: &RealCodex, variables: &[(&str, &str)]) -> Self {
        let token_file = real.root().join("token");
        fs::write(&token_file, TOKEN).unwrap();
        let mut command = listen(real, "ws://127.0.0.1:0");
        command.args(["--ws-auth", "capability-token", "--ws-token-file"]).arg(token_file);
        command.envs(variables.iter().copied());
        let mut process = command.stderr(Stdio::piped()).spawn().unwrap();
        let mut lines = BufReader::new(process.stderr.take().unwrap()).lines();
        let port = loop {
            let line = lines.next_line().await.unwrap().expect("Codex exited before it named its port");
            if let Some((_, rest)) = line.split_once("ws://127.0.0.1:") {
                break rest.split(|c: char| !c.is_ascii_digit()).next().unwrap().parse().unwrap();
            }
        };
        tokio::spawn(async move { while let Ok(Some(_)) = lines.next_line().await {} });
        Self { port, _process: process }
    }

    pub(crate) async fn client(&self) -> Client {
        let transport = Remote::new(ws(self.port)).token(TOKEN).connect().await.unwrap();
        Client::builder().connect(transport).await.unwrap()
    }
}

pub(super) fn listen(real: &RealCodex, url: &str) -> Command {
    let mut command = Command::from(real.command(real.program()));
    command.args(["app-server", "--listen", url]).stdin(Stdio::null()).stderr(Stdio::null()).kill_on_drop(true);
    command
}

pub(super) async fn listener() -> (TcpListener, u16) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let port = listener.local_addr().unwrap().port();
    (listener, port)
}

pub(super) fn ws(port: u16) -> String {
    format!("ws://127.0.0.1:{port}")
}

async fn relay(mut client: impl AsyncRead + AsyncWrite + Unpin, server_port: u16) {
    let mut server = TcpStream::connect(("127.0.0.1", server_port)).await.unwrap();
    _ = copy_bidirectional(&mut client, &mut server).await;
}

/// Ends TLS for `localhost`. Gives its port and its certificate.
pub(crate) async fn tls_proxy(server_port: u16) -> (u16, String) {
    let identity = rcgen::generate_simple_self_signed(["localhost".to_owned()]).unwrap();
    let key = rustls::pki_types::PrivatePkcs8KeyDer::from(identity.signing_key.serialize_der());
    #[allow(deprecated, reason = "it is the provider that the crate builds")]
    let config = rustls::ServerConfig::builder_with_provider(Arc::new(rustls::crypto::ring::default_provider()));
    let config = config.with_safe_default_protocol_versions().unwrap().with_no_client_auth();
    let config = config.with_single_cert(vec![identity.cert.der().clone()], key.into()).unwrap();
    let (acceptor, (listener, port)) = (TlsAcceptor::from(Arc::new(config)), listener().await);
    tokio::spawn(async move {
        while let Ok((client, _)) = listener.accept().await {
            if let Ok(client) = acceptor.accept(client).await {
                tokio::spawn(relay(client, server_port));
            }
        }
    });
    (port, identity.cert.pem())
}

/// A network that a test can take down.
pub(super) struct Link {
    pub(super) port: u16,
    is_up: watch::Sender<bool>,
    has_let_go: watch::Receiver<bool>,
}

impl Link {
    pub(super) async fn to(server_port: u16) -> Self {
        let (listener, port) = listener().await;
        let ((is_up, mut wanted), (let_go, has_let_go)) = (watch::channel(true), watch::channel(false));
        tokio::spawn(async move {
            let mut relays = JoinSet::new();
            loop {
                tokio::select! {
                    Ok((client, _)) = listener.accept() => {
                        if !*let_go.borrow() {
                            relays.spawn(relay(client, server_port));
                        }
                    }
                    changed = wanted.changed() => {
                        let Ok(()) = changed else { return };
                        let is_down = !*wanted.borrow_and_update();
                        if is_down {
                            relays.shutdown().await;
                        }
                        let_go.send_replace(is_down);
                    }
                }
            }
        });
        Self { port, is_up, has_let_go }
    }

    /// Drops every connection, and each new one until [`mend`](Self::mend).
    pub(super) async fn cut(&mut self) {
        self.is_up.send_replace(false);
        self.has_let_go.wait_for(|has| *has).await.unwrap();
    }

    pub(super) async fn mend(&mut self) {
        self.is_up.send_replace(true);
        self.has_let_go.wait_for(|has| !has).await.unwrap();
    }
}
