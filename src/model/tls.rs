//! A destination's own TLS: the certificate that Outhook shows it, and the authorities that vouch for it.
use super::credential::Credential;
use super::invalid::{Invalid, ensure};
use super::time::Time;
use aws_lc_rs::digest::{SHA256, digest};
use rustls::SignatureAlgorithm;
use rustls::crypto::aws_lc_rs::sign::any_supported_type;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::sign::CertifiedKey;
use serde::{Deserialize, Serialize};
use std::sync::Arc;
use utoipa::ToSchema;
use x509_cert::der::{Decode, Encode};

const MAX_PEM_BYTES: usize = 16 << 10;
/// Each may cost a signature check in every handshake.
const MAX_CERTIFICATES: usize = 10;
/// The public half of an RSA key of 4,096 bits fits. A longer one takes tens of milliseconds to sign a handshake.
const MAX_RSA_PUBLIC_KEY_BYTES: usize = 560;

/// Certificates and a key, in PEM.
#[derive(Clone, Debug, Default, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(as = NewTls)]
pub struct TlsPem {
    /// For mutual TLS, followed by any intermediate certificates
    pub client_certificate: Option<String>,
    /// Its private key, with no passphrase. It is never shown again
    #[schema(value_type = Option<String>)]
    pub client_key: Option<Credential>,
    /// The receiver's private authorities or self-signed certificate, trusted besides the public ones
    pub ca: Option<String>,
}

/// The certificates of a destination. The key is never shown.
#[derive(Clone, Debug, PartialEq, Serialize, ToSchema)]
#[schema(as = Tls)]
pub struct TlsSummary {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub client_certificate: Option<CertificateSummary>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub ca: Vec<CertificateSummary>,
}

#[derive(Clone, Debug, PartialEq, Serialize, ToSchema)]
#[schema(as = Certificate)]
pub struct CertificateSummary {
    #[schema(example = "CN=hooks.example.com,O=Example")]
    pub subject: String,
    pub expires_at: Time,
}

/// Parsed once when the destination is read, so that a connection only shares the parts.
#[derive(Debug)]
pub struct Tls {
    pub pem: TlsPem,
    pub identity: Option<Arc<CertifiedKey>>,
    pub authorities: Vec<CertificateDer<'static>>,
    pub summary: TlsSummary,
    /// The same for the same PEM.
    pub fingerprint: String,
}

impl TlsPem {
    /// The JSON that it is read from, key included.
    pub fn expose(&self) -> serde_json::Value {
        let key = self.client_key.as_ref().map(Credential::expose);
        serde_json::json!({"client_certificate": self.client_certificate, "client_key": key, "ca": self.ca})
    }
}

impl Tls {
    /// The stricter rule for what a caller has just brought. A stored certificate may have expired since.
    pub fn parse_brought(pem: TlsPem, now: Time) -> Result<Self, Invalid> {
        let tls = Self::parse(pem)?;
        let TlsSummary { client_certificate, ca } = &tls.summary;
        // A bundle may hold a retired authority beside its successor.
        let latest_ca = ca.iter().max_by_key(|authority| authority.expires_at);
        for (field, certificate) in [("client_certificate", client_certificate.as_ref()), ("ca", latest_ca)] {
            if let Some(expired) = certificate.filter(|certificate| certificate.expires_at < now) {
                let fix = format!("{field} expired at {}; give a current one", expired.expires_at);
                return Err(refusal(field, "certificate-expired", fix));
            }
        }
        Ok(tls)
    }

    pub fn parse(pem: TlsPem) -> Result<Self, Invalid> {
        let read = |field, text: &Option<String>| match text {
            Some(text) => certificates(field, text),
            None => Ok(Vec::new()),
        };
        let (chain, ca) = (read("client_certificate", &pem.client_certificate)?, read("ca", &pem.ca)?);
        let missing = |field, fix: &str| Err(refusal(field, "tls-incomplete", fix));
        let identity = match (chain.first(), &pem.client_key) {
            (Some(_), Some(key)) => Some(Arc::new(identity(&chain, key.expose())?)),
            (Some(_), None) => return missing("client_key", "give client_key with client_certificate"),
            (None, Some(_)) => {
                return missing("client_certificate", "give client_certificate with client_key");
            }
            (None, None) if ca.is_empty() => {
                return missing("client_certificate", "give client_certificate and client_key, or ca");
            }
            (None, None) => None,
        };
        Ok(Self {
            identity,
            summary: TlsSummary {
                client_certificate: chain.first().map(Certificate::summary),
                ca: ca.iter().map(Certificate::summary).collect(),
            },
            authorities: ca.into_iter().map(|authority| authority.der).collect(),
            fingerprint: hex::encode(digest(&SHA256, pem.expose().to_string().as_bytes())),
            pem,
        })
    }

