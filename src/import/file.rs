//! Reads rows from CSV or JSON, as spreadsheets and database tools write them.
use crate::model::json::{in_plain_words, well_formed};
use anyhow::{Context, Result, bail, ensure};
use serde_json::value::RawValue;
use std::collections::{BTreeMap, BTreeSet};
use std::io::Read;
use std::path::Path;

const MAX_FILE_BYTES: usize = 256 << 20;
const SEPARATORS: [u8; 4] = *b",;\t|";
const MAX_LINES_ABOVE_HEADER: usize = 100;
/// Beyond the file's own size. Every line can open a quote that swallows the rest of the file.
const MAX_BYTES_READ_AGAIN: usize = 4 << 20;
const LINE_ENDS: [char; 2] = ['\r', '\n'];

/// What a spreadsheet shows in place of a text that it took for a formula.
const SPREADSHEET_ERRORS: [&str; 7] = ["#NAME?", "#VALUE!", "#REF!", "#NUM!", "#DIV/0!", "#N/A", "#ERROR!"];

pub const SPEND_WEBHOOKS: Columns<3> = Columns {
    names: ["team", "webhook_url", "webhook_secret"],
    aliases: &[],
    required: 3,
    exact: Some(2),
    identifiers: &["team", "webhook_secret"],
    any_json: &[],
};

/// What to read from each row.
pub struct Columns<const N: usize> {
    pub names: [&'static str; N],
    /// Other names, each with the one that it stands for.
    pub aliases: &'static [(&'static str, &'static str)],
    /// How many of the first names a file has to have.
    pub required: usize,
    /// The one whose spaces count, such as a secret.
    pub exact: Option<usize>,
    /// Those that may look like numbers, and are worthless once they have been respelt as such.
    pub identifiers: &'static [&'static str],
    /// Those that may also hold a JSON list or boolean, which is given as it is spelled.
    pub any_json: &'static [&'static str],
}

pub struct Table<const N: usize> {
    pub rows: Vec<Row<N>>,
    /// Which of the columns the file has.
    pub present: [bool; N],
    /// The names of the file's other columns.
    pub ignored: BTreeSet<String>,
    /// Spreadsheets part values with these where the comma is the decimal mark.
    pub has_semicolons: bool,
}

pub struct Row<const N: usize> {
    /// The line of a CSV file on which it starts, or its place among a JSON file's rows, from 1.
    pub number: usize,
    /// In the order of the columns, empty where there is no value; or why the row cannot be read.
    pub values: Result<[String; N], String>,
}

/// Stops one byte past `most`, which tells a file that is too large without reading all of it.
pub fn read_up_to(path: &Path, most: usize) -> std::io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    std::fs::File::open(path)?.take(most as u64 + 1).read_to_end(&mut bytes).map(|_| bytes)
}

pub fn load(path: &Path) -> Result<Vec<u8>> {
    let bytes = read_up_to(path, MAX_FILE_BYTES)?;
    ensure!(bytes.len() <= MAX_FILE_BYTES, "it is larger than 256 MiB; split it");
    Ok(bytes)
}

impl<const N: usize> Columns<N> {
    pub fn read(&self, bytes: &[u8]) -> Result<Table<N>> {
        let (text, _, malformed) = encoding_rs::UTF_8.decode(bytes);
        ensure!(!malformed, "it is not UTF-8 text; save it as CSV UTF-8");
        let begins_as_json = text.trim_start().starts_with(['[', '{']);
        // A title above a CSV header may begin that way too.
        if begins_as_json {
            let json = with_codes_quoted(&text);
            if json_documents(&json).is_ok() {
                return json_rows(self, &json);
            }
        }
        let mut start = 0;
        for line in text.split_inclusive(LINE_ENDS).take(MAX_LINES_ABOVE_HEADER) {
            start += line.len();
            if let Some(header) = Header::find(self, line)? {
                let ignored = others(header.names.iter(), &header.positions).collect();
                return Ok(Table {
                    rows: header.rows(&text, start),
                    present: header.positions.map(|at| at.is_some()),
                    ignored,
                    has_semicolons: header.separator == b';',
                });
            }
        }
        ensure!(begins_as_json, "it does not begin as JSON, and no header names all of {}", self.listed());
        json_rows(self, &text)
    }

