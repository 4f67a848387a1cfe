//! Keeping the lanes supplied from the queue. A read here may be stale, since workers read each row again.
use super::lanes::STALL;
use super::shift::Shift;
use crate::model::time::Time;
use crate::store::Outage;
use crate::store::Result;
use crate::store::queue::{Cursor, Due};
use std::time::{Duration, Instant};
use tokio::sync::Notify;
use tokio::time::{sleep, timeout_at};

const PAGE: usize = 512;
/// Rows for one parking write, which on SQLite everyone else has to wait for.
const PARKING_BATCH: usize = 128;
/// How soon work is noticed that this process did not publish itself.
const POLL: Duration = Duration::from_millis(50);
const LOOK_BACK: Duration = Duration::from_millis(500);
/// For when the longer look would read pages of what the lanes already hold.
const SHORT_LOOK_BACK: Duration = Duration::from_millis(100);
const SWEEP: Duration = Duration::from_millis(500);
/// What each page of a whole sweep puts the next one off by.
const REST_FOR_EACH_PAGE: Duration = Duration::from_millis(20);
const WHILE_PARKED: Duration = Duration::from_millis(200);
/// New work waits while this much is yet to be parked.
const MOST_PARKING: usize = 8192;
/// Between batches of an old backlog that is being parked.
const CLEARING_PAUSE: Duration = Duration::from_millis(10);
const BUSY_CLEARING_PAUSE: Duration = Duration::from_millis(500);

pub async fn run(shift: &Shift) {
    let overflowed = Notify::new();
    tokio::join!(
        find_recent(shift),
        sweep(shift, &overflowed),
        clear(shift, &overflowed),
        find_backlogs(shift),
        park(shift),
        drain(shift)
    );
}

/// Looks only at the newest end of the due index, so that nothing older can stand in front of new work.
async fn find_recent(shift: &Shift) {
    let dispatcher = &shift.dispatcher;
    let (mut commits, mut outage) = (shift.store.commits(), Outage::of("looking for due deliveries"));
    let (mut next_poll, mut look_back) = (Instant::now(), LOOK_BACK);
    loop {
        let hint = timeout_at(next_poll.into(), commits.earliest()).await.ok();
        let polling = Instant::now() >= next_poll;
        let since = hint.into_iter().chain(polling.then(|| dispatcher.clock.now() - look_back)).min();
        let mut pages = Pages::of(shift, since.unwrap_or(Time::EPOCH), PAGE);
        let found = async {
            while let Some(page) = pages.next().await? {
                shift.lanes(|lanes, now| lanes.offer(&page, now));
                wait_for_parking(shift, MOST_PARKING).await;
            }
            Ok(())
        };
        if outage.ride_out(found.await).await.is_some()
            && polling
            && shift.lanes(|lanes, _| lanes.is_recording())
        {
            dispatcher.health.note_round(shift.term.partition);
        }
        if polling {
            next_poll = Instant::now() + POLL.min(dispatcher.settings.poll_every);
            look_back = if pages.full > 0 { SHORT_LOOK_BACK } else { LOOK_BACK };
        }
    }
}

/// Finds the rest: what fell due while nobody led, and transactions that committed long after their timestamp.
/// It only reads, so it is soon past even a huge backlog and at the deliveries behind it. Such a backlog
/// is read seldom, and the sweeps in between take only what has fallen due since.
async fn sweep(shift: &Shift, overflowed: &Notify) {
    let mut outage = Outage::of("sweeping the queue");
    let mut skim = async |since| {
        let mut pages = Pages::of(shift, since, PAGE);
        while let Some(page) = outage.ride_out(pages.next().await).await? {
            if !shift.lanes(|lanes, now| lanes.skim(&page, now)) {
                overflowed.notify_one();
            }
        }
        Some((pages.until, pages.full))
    };
    // What was published during the change of leader goes before any backlog.
    skim(shift.dispatcher.clock.now() - shift.dispatcher.settings.lease * 2).await;

    let (mut next_whole, mut swept_until) = (Instant::now(), Time::EPOCH);
    loop {
        let started = Instant::now();
        if started < next_whole {
            skim(swept_until).await;
        } else if let Some((until, pages)) = skim(Time::EPOCH).await {
            (next_whole, swept_until) = (Instant::now() + REST_FOR_EACH_PAGE * pages, until);
        }
        // An index full of dead rows must not take much of the database's time.
        sleep(SWEEP.max(started.elapsed() * 20).min(shift.dispatcher.settings.poll_every)).await;
    }
}

