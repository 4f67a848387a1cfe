//! Why an attempt or a delivery failed, for programs.
//!
//! A released code keeps its name and meaning. A new one takes a variant here, the string `cause-NAME` in each of the
//! console's languages, and a row in `docs/delivery.md`.
use super::retry::{ABANDONED, DESTINATION_DELETED};
use super::schema::MISMATCH;
use serde::{Deserialize, Serialize};
use strum::{EnumString, IntoStaticStr};
use utoipa::ToSchema;

/// Why an attempt or a delivery failed. Later releases may add codes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema, EnumString, IntoStaticStr)]
#[cfg_attr(test, derive(strum::EnumIter))]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
#[schema(as = FailureCode)]
pub enum ErrorCode {
    HttpStatus,
    Redirect,
    Throttled,
    AccessDenied,
    KmsDenied,
    EntryRefused,
    Blocked,
    Dns,
    Connect,
    ConnectTimeout,
    Tls,
    NoSharedCipher,
    CertificateRefused,
    CertificateExpired,
    Renegotiation,
    NoToken,
    NoRole,
    ProxyDown,
    Timeout,
    Closed,
    NotHttp,
    BadUrl,
    Unusable,
    Unacknowledged,
    TransformationThrew,
    TransformationForbidden,
    TransformationCpu,
    TransformationMemory,
    TransformationCrashed,
    TransformationCancelled,
    TransformationBusy,
    TransformationsOff,
    Expired,
    DestinationDeleted,
    Schema,
}

impl ErrorCode {
    /// The errors whose words a script or a receiver can write, and which may so quote an event. Each with what is left without them.
    pub const QUOTING: [(Self, &str); 3] = [
        (Self::Redirect, "the receiver answered with a redirect, which is not followed"),
        (Self::TransformationThrew, "the transformation failed"),
        (Self::TransformationForbidden, "the transformation's result is not allowed"),
    ];

    /// An error's words, unless they may quote an event.
    pub fn unquoted(code: Option<Self>, error: &str) -> &str {
        Self::QUOTING
            .into_iter()
            .find(|(quoting, _)| Some(*quoting) == code)
            .map_or(error, |(_, unquoted)| unquoted)
    }

    /// The destination's script gave no request to send.
    pub fn is_of_transformation(self) -> bool {
        <&str>::from(self).starts_with("transformation")
    }

    /// For a delivery that was given up between attempts. Its row holds only the reason.
    pub fn of_giving_up(reason: &str) -> Self {
        match reason {
            DESTINATION_DELETED => Self::DestinationDeleted,
            _ if reason.starts_with(ABANDONED) => Self::Expired,
            _ if reason.starts_with(MISMATCH) => Self::Schema,
            _ => Self::Unusable,
        }
    }
}