    /// The message leaves out the value, which may be what is left of a secret.
    fn check_intact(&self, column: usize, value: &str) -> Result<()> {
        let (name, value) = (self.names[column], value.trim());
        ensure!(
            !(self.identifiers.contains(&name)
                && (is_scientific(value) || SPREADSHEET_ERRORS.contains(&value))),
            "a spreadsheet seems to have taken {name} for a number or a formula, and lost its text; \
             export it again, and open that column only as text"
        );
        Ok(())
    }

    fn listed(&self) -> String {
        format!("{} and {}", self.names[..self.required - 1].join(", "), self.names[self.required - 1])
    }

    /// Where each column is among `names`, in which `Webhook URL` and `webhookUrl` count as `webhook_url`.
    fn positions<'a>(&self, names: impl Iterator<Item = &'a str>) -> Result<[Option<usize>; N]> {
        let letters = |name: &str| name.to_lowercase().replace(|c: char| !c.is_alphanumeric(), "");
        let (mut found, wanted) = ([None; N], self.names.map(letters));
        for (position, name) in names.map(letters).enumerate() {
            let alias = self.aliases.iter().find(|(alias, _)| letters(alias) == name);
            let name = alias.map_or(name, |(_, meant)| letters(meant));
            if let Some(column) = wanted.iter().position(|column| *column == name)
                && found[column].replace(position).is_some()
            {
                bail!("two columns are named {}; remove one", self.names[column]);
            }
        }
        Ok(found)
    }
}

/// Such as `1.2E+06`.
fn is_scientific(value: &str) -> bool {
    let is_digits = |text: &str| !text.is_empty() && text.bytes().all(|b| b.is_ascii_digit());
    let Some((mantissa, exponent)) = value.split_once(['E', 'e']) else { return false };
    let (whole, fraction) = mantissa.split_once(['.', ',']).unwrap_or((mantissa, "0"));
    let has_exponent = exponent.strip_prefix(['+', '-']).is_some_and(is_digits);
    whole.len() == 1 && is_digits(whole) && is_digits(fraction) && has_exponent
}

fn others<'a>(
    names: impl Iterator<Item = &'a str>,
    positions: &[Option<usize>],
) -> impl Iterator<Item = String> {
    let is_other = |(at, name): &(usize, &str)| !positions.contains(&Some(*at)) && !name.trim().is_empty();
    names.enumerate().filter(is_other).map(|(_, name)| name.trim().into())
}

struct Header<'a, const N: usize> {
    columns: &'a Columns<N>,
    separator: u8,
    names: csv::StringRecord,
    positions: [Option<usize>; N],
}

fn reader(text: &str, separator: u8) -> csv::Reader<&[u8]> {
    csv::ReaderBuilder::new()
        .delimiter(separator)
        .has_headers(false)
        .flexible(true)
        .from_reader(text.as_bytes())
}

impl<'a, const N: usize> Header<'a, N> {
    fn find(columns: &'a Columns<N>, line: &str) -> Result<Option<Self>> {
        for separator in SEPARATORS {
            let Some(Ok(names)) = reader(line, separator).into_records().next() else { continue };
            let positions = columns.positions(names.iter())?;
            if positions[..columns.required].iter().all(Option::is_some) {
                return Ok(Some(Self { columns, separator, names, positions }));
            }
        }
        Ok(None)
    }

