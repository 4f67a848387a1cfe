//! Discord's webhooks: a message as one embed, where to post it, and what its replies mean.
use super::chat::{self, Dialect};
use super::{Identity, Protocol, Sending, Unusable, VERSION, markdown};
use crate::model::attempt::Signal;
use crate::model::destination::{Destination, Kind};
use crate::model::event::{Event, Message};
use crate::model::exchange::{Reply, Request};
use crate::model::time::Time;
use serde_json::{Value, json};
use std::time::Duration;
use url::{Host, Url};

const LONGEST_PAUSE: Duration = Duration::from_secs(60);
const MAX_USERNAME: usize = 80;
const MAX_TITLE: usize = 256;
const MAX_DESCRIPTION: usize = 4096;
const MAX_FIELDS: usize = 25;
const MAX_NAME_AND_VALUE: [usize; 2] = [256, 1024];
const MAX_EMBED: usize = 6000;
const UNKNOWN_WEBHOOK: u32 = 10015;
const INVALID_TOKEN: u32 = 50027;

const DISCORD: Dialect = Dialect { escape: markdown::escape, width: |text| text.chars().count() };

pub struct Discord;

impl Protocol for Discord {
    fn body(&self, event: &Event, data: &str, identity: &Identity) -> Vec<u8> {
        body(&chat::message(event, data), event.occurred_at.unwrap_or(event.created_at), &identity.brand)
    }

    fn finish<'a>(&self, request: &mut Request<'a>, sending: &Sending<'a, '_>) -> Result<(), Unusable> {
        let Identity { public_url, user_agent, .. } = sending.identity;
        request.set_header("User-Agent", format!("DiscordBot ({public_url}, {VERSION}) {user_agent}"));
        request.path = endpoint(request.url).into();
        Ok(())
    }

    /// `Retry-After` overrides the other headers.
    fn classify_reply(&self, reply: &Reply, hold: Option<Signal>) -> Option<Signal> {
        if is_dead(reply.status.as_u16(), &reply.body) {
            return Some(Signal::Dead);
        }
        hold.or_else(|| match reply.header("x-ratelimit-remaining").and_then(|count| count.parse().ok()) {
            Some(0) => reply.header("x-ratelimit-reset-after").and_then(pause).map(Signal::Pause),
            remaining => reply.status.is_success().then(|| Signal::Room(remaining.unwrap_or(usize::MAX))),
        })
    }

    /// Only a reply tells how many more requests Discord will take, so the first goes alone.
    fn most_in_flight(&self) -> Option<usize> {
        Some(1)
    }
}

fn body(message: &Message, at: Time, brand: &str) -> Vec<u8> {
    let embeds = [embed(message, at)];
    let body = json!({"username": username(brand), "allowed_mentions": {"parse": []}, "embeds": embeds});
    without_nulls(body).to_string().into_bytes()
}

fn embed(message: &Message, at: Time) -> Value {
    let title = DISCORD.fit(&message.title, MAX_TITLE);
    let description = (!message.text.trim().is_empty()).then(|| DISCORD.fit(&message.text, MAX_DESCRIPTION));
    let (fields, left_out) = chat::first_fields(message, MAX_FIELDS);
    let used: usize = description.iter().chain(&left_out).chain([&title]).map(|t| (DISCORD.width)(t)).sum();
    let fields = DISCORD.fit_fields(fields, MAX_NAME_AND_VALUE, MAX_EMBED - used);
    let fields = fields.iter().map(|field| json!({"name": field.name, "value": field.value, "inline": true}));

    without_nulls(json!({
        "title": title,
        "description": description,
        "url": chat::link(message).filter(has_dotted_host).map(String::from),
        "timestamp": at,
        "fields": Value::from_iter(fields),
        "footer": left_out.map(|note| json!({"text": note})),
    }))
}

/// Discord refuses a whole message whose link has a host with no dot, such as `localhost`.
fn has_dotted_host(url: &Url) -> bool {
    match url.host() {
        Some(Host::Domain(name)) => name.trim_matches('.').contains('.'),
        host => matches!(host, Some(Host::Ipv4(_))),
    }
}

fn without_nulls(mut object: Value) -> Value {
    if let Value::Object(members) = &mut object {
        members.retain(|_, value| !value.is_null());
    }
    object
}

/// A name that Discord forbids would get the message refused, so the webhook's own name is used then.
fn username(brand: &str) -> Option<String> {
    let name: String = brand.chars().filter(|c| !"@#:`".contains(*c)).take(MAX_USERNAME).collect();
    let lower = name.trim().to_lowercase();
    let forbidden = ["", "everyone", "here"].contains(&lower.as_str())
        || ["clyde", "discord"].iter().any(|word| lower.contains(word));
    (!forbidden).then(|| name.trim().into())
}

/// The URL that people copy reaches API version 6, whose `Retry-After` may be in milliseconds.
/// Without `wait=true`, Discord answers 204 even for a message that it did not save.
fn endpoint(url: &Url) -> String {
    let (_, webhook) = url.path().split_once("/webhooks/").unwrap_or_default();
    let kept = url.query().unwrap_or_default().split('&');
    let kept = kept.filter(|pair| !pair.is_empty() && pair.split('=').next() != Some("wait"));
    format!("/api/v10/webhooks/{webhook}?{}", kept.chain(["wait=true"]).collect::<Vec<_>>().join("&"))
}

