//! The certificates that outgoing connections trust, to receivers and to PostgreSQL alike.
mod verifier;
mod x509;

pub use verifier::{Trust, Verifier};

use bytes::Bytes;
use http_body_util::Full;
use hyper_rustls::{HttpsConnector, HttpsConnectorBuilder};
use hyper_util::client::legacy::{Client, connect::HttpConnector};
use hyper_util::rt::TokioExecutor;
use rustls::crypto::CryptoProvider;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls::{ClientConfig, ConfigBuilder, RootCertStore, WantsVerifier};
use std::path::{Path, PathBuf};
use std::sync::Arc;

#[derive(Debug, thiserror::Error)]
#[error("cannot read certificates from {path}: {cause}; name a file of PEM certificates")]
pub struct BadPemFile {
    path: PathBuf,
    cause: String,
}

/// The system's roots, and those in `extra`.
pub fn roots(extra: Option<&Path>) -> Result<RootCertStore, BadPemFile> {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
    if let Some(path) = extra
        && let (0, _) = roots.add_parsable_certificates(certificates(path)?)
    {
        return Err(BadPemFile { path: path.into(), cause: "it holds none".into() });
    }
    Ok(roots)
}

/// Those in a PEM file, of which there has to be one.
pub fn certificates(path: &Path) -> Result<Vec<CertificateDer<'static>>, BadPemFile> {
    let cause = match CertificateDer::pem_file_iter(path).and_then(Iterator::collect::<Result<Vec<_>, _>>) {
        Ok(certificates) if !certificates.is_empty() => return Ok(certificates),
        Ok(_) => "it holds none".into(),
        Err(error) => error.to_string(),
    };
    Err(BadPemFile { path: path.into(), cause })
}

/// The provider gathers entropy on first use, which would stall the first deliveries for tens of milliseconds.
pub fn warm_up() {
    let _ = provider().secure_random.fill(&mut [0]);
}

pub fn provider() -> CryptoProvider {
    rustls::crypto::aws_lc_rs::default_provider()
}

pub type PooledClient = Client<HttpsConnector<HttpConnector>, Full<Bytes>>;

/// For a server that the operator names, to which neither the address guard nor the proxy applies.
pub fn pooled_client(ca_file: Option<&Path>) -> Result<PooledClient, BadPemFile> {
    let tls = client().with_root_certificates(roots(ca_file)?).with_no_client_auth();
    let connector = HttpsConnectorBuilder::new().with_tls_config(tls).https_or_http().enable_http1().build();
    Ok(Client::builder(TokioExecutor::new()).build(connector))
}

pub fn client() -> ConfigBuilder<ClientConfig, WantsVerifier> {
    ClientConfig::builder_with_provider(Arc::new(provider()))
        .with_safe_default_protocol_versions()
        .expect("the provider supports the default TLS versions")
}