/// Goes through what the sweep had to leave, and parks it at a pace that leaves the database to new work.
async fn clear(shift: &Shift, overflowed: &Notify) {
    let mut outage = Outage::of("clearing a backlog");
    loop {
        overflowed.notified().await;
        let mut pages = Pages::of(shift, Time::EPOCH, PARKING_BATCH);
        while let Some(Some(page)) = outage.ride_out(pages.next().await).await {
            let (parking, is_busy) = shift.lanes(|lanes, now| {
                lanes.offer(&page, now);
                (lanes.parking(), lanes.is_busy(now))
            });
            if is_busy || parking > 0 {
                wait_for_parking(shift, PARKING_BATCH).await;
                sleep(if is_busy { BUSY_CLEARING_PAUSE } else { CLEARING_PAUSE }).await;
            }
        }
    }
}

/// What fell due between some time and the start of the reading.
struct Pages<'a> {
    shift: &'a Shift,
    place: Option<Cursor>,
    until: Time,
    size: usize,
    /// How many pages so far were full.
    full: u32,
}

impl<'a> Pages<'a> {
    fn of(shift: &'a Shift, since: Time, size: usize) -> Self {
        Self { shift, place: Some(Cursor::before(since)), until: shift.dispatcher.clock.now(), size, full: 0 }
    }

    async fn next(&mut self) -> Result<Option<Vec<Due>>> {
        let Some(place) = self.place else { return Ok(None) };
        let page = self.shift.store.due(self.shift.term, place, self.until, self.size).await?;
        self.place = page.last().filter(|_| page.len() == self.size).map(Due::cursor);
        self.full += u32::from(self.place.is_some());
        Ok(Some(page))
    }
}

async fn wait_for_parking(shift: &Shift, most: usize) {
    while shift.lanes(|lanes, _| lanes.parking()) > most {
        sleep(Duration::from_millis(2)).await;
    }
}

/// Finds parked deliveries that may go: an earlier leader's, and those whose hold or disabling has ended.
async fn find_backlogs(shift: &Shift) {
    let (mut after, mut outage) = (None, Outage::of("looking for parked deliveries"));
    loop {
        let page = shift.store.backlogs(shift.term, after, shift.dispatcher.clock.now(), PAGE).await;
        let page = outage.ride_out(page).await.unwrap_or_default();
        after = page.last().filter(|_| page.len() == PAGE).map(|last| last.destination);
        shift.lanes(|lanes, now| {
            lanes.tidy(now);
            for backlog in page.iter().filter(|backlog| backlog.may_drain) {
                lanes.note_backlog(backlog.destination, backlog.team, now);
            }
        });
        let rest = if page.is_empty() { SWEEP } else { WHILE_PARKED };
        sleep(rest.min(shift.dispatcher.settings.poll_every)).await;
    }
}

async fn park(shift: &Shift) {
    let mut outage = Outage::of("parking deliveries");
    loop {
        shift.has_parking.notified().await;
        let batch = shift.lanes(|lanes, _| lanes.take_parking(PARKING_BATCH));
        if !batch.is_empty() {
            let written =
                shift.store.park(batch.iter().map(|due| due.id), shift.dispatcher.clock.now()).await;
            outage.ride_out(written).await;
            shift.lanes(|lanes, now| lanes.parked(&batch, now));
        }
    }
}

async fn drain(shift: &Shift) {
    let mut outage = Outage::of("reading parked deliveries");
    loop {
        shift.has_drain.notified().await;
        let Some((destination, place, count)) = shift.lanes(|lanes, now| lanes.take_drain(now)) else {
            if shift.lanes(|lanes, _| lanes.has_drain()) {
                sleep(STALL).await;
            }
            continue;
        };
        let found = outage.ride_out(shift.store.parked(destination, place, count).await).await;
        shift.lanes(|lanes, now| lanes.drained(destination, &found.unwrap_or_default(), count, now));
    }
}