    fn rows(&self, text: &str, mut start: usize) -> Vec<Row<N>> {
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

    fn values(&self, cells: &csv::StringRecord, quoted: &[bool]) -> Result<[String; N], String> {
        if cells.iter().skip(self.names.len()).any(|cell| !cell.trim().is_empty()) {
            return Err(
                "it has more values than the header; put quotes around one that holds the separator".into()
            );
        }
        let is_padded = |cell: &str| cell != cell.trim() && !cell.trim().is_empty();
        if let Some(column) = self.columns.exact
            && let Some(at) = self.positions[column]
            && is_padded(&self.names[at])
            && cells.get(at).is_some_and(is_padded)
            && !quoted[at]
        {
            return Err(format!(
                "the spaces around {} may be padding, as in the header, or part of the value; \
                 remove the padding from the file",
                self.columns.names[column]
            ));
        }
        let mut values = [const { String::new() }; N];
        for (column, at) in self.positions.into_iter().enumerate() {
            match at.and_then(|at| Some((cells.get(at)?, quoted[at]))) {
                // How database tools spell a missing value.
                None | Some(("NULL" | "\\N", false)) => {}
                Some((cell, _)) => {
                    self.columns.check_intact(column, cell).map_err(|error| error.to_string())?;
                    values[column] = unshielded(cell);
                }
            }
        }
        Ok(values)
    }
}

/// Exports write `="007"` to keep a spreadsheet from reading a number.
fn unshielded(cell: &str) -> String {
    let text = cell.strip_prefix("=\"").and_then(|rest| rest.strip_suffix('"'));
    text.map_or(cell.into(), |text| text.replace("\"\"", "\""))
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
fn json_rows<const N: usize>(columns: &Columns<N>, text: &str) -> Result<Table<N>> {
    let text = &*well_formed(text);
    let items = json_documents(text).map_err(|error| anyhow::Error::msg(in_plain_words(text, &error)));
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
    let (mut named, mut ignored) = ([false; N], BTreeSet::new());
    let row = |(number, item)| {
        let values = json_values(columns, item, &mut named, &mut ignored);
        Row { number, values: values.map_err(|error| error.to_string()) }
    };
    let rows: Vec<_> = (1..).zip(items).map(row).collect();
    if let Some(column) = named[..columns.required].iter().position(|named| !named && !rows.is_empty()) {
        bail!("no row has {}; give each row {}", columns.names[column], columns.listed());
    }
    Ok(Table { rows, present: named, ignored, has_semicolons: false })
}

fn json_values<const N: usize>(
    columns: &Columns<N>,
    item: &RawValue,
    named: &mut [bool; N],
    ignored: &mut BTreeSet<String>,
) -> Result<[String; N]> {
    let object: Object = serde_json::from_str(item.get()).ok().context("it is not a JSON object")?;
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

/// Names in one value, as JSON, Python and PostgreSQL write a list, or as a person does.
pub fn list(value: &str) -> Vec<String> {
    let value = value.trim();
    let inside = |(open, close)| value.strip_prefix::<char>(open)?.strip_suffix::<char>(close);
    let items = [('[', ']'), ('{', '}')].into_iter().find_map(inside).unwrap_or(value);
    let items = items.split(|c: char| c.is_whitespace() || ",;|".contains(c)).filter(|item| !item.is_empty());
    items.map(|item| item.trim_matches(['"', '\'']).into()).collect()
}

/// Nothing counts as no.
pub fn yes_or_no(value: &str) -> Option<bool> {
    match value.trim().to_lowercase().as_str() {
        "true" | "t" | "yes" | "y" | "1" | "1.0" => Some(true),
        "false" | "f" | "no" | "n" | "0" | "0.0" | "" => Some(false),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    /// Each row as `number team url secret`, or `number!` when it cannot be read.
    fn summary(text: impl AsRef<[u8]>) -> Vec<String> {
        let show = |row: Row<3>| match row.values {
            Ok(values) => format!("{} {}", row.number, values.join(" ")),
            Err(_) => format!("{}!", row.number),
        };
        SPEND_WEBHOOKS.read(text.as_ref()).unwrap().rows.into_iter().map(show).collect()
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
            let error = SPEND_WEBHOOKS.read(bytes).err().unwrap().to_string();
            assert!(error.contains(cause), "{error}");
        }
    }

    proptest! {
        #![proptest_config(crate::model::seeded())]

        #[test]
        fn a_secret_survives_any_separator(secret in "[ a,;|\t\"\r\n한]{1,12}", separator in 0..4_usize) {
            let mut file = csv::WriterBuilder::new().delimiter(SEPARATORS[separator]).from_writer(Vec::new());
            for record in [SPEND_WEBHOOKS.names, ["a", "u", &secret]] {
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
