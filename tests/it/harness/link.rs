//! A TCP link to a database, which a test can break.
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;
use tokio::io::AsyncWriteExt;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;
use tokio_util::task::AbortOnDropHandle;
use url::Url;

const DISTANT_CONNECT_TIME: Duration = Duration::from_millis(400);
const DISTANT_HANG_UP_TIME: Duration = Duration::from_millis(100);

#[derive(Clone, Copy, PartialEq)]
enum State {
    Open,
    Cut,
    Stalled,
    Distant,
}

pub struct Link {
    /// The database's URL, by way of this link.
    pub url: String,
    state: watch::Sender<State>,
    connections: Arc<AtomicUsize>,
    _task: AbortOnDropHandle<()>,
}

impl Link {
    pub async fn to(database_url: &str) -> Self {
        let mut url = Url::parse(database_url).unwrap();
        let target = format!("{}:{}", url.host_str().unwrap(), url.port().unwrap_or(5432));
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        url.set_host(Some("127.0.0.1")).unwrap();
        url.set_port(Some(listener.local_addr().unwrap().port())).unwrap();
        let (state, watcher) = watch::channel(State::Open);
        let connections = Arc::new(AtomicUsize::new(0));
        let accepted = connections.clone();
        let task = tokio::spawn(async move {
            while let Ok((near, _)) = listener.accept().await {
                accepted.fetch_add(1, Ordering::Relaxed);
                tokio::spawn(carry(near, target.clone(), watcher.clone()));
            }
        });
        Self { url: url.into(), state, connections, _task: AbortOnDropHandle::new(task) }
    }

    /// Closes every connection, and new ones as they come.
    pub fn cut(&self) {
        self.state.send_replace(State::Cut);
    }

    /// Keeps connections open but carries nothing, like a network that drops packets.
    pub fn stall(&self) {
        self.state.send_replace(State::Stalled);
    }

    /// New connections take a while to get through, and their closing a little, as to another region.
    pub fn lengthen(&self) {
        self.state.send_replace(State::Distant);
    }

    /// How many were ever accepted.
    pub fn connections(&self) -> usize {
        self.connections.load(Ordering::Relaxed)
    }

    /// What a stall held back arrives now.
    pub fn mend(&self) {
        self.state.send_replace(State::Open);
    }
}

async fn carry(mut near: TcpStream, target: String, mut state: watch::Receiver<State>) {
    let is_distant = *state.borrow() == State::Distant;
    let mut copy = std::pin::pin!(async {
        if is_distant {
            tokio::time::sleep(DISTANT_CONNECT_TIME).await;
        }
        let mut far = TcpStream::connect(target).await?;
        near.set_nodelay(true)?;
        far.set_nodelay(true)?;
        let ((mut from_near, mut to_near), (mut from_far, mut to_far)) = (near.split(), far.split());
        let there = async {
            tokio::io::copy(&mut from_near, &mut to_far).await?;
            if is_distant {
                tokio::time::sleep(DISTANT_HANG_UP_TIME).await;
            }
            to_far.shutdown().await
        };
        let back = async {
            tokio::io::copy(&mut from_far, &mut to_near).await?;
            to_near.shutdown().await
        };
        tokio::try_join!(there, back)
    });
    while let now @ (State::Open | State::Stalled | State::Distant) = { *state.borrow_and_update() } {
        tokio::select! {
            biased;
            changed = state.changed() => if changed.is_err() { return },
            _ = &mut copy, if now != State::Stalled => return,
        }
    }
}
