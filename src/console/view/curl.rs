//! A request as a command for a POSIX shell. Whatever the request holds, the command's body is printable ASCII in short
//! lines, which no terminal, locale or clipboard changes.
use crate::model::transformation::Method;
use base64::{Engine, prelude::BASE64_STANDARD};
use std::collections::BTreeMap;

/// Escapes make text up to five times as long, so a longer body is given in base64.
const MOST_READABLE_BYTES: usize = 16 << 10;
const LINE_BYTES: usize = 500;
const URL_VARIABLE: &str = "RECEIVER_URL";
/// A header's name is the customer's choice, so it must not be able to name any other variable of whoever pastes this.
const HEADER_VARIABLE: &str = "RECEIVER_HEADER_";

pub struct Curl {
    pub command: String,
    /// Those that stand for what the command must not hold.
    pub variables: Vec<String>,
}

/// A URL or value that is None is read from a variable. curl leaves out a header whose variable is not set.
pub fn curl(
    method: Method,
    url: Option<&str>,
    headers: &BTreeMap<String, Option<String>>,
    body: &str,
) -> Curl {
    let mut variables = Vec::new();
    let mut variable = |name: String| {
        variables.push(name.clone());
        format!("\"${name}\"")
    };
    let url = url.map_or_else(|| variable(URL_VARIABLE.into()), quoted);
    let mut lines = printed(body);
    lines.push(format!("| curl --include --globoff --request {} --url {url}", <&str>::from(method)));
    for (name, value) in
        headers.iter().filter(|(name, _)| !["Host", "Content-Length"].contains(&name.as_str()))
    {
        let header = match value.as_deref() {
            Some("") => quoted(&format!("{name};")),
            Some(value) => quoted(&format!("{name}: {value}")),
            None => {
                let word = name.to_ascii_uppercase().replace(|c: char| !c.is_ascii_alphanumeric(), "_");
                quoted(&format!("{name}: ")) + &variable(format!("{HEADER_VARIABLE}{word}"))
            }
        };
        lines.push(format!("--header {header}"));
    }
    // An argument could not be as long as a body may be, and one that began with `@` would name a file.
    lines.push("--data-binary @-".into());
    Curl { command: lines.join(" \\\n  "), variables }
}

/// The lines of a command that prints exactly `body`.
fn printed(body: &str) -> Vec<String> {
    let encoded = (body.len() > MOST_READABLE_BYTES).then(|| BASE64_STANDARD.encode(body));
    let (mut lines, mut line) = (Vec::new(), String::from("printf %b '"));
    for byte in encoded.as_deref().unwrap_or(body).bytes() {
        if line.len() >= LINE_BYTES {
            lines.push(std::mem::replace(&mut line, "'".into()) + "'");
        }
        match byte {
            b' '..=b'~' if !br"'\!".contains(&byte) => line.push(byte.into()),
            _ => line += &format!("\\0{byte:03o}"),
        }
    }
    lines.push(line + "'");
    lines.extend(encoded.map(|_| "| base64 -d".into()));
    lines
}

/// Some shells give `\` and `!` a meaning even between single quotes.
fn quoted(text: &str) -> String {
    let spell = |c: char| if r"'\!".contains(c) { format!(r"'\{c}'") } else { c.into() };
    format!("'{}'", String::from_iter(text.chars().map(spell)))
}
