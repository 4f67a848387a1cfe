//! Group commit: publishes that arrive while one commit runs share the next.
//!
//! Large requests, and those of a team that has much waiting already, queue and commit apart from the rest.
use super::{Handover, Publication, Request};
use crate::clock;
use crate::model::fair_share::{Budget, Share};
use crate::model::id::{EventId, TeamRef};
use crate::store::contention::Contention;
use crate::store::db::{Db, Tx, params};
use crate::store::{Error, Result, Store};
use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};
use tokio::sync::{broadcast, mpsc, oneshot};

/// Bytes of events that may wait in each queue. Each counts for at least [`EVENT_WEIGHT`], which bounds their number.
const CAPACITY: usize = 32 << 20;
const EVENT_WEIGHT: usize = 4 << 10;
/// What one team may have waiting in the light queue.
const LIGHT_WEIGHT: usize = 512 << 10;
/// Keeps a commit short, so that others get their turn with the writer.
const COMMIT_WEIGHT: usize = 2 << 20;
/// A publish that has queued this long is refused, since its caller would rather hear so than wait.
const LONGEST_QUEUING: Duration = Duration::from_secs(2);
const COMMIT_TIMEOUT: Duration = Duration::from_secs(10);
/// A leader that falls further behind than this finds those entries in the inbox.
const HANDOVERS_KEPT: usize = 32;

#[derive(Clone)]
pub struct Intake {
    light: Queue,
    heavy: Queue,
    shared: Arc<Shared>,
}

struct Shared {
    contention: Contention,
    handovers: broadcast::Sender<Arc<Handover>>,
    /// The last commit failed for a cause that any other would meet.
    is_failing: AtomicBool,
}

#[derive(Clone)]
struct Queue {
    waiting: mpsc::UnboundedSender<Waiting>,
    room: Budget<TeamRef>,
}

struct Waiting {
    request: Request,
    since: Instant,
    /// A batch counts against the team of its first event.
    room: Share<TeamRef>,
    reply: oneshot::Sender<Result<Publication>>,
}

impl Intake {
    pub fn start(db: &Db, contention: Contention) -> Self {
        let handovers = broadcast::Sender::new(HANDOVERS_KEPT);
        let shared = Arc::new(Shared { contention, handovers, is_failing: false.into() });
        let connect = || db.reserve(1, COMMIT_TIMEOUT);
        let [light, heavy] = [(connect().urgent(), LIGHT_WEIGHT), (connect(), CAPACITY)].map(|(db, most)| {
            let (waiting, queue) = mpsc::unbounded_channel();
            tokio::spawn(shared.clone().run(db, queue));
            Queue { waiting, room: Budget::capped(CAPACITY, most) }
        });
        Self { light, heavy, shared }
    }

    pub(super) async fn publish(&self, request: Request) -> Result<Publication> {
        let Some((team, _)) = request.events.first() else { return Ok(Publication::Stored(Vec::new())) };
        let weight = request.events.iter().map(|(_, event)| event.data.get().len().max(EVENT_WEIGHT)).sum();
        let place = [&self.light, &self.heavy]
            .into_iter()
            .find_map(|queue| Some((queue, queue.room.try_take(team, weight)?)));
        let (queue, room) = place.ok_or(Error::Overloaded)?;
        let (reply, answer) = oneshot::channel();
        let stopped = || Error::Unavailable("Outhook is stopping".into());
        queue.waiting.send(Waiting { request, since: Instant::now(), room, reply }).map_err(|_| stopped())?;
        answer.await.map_err(|_| stopped())?
    }
}

impl Store {
    /// Some may be lost, so a leader reads the inbox as well.
    pub fn handovers(&self) -> broadcast::Receiver<Arc<Handover>> {
        self.intake.shared.handovers.subscribe()
    }

    /// Once a publish has failed to commit, tries a write of its own, since only a write shows a full disk.
    pub(in crate::store) async fn check_last_commit(&self) -> Result<()> {
        if self.intake.shared.is_failing.load(Ordering::Relaxed) {
            let mut tx = self.db.begin().await?;
            for change in [1, -1] {
                tx.execute("UPDATE outhook.installation SET partitions = partitions + $1", params![change])
                    .await?;
            }
            tx.commit().await?;
            self.intake.shared.is_failing.store(false, Ordering::Relaxed);
        }
        Ok(())
    }
}

