//! The client's side of TLS, for all destinations or for one that has certificates of its own.
use super::Failure;
use super::connection::Connection;
use super::renegotiation;
use super::request::WRITE_BYTES;
use crate::model::tls::Tls;
use crate::tls::{Trust, Verifier};
use rustls::client::Resumption;
use rustls::pki_types::ServerName;
use rustls::sign::SingleCertAndKey;
use rustls::{ClientConfig, RootCertStore};
use std::net::IpAddr;
use std::sync::Arc;
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;
use url::{Host, Url};

pub struct TlsClient {
    shared: Arc<ClientConfig>,
    roots: Arc<RootCertStore>,
}

impl TlsClient {
    pub fn new(roots: RootCertStore) -> Self {
        let roots = Arc::new(roots);
        let mut shared = crate::tls::client().with_root_certificates(roots.clone()).with_no_client_auth();
        shared.alpn_protocols = vec![b"http/1.1".into()];
        Self { shared: shared.into(), roots }
    }

    pub async fn shake_hands(
        &self,
        tcp: TcpStream,
        url: &Url,
        own: Option<&Tls>,
    ) -> Result<Connection, Failure> {
        let name = match url.host().ok_or(Failure::BadUrl)? {
            Host::Domain(name) => ServerName::try_from(name.to_owned()).map_err(|_| Failure::BadUrl)?,
            Host::Ipv4(ip) => IpAddr::from(ip).into(),
            Host::Ipv6(ip) => IpAddr::from(ip).into(),
        };
        let connector =
            TlsConnector::from(own.map_or_else(|| self.shared.clone(), |own| self.with(own).into()));
        let (tcp, renegotiates) = renegotiation::watch(tcp);
        let handshake = connector.connect_with(name, tcp, |tls| tls.set_buffer_limit(Some(WRITE_BYTES)));
        Ok(Connection::new(handshake.await.map_err(Failure::of_handshake)?, Some(renegotiates)))
    }

    /// Made for each new connection out of shared parts, which costs far less than its handshake and keeps nothing.
    fn with(&self, own: &Tls) -> ClientConfig {
        let mut config = ClientConfig::clone(&self.shared);
        // A resumed session would carry over who the client was, and whom it trusted.
        config.resumption = Resumption::disabled();
        if let Some(identity) = &own.identity {
            config.client_auth_cert_resolver = Arc::new(SingleCertAndKey::from(identity.clone()));
        }
        if !own.authorities.is_empty() {
            let trust = Trust::new(own.authorities.clone(), self.roots.clone(), true);
            config.dangerous().set_certificate_verifier(Arc::new(Verifier::new(Some(trust))));
        }
        config
    }
}
