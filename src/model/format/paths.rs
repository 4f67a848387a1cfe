//! Where a format's body puts each value, for whoever reads a request back.
use super::{Format, Piece, Placeholder};
use serde_json::Value;

/// No template can hold this character itself.
const MARK: &str = "\0";

impl Format {
    /// Each placeholder of the body, with the keys and indexes that lead to it.
    pub fn body_paths(&self) -> Vec<(Placeholder, Vec<String>)> {
        let marked = self.body.pieces.iter().map(|piece| match piece {
            Piece::Text(text) => text.clone(),
            Piece::Value(placeholder) => Value::from([MARK, placeholder.into()].concat()).to_string(),
            Piece::TestMark => String::new(),
        });
        let body = serde_json::from_str(&marked.collect::<String>()).unwrap_or_default();
        let (mut paths, mut waiting) = (Vec::new(), vec![(body, Vec::new())]);
        while let Some((value, path)) = waiting.pop() {
            let below = |step: String, value| (value, [&path[..], &[step]].concat());
            match value {
                Value::Object(members) => waiting.extend(members.into_iter().map(|(key, it)| below(key, it))),
                Value::Array(items) => {
                    waiting.extend(items.into_iter().enumerate().map(|(at, it)| below(at.to_string(), it)))
                }
                Value::String(text) => {
                    paths.extend(text.strip_prefix(MARK).and_then(|name| Some((name.parse().ok()?, path))))
                }
                _ => {}
            }
        }
        paths
    }
}
