//! Two processes deliver for HTTP and SQL publishers to flaky receivers and consumers, while things break around them.
//! Each fault is followed by its recovery and a calm spell. Afterwards the checker holds what arrived against what was published.
//!
//! The seed fixes what each actor chooses, though not how their steps interleave. For a long run, set
//! `OUTHOOK_TEST_FAULTS`, `OUTHOOK_TEST_DELIVERIES` and `OUTHOOK_TEST_SECONDS` (all for each engine), `OUTHOOK_TEST_SEED`,
//! and `OUTHOOK_TEST_SMALL_DISK` (for one engine at a time).
mod caller;
mod checker;
mod consumers;
mod eraser;
mod formats;
mod installation;
mod ledger;
mod pace;
mod planted;
mod publishers;
mod receivers;
mod records;
mod repeats;
mod shared_pulls;
mod spend;
mod storage;

use crate::harness::*;
use caller::Caller;
use formats::Format;
use installation::{Fault, Installation};
use ledger::{Account, Episode, Ledger};
use rand::prelude::*;
use receivers::Receivers;
use std::sync::{Arc, Mutex};
use std::time::Instant;
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

const TEAMS: usize = 12;
const ORDERING_KEYS: usize = 4;
/// Most teams also have one that is ordered and one that is pulled.
const FIRST_DESTINATIONS: usize = 4;
const MOST_DESTINATIONS: usize = 8;
const DELIVERIES_FOR_A_FAULT: usize = 200;
const SECONDS_FOR_A_FAULT: usize = 3;
/// However late its backlog is worked off, a calm spell goes on for this part of the deliveries that each fault has.
const CALM_ONE_PART_IN: usize = 5;
/// Between the tries of a client that was turned away.
const PAUSE: Duration = Duration::from_millis(50);

type Shared = Arc<Mutex<Ledger>>;

struct Plan {
    faults: Vec<Fault>,
    deliveries: usize,
    /// The deliveries are published evenly over this time. Slow recoveries make the run longer, and add some.
    length: Duration,
}

on_both_engines!(nothing_is_lost);
async fn nothing_is_lost(engine: Engine) {
    let (kinds, mut rng) = (Fault::kinds(engine), StdRng::seed_from_u64(number("SEED", 1) as u64));
    let count = number("FAULTS", kinds.len());
    let deliveries = number("DELIVERIES", count * DELIVERIES_FOR_A_FAULT);
    let decks = std::iter::repeat_with(|| Vec::from_iter(kinds.sample(&mut rng, kinds.len()).copied()));
    let faults = decks.flatten().take(count).collect();
    let length = SECOND * number("SECONDS", count * SECONDS_FOR_A_FAULT) as u32;
    let started = Instant::now();
    let ledger = run(engine, Plan { faults, deliveries, length }, rng).await;

    let verdict = checker::check(&ledger);
    println!("{engine:?}, {} s: {verdict}", started.elapsed().as_secs());
    assert!(verdict.violations.is_empty());
    assert!(verdict.tried.values().all(|count| *count > 0), "the run left something untried");
    // With one fault of each kind, the share is a matter of where two or three of them happen to strike.
    if count > kinds.len() {
        assert!(verdict.share_of_repeats() < 0.02, "2% or more of the deliveries were repeated");
        assert!(verdict.share_in_calm() > 0.1, "leaders lost their terms in too many calm spells");
    }
}

async fn run(engine: Engine, plan: Plan, mut rng: StdRng) -> Ledger {
    let (ledger, mut installation) = (Shared::default(), Installation::start(engine).await);
    let receivers = Receivers::start(&ledger, rng.fork()).await;
    let (api, mut consumers) = (installation.clients(), Vec::new());
    Format::define_own(&api[0]).await;
    for number in 0..TEAMS {
        let team = Team::create(&api[0], &installation.site.receiver, &format!("team-{number}")).await;
        let budget = spend::set_budget(&team, number, plan.length).await;
        ledger.lock().unwrap().teams.push(Account { id: team.id, budget, ..Account::default() });
        for _ in 0..FIRST_DESTINATIONS {
            receivers.register(&api[0], number, false).await;
        }
        // The entries of the others are sent ahead of filing, and may never enter the queue.
        if number % 3 != 2 {
            receivers.register(&api[0], number, true).await;
            consumers
                .push(consumers::start(Caller::new(&ledger, &api, &mut rng), number, number % 2 == 1).await);
        }
    }

    let (stop, mut caller) = (CancellationToken::new(), || Caller::new(&ledger, &api, &mut rng));
    let running = stop.clone().drop_guard();
    ledger.lock().unwrap().pace.per_second = plan.deliveries as f64 / plan.length.as_secs_f64();
    let mut actors = publishers::start(&mut caller, &installation.site.database.url, &stop);
    actors.spawn(spend::report(caller(), stop.clone()));
    actors.spawn(eraser::erase(caller(), stop));

    let for_a_fault = plan.deliveries.div_ceil(plan.faults.len());
    let least_calm = for_a_fault / CALM_ONE_PART_IN;
    let stay_calm = async |until_in_all: usize| {
        let due = || ledger.lock().unwrap().pace.due();
        // A fault in the middle of catching up would repeat many seconds' worth of the usual rate.
        until_delivered(&ledger, due(), least_calm).await;
        until_delivered(&ledger, until_in_all.max(due() + least_calm), for_a_fault).await;
    };
    stay_calm(0).await;
    for (done, &fault) in plan.faults.iter().enumerate() {
        // A spell ends with a burst of deliveries, which a fault has no reason to follow.
        sleep(rng.random_range(Duration::ZERO..plan.length / plan.faults.len() as u32 / 6)).await;
        let began = Instant::now();
        installation.suffer(fault, &mut rng).await;
        let mended = Instant::now();
        records::until_all_accepted_is_recorded(&ledger, &installation.site).await;
        ledger.lock().unwrap().faults.push(Episode { fault, began, mended, recovered: Instant::now() });
        if done < TEAMS * (MOST_DESTINATIONS - FIRST_DESTINATIONS) {
            receivers.register(api.choose(&mut rng).unwrap(), done % TEAMS, false).await;
        }
        stay_calm(for_a_fault * (done + 1)).await;
    }
    drop(running);
    actors.join_all().await;
    spend::note_results(&ledger, &api[0]).await;
    installation.drain().await;
    drop(consumers);

    records::note_what_is_stored(&ledger, &installation.site).await;
    let lapses = installation.stop().await;
    Ledger { lapses, ..ledger.lock().unwrap().clone() }
}

/// Waits for as long as they get more. Meanwhile publishers may get ahead by `backlog`.
async fn until_delivered(ledger: &Shared, goal: usize, backlog: usize) {
    let delivered = || ledger.lock().unwrap().delivered.len();
    loop {
        let so_far = delivered();
        ledger.lock().unwrap().pace.allow(so_far + backlog);
        if so_far >= goal {
            break;
        }
        until("deliveries to go on", async || delivered() > so_far).await;
    }
}

fn number(name: &str, default: usize) -> usize {
    std::env::var(format!("OUTHOOK_TEST_{name}")).map_or(default, |text| text.parse().unwrap())
}
