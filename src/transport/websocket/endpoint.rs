//! What a server's URL says, worked out with no lookup.

use std::{
    fmt,
    net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr},
};

use tokio_rustls::rustls::pki_types::ServerName;
use tokio_tungstenite::tungstenite::http::Uri;

use super::invalid;
use crate::{Error, Result};

#[derive(Clone)]
pub(super) struct Endpoint {
    pub(super) address: Address,
    /// Whose certificate to expect, if TLS is used.
    pub(super) tls_name: Option<ServerName<'static>>,
    /// What the handshake asks for.
    pub(super) uri: Uri,
    /// The part of the URL that is safe to show.
    origin: String,
}

#[derive(Clone)]
pub(super) enum Address {
    /// Never looked up, so that no resolver can send `localhost` elsewhere.
    Loopback(Vec<SocketAddr>),
    Host(String, u16),
    #[cfg(unix)]
    Unix(std::path::PathBuf),
}

impl Endpoint {
    pub(super) fn parse(url: &str) -> Result<Self> {
        let (scheme, rest) = url.trim().split_once("://").ok_or_else(malformed)?;
        match scheme.to_ascii_lowercase().as_str() {
            "ws" => Self::tcp("ws", rest, 80),
            "wss" => Self::tcp("wss", rest, 443),
            "unix" => Self::unix(rest),
            _ => Err(malformed()),
        }
    }

    fn tcp(scheme: &str, rest: &str, default_port: u16) -> Result<Self> {
        let uri: Uri = format!("{scheme}://{rest}").parse().map_err(|_| malformed())?;
        let authority = uri.authority().filter(|authority| !authority.host().is_empty()).ok_or_else(malformed)?;
        if authority.as_str().contains('@') {
            return Err(invalid("the server's URL has a login in it. Remove it, and use `Remote::token`"));
        }
        let port = match authority.port_u16() {
            Some(port) => port,
            None if authority.as_str() == authority.host() => default_port,
            None => return Err(malformed()),
        };
        let host = authority.host().trim_start_matches('[').trim_end_matches(']');
        let address = match host.parse::<IpAddr>() {
            Ok(ip) if ip.to_canonical().is_loopback() => Address::Loopback(vec![(ip, port).into()]),
            _ if host.eq_ignore_ascii_case("localhost") => {
                Address::Loopback(vec![(Ipv4Addr::LOCALHOST, port).into(), (Ipv6Addr::LOCALHOST, port).into()])
            }
            _ => Address::Host(host.to_owned(), port),
        };
        let tls_name = (scheme == "wss").then(|| host.to_owned().try_into()).transpose().map_err(|_| malformed())?;
        Ok(Self { address, tls_name, origin: format!("{scheme}://{authority}"), uri })
    }

    #[cfg(unix)]
    fn unix(path: &str) -> Result<Self> {
        let path = std::path::absolute(path).map_err(|_| malformed())?;
        if let Err(error) = std::os::unix::net::SocketAddr::from_pathname(&path) {
            return Err(invalid(format!("{path:?} can't name a socket: {error}. Listen on a shorter path")));
        }
        let origin = format!("unix://{}", path.display());
        Ok(Self { address: Address::Unix(path), tls_name: None, uri: Uri::from_static("ws://localhost/"), origin })
    }

    #[cfg(not(unix))]
    fn unix(_path: &str) -> Result<Self> {
        Err(Error::new(
            crate::ErrorKind::Unsupported,
            "unix:// is not available on this system. Use ws://127.0.0.1:PORT",
        ))
    }

    /// Whether what is sent is safe from others on the network.
    pub(super) fn is_private(&self) -> bool {
        self.tls_name.is_some() || !matches!(self.address, Address::Host(..))
    }

    /// Loopback counts, since it is often a tunnel or a container's port.
    pub(super) fn is_remote(&self) -> bool {
        matches!(self.address, Address::Loopback(_) | Address::Host(..))
    }
}

impl fmt::Display for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.origin)
    }
}

/// Doesn't repeat the URL, which may hold a secret.
pub(super) fn malformed() -> Error {
    invalid("the server's URL is malformed. Write ws://HOST:PORT, wss://HOST or unix://PATH")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ErrorKind;

    #[test]
    fn only_tls_and_true_loopback_are_private() {
        let is_private = |url| Endpoint::parse(url).unwrap().is_private();
        for url in
            ["wss://a.invalid", "WS://LocalHost:1", "ws://127.8.0.1:1/rpc", "ws://[::1]:1", "ws://[::ffff:127.0.0.1]"]
        {
            assert!(is_private(url), "{url}");
        }
        for url in
            ["ws://a.invalid", "ws://localhost.invalid", "ws://127.0.0.1.invalid", "ws://0.0.0.0:1", "ws://[::]:1"]
        {
            assert!(!is_private(url), "{url}");
        }
    }

    #[test]
    fn a_bad_url_is_refused_without_being_repeated() {
        let bad =
            ["", "localhost:1", "https://a.invalid/?hunter2", "ws://", "ws://:1", "ws://localhost:99999", "ws://a b"];
        for url in bad.into_iter().chain(["ws://me:hunter2@localhost", "ws://localhost/\r\nX: hunter2"]) {
            let error = Endpoint::parse(url).err().unwrap_or_else(|| panic!("{url} was accepted"));
            assert_eq!(error.kind(), ErrorKind::InvalidInput, "{url}");
            assert!(!error.to_string().contains("hunter2"), "{error}");
        }
    }
}
