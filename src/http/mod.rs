//! The HTTP server. Connections, bodies, replies and every wait on a client are bounded.
pub mod body;
mod connection;
mod leaving;
mod memory;
mod request;

pub use leaving::Leaving;

use axum::Router;
use request::Requests;
use std::sync::Arc;
use std::time::Duration;
use tokio::net::TcpListener;
use tokio::sync::{Notify, OwnedSemaphorePermit, Semaphore};
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

/// How long requests in progress may take once the server is told to stop.
const STOP_WITHIN: Duration = Duration::from_secs(15);

/// What went wrong behind a 5xx. It rides on the reply to the request's log line, and never reaches the caller.
#[derive(Clone, Debug)]
pub struct Cause(pub String);

/// What every connection shares.
struct Server {
    requests: Requests,
    stop: CancellationToken,
    /// Asks the oldest connection to close after the request that it is serving, if any.
    make_room: Notify,
}

/// Answers requests on up to `capacity` connections until `stop`, and then those already begun.
/// Each route answers both under the path `prefix` and without it.
pub async fn serve(
    listener: TcpListener,
    router: Router,
    prefix: String,
    capacity: u32,
    stop: CancellationToken,
) {
    let server = Arc::new(Server { requests: Requests::new(router, prefix), stop, make_room: Notify::new() });
    let slots = Arc::new(Semaphore::new(capacity as usize));
    server.stop.run_until_cancelled(accept(listener, &server, &slots)).await;
    if timeout(STOP_WITHIN, slots.acquire_many(capacity)).await.is_err() {
        tracing::warn!("stopping with requests still unanswered");
    }
}

async fn accept(listener: TcpListener, server: &Arc<Server>, slots: &Arc<Semaphore>) {
    loop {
        match listener.accept().await {
            Ok((stream, _)) => {
                let slot = free_slot(server, slots).await;
                let server = server.clone();
                tokio::spawn(async move {
                    connection::run(stream, &server).await;
                    drop(slot);
                });
            }
            Err(error) => {
                tracing::warn!(%error, "cannot accept a connection");
                sleep(Duration::from_millis(100)).await;
            }
        }
    }
}

/// Old connections give way to a new one, so that idle clients cannot lock the others out.
async fn free_slot(server: &Server, slots: &Arc<Semaphore>) -> OwnedSemaphorePermit {
    loop {
        if slots.available_permits() == 0 {
            server.make_room.notify_one();
        }
        if let Ok(Ok(slot)) = timeout(Duration::from_millis(2), slots.clone().acquire_owned()).await {
            return slot;
        }
    }
}
