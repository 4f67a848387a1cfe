//! What the audit log sees of a thing at one moment. An entry is the difference between two such views.
use super::{Change, Subject, fields};
use crate::model::catalogue::EventType;
use crate::model::credential::MASK;
use crate::model::suspension::Suspension;
use crate::model::team::{Account, Member, Team};
use crate::model::token::{AccessToken, Key};
use crate::model::version::Version;
use serde_json::value::RawValue;
use serde_json::{Value, json};
use std::collections::BTreeMap;

/// It may hold credentials, so it has no `Debug`.
pub struct Snapshot {
    /// The first word of the action.
    pub(super) noun: &'static str,
    pub subject: Subject,
    shown: BTreeMap<String, Value>,
    hidden: BTreeMap<String, Value>,
}

impl Snapshot {
    /// `shown` is a JSON object of the fields whose values go into the log.
    pub fn new(noun: &'static str, subject: Subject, shown: Value) -> Self {
        Self { noun, subject, shown: fields(shown).collect(), hidden: BTreeMap::new() }
    }

    /// Adds a JSON object of fields that are compared and never written. A change to one appears with the value
    /// that is shown under the same name, if there is one.
    pub fn hiding(mut self, hidden: Value) -> Self {
        self.hidden.extend(fields(hidden).filter(|(_, value)| !value.is_null()));
        self
    }

    pub fn compare(before: Option<&Self>, after: Option<&Self>) -> BTreeMap<String, Change> {
        let sides = || before.into_iter().chain(after);
        let differs = |name: &&String| match (before, after) {
            (Some(old), Some(new)) => {
                (old.shown.get(*name), old.hidden.get(*name)) != (new.shown.get(*name), new.hidden.get(*name))
            }
            _ => sides().any(|side| !matches!(side.value(name), Value::Null | Value::Bool(false))),
        };
        let change = |name: &String| {
            let [from, to] = [before, after].map(|side| side.map_or(Value::Null, |side| side.value(name)));
            (name.clone(), Change { from, to })
        };
        sides()
            .flat_map(|side| side.shown.keys().chain(side.hidden.keys()))
            .filter(differs)
            .map(change)
            .collect()
    }

    /// `digest` has to be keyed, or a credential could be found by trying guesses against it.
    pub fn version(&self, digest: impl Fn(&[u8]) -> String) -> Version {
        let part = |name: &String| {
            // With the ID in it, two things that share a credential do not show it.
            let setting = json!([self.subject.id, name, self.shown.get(name), self.hidden.get(name)]);
            (name.clone(), digest(setting.to_string().as_bytes()))
        };
        Version(self.shown.keys().chain(self.hidden.keys()).map(part).collect())
    }

    fn value(&self, name: &str) -> Value {
        self.shown.get(name).cloned().unwrap_or_else(|| self.hidden.get(name).map(|_| MASK).into())
    }
}

pub trait Audited {
    fn snapshot(&self) -> Snapshot;

    /// Whether a change from one to the other would leave no entry.
    fn is_like(&self, other: &Self) -> bool {
        Snapshot::compare(Some(&self.snapshot()), Some(&other.snapshot())).is_empty()
    }
}

impl Audited for Team {
    fn snapshot(&self) -> Snapshot {
        let shown = json!({
            "name": self.name,
            "external_id": self.external_id,
            "metadata": self.metadata,
            "retain_for": self.retain_for,
            "max_destinations": self.max_destinations,
        });
        Snapshot::new("team", Subject::new(Some(self.id), self.id, &self.name), shown)
    }
}

impl Audited for Account {
    fn snapshot(&self) -> Snapshot {
        let shown = json!({"email": self.email, "verified": self.verified});
        Snapshot::new("account", Subject::new(None, self.id, &self.email), shown)
    }
}

impl Audited for Member {
    fn snapshot(&self) -> Snapshot {
        let subject = Subject::new(Some(self.team_id), self.account_id, &self.email);
        Snapshot::new("member", subject, json!({"role": self.role}))
    }
}

impl Audited for Key {
    fn snapshot(&self) -> Snapshot {
        let shown = json!({"name": self.name, "scope": self.scope, "expires_at": self.expires_at});
        Snapshot::new("key", Subject::new(None, self.id, &self.name), shown)
    }
}

impl Audited for AccessToken {
    fn snapshot(&self) -> Snapshot {
        let shown = json!({"name": self.name, "account_id": self.account_id, "expires_at": self.expires_at});
        Snapshot::new("token", Subject::new(None, self.id, &self.name), shown)
    }
}

/// An example or a schema can be large, so only its size is written.
impl Audited for EventType {
    fn snapshot(&self) -> Snapshot {
        let [example, schema] = [&self.example, &self.schema].map(|json| json.as_deref().map(RawValue::get));
        let size = |json: Option<&str>| json.map(|json| format!("[{} bytes]", json.len()));
        let shown = json!({
            "description": self.description,
            "archived": self.archived,
            "enforce": self.enforce,
            "example": size(example),
            "schema": size(schema),
        });
        let subject = Subject { id: Some(self.name.clone()), ..Subject::default() };
        Snapshot::new("event_type", subject, shown).hiding(json!({"example": example, "schema": schema}))
    }
}

impl Audited for Suspension {
    fn snapshot(&self) -> Snapshot {
        let subject = self.team_id.map(Subject::team).unwrap_or_default();
        let shown = match self.restored {
            Some(restored) => json!({"restored": true, "data_as_of": restored.data_as_of}),
            None => json!({"until": self.until}),
        };
        Snapshot::new("suspension", subject, shown)
    }
}
