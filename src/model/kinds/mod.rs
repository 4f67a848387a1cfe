//! The table of kinds: which fields each takes, and what its URLs are. Other code asks this, never a kind's name.
//! What each is sent is in `send/kinds/`.
mod urls;

use super::format::{Format, Placeholder};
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
    Pull,
}

/// The fields of a destination that only some kinds take.
#[derive(Clone, Copy, PartialEq, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "snake_case")]
pub enum Field {
    /// Without one, its receiver fetches the deliveries.
    Url,
    Retry,
    RateLimit,
    Format,
    /// Without one it is a chat service, and its URL is masked.
    Secret,
    Headers,
    Tls,
    Transformation,
    /// `auth` of type `basic` or `oauth2`, if its owner wants.
    HttpAuth,
    /// `auth` of type `aws`, which it then needs.
    AwsAuth,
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
    /// Why it cannot carry this format, if so.
    pub format_fault: fn(&Format) -> Option<&'static str>,
    /// Svix's API shows it as an endpoint.
    pub is_endpoint: bool,
}

/// What a row leaves out is as for a chat service.
const CHAT: Row = Row {
    fields: &[Field::Url, Field::Retry, Field::RateLimit],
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
                fields: &[Url, Retry, RateLimit, Format, Secret, Headers, Tls, Transformation, HttpAuth],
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
                fields: &[Url, Retry, RateLimit, Format, Secret, AwsAuth],
                refusal: ("not-for-sqs", "kind sqs does not take it"),
                check_url: urls::check_sqs,
                format_fault: attribute_fault,
                keeps_order: |url| url.path().ends_with(".fifo"),
                ..CHAT
            },
            Self::Pull => Row {
                fields: &[Format, Secret],
                refusal: ("not-for-pull", "kind pull is sent no requests"),
                format_fault: |format| {
                    format.uses(Placeholder::Url).then_some("it holds ${url}, and kind pull has none")
                },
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

    /// The error for a field that this kind does not take.
    pub fn refuse(self, field: &str) -> Invalid {
        let (reason, why) = self.row().refusal;
        Invalid::new(field, reason, format!("leave out {field}: {why}"))
    }
}

/// A format's headers become the attributes of an SQS message.
fn attribute_fault(format: &Format) -> Option<&'static str> {
    let is_attribute = |name: &str| {
        let is_word = |word: &str| {
            !word.is_empty() && word.bytes().all(|b| b.is_ascii_alphanumeric() || b == b'_' || b == b'-')
        };
        let lower = name.to_ascii_lowercase();
        name.split('.').all(is_word) && !lower.starts_with("aws.") && !lower.starts_with("amazon.")
    };
    if format.header_names().count() > 10 {
        Some("it has more headers than the 10 attributes that SQS takes")
    } else if format.id.is_some() && !format.header_names().all(is_attribute) {
        Some("SQS takes only names of letters, digits, _, - and single dots, outside AWS. and Amazon.")
    } else {
        format.definition.body.contains(['\u{fffe}', '\u{ffff}']).then_some("SQS refuses U+FFFE and U+FFFF")
    }
}

impl Field {
    /// The names of the kinds that take it, for an error's words.
    pub fn kinds(self) -> String {
        let kinds = <Kind as VariantArray>::VARIANTS.iter().filter(|kind| kind.takes(self));
        Vec::from_iter(kinds.map(<&str>::from)).join(" or ")
    }
}
