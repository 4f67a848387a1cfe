//! The refusals that all services of AWS share. Their status does not tell them apart: most are a 400.
use crate::model::attempt::Signal;
use crate::model::error_code::ErrorCode;
use crate::model::exchange::Reply;
use crate::send::auth::aws::{Service, xml_text};
use serde_json::Value;
use std::time::Duration;

/// AWS seldom sends `Retry-After`.
const HOLD: Duration = Duration::from_secs(10);
/// Spelled as [`Refusal::of_code`] reduces them.
const THROTTLING: [&str; 10] = [
    "bandwidthlimitexceeded",
    "kmsthrottled",
    "kmsthrottling",
    "provisionedthroughputexceeded",
    "requestlimitexceeded",
    "requestthrottled",
    "slowdown",
    "throttled",
    "throttling",
    "toomanyrequests",
];

#[derive(Clone, Copy, PartialEq)]
pub enum Refusal {
    Throttled,
    Denied,
    KmsDenied,
    Expired,
    WrongRegion,
}

impl Refusal {
    /// Reads an error in JSON or in XML.
    pub fn of(reply: &Reply) -> Option<Self> {
        if reply.status.is_success() {
            return None;
        }
        let text = String::from_utf8_lossy(&reply.body);
        let json: Value = serde_json::from_str(&text).unwrap_or_default();
        let in_xml = || xml_text(&text, "Code");
        match json["__type"].as_str().or_else(in_xml).and_then(Self::of_code) {
            // Some name the key only in their message.
            Some(Self::Denied) if text.contains("perform: kms:") => Some(Self::KmsDenied),
            None if reply.status == 429 => Some(Self::Throttled),
            refusal => refusal,
        }
    }

    /// One error may be `com.amazonaws.sqs#KmsAccessDenied`, `KMS.AccessDeniedException` or the like.
    pub fn of_code(code: &str) -> Option<Self> {
        let name = code.split(':').next()?.rsplit('#').next()?;
        match name.trim_end_matches("Exception").replace('.', "").to_ascii_lowercase().as_str() {
            "accessdenied" => Some(Self::Denied),
            "kmsaccessdenied" => Some(Self::KmsDenied),
            "expiredtoken" => Some(Self::Expired),
            "authorizationheadermalformed" | "permanentredirect" => Some(Self::WrongRegion),
            name => THROTTLING.contains(&name).then_some(Self::Throttled),
        }
    }

    pub fn signal(self) -> Option<Signal> {
        (self == Self::Throttled).then_some(Signal::Hold(HOLD))
    }

    pub fn explain(self, Service { name, action, .. }: Service) -> (ErrorCode, String) {
        match self {
            Self::Throttled => (ErrorCode::Throttled, "AWS is throttling these requests".into()),
            Self::Denied => {
                (ErrorCode::AccessDenied, format!("the credentials need the right {name}:{action}"))
            }
            Self::Expired => (ErrorCode::HttpStatus, "the session token has expired".into()),
            Self::WrongRegion => {
                (ErrorCode::HttpStatus, "it is in another region; name that in url or region".into())
            }
            Self::KmsDenied => (
                ErrorCode::KmsDenied,
                "it is encrypted, so the credentials need kms:GenerateDataKey and kms:Decrypt on its KMS key"
                    .into(),
            ),
        }
    }
}
