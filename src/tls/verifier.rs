//! Judging a server's certificate under private roots: PostgreSQL's, or those in a destination's `tls.ca`.
//!
//! rustls keeps to the rules of the public web, which private certificates often break: `openssl` makes them in X.509
//! version 1, or as their own authority, and hosted databases name no host or do so only in the common name. What
//! rustls refuses gets a second look by libpq's rules, but only under those private roots.
use super::x509::Certificate;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{self, WebPkiSupportedAlgorithms};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{CertificateError, DigitallySignedStruct, Error, RootCertStore, SignatureScheme};
use std::sync::Arc;

const MOST_INTERMEDIATES: usize = 6;

#[derive(Debug)]
pub struct Trust {
    own: RootCertStore,
    own_certificates: Vec<Certificate>,
    /// These vouch for anyone, so the host's name is always checked with them.
    system: Arc<RootCertStore>,
    checks_name: bool,
}

impl Trust {
    pub fn new(roots: Vec<CertificateDer<'static>>, system: Arc<RootCertStore>, checks_name: bool) -> Self {
        let own_certificates = roots.iter().filter_map(|root| Certificate::parse(root).ok()).collect();
        let mut own = RootCertStore::empty();
        own.add_parsable_certificates(roots);
        Self { own, own_certificates, system, checks_name }
    }
}

#[derive(Debug)]
pub struct Verifier {
    /// None encrypts without asking who the server is.
    trust: Option<Trust>,
    algorithms: WebPkiSupportedAlgorithms,
}

impl Verifier {
    pub fn new(trust: Option<Trust>) -> Self {
        Self { trust, algorithms: super::provider().signature_verification_algorithms }
    }

    /// Follows issuers from the server's certificate to a root, for chains that rustls does not take.
    fn has_simple_chain(
        &self,
        leaf: &CertificateDer,
        intermediates: &[CertificateDer],
        roots: &[Certificate],
        now: UnixTime,
    ) -> bool {
        let Ok(leaf) = Certificate::parse(leaf) else { return false };
        let offered = intermediates.iter().take(MOST_INTERMEDIATES);
        let offered: Vec<_> = offered.filter_map(|der| Certificate::parse(der).ok()).collect();
        let is_usable =
            |certificate: &Certificate| certificate.is_valid_at(now) && certificate.is_unrestricted();
        if !is_usable(&leaf) {
            return false;
        }
        let mut current = &leaf;
        for depth in 0..=MOST_INTERMEDIATES {
            let is_issuer =
                |issuer: &Certificate| is_usable(issuer) && current.is_signed_by(issuer, self.algorithms.all);
            // A version 1 certificate cannot say that it is an authority, so only being a root makes it one.
            let may_issue =
                |root: &Certificate| root.may_issue(depth) || root.is_version_1() || root == current;
            if roots.iter().any(|root| may_issue(root) && is_issuer(root)) {
                return true;
            }
            match offered.iter().find(|issuer| issuer.may_issue(depth) && is_issuer(issuer)) {
                Some(issuer) => current = issuer,
                None => break,
            }
        }
        false
    }
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        leaf: &CertificateDer,
        intermediates: &[CertificateDer],
        host: &ServerName,
        _: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        let Some(trust) = &self.trust else { return Ok(ServerCertVerified::assertion()) };
        let parsed = ParsedCertificate::try_from(leaf);
        let parsed = || parsed.as_ref().map_err(Clone::clone);
        let chain_to = |roots| {
            verify_server_cert_signed_by_trust_anchor(
                parsed()?,
                roots,
                intermediates,
                now,
                self.algorithms.all,
            )
        };
        let own_chain = chain_to(&trust.own);
        if own_chain.is_ok() || self.has_simple_chain(leaf, intermediates, &trust.own_certificates, now) {
            if trust.checks_name && !Certificate::parse(leaf)?.names(host) {
                verify_server_name(parsed().map_err(|_| CertificateError::NotValidForName)?, host)?;
            }
        } else {
            chain_to(trust.system.as_ref()).or(own_chain)?;
            verify_server_name(parsed()?, host)?;
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        if ParsedCertificate::try_from(certificate).is_ok() {
            return crypto::verify_tls12_signature(message, certificate, signature, &self.algorithms);
        }
        let scheme = self.algorithms.mapping.iter().filter(|(scheme, _)| *scheme == signature.scheme);
        let algorithms = scheme.flat_map(|(_, algorithms)| algorithms.iter().copied());
        let is_signed =
            Certificate::parse(certificate)?.has_signed(message, signature.signature(), algorithms);
        is_signed.then(HandshakeSignatureValid::assertion).ok_or(CertificateError::BadSignature.into())
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        if ParsedCertificate::try_from(certificate).is_ok() {
            return crypto::verify_tls13_signature(message, certificate, signature, &self.algorithms);
        }
        let key = Certificate::parse(certificate)?.public_key()?;
        crypto::verify_tls13_signature_with_raw_key(message, &key, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
