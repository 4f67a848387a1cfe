//! What the guide's receivers are told of a format of the operator's own. It goes into them as JSON, which both
//! languages read as long as it has no true, false or null. So the operator's text is never code.
use crate::model::format::{Format, Piece, Placeholder};
use serde_json::{Value, json};

const BLANK: &str = " = {}";
const STANDARD: [(&str, Placeholder); 2] =
    [("webhook-id", Placeholder::Id), ("webhook-timestamp", Placeholder::Timestamp)];

pub struct Receiver {
    pub key: &'static str,
    pub language: &'static str,
    pub file: &'static str,
    pub source: String,
}

pub struct Recipe {
    json: Value,
    /// Signed, in no request, and the same for all of a destination's. A receiver takes them from its environment.
    pub settings: Vec<&'static str>,
    /// Signed, in no request, and different each time. No receiver can then verify one.
    pub unknowable: Vec<&'static str>,
    pub signs_time: bool,
    /// What tells a repeated event from a new one.
    pub id: Option<&'static str>,
}

impl Recipe {
    pub fn of(format: &Format) -> Self {
        use Placeholder::*;
        let paths = format.body_paths();
        let standard = STANDARD.iter().filter(|_| format.definition.also_standard);
        let standard = standard.map(|(name, placeholder)| (*name, vec![Piece::Value(*placeholder)]));
        let own = format.headers.iter().map(|(name, template)| (name.as_str(), template.pieces.clone()));
        let headers = Vec::from_iter(standard.chain(own));
        let in_body = |wanted: &Placeholder| paths.iter().any(|(placeholder, _)| placeholder == wanted);
        let is_sent =
            |it: &Placeholder| in_body(it) || headers.iter().any(|(_, all)| all.contains(&Piece::Value(*it)));

        let unsent = values(&format.signed.pieces).filter(|it| *it != Body && !is_sent(it));
        let (settings, unknowable): (Vec<_>, Vec<_>) =
            unsent.partition(|it| matches!(it, Url | TeamId | TeamExternalId));
        let [settings, unknowable] =
            [settings, unknowable].map(|all| Vec::from_iter(all.into_iter().map(<&str>::from)));
        let ids = [Id, DeliveryId, DedupeKey].into_iter().filter(is_sent);
        let id = ids.min_by_key(|it| !in_body(it) && !format.signed.has(*it));
        let times =
            [(Timestamp, 1), (TimestampMs, 1000)].into_iter().filter(|(it, _)| format.signed.has(*it));
        let times = Vec::from_iter(times.map(|(it, per_second)| (<&str>::from(it), per_second)));

        let is_needed = |it: &Placeholder| format.signed.has(*it) || *it == Signatures || Some(*it) == id;
        let body = paths.iter().filter(|(it, _)| is_needed(it));
        let body = body.map(|(it, path)| [&[<&str>::from(it).to_owned()], &path[..]].concat());
        let headers =
            headers.iter().filter(|(_, all)| values(all).any(|it| is_needed(&it))).map(|(name, pieces)| {
                let holds = Vec::from_iter(values(pieces).map(<&str>::from));
                json!({"name": name.to_lowercase(), "pattern": pattern(pieces), "holds": holds})
            });
        let (definition, id) = (&format.definition, id.map(<&str>::from));
        let json = json!({
            "algorithm": json!(definition.algorithm).as_str().map(|name| name.replace("hmac-", "")),
            "key": definition.key,
            "encoding": definition.encoding,
            "signed": definition.signed,
            "headers": Vec::from_iter(headers),
            "body": Vec::from_iter(body),
            "settings": settings,
            "times": times,
            "id": id.unwrap_or_default(),
        });
        Self { json, settings, unknowable, signs_time: !times.is_empty(), id }
    }

    pub fn receivers(&self) -> [Receiver; 2] {
        let fields = self.json.as_object().into_iter().flatten();
        let fields: String = fields.map(|(name, value)| format!("    \"{name}\": {value},\n")).collect();
        let filled = format!(" = {{\n{fields}}}");
        [
            ("node", "Node.js", "receiver.mjs", include_str!("../snippets/own_format.mjs")),
            ("python", "Python", "receiver.py", include_str!("../snippets/own_format.py")),
        ]
        .map(|(key, language, file, source)| Receiver {
            key,
            language,
            file,
            source: source.replacen(BLANK, &filled, 1),
        })
    }
}

fn values(pieces: &[Piece]) -> impl Iterator<Item = Placeholder> {
    pieces
        .iter()
        .filter_map(|piece| if let Piece::Value(placeholder) = piece { Some(*placeholder) } else { None })
}

/// A regular expression for a header, with a group for each placeholder.
fn pattern(pieces: &[Piece]) -> String {
    use Placeholder::*;
    let escaped = |c: char| if r"\^$.|?*+()[]{}".contains(c) { format!(r"\{c}") } else { c.into() };
    let part = |piece: &Piece| match piece {
        Piece::Text(text) => text.chars().map(escaped).collect(),
        Piece::Value(Timestamp | CreatedUnix) => "([0-9]{1,10})".into(),
        Piece::Value(TimestampMs) => "([0-9]{1,13})".into(),
        Piece::Value(Id | DeliveryId | TeamId) if pieces.len() > 1 => "((?:test_)?[0-9A-Za-z]{22})".into(),
        Piece::Value(CreatedAt | OccurredAt) => "([0-9]{4}-[0-9T:.-]+Z)".into(),
        Piece::Value(Test) => "(true|false)".into(),
        _ => "(.*)".to_owned(),
    };
    pieces.iter().map(part).collect()
}
