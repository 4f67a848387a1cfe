//! libpq's TLS parameters, which the driver leaves to its caller.
use super::files::in_home;
use super::parameters::{Parameters, malformed};
use crate::store::{Error, Result};
use crate::tls::{self, Trust, Verifier};
use rustls::ClientConfig;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::version::{TLS12, TLS13};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use tokio_postgres::config::{SslMode, SslNegotiation};
use tokio_postgres_rustls::MakeRustlsConnect;

#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Mode {
    Disable,
    Allow,
    Prefer,
    Require,
    VerifyCa,
    VerifyFull,
}

const MODES: [(&str, Mode); 7] = [
    ("disable", Mode::Disable),
    ("allow", Mode::Allow),
    ("prefer", Mode::Prefer),
    ("require", Mode::Require),
    ("verify-ca", Mode::VerifyCa),
    ("verify-full", Mode::VerifyFull),
    // node-postgres's word.
    ("no-verify", Mode::Require),
];
const VERSIONS: [(&str, u8); 4] = [("TLSv1", 0), ("TLSv1.1", 1), ("TLSv1.2", 2), ("TLSv1.3", 3)];
const SWITCH: [(&str, bool); 2] = [("0", false), ("1", true)];

pub struct Tls {
    pub connector: MakeRustlsConnect,
    /// What to ask of the driver, in turn.
    pub attempts: &'static [SslMode],
}

impl Tls {
    pub fn new(
        parameters: &mut Parameters,
        negotiation: SslNegotiation,
        ca_file: Option<&Path>,
    ) -> Result<Self> {
        let is_required = parameters.take_choice("requiressl", &SWITCH)? == Some(true);
        let default = if is_required { Mode::Require } else { Mode::Prefer };
        let mode = parameters.take_choice("sslmode", &MODES)?.unwrap_or(default);
        let (mode, trust) = trust(mode, parameters.take("sslrootcert"), ca_file)?;
        if negotiation == SslNegotiation::Direct && mode < Mode::Require {
            return Err(malformed("sslnegotiation=direct needs sslmode=require or stronger"));
        }
        let min = parameters.take_choice("ssl_min_protocol_version", &VERSIONS)?.unwrap_or(0);
        let max = parameters.take_choice("ssl_max_protocol_version", &VERSIONS)?.unwrap_or(u8::MAX);
        let versions =
            [(2, &TLS12), (3, &TLS13)].into_iter().filter(|(minor, _)| (min..=max).contains(minor));
        let builder = ClientConfig::builder_with_provider(Arc::new(tls::provider()))
            .with_protocol_versions(&versions.map(|(_, version)| version).collect::<Vec<_>>())
            .map_err(|_| malformed("it allows neither TLSv1.2 nor TLSv1.3"))?
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(Verifier::new(trust)));
        let mut config = match client_certificate(parameters, mode)? {
            Some(identity) => builder.with_client_cert_resolver(Arc::new(SingleCertAndKey::from(identity))),
            None => builder.with_no_client_auth(),
        };
        config.enable_sni = parameters.take_choice("sslsni", &SWITCH)?.unwrap_or(true);
        config.alpn_protocols = vec![b"postgresql".into()];
        let attempts: &[_] = match mode {
            Mode::Disable => &[SslMode::Disable],
            Mode::Allow => &[SslMode::Disable, SslMode::Require],
            Mode::Prefer => &[SslMode::Prefer, SslMode::Disable],
            Mode::Require | Mode::VerifyCa | Mode::VerifyFull => &[SslMode::Require],
        };
        Ok(Self { connector: MakeRustlsConnect::new(config), attempts })
    }
}

/// The mode that is in force, and whom to trust if the server has to prove who it is.
fn trust(mode: Mode, sslrootcert: Option<String>, ca_file: Option<&Path>) -> Result<(Mode, Option<Trust>)> {
    let (mode, files): (_, Vec<PathBuf>) = match sslrootcert.as_deref() {
        Some("system") if mode < Mode::Prefer => {
            return Err(malformed("sslrootcert=system needs sslmode=verify-full"));
        }
        Some("system") => (Mode::VerifyFull, Vec::new()),
        _ if mode == Mode::Disable => return Ok((mode, None)),
        Some(file) => (mode, vec![file.into()]),
        None if mode < Mode::VerifyCa => return Ok((mode, None)),
        None => {
            (mode, ca_file.map(Path::to_owned).into_iter().chain(in_home(".postgresql/root.crt")).collect())
        }
    };
    let system = tls::roots(None).map_err(|error| Error::Setup(error.to_string()))?;
    let own = files.iter().map(|file| certificates(file)).collect::<Result<Vec<_>>>()?.concat();
    Ok((mode, Some(Trust::new(own, system.into(), mode == Mode::VerifyFull))))
}

fn client_certificate(parameters: &mut Parameters, mode: Mode) -> Result<Option<CertifiedKey>> {
    let may_send = parameters.take_choice("sslcertmode", &[("disable", false), ("allow", true)])?;
    let [certificate, key] = [("sslcert", "crt"), ("sslkey", "key")].map(|(name, extension)| {
        parameters
            .take(name)
            .map(PathBuf::from)
            .or_else(|| in_home(&format!(".postgresql/postgresql.{extension}")))
    });
    let Some(certificate) = certificate.filter(|_| may_send != Some(false) && mode != Mode::Disable) else {
        return Ok(None);
    };
    let chain = certificates(&certificate)?;
    let file = key.unwrap_or(certificate);
    let unusable = |cause: String| {
        Error::Setup(format!(
            "cannot read a private key from {}: {cause}; set sslkey to a PEM or DER key without a passphrase",
            file.display()
        ))
    };
    let bytes = std::fs::read(&file).map_err(|error| unusable(error.to_string()))?;
    let key = PrivateKeyDer::from_pem_slice(&bytes).or_else(|_| PrivateKeyDer::try_from(bytes));
    let key = key.map_err(|_| unusable("it holds none".into()))?;
    let key =
        tls::provider().key_provider.load_private_key(key).map_err(|error| unusable(error.to_string()))?;
    // rustls's check that the two belong together would refuse a version 1 certificate.
    Ok(Some(CertifiedKey::new(chain, key)))
}

fn certificates(file: &Path) -> Result<Vec<CertificateDer<'static>>> {
    tls::certificates(file).map_err(|error| Error::Setup(error.to_string()))
}
