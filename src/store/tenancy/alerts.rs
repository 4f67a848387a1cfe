//! Alerts for the operator and notices for teams, kept in the table `troubles` as one row for each destination and kind.
use super::destination_row::{COLUMNS, Sealed};
use crate::model::alert::{AlertDetails, AlertKind, Case, Next, Report};
use crate::model::destination::Destination;
use crate::model::event::NewEvent;
use crate::model::id::{DestinationId, TeamId};
use crate::model::time::Time;
use crate::store::db::{Readable, Tx, Value, from_row, params, text_enums};
use crate::store::{Result, Store};
use std::collections::{BTreeSet, HashMap};
use std::time::Duration;

text_enums!(AlertKind);

/// Takes the destination, the kind, the team, how many times it happened, and the time.
/// A failing alert destination must not raise alerts about itself, and a destination is disabled only once.
pub(in crate::store) const NOTE: &str =
    "INSERT INTO outhook.troubles AS old (destination_id, kind, team_id, unreported, review_at)
    SELECT $1, $2, $3, $4, $5 WHERE $3 != '0000000000000000000000'
        AND ($2 != 'disabled' OR NOT (SELECT disabled FROM outhook.destinations WHERE id = $1))
    ON CONFLICT (destination_id, kind) DO UPDATE
    SET unreported = old.unreported + excluded.unreported, review_at = excluded.review_at";

/// As [`NOTE`], with the failure in place of the kind, and then the start of the quiet time. One fault of the
/// application's may fail the deliveries of every team, so the operator hears of only three destinations that it hits.
pub(in crate::store) const NOTE_MISMATCH: &str =
    "INSERT INTO outhook.troubles AS old (destination_id, kind, team_id, unreported, review_at, mismatch, mismatched_at)
    SELECT $1, 'failed', $3, $4, $5, $2, $5 WHERE (
        SELECT 1 FROM outhook.troubles WHERE mismatch = $2 AND mismatched_at > $6 AND destination_id != $1 LIMIT 1 OFFSET 2
    ) IS NULL
    ON CONFLICT (destination_id, kind) DO UPDATE
    SET unreported = old.unreported + excluded.unreported, review_at = $5, mismatch = $2, mismatched_at = $5";

/// Takes the destination and the time. It follows [`NOTE`], when what failed was no notice.
pub(in crate::store) const CONCERN_TEAM: &str =
    "UPDATE outhook.troubles SET concerns_team = TRUE, review_at = $2
    WHERE destination_id = $1 AND kind != 'failed' AND NOT concerns_team";

/// Takes a failing destination that is being enabled. One that was reported stays so, until its recovery is.
pub(super) const FORGET_UNREPORTED_FAILURES: &str = "UPDATE outhook.destinations SET failing_since = NULL
    WHERE id = $1 AND (SELECT reported_at FROM outhook.troubles WHERE destination_id = $1 AND kind = 'failing') IS NULL";

