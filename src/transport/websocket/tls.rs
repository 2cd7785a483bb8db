//! The TLS settings of a connection.

use std::sync::Arc;

use tokio::task::spawn_blocking;
use tokio_rustls::{
    TlsConnector,
    rustls::{
        ClientConfig, RootCertStore,
        crypto::ring,
        pki_types::{CertificateDer, pem::PemObject},
    },
};

use super::invalid;
use crate::{Error, ErrorKind, Result};

/// Trusts the system's roots and those in each PEM text.
pub(super) async fn connector(extra_roots: &[Vec<u8>]) -> Result<TlsConnector> {
    let mut roots = RootCertStore::empty();
    for pem in extra_roots {
        add_pem(&mut roots, pem).ok_or_else(|| {
            invalid("the root certificates can't be read. Give PEM text, with `-----BEGIN CERTIFICATE-----` lines")
        })?;
    }
    // A system store that is missing or partly unreadable shows as an untrusted certificate, if it matters.
    if let Ok(system) = spawn_blocking(rustls_native_certs::load_native_certs).await {
        roots.add_parsable_certificates(system.certs);
    }
    // The process-wide provider is the application's: there may be none, or two to choose from.
    #[allow(deprecated, reason = "ring has no post-quantum key exchange, but the alternative is a far larger C build")]
    let config = ClientConfig::builder_with_provider(Arc::new(ring::default_provider()))
        .with_safe_default_protocol_versions()
        .map_err(|error| {
            Error::new(ErrorKind::Unsupported, format!("TLS can't be set up: {error}")).with_source(error)
        })?;
    Ok(Arc::new(config.with_root_certificates(roots).with_no_client_auth()).into())
}

fn add_pem(roots: &mut RootCertStore, pem: &[u8]) -> Option<()> {
    let before = roots.len();
    for certificate in CertificateDer::pem_slice_iter(pem.strip_prefix("\u{feff}".as_bytes()).unwrap_or(pem)) {
        roots.add(certificate.ok()?).ok()?;
    }
    (roots.len() > before).then_some(())
}
