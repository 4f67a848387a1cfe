//! Reads the old settings from CSV or JSON, as spreadsheets and database tools write them.
use anyhow::{Context, Result, bail, ensure};
use serde_json::value::RawValue;
use std::collections::BTreeMap;

const COLUMNS: [&str; 3] = ["team", "webhook_url", "webhook_secret"];
const SEPARATORS: [u8; 4] = *b",;\t|";
const MAX_LINES_ABOVE_HEADER: usize = 100;
/// Beyond the file's own size. Every line can open a quote that swallows the rest of the file.
const MAX_BYTES_READ_AGAIN: usize = 4 << 20;
const LINE_ENDS: [char; 2] = ['\r', '\n'];

pub struct Row {
    /// The line of a CSV file on which it starts, or its place among a JSON file's rows, from 1.
    pub number: usize,
    /// In the order of [`COLUMNS`], empty where there is no value; or why the row cannot be read.
    pub values: Result<[String; 3], String>,
}

pub fn read(bytes: &[u8]) -> Result<Vec<Row>> {
    let (text, _, malformed) = encoding_rs::UTF_8.decode(bytes);
    ensure!(!malformed, "it is not UTF-8 text; save it as CSV UTF-8");
    let begins_as_json = text.trim_start().starts_with(['[', '{']);
    // A title above a CSV header may begin that way too.
    if begins_as_json && json_documents(&text).is_ok() {
        return json_rows(&text);
    }
    let mut start = 0;
    for line in text.split_inclusive(LINE_ENDS).take(MAX_LINES_ABOVE_HEADER) {
        start += line.len();
        if let Some(header) = Header::find(line)? {
            return Ok(header.rows(&text, start));
        }
    }
    ensure!(
        begins_as_json,
        "it does not begin as JSON, and no header names all of team, webhook_url and webhook_secret"
    );
    json_rows(&text)
}

/// Where each of [`COLUMNS`] is among `names`, in which `Webhook URL` and `webhookUrl` count as `webhook_url`.
fn positions<'a>(names: impl Iterator<Item = &'a str>) -> Result<[Option<usize>; 3]> {
    let letters = |name: &str| name.to_lowercase().replace(|c: char| !c.is_alphanumeric(), "");
    let mut found = [None; 3];
    for (position, name) in names.map(letters).enumerate() {
        if let Some(column) = COLUMNS.iter().position(|column| letters(column) == name)
            && found[column].replace(position).is_some()
        {
            bail!("two columns are named {}; remove one", COLUMNS[column]);
        }
    }
    Ok(found)
}

struct Header {
    separator: u8,
    names: csv::StringRecord,
    positions: [usize; 3],
}

fn reader(text: &str, separator: u8) -> csv::Reader<&[u8]> {
    csv::ReaderBuilder::new()
        .delimiter(separator)
        .has_headers(false)
        .flexible(true)
        .from_reader(text.as_bytes())
}

impl Header {
    fn find(line: &str) -> Result<Option<Self>> {
        for separator in SEPARATORS {
            let Some(Ok(names)) = reader(line, separator).into_records().next() else { continue };
            if let [Some(team), Some(url), Some(secret)] = positions(names.iter())? {
                return Ok(Some(Self { separator, names, positions: [team, url, secret] }));
            }
        }
        Ok(None)
    }

    fn rows(&self, text: &str, mut start: usize) -> Vec<Row> {
        let (mut rows, mut cells) = (Vec::new(), csv::StringRecord::new());
        let (mut number, mut counted_to) = (1, 0);
        let (mut records, mut origin) = (reader(&text[start..], self.separator), start);
        let mut may_read_again = text.len() + MAX_BYTES_READ_AGAIN;
        while records.read_record(&mut cells).unwrap_or(false) {
            let end = origin + records.position().byte() as usize;
            let raw = text[start..end].trim_start_matches(LINE_ENDS);
            let first = end - raw.len();
            number += line_breaks(&text[counted_to..first]);
            (counted_to, start) = (first, end);

            let Some(quoted) = quoting(raw, &cells) else {
                let fix =
                    "its quotes do not pair up; wrap the value in quotes and double each quote inside it";
                rows.push(Row { number, values: Err(fix.into()) });
                // An open quote has swallowed the rows below, so reading starts again on the next line.
                let next_line = first + raw.find(LINE_ENDS).unwrap_or(raw.len());
                if let Some(left) = may_read_again.checked_sub(end - next_line) {
                    (may_read_again, start) = (left, next_line);
                    (records, origin) = (reader(&text[start..], self.separator), start);
                }
                continue;
            };
            if cells.iter().any(|cell| !cell.trim().is_empty()) && cells != self.names {
                rows.push(Row { number, values: self.values(&cells, &quoted) });
            }
        }
        rows
    }

