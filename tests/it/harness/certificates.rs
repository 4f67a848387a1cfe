//! A certificate authority that lives as long as the test run.
use rcgen::{BasicConstraints, Certificate, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use std::sync::{Arc, LazyLock};
use tokio_rustls::TlsAcceptor;

static AUTHORITY: LazyLock<CertifiedIssuer<KeyPair>> = LazyLock::new(|| {
    let mut params = CertificateParams::default();
    params.distinguished_name.push(DnType::CommonName, "Outhook test authority");
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap()
});

pub fn authority_pem() -> String {
    AUTHORITY.pem()
}

pub fn issue(names: &[&str]) -> (Certificate, KeyPair) {
    let key = KeyPair::generate().unwrap();
    let params = CertificateParams::new(names.iter().map(|name| name.to_string()).collect::<Vec<_>>());
    (params.unwrap().signed_by(&key, &AUTHORITY).unwrap(), key)
}

/// The server's side of TLS, with a certificate for these names.
pub fn tls_acceptor(names: &[&str]) -> TlsAcceptor {
    let (certificate, key) = issue(names);
    let tls =
        rustls::ServerConfig::builder_with_provider(rustls::crypto::aws_lc_rs::default_provider().into());
    let tls = tls.with_safe_default_protocol_versions().unwrap().with_no_client_auth();
    Arc::new(tls.with_single_cert(vec![certificate.into()], key.into()).unwrap()).into()
}
