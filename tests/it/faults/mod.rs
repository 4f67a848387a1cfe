//! Two processes deliver for HTTP and SQL publishers to flaky receivers and consumers, while things break around them.
//! Afterwards the checker holds what arrived against what was published.
//!
//! The seed fixes what each actor chooses, though not how their steps interleave. For a long run, set
//! `OUTHOOK_TEST_FAULTS` and `OUTHOOK_TEST_DELIVERIES` (both for each engine), `OUTHOOK_TEST_SEED`,
//! and `OUTHOOK_TEST_SMALL_DISK` (for one engine at a time).
mod checker;
mod consumers;
mod installation;
mod ledger;
mod publishers;
mod receivers;
mod shared_pulls;
mod storage;

use crate::harness::*;
use consumers::Consumer;
use installation::{Fault, Installation};
use ledger::{Ledger, Span};
use publishers::Publishers;
use rand::prelude::*;
use receivers::Receivers;
use std::sync::{Arc, Mutex};
use std::time::Instant;
use tokio::time::sleep;

const TEAMS: usize = 12;
const ORDERING_KEYS: usize = 4;
/// Besides one that is ordered and one that is pulled.
const FIRST_DESTINATIONS: usize = 4;
const MOST_DESTINATIONS: usize = 8;
/// Publishers are paced so that the deliveries last about as long as the faults.
const SECONDS_FOR_A_FAULT: f64 = 5.0;

type Shared = Arc<Mutex<Ledger>>;

on_both_engines!(nothing_is_lost);
async fn nothing_is_lost(engine: Engine) {
    let kinds = Fault::kinds(engine);
    let (faults, deliveries) = (number("FAULTS", kinds.len()), number("DELIVERIES", 3_000));
    let mut rng = StdRng::seed_from_u64(number("SEED", 1) as u64);
    let ledger = Shared::default();
    let mut installation = Installation::start(engine).await;
    let receivers = Receivers::start(&ledger, rng.fork()).await;
    let (api, mut consumers) = (installation.clients(), Vec::new());
    for team in 0..TEAMS {
        let id = Team::create(&api[0], &installation.site.receiver, &format!("team-{team}")).await.id;
        ledger.lock().unwrap().teams.push(id);
        for _ in 0..FIRST_DESTINATIONS {
            receivers.register(&api[0], team, false).await;
        }
        receivers.register(&api[0], team, true).await;
        consumers.push(Consumer::start(&ledger, &api, team, team % 2 == 1, rng.fork()).await);
    }

    let rate = deliveries as f64 / (faults as f64 * SECONDS_FOR_A_FAULT);
    let publishers = Publishers::start(&ledger, &api, &installation.site.database.url, rate, &mut rng);
    let mut deck = Vec::new();
    for done in 0.. {
        // Before the first fault no duplicate has an excuse, and each later one must strike a working system.
        more_deliveries(&ledger).await;
        if done >= faults && ledger.lock().unwrap().deliveries_owed >= deliveries {
            break;
        }
        if deck.is_empty() {
            deck = kinds.sample(&mut rng, kinds.len()).copied().collect();
        }
        let (fault, from) = (deck.pop().unwrap(), Instant::now());
        installation.suffer(fault, &mut rng).await;
        ledger.lock().unwrap().faults.push((fault, Span { from, to: Instant::now() }));
        if done < TEAMS * (MOST_DESTINATIONS - FIRST_DESTINATIONS) {
            receivers.register(api.choose(&mut rng).unwrap(), done % TEAMS, false).await;
        }
        sleep(rng.random_range(Duration::ZERO..3 * SECOND)).await;
    }
    publishers.stop().await;
    installation.drain().await;
    drop(consumers);

    let sql = installation.site.sql().await;
    let successes =
        "SELECT 1 FROM outhook.attempts WHERE error IS NULL GROUP BY delivery_id HAVING count(*) > 1";
    let sent_after_success = sql.count(&format!("({successes}) AS repeated")).await;
    for lapse in installation.stop().await {
        ledger.lock().unwrap().note_lapsed_lease(lapse);
    }

    let verdict = checker::check(&ledger.lock().unwrap());
    println!("{engine:?}: {verdict}");
    assert_eq!(sent_after_success, 0, "deliveries were sent again after a recorded success");
    assert!(verdict.violations.is_empty());
}

async fn more_deliveries(ledger: &Shared) {
    let receipts = || ledger.lock().unwrap().receipts.len();
    let before = receipts();
    until("deliveries to go on", async || receipts() >= before + 100).await;
}

fn number(name: &str, default: usize) -> usize {
    std::env::var(format!("OUTHOOK_TEST_{name}")).map_or(default, |text| text.parse().unwrap())
}
