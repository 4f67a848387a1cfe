//! Rows below a header, parted by commas or another usual separator.
use super::{Columns, Row, Table, others};
use anyhow::Result;

pub const SEPARATORS: [u8; 4] = *b",;\t|";
const MAX_LINES_ABOVE_HEADER: usize = 100;
/// Beyond the file's own size. Every line can open a quote that swallows the rest of the file.
const MAX_BYTES_READ_AGAIN: usize = 4 << 20;
const LINE_ENDS: [char; 2] = ['\r', '\n'];

/// None if no line near the top is a header.
pub fn table<const N: usize>(columns: &Columns<N>, text: &str) -> Result<Option<Table<N>>> {
    let mut start = 0;
    for line in text.split_inclusive(LINE_ENDS).take(MAX_LINES_ABOVE_HEADER) {
        start += line.len();
        if let Some(header) = Header::find(columns, line)? {
            return Ok(Some(Table {
                rows: header.rows(text, start),
                present: header.positions.map(|at| at.is_some()),
                ignored: others(header.names.iter(), &header.positions).collect(),
                has_semicolons: header.separator == b';',
            }));
        }
    }
    Ok(None)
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
