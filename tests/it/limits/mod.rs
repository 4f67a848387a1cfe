//! Clients that send too much or too slowly, against a process whose memory is capped.
mod neighbours;
mod oversized;
mod stalled;

use crate::harness::*;
use rustix::process::Resource;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpSocket, TcpStream};

/// An allocation past this ends the process, and so the test.
const MEMORY_CAP: u64 = 384 << 20;
const KIB: usize = 1 << 10;
const MIB: usize = 1 << 20;

/// Runs `abuse` on a team while another team's events are published, each on a new connection, and delivered.
async fn beside_normal_traffic(engine: Engine, abuse: impl AsyncFnOnce(&Team)) {
    let site = Site::new(engine).await;
    // The cap counts address space, used or not: each thread's stack, and what the allocator reserves ahead.
    let frugal = [("TOKIO_WORKER_THREADS", "2"), ("MIMALLOC_ARENA_RESERVE", "32MiB")];
    let mut server = Server::listening(Process::spawn(site.command(&["serve"]).envs(frugal))).await;
    server.limit(Resource::Data, Some(MEMORY_CAP));
    let abused = Team::create(&server.api, &site.receiver, "abused").await;
    let normal = Team::create(&server.api, &site.receiver, "normal").await;
    normal.webhook("/normal").await;

    let normal = normal.through(&server.api.with_header("connection", "close"));
    let deliver_one = async || {
        let event = normal.publish("order.paid", json!({})).await;
        normal.delivery_with(&event, "status", "delivered").await;
    };
    let traffic = async {
        loop {
            deliver_one().await;
            tokio::time::sleep(SECOND / 10).await;
        }
    };
    tokio::select! {
        () = abuse(&abused) => {}
        () = traffic => {}
    }
    deliver_one().await;
    server.terminate().await.success();
}

/// A connection on which a test writes HTTP by hand.
struct Raw(TcpStream);

impl Raw {
    async fn connect(team: &Team) -> Self {
        Self(TcpStream::connect(team.api.address()).await.unwrap())
    }

    /// Sends the head of an operator's POST; `framing` is the header that says where its body ends.
    async fn post(team: &Team, path: &str, framing: &str) -> Self {
        Self::ask(team, OPERATOR_TOKEN, &format!("POST {path}"), framing).await
    }

    async fn ask(team: &Team, token: &str, method_and_path: &str, framing: &str) -> Self {
        // A small window, so that the kernel does not take a whole reply on the client's behalf.
        let socket = TcpSocket::new_v4().unwrap();
        socket.set_recv_buffer_size(4 * KIB as u32).unwrap();
        let mut raw = Self(socket.connect(team.api.address()).await.unwrap());
        let head = format!(
            "{method_and_path} HTTP/1.1\r\nhost: outhook\r\nauthorization: Bearer {token}\r\n\
             content-type: application/json\r\n{framing}\r\n\r\n"
        );
        raw.send(head.as_bytes()).await;
        raw
    }

    /// False once the server has closed the connection.
    async fn send(&mut self, bytes: &[u8]) -> bool {
        in_time("the server to read or close", self.0.write_all(bytes)).await.is_ok()
    }

    /// Reads no more of the reply than this.
    async fn status(&mut self) -> u16 {
        let mut start = [0; 12];
        in_time("a reply", self.0.read_exact(&mut start)).await.unwrap();
        String::from_utf8_lossy(&start[9..]).parse().unwrap()
    }

    /// Waits for the server to close the connection, and gives the status of its reply if it made one.
    async fn closed_with(mut self) -> Option<u16> {
        let mut reply = Vec::new();
        // A reset follows the reply when the server leaves input unread.
        in_time("the server to close", self.0.read_to_end(&mut reply)).await.ok();
        String::from_utf8_lossy(&reply).split(' ').nth(1).map(|status| status.parse().unwrap())
    }
}

async fn in_time<T>(what: &str, work: impl Future<Output = T>) -> T {
    tokio::time::timeout(2 * MINUTE, work).await.unwrap_or_else(|_| panic!("gave up waiting for {what}"))
}