    fn values(&self, cells: &csv::StringRecord, quoted: &[bool]) -> Result<[String; 3], String> {
        if cells.iter().skip(self.names.len()).any(|cell| !cell.trim().is_empty()) {
            return Err(
                "it has more values than the header; put quotes around one that holds the separator".into()
            );
        }
        let [.., at] = self.positions;
        let is_padded = |cell: &str| cell != cell.trim() && !cell.trim().is_empty();
        if is_padded(&self.names[at]) && cells.get(at).is_some_and(is_padded) && !quoted[at] {
            return Err("the spaces around webhook_secret may be padding, as in the header, or part of the \
                        secret; remove the padding from the file"
                .into());
        }
        Ok(self.positions.map(|at| match cells.get(at) {
            // How database tools spell a missing value.
            Some("NULL" | "\\N") if !quoted[at] => String::new(),
            cell => cell.unwrap_or_default().into(),
        }))
    }
}

fn line_breaks(text: &str) -> usize {
    text.matches(LINE_ENDS).count() - text.matches("\r\n").count()
}

/// Which cells were in quotes; none if `raw` is not a proper spelling of them.
/// The CSV reader forgives stray quotes by dropping them, which would alter a secret.
fn quoting(mut raw: &str, cells: &csv::StringRecord) -> Option<Vec<bool>> {
    let step = |cell: &str| {
        let quoted = raw.starts_with('"');
        let spelling = if quoted { format!("\"{}\"", cell.replace('"', "\"\"")) } else { cell.into() };
        raw = raw.strip_prefix(&spelling)?.get(1..).unwrap_or_default();
        Some(quoted)
    };
    cells.iter().map(step).collect()
}

type Object<'a> = BTreeMap<String, &'a RawValue>;

fn json_documents(text: &str) -> serde_json::Result<Vec<&RawValue>> {
    serde_json::Deserializer::from_str(text).into_iter().collect()
}

/// An array of rows, an object that wraps such an array, or one row on each line.
fn json_rows(text: &str) -> Result<Vec<Row>> {
    let mut items = json_documents(text).context("it is neither valid JSON nor CSV with a header")?;
    if let [only] = items[..] {
        let wrapped = serde_json::from_str::<Object>(only.get()).unwrap_or_default();
        let is_row = positions(wrapped.keys().map(String::as_str))?.iter().any(Option::is_some);
        let candidates = wrapped.into_values().filter(|_| !is_row).chain([only]);
        let mut arrays: Vec<Vec<_>> = candidates.filter_map(|v| serde_json::from_str(v.get()).ok()).collect();
        ensure!(arrays.len() <= 1, "it holds several arrays; keep only the one with the rows");
        items = arrays.pop().unwrap_or(items);
    }
    let mut named = [false; 3];
    let row =
        |(number, item)| Row { number, values: json_values(item, &mut named).map_err(|e| e.to_string()) };
    let rows: Vec<_> = (1..).zip(items).map(row).collect();
    if let Some(column) = named.iter().position(|named| !named && !rows.is_empty()) {
        bail!("no row has {}; give each row team, webhook_url and webhook_secret", COLUMNS[column]);
    }
    Ok(rows)
}