impl Store {
    /// Reviews up to `limit` cases and returns how many. `tell` makes each report's event, which commits with it.
    pub async fn review_alerts(
        &self,
        limit: usize,
        failing_after: Duration,
        now: Time,
        tell: impl Fn(&AlertDetails, &Report) -> NewEvent,
    ) -> Result<usize> {
        let due = "SELECT destination_id, kind FROM outhook.troubles
            WHERE review_at <= $1 ORDER BY review_at LIMIT $2";
        if self.db.optional::<DestinationId>(due, params![now, 1]).await?.is_none() {
            return Ok(0);
        }
        let mut tx = self.db.begin().await?;
        let due: Vec<(DestinationId, AlertKind)> =
            tx.all(&format!("{due} FOR UPDATE SKIP LOCKED"), params![now, limit]).await?;
        let cases = format!(
            "SELECT team.id, team.name, team.external_id, d.id, d.name, d.external_id,
                 CASE WHEN t.mismatched_at > coalesce(t.reported_at, 0) THEN t.mismatch
                     ELSE (SELECT error FROM outhook.latest_attempts WHERE destination_id = d.id) END, d.channels,
                 t.kind, t.unreported, t.reported_at, d.failing_since, d.disabled, d.disabled_reason,
                 t.concerns_team, t.team_was_told, d.*
             FROM outhook.troubles AS t JOIN outhook.teams AS team ON team.id = t.team_id
             JOIN (SELECT {COLUMNS} FROM outhook.destinations) AS d ON d.id = t.destination_id
             WHERE t.destination_id = ANY($1)"
        );
        let with_url = |(details, case, Readable(sealed)): (_, Case, Readable<Sealed>)| {
            let destination = sealed.and_then(|sealed| sealed.open(&self.vault)).ok();
            (AlertDetails { webhook_url: destination.and_then(|it| it.target.concealed()), ..details }, case)
        };
        let ids = Value::texts(due.iter().map(|(id, _)| *id));
        let cases: Vec<_> = tx.all(&cases, vec![ids]).await?.into_iter().map(with_url).collect();

        let (mut events, mut closed, mut kept) = (Vec::new(), Vec::new(), Vec::new());
        let mut notices = Vec::new();
        for &(id, kind) in &due {
            // A deleted destination raises no alert.
            let case = cases.iter().find(|(details, case)| (details.webhook_id, case.kind) == (id, kind));
            let (report, next) =
                case.map_or((None, Next::Close), |(_, case)| case.review(failing_after, now));
            let notice = case.and_then(|(details, case)| {
                Some((details.team_id, details.label(tell(details, &case.notice(report.as_ref())?))))
            });
            let event = case.zip(report).map(|((details, _), report)| tell(details, &report));
            let reported_at = event.is_some().then_some(now);
            match next {
                Next::Close => closed.push(params![id, kind]),
                Next::ReviewAt(time) => kept.push(params![id, kind, time, reported_at, notice.is_some()]),
                Next::Rest => kept.push(params![id, kind, None::<Time>, reported_at, notice.is_some()]),
            }
            notices.extend(notice);
            events.extend(event.map(|event| (TeamId::OPERATOR, event)));
        }
        tx.execute_each("DELETE FROM outhook.troubles WHERE destination_id = $1 AND kind = $2", closed)
            .await?;
        let keep = "UPDATE outhook.troubles SET review_at = $3, reported_at = coalesce($4, reported_at),
                unreported = CASE WHEN $4 IS NULL THEN unreported ELSE 0 END, team_was_told = team_was_told OR $5
            WHERE destination_id = $1 AND kind = $2";
        tx.execute_each(keep, kept).await?;
        tx.publish(&self.vault, events, now).await?;
        self.tell_teams(&mut tx, notices, now).await?;
        tx.commit().await.map(|()| due.len())
    }

    /// A notice that nobody would get is not stored.
    async fn tell_teams(&self, tx: &mut Tx, notices: Vec<(TeamId, NewEvent)>, now: Time) -> Result<()> {
        if notices.is_empty() {
            return Ok(());
        }
        let listening = format!(
            "SELECT {COLUMNS} FROM outhook.destinations
             WHERE team_id = ANY($1) AND disabled_through IS NULL AND event_types LIKE '%hook.destination.%'"
        );
        let teams = Value::texts(BTreeSet::from_iter(notices.iter().map(|(team, _)| *team)));
        let mut listeners = HashMap::<TeamId, Vec<Destination>>::new();
        for Readable(sealed) in tx.all::<Readable<Sealed>>(&listening, vec![teams]).await? {
            if let Ok(listener) = sealed.and_then(|sealed| sealed.open(&self.vault)) {
                listeners.entry(listener.team_id).or_default().push(listener);
            }
        }
        let address = |(team, notice): (TeamId, NewEvent)| {
            let [channels, tags] = [&notice.labels.channels, &notice.labels.tags]
                .map(|names| names.as_deref().unwrap_or_default());
            let hears = |it: &&Destination| {
                it.wants(&notice.event_type, channels) && !it.is_spared(&notice.event_type, tags)
            };
            let only = Vec::from_iter(listeners.get(&team)?.iter().filter(hears).map(|it| it.id));
            (!only.is_empty()).then_some((team, notice, only))
        };
        tx.publish_to(&self.vault, notices.into_iter().filter_map(address).collect(), now).await
    }
}

impl AlertDetails {
    /// A notice is in its subject's channels, so that a destination of one channel hears of no other's trouble.
    fn label(&self, mut notice: NewEvent) -> NewEvent {
        notice.labels.channels = self.channels.clone();
        notice.labels.tags = Some(vec![self.webhook_id.to_string()]);
        notice
    }
}

from_row!(AlertDetails {
    team_id, team_name, external_id, webhook_id, webhook_name, webhook_external_id, last_error, channels;
    webhook_url: None
});

from_row!(Case {
    kind,
    unreported,
    reported_at,
    failing_since,
    disabled,
    disabled_reason,
    concerns_team,
    team_was_told
});
