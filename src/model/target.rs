//! The URL that a destination is sent to: the rules for all kinds, and its mask.
use super::destination::Kind;
use super::invalid::{Invalid, check_text};
use std::cell::Cell;
use std::fmt;
use strum::VariantArray;
use url::{Origin, SyntaxViolation, Url};

const MAX_LENGTH: usize = 2048;

/// A chat URL is a credential under any kind, so `Debug` and `Display` show its mask.
#[derive(Clone, PartialEq)]
pub struct Target {
    kind: Kind,
    /// Kind `pull` has none.
    url: Option<Url>,
}

impl Target {
    pub const PULL: Self = Self { kind: Kind::Pull, url: None };

    /// Checks the parsed URL, which is the one that gets sent: parsing resolves `..` and odd host spellings.
    pub fn parse(kind: Kind, text: &str, allow_http: bool) -> Result<Self, Invalid> {
        let refuse = |reason, fix: &str| Err(Invalid::new("url", reason, fix));
        if kind == Kind::Pull {
            return Err(kind.refuse("url"));
        }
        let text = text.trim();
        check_text("url", text, MAX_LENGTH)?;

        // An empty `user@` or a missing host leaves no trace in the parsed URL.
        let (has_user, lacks_host) = (Cell::new(false), Cell::new(false));
        let note = |violation| match violation {
            SyntaxViolation::EmbeddedCredentials => has_user.set(true),
            SyntaxViolation::ExpectedDoubleSlash => lacks_host.set(true),
            _ => {}
        };
        let parsed = Url::options().syntax_violation_callback(Some(&note)).parse(text);
        let Some(url) = parsed.ok().filter(|url| url.has_host() && !lacks_host.get()) else {
            return refuse(
                "url-malformed",
                "give a whole URL with a host, such as https://example.com/hooks",
            );
        };
        check_text("url", url.as_str(), MAX_LENGTH)?;
        if url.scheme() != "https" && !(allow_http && url.scheme() == "http") {
            return refuse("url-not-https", "use an https URL");
        }
        if has_user.get() {
            return refuse("url-userinfo", "remove user@ from the URL; send credentials in auth instead");
        }
        if url.fragment().is_some() {
            return refuse("url-fragment", "remove the #fragment from the URL");
        }
        kind.protocol().check_url(&url)?;
        Ok(Self { kind, url: Some(url) })
    }

    /// A URL that passed [`Self::parse`] before it was stored.
    pub fn stored(kind: Kind, url: Option<Url>) -> Self {
        Self { kind, url }
    }

    pub fn kind(&self) -> Kind {
        self.kind
    }

    /// The chat service that the URL belongs to, whatever kind it was registered under.
    pub fn chat_kind(&self) -> Option<Kind> {
        self.chat().map(|(kind, _)| kind)
    }

    /// The part of a chat URL that lets anyone post there.
    pub fn chat_credential(&self) -> Option<&str> {
        self.chat().map(|(_, credential)| credential)
    }

    pub fn expose(&self) -> Option<&Url> {
        self.url.as_ref()
    }

    pub fn origin(&self) -> Option<Origin> {
        self.expose().map(Url::origin)
    }

    fn chat(&self) -> Option<(Kind, &str)> {
        let url = self.expose()?;
        let mut kinds =
            Kind::VARIANTS.iter().filter(|kind| **kind == self.kind || kind.protocol().owns_its_urls());
        kinds.find_map(|&kind| Some((kind, kind.protocol().credential(url)?)))
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some(url) = self.expose() else { return Ok(()) };
        let text = url.as_str();
        if self.kind.signs() && self.chat_kind().is_none() {
            return f.write_str(text);
        }
        // A parsed URL is ASCII, so four bytes are four characters.
        write!(f, "https://{}/…{}", url.host_str().unwrap_or_default(), &text[text.len() - 4..])
    }
}

impl fmt::Debug for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    #[test]
    fn names_the_rule_that_a_url_breaks() {
        let too_long = format!("https://example.com/{}", "a".repeat(2029));
        for (kind, url, reason) in [
            (Kind::Webhook, "  ", "empty"),
            (Kind::Webhook, &too_long, "too-long"),
            (Kind::Webhook, "example.com/hook", "url-malformed"),
            (Kind::Webhook, "https:///hook", "url-malformed"),
            (Kind::Webhook, "https:example.com", "url-malformed"),
            (Kind::Webhook, "http://example.com", "url-not-https"),
            (Kind::Webhook, "https://@example.com", "url-userinfo"),
            (Kind::Webhook, "https://:@example.com", "url-userinfo"),
            (Kind::Webhook, "https://example.com/#", "url-fragment"),
            (Kind::Slack, "https://hooks.slack.com.example.com/services/a", "url-not-slack"),
            (Kind::Slack, "https://hooks.slack.com/services/../api", "url-not-slack"),
            (Kind::Slack, "https://hooks.slack.com:8443/services/a", "url-not-slack"),
            (Kind::Discord, "https://discord.com/api/users/1", "url-not-discord"),
            (Kind::Discord, "https://discord.com/api/v10/users/1", "url-not-discord"),
            (Kind::Discord, "https://discord.com/api/vip/webhooks/1/t", "url-not-discord"),
            (Kind::Discord, "https://hooks.slack.com/services/a", "url-not-discord"),
            (Kind::Slack, "https://hooks.slack.com/services/T1/B1/", "url-incomplete"),
            (Kind::Slack, "https://hooks.slack.com/services/T1/B1/token for #ops", "url-fragment"),
            (Kind::Slack, "https://hooks.slack.com/services/T1/B1/token (ops)", "url-incomplete"),
            (Kind::Discord, "https://discord.com/api/webhooks/1", "url-incomplete"),
            (Kind::Discord, "https://discord.com/api/webhooks/1/token>", "url-incomplete"),
            (Kind::Sqs, "https://sqs.eu-west-1.amazonaws.com/orders", "url-not-sqs"),
            (Kind::Sqs, "https://eu-west-1.console.aws.amazon.com/sqs/v3/home?region=a", "url-not-sqs"),
            (Kind::Msteams, "https://acme.webhook.office.com/webhookb2/a?sig=b", "url-not-msteams"),
            (Kind::Msteams, "https://a.logic.azure.com/workflows/1?api-version=1", "url-not-msteams"),
            (Kind::Msteams, "https://alogic.azure.com/workflows/1?sig=b", "url-not-msteams"),
        ] {
            assert_eq!(Target::parse(kind, url, false).unwrap_err().reason, reason, "{url}");
        }
        assert!(Target::parse(Kind::Webhook, &too_long[..2048], false).is_ok());
    }

    proptest! {
        #![proptest_config(crate::model::seeded())]

        #[test]
        fn an_accepted_chat_url_is_at_the_service_and_is_masked(
            host in "(hooks\\.slack\\.com|HOOKS\\.slack\\.com:443|example\\.com)[@#?\\\\.]{0,1}",
            path in "(/|\\.\\.|%2e|[@#?é\\\\]|[a-z]{3}){0,4}",
        ) {
            let text = format!("https://{host}/services/T1/B1{path}/SECRETwxyz");
            if let Ok(target) = Target::parse(Kind::Slack, &text, false) {
                prop_assert!(target.expose().unwrap().as_str().starts_with("https://hooks.slack.com/services/"));
                prop_assert_eq!(format!("{target:?}"), "https://hooks.slack.com/…wxyz");
            }
        }
    }
}