fn json_values(item: &RawValue, named: &mut [bool; 3]) -> Result<[String; 3]> {
    let object: Object = serde_json::from_str(item.get()).ok().context("it is not a JSON object")?;
    let mut values: [String; 3] = Default::default();
    for (column, position) in positions(object.keys().map(String::as_str))?.into_iter().enumerate() {
        let Some(json) = position.and_then(|at| object.values().nth(at)).map(|raw| raw.get()) else {
            continue;
        };
        named[column] = true;
        values[column] = match serde_json::from_str::<Option<String>>(json) {
            Ok(text) => text.unwrap_or_default(),
            Err(_) if json.bytes().all(|b| b.is_ascii_digit()) => json.into(),
            Err(_) => bail!("write {} as a JSON string", COLUMNS[column]),
        };
    }
    Ok(values)
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    /// Each row as `number team url secret`, or `number!` when it cannot be read.
    fn summary(text: impl AsRef<[u8]>) -> Vec<String> {
        let show = |row: Row| match row.values {
            Ok(values) => format!("{} {}", row.number, values.join(" ")),
            Err(_) => format!("{}!", row.number),
        };
        read(text.as_ref()).unwrap().into_iter().map(show).collect()
    }

    #[test]
    fn every_usual_export_gives_the_same_values() {
        let utf16 = "\u{feff}team\twebhook_url\twebhook_secret\r\n7\tu\t s,é \r\n".encode_utf16();
        let utf16: Vec<_> = utf16.flat_map(u16::to_le_bytes).collect();
        assert_eq!(summary(utf16), ["2 7 u  s,é "]);
        for (text, number) in [
            ("team,webhook_url,webhook_secret\n7,u,\" s,é \"", 2),
            ("\u{feff}Webhook Secret;Note;TEAM;webhookUrl\r\n s,é ;x;7;u\r\n;;;\r\n", 2),
            ("sep=;\n\"Export, March\n\nteam;webhook_url;webhook_secret\n\n\n7;u; s,é ;\n", 7),
            ("team|webhook_url|webhook_secret\r\r7|u| s,é \rteam|webhook_url|webhook_secret\r", 3),
            (r#"[{"team": 7, "Webhook_URL": "u", "webhook_secret": " s,é ", "x": []}]"#, 1),
            (r#"{"rows": [{"team": "7", "webhook_url": "u", "webhook_secret": " s,é "}]}"#, 1),
            (r#"{"team": "7", "webhook_url": "u", "webhook_secret": " s,é ", "tags": []}"#, 1),
        ] {
            assert_eq!(summary(text), [format!("{number} 7 u  s,é ")], "{text}");
        }
    }

    #[test]
    fn json_is_never_taken_for_a_header_nor_a_title_for_json() {
        let empty = r#"{"team":"a","webhook_url":"","webhook_secret":""}"#;
        assert_eq!(summary(format!("[{empty},{empty}]")), ["1 a  ", "2 a  "]);
        assert_eq!(summary("[2026]\nteam,webhook_url,webhook_secret\na,u,s"), ["3 a u s"]);
    }

    #[test]
    fn a_row_that_could_be_misread_is_bad_and_stops_no_other() {
        let text = "team,webhook_url,webhook_secret\r\na,u,\"open\r\nb,u,s\r\nc,u,x,y\r\nd,u,\"x\"y\r\n\
                    e,u,\"two\r\nlines\"\r\nf,u,NULL\r\ng,u,\"NULL\"\r\nh\r\n";
        let rows = ["2!", "3 b u s", "4!", "5!", "6 e u two\r\nlines", "8 f u ", "9 g u NULL", "10 h  "];
        assert_eq!(summary(text), rows);
        assert_eq!(summary("team, webhook_url, webhook_secret\na, u, s\nb,u,s"), ["2!", "3 b u s"]);
        let lines = "{\"team\":\"a\",\"webhook_url\":null}\n7\n{\"webhook_secret\":1.50}";
        assert_eq!(summary(lines), ["1 a  ", "2!", "3!"]);
    }

    #[test]
    fn a_file_whose_every_line_swallows_the_rest_is_not_read_once_for_each() {
        let rows = summary(format!("team,webhook_url,webhook_secret\n{}", "a\",\"x\n".repeat(20_000)));
        assert!(rows.len() < 100 && rows.iter().all(|row| row.ends_with('!')), "{}", rows.len());
    }

    #[test]
    fn a_file_that_cannot_be_read_says_why() {
        for (bytes, cause) in [
            (&b"team,webhook_url\na,u"[..], "no header"),
            (b"team,Team,webhook_url,webhook_secret", "two columns are named team"),
            (b"team,webhook_url,webhook_secret\na,u,caf\xe9", "not UTF-8"),
            (b"[{\"team\": \"a\"", "neither valid JSON"),
            (b"[{\"team\": \"a\", \"url\": \"u\"}]", "no row has webhook_url"),
        ] {
            let error = read(bytes).err().unwrap().to_string();
            assert!(error.contains(cause), "{error}");
        }
    }

    proptest! {
        #![proptest_config(crate::model::seeded())]

        #[test]
        fn a_secret_survives_any_separator(secret in "[ a,;|\t\"\r\n한]{1,12}", separator in 0..4_usize) {
            let mut file = csv::WriterBuilder::new().delimiter(SEPARATORS[separator]).from_writer(Vec::new());
            for record in [COLUMNS, ["a", "u", &secret]] {
                file.write_record(record).unwrap();
            }
            prop_assert_eq!(summary(file.into_inner().unwrap()), [format!("2 a u {secret}")]);
        }

        #[test]
        fn any_text_below_a_header_is_read_to_its_end(rows in "[a,\"\r\n\u{feff}한]{0,30}") {
            let text = format!("team,webhook_url,webhook_secret\n{rows}\nlast,u,s");
            prop_assert!(summary(text).pop().unwrap().ends_with("last u s"));
        }
    }
}
