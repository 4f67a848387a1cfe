//! A certificate authority that lives as long as the test run.
use base64::{Engine, prelude::BASE64_STANDARD};
use rcgen::{
    BasicConstraints, Certificate, CertificateParams, CertifiedIssuer, DnType, IsCa, Issuer, KeyPair,
    SigningKey,
};
use std::sync::{Arc, LazyLock};
use tokio_rustls::TlsAcceptor;
use x509_cert::der::{Decode, Encode, asn1::BitString};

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

/// A certificate of the kinds that people make for a database, and its key.
pub struct Identity {
    der: Vec<u8>,
    params: CertificateParams,
    key: KeyPair,
}

impl Identity {
    /// With no `issuer` it signs itself.
    pub fn new(
        common_name: &str,
        issuer: Option<&Self>,
        adjust: impl FnOnce(&mut CertificateParams),
    ) -> Self {
        let (mut params, key) = (CertificateParams::default(), KeyPair::generate().unwrap());
        params.distinguished_name.push(DnType::CommonName, common_name);
        adjust(&mut params);
        let certificate = match issuer {
            Some(issuer) => params.signed_by(&key, &Issuer::from_params(&issuer.params, &issuer.key)),
            None => params.self_signed(&key),
        };
        Self { der: certificate.unwrap().der().to_vec(), params, key }
    }

    pub fn authority(common_name: &str, issuer: Option<&Self>) -> Self {
        Self::new(common_name, issuer, |params| params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained))
    }

    /// The same in X.509 version 1, as `openssl x509 -req` has long made them.
    pub fn in_version_1(self, signer: &Self) -> Self {
        let mut certificate = x509_cert::Certificate::from_der(&self.der).unwrap();
        certificate.tbs_certificate.version = x509_cert::Version::V1;
        certificate.tbs_certificate.extensions = None;
        let signature = signer.key.sign(&certificate.tbs_certificate.to_der().unwrap()).unwrap();
        certificate.signature = BitString::from_bytes(&signature).unwrap();
        Self { der: certificate.to_der().unwrap(), ..self }
    }

    pub fn pem(&self) -> String {
        let lines: Vec<_> = self.der.chunks(48).map(|bytes| BASE64_STANDARD.encode(bytes)).collect();
        format!("-----BEGIN CERTIFICATE-----\n{}\n-----END CERTIFICATE-----\n", lines.join("\n"))
    }

    pub fn key_pem(&self) -> String {
        self.key.serialize_pem()
    }
}
