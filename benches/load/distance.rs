//! A relay to PostgreSQL that adds a delay to each round trip. Statements that are sent together still travel together.
use anyhow::{Context, Result};
use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::mpsc::sync_channel;
use std::thread::{sleep, spawn};
use std::time::{Duration, Instant};
use url::Url;

const CHUNK_BYTES: usize = 64 << 10;
const CHUNKS_ON_THEIR_WAY: usize = 256;

/// The database's URL by way of a new relay. It has threads of its own, whose timers are finer than the runtime's.
pub fn relay_to(database: &Url, delay: Duration) -> Result<Url> {
    let server = (database.host_str().context("no host")?.to_owned(), database.port().unwrap_or(5432));
    let (listener, mut url) = (TcpListener::bind("127.0.0.1:0")?, database.clone());
    url.set_host(Some("127.0.0.1"))?;
    url.set_port(Some(listener.local_addr()?.port())).ok().context("no port")?;
    spawn(move || {
        for near in listener.incoming() {
            let joined = near.and_then(|near| {
                let far = TcpStream::connect(&server)?;
                carry(near.try_clone()?, far.try_clone()?, delay)?;
                carry(far, near, Duration::ZERO)
            });
            joined.unwrap_or_else(|error| eprintln!("the relay to PostgreSQL failed: {error}"));
        }
    });
    Ok(url)
}

fn carry(mut from: TcpStream, mut to: TcpStream, delay: Duration) -> std::io::Result<()> {
    to.set_nodelay(true)?;
    let (sent, on_their_way) = sync_channel(CHUNKS_ON_THEIR_WAY);
    spawn(move || {
        let mut chunk = vec![0; CHUNK_BYTES];
        while let Ok(length @ 1..) = from.read(&mut chunk)
            && sent.send((Instant::now() + delay, chunk[..length].to_vec())).is_ok()
        {}
    });
    spawn(move || {
        let _ = on_their_way.iter().try_for_each(|(due, chunk)| {
            sleep(due.saturating_duration_since(Instant::now()));
            to.write_all(&chunk)
        });
        to.shutdown(Shutdown::Both)
    });
    Ok(())
}
