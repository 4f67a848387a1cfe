//! The kinds of destination, and the URLs that each takes. What each is sent is in `send/kinds/`.
use super::invalid::Invalid;
use serde::{Deserialize, Serialize};
use strum::{EnumString, IntoStaticStr, VariantArray, VariantNames};
use url::Url;
use utoipa::ToSchema;

const SLACK_HOSTS: [&str; 2] = ["hooks.slack.com", "hooks.slack-gov.com"];
const DISCORD_HOSTS: [&str; 4] = ["discord.com", "discordapp.com", "ptb.discord.com", "canary.discord.com"];
const WORKFLOWS_DOMAINS: [&str; 4] =
    [".logic.azure.com", ".logic.azure.us", ".powerplatform.com", ".powerplatform.microsoft.us"];

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    ToSchema,
    EnumString,
    IntoStaticStr,
    VariantArray,
    VariantNames,
)]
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

impl Kind {
    /// Whether it has a format and a signing secret. The others are chat services, whose URL is a credential.
    pub fn signs(self) -> bool {
        matches!(self, Self::Webhook | Self::Sqs | Self::Pull)
    }

    /// The part of a chat service's URL that lets anyone post there. None if the URL is not that service's.
    pub(super) fn credential(self, url: &Url) -> Option<&str> {
        let (host, path) = (url.host_str()?, url.path());
        match self {
            Self::Slack if SLACK_HOSTS.contains(&host) => path.strip_prefix("/services/"),
            Self::Discord if DISCORD_HOSTS.contains(&host) => {
                let path = path.strip_prefix("/api/")?;
                let versioned = path.strip_prefix('v').and_then(|path| path.split_once('/'));
                let versioned = versioned.filter(|(version, _)| version.parse::<u8>().is_ok());
                versioned.map_or(path, |(_, rest)| rest).strip_prefix("webhooks/")
            }
            Self::Msteams if WORKFLOWS_DOMAINS.iter().any(|domain| host.ends_with(domain)) => url
                .query()?
                .split('&')
                .find_map(|pair| pair.strip_prefix("sig="))
                .filter(|sig| !sig.is_empty()),
            _ => None,
        }
    }

    /// The kind's own rule, for a URL that keeps those of all kinds.
    pub(super) fn check_url(self, url: &Url) -> Result<(), Invalid> {
        let is_at_service = url.scheme() == "https" && url.port().is_none() && self.credential(url).is_some();
        let (reason, fix) = match self {
            Self::Slack if !is_at_service => {
                ("url-not-slack", "use a Slack URL, which starts with https://hooks.slack.com/services/")
            }
            Self::Discord if !is_at_service => {
                ("url-not-discord", "use a Discord URL, which starts with https://discord.com/api/webhooks/")
            }
            Self::Slack | Self::Discord if !self.has_token(url) => {
                ("url-incomplete", "paste the whole URL, which ends with its token, and nothing after it")
            }
            Self::Msteams if url.as_str().contains("%20") => {
                ("url-incomplete", "paste the URL with nothing after it")
            }
            Self::Msteams if !is_at_service => (
                "url-not-msteams",
                "use the whole URL of a Teams workflow, which is under logic.azure.com or powerplatform.com and has \
                 sig= in its query; connectors at webhook.office.com are retired",
            ),
            Self::Sqs if !names_a_queue(url) => (
                "url-not-sqs",
                "use the queue's URL, such as https://sqs.eu-west-1.amazonaws.com/123456789012/orders",
            ),
            _ => return Ok(()),
        };
        Err(Invalid::new("url", reason, fix))
    }

    /// Slack's token follows two IDs, and Discord's one.
    fn has_token(self, url: &Url) -> bool {
        let parts = Vec::from_iter(self.credential(url).unwrap_or_default().trim_end_matches('/').split('/'));
        let is_plain = |part: &&str| {
            !part.is_empty() && part.bytes().all(|b| b.is_ascii_alphanumeric() || b"-_".contains(&b))
        };
        parts.len() >= if self == Self::Slack { 3 } else { 2 }
            && parts.iter().all(is_plain)
            && !url.query().unwrap_or_default().contains("%20")
    }

    /// The refusal of a field that this kind does not take.
    pub fn refuse(self, field: &str) -> Invalid {
        let (reason, why) = match self {
            Self::Pull => ("not-for-pull", "kind pull is sent no requests"),
            Self::Sqs => ("not-for-sqs", "kind sqs does not take it"),
            _ => ("webhook-only", "a chat destination does not take it"),
        };
        Invalid::new(field, reason, format!("leave out {field}: {why}"))
    }
}

/// An account and a queue's name, on any host: other services speak this protocol too.
fn names_a_queue(url: &Url) -> bool {
    let mut segments = url.path().split('/').skip(1);
    url.query().is_none() && segments.clone().count() >= 2 && segments.all(|segment| !segment.is_empty())
}
