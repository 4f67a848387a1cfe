//! Questions about one certificate, of any X.509 version.
use rustls::CertificateError;
use rustls::pki_types::{ServerName, SignatureVerificationAlgorithm, SubjectPublicKeyInfoDer, UnixTime};
use std::net::IpAddr;
use x509_cert::der::oid::AssociatedOid;
use x509_cert::der::oid::db::rfc4519::COMMON_NAME;
use x509_cert::der::oid::db::rfc5280::ID_KP_SERVER_AUTH;
use x509_cert::der::{Decode, Encode, EncodeValue};
use x509_cert::ext::pkix::name::GeneralName;
use x509_cert::ext::pkix::{BasicConstraints, ExtendedKeyUsage, KeyUsage, NameConstraints, SubjectAltName};
use x509_cert::spki::AlgorithmIdentifierOwned;

type Algorithm = &'static dyn SignatureVerificationAlgorithm;

#[derive(Debug, PartialEq)]
pub struct Certificate(x509_cert::Certificate);

impl Certificate {
    pub fn parse(der: &[u8]) -> Result<Self, CertificateError> {
        x509_cert::Certificate::from_der(der).map(Self).map_err(|_| CertificateError::BadEncoding)
    }

    pub fn public_key(&self) -> Result<SubjectPublicKeyInfoDer<'static>, CertificateError> {
        let key = self.0.tbs_certificate.subject_public_key_info.to_der();
        key.map(Into::into).map_err(|_| CertificateError::BadEncoding)
    }

    pub fn is_version_1(&self) -> bool {
        self.0.tbs_certificate.version == x509_cert::Version::V1
    }

    pub fn is_valid_at(&self, now: UnixTime) -> bool {
        let validity = self.0.tbs_certificate.validity;
        let [from, to] =
            [validity.not_before, validity.not_after].map(|time| time.to_unix_duration().as_secs());
        (from..=to).contains(&now.as_secs())
    }

    /// It may serve TLS, and sets no limit that this module would overlook.
    pub fn is_unrestricted(&self) -> bool {
        self.0.tbs_certificate.extensions.iter().flatten().all(|extension| match extension.extn_id {
            BasicConstraints::OID | KeyUsage::OID | SubjectAltName::OID => true,
            ExtendedKeyUsage::OID => ExtendedKeyUsage::from_der(extension.extn_value.as_bytes())
                .is_ok_and(|purposes| purposes.0.contains(&ID_KP_SERVER_AUTH)),
            NameConstraints::OID => false,
            _ => !extension.critical,
        })
    }

    /// It is an authority, and may have this many others between itself and a server's certificate.
    pub fn may_issue(&self, intermediates_below: usize) -> bool {
        let fields = &self.0.tbs_certificate;
        let (Ok(Some((_, limits))), Ok(usage)) = (fields.get::<BasicConstraints>(), fields.get::<KeyUsage>())
        else {
            return false;
        };
        limits.ca
            && limits.path_len_constraint.is_none_or(|most| intermediates_below <= most.into())
            && usage.is_none_or(|(_, usage)| usage.key_cert_sign())
    }

    pub fn is_signed_by(&self, issuer: &Self, algorithms: &[Algorithm]) -> bool {
        let (Ok(signed), Some(signature)) = (self.0.tbs_certificate.to_der(), self.0.signature.as_bytes())
        else {
            return false;
        };
        let is_named = |algorithm: &Algorithm| is(&self.0.signature_algorithm, &algorithm.signature_alg_id());
        self.0.tbs_certificate.issuer == issuer.0.tbs_certificate.subject
            && issuer.has_signed(&signed, signature, algorithms.iter().copied().filter(is_named))
    }

    pub fn has_signed(
        &self,
        message: &[u8],
        signature: &[u8],
        algorithms: impl Iterator<Item = Algorithm>,
    ) -> bool {
        let key = &self.0.tbs_certificate.subject_public_key_info;
        algorithms.filter(|algorithm| is(&key.algorithm, &algorithm.public_key_alg_id())).any(|algorithm| {
            algorithm.verify_signature(key.subject_public_key.raw_bytes(), message, signature).is_ok()
        })
    }

    /// By libpq's rules: the common name counts when no alternative name is of the host's kind.
    pub fn names(&self, host: &ServerName) -> bool {
        let fields = &self.0.tbs_certificate;
        let Ok(alternatives) = fields.get::<SubjectAltName>() else { return false };
        let alternatives = alternatives.map_or(Vec::new(), |(_, names)| names.0);
        let host = host.to_str();
        let address = host.parse().ok().map(|address| match address {
            IpAddr::V4(address) => address.octets().to_vec(),
            IpAddr::V6(address) => address.octets().to_vec(),
        });
        let is_host = |name: &GeneralName| match name {
            GeneralName::DnsName(pattern) => name_matches(pattern.as_bytes(), &host),
            GeneralName::IpAddress(octets) => address.as_deref() == Some(octets.as_bytes()),
            _ => false,
        };
        let is_of_its_kind = |name: &GeneralName| match name {
            GeneralName::DnsName(_) => address.is_none(),
            GeneralName::IpAddress(_) => address.is_some(),
            _ => false,
        };
        let common_name =
            fields.subject.0.iter().flat_map(|part| part.0.iter()).find(|part| part.oid == COMMON_NAME);
        alternatives.iter().any(is_host)
            || (!alternatives.iter().any(is_of_its_kind)
                && common_name.is_some_and(|name| name_matches(name.value.value(), &host)))
    }
}

/// rustls knows an algorithm by the content of its identifier.
fn is(identifier: &AlgorithmIdentifierOwned, content: &[u8]) -> bool {
    let mut encoded = Vec::new();
    identifier.encode_value(&mut encoded).is_ok() && encoded == content
}

/// A leading `*.` stands for one label.
fn name_matches(pattern: &[u8], host: &str) -> bool {
    match (pattern.strip_prefix(b"*."), host.split_once('.')) {
        (Some(domain), Some((_, rest))) => domain.eq_ignore_ascii_case(rest.as_bytes()),
        _ => pattern.eq_ignore_ascii_case(host.as_bytes()),
    }
}
