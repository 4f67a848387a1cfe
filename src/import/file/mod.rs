//! Reads rows from CSV or JSON, as spreadsheets and database tools write them.
mod delimited;
mod json;

use anyhow::{Result, bail, ensure};
use std::collections::BTreeSet;
use std::io::Read;
use std::path::Path;

const MAX_FILE_BYTES: usize = 256 << 20;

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
        if begins_as_json && let Some(json) = json::repaired(&text) {
            return json::table(self, &json);
        }
        if begins_as_json && let Some(table) = json::lines(self, &text) {
            return table;
        }
        if let Some(table) = delimited::table(self, &text)? {
            return Ok(table);
        }
        ensure!(begins_as_json, "it does not begin as JSON, and no header names all of {}", self.listed());
        json::table(self, &text)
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
        let whole = r#"{"team":007,"webhook_url":"u","webhook_secret":"s"}"#;
        let broken = format!("{whole}\r\n\r\n{{\"team\":\"k\r\n{whole}\r\n");
        assert_eq!(summary(broken), ["1 007 u s", "2!", "3 007 u s"]);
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
            let mut file = csv::WriterBuilder::new().delimiter(delimited::SEPARATORS[separator]).from_writer(Vec::new());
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
