//! A destination as the audit log sees it. Its options are shown, as in the API. Whatever else its row holds is
//! hidden, so a new field is covered as soon as it is stored, and a new credential cannot leak.
use super::destination_row::{plain_fields, sealed_fields};
use crate::model::audit::{Audited, Snapshot, Subject};
use crate::model::destination::Destination;
use crate::model::options::with_options;
use crate::store::db::Value;
use serde_json::{Map, json};

/// Outhook's own notes, which an edit may reset, and what is shown under another name.
const NOT_AUDITED: [&str; 8] = [
    "target_name",
    "was_spend_webhook",
    "has_imported_secret",
    "url_number",
    "created_at",
    "updated_at",
    "held_until",
    "failing_since",
];

macro_rules! shown {
    ($($(#[$doc:meta])* $option:ident: $type:ty [$($schema:tt)*],)*) => {
        fn shown(destination: &Destination) -> serde_json::Value {
            let headers = Vec::from_iter(destination.headers.keys());
            let fields = [
                ("kind", json!(destination.kind())),
                ("name", json!(destination.name)),
                ("url", json!(destination.target.concealed())),
                ("target", json!(destination.target_name)),
                ("headers", json!((!headers.is_empty()).then_some(headers))),
                ("disabled_reason", json!(destination.disabled_reason)),
                ("disabled_through", json!(destination.disabled_through)),
                $((stringify!($option), json!(destination.$option)),)*
            ];
            fields.into_iter().collect()
        }
    };
}
with_options!(shown);

impl Audited for Destination {
    fn snapshot(&self) -> Snapshot {
        let is_set = |value: &Value| {
            !matches!(
                value,
                Value::Bool(None | Some(false)) | Value::Int(None) | Value::Text(None) | Value::Bytes(None)
            )
        };
        let columns: Map<_, _> = plain_fields(self)
            .filter(|(name, value)| !NOT_AUDITED.contains(name) && is_set(value))
            .map(|(name, value)| (name.trim_end_matches("_hash").to_owned(), json!(format!("{value:?}"))))
            .collect();
        Snapshot::new("webhook", Subject::new(Some(self.team_id), self.id, &self.name), shown(self))
            .hiding(columns.into())
            .hiding(sealed_fields(self))
    }
}
