//! Slack's incoming webhooks: a message as Block Kit.
use super::chat::{self, Dialect};
use super::{Identity, Protocol};
use crate::model::event::{Event, Message};
use serde_json::{Value, json};
use url::Url;

const MAX_HEADER: usize = 150;
const MAX_TEXT: usize = 3000;
const MAX_FALLBACK: usize = 1000;
const MAX_FIELDS: usize = 50;
const FIELDS_IN_A_SECTION: usize = 10;
/// A name and its value share one text of 2,000, with their markup.
const MAX_NAME_AND_VALUE: [usize; 2] = [250, 1740];
/// Slack refuses a whole message near 13,000 characters; this keeps the sum of all parts below that.
const MAX_ALL_FIELDS: usize = 5000;

/// Slack does not say how it counts, so this takes the larger reading: UTF-16 units, after escaping.
const SLACK: Dialect = Dialect { escape, width: |text| text.encode_utf16().count() };

pub struct Slack;

impl Protocol for Slack {
    fn body(&self, event: &Event, data: &str, _: &Identity) -> Vec<u8> {
        body(&chat::message(event, data))
    }
}

fn escape(text: &str, out: &mut String) -> usize {
    out.push_str(match text.as_bytes().first() {
        Some(b'&') => "&amp;",
        Some(b'<') => "&lt;",
        Some(b'>') => "&gt;",
        _ => return chat::copy_char(text, out),
    });
    1
}

fn body(message: &Message) -> Vec<u8> {
    let title = json!({"type": "plain_text", "text": SLACK.fit(&message.title, MAX_HEADER), "emoji": false});
    let mut blocks = vec![json!({"type": "header", "text": title})];
    if !message.text.trim().is_empty() {
        blocks.push(json!({"type": "section", "text": markup(SLACK.fit(&message.text, MAX_TEXT))}));
    }
    let (fields, left_out) = chat::first_fields(message, MAX_FIELDS);
    for fields in SLACK.fit_fields(fields, MAX_NAME_AND_VALUE, MAX_ALL_FIELDS).chunks(FIELDS_IN_A_SECTION) {
        let fields: Vec<_> = fields.iter().map(|f| markup(format!("*{}*\n{}", f.name, f.value))).collect();
        blocks.push(json!({"type": "section", "fields": fields}));
    }
    blocks.extend(left_out.map(|note| json!({"type": "context", "elements": [markup(note)]})));
    // A link, since a URL button shows a warning unless the Slack app answers its interaction.
    let link = chat::link(message).and_then(|url| link(&url));
    blocks.extend(link.map(|link| json!({"type": "section", "text": markup(link)})));

    let fallback = SLACK.fit(&format!("{}\n{}", message.title, message.text), MAX_FALLBACK);
    json!({"text": fallback, "mrkdwn": false, "parse": "none", "blocks": blocks}).to_string().into_bytes()
}

/// Without `verbatim`, Slack turns a bare `@channel` into a live mention.
fn markup(text: String) -> Value {
    json!({"type": "mrkdwn", "text": text, "verbatim": true})
}

/// The label names the real host, and no `|` in the URL can start another label.
fn link(url: &Url) -> Option<String> {
    let escaped = |text: &str| SLACK.fit(text, usize::MAX);
    let link =
        format!("<{}|Open on {}>", escaped(&url.as_str().replace('|', "%7C")), escaped(url.host_str()?));
    (link.len() <= MAX_TEXT).then_some(link)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::send::kinds::chat::samples;
    use proptest::prelude::*;

    fn rendered(message: &Message) -> Value {
        serde_json::from_slice(&body(message)).unwrap()
    }

    /// Returns the text's width, once sure that it is within `limit` and holds no live `<…>` or cut entity.
    fn inert(text: &Value, limit: usize) -> usize {
        let text = text.as_str().unwrap();
        let bare = text.replace("&lt;", "").replace("&gt;", "").replace("&amp;", "");
        assert!(!bare.contains(['&', '<', '>']) && !text.trim().is_empty(), "{text}");
        let width = text.encode_utf16().count();
        assert!(width <= limit, "{width} is over {limit}");
        width
    }

    #[test]
    fn an_ordinary_message() {
        insta::assert_snapshot!(format!("{:#}", rendered(&samples::ordinary())));
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 48, ..crate::model::seeded() })]

        #[test]
        fn any_message_is_within_the_limits_and_inert(message in samples::awkward()) {
            let body = rendered(&message);
            let blocks = body["blocks"].as_array().unwrap();
            let mut total = inert(&body["text"], 4000) + inert(&blocks[0]["text"]["text"], 150);
            let mut links = 0;
            for block in &blocks[1..] {
                let (texts, limit) = match (block["fields"].as_array(), block["elements"].as_array()) {
                    (Some(texts), _) | (_, Some(texts)) => (texts.clone(), 2000),
                    _ => (vec![block["text"].clone()], 3000),
                };
                prop_assert!((1..=10).contains(&texts.len()));
                for text in texts {
                    prop_assert_eq!(&text["verbatim"], true);
                    let link = text["text"].as_str().unwrap().strip_prefix("<https://example.com/");
                    if let Some(path) = link.and_then(|link| link.strip_suffix("|Open on example.com>")) {
                        prop_assert!(!path.contains(['|', '<', '>', ' ', '\n']) && path.len() < 2950);
                        (links, total) = (links + 1, total + path.len());
                    } else {
                        total += inert(&text["text"], limit);
                    }
                }
            }
            prop_assert!(blocks.len() <= 50 && total < 13_000 && links <= usize::from(message.url.is_some()));
        }
    }
}
