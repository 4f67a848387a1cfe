//! The audit log: who changed what, and from what to what.
mod snapshot;

pub use snapshot::{Audited, Snapshot};

use super::id::{AuditId, TeamId};
use super::time::Time;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use std::borrow::Cow;
use std::collections::BTreeMap;
use strum::{EnumString, IntoStaticStr};
use utoipa::{IntoParams, ToSchema};

/// A customer, one of the staff, a key, a command run on the database itself, or Outhook of its own accord.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, ToSchema, EnumString, IntoStaticStr)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum ActorKind {
    Account,
    Staff,
    Key,
    Command,
    System,
}

/// Who makes a change.
#[derive(Clone, Debug)]
pub struct Actor {
    kind: ActorKind,
    name: Cow<'static, str>,
}

impl Actor {
    pub const COMMAND: Self = Self { kind: ActorKind::Command, name: Cow::Borrowed("command line") };
    pub const SYSTEM: Self = Self { kind: ActorKind::System, name: Cow::Borrowed("system") };

    pub fn new(kind: ActorKind, name: impl Into<Cow<'static, str>>) -> Self {
        Self { kind, name: name.into() }
    }
}

/// What an entry is about. The default is the whole installation.
#[derive(Clone, Debug, Default)]
pub struct Subject {
    /// The team whose owner may read the entry, and with which it is erased.
    pub team_id: Option<TeamId>,
    pub id: Option<String>,
    pub name: Option<String>,
}

impl Subject {
    pub fn new(team_id: Option<TeamId>, id: impl ToString, name: &str) -> Self {
        Self { team_id, id: Some(id.to_string()), name: Some(name.into()) }
    }

    pub fn team(id: TeamId) -> Self {
        Self { team_id: Some(id), id: Some(id.to_string()), name: None }
    }
}

/// Null stands for unset, and `[hidden]` for a credential.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[schema(as = AuditChange)]
pub struct Change {
    pub from: Value,
    pub to: Value,
}

/// One change, or one bulk action.
#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct AuditEntry {
    pub id: AuditId,
    /// Null for what belongs to no team
    #[schema(required)]
    pub team_id: Option<TeamId>,
    /// A person's email or a key's name, as it was then
    pub actor: String,
    pub actor_kind: ActorKind,
    #[schema(example = "webhook.updated")]
    pub action: String,
    /// The ID of what was changed; null for the whole installation
    #[schema(required)]
    pub target: Option<String>,
    /// What it was called then
    #[schema(required)]
    pub target_name: Option<String>,
    pub created_at: Time,
    /// Each field that changed
    pub changes: BTreeMap<String, Change>,
    /// What a bulk action asked for, and the `count` of what it changed, or the `currency` of a plan or a budget.
    /// Left out of other entries
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub details: BTreeMap<String, Value>,
}

impl AuditEntry {
    pub fn new(actor: &Actor, action: String, subject: Subject, now: Time) -> Self {
        Self {
            id: AuditId::in_sequence(now),
            team_id: subject.team_id,
            actor: actor.name.to_string(),
            actor_kind: actor.kind,
            action,
            target: subject.id,
            target_name: subject.name,
            created_at: now,
            changes: BTreeMap::new(),
            details: BTreeMap::new(),
        }
    }

    /// A creation has no `before` and a deletion no `after`. None if nothing changed.
    pub fn of_change(
        actor: &Actor,
        before: Option<Snapshot>,
        after: Option<Snapshot>,
        now: Time,
    ) -> Option<Self> {
        let changes = Snapshot::compare(before.as_ref(), after.as_ref());
        let (verb, latest) = match (before, after) {
            (None, after) => ("created", after?),
            (Some(before), None) => ("deleted", before),
            (Some(_), Some(_)) if changes.is_empty() => return None,
            (Some(_), Some(after)) => ("updated", after),
        };
        Some(Self { changes, ..Self::new(actor, format!("{}.{verb}", latest.noun), latest.subject, now) })
    }

    /// A bulk action that has changed nothing yet. `request` is a JSON object of what was asked for.
    pub fn of_bulk(actor: &Actor, action: &str, subject: Subject, request: Value, now: Time) -> Self {
        let details = fields(request).filter(|(_, value)| !value.is_null()).collect();
        Self { details, ..Self::new(actor, action.into(), subject, now) }
    }

    /// The same entry, for a bulk action that has changed `count` things more. None if that is nothing.
    pub fn counting(&self, count: u64) -> Option<Self> {
        let mut entry = (count > 0).then(|| self.clone())?;
        let before = entry.details.get("count").and_then(Value::as_u64).unwrap_or(0);
        entry.details.insert("count".into(), (before + count).into());
        Some(entry)
    }
}

fn fields(object: Value) -> impl Iterator<Item = (String, Value)> {
    if let Value::Object(fields) = object { fields } else { Default::default() }.into_iter()
}

#[derive(Clone, Debug, Default, Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct AuditFilter {
    /// Exactly this email, or this key's name
    pub actor: Option<String>,
    /// Exactly this action, such as `webhook.updated`
    pub action: Option<String>,
    /// The ID of what was changed
    pub target: Option<String>,
    /// Made at or after this time
    pub since: Option<Time>,
    /// Made before this time
    pub until: Option<Time>,
    /// As a person asks: `actor`, and a `target` that is no ID, are parts of names in any letter case.
    #[serde(skip)]
    pub is_search: bool,
}
