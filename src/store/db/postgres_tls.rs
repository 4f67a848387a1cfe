//! `sslmode` and `sslrootcert`, which the driver leaves to its caller. Unlike libpq, any check covers the host name.
use crate::store::{Error, Result};
use crate::tls;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{self, WebPkiSupportedAlgorithms};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::{DigitallySignedStruct, SignatureScheme};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use tokio_postgres_rustls::MakeRustlsConnect;

/// Returns the URL as the driver takes it, and the TLS that it asked for.
pub fn split(url: &str, ca_file: Option<&Path>) -> Result<(String, MakeRustlsConnect)> {
    let (base, query) = url.split_once('?').unwrap_or((url, ""));
    let (mut verify, mut roots_file, mut kept) = (false, ca_file.map(Path::to_owned), Vec::new());
    for option in query.split('&') {
        match url::form_urlencoded::parse(option.as_bytes()).next() {
            Some((name, mode)) if name == "sslmode" && (mode == "verify-ca" || mode == "verify-full") => {
                verify = true;
                kept.push("sslmode=require");
            }
            Some((name, file)) if name == "sslrootcert" => {
                verify = true;
                roots_file = (file != "system").then(|| PathBuf::from(&*file));
            }
            Some(_) => kept.push(option),
            None => {}
        }
    }
    let config = if verify {
        let roots = tls::roots(roots_file.as_deref()).map_err(|error| Error::Setup(error.to_string()))?;
        tls::client().with_root_certificates(roots)
    } else {
        let algorithms = tls::provider().signature_verification_algorithms;
        tls::client().dangerous().with_custom_certificate_verifier(Arc::new(AnyCertificate(algorithms)))
    };
    Ok((format!("{base}?{}", kept.join("&")), MakeRustlsConnect::new(config.with_no_client_auth())))
}

/// Modes `prefer` and `require` encrypt without asking who the server is.
#[derive(Debug)]
struct AnyCertificate(WebPkiSupportedAlgorithms);

impl ServerCertVerifier for AnyCertificate {
    fn verify_server_cert(
        &self,
        _: &CertificateDer,
        _: &[CertificateDer],
        _: &ServerName,
        _: &[u8],
        _: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        crypto::verify_tls12_signature(message, certificate, signature, &self.0)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        crypto::verify_tls13_signature(message, certificate, signature, &self.0)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.0.supported_schemes()
    }
}
