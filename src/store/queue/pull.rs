//! Handing a destination's deliveries to consumers, and taking their acknowledgements. Any process does this.
//!
//! Handing out moves `due_at` to the end of the hold, and records an attempt that counts as failed until it is
//! acknowledged. So when a consumer or a process dies, nothing has to be undone.
use super::{Cursor, OrderKey, Pending, QueueRange};
use crate::clock;
use crate::model::attempt::Attempt;
use crate::model::destination::Destination;
use crate::model::error_code::ErrorCode;
use crate::model::fair_share::Share;
use crate::model::id::{AttemptId, DeliveryId, DestinationId, EventId, Id, TeamId};
use crate::model::time::Time;
use crate::store::TeamKey;
use crate::store::db::{Tx, Value, params};
use crate::store::inbox::Ticket;
use crate::store::turns::Turns;
use crate::store::{LONG_STATEMENT_TIMEOUT, Result, Store};
use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;
use tokio::sync::Semaphore;

const CONNECTIONS: usize = 4;
/// How many due deliveries are compared by age: the largest batch, which shares one millisecond, and a page.
const COMPARED: usize = 1250;
/// A page ends with the item that reaches this.
const PAGE_BYTES: usize = 4 << 20;
/// From here on each attempt replaces the last, so that a consumer which never acknowledges cannot fill the disk.
const MOST_ATTEMPTS: u32 = 100;

/// The store as consumers use it, apart from the connections of publishers, the API and the leader.
pub struct PullQueue {
    pub store: Store,
    turns: Arc<Turns>,
    /// On SQLite a publish waits behind at most one of all the consumers' writes.
    writers: Semaphore,
}

/// How many of the first of these fit in a page of `limit` items.
pub fn page_length(deliveries: &[Pending], limit: usize) -> usize {
    let mut bytes = 0;
    let has_room = |delivery: &&Pending| {
        let before = bytes;
        bytes += delivery.bytes;
        before < PAGE_BYTES
    };
    deliveries.iter().take(limit).take_while(has_room).count()
}

impl PullQueue {
    pub fn new(store: &Store) -> Self {
        Self {
            store: store.reserve(CONNECTIONS, LONG_STATEMENT_TIMEOUT),
            turns: Turns::new(CONNECTIONS / 2),
            writers: Semaphore::new(store.db.either(1, CONNECTIONS)),
        }
    }

    /// Held while a pull or an acknowledgement works, and not while it waits for deliveries.
    pub async fn turn(&self, team: TeamId) -> Result<Share<TeamId>> {
        self.turns.take(team).await
    }

    /// Those of the destinations that have a delivery due and free to go, in one statement.
    pub async fn with_due(
        &self,
        destinations: impl Iterator<Item = (TeamId, DestinationId)>,
    ) -> Result<Vec<DestinationId>> {
        let suspensions = self.store.suspensions().await?;
        let began_at = clock::now();
        let served = destinations.filter(|(team, _)| suspensions.affecting(*team, began_at).is_none());
        let heads: Vec<_> = served.map(|destination| first(1, destination)).collect();
        let (heads, now) = (self.store.queued(&heads).await?, clock::now());
        Ok(heads.into_iter().filter(|(_, head, _)| head.due_at <= now).map(|(id, ..)| id).collect())
    }

