//! What attempts mean for their destinations, and for the operator.
use super::locks::Locked;
use crate::model::alert::{AlertKind, QUIET};
use crate::model::attempt::Signal;
use crate::model::audit::{Actor, AuditEntry, Snapshot, Subject};
use crate::model::destination::Destination;
use crate::model::id::{DestinationId, TeamId};
use crate::model::standing::Standing;
use crate::model::time::Time;
use crate::store::db::{Tx, params};
use crate::store::tenancy::alerts;
use crate::store::{Result, Store};
use serde_json::json;
use std::collections::BTreeMap;

/// Empty when all went as it has been going, which is nearly always.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Effects {
    /// Which of the destination's URLs was tried. What an earlier one did says nothing about it.
    pub url_number: u32,
    pub recovered: bool,
    pub started_failing: bool,
    /// Something other than a notice failed, and its team may not have heard of this trouble yet.
    pub concerns_team: bool,
    pub held_until: Option<Time>,
    /// Why Outhook disables it.
    pub disabled: Option<&'static str>,
    pub standing: Option<Standing>,
    /// Noted now and then for a failing or paced destination, to tell its own backlog from Outhook's delay.
    pub tried_at: Option<Time>,
}

impl Effects {
    pub fn of_signal(signal: Signal, from: &Destination, now: Time) -> Self {
        Self {
            url_number: from.url_number,
            held_until: if let Signal::Hold(hold) = signal { Some(now.after_at_least(hold)) } else { None },
            disabled: (signal == Signal::Dead).then_some(Signal::DEAD),
            ..Self::default()
        }
    }

    pub fn is_empty(&self) -> bool {
        *self == Self { url_number: self.url_number, ..Self::default() }
    }

    /// Until when nothing more may be sent.
    pub fn stops_until(&self) -> Option<Time> {
        self.disabled.map(|_| Time::MAX).or(self.held_until)
    }

    /// Both are of one URL.
    pub fn followed_by(self, later: Self) -> Self {
        Self {
            url_number: self.url_number,
            recovered: self.recovered || later.recovered,
            started_failing: later.started_failing || (self.started_failing && !later.recovered),
            concerns_team: later.concerns_team
                || (self.concerns_team && (!later.recovered || self.disabled.is_some())),
            held_until: self.held_until.max(later.held_until),
            disabled: self.disabled.or(later.disabled),
            standing: later.standing.or(self.standing),
            tried_at: self.tried_at.max(later.tried_at),
        }
    }
}

impl Store {
    /// For an attempt that belongs to no delivery.
    pub async fn apply_effects(&self, to: &Destination, effects: Effects, now: Time) -> Result<()> {
        let mut tx = self.db.begin().await?;
        let locked = tx.lock_destinations([to.id], []).await?;
        tx.apply_effects(&[(to.team_id, to.id, effects)], &locked, now).await?;
        self.commit_edit(tx, to.team_id).await
    }
}

impl Tx {
    pub(super) async fn apply_effects(
        &mut self,
        all: &[(TeamId, DestinationId, Effects)],
        locked: &Locked,
        now: Time,
    ) -> Result<()> {
        let (mut changes, mut alerts, mut concerns) = (Vec::new(), Vec::new(), Vec::new());
        for &(team, id, effects) in all {
            if locked.url_number(id).is_some_and(|present| present != effects.url_number) {
                continue;
            }
            concerns.extend(effects.concerns_team.then(|| params![id, now]));
            if (Effects { concerns_team: false, ..effects }).is_empty() {
                continue;
            }
            let Effects { recovered, started_failing, held_until, disabled, standing, tried_at, .. } =
                effects;
            if let Some(reason) = disabled {
                self.audit_disabling(team, id, reason, now).await?;
            }
            let failing_since = started_failing.then_some(now);
            changes.push(params![id, recovered, failing_since, held_until, disabled, standing, tried_at]);
            let kinds = [
                (AlertKind::Failing, recovered || started_failing),
                (AlertKind::Disabled, disabled.is_some()),
            ];
            alerts.extend(
                kinds
                    .into_iter()
                    .filter(|(_, arose)| *arose)
                    .map(|(kind, _)| params![id, kind, team, 1, now]),
            );
        }
        self.execute_each(alerts::NOTE, alerts).await?;
        self.execute_each(alerts::CONCERN_TEAM, concerns).await?;
        // A test brings no standing, but after one that succeeded the URL is no longer untried.
        let change = "UPDATE outhook.destinations SET
                failing_since = CASE WHEN $2 THEN $3 ELSE coalesce(failing_since, $3) END,
                held_until = CASE WHEN $4 > coalesce(held_until, 0) THEN $4 ELSE held_until END,
                disabled_reason = CASE WHEN disabled THEN disabled_reason ELSE coalesce($5, disabled_reason) END,
                disabled = disabled OR $5 IS NOT NULL,
                standing = coalesce($6, standing, CASE WHEN $2 THEN 'unproven' END),
                tried_at = coalesce($7, tried_at), version = version + 1
            WHERE id = $1";
        self.execute_each(change, changes).await.map(drop)
    }

    /// Records nothing for one that is disabled already.
    async fn audit_disabling(
        &mut self,
        team: TeamId,
        id: DestinationId,
        reason: &str,
        now: Time,
    ) -> Result<()> {
        let enabled = "SELECT name FROM outhook.destinations WHERE id = $1 AND NOT disabled";
        let Some(name) = self.optional::<String>(enabled, params![id]).await? else { return Ok(()) };
        let [before, after] = [None, Some(reason)].map(|reason| {
            let shown = json!({"disabled": reason.is_some(), "disabled_reason": reason});
            Some(Snapshot::new("webhook", Subject::new(Some(team), id, &name), shown))
        });
        self.audit(AuditEntry::of_change(&Actor::SYSTEM, before, after, now)).await
    }

    /// Takes the destination and the failure of each delivery whose event does not match its schema.
    pub(super) async fn note_mismatches(
        &mut self,
        each: Vec<((TeamId, DestinationId), &str)>,
        now: Time,
    ) -> Result<()> {
        let mut counts = BTreeMap::<_, usize>::new();
        each.into_iter().for_each(|mismatch| *counts.entry(mismatch).or_default() += 1);
        let notes = counts
            .into_iter()
            .map(|(((team, id), why), count)| params![id, why, team, count, now, now - QUIET]);
        self.execute_each(alerts::NOTE_MISMATCH, notes.collect()).await.map(drop)
    }

    /// Takes the destination of each delivery that was given up.
    pub(super) async fn note_given_up(
        &mut self,
        each: impl Iterator<Item = (TeamId, DestinationId)>,
        now: Time,
    ) -> Result<()> {
        let mut counts = BTreeMap::<_, usize>::new();
        each.for_each(|destination| *counts.entry(destination).or_default() += 1);
        let notes =
            counts.into_iter().map(|((team, id), count)| params![id, AlertKind::Failed, team, count, now]);
        self.execute_each(alerts::NOTE, notes.collect()).await.map(drop)
    }
}
