//! Writing down what came of deliveries, many in one commit. Doing so twice changes nothing.
use crate::model::attempt::Attempt;
use crate::model::id::{DeliveryId, DestinationId, TeamId};
use crate::model::time::Time;
use crate::model::trouble::Trouble;
use crate::store::db::{Db, Tx, Value, params, sqlite};
use crate::store::leases::Term;
use crate::store::{Result, Store, troubles};

pub struct Outcome {
    pub delivery: DeliveryId,
    pub team: TeamId,
    pub destination: DestinationId,
    /// The fate applies only while the queue's row still has this one.
    pub generation: i64,
    pub attempt: Option<Attempt>,
    pub fate: Fate,
    pub effects: Vec<Effect>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Fate {
    Delivered,
    RetryAt(Time),
    /// With the reason, unless the attempt says it all.
    Failed(Option<String>),
}

/// What an outcome means for its destination, and for the operator.
#[derive(Clone, Debug, PartialEq)]
pub enum Effect {
    StartedFailing { tell_operator_at: Time },
    Recovered,
    HeldUntil(Time),
    Disabled(&'static str),
    GaveUp,
}

#[derive(Debug, PartialEq)]
pub enum Recording {
    Written,
    /// The term is over, and nothing was written.
    Refused,
}

/// Statements, each with the sets of parameters to run it for.
type Writes = Vec<(&'static str, Vec<Vec<Value>>)>;

impl Store {
    pub async fn record(&self, term: Term, outcomes: &[Outcome], now: Time) -> Result<Recording> {
        let effects = effect_writes(outcomes, now);
        let database = match &self.db {
            Db::Postgres(database) => database,
            // The file lock cannot pass to another process while this one lives, so there is no term to check.
            Db::Sqlite(database) => {
                let writes = sqlite_writes(outcomes, now).into_iter().chain(effects);
                let write = move |db: &rusqlite::Connection| {
                    for (sql, sets) in writes.filter(|(_, sets)| !sets.is_empty()) {
                        sqlite::execute_each(db, &sqlite::translate(sql), &sets)?;
                    }
                    Ok(Recording::Written)
                };
                return database.write(write).await;
            }
        };
        // Most batches have no effects, and one statement is a transaction by itself.
        let mut tx = if effects.is_empty() {
            Tx::Postgres(database.connection().await?)
        } else {
            self.db.begin().await?
        };
        let sql = "SELECT outhook.record($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15)";
        if !tx.one::<bool>(sql, postgres_params(term, outcomes, now)).await? {
            return Ok(Recording::Refused);
        }
        if !effects.is_empty() {
            for (sql, sets) in effects {
                tx.execute_each(sql, sets).await?;
            }
            tx.commit().await?;
        }
        Ok(Recording::Written)
    }
}

fn sqlite_writes(outcomes: &[Outcome], now: Time) -> Writes {
    let (mut attempts, mut delivered, mut failed, mut finished, mut retried) =
        <(Vec<_>, Vec<_>, Vec<_>, Vec<_>, Vec<_>)>::default();
    for &Outcome { delivery: id, generation, ref attempt, ref fate, .. } in outcomes {
        attempts.extend(attempt.as_ref().map(|a| {
            params![
                id,
                a.id,
                a.started_at,
                a.duration_ms,
                a.status,
                a.error,
                a.shape,
                a.signed_with,
                a.response
            ]
        }));
        match fate {
            Fate::Delivered => delivered.push(params![id]),
            Fate::Failed(reason) => failed.push(params![id, generation, now, *reason]),
            Fate::RetryAt(time) => {
                retried.push(params![id, generation, *time]);
                continue;
            }
        }
        finished.push(params![id, generation]);
    }
    vec![
        (
            "INSERT OR IGNORE INTO outhook.attempts
                 (delivery_id, id, started_at, duration_ms, status, error, shape, signed_with, response)
             SELECT id, $2, $3, $4, $5, $6, $7, $8, $9 FROM outhook.deliveries WHERE id = $1",
            attempts,
        ),
        // A chore may have given up on it while the request was in flight.
        ("UPDATE outhook.deliveries SET failed_at = NULL, failure = NULL WHERE id = $1 AND failed_at IS NOT NULL", delivered),
        (
            "UPDATE outhook.deliveries SET failed_at = $3, failure = $4
             WHERE id = $1 AND EXISTS (SELECT 1 FROM outhook.queue WHERE id = $1 AND generation = $2)",
            failed,
        ),
        ("DELETE FROM outhook.queue WHERE id = $1 AND generation = $2", finished),
        (
            "UPDATE outhook.queue SET due_at = $3, tries = tries + 1, generation = generation + 1, parked = FALSE
             WHERE id = $1 AND generation = $2",
            retried,
        ),
    ]
}

fn postgres_params(term: Term, outcomes: &[Outcome], now: Time) -> Vec<Value> {
    let attempts = || outcomes.iter().map(|outcome| outcome.attempt.as_ref());
    let fates = || outcomes.iter().map(|outcome| &outcome.fate);
    params![
        term.partition,
        term.number,
        Value::texts(outcomes.iter().map(|outcome| outcome.delivery)),
        Value::ints(outcomes.iter().map(|outcome| outcome.generation)),
        Value::ints(fates().map(|fate| if let Fate::RetryAt(time) = fate { Some(*time) } else { None })),
        Value::ints(fates().map(|fate| matches!(fate, Fate::Failed(_)).then_some(now))),
        Value::texts(fates().map(|fate| if let Fate::Failed(reason) = fate {
            reason.as_ref()
        } else {
            None
        })),
        Value::texts(attempts().map(|attempt| Some(attempt?.id))),
        Value::ints(attempts().map(|attempt| Some(attempt?.started_at))),
        Value::ints(attempts().map(|attempt| Some(attempt?.duration_ms))),
        Value::ints(attempts().map(|attempt| attempt?.status)),
        Value::texts(attempts().map(|attempt| attempt?.error.as_ref())),
        Value::texts(attempts().map(|attempt| Some(attempt?.shape))),
        Value::texts(attempts().map(|attempt| Some(&attempt?.signed_with))),
        Value::texts(attempts().map(|attempt| attempt?.response.as_ref())),
    ]
}

/// In the order of the outcomes, since a destination may fail and recover within one batch.
fn effect_writes(outcomes: &[Outcome], now: Time) -> Writes {
    let mut writes = Writes::new();
    let mut write = |sql, params| match writes.last_mut() {
        Some((last, sets)) if *last == sql => sets.push(params),
        _ => writes.push((sql, vec![params])),
    };
    for &Outcome { destination: id, team, ref effects, .. } in outcomes {
        for effect in effects {
            let trouble = match *effect {
                Effect::StartedFailing { tell_operator_at } => {
                    let sql = "UPDATE outhook.destinations SET failing_since = $2 WHERE id = $1 AND failing_since IS NULL";
                    write(sql, params![id, now]);
                    (Trouble::Failing, tell_operator_at)
                }
                Effect::Recovered => {
                    write("UPDATE outhook.destinations SET failing_since = NULL WHERE id = $1", params![id]);
                    (Trouble::Failing, now)
                }
                Effect::HeldUntil(time) => {
                    let sql = "UPDATE outhook.destinations SET held_until = $2 WHERE id = $1 AND coalesce(held_until, 0) < $2";
                    write(sql, params![id, time]);
                    continue;
                }
                Effect::Disabled(reason) => {
                    write(troubles::NOTE_DISABLING, params![id, now]);
                    let sql = "UPDATE outhook.destinations SET disabled = TRUE, disabled_reason = $2 WHERE id = $1 AND NOT disabled";
                    write(sql, params![id, reason]);
                    continue;
                }
                Effect::GaveUp => (Trouble::Failed, now),
            };
            write(troubles::NOTE, params![id, trouble.0, team, 1, trouble.1]);
        }
    }
    writes
}