    /// Whether one of its team's newest entries in the inbox is an event for it, or may be.
    pub async fn has_unfiled(&self, to: &Destination) -> Result<bool> {
        let _turn = self.turn(to.team_id).await?;
        let sql = "SELECT 1 FROM (
                SELECT event_id, recipients || coalesce(candidates, '') AS recipients
                FROM outhook.inbox WHERE team_key = $1 ORDER BY ticket DESC LIMIT $3
            ) AS newest WHERE event_id IS NOT NULL AND recipients LIKE '%' || $2 || '%' LIMIT 1";
        let found =
            self.store.db.optional::<i64>(sql, params![TeamKey::of(to.team_id), to.id, COMPARED]).await?;
        Ok(found.is_some())
    }

    /// Due deliveries, oldest first. The first page is also in order within each millisecond.
    pub async fn due(&self, destination: (TeamId, DestinationId), limit: usize) -> Result<Vec<Pending>> {
        let read = async |count| {
            let (rows, now) = (self.store.queued(&[first(count, destination)]).await?, clock::now());
            Result::<_>::Ok(Vec::from_iter(rows.into_iter().filter(|(_, cursor, _)| cursor.due_at <= now)))
        };
        let mut rows = read(limit + 1).await?;
        if rows.len() > limit {
            rows = read(COMPARED).await?;
        }
        let mut due: Vec<_> = rows.into_iter().filter_map(|(.., delivery)| delivery).collect();
        due.sort_by_key(|delivery| delivery.id);
        if due.len() > 1 {
            let last = due[page_length(&due, limit) - 1].id.created_at();
            let end = due.partition_point(|delivery| delivery.id.created_at() <= last);
            let events = Value::texts(due[..end].iter().map(|delivery| delivery.event_id));
            let tickets = "SELECT id, ticket FROM outhook.events WHERE id = ANY($1)";
            let tickets: HashMap<EventId, Ticket> =
                self.store.db.by_ids(tickets, events).await?.into_iter().collect();
            due[..end].sort_by_cached_key(|it| (it.id.created_at(), tickets.get(&it.event_id).copied()));
        }
        Ok(due)
    }

    /// Hides those that are still due, and returns them in the order given. Each gets an attempt like this one.
    pub async fn hand_out(
        &self,
        wanted: &[Pending],
        attempt: &Attempt,
        hide_for: Duration,
    ) -> Result<Vec<Pending>> {
        let each = Vec::from_iter(wanted.iter().map(|delivery| (delivery, attempt)));
        let keys = self.store.attempt_keys(&each).await?;
        let (mut wanted, attempt) = (wanted.to_vec(), attempt.clone());
        self.write(async move |tx: &mut Tx, now| {
            let lock = "SELECT id, tries FROM outhook.queue WHERE id = ANY($1) AND due_at <= $2 FOR UPDATE SKIP LOCKED";
            let tries: HashMap<DeliveryId, u32> =
                tx.all(lock, params![ids(&wanted), now]).await?.into_iter().collect();
            wanted.retain(|delivery| tries.contains_key(&delivery.id));
            let hide = "UPDATE outhook.queue SET due_at = $2, tries = tries + 1, generation = generation + 1
                WHERE id = ANY($1)";
            tx.execute(hide, params![ids(&wanted), now + hide_for]).await?;

            let worn = tries.iter().filter(|(_, tries)| **tries >= MOST_ATTEMPTS).map(|(id, _)| params![*id]);
            let forget_last = "DELETE FROM outhook.attempts WHERE delivery_id = $1
                AND id = (SELECT max(id) FROM outhook.attempts WHERE delivery_id = $1)";
            tx.execute_each(forget_last, worn.collect()).await?;
            let own: Vec<_> = wanted.iter().map(|_| Attempt { id: AttemptId::new(now), ..attempt.clone() }).collect();
            let attempts: Vec<_> = wanted.iter().zip(&own).collect();
            tx.insert_attempts(&keys, &attempts).await?;
            Ok(wanted)
        })
        .await
    }

    /// It replaces any that still waits. The new version wakes the pulls that wait.
    pub async fn leave_test(&self, to: &Destination, test: String) -> Result<()> {
        let leave = "UPDATE outhook.destinations SET waiting_test = $2, version = version + 1 WHERE id = $1";
        let params = params![to.id, test];
        self.store.edit(to.team_id, async move |tx: &mut Tx| tx.execute(leave, params).await.map(drop)).await
    }

    /// False if another pull was first.
    pub async fn take_test(&self, to: &Destination, test: &str) -> Result<bool> {
        let take = "UPDATE outhook.destinations SET waiting_test = NULL, version = version + 1
            WHERE id = $1 AND waiting_test = $2";
        let params = params![to.id, test];
        Ok(self.store.edit(to.team_id, async move |tx: &mut Tx| tx.execute(take, params).await).await? > 0)
    }

    /// Fails those that were started by `started_by`.
    pub async fn give_up(&self, deliveries: &[Pending], started_by: Time, reason: String) -> Result<()> {
        let deliveries = ids(deliveries);
        self.write(async move |tx: &mut Tx, now| {
            let failed = tx.fail(deliveries, started_by, &reason, now).await?;
            tx.note_given_up(failed.into_iter(), now).await
        })
        .await
    }

    /// Fails one that was handed out but could not be rendered, so that no consumer has it.
    pub async fn give_up_unusable(&self, delivery: Pending, reason: String) -> Result<()> {
        self.write(async move |tx: &mut Tx, now| {
            let failed = tx.fail(ids(&[delivery]), Time::MAX, &reason, now).await?;
            let correct = format!(
                "UPDATE outhook.attempts SET error = $3, error_code = $4 WHERE {LAST_UNACKNOWLEDGED}"
            );
            tx.execute(
                &correct,
                params![ids(&[delivery]), ErrorCode::Unacknowledged, reason, ErrorCode::Unusable],
            )
            .await?;
            tx.note_given_up(failed.into_iter(), now).await
        })
        .await
    }

    /// Delivers those of the destination's that were handed out, even if they expired or were cancelled since.
    /// Returns how many.
    pub async fn acknowledge(&self, destination: DestinationId, given: Vec<DeliveryId>) -> Result<usize> {
        self.write(async move |tx: &mut Tx, now| {
            tx.lock_destinations([], [destination]).await?;
            // With `coalesce`, no other index can stand in for the key.
            let dequeue = "DELETE FROM outhook.queue
                WHERE id = ANY($1) AND coalesce(destination_id, '') = $2 AND tries > 0 RETURNING id, order_key";
            let ended: Vec<(DeliveryId, Option<OrderKey>)> = tx.all(dequeue, params![Value::texts(given.iter().copied()), destination]).await?;
            let (mut done, keys): (Vec<_>, Vec<_>) = ended.into_iter().unzip();
            tx.free_keys(&keys.into_iter().flatten().map(|key| (destination, key)).collect(), now).await?;
            if done.len() < given.len() {
                let handed_out = "id = ANY($1) AND coalesce(destination_id, '') = $2
                    AND (SELECT error_code FROM outhook.attempts WHERE delivery_id = d.id ORDER BY id DESC LIMIT 1) = $3";
                let params = params![Value::texts(given), destination, ErrorCode::Unacknowledged];
                for revive in [
                    "UPDATE outhook.deliveries AS d SET failed_at = NULL, failure = NULL WHERE coalesce(failed_at, 0) != 0 AND",
                    "DELETE FROM outhook.cancelled_deliveries AS d WHERE",
                ] {
                    done.extend(tx.all::<DeliveryId>(&format!("{revive} {handed_out} RETURNING id"), params.clone()).await?);
                }
            }
            let succeed = format!(
                "UPDATE outhook.attempts SET error = NULL, error_code = NULL,
                     duration_ms = CASE WHEN $3 - started_at BETWEEN 0 AND $4 THEN $3 - started_at ELSE 0 END
                 WHERE {LAST_UNACKNOWLEDGED}"
            );
            let params = params![Value::texts(done.iter().copied()), ErrorCode::Unacknowledged, now, u32::MAX];
            tx.execute(&succeed, params).await?;
            if !done.is_empty() {
                tx.note_success(destination, now).await?;
            }
            Ok(done.len())
        })
        .await
    }

    /// One transaction. `work` gets the time at which it began, however long it had to wait for that.
    async fn write<T: Send + 'static>(
        &self,
        work: impl AsyncFnOnce(&mut Tx, Time) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let _writer = self.writers.acquire().await;
        self.store.db.write().await?.transact(async move |tx: &mut Tx| work(tx, clock::now()).await).await
    }
}

/// The last attempt of each delivery in `$1`, if its code is `$2`.
const LAST_UNACKNOWLEDGED: &str = "delivery_id = ANY($1) AND error_code = $2
    AND id = (SELECT max(id) FROM outhook.attempts AS other WHERE other.delivery_id = outhook.attempts.delivery_id)";

fn first(count: usize, (team, destination): (TeamId, DestinationId)) -> QueueRange {
    QueueRange { team, destination, from: Cursor::before(Time::EPOCH), count }
}

fn ids(deliveries: &[Pending]) -> Value {
    Value::texts(deliveries.iter().map(|delivery| delivery.id))
}
