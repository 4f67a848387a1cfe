//! Two consumers share one destination, each through a process of its own, while those processes are killed.
//! For a long run, set `OUTHOOK_TEST_PULLED` to the number of events.
use super::installation::{Fault, Installation};
use super::number;
use crate::harness::*;
use rand::prelude::*;
use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex};
use std::time::Instant;
use tokio::time::sleep;
use tokio_util::task::AbortOnDropHandle;

const HIDE_FOR: Duration = Duration::from_secs(3);
const PAUSE: Duration = Duration::from_millis(50);
const KILLS: [Fault; 3] = [Fault::Kill, Fault::KillAll, Fault::Kill];

/// One item in one consumer's hands. The hold began between these two times.
struct Hold {
    consumer: usize,
    asked_at: Instant,
    given_at: Instant,
}

#[derive(Default)]
struct Seen {
    /// By event.
    holds: HashMap<String, Vec<Hold>>,
    /// When the server first answered an acknowledgement of each.
    acknowledged: HashMap<String, Instant>,
    /// The sum of those answers.
    counted: u64,
}

on_both_engines!(each_event_is_acknowledged_and_never_held_twice);
async fn each_event_is_acknowledged_and_never_held_twice(engine: Engine) {
    let (events, mut rng) = (number("PULLED", 2_000), StdRng::seed_from_u64(number("SEED", 1) as u64));
    let mut installation = Installation::start(engine).await;
    let nodes = installation.clients();
    let team = Team::create(&nodes[0], &installation.site.receiver, "acme").await;
    let (hook, seen) = (team.pulled(json!({})).await, Arc::<Mutex<Seen>>::default());
    let start = |(consumer, node): (usize, &Client)| {
        let work =
            consume(consumer, node.with_token(hook.token()), hook.path.clone(), seen.clone(), rng.fork());
        AbortOnDropHandle::new(tokio::spawn(work))
    };
    let consumers: Vec<_> = nodes.iter().enumerate().map(start).collect();
    let progress = || {
        assert!(!consumers.iter().any(|consumer| consumer.is_finished()), "a consumer failed");
        seen.lock().unwrap().acknowledged.len()
    };

    // Each kill strikes while the consumers are at work on a backlog.
    let mut published = HashSet::new();
    for (round, kill) in KILLS.into_iter().enumerate() {
        let (before, after) = (published.len(), events * (round + 1) / KILLS.len());
        while published.len() < after {
            published.extend(team.publish_many((after - published.len()).min(1_000)).await);
        }
        until("some of them to be acknowledged", async || progress() > before + (after - before) / 4).await;
        installation.suffer(kill, &mut rng).await;
    }
    installation.drain().await;
    until("the last answers", async || progress() >= events).await;
    let sql = installation.site.sql().await;
    assert_eq!(sql.count("outhook.deliveries WHERE failed_at IS NULL").await, events);
    assert_eq!(sql.count("outhook.attempts WHERE error IS NULL").await, events);
    drop(consumers);
    installation.stop().await;

    let seen = &mut *seen.lock().unwrap();
    assert_eq!(HashSet::from_iter(seen.acknowledged.keys().cloned()), published);
    assert!(seen.counted <= events as u64, "an acknowledgement counted twice");
    let mut items_by = [0, 0];
    for (event, holds) in &seen.holds {
        for (index, hold) in holds.iter().enumerate() {
            items_by[hold.consumer] += 1;
            assert!(hold.asked_at < seen.acknowledged[event], "{event} was given after it was acknowledged");
            assert!(holds[..index].iter().all(|other| could_be_apart(hold, other)), "{event} was held twice");
        }
    }
    let repeats = items_by.iter().sum::<usize>() - events;
    println!("{engine:?}: {events} events; the consumers got {items_by:?} items, {repeats} of them repeats");
    assert!(items_by.iter().all(|items| *items > 0) && repeats > 0);
}

/// The server counts in whole milliseconds.
fn could_be_apart(a: &Hold, b: &Hold) -> bool {
    let longest_gap = (a.given_at - b.asked_at).max(b.given_at - a.asked_at);
    longest_gap + Duration::from_millis(1) >= HIDE_FOR
}

/// Drops one item in a hundred, as a consumer that crashed would.
async fn consume(consumer: usize, api: Client, path: String, seen: Arc<Mutex<Seen>>, mut rng: StdRng) {
    let ask = async |action: &str, body: Value| loop {
        let asked_at = Instant::now();
        match api.try_send("POST", &format!("{path}/{action}"), body.to_string()).await {
            Ok(Reply { status: 429 | 503, .. }) | Err(_) => sleep(PAUSE).await,
            Ok(reply) => break (asked_at, reply.expect(200)),
        }
    };
    loop {
        // A short wait keeps each hold's start well known.
        let hide_for = format!("{}s", HIDE_FOR.as_secs());
        let pull = json!({"limit": rng.random_range(1..=100), "wait": "100ms", "hide_for": hide_for});
        let ((asked_at, page), given_at) = (ask("pull", pull).await, Instant::now());
        let (mut ids, mut events) = (Vec::new(), Vec::new());
        for item in page["items"].as_array().unwrap() {
            let event = text(&item["headers"]["webhook-id"]);
            let hold = Hold { consumer, asked_at, given_at };
            seen.lock().unwrap().holds.entry(event.clone()).or_default().push(hold);
            if rng.random_bool(0.99) {
                ids.push(&item["id"]);
                events.push(event);
            }
        }
        let (_, answer) = ask("ack", json!({"ids": ids})).await;
        let seen = &mut *seen.lock().unwrap();
        seen.counted += answer["acknowledged"].as_u64().unwrap();
        for event in events {
            seen.acknowledged.entry(event).or_insert_with(Instant::now);
        }
    }
}
