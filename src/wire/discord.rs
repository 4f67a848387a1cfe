//! Discord's webhooks: a message as one embed, where to post it, and which replies are final.
use super::chat::{self, Dialect};
use crate::model::event::Message;
use crate::model::time::Time;
use serde_json::{Value, json};
use url::Url;

const MAX_USERNAME: usize = 80;
const MAX_TITLE: usize = 256;
const MAX_DESCRIPTION: usize = 4096;
const MAX_FIELDS: usize = 25;
const MAX_NAME_AND_VALUE: [usize; 2] = [256, 1024];
const MAX_EMBED: usize = 6000;
const UNKNOWN_WEBHOOK: u32 = 10015;
const INVALID_TOKEN: u32 = 50027;

const DISCORD: Dialect = Dialect { escape, width: |text| text.chars().count() };

fn escape(c: char, out: &mut String) {
    if r"\*_~`|>#-[]()<".contains(c) {
        out.push('\\');
    }
    out.push(c);
}

pub fn body(message: &Message, brand: &str, at: Time) -> Vec<u8> {
    let title = DISCORD.fit(&message.title, MAX_TITLE);
    let description = (!message.text.trim().is_empty()).then(|| DISCORD.fit(&message.text, MAX_DESCRIPTION));
    let (fields, left_out) = chat::first_fields(message, MAX_FIELDS);
    let used: usize = description.iter().chain(&left_out).chain([&title]).map(|t| (DISCORD.width)(t)).sum();
    let fields = DISCORD.fit_fields(fields, MAX_NAME_AND_VALUE, MAX_EMBED - used);
    let fields = fields.iter().map(|field| json!({"name": field.name, "value": field.value, "inline": true}));

    let embed = without_nulls(json!({
        "title": title,
        "description": description,
        "url": chat::link(message).map(String::from),
        "timestamp": at,
        "fields": Value::from_iter(fields),
        "footer": left_out.map(|note| json!({"text": note})),
    }));
    let body = json!({"username": username(brand), "allowed_mentions": {"parse": []}, "embeds": [embed]});
    without_nulls(body).to_string().into_bytes()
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
pub fn endpoint(url: &Url) -> Url {
    let kept = url.query().unwrap_or_default().split('&');
    let kept = kept.filter(|pair| !pair.is_empty() && pair.split('=').next() != Some("wait"));
    let mut endpoint = url.clone();
    endpoint.set_path(&url.path().replacen("/api/webhooks/", "/api/v10/webhooks/", 1));
    endpoint.set_query(Some(&kept.chain(["wait=true"]).collect::<Vec<_>>().join("&")));
    endpoint
}

/// Whether the webhook is gone for good. Other 401s and 404s, a deleted thread for one, may be mended.
pub fn is_dead(status: u16, reply: &[u8]) -> bool {
    let has_code = |reply: Value| reply["code"] == UNKNOWN_WEBHOOK || reply["code"] == INVALID_TOKEN;
    (400..500).contains(&status) && serde_json::from_slice(reply).is_ok_and(has_code)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::wire::chat::samples;
    use proptest::prelude::*;

    fn rendered(message: &Message) -> Value {
        serde_json::from_slice(&body(message, "Acme Cloud", "2026-03-01T09:30:00Z".parse().unwrap())).unwrap()
    }

    /// Returns the text's length, once sure that it is within `limit` and all its markup is escaped.
    fn inert(text: &Value, limit: usize) -> usize {
        let text = text.as_str().unwrap();
        let mut chars = text.chars();
        while let Some(c) = chars.next() {
            assert!(!"*_~`|<>[]()".contains(c), "{text}");
            assert!(c != '\\' || chars.next().is_some_and(|c| c.is_ascii_punctuation()), "{text}");
        }
        assert!(!text.trim().is_empty() && text.chars().count() <= limit, "{text}");
        text.chars().count()
    }

    #[test]
    fn an_ordinary_message() {
        insta::assert_snapshot!(format!("{:#}", rendered(&samples::ordinary())));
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
            assert_eq!(
                endpoint(&url).as_str(),
                format!("https://ptb.discord.com/api/v10/webhooks/1/t?{sent}")
            );
        }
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
