//! Reads a request back: what a format's placeholders stood for when it was made.
use super::capture;
use crate::model::format::{Definition, Format, Piece, Placeholder, Template};
use crate::model::secret::SigningSecret;
use crate::model::time::Time;
use crate::send::format::{self, Values};
use aws_lc_rs::constant_time::verify_slices_are_equal;
use hyper::HeaderMap;
use serde_json::value::RawValue;
use std::collections::BTreeMap;

/// Placeholders with nothing between them can be parted in many ways.
const MAX_READINGS: usize = 64;
const MAX_STEPS: usize = 100_000;

#[derive(clap::Args)]
pub struct Given {
    /// A value that the format signs and the request does not carry, such as url or team_id; repeat it for more
    #[arg(long = "value", value_name = "NAME=TEXT", value_parser = parse_value)]
    values: Vec<(Placeholder, String)>,
}

fn parse_value(text: &str) -> Result<(Placeholder, String), &'static str> {
    let pair = text.split_once('=').and_then(|(name, text)| Some((name.parse().ok()?, text.into())));
    pair.ok_or("write a placeholder's name and its text, like team_external_id=acme")
}

/// One way to read a request. `None` is JSON's null.
#[derive(Clone, Default, PartialEq)]
pub struct Reading(BTreeMap<&'static str, Option<String>>);

impl Reading {
    /// Every way that fits, and at least one. What is given counts most, then the body, then the headers.
    pub fn all(format: &Format, given: &Given, target: &str, headers: &HeaderMap, body: &[u8]) -> Vec<Self> {
        let mut first = Self::default();
        given.values.iter().for_each(|(placeholder, text)| first.add(*placeholder, Some(text)));
        for (placeholder, path) in format.body_paths() {
            let Some(json) = at_path(body, &path) else { continue };
            match serde_json::from_str::<Option<String>>(json) {
                Ok(text) if placeholder != Placeholder::Data => first.add(placeholder, text.as_deref()),
                _ => first.add(placeholder, Some(json)),
            }
        }
        let mut readings = vec![first];
        for (name, template) in &format.headers {
            let Some(text) = header(headers, name) else { continue };
            let decoded = percent_encoding::percent_decode_str(&text).decode_utf8_lossy();
            readings =
                widened(readings, [&*text, &*decoded].into_iter().flat_map(|text| fits(template, text)));
        }
        let standard = [("webhook-id", Placeholder::Id), ("webhook-timestamp", Placeholder::Timestamp)];
        for (name, placeholder) in standard.into_iter().filter(|_| format.definition.also_standard) {
            readings =
                widened(readings, header(headers, name).as_deref().map(|text| vec![(placeholder, text)]));
        }
        let urls = capture::urls(target, headers);
        let urls = urls.iter().filter(|_| format.uses(Placeholder::Url));
        widened(readings, urls.map(|url| vec![(Placeholder::Url, url.as_str())]))
    }

    fn add(&mut self, placeholder: Placeholder, text: Option<&str>) {
        self.0.entry(placeholder.into()).or_insert_with(|| text.map(Into::into));
    }

    pub fn get(&self, placeholder: Placeholder) -> Option<&str> {
        self.0.get(<&str>::from(placeholder))?.as_deref()
    }

    /// What `template` holds and the request does not tell.
    pub fn lacking(&self, template: &Template) -> Vec<&'static str> {
        use Placeholder::*;
        let has = |placeholder: Placeholder| self.0.contains_key(<&str>::from(placeholder));
        let lacking = template.pieces.iter().filter_map(|piece| match *piece {
            Piece::Value(Body | Test) => None,
            Piece::Value(Timestamp) if has(TimestampMs) => None,
            Piece::Value(CreatedUnix) if has(CreatedAt) => None,
            Piece::Value(placeholder) if !has(placeholder) => Some(placeholder.into()),
            _ => None,
        });
        lacking.collect()
    }

    pub fn values(&self) -> Values<'_> {
        use Placeholder::*;
        let text = |placeholder| self.get(placeholder).unwrap_or("…");
        let time = |placeholder| self.get(placeholder)?.parse().ok();
        let count = |placeholder, millis: i64| {
            Some(Time::from_millis(self.get(placeholder)?.parse::<i64>().ok()?.saturating_mul(millis)))
        };
        let created_at = time(CreatedAt).or(count(CreatedUnix, 1000)).unwrap_or_default();
        Values {
            id: text(Id),
            delivery_id: text(DeliveryId),
            event_type: text(Type),
            team_id: text(TeamId),
            team_external_id: self.get(TeamExternalId),
            dedupe_key: self.get(DedupeKey),
            created_at,
            occurred_at: time(OccurredAt).unwrap_or(created_at),
            test: self.get(Test) == Some("true"),
            now: count(TimestampMs, 1).or(count(Timestamp, 1000)).unwrap_or_default(),
            url: text(Url),
            destination_id: "",
        }
    }

    /// The one signature that `definition` makes of `body`. None if the secret does not suit it.
    pub fn signature(&self, definition: &Definition, secret: &SigningSecret, body: &[u8]) -> Option<String> {
        let headers = [("Signature".into(), "${signatures}".into())].into();
        let alone = Definition { headers, also_standard: false, ..definition.clone() }.compile().ok()?;
        Some(format::headers(&alone, &self.values(), body, [secret].into_iter())?.pop()?.1)
    }

    /// Whether that signature is in a header where `format` puts them.
    pub fn is_signed(
        &self,
        format: &Format,
        secret: &SigningSecret,
        headers: &HeaderMap,
        body: &[u8],
    ) -> bool {
        let signature = self.signature(&format.definition, secret, body);
        signature.is_some_and(|signature| carries(format, headers, &signature))
    }
}