fn pause(seconds: &str) -> Option<Duration> {
    let seconds = seconds.parse::<f64>().ok().filter(|seconds| *seconds > 0.0)?;
    Some(Duration::from_secs_f64(seconds.min(LONGEST_PAUSE.as_secs_f64())))
}

/// Discord counts every request that it rejects, also those sent under kind `webhook`.
pub fn risks_a_ban(destination: &Destination) -> bool {
    destination.target.chat_kind() == Some(Kind::Discord)
}

/// Whether Discord holds this reply against our address.
pub fn is_rejection(reply: &Reply) -> bool {
    matches!(reply.status.as_u16(), 401 | 403 | 404 | 429)
        && reply.header("x-ratelimit-scope") != Some("shared")
}

/// Whether the webhook is gone for good. Other 401s and 404s, a deleted thread for one, may be mended.
fn is_dead(status: u16, reply: &[u8]) -> bool {
    let has_code = |reply: Value| reply["code"] == UNKNOWN_WEBHOOK || reply["code"] == INVALID_TOKEN;
    (400..500).contains(&status) && serde_json::from_slice(reply).is_ok_and(has_code)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::send::kinds::chat::samples;
    use proptest::prelude::*;

    fn rendered(message: &Message) -> Value {
        serde_json::from_slice(&body(message, "2026-03-01T09:30:00Z".parse().unwrap(), "Acme Cloud")).unwrap()
    }

    /// Returns the text's length, once sure that it is within `limit` and that its markup is escaped or in a URL.
    fn inert(text: &Value, limit: usize) -> usize {
        let text = text.as_str().unwrap();
        for word in text.split_whitespace() {
            let (plain, url) = word.split_at(word.find("https://").unwrap_or(word.len()));
            assert!(!url.contains(['\\', '[', ']', '<', '>', '`', '|']), "{text}");
            let mut chars = plain.chars();
            while let Some(c) = chars.next() {
                assert!(!"*_~`|<>[]()".contains(c), "{text}");
                assert!(c != '\\' || chars.next().is_some_and(|c| c.is_ascii_punctuation()), "{text}");
            }
        }
        assert!(!text.trim().is_empty() && text.chars().count() <= limit, "{text}");
        text.chars().count()
    }

    #[test]
    fn an_ordinary_message() {
        insta::assert_snapshot!(format!("{:#}", rendered(&samples::ordinary())));
    }

    #[test]
    fn a_link_needs_a_dot_in_its_host() {
        let is_kept = |host| has_dotted_host(&format!("http://{host}/a.b").parse().unwrap());
        assert_eq!(["localhost:8040", "outhook.", "[::1]"].map(is_kept), [false; 3]);
        assert_eq!(["example.com", "example.com.", "10.0.0.1"].map(is_kept), [true; 3]);
    }

    #[test]
    fn the_username_obeys_discords_rules() {
        assert_eq!(username("@Acme: #1").unwrap(), "Acme 1");
        assert_eq!(username(&"한".repeat(81)).unwrap(), "한".repeat(80));
        for brand in ["", " # ", "My DisCord Tools", "Cly@de", "@everyone", "Here"] {
            assert_eq!(username(brand), None, "{brand}");
        }
    }

    #[test]
    fn the_endpoint_is_version_10_and_keeps_the_query() {
        for (query, sent) in
            [("", "wait=true"), ("?wait=false&thread_id=5&a=%20", "thread_id=5&a=%20&wait=true")]
        {
            let url = Url::parse(&format!("https://ptb.discord.com/api/webhooks/1/t{query}")).unwrap();
            assert_eq!(endpoint(&url), format!("/api/v10/webhooks/1/t?{sent}"));
        }
    }

    #[test]
    fn a_pause_is_bounded() {
        assert_eq!(pause("1.25"), Some(Duration::from_millis(1250)));
        assert_eq!(["1e300", "inf"].map(pause), [Some(LONGEST_PAUSE); 2]);
        assert_eq!(["0", "-1", "NaN", "soon"].map(pause), [None; 4]);
    }

    #[test]
    fn only_an_unknown_webhook_or_an_invalid_token_is_final() {
        assert!(is_dead(404, br#"{"message": "Unknown Webhook", "code": 10015}"#));
        assert!(is_dead(401, br#"{"message": "Invalid Webhook Token", "code": 50027}"#));
        assert!(!is_dead(404, br#"{"message": "Unknown Channel", "code": 10003}"#));
        assert!(!is_dead(404, b"<html>"));
        assert!(!is_dead(200, br#"{"code": 10015}"#));
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 48, ..crate::model::seeded() })]

        #[test]
        fn any_message_is_within_the_limits_and_inert(message in samples::awkward()) {
            let body = rendered(&message);
            prop_assert_eq!(&body["allowed_mentions"], &json!({"parse": []}));
            let embed = &body["embeds"][0];
            let fields = embed["fields"].as_array().unwrap();
            prop_assert_eq!(fields.len(), message.fields.len().min(25));
            let total = inert(&embed["title"], 256)
                + embed.get("description").map_or(0, |text| inert(text, 4096))
                + embed.get("footer").map_or(0, |footer| inert(&footer["text"], 2048))
                + fields.iter().map(|f| inert(&f["name"], 256) + inert(&f["value"], 1024)).sum::<usize>();
            prop_assert!(total <= 6000 && embed["url"].as_str().is_none_or(|url| url.len() <= 2048));
        }
    }
}
