//! What outcomes mean for their destinations, and for the operator.
use super::record::{Fate, Outcome, Writes};
use crate::model::destination::Destination;
use crate::model::id::{DestinationId, TeamId};
use crate::model::time::Time;
use crate::model::trouble::Trouble;
use crate::store::db::params;
use crate::store::{Result, Store, troubles};
use std::collections::BTreeMap;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Effects {
    pub recovered: bool,
    pub started_failing: bool,
    pub held_until: Option<Time>,
    /// Why Outhook disables it.
    pub disabled: Option<&'static str>,
}

impl Effects {
    fn followed_by(self, later: Self) -> Self {
        Self {
            recovered: self.recovered || later.recovered,
            started_failing: later.started_failing || (self.started_failing && !later.recovered),
            held_until: self.held_until.max(later.held_until),
            disabled: self.disabled.or(later.disabled),
        }
    }
}

/// Empty when all went as it has been going, which is nearly always.
pub fn writes(outcomes: &[Outcome], now: Time) -> Writes {
    let mut by_destination = BTreeMap::<(DestinationId, TeamId), (Effects, usize)>::new();
    for Outcome { due, fate, effects, .. } in outcomes {
        let gave_up = matches!(fate, Fate::Failed(_));
        if gave_up || *effects != Effects::default() {
            let (so_far, given_up) = by_destination.entry((due.destination, due.team)).or_default();
            (*so_far, *given_up) = (so_far.followed_by(*effects), *given_up + usize::from(gave_up));
        }
    }
    writes_for(by_destination, now)
}

impl Store {
    /// For an attempt that belongs to no delivery.
    pub async fn apply_effects(&self, to: &Destination, effects: Effects, now: Time) -> Result<()> {
        let mut tx = self.db.begin().await?;
        for (sql, sets) in writes_for([((to.id, to.team_id), (effects, 0))].into(), now) {
            tx.execute_each(sql, sets).await?;
        }
        tx.commit().await
    }
}

/// Takes each destination's effects, with how many of its deliveries were given up.
fn writes_for(by_destination: BTreeMap<(DestinationId, TeamId), (Effects, usize)>, now: Time) -> Writes {
    let [mut recovered, mut failing, mut held, mut disabled, mut troubles] = [const { Vec::new() }; 5];
    for ((id, team), (effects, given_up)) in by_destination {
        recovered.extend(effects.recovered.then(|| params![id]));
        failing.extend(effects.started_failing.then(|| params![id, now]));
        held.extend(effects.held_until.map(|until| params![id, until]));
        disabled.extend(effects.disabled.map(|reason| params![id, reason]));
        let changed_course = effects.recovered || effects.started_failing;
        let kinds = [
            (Trouble::Failing, usize::from(changed_course)),
            (Trouble::Disabled, usize::from(effects.disabled.is_some())),
            (Trouble::Failed, given_up),
        ];
        troubles.extend(
            kinds
                .into_iter()
                .filter(|(_, count)| *count > 0)
                .map(|(kind, count)| params![id, kind, team, count, now]),
        );
    }
    let writes = [
        ("UPDATE outhook.destinations SET failing_since = NULL WHERE id = $1", recovered),
        (
            "UPDATE outhook.destinations SET failing_since = $2 WHERE id = $1 AND failing_since IS NULL",
            failing,
        ),
        (
            "UPDATE outhook.destinations SET held_until = $2 WHERE id = $1 AND coalesce(held_until, 0) < $2",
            held,
        ),
        (troubles::NOTE, troubles),
        (
            "UPDATE outhook.destinations SET disabled = TRUE, disabled_reason = $2 WHERE id = $1 AND NOT disabled",
            disabled,
        ),
    ];
    writes.into_iter().filter(|(_, sets)| !sets.is_empty()).collect()
}