pub fn carries(format: &Format, headers: &HeaderMap, signature: &str) -> bool {
    let names = format.headers.iter().filter(|(_, template)| template.has(Placeholder::Signatures));
    names.filter_map(|(name, _)| header(headers, name)).any(|text| {
        let mut places = text.as_bytes().windows(signature.len());
        places.any(|place| verify_slices_are_equal(place, signature.as_bytes()).is_ok())
    })
}

/// A header that comes twice is one list, as receivers see it.
pub fn header(headers: &HeaderMap, name: &str) -> Option<String> {
    let values = headers.get_all(name).iter().map(|value| String::from_utf8_lossy(value.as_bytes()).into());
    values.reduce(|all: String, next| all + ", " + &next)
}

/// The JSON there, with its own bytes.
fn at_path<'a>(body: &'a [u8], path: &[String]) -> Option<&'a str> {
    let whole: &RawValue = serde_json::from_slice(body).ok()?;
    path.iter().try_fold(whole.get(), |json, step| {
        let inner = match serde_json::from_str::<BTreeMap<String, &RawValue>>(json) {
            Ok(mut members) => members.remove(step),
            Err(_) => {
                serde_json::from_str::<Vec<&RawValue>>(json).ok()?.get(step.parse::<usize>().ok()?).copied()
            }
        };
        inner.map(RawValue::get)
    })
}

/// A text for each of a template's placeholders.
type Fit<'a> = Vec<(Placeholder, &'a str)>;

/// Each reading with each fit. With no fit they stay as they are.
fn widened<'a>(readings: Vec<Reading>, fits: impl IntoIterator<Item = Fit<'a>>) -> Vec<Reading> {
    let mut wider = Vec::new();
    for fit in fits {
        for mut reading in readings.iter().cloned() {
            let values = fit.iter().filter(|(placeholder, _)| *placeholder != Placeholder::Signatures);
            values.for_each(|(placeholder, text)| reading.add(*placeholder, Some(text)));
            if wider.len() < MAX_READINGS && !wider.contains(&reading) {
                wider.push(reading);
            }
        }
    }
    if wider.is_empty() { readings } else { wider }
}

/// The ways in which a header's template gives `text`, with the longest values first.
fn fits<'a>(template: &Template, text: &'a str) -> Vec<Fit<'a>> {
    let (mut fits, mut waiting, mut steps) = (Vec::new(), vec![(&template.pieces[..], text, Fit::new())], 0);
    while let Some((pieces, text, fit)) =
        waiting.pop().filter(|_| fits.len() < MAX_READINGS && steps < MAX_STEPS)
    {
        match pieces {
            [] if text.is_empty() => fits.push(fit),
            [Piece::Text(fixed), rest @ ..] => {
                waiting.extend(text.strip_prefix(fixed).map(|text| (rest, text, fit)))
            }
            [Piece::Value(placeholder), rest @ ..] => {
                for (value, after) in (0..=text.len()).filter_map(|end| text.split_at_checked(end)) {
                    let may_follow = match rest.first() {
                        Some(Piece::Text(fixed)) => after.starts_with(fixed),
                        next => next.is_some() || after.is_empty(),
                    };
                    if may_follow && may_be(*placeholder, value) {
                        waiting.push((rest, after, [&fit[..], &[(*placeholder, value)]].concat()));
                    }
                    steps += 1;
                }
            }
            _ => {}
        }
    }
    fits
}

fn may_be(placeholder: Placeholder, text: &str) -> bool {
    use Placeholder::*;
    match placeholder {
        Timestamp | TimestampMs | CreatedUnix => text.parse::<i64>().is_ok(),
        CreatedAt | OccurredAt => text.parse::<Time>().is_ok(),
        Test => text.parse::<bool>().is_ok(),
        _ => true,
    }
}