impl Shared {
    async fn run(self: Arc<Self>, db: Db, mut queue: mpsc::UnboundedReceiver<Waiting>) {
        while let Some(first) = queue.recv().await {
            // Whatever arrives during the wait for SQLite's writer joins this group.
            let turn = db.write().await;
            let mut group = gather(first, &mut queue);
            let mut result = self.commit(turn, &group).await;
            if let (Err(Error::Contended), Db::Postgres(_)) = (&result, &db) {
                // An application holds someone's dedupe key, uncommitted. Only that publish should wait.
                let has_key = |one: &mut Waiting| {
                    one.request.events.iter().any(|(_, event)| event.dedupe_key.is_some())
                };
                group.extract_if(.., has_key).for_each(|one| self.clone().commit_alone(one));
                result = self.commit(db.write().await, &group).await;
            }
            let is_failing =
                matches!(result, Err(Error::Unavailable(_) | Error::TimedOut(_) | Error::Setup(_)));
            self.is_failing.store(is_failing, Ordering::Relaxed);
            match result {
                Ok(publications) => {
                    group.into_iter().zip(publications).for_each(|(one, done)| one.answer(Ok(done)))
                }
                Err(
                    error
                    @ (Error::Unavailable(_) | Error::TimedOut(_) | Error::Setup(_) | Error::Overloaded),
                ) => {
                    group.into_iter().for_each(|one| one.answer(Err(error.clone())));
                }
                Err(_) => group.into_iter().for_each(|one| self.clone().commit_alone(one)),
            }
        }
    }

    fn commit_alone(self: Arc<Self>, one: Waiting) {
        tokio::spawn(async move {
            let (this, group) = (&*self, std::slice::from_ref(&one));
            let commit = |db: Db| async move { this.commit(db.write().await, group).await };
            let result = this.contention.outlast(&this.contention.aside, commit).await;
            one.answer(result.map(|mut publications| publications.remove(0)));
        });
    }

    async fn commit(&self, turn: Result<Tx>, group: &[Waiting]) -> Result<Vec<Publication>> {
        let requests: Vec<_> = group.iter().map(|one| one.request.clone()).collect();
        let (now, began_at) = (clock::now(), Instant::now());
        let (publications, mut accepted) = match turn? {
            // One statement is a transaction by itself.
            mut alone @ Tx::Postgres(_) => alone.accept(requests, now).await?,
            writer => writer.transact(async move |tx: &mut Tx| tx.accept(requests, now).await).await?,
        };
        let broadcast = broadcast_events(group, &publications);
        accepted.iter_mut().for_each(|one| one.arrival.entry.is_direct = !broadcast.contains(&one.event.id));
        // Nobody listens in a process that does not lead.
        let _ = self.handovers.send(Handover { began_at, accepted }.into());
        Ok(publications)
    }
}

/// Those that came in a batch for several teams.
fn broadcast_events(group: &[Waiting], publications: &[Publication]) -> HashSet<EventId> {
    let mut events = HashSet::new();
    for (one, publication) in group.iter().zip(publications) {
        if let Publication::Stored(receipts) = publication
            && one.request.events.windows(2).any(|pair| pair[0].0 != pair[1].0)
        {
            events.extend(receipts.iter().map(|receipt| receipt.id));
        }
    }
    events
}

/// Takes what is already waiting, and never waits for more.
fn gather(first: Waiting, queue: &mut mpsc::UnboundedReceiver<Waiting>) -> Vec<Waiting> {
    let (mut group, mut weight) = (Vec::new(), 0);
    for one in std::iter::once(first).chain(std::iter::from_fn(|| queue.try_recv().ok())) {
        if one.since.elapsed() > LONGEST_QUEUING {
            one.answer(Err(Error::Overloaded));
            continue;
        }
        weight += one.room.amount();
        group.push(one);
        if weight >= COMMIT_WEIGHT {
            break;
        }
    }
    group
}

impl Waiting {
    fn answer(self, result: Result<Publication>) {
        drop(self.room);
        // The caller may have hung up.
        let _ = self.reply.send(result);
    }
}
