//! Connections kept alive between requests.
//!
//! Teams share connections to the same origin, and each counts against the team that used it last. A team may
//! leave one more only while it has fewer here than there is room left, so no team crowds out another.
//! A connection made with a destination's own `tls` serves only the same team with the same `tls`.
use super::Route;
use super::connection::Connection;
use crate::model::fair_share::FairShare;
use crate::model::id::TeamId;
use crate::mutex::Mutex;
use std::borrow::Cow;
use std::collections::HashMap;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};
use url::{Position, Url};

/// Also bounds how long a connection outlives a change in DNS, once its destination goes quiet.
const LONGEST_IDLE: Duration = Duration::from_secs(20);

pub struct IdleConnections(Mutex<State>);

struct State {
    /// A map for each [`super::Reach`], so that no customer gets a connection that only the operator may open.
    /// The most recently used comes last and is taken first, so that spare ones grow old.
    by_origin: [HashMap<Box<str>, Vec<Idle>>; 3],
    shares: FairShare<TeamId>,
}

struct Idle {
    connection: Connection,
    team: TeamId,
    since: Instant,
}

impl IdleConnections {
    pub fn start(most_idle: usize) -> Arc<Self> {
        let shares = FairShare::new(most_idle);
        let pool = Arc::new(Self(Mutex::new(State { by_origin: Default::default(), shares })));
        tokio::spawn(Self::close_old(Arc::downgrade(&pool)));
        pool
    }

    pub fn take(&self, url: &Url, route: Route) -> Option<Connection> {
        let key = key(url, route);
        loop {
            let mut state = self.0.lock();
            let mut idle = state.by_origin[route.reach as usize].get_mut(&*key)?.pop()?;
            state.shares.give_back(idle.team, 1);
            drop(state);
            if idle.connection.is_idle() {
                return Some(idle.connection);
            }
        }
    }

    pub fn put(&self, url: &Url, route: Route, connection: Connection) {
        let (key, team) = (key(url, route), route.team);
        let idle = Idle { connection, team, since: Instant::now() };
        let mut state = self.0.lock();
        if state.shares.admits(&team) {
            state.shares.take(team, 1);
            let by_origin = &mut state.by_origin[route.reach as usize];
            match by_origin.get_mut(&*key) {
                Some(others) => others.push(idle),
                None => drop(by_origin.insert(key.into(), vec![idle])),
            }
        }
    }

    async fn close_old(pool: Weak<Self>) {
        let mut ticks = tokio::time::interval(LONGEST_IDLE / 10);
        while let (_, Some(pool)) = (ticks.tick().await, pool.upgrade()) {
            // Closing takes a system call each, so it is done once the lock is free.
            let old = pool.0.lock().remove_old(Instant::now());
            drop(old);
        }
    }
}

impl State {
    /// Also those that their receivers have closed.
    fn remove_old(&mut self, now: Instant) -> Vec<Idle> {
        let mut old = Vec::new();
        for by_origin in &mut self.by_origin {
            by_origin.retain(|_, kept| {
                old.extend(
                    kept.extract_if(.., |idle| {
                        now >= idle.since + LONGEST_IDLE || !idle.connection.is_idle()
                    }),
                );
                !kept.is_empty()
            });
        }
        old.iter().for_each(|idle| self.shares.give_back(idle.team, 1));
        old
    }
}

/// The scheme, host and port, and whatever else a request must have in common with the connection.
fn key<'a>(url: &'a Url, route: Route) -> Cow<'a, str> {
    let origin = &url[..Position::BeforePath];
    route.tls.map_or(origin.into(), |tls| format!("{origin} {} {}", route.team, tls.fingerprint).into())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{id::Id, time::Time};
    use tokio::io::{DuplexStream, duplex};

    fn of_a_new_team() -> Route<'static> {
        Route {
            team: TeamId::new(Time::EPOCH),
            reach: crate::egress::Reach::Customer,
            tls: None,
            timeout: Duration::ZERO,
            deadline: Instant::now().into(),
        }
    }

    /// Offers the pool that many connections of a new team, and gives their far ends.
    fn offer(pool: &IdleConnections, url: &Url, count: usize) -> Vec<DuplexStream> {
        let (route, pairs) = (of_a_new_team(), (0..count).map(|_| duplex(1)));
        let (near, far): (Vec<_>, Vec<_>) = pairs.unzip();
        near.into_iter().for_each(|stream| pool.put(url, route, Connection::new(stream, None)));
        far
    }

    fn take_all(pool: &IdleConnections, url: &Url) -> usize {
        std::iter::from_fn(|| pool.take(url, of_a_new_team())).count()
    }

    #[tokio::test]
    async fn a_team_that_floods_the_pool_leaves_room_for_others() {
        let urls = ["a", "b", "c"].map(|host| Url::parse(&format!("https://{host}.test/")).unwrap());
        let pool = IdleConnections::start(16);
        let _open = urls.each_ref().map(|url| offer(&pool, url, 100));
        assert_eq!(urls.each_ref().map(|url| take_all(&pool, url)), [8, 4, 2]);
    }

    #[tokio::test]
    async fn closed_and_old_connections_give_their_room_back() {
        let (pool, url) = (IdleConnections::start(16), Url::parse("https://a.test/").unwrap());
        drop(offer(&pool, &url, 4));
        assert_eq!(take_all(&pool, &url), 0);
        let _open = offer(&pool, &url, 4);
        drop(offer(&pool, &url, 3));
        let mut state = pool.0.lock();
        assert_eq!(state.remove_old(Instant::now()).len(), 3);
        assert_eq!(state.remove_old(Instant::now() + LONGEST_IDLE).len(), 4);
        assert_eq!(state.shares.free(), 16);
    }
}