    /// When the client certificate expired, if it has.
    pub fn expired_at(&self, now: Time) -> Option<Time> {
        Some(self.summary.client_certificate.as_ref()?.expires_at).filter(|expires_at| *expires_at < now)
    }
}

struct Certificate {
    der: CertificateDer<'static>,
    fields: x509_cert::TbsCertificate,
}

impl Certificate {
    fn summary(&self) -> CertificateSummary {
        CertificateSummary {
            subject: self.fields.subject.to_string(),
            expires_at: Time::EPOCH + self.fields.validity.not_after.to_unix_duration(),
        }
    }
}

fn certificates(field: &str, pem: &str) -> Result<Vec<Certificate>, Invalid> {
    check_length(field, pem)?;
    let parse = |der: CertificateDer<'static>| {
        Some(Certificate { fields: x509_cert::Certificate::from_der(&der).ok()?.tbs_certificate, der })
    };
    let all: Option<Vec<_>> =
        CertificateDer::pem_slice_iter(without_margins(pem)).map(|der| parse(der.ok()?)).collect();
    match all.filter(|all| !all.is_empty()) {
        Some(all) if all.len() <= MAX_CERTIFICATES => Ok(all),
        Some(_) => Err(refusal(
            field,
            "pem-too-long",
            format!("give {field} at most {MAX_CERTIFICATES} certificates"),
        )),
        None => {
            let fix = format!(
                "{field} is not a certificate in PEM; give all of it, from -----BEGIN CERTIFICATE----- to the \
                 END line, with its line ends"
            );
            Err(refusal(field, "certificate-malformed", fix))
        }
    }
}

fn identity(chain: &[Certificate], pem: &str) -> Result<CertifiedKey, Invalid> {
    let refuse = |reason, fix: &str| refusal("client_key", reason, fix);
    check_length("client_key", pem)?;
    if pem.contains("BEGIN ENCRYPTED") || pem.contains("Proc-Type: 4,ENCRYPTED") {
        return Err(refuse(
            "key-encrypted",
            "client_key has a passphrase; remove it with: openssl pkey -in KEY",
        ));
    }
    let der = PrivateKeyDer::from_pem_slice(without_margins(pem)).map_err(|_| {
        let fix =
            "client_key is not a private key in PEM; give all of it, from its BEGIN line to its END line";
        refuse("key-malformed", fix)
    })?;
    let unsupported = || {
        refuse("key-unsupported", "use a client_key of RSA with 2,048 to 4,096 bits, of ECDSA, or of Ed25519")
    };
    let key = any_supported_type(&der).map_err(|_| unsupported())?;
    let public_key = key.public_key().ok_or_else(unsupported)?.to_vec();
    if key.algorithm() == SignatureAlgorithm::RSA && public_key.len() > MAX_RSA_PUBLIC_KEY_BYTES {
        return Err(unsupported());
    }
    // rustls's own comparison refuses a version 1 certificate, which `openssl x509 -req` makes.
    if chain[0].fields.subject_public_key_info.to_der() != Ok(public_key) {
        return Err(refuse(
            "key-mismatch",
            "client_key does not match the first certificate in client_certificate",
        ));
    }
    Ok(CertifiedKey::new(chain.iter().map(|certificate| certificate.der.clone()).collect(), key))
}

/// Windows may save a file with a byte order mark, which would hide the first line.
fn without_margins(pem: &str) -> &[u8] {
    pem.trim_start_matches('\u{feff}').trim().as_bytes()
}

fn check_length(field: &str, pem: &str) -> Result<(), Invalid> {
    let fix = format_args!("give {field} at most 16 KiB");
    ensure(pem.len() <= MAX_PEM_BYTES, field, "pem-too-long", fix).map_err(|fault| fault.within("tls"))
}

fn refusal(field: &str, reason: &'static str, fix: impl Into<String>) -> Invalid {
    Invalid::new(field, reason, fix).within("tls")
}
