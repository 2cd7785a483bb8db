//! Reaches an app-server that listens on a socket.

mod endpoint;
mod lines;
mod tls;
mod watched;

use std::{fmt, io, sync::Arc, time::Duration};

use futures::{FutureExt, future::BoxFuture};
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::TcpStream,
    time::timeout,
};
use tokio_tungstenite::{
    client_async_with_config,
    tungstenite::{
        self,
        client::IntoClientRequest,
        error::ProtocolError,
        handshake::client::Request,
        http::{HeaderValue, StatusCode, header::AUTHORIZATION},
        protocol::WebSocketConfig,
    },
};

use super::Transport;
use crate::{Error, ErrorKind, Result};
use endpoint::{Address, Endpoint};
use watched::Watched;

trait Socket: AsyncRead + AsyncWrite + Send + Unpin {}
impl<T: AsyncRead + AsyncWrite + Send + Unpin> Socket for T {}

/// How to reach a server started with `codex app-server --listen`. Keep it to connect again after a cut.
///
/// ```no_run
/// # async fn example(token: String) -> codex_agent::Result<()> {
/// let remote = codex_agent::Remote::new("wss://codex.example.com").token(token);
/// let transport = remote.connect().await?; // For `Client::builder().connect(transport)`.
/// # Ok(()) }
/// ```
#[derive(Clone)]
#[must_use]
pub struct Remote {
    endpoint: Result<Endpoint>,
    token: Option<String>,
    root_certificates: Vec<Vec<u8>>,
    connect_timeout: Duration,
    keep_alive: Duration,
    max_message_bytes: usize,
}

impl Remote {
    /// A server at `ws://HOST:PORT`, `wss://HOST` or `unix://PATH`. A bad URL is reported by [`connect`](Self::connect).
    ///
    /// Over `ws` and `wss` paths belong to the server and are not checked here. Over `unix` they are this machine's.
    pub fn new(url: impl AsRef<str>) -> Self {
        Self {
            endpoint: Endpoint::parse(url.as_ref()),
            token: None,
            root_certificates: Vec::new(),
            connect_timeout: Duration::from_secs(30),
            keep_alive: Duration::from_secs(15),
            max_message_bytes: 128 << 20,
        }
    }

    /// Sends a bearer token, less any white space around it. Connecting is refused if the token would cross a network
    /// in the clear: it needs `wss`, a loopback address or a Unix socket.
    pub fn token(mut self, token: impl Into<String>) -> Self {
        self.token = Some(token.into());
        self
    }

    /// Trusts the certificates in this PEM text, as well as the system's. Calls add up.
    pub fn root_certificates(mut self, pem: impl Into<Vec<u8>>) -> Self {
        self.root_certificates.push(pem.into());
        self
    }

    /// How long connecting may take, from the name lookup to the WebSocket handshake. The default is 30 s.
    pub fn connect_timeout(mut self, limit: Duration) -> Self {
        self.connect_timeout = limit;
        self
    }

    /// How often to ping the server. After three periods with no sign of it, the connection counts as lost. The default
    /// is 15 s.
    pub fn keep_alive(mut self, period: Duration) -> Self {
        self.keep_alive = period;
        self
    }

    /// The largest message to take from the server. A larger one ends the connection with [`ErrorKind::Overflow`]. The
    /// default is 128 MiB.
    pub fn max_message_bytes(mut self, limit: usize) -> Self {
        self.max_message_bytes = limit;
        self
    }

    /// Opens a connection. Cancel safe.
    ///
    /// # Errors
    ///
    /// | Kind | When |
    /// |---|---|
    /// | [`InvalidInput`](ErrorKind::InvalidInput) | A setting is wrong, or the token would be exposed. Nothing was looked up or sent. |
    /// | [`ConnectionLost`](ErrorKind::ConnectionLost) | The server can't be reached in time. Worth retrying. |
    /// | [`SignIn`](ErrorKind::SignIn) | The server wants a token, or another one. |
    /// | [`Incompatible`](ErrorKind::Incompatible) | The peer doesn't speak WebSocket or TLS, or its certificate is not trusted. |
    pub async fn connect(&self) -> Result<Transport> {
        let endpoint = self.endpoint.as_ref().map_err(Error::clone)?;
        let request = self.request(endpoint)?;
        if self.keep_alive.is_zero() {
            return Err(invalid("the keep-alive period is zero. Give a longer one"));
        }
        timeout(self.connect_timeout, self.open(endpoint, request)).await.unwrap_or_else(|_| {
            Err(out_of_reach(endpoint, format_args!("no answer within {:?}", self.connect_timeout)))
        })
    }

