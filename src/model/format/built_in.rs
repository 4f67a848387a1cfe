//! The three formats that come with Outhook, and what a template cannot say of them.
use super::{
    Definition, Encoding, Format, FormatName, KeyPairScheme, KeySpelling, Piece, Quirks, STANDARD_HEADERS,
};
use crate::model::retry::RetryPolicy;
use std::sync::LazyLock;

const SVIX_HEADERS: [&str; 3] = ["svix-id", "svix-timestamp", "svix-signature"];
const STANDARD_VALUES: [&str; 3] = ["${id}", "${timestamp}", "${signatures}"];
const DATA: &str = r#","data":"#;

impl Format {
    /// Format `nn` has its default prefix here, which counts only for the names of its headers.
    pub fn built_in(name: FormatName) -> Option<&'static Self> {
        static ALL: LazyLock<[Format; 3]> = LazyLock::new(|| [standard(), Format::nn("NN"), svix()]);
        FormatName::BUILT_IN.iter().position(|other| *other == name).map(|index| &ALL[index])
    }

    pub fn standard() -> &'static Self {
        Self::built_in(FormatName::STANDARD).expect("it is built in")
    }

    /// With the operator's prefix.
    pub fn nn(prefix: &str) -> Self {
        let definition = Definition {
            body: r#"{"event":${type},"occurred_at":${occurred_at},"data":${data}}"#.into(),
            signed: "${timestamp}.${body}".into(),
            signature: "sha256=${digest}".into(),
            ..Definition::default()
        };
        let names = ["Event", "Delivery-Id", "Timestamp", "Signature"].map(|name| format!("{prefix}-{name}"));
        let values = ["${type}", "del_${delivery_id}", "${timestamp}", "${signatures}"];
        let quirks = Quirks {
            body_marks_tests: true,
            marks_tests_after_scripts: true,
            retry: Some(RetryPolicy::Stepped),
            ..Quirks::default()
        };
        assemble(definition, names.iter().map(String::as_str).zip(values), quirks)
    }
}

fn standard_webhooks() -> Definition {
    Definition {
        signed: "${id}.${timestamp}.${body}".into(),
        key: KeySpelling::Base64,
        encoding: Encoding::Base64,
        signature: "v1,${digest}".into(),
        separator: Some(" ".into()),
        ..Definition::default()
    }
}

fn standard() -> Format {
    let body = r#"{"id":${id},"type":${type},"timestamp":${created_at},"team_id":${team_id},"data":${data}}"#;
    let quirks = Quirks {
        body_marks_tests: true,
        needs_whsec: true,
        key_pairs: Some(KeyPairScheme::V2a),
        ..Quirks::default()
    };
    let definition = Definition { body: body.into(), ..standard_webhooks() };
    assemble(definition, STANDARD_HEADERS.into_iter().zip(STANDARD_VALUES), quirks)
}

fn svix() -> Format {
    let quirks = Quirks {
        needs_whsec: true,
        key_pairs: Some(KeyPairScheme::V1a),
        sends_raw_bodies: true,
        reveals_credentials: true,
        ..Quirks::default()
    };
    let names = STANDARD_HEADERS.into_iter().chain(SVIX_HEADERS);
    assemble(standard_webhooks(), names.zip(STANDARD_VALUES.into_iter().cycle()), quirks)
}

/// The headers keep the order given here, and their names are not held to the rules for the operator's.
fn assemble<'a>(
    definition: Definition,
    headers: impl Iterator<Item = (&'a str, &'a str)>,
    quirks: Quirks,
) -> Format {
    let (names, values): (Vec<String>, Vec<String>) =
        headers.map(|(name, value)| (name.into(), value.into())).unzip();
    let numbered =
        values.iter().enumerate().map(|(index, value)| (index.to_string(), value.clone())).collect();
    let mut format =
        Definition { headers: numbered, ..definition }.compile().expect("a built-in format is sound");
    format.headers.iter_mut().zip(&names).for_each(|((number, _), name)| number.clone_from(name));
    format.definition.headers = names.into_iter().zip(values).collect();
    if let Some(data) = format.body.pieces.iter().position(|piece| *piece == Piece::Text(DATA.into())) {
        format.body.pieces.insert(data, Piece::TestMark);
    }
    Format { quirks, ..format }
}
