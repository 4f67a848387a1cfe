//! The URL that a destination is sent to: the rules for all kinds, and its mask.
use super::destination::{Field, Kind};
use super::invalid::{Invalid, check_text, ensure};
use std::cell::Cell;
use std::fmt;
use strum::VariantArray;
use url::{Origin, Position, SyntaxViolation, Url};

const MAX_LENGTH: usize = 2048;

/// Stands for what is left out of a URL, as it is shown and as parsing spells it.
const ELLIPSIS: char = '…';
const ELLIPSIS_IN_URL: &str = "%E2%80%A6";

/// A chat URL is a credential under any kind, so `Display` shows its mask. A query often holds a key too, so only
/// those who may change the destination see that.
#[derive(Clone, PartialEq)]
pub struct Target {
    kind: Kind,
    /// Kind `pull` has none, nor has a destination that was detached.
    url: Option<Url>,
}

impl Target {
    /// Checks the parsed URL, which is the one that gets sent: parsing resolves `..` and odd host spellings.
    pub fn parse(kind: Kind, text: &str, allow_http: bool) -> Result<Self, Invalid> {
        if !kind.takes(Field::Url) {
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
            let fix = "give a whole URL with a host, such as https://example.com/hooks";
            return Err(Invalid::new("url", "url-malformed", fix));
        };
        check_text("url", url.as_str(), MAX_LENGTH)?;
        let is_allowed = url.scheme() == "https" || allow_http && url.scheme() == "http";
        ensure(is_allowed, "url", "url-not-https", "use an https URL")?;
        let fix = "remove user@ from the URL; send credentials in auth instead";
        ensure(!has_user.get(), "url", "url-userinfo", fix)?;
        ensure(url.fragment().is_none(), "url", "url-fragment", "remove the #fragment from the URL")?;
        if is_mask(&url) {
            return Err(Invalid::mask("url"));
        }
        (kind.row().check_url)(&url)?;
        Ok(Self { kind, url: Some(url) })
    }

    /// A URL that passed [`Self::parse`] before it was stored, or none.
    pub fn stored(kind: Kind, url: Option<Url>) -> Self {
        Self { kind, url }
    }

    pub fn kind(&self) -> Kind {
        self.kind
    }

    /// The chat service whose rules hold for the URL, whatever kind it was registered under.
    pub fn chat_kind(&self) -> Option<Kind> {
        let url = self.expose()?;
        Kind::VARIANTS
            .iter()
            .copied()
            .find(|kind| *kind == self.kind && kind.is_chat() || (kind.row().owns)(url))
    }

    /// The part of a chat URL that lets anyone post there.
    pub fn chat_credential(&self) -> Option<&str> {
        chat_credential(self.expose()?)
    }

    /// Whether nobody is shown its path.
    pub fn is_masked(&self) -> bool {
        self.kind.is_chat() || self.chat_credential().is_some()
    }

    /// Drops the query, unless the mask hides it already.
    pub fn conceal(&mut self) {
        let is_masked = self.is_masked();
        if let Some(url) = self.url.as_mut().filter(|url| !is_masked && url.query().is_some()) {
            url.set_query(Some(ELLIPSIS_IN_URL));
        }
    }

    /// As anyone may see it, and as it may be stored in the clear.
    pub fn concealed(&self) -> Option<String> {
        self.expose().map(|_| conceal_url(&self.to_string()))
    }

    /// Whether `text` is this URL as someone was shown it. A client may have percent-encoded the mask.
    pub fn is_shown_as(&self, text: &str) -> bool {
        let Ok(given) = Url::parse(text.trim()) else { return false };
        is_mask(&given) && self.concealed().is_some_and(|mask| Url::parse(&mask) == Ok(given))
    }

    /// What a script is told. It may change any URL but a chat service's, and so needs the whole of it.
    pub fn for_script(&self) -> String {
        self.expose().filter(|_| self.chat_kind().is_none()).map_or_else(|| self.to_string(), Url::to_string)
    }

    pub fn expose(&self) -> Option<&Url> {
        self.url.as_ref()
    }

    /// Such a destination is `ordered` unless its owner says otherwise.
    pub fn keeps_order(&self) -> bool {
        self.expose().is_some_and(|url| (self.kind.row().keeps_order)(url))
    }

    pub fn origin(&self) -> Option<Origin> {
        self.expose().map(Url::origin)
    }
}

fn chat_credential(url: &Url) -> Option<&str> {
    Kind::VARIANTS.iter().find_map(|kind| (kind.row().credential)(url))
}

fn mask(url: &Url) -> String {
    // A parsed URL is ASCII, so four bytes are four characters.
    let text = url.as_str();
    format!("https://{}/{ELLIPSIS}{}", url.host_str().unwrap_or_default(), &text[text.len() - 4..])
}

fn is_mask(url: &Url) -> bool {
    let after_ellipsis =
        url[Position::BeforePath..].strip_prefix('/').and_then(|rest| rest.strip_prefix(ELLIPSIS_IN_URL));
    after_ellipsis.is_some_and(|rest| rest.len() <= 4) || url.query() == Some(ELLIPSIS_IN_URL)
}

/// A URL, or its mask, as those who may change its destination see it.
pub fn show_url(text: &str) -> String {
    Url::parse(text)
        .ok()
        .filter(|url| chat_credential(url).is_some())
        .map_or_else(|| text.into(), |url| mask(&url))
}

/// The same as anyone may see it.
pub fn conceal_url(text: &str) -> String {
    let shown = show_url(text);
    match shown.split_once('?') {
        Some((before, _)) if !before.contains(ELLIPSIS) => format!("{before}?{ELLIPSIS}"),
        _ => shown,
    }
}

/// Whether it is no mask, and has nothing that a mask would hide.
pub fn is_public_url(text: &str) -> bool {
    !conceal_url(text).contains(ELLIPSIS)
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.expose() {
            None => Ok(()),
            Some(url) if self.is_masked() => f.write_str(&mask(url)),
            Some(url) if is_mask(url) => f.write_str(&conceal_url(url.as_str())),
            Some(url) => f.write_str(url.as_str()),
        }
    }
}

impl fmt::Debug for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.concealed().unwrap_or_default())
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
            (Kind::S3, "https://s3.eu-west-1.amazonaws.com/", "url-not-s3"),
            (Kind::S3, "https://s3-us-west-2.amazonaws.com", "url-not-s3"),
            (Kind::S3, "https://b.s3.amazonaws.com/a%2F..%2Fb", "url-not-s3"),
            (Kind::S3, "https://b.s3.amazonaws.com/a//b", "url-not-s3"),
            (Kind::Kinesis, "https://kinesis.eu-west-1.amazonaws.com/orders", "url-not-endpoint"),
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
