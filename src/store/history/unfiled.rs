//! Deliveries that exist only as recipients of an entry in the inbox.
use super::search::{Search, of_event};
use crate::model::delivery::DeliveryStatus;
use crate::model::history::HistoryQuery;
use crate::model::id::{EventId, TeamId};
use crate::model::time::Time;
use crate::store::db::Tx;
use crate::store::inbox::Entry;
use crate::store::listing::Conditions;
use crate::store::queue::Pending;
use crate::store::{Result, TeamKey};

/// What an entry of the inbox must pass as `listed`.
pub(super) fn matching(tx: &Tx, team: TeamId, query: &HistoryQuery) -> Conditions {
    Conditions::default()
        .and("team_key =", TeamKey::of(team))
        .and("recipients LIKE", query.destination.map_or("_%".into(), |id| format!("%{id}%")))
        .and_some("event_id =", query.event)
        .labelled(tx, query, |column| of_event("listed.event_id", column))
}

impl Tx {
    /// In no order: those of the cursor's millisecond, and at least `count` beyond it.
    pub(super) async fn unfiled(
        &mut self,
        team: TeamId,
        query: &HistoryQuery,
        ascending: bool,
        cursor: Option<Time>,
        count: usize,
    ) -> Result<Vec<Pending>> {
        if query.failed_since.is_some()
            || query.status.is_some_and(|status| status != DeliveryStatus::Pending)
        {
            return Ok(Vec::new());
        }
        // An entry may name a thousand recipients, of which only one matters.
        let recipients = query.destination.map_or("recipients".into(), |id| format!("'{id}'"));
        let select = format!(
            "SELECT {} FROM outhook.inbox AS listed",
            Entry::COLUMNS.replace("recipients", &recipients)
        );
        let select = matching(self, team, query).walk(&select, "event_id", ascending);
        let created_at = |entry: &Entry| entry.event_id.map_or(Time::EPOCH, EventId::created_at);
        let search = Search { team, ascending, select, table: "inbox", subjects: Vec::new(), created_at };
        let entries = search.whole_milliseconds(self, query.created(), cursor, count).await?;
        Ok(entries.iter().flat_map(Entry::deliveries).collect())
    }
}
