//! Rows as JSON objects.
use super::{Columns, Row, Table, others};
use crate::model::json::{in_plain_words, well_formed};
use anyhow::{Context, Result, bail, ensure};
use serde_json::value::RawValue;
use std::collections::{BTreeMap, BTreeSet};

type Object<'a> = BTreeMap<String, &'a RawValue>;

/// With bare codes in quotes; none if that does not make it JSON.
pub fn repaired(text: &str) -> Option<String> {
    Some(with_codes_quoted(text)).filter(|json| documents(json).is_ok())
}

fn documents(text: &str) -> serde_json::Result<Vec<&RawValue>> {
    serde_json::Deserializer::from_str(text).into_iter().collect()
}

/// A script that prints JSON by hand leaves a code such as `007` bare, though no JSON number begins that way.
fn with_codes_quoted(text: &str) -> String {
    let (mut json, mut in_string, mut is_escaped) = (String::with_capacity(text.len()), false, false);
    for piece in text.split_inclusive(|c: char| !c.is_ascii_alphanumeric() && !".+-".contains(c)) {
        let word = piece.trim_end_matches(|c: char| !c.is_ascii_alphanumeric() && !".+-".contains(c));
        let end = &piece[word.len()..];
        match word.as_bytes() {
            [b'0', b'0'..=b'9', ..] if !in_string && word.parse::<f64>().is_ok() => {
                json.extend(["\"", word, "\"", end])
            }
            _ => json += piece,
        }
        let end_counts = !(is_escaped && word.is_empty());
        in_string ^= end_counts && end == "\"";
        is_escaped = end_counts && end == "\\";
    }
    json
}

/// An array of rows, an object that wraps such an array, or one row on each line.
pub fn table<const N: usize>(columns: &Columns<N>, text: &str) -> Result<Table<N>> {
    let text = &*well_formed(text);
    let items = documents(text).map_err(|error| anyhow::Error::msg(in_plain_words(text, &error)));
    let mut items = items.context("it is neither valid JSON nor CSV with a header")?;
    if let [only] = items[..] {
        let wrapped = serde_json::from_str::<Object>(only.get()).unwrap_or_default();
        // A wrapper may well have an `id` or a `currency` of its own.
        let is_row = columns.positions(wrapped.keys().map(String::as_str))?[columns.required - 1].is_some();
        let candidates = wrapped.into_values().filter(|_| !is_row).chain([only]);
        let mut arrays: Vec<Vec<_>> = candidates.filter_map(|v| serde_json::from_str(v.get()).ok()).collect();
        ensure!(arrays.len() <= 1, "it holds several arrays; keep only the one with the rows");
        items = arrays.pop().unwrap_or(items);
    }
    rows(columns, items.into_iter().map(RawValue::get))
}

/// JSON Lines of which some are broken, and stop no other. None unless the first is a whole object.
pub fn lines<const N: usize>(columns: &Columns<N>, text: &str) -> Option<Result<Table<N>>> {
    let lines = text.lines().filter(|line| !line.trim().is_empty());
    let mut lines = lines.map(|line| well_formed(&with_codes_quoted(line)).into_owned()).peekable();
    serde_json::from_str::<Object>(lines.peek()?).ok()?;
    Some(rows(columns, lines))
}

fn rows<const N: usize, T: AsRef<str>>(
    columns: &Columns<N>,
    items: impl Iterator<Item = T>,
) -> Result<Table<N>> {
    let (mut named, mut ignored) = ([false; N], BTreeSet::new());
    let row = |(number, item): (usize, T)| {
        let values = values_of(columns, item.as_ref(), &mut named, &mut ignored);
        Row { number, values: values.map_err(|error| error.to_string()) }
    };
    let rows: Vec<_> = (1..).zip(items).map(row).collect();
    if let Some(column) = named[..columns.required].iter().position(|named| !named && !rows.is_empty()) {
        bail!("no row has {}; give each row {}", columns.names[column], columns.listed());
    }
    Ok(Table { rows, present: named, ignored, has_semicolons: false })
}

fn values_of<const N: usize>(
    columns: &Columns<N>,
    item: &str,
    named: &mut [bool; N],
    ignored: &mut BTreeSet<String>,
) -> Result<[String; N]> {
    let object: Object = serde_json::from_str(item).ok().context("it is not a JSON object")?;
    let positions = columns.positions(object.keys().map(String::as_str))?;
    ignored.extend(others(object.keys().map(String::as_str), &positions));
    let mut values = [const { String::new() }; N];
    for (column, position) in positions.into_iter().enumerate() {
        let Some(json) = position.and_then(|at| object.values().nth(at)).map(|raw| raw.get()) else {
            continue;
        };
        named[column] = true;
        let name = columns.names[column];
        // Whatever wrote an identifier as a fraction may have respelt it.
        let may_be_respelt = columns.identifiers.contains(&name) && json.contains(['.', '+']);
        let is_number = json.starts_with(|c: char| c == '-' || c.is_ascii_digit()) && !may_be_respelt;
        values[column] = match serde_json::from_str::<Option<String>>(json) {
            Ok(text) => text.unwrap_or_default(),
            Err(_) if is_number => json.into(),
            Err(_) if columns.any_json.contains(&name) && !json.starts_with('{') => json.into(),
            Err(_) => bail!("write {name} as a JSON string, spelled as in your database"),
        };
        columns.check_intact(column, &values[column])?;
    }
    Ok(values)
}
