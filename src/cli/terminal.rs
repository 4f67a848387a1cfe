//! Writing to a terminal. Whatever came from a user or a server goes through [`clean`] on its way here.
use anstream::println;
use anstyle::{AnsiColor, Style};
use std::fmt::Display;
use std::io::Write;

pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();
pub const GOOD: Style = AnsiColor::Green.on_default();
pub const BAD: Style = AnsiColor::Red.on_default();

/// Spells out the characters that steer a terminal or reorder a line, as JSON would: `\u001b`.
pub fn clean(text: impl Display) -> String {
    let mut clean = String::new();
    for c in text.to_string().chars() {
        if c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}') {
            clean += &format!("\\u{:04x}", u32::from(c));
        } else {
            clean.push(c);
        }
    }
    clean
}

/// Prints text that may span lines, indented so that none can pass for a line of ours.
pub fn print_indented(text: &str) {
    for line in text.lines() {
        println!("  {}", clean(line.replace('\t', "    ")));
    }
}

/// Prints valid JSON on one line, with its values and their spelling intact.
pub fn print_json(json: &str) {
    println!("{}", clean(json.replace(['\n', '\r', '\t'], " ")));
}

/// Prints rows in aligned columns.
pub fn print_table(rows: impl IntoIterator<Item = Vec<String>>) {
    let mut table = tabwriter::TabWriter::new(Vec::new());
    for row in rows {
        let cells: Vec<_> = row.iter().map(clean).collect();
        writeln!(table, "{}", cells.join("\t")).expect("memory takes any write");
    }
    let table = table.into_inner().expect("memory takes any write");
    String::from_utf8_lossy(&table).lines().for_each(|line| println!("{}", line.trim_end()));
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn control_characters_are_spelled_out() {
        assert_eq!(clean("팀\x1b[2J\r\n\u{9b}\u{202e}"), r"팀\u001b[2J\u000d\u000a\u009b\u202e");
    }
}
