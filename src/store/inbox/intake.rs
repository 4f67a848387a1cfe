//! Group commit: publishes that arrive while one commit runs share the next.
//!
//! Large requests, and those of a team that has much waiting already, queue and commit apart from the rest.
use super::{Handover, Publication, Request};
use crate::clock::Clock;
use crate::model::fair_share::FairShare;
use crate::model::id::TeamRef;
use crate::store::db::{Db, Tx};
use crate::store::{Error, Result};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};
use tokio::sync::{broadcast, mpsc, oneshot};

/// Bytes of events that may wait in each queue. Each counts for at least [`EVENT_WEIGHT`], which bounds their number.
const CAPACITY: usize = 24 << 20;
const EVENT_WEIGHT: usize = 4 << 10;
/// What one team may have waiting in the light queue.
const LIGHT_WEIGHT: usize = 512 << 10;
/// Keeps a commit short, so that others get their turn with the writer.
const COMMIT_WEIGHT: usize = 2 << 20;
/// A publish that has queued this long is refused, since its caller would rather hear so than wait.
const LONGEST_QUEUING: Duration = Duration::from_secs(2);
const LONGEST_CONTENTION: Duration = Duration::from_secs(5);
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
    clock: Clock,
    handovers: broadcast::Sender<Arc<Handover>>,
    is_failing: AtomicBool,
}

#[derive(Clone)]
struct Queue {
    waiting: mpsc::UnboundedSender<Waiting>,
    room: Arc<Mutex<FairShare<TeamRef>>>,
}

struct Waiting {
    request: Request,
    since: Instant,
    room: Room,
    reply: oneshot::Sender<Result<Publication>>,
}

/// A request's part of a queue. A batch counts against the team of its first event.
struct Room {
    of: Arc<Mutex<FairShare<TeamRef>>>,
    team: TeamRef,
    weight: usize,
}

impl Drop for Room {
    fn drop(&mut self) {
        self.of.lock().expect("no holder panics").give_back(self.team.clone(), self.weight);
    }
}

impl Queue {
    /// None unless the rule admits the team, and it would then hold no more than `most`.
    fn reserve(&self, team: &TeamRef, weight: usize, most: usize) -> Option<(&Self, Room)> {
        let mut room = self.room.lock().expect("no holder panics");
        (room.admits(team) && room.held_by(team) + weight <= most).then(|| {
            room.take(team.clone(), weight);
            (self, Room { of: self.room.clone(), team: team.clone(), weight })
        })
    }
}

impl Intake {
    pub fn start(db: &Db, clock: Clock) -> Self {
        let handovers = broadcast::Sender::new(HANDOVERS_KEPT);
        let shared = Arc::new(Shared { clock, handovers, is_failing: false.into() });
        let connect = |connections| db.reserve(connections, COMMIT_TIMEOUT);
        let alone = Committer { db: connect(2), shared: shared.clone() };
        let [light, heavy] = [connect(1).urgent(), connect(1)].map(|db| {
            let (waiting, queue) = mpsc::unbounded_channel();
            tokio::spawn(Committer { db, shared: shared.clone() }.run(queue, alone.clone()));
            Queue { waiting, room: Mutex::new(FairShare::new(CAPACITY)).into() }
        });
        Self { light, heavy, shared }
    }

    pub async fn publish(&self, request: Request) -> Result<Publication> {
        let Some((team, _)) = request.first() else { return Ok(Publication::Stored(Vec::new())) };
        let weight = request.iter().map(|(_, event)| event.data.get().len().max(EVENT_WEIGHT)).sum();
        let place = self
            .light
            .reserve(team, weight, LIGHT_WEIGHT)
            .or_else(|| self.heavy.reserve(team, weight, CAPACITY));
        let (queue, room) = place.ok_or(Error::Overloaded)?;
        let (reply, answer) = oneshot::channel();
        let stopped = || Error::Unavailable("Outhook is stopping".into());
        queue.waiting.send(Waiting { request, since: Instant::now(), room, reply }).map_err(|_| stopped())?;
        answer.await.map_err(|_| stopped())?
    }

    pub fn handovers(&self) -> broadcast::Receiver<Arc<Handover>> {
        self.shared.handovers.subscribe()
    }

    /// Whether the last commit failed for a cause that any other would meet.
    pub fn is_failing(&self) -> bool {
        self.shared.is_failing.load(Ordering::Relaxed)
    }

    pub fn set_failing(&self, is_failing: bool) {
        self.shared.is_failing.store(is_failing, Ordering::Relaxed);
    }
}

#[derive(Clone)]
struct Committer {
    db: Db,
    shared: Arc<Shared>,
}

impl Committer {
    async fn run(self, mut queue: mpsc::UnboundedReceiver<Waiting>, alone: Self) {
        while let Some(first) = queue.recv().await {
            // Whatever arrives during the wait for SQLite's writer joins this group.
            let turn = self.db.write().await;
            let mut group = gather(first, &mut queue);
            let mut result = self.commit(turn, &group).await;
            if let (Err(Error::Contended), Db::Postgres(_)) = (&result, &self.db) {
                // An application holds someone's dedupe key, uncommitted. Only that publish should wait.
                let has_key =
                    |one: &mut Waiting| one.request.iter().any(|(_, event)| event.dedupe_key.is_some());
                group.extract_if(.., has_key).for_each(|one| alone.commit_alone(one));
                result = self.commit(self.db.write().await, &group).await;
            }
            let is_failing =
                matches!(result, Err(Error::Unavailable(_) | Error::TimedOut(_) | Error::Setup(_)));
            self.shared.is_failing.store(is_failing, Ordering::Relaxed);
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
                Err(_) => group.into_iter().for_each(|one| alone.commit_alone(one)),
            }
        }
    }

    fn commit_alone(&self, one: Waiting) {
        let committer = self.clone();
        tokio::spawn(async move {
            let mut pause = Duration::from_millis(20);
            let result = loop {
                match committer.commit(committer.db.write().await, std::slice::from_ref(&one)).await {
                    Err(Error::Contended) if one.since.elapsed() < LONGEST_CONTENTION => {
                        tokio::time::sleep(pause).await
                    }
                    result => break result.map(|mut publications| publications.remove(0)),
                }
                pause = (pause * 2).min(Duration::from_millis(500));
            };
            one.answer(result);
        });
    }

    async fn commit(&self, turn: Result<Tx>, group: &[Waiting]) -> Result<Vec<Publication>> {
        let requests: Vec<_> = group.iter().map(|one| one.request.clone()).collect();
        let (now, began_at) = (self.shared.clock.now(), Instant::now());
        let (publications, accepted) = match turn? {
            // One statement is a transaction by itself.
            mut alone @ Tx::Postgres(_) => alone.accept(requests, now).await?,
            writer => {
                writer
                    .transact(async move |mut tx| tx.accept(requests, now).await.map(|done| (tx, done)))
                    .await?
            }
        };
        // Nobody listens in a process that does not lead.
        let _ = self.shared.handovers.send(Handover { began_at, accepted }.into());
        Ok(publications)
    }
}

/// Takes what is already waiting, and never waits for more.
fn gather(first: Waiting, queue: &mut mpsc::UnboundedReceiver<Waiting>) -> Vec<Waiting> {
    let (mut group, mut weight) = (Vec::new(), 0);
    for one in std::iter::once(first).chain(std::iter::from_fn(|| queue.try_recv().ok())) {
        if one.since.elapsed() > LONGEST_QUEUING {
            one.answer(Err(Error::Overloaded));
            continue;
        }
        weight += one.room.weight;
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
