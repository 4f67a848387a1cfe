//! Microsoft Teams' Workflows: a message as an Adaptive Card.
use super::chat::{self, Dialect};
use super::{Identity, Protocol};
use crate::model::event::{Event, Message};
use serde_json::{Value, json};

/// Teams takes 28,672 bytes, and the request succeeds even when the card is over that. With the link and the
/// card's own JSON, these limits add up to about nine tenths of it.
const MAX_TITLE: usize = 900;
const MAX_TEXT: usize = 9000;
const MAX_FIELDS: usize = 20;
const MAX_NAME_AND_VALUE: [usize; 2] = [400, 2000];
const MAX_ALL_FIELDS: usize = 4000;
const MAX_LINK: usize = 4096;
/// Shows as nothing, and splits what would be syntax.
const WORD_JOINER: char = '\u{2060}';

const TEAMS: Dialect = Dialect { escape, width };

pub struct Msteams;

impl Protocol for Msteams {
    fn body(&self, event: &Event, data: &str, _: &Identity) -> Vec<u8> {
        let content = card(&chat::message(event, data));
        let attachment =
            json!({"contentType": "application/vnd.microsoft.card.adaptive", "content": content});
        json!({"type": "message", "attachments": [attachment]}).to_string().into_bytes()
    }
}

/// Teams counts more than the request's bytes, and does not say how. This takes the larger of two readings:
/// UTF-16, and JSON that escapes all that some encoder does.
fn width(text: &str) -> usize {
    let is_plain = |c: char| (' '..='~').contains(&c) && !r#""\<>&'+`"#.contains(c);
    text.chars().map(|c| if is_plain(c) { 2 } else { 6 * c.len_utf16() }).sum()
}

/// A text run has no Markdown, but a workflow turns `<at>` into a mention, and a card formats `{{DATE(…)}}`.
fn escape(text: &str, out: &mut String) -> usize {
    let length = chat::copy_char(text, out);
    if text.starts_with('<') || text.starts_with("{{") {
        out.push(WORD_JOINER);
    }
    length
}

fn card(message: &Message) -> Value {
    let run = |text: String| json!({"type": "TextRun", "text": text});
    let bold = |text: String| json!({"type": "TextRun", "text": text, "weight": "bolder"});
    let paragraph = |runs: &[Value]| json!({"type": "RichTextBlock", "inlines": runs});

    let mut title = bold(TEAMS.fit(&message.title, MAX_TITLE));
    title["size"] = "medium".into();
    let mut body = vec![paragraph(&[title])];
    if !message.text.trim().is_empty() {
        body.push(paragraph(&[run(TEAMS.fit(&message.text, MAX_TEXT))]));
    }
    let (fields, left_out) = chat::first_fields(message, MAX_FIELDS);
    let fields = TEAMS.fit_fields(fields, MAX_NAME_AND_VALUE, MAX_ALL_FIELDS);
    body.extend(fields.into_iter().map(|field| paragraph(&[bold(field.name + ": "), run(field.value)])));
    body.extend(left_out.map(|note| paragraph(&[run(note)])));

    // The label names the real host.
    let link =
        chat::link(message).and_then(|url| Some((format!("Open on {}", url.host_str()?), String::from(url))));
    let link = link.filter(|(title, url)| width(title) + width(url) <= MAX_LINK);
    let actions = link.map(|(title, url)| json!({"type": "Action.OpenUrl", "title": title, "url": url}));
    json!({
        "$schema": "http://adaptivecards.io/schemas/adaptive-card.json",
        "type": "AdaptiveCard",
        "version": "1.4",
        "body": body,
        "actions": Vec::from_iter(actions),
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::send::kinds::chat::samples;
    use proptest::prelude::*;

    #[test]
    fn mentions_and_date_functions_are_split() {
        let written = TEAMS.fit("<at>ann@example.com</at> {{DATE(2026-03-01T09:30:00Z)}}", MAX_TEXT);
        assert!(!written.contains("<at") && !written.contains("{{"), "{written}");
        assert_eq!(
            written.replace(WORD_JOINER, ""),
            "<at>ann@example.com</at> {{DATE(2026-03-01T09:30:00Z)}}"
        );
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 48, ..crate::model::seeded() })]

        #[test]
        fn any_card_is_within_the_limit_however_it_is_counted(message in samples::awkward(), pad in "[a\"한😀]") {
            let long = |text: &str| text.to_owned() + &pad.repeat(5000);
            let message = Message { title: long(&message.title), text: long(&message.text), ..message };
            let json = card(&message).to_string();
            let escaped = |c: char| if c.is_ascii() && !"<>&'+`".contains(c) { 1 } else { 6 * c.len_utf16() };
            let (in_utf16, when_escaped) = (2 * json.encode_utf16().count(), json.chars().map(escaped).sum());
            prop_assert!(in_utf16.max(when_escaped) <= 27_000, "{in_utf16} and {when_escaped}");
            prop_assert_eq!(json.matches('<').count(), json.matches("<\u{2060}").count());
        }
    }
}
