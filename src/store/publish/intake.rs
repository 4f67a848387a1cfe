//! Group commit: publishes that arrive while one commit runs share the next.
use super::{Publication, Request, postgres, sqlite};
use crate::clock::Clock;
use crate::model::time::Time;
use crate::store::db::{Db, Tx};
use crate::store::{Error, Result};
use std::sync::Arc;
use std::time::{Duration, Instant};
use tokio::sync::{OwnedSemaphorePermit, Semaphore, broadcast, mpsc, oneshot};

/// Bytes of events that may wait. Each counts for at least [`EVENT_WEIGHT`], which bounds their number too.
const CAPACITY: usize = 16 << 20;
const EVENT_WEIGHT: usize = 4 << 10;
/// Keeps a commit short, so that outcomes get their turn with the writer.
const COMMIT_WEIGHT: usize = 4 << 20;
/// A publish that has queued this long is refused, since its caller would rather hear so than wait.
const LONGEST_QUEUING: Duration = Duration::from_secs(2);
const LONGEST_CONTENTION: Duration = Duration::from_secs(5);
const COMMIT_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Clone)]
pub struct Intake {
    queue: mpsc::UnboundedSender<Waiting>,
    room: Arc<Semaphore>,
    committed: broadcast::Sender<Time>,
}

struct Waiting {
    request: Request,
    since: Instant,
    room: OwnedSemaphorePermit,
    reply: oneshot::Sender<Result<Publication>>,
}

impl Intake {
    pub fn start(db: &Db, clock: Clock) -> Self {
        let (queue, waiting) = mpsc::unbounded_channel();
        let committed = broadcast::Sender::new(64);
        let shared = Committer { db: db.reserve(1, COMMIT_TIMEOUT), clock, committed: committed.clone() };
        let alone = Committer { db: db.reserve(2, COMMIT_TIMEOUT), ..shared.clone() };
        tokio::spawn(shared.run(waiting, alone));
        Self { queue, room: Semaphore::new(CAPACITY).into(), committed }
    }

    pub async fn publish(&self, request: Request) -> Result<Publication> {
        let weight: usize = request.iter().map(|(_, event)| event.data.get().len().max(EVENT_WEIGHT)).sum();
        let room = self.room.clone().try_acquire_many_owned(weight.min(CAPACITY) as u32);
        let (reply, answer) = oneshot::channel();
        let waiting =
            Waiting { request, since: Instant::now(), room: room.map_err(|_| Error::Overloaded)?, reply };
        let stopped = || Error::Unavailable("Outhook is stopping".into());
        self.queue.send(waiting).map_err(|_| stopped())?;
        answer.await.map_err(|_| stopped())?
    }

    pub fn commits(&self) -> Commits {
        Commits(self.committed.subscribe())
    }
}

/// Hints of what this process publishes. Some may be lost, so a reader polls as well.
pub struct Commits(broadcast::Receiver<Time>);

impl Commits {
    /// Waits for a commit, and returns the earliest due time among all those since the last call.
    pub async fn earliest(&mut self) -> Time {
        loop {
            if let Ok(first) = self.0.recv().await {
                return std::iter::from_fn(|| self.0.try_recv().ok()).fold(first, Time::min);
            }
        }
    }
}

#[derive(Clone)]
struct Committer {
    db: Db,
    clock: Clock,
    committed: broadcast::Sender<Time>,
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
            match result {
                Ok(publications) => {
                    group.into_iter().zip(publications).for_each(|(one, done)| one.answer(Ok(done)))
                }
                Err(error @ (Error::Unavailable(_) | Error::Overloaded)) => {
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
        let now = self.clock.now();
        let publications = match turn? {
            _ if requests.is_empty() => Vec::new(),
            Tx::Sqlite(writer) => writer.transact(move |db| sqlite::accept(db, &requests, now)).await?,
            Tx::Postgres(mut connection) => postgres::accept(&mut connection, &requests, now).await?,
        };
        // Nobody listens in a process that does not lead.
        let _ = self.committed.send(now);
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
        weight += one.room.num_permits();
        group.push(one);
        if weight >= COMMIT_WEIGHT {
            break;
        }
    }
    group
}

impl Waiting {
    fn answer(self, result: Result<Publication>) {
        // The caller may have hung up.
        let _ = self.reply.send(result);
    }
}
