//! Connections kept alive between requests, bounded over all origins together.
use super::Origin;
use super::dial::Connection;
use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, Weak};
use std::time::{Duration, Instant};

const MOST_IDLE: usize = 2048;
/// Also bounds how long a connection outlives a change in DNS, once its destination goes quiet.
const LONGEST_IDLE: Duration = Duration::from_secs(20);

#[derive(Default)]
pub struct Pool(Mutex<Idle>);

#[derive(Default)]
struct Idle {
    /// The most recently used comes last and is taken first, so that spare ones grow old.
    by_origin: HashMap<Origin, Vec<(Connection, Instant)>>,
    count: usize,
}

impl Pool {
    pub fn start() -> Arc<Self> {
        let pool = Arc::default();
        tokio::spawn(Self::close_old(Arc::downgrade(&pool)));
        pool
    }

    pub fn take(&self, origin: &Origin) -> Option<Connection> {
        let mut idle = self.idle();
        loop {
            let (connection, _) = idle.by_origin.get_mut(origin)?.pop()?;
            idle.count -= 1;
            if !connection.is_closed() {
                return Some(connection);
            }
        }
    }

    pub fn put(&self, origin: Origin, connection: Connection) {
        let mut idle = self.idle();
        if idle.count < MOST_IDLE {
            idle.count += 1;
            idle.by_origin.entry(origin).or_default().push((connection, Instant::now()));
        }
    }

    async fn close_old(pool: Weak<Self>) {
        let mut ticks = tokio::time::interval(LONGEST_IDLE / 10);
        while let (_, Some(pool)) = (ticks.tick().await, pool.upgrade()) {
            let mut idle = pool.idle();
            idle.by_origin.retain(|_, connections| {
                connections
                    .retain(|(connection, since)| !connection.is_closed() && since.elapsed() < LONGEST_IDLE);
                !connections.is_empty()
            });
            idle.count = idle.by_origin.values().map(Vec::len).sum();
        }
    }

    fn idle(&self) -> MutexGuard<'_, Idle> {
        self.0.lock().expect("no holder panics")
    }
}