    fn connect_again(self) -> BoxFuture<'static, Result<Transport>> {
        async move { self.connect().await }.boxed()
    }

    fn request(&self, endpoint: &Endpoint) -> Result<Request> {
        let mut request = (&endpoint.uri).into_client_request().map_err(|_| endpoint::malformed())?;
        let Some(token) = self.token.as_deref().map(|token| token.trim_start_matches('\u{feff}').trim()) else {
            return Ok(request);
        };
        if !endpoint.is_private() {
            let problem =
                format!("the token would travel to {endpoint} in the clear. Use wss://, or a tunnel on loopback");
            return Err(invalid(problem));
        }
        let mut value = HeaderValue::try_from(format!("Bearer {token}"))
            .ok()
            .filter(|_| !token.is_empty() && token.is_ascii())
            .ok_or_else(|| invalid("the token is empty, or is not one line of ASCII. Check where it was read from"))?;
        value.set_sensitive(true);
        request.headers_mut().insert(AUTHORIZATION, value);
        Ok(request)
    }

    async fn open(&self, endpoint: &Endpoint, request: Request) -> Result<Transport> {
        let tls = match endpoint.tls_name.clone() {
            Some(name) => Some((tls::connector(&self.root_certificates).await?, name)),
            None => None,
        };
        let socket =
            dial(&endpoint.address).await.map_err(|error| out_of_reach(endpoint, &error).with_source(error))?;
        let socket: Box<dyn Socket> = match tls {
            Some((connector, name)) => Box::new(
                connector
                    .connect(name, socket)
                    .await
                    .map_err(|error| tls_failure(endpoint, &error).with_source(error))?,
            ),
            None => socket,
        };
        // Codex sends a message as one frame, however large.
        let limit = Some(self.max_message_bytes);
        let config = WebSocketConfig::default().max_message_size(limit).max_frame_size(limit);
        let (mut stream, _) = client_async_with_config(request, Watched::new(socket), Some(config)).await.map_err(
            |error| match error {
                // The reply's body may hold the token.
                tungstenite::Error::Http(_) => self.refusal(endpoint, &error),
                _ => self.refusal(endpoint, &error).with_source(error),
            },
        )?;
        stream.get_mut().give_up_after(self.keep_alive.saturating_mul(3));
        let (reader, writer) = lines::split(stream, self.keep_alive);
        let remote = self.clone();
        Ok(Transport {
            dial: Some(Arc::new(move || remote.clone().connect_again())),
            remote: endpoint.is_remote(),
            max_line_bytes: lines::MAX_OUTGOING_BYTES,
            ..Transport::new(reader, writer)
        })
    }

    /// Leaves out the body of a reply, in which a proxy may echo the token.
    fn refusal(&self, endpoint: &Endpoint, error: &tungstenite::Error) -> Error {
        let incompatible = |cause: &dyn fmt::Display| {
            let message =
                format!("{endpoint} is not a Codex app-server ({cause}). Check the URL's scheme, port and path");
            Error::new(ErrorKind::Incompatible, message)
        };
        match error {
            tungstenite::Error::Http(reply) => match reply.status() {
                status @ (StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN) => {
                    let problem = if self.token.is_some() { "refused the token" } else { "wants a token" };
                    let remedy = "Give `Remote::token` the one that the server was started with";
                    Error::new(ErrorKind::SignIn, format!("{endpoint} {problem} (HTTP {status}). {remedy}"))
                }
                // A proxy whose server is away or busy.
                status if status.is_server_error() || status == StatusCode::TOO_MANY_REQUESTS => {
                    out_of_reach(endpoint, format_args!("HTTP {status}"))
                }
                status => incompatible(&format_args!("HTTP {status}")),
            },
            tungstenite::Error::Io(_) | tungstenite::Error::Protocol(ProtocolError::HandshakeIncomplete) => {
                out_of_reach(endpoint, error)
            }
            _ => incompatible(error),
        }
    }
}

/// Shows neither the token nor the URL's path and query, where a proxy may want a secret.
impl fmt::Debug for Remote {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Remote")
            .field("endpoint", &self.endpoint.as_ref().map(Endpoint::to_string))
            .field("has_token", &self.token.is_some())
            .finish_non_exhaustive()
    }
}

async fn dial(address: &Address) -> io::Result<Box<dyn Socket>> {
    let stream = match address {
        Address::Loopback(addresses) => TcpStream::connect(addresses.as_slice()).await?,
        Address::Host(host, port) => TcpStream::connect((host.as_str(), *port)).await?,
        #[cfg(unix)]
        Address::Unix(path) => return Ok(Box::new(tokio::net::UnixStream::connect(path).await?)),
    };
    stream.set_nodelay(true)?;
    Ok(Box::new(stream))
}

fn invalid(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::InvalidInput, message)
}

fn out_of_reach(endpoint: &Endpoint, cause: impl fmt::Display) -> Error {
    let remedy = "Check that `codex app-server --listen` is running there, and try again";
    Error::new(ErrorKind::ConnectionLost, format!("Codex at {endpoint} can't be reached: {cause}. {remedy}"))
}

fn tls_failure(endpoint: &Endpoint, error: &io::Error) -> Error {
    // That is how rustls's own errors arrive; the rest are the socket's.
    if error.kind() != io::ErrorKind::InvalidData {
        return out_of_reach(endpoint, error);
    }
    let remedy = "Check the URL, or give a private authority's certificate to `Remote::root_certificates`";
    Error::new(ErrorKind::Incompatible, format!("TLS with {endpoint} failed: {error}. {remedy}"))
}
