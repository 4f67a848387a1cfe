//! A TCP link to a database, which a test can break.
use std::net::SocketAddr;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{mpsc, watch};
use tokio::time::Instant;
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

/// Is shown what a client sends, and says after how many of those bytes its connection goes silent.
type Tripwire = Box<dyn FnMut(&[u8]) -> Option<usize> + Send>;

/// What becomes of connections that went silent.
#[derive(Clone, Copy, PartialEq)]
enum Silence {
    Lasts,
    Ends,
    /// The client is told that the connection is gone, and the server never is.
    LastsForTheServer,
}

#[derive(Clone)]
struct Tampering {
    tripwire: Arc<Mutex<Option<Tripwire>>>,
    silence: watch::Sender<Silence>,
    delay: Arc<Mutex<Duration>>,
}

pub struct Link {
    /// The database's URL, by way of this link.
    pub url: String,
    pub address: SocketAddr,
    state: watch::Sender<State>,
    connections: Arc<AtomicUsize>,
    tampering: Tampering,
    _task: AbortOnDropHandle<()>,
}

impl Link {
    pub async fn to(database_url: &str) -> Self {
        let mut url = Url::parse(database_url).unwrap();
        let target = format!("{}:{}", url.host_str().unwrap(), url.port().unwrap_or(5432));
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        url.set_host(Some("127.0.0.1")).unwrap();
        let address = listener.local_addr().unwrap();
        url.set_port(Some(address.port())).unwrap();
        let (state, watcher) = watch::channel(State::Open);
        let connections = Arc::new(AtomicUsize::new(0));
        let tampering = Tampering {
            tripwire: Arc::default(),
            silence: watch::Sender::new(Silence::Lasts),
            delay: Arc::default(),
        };
        let (accepted, shared) = (connections.clone(), tampering.clone());
        let task = tokio::spawn(async move {
            while let Ok((near, _)) = listener.accept().await {
                accepted.fetch_add(1, Ordering::Relaxed);
                tokio::spawn(carry(near, target.clone(), watcher.clone(), shared.clone()));
            }
        });
        Self { url: url.into(), address, state, connections, tampering, _task: AbortOnDropHandle::new(task) }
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

    /// One connection stops carrying anything where `tripwire` says, in the middle of whatever it is sending.
    pub fn silence(&self, tripwire: impl FnMut(&[u8]) -> Option<usize> + Send + 'static) {
        self.tampering.silence.send_replace(Silence::Lasts);
        *self.tampering.tripwire.lock().unwrap() = Some(Box::new(tripwire));
    }

    pub fn has_tripped(&self) -> bool {
        self.tampering.tripwire.lock().unwrap().is_none()
    }

    /// Closes silent connections at the client's end alone.
    pub fn leave_half_open(&self) {
        *self.tampering.tripwire.lock().unwrap() = None;
        self.tampering.silence.send_replace(Silence::LastsForTheServer);
    }

    /// Adds this to every round trip. Statements that are sent together still travel together.
    pub fn delay(&self, by: Duration) {
        *self.tampering.delay.lock().unwrap() = by;
    }

    /// How many were ever accepted.
    pub fn connections(&self) -> usize {
        self.connections.load(Ordering::Relaxed)
    }

    /// What a stall or a silence held back arrives now.
    pub fn mend(&self) {
        self.tampering.silence.send_replace(Silence::Ends);
        self.state.send_replace(State::Open);
    }
}

async fn carry(mut near: TcpStream, target: String, mut state: watch::Receiver<State>, tampering: Tampering) {
    let is_distant = *state.borrow() == State::Distant;
    let mut copy = std::pin::pin!(async {
        if is_distant {
            tokio::time::sleep(DISTANT_CONNECT_TIME).await;
        }
        let mut far = TcpStream::connect(target).await?;
        near.set_nodelay(true)?;
        far.set_nodelay(true)?;
        while let Some(held_back) = copy_until_tripped(&mut near, &mut far, &tampering).await? {
            let mut silence = tampering.silence.subscribe();
            if *silence.wait_for(|silence| *silence != Silence::Lasts).await.unwrap()
                == Silence::LastsForTheServer
            {
                drop(near);
                return std::future::pending().await;
            }
            far.write_all(&held_back).await?;
        }
        if is_distant {
            tokio::time::sleep(DISTANT_HANG_UP_TIME).await;
        }
        far.shutdown().await?;
        tokio::io::copy(&mut far, &mut near).await
    });
    while let now @ (State::Open | State::Stalled | State::Distant) = { *state.borrow_and_update() } {
        tokio::select! {
            biased;
            changed = state.changed() => if changed.is_err() { return },
            _ = &mut copy, if now != State::Stalled => return,
        }
    }
}

/// Gives the bytes that the tripwire held back, or none once the client has hung up.
async fn copy_until_tripped(
    near: &mut TcpStream,
    far: &mut TcpStream,
    tampering: &Tampering,
) -> std::io::Result<Option<Vec<u8>>> {
    let ((mut from_near, mut to_near), (mut from_far, mut to_far)) = (near.split(), far.split());
    let there = async {
        let mut buffer = vec![0; 64 << 10];
        while let length @ 1.. = from_near.read(&mut buffer).await? {
            let passed = {
                let mut tripwire = tampering.tripwire.lock().unwrap();
                tripwire
                    .as_mut()
                    .and_then(|tripwire| tripwire(&buffer[..length]))
                    .inspect(|_| *tripwire = None)
            };
            to_far.write_all(&buffer[..passed.unwrap_or(length)]).await?;
            if let Some(passed) = passed {
                return Ok(Some(buffer[passed..length].to_vec()));
            }
        }
        Ok(None)
    };
    let back = async {
        let (on_its_way, mut arriving) = mpsc::channel(1024);
        let depart = async move {
            let mut buffer = vec![0; 64 << 10];
            while let length @ 1.. = from_far.read(&mut buffer).await? {
                let delay = Some(*tampering.delay.lock().unwrap()).filter(|delay| !delay.is_zero());
                on_its_way
                    .send((delay.map(|delay| Instant::now() + delay), buffer[..length].to_vec()))
                    .await
                    .ok();
            }
            std::io::Result::Ok(())
        };
        let arrive = async {
            while let Some((arrival, bytes)) = arriving.recv().await {
                if let Some(arrival) = arrival {
                    tokio::time::sleep_until(arrival).await;
                }
                to_near.write_all(&bytes).await?;
            }
            to_near.shutdown().await
        };
        tokio::try_join!(depart, arrive)?;
        std::future::pending().await
    };
    tokio::select! {
        held_back = there => held_back,
        failure = back => failure,
    }
}
