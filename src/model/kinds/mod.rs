//! The table of kinds: which fields each takes, and what its URLs are. Other code asks this, never a kind's name.
//! What each is sent is in `send/kinds/`.
mod carrying;
mod urls;

use super::destination::Destination;
use super::invalid::Invalid;
use serde::{Deserialize, Serialize};
use std::time::Duration;
use strum::{EnumString, IntoStaticStr, VariantArray, VariantNames};
use url::Url;
use utoipa::ToSchema;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[derive(EnumString, IntoStaticStr, VariantArray, VariantNames)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Kind {
    Webhook,
    Slack,
    Discord,
    Msteams,
    Sqs,
    S3,
    Eventbridge,
    Kinesis,
    Pull,
}

/// The fields of a destination that only some kinds take.
#[derive(Clone, Copy, PartialEq, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "snake_case")]
pub enum Field {
    /// Without one, its receiver fetches the deliveries.
    Url,
    Retry,
    Timeout,
    RateLimit,
    /// Without one it is a chat service, and its URL is masked.
    Format,
    Secret,
    Headers,
    Tls,
    Transformation,
    /// `auth` of type `basic` or `oauth2`, if its owner wants.
    HttpAuth,
    /// `auth` of type `aws` or `aws_role`, which it then needs.
    AwsAuth,
    Region,
    /// What its URL does not name, which it then needs.
    Target,
}

/// So many requests in so long, evenly spaced.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Pace {
    pub requests: u32,
    pub period: Duration,
}

impl Pace {
    pub fn per_second(requests: u32) -> Self {
        Self { requests, period: Duration::from_secs(1) }
    }
}

pub struct Row {
    fields: &'static [Field],
    /// The reason code and the words for refusing any other field.
    refusal: (&'static str, &'static str),
    /// The kind's own rule, for a URL that keeps those of all kinds.
    pub check_url: fn(&Url) -> Result<(), Invalid>,
    /// The part of a chat service's URL that lets anyone post there. None if the URL is not that service's.
    /// Such a URL is masked under every kind.
    pub credential: fn(&Url) -> Option<&str>,
    /// Whether the service's rules hold for this URL under other kinds too.
    pub owns: fn(&Url) -> bool,
    /// Whether the service keeps messages in the order of their arrival, which is of use only if they arrive in order.
    pub keeps_order: fn(&Url) -> bool,
    /// For a destination with no `rate_limit`, if the service does not tell a sender to slow down.
    pub pace: Option<Pace>,
    /// Why it cannot carry the destination's format, if so.
    pub format_fault: fn(&Destination) -> Option<&'static str>,
    /// Svix's API shows it as an endpoint.
    pub is_endpoint: bool,
}

/// What a row leaves out is as for a chat service.
const CHAT: Row = Row {
    fields: &[Field::Url, Field::Retry, Field::Timeout, Field::RateLimit],
    refusal: ("webhook-only", "a chat destination does not take it"),
    check_url: |_| Ok(()),
    credential: |_| None,
    owns: |_| false,
    keeps_order: |_| false,
    pace: None,
    format_fault: |_| None,
    is_endpoint: false,
};

impl Kind {
    pub fn row(self) -> Row {
        use Field::*;
        match self {
            Self::Webhook => Row {
                fields: &[
                    Url,
                    Retry,
                    Timeout,
                    RateLimit,
                    Format,
                    Secret,
                    Headers,
                    Tls,
                    Transformation,
                    HttpAuth,
                ],
                is_endpoint: true,
                ..CHAT
            },
            Self::Slack => Row {
                check_url: urls::check_slack,
                credential: urls::slack_credential,
                owns: |url| urls::slack_webhook(url).is_some(),
                ..CHAT
            },
            Self::Discord => Row {
                check_url: urls::check_discord,
                credential: urls::discord_credential,
                owns: |url| urls::discord_credential(url).is_some(),
                ..CHAT
            },
            // It owns no URL, as many a plain webhook is a workflow's trigger too.
            Self::Msteams => Row {
                check_url: urls::check_msteams,
                credential: urls::msteams_credential,
                // A workflow answers 202, and then drops what is over this.
                pace: Some(Pace { requests: 25, period: Duration::from_mins(5) }),
                ..CHAT
            },
            Self::Sqs => Row {
                fields: &[Url, Retry, Timeout, RateLimit, Format, Secret, AwsAuth, Region],
                refusal: ("not-for-sqs", "kind sqs does not take it"),
                check_url: urls::check_sqs,
                format_fault: carrying::sqs,
                keeps_order: |url| url.path().ends_with(".fifo"),
                ..CHAT
            },
            Self::S3 => Row {
                fields: &[Url, Retry, Timeout, RateLimit, Format, Secret, AwsAuth, Region],
                refusal: ("not-for-kind", "kind s3 does not take it"),
                check_url: urls::check_s3,
                format_fault: carrying::s3,
                ..CHAT
            },
            Self::Eventbridge => Row {
                fields: &[Url, Retry, Timeout, RateLimit, Format, AwsAuth, Region, Target],
                refusal: ("not-for-kind", "kind eventbridge does not take it"),
                check_url: urls::check_aws_endpoint,
                format_fault: carrying::eventbridge,
                ..CHAT
            },
            Self::Kinesis => Row {
                fields: &[Url, Retry, Timeout, RateLimit, Format, AwsAuth, Region, Target],
                refusal: ("not-for-kind", "kind kinesis does not take it"),
                check_url: urls::check_aws_endpoint,
                ..CHAT
            },
            Self::Pull => Row {
                fields: &[Format, Secret],
                refusal: ("not-for-pull", "kind pull is sent no requests"),
                format_fault: carrying::pull,
                ..CHAT
            },
        }
    }

    pub fn takes(self, field: Field) -> bool {
        self.row().fields.contains(&field)
    }

    pub fn signs(self) -> bool {
        self.takes(Field::Secret)
    }

    pub fn is_chat(self) -> bool {
        !self.takes(Field::Format)
    }

    /// The error for a field that this kind does not take.
    pub fn refuse(self, field: &str) -> Invalid {
        let (reason, why) = match self.row().refusal {
            _ if self.takes(Field::HttpAuth) && ["region", "target"].contains(&field) => {
                ("not-for-kind", "a webhook does not take it")
            }
            refusal => refusal,
        };
        Invalid::new(field, reason, format!("leave out {field}: {why}"))
    }
}

impl Field {
    /// The names of the kinds that take it, for an error's words.
    pub fn kinds(self) -> String {
        let kinds = <Kind as VariantArray>::VARIANTS.iter().filter(|kind| kind.takes(self));
        Vec::from_iter(kinds.map(<&str>::from)).join(" or ")
    }
}
