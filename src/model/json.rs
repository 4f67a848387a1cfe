//! JSON as other programs and people write it.
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;
use std::borrow::Cow;

const ESCAPE: usize = r"\ud83c".len();

/// JavaScript cuts text by UTF-16 units, and writes the half of an emoji that is left as `\ud83c`, which is no
/// character. Each such half becomes U+FFFD.
pub fn well_formed(json: &str) -> Cow<'_, str> {
    well_formed_outside(json, Vec::new)
}

/// `kept` finds the parts of `json` that stay as they are. It is called only if there is something to mend.
pub fn well_formed_outside<'a>(json: &'a str, kept: impl FnOnce() -> Vec<&'a RawValue>) -> Cow<'a, str> {
    let (mut mended, mut halves) = (Cow::Borrowed(json), lone_halves(json).peekable());
    if halves.peek().is_some() {
        let mut kept: Vec<_> = kept().iter().map(|part| part.get().as_bytes().as_ptr_range()).collect();
        kept.sort_by_key(|part| part.start);
        for at in halves {
            let place = json[at..].as_ptr();
            if kept.get(kept.partition_point(|part| part.end <= place)).is_none_or(|next| place < next.start)
            {
                mended.to_mut().replace_range(at..at + ESCAPE, r"\ufffd");
            }
        }
    }
    mended
}

fn lone_halves(json: &str) -> impl Iterator<Item = usize> {
    let unit = |at: usize| u16::from_str_radix(json.get(at..at + ESCAPE)?.strip_prefix(r"\u")?, 16).ok();
    let mut escape_end = 0;
    json.match_indices('\\').map(|(at, _)| at).filter(move |&at| {
        if at < escape_end {
            return false;
        }
        let is_pair =
            matches!(unit(at), Some(0xD800..0xDC00)) && matches!(unit(at + ESCAPE), Some(0xDC00..0xE000));
        escape_end = at + if is_pair { 2 * ESCAPE } else { 2 };
        !is_pair && matches!(unit(at), Some(0xD800..0xE000))
    })
}

/// For what a SQLite publisher stored as it came.
pub fn read_leniently<T: DeserializeOwned>(json: &[u8]) -> Option<T> {
    serde_json::from_str(&well_formed(&String::from_utf8_lossy(json))).ok()
}

/// Has serde write a type as its `Display` does, and read it with its `FromStr`, whose error is the refusal.
macro_rules! serde_as_text {
    ($type:ty) => {
        impl serde::Serialize for $type {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.collect_str(self)
            }
        }

        impl<'de> serde::Deserialize<'de> for $type {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
            }
        }
    };
}
pub(super) use serde_as_text;

/// What is wrong with `text`, for someone who has not written a parser.
pub fn in_plain_words(text: &str, error: &serde_json::Error) -> String {
    let complaint = error.to_string();
    let fault = match complaint.split(" at line ").next().unwrap_or_default() {
        _ if text.trim().is_empty() => return "it is empty".into(),
        _ if error.is_eof() => return "it ends before a quote or a bracket is closed".into(),
        "key must be a string" => "a name is not in double quotes",
        "expected value" | "expected ident" => "a value is missing, or text is not in double quotes",
        "expected `:`" => "a colon is missing",
        "expected `,` or `}`" | "expected `,` or `]`" => "a comma or a closing bracket is missing",
        "trailing comma" => "nothing follows a comma",
        "trailing characters" => "more follows the first value",
        "invalid escape" => r"a backslash is not written as \\",
        "invalid number" => "a number is not written like 7, -0.5 or 1e3",
        other if other.starts_with("control character") => {
            r"a line break or tab in text is not written as \n or \t"
        }
        other => other,
    };
    format!("{fault} (line {}, column {})", error.line(), error.column())
}

#[cfg(test)]
mod tests {
    use super::*;

    proptest::proptest! {
        #![proptest_config(crate::model::seeded())]

        #[test]
        fn text_reads_as_it_does_from_utf16(units in proptest::collection::vec(
            proptest::sample::select(vec![0xD83C, 0xDF89, 0x5C, 0x75, 0xE9]), 0..8,
        )) {
            let spelled = |unit: &u16| if *unit == 0x5C { r"\\".into() } else { format!(r"\u{unit:04X}") };
            let json = format!(r#""{}ud83c""#, units.iter().map(spelled).collect::<String>());
            assert_eq!(read_leniently(json.as_bytes()), Some(String::from_utf16_lossy(&units) + "ud83c"));
        }
    }
}
