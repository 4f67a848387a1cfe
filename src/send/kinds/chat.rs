//! What chat services share: a message for an event that has none, and fitting text to a limit.
use crate::model::event::{Event, Field, Message};
use crate::model::json::{read_leniently, well_formed};
use serde_json::value::RawValue;
use std::collections::BTreeMap;
use url::Url;

/// Stands in for text that a service refuses to take empty.
const BLANK: &str = "—";
const MAX_LINK: usize = 2048;
/// Keeps one long member of `data` from pushing the others out of a derived message.
const MAX_DERIVED_VALUE: usize = 500;
/// More than any service has room for.
const MAX_DERIVED_LINES: usize = 2048;
const PLAIN: Dialect = Dialect { escape: copy_char, width: |text| text.chars().count() };

/// The message that was published with the event, or else one drawn from `data`.
pub fn message(event: &Event, data: &str) -> Message {
    let supplied = event.message.as_deref().and_then(read_leniently);
    supplied.unwrap_or_else(|| derive(&event.event_type, data))
}

/// The message for an event published without one: its type, and a line for each member of `data`.
fn derive(event_type: &str, data: &str) -> Message {
    let data = &*well_formed(data);
    let readable = |json: &str| serde_json::from_str::<String>(json).unwrap_or_else(|_| json.into());
    let text = match serde_json::from_str::<BTreeMap<String, &RawValue>>(data) {
        Ok(members) if !members.is_empty() => {
            let mut members = Vec::from_iter(members);
            // The values are slices of `data`, so their addresses give the publisher's order.
            members.sort_by_key(|(_, value)| value.get().as_ptr());
            let line = |(key, value): &(String, &RawValue)| {
                format!("{key}: {}", PLAIN.fit(&readable(value.get()), MAX_DERIVED_VALUE))
            };
            members.iter().take(MAX_DERIVED_LINES).map(line).collect::<Vec<_>>().join("\n")
        }
        _ => readable(data),
    };
    Message { title: event_type.into(), text, ..Message::default() }
}

/// How a service wants text written and counted.
pub struct Dialect {
    /// Appends the start of a text, in the form that the service shows as itself, and returns how many bytes it
    /// took: one character, or a run that must not be cut.
    pub escape: fn(&str, &mut String) -> usize,
    pub width: fn(&str) -> usize,
}

pub fn copy_char(text: &str, out: &mut String) -> usize {
    let length = text.ceil_char_boundary(1);
    out.push_str(&text[..length]);
    length
}

impl Dialect {
    /// Escapes `text` and cuts it to `limit`, never inside an escape. The result is never blank.
    pub fn fit(&self, text: &str, limit: usize) -> String {
        let mut rest = Some(text.trim()).filter(|text| !text.is_empty()).unwrap_or(BLANK);
        let (mut out, mut width, mut before_ellipsis) = (String::new(), 0, 0);
        while !rest.is_empty() {
            let start = out.len();
            rest = &rest[(self.escape)(rest, &mut out)..];
            width += (self.width)(&out[start..]);
            if width > limit {
                out.truncate(before_ellipsis);
                out.push('…');
                break;
            }
            if width + (self.width)("…") <= limit {
                before_ellipsis = out.len();
            }
        }
        out
    }

    /// Fits names and values to their own limits and, together, to `total`.
    /// The shortest go first, so they stay whole and the long ones share what is left.
    pub fn fit_fields(&self, fields: &[Field], limits: [usize; 2], mut total: usize) -> Vec<Field> {
        let mut fitted = fields.to_vec();
        let mut texts: Vec<_> =
            fitted.iter_mut().flat_map(|f| [&mut f.name, &mut f.value].into_iter().zip(limits)).collect();
        texts.sort_by_cached_key(|(text, limit)| (self.width)(&self.fit(text, *limit)));
        for (sharing, (text, limit)) in (1..=texts.len()).rev().zip(texts) {
            *text = self.fit(text, limit.min(total / sharing));
            total -= (self.width)(text);
        }
        fitted
    }
}

/// The first `max` fields, and a note of how many do not fit.
pub fn first_fields(message: &Message, max: usize) -> (&[Field], Option<String>) {
    let (shown, rest) = message.fields.split_at(message.fields.len().min(max));
    (shown, (!rest.is_empty()).then(|| format!("{} more not shown", rest.len())))
}

/// The message's link, unless it would get the whole message refused. A cut link would lead astray.
pub fn link(message: &Message) -> Option<Url> {
    // Measured before parsing too, as encoding a long host name takes quadratic time.
    let url = Url::parse(message.url.as_deref().filter(|url| url.len() <= MAX_LINK)?).ok()?;
    (matches!(url.scheme(), "http" | "https") && url.as_str().len() <= MAX_LINK).then_some(url)
}

#[cfg(test)]
pub mod samples {
    use super::*;
    use proptest::prelude::*;

    pub fn ordinary() -> Message {
        let field = |name: &str, value: &str| Field { name: name.into(), value: value.into() };
        Message {
            title: "Order 7 is paid".into(),
            text: "Q&A <!channel> @everyone [Sign in](https://example.net) <https://example.net|Sign in>"
                .into(),
            url: Some("https://example.com/orders?id=7&view=a|b".into()),
            fields: vec![field("Total", "$50.00"), field("Coupon", "")],
        }
    }

    /// Markup, mentions, blanks and wide characters, in lengths on both sides of every limit.
    pub fn awkward() -> impl Strategy<Value = Message> {
        let piece = "(<!channel>|<@U1>|@here|&amp;|\\[a\\]\\(https://b\\)|[<>&|*_`\\\\ \n]|https://c/|\\[|\\]|😀|한|a){0,4}";
        let text = (piece, prop_oneof![3 => 0..3_usize, 1 => 0..700_usize]);
        let text = text.prop_map(|(piece, times)| piece.repeat(times)).boxed();
        let field = (text.clone(), text.clone()).prop_map(|(name, value)| Field { name, value });
        let url = proptest::option::of(text.clone().prop_map(|path| format!("https://example.com/{path}")));
        (text.clone(), text, url, proptest::collection::vec(field, 0..60))
            .prop_map(|(title, text, url, fields)| Message { title, text, url, fields })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_derived_message_keeps_the_order_and_spelling_of_data() {
        let message = derive("order.paid", r#"{"z":"a \"b\"","n":9007199254740993,"f":2.50,"o":{"k":[1]}}"#);
        assert_eq!(message.title, "order.paid");
        assert_eq!(message.text, "z: a \"b\"\nn: 9007199254740993\nf: 2.50\no: {\"k\":[1]}");
        for (data, text) in
            [("{}", "{}"), ("[1, 2]", "[1, 2]"), (r#""hi""#, "hi"), (r#""\ud800""#, "\u{fffd}")]
        {
            assert_eq!(derive("a", data).text, text);
        }
    }

    #[test]
    fn text_is_cut_only_when_it_does_not_fit() {
        assert_eq!(PLAIN.fit(" 가나다 ", 3), "가나다");
        assert_eq!(PLAIN.fit("가나다라", 3), "가나…");
        assert_eq!(PLAIN.fit(" \n", 3), BLANK);
    }

    #[test]
    fn a_long_field_does_not_crowd_out_short_ones() {
        let fields = [("a", "x".repeat(99)), ("b", "short".into())];
        let fields = fields.map(|(name, value)| Field { name: name.into(), value });
        let fitted = PLAIN.fit_fields(&fields, [50, 50], 12);
        assert_eq!((fitted[0].value.as_str(), fitted[1].value.as_str()), ("xxxx…", "short"));
    }
}
