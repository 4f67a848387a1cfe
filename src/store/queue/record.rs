//! Writing down what came of deliveries, many in one commit. Doing so twice changes nothing.
use super::Due;
use super::effects::{self, Effects};
use crate::model::attempt::Attempt;
use crate::model::time::Time;
use crate::store::db::{Db, Tx, Value, params, sqlite};
use crate::store::leases::Term;
use crate::store::{Result, Store};

pub struct Outcome {
    pub due: Due,
    /// The fate applies only while the queue's row still has this one.
    pub generation: i64,
    pub attempt: Option<Attempt>,
    pub fate: Fate,
    pub effects: Effects,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Fate {
    Delivered,
    RetryAt(Time),
    /// With the reason, unless the attempt says it all.
    Failed(Option<String>),
}

#[derive(Debug, PartialEq)]
pub enum Recording {
    Written,
    /// The term is over, and nothing was written.
    Refused,
}

/// Statements, each with the sets of parameters to run it for.
pub type Writes = Vec<(&'static str, Vec<Vec<Value>>)>;

impl Store {
    pub async fn record(&self, term: Term, outcomes: &[Outcome], now: Time) -> Result<Recording> {
        let effects = effects::writes(outcomes, now);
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
                return database.writer().await?.transact(write).await;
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
    let [mut attempts, mut delivered, mut failed, mut finished, mut retried] = [const { Vec::new() }; 5];
    for &Outcome { due: Due { id, .. }, generation, ref attempt, ref fate, .. } in outcomes {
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
        Value::texts(outcomes.iter().map(|outcome| outcome.due.id)),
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
