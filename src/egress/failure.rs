//! Why a request got no reply, in words for the destination's owner. None of them holds a URL or an address.
use super::proxy::Outage;
use crate::model::error_code::ErrorCode;
use rustls::AlertDescription::{
    BadCertificate, CertificateExpired, CertificateRequired, CertificateRevoked, CertificateUnknown,
    HandshakeFailure, InsufficientSecurity, ProtocolVersion, UnknownCA, UnsupportedCertificate,
};
use std::time::Duration;

#[derive(Debug, thiserror::Error)]
pub enum Failure {
    #[error("blocked by the address guard: the host has an address that is not public")]
    Blocked,
    #[error("DNS lookup failed: {0}")]
    Dns(&'static str),
    #[error("could not connect: {}", .0.kind())]
    Connect(std::io::Error),
    /// The proxy works, and says so of the destination.
    #[error("could not connect: {0}")]
    BeyondProxy(&'static str),
    #[error("the sender's proxy is down, which is no fault of the receiver")]
    ProxyDown(Outage),
    #[error("TLS handshake failed: {0}")]
    Tls(std::io::Error),
    #[error(
        "TLS handshake failed: the receiver refused it, most likely because no cipher is shared; enable TLS 1.3, \
         or TLS 1.2 with ECDHE and AES-GCM or ChaCha20"
    )]
    NoSharedCipher,
    #[error("TLS handshake failed: the receiver demands a client certificate, and got none that it accepts")]
    CertificateRefused,
    #[error(
        "the receiver asked to renegotiate TLS, most likely to get a client certificate, and that is not supported; \
         have it ask for the certificate in the first handshake"
    )]
    Renegotiation { timed_out: bool },
    #[error("timed out: no connection within {0:?}")]
    ConnectTimeout(Duration),
    #[error("timed out: the receiver read nothing of the request for {0:?}")]
    WriteTimeout(Duration),
    #[error("timed out: no reply within {0:?}")]
    ReplyTimeout(Duration),
    #[error("the connection was closed before a reply")]
    Closed,
    #[error("the reply was not valid HTTP")]
    NotHttp,
    #[error("the URL cannot be written as an HTTP request")]
    BadUrl,
}

impl Failure {
    pub fn code(&self) -> ErrorCode {
        match self {
            Self::Blocked => ErrorCode::Blocked,
            Self::Dns(_) => ErrorCode::Dns,
            Self::Connect(_) | Self::BeyondProxy(_) => ErrorCode::Connect,
            Self::ProxyDown(_) => ErrorCode::ProxyDown,
            Self::CertificateRefused => ErrorCode::CertificateRefused,
            Self::Renegotiation { .. } => ErrorCode::Renegotiation,
            Self::Tls(_) => ErrorCode::Tls,
            Self::NoSharedCipher => ErrorCode::NoSharedCipher,
            Self::ConnectTimeout(_) => ErrorCode::ConnectTimeout,
            Self::WriteTimeout(_) | Self::ReplyTimeout(_) => ErrorCode::Timeout,
            Self::Closed => ErrorCode::Closed,
            Self::NotHttp => ErrorCode::NotHttp,
            Self::BadUrl => ErrorCode::BadUrl,
        }
    }

    pub fn is_timeout(&self) -> bool {
        matches!(self.code(), ErrorCode::ConnectTimeout | ErrorCode::Timeout)
            || matches!(self, Self::Renegotiation { timed_out: true })
    }

    /// A receiver that shares no cipher with us says only "handshake failure", which reads like a bad certificate.
    pub(super) fn of_handshake(error: std::io::Error) -> Self {
        match error.get_ref().and_then(|cause| cause.downcast_ref()) {
            Some(
                rustls::Error::AlertReceived(HandshakeFailure | InsufficientSecurity | ProtocolVersion)
                | rustls::Error::PeerIncompatible(_),
            ) => Self::NoSharedCipher,
            _ if refuses_certificate(&error) => Self::CertificateRefused,
            _ => Self::Tls(error),
        }
    }
}

pub(super) fn refuses_certificate(error: &std::io::Error) -> bool {
    matches!(
        error.get_ref().and_then(|cause| cause.downcast_ref()),
        Some(rustls::Error::AlertReceived(
            BadCertificate
                | CertificateExpired
                | CertificateRequired
                | CertificateRevoked
                | CertificateUnknown
                | UnknownCA
                | UnsupportedCertificate
        ))
    )
}
