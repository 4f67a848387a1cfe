//! Keeping the lanes supplied from the queue. A read here may be stale, since workers read each row again.
use super::lanes::STALL;
use super::shift::Shift;
use crate::model::time::Time;
use crate::store::Outage;
use crate::store::Result;
use crate::store::queue::Cursor;
use std::time::{Duration, Instant};
use tokio::time::{sleep, timeout_at};

const PAGE: usize = 512;
/// How soon work is noticed that this process did not publish itself.
const POLL: Duration = Duration::from_millis(40);
const LOOK_BACK: Duration = Duration::from_millis(500);
const SWEEP: Duration = Duration::from_millis(200);
/// A finder waits while this much is yet to be parked. The sweep gives way first.
const MOST_PARKING_FOR_RECENT: usize = 16 * PAGE;
const MOST_PARKING_FOR_SWEEP: usize = PAGE;

pub async fn run(shift: &Shift) {
    tokio::join!(find_recent(shift), sweep(shift), find_backlogs(shift), park(shift), drain(shift));
}

/// Looks only at the newest end of the due index, so that nothing older can stand in front of new work.
async fn find_recent(shift: &Shift) {
    let dispatcher = &shift.dispatcher;
    let (mut commits, mut outage) = (shift.store.commits(), Outage::of("looking for due deliveries"));
    let mut next_poll = Instant::now();
    loop {
        let hint = timeout_at(next_poll.into(), commits.earliest()).await.ok();
        let polling = Instant::now() >= next_poll;
        let since = hint.into_iter().chain(polling.then(|| dispatcher.clock.now() - LOOK_BACK)).min();
        let found = scan(shift, since.unwrap_or(Time::EPOCH), MOST_PARKING_FOR_RECENT).await;
        if outage.ride_out(found).await.is_some() && polling && shift.lanes(|lanes, _| lanes.is_recording()) {
            dispatcher.health.note_round(shift.term.partition);
        }
        if polling {
            next_poll = Instant::now() + POLL.min(dispatcher.settings.poll_every);
        }
    }
}

/// Finds the rest: a transaction may commit long after the time that it stamped on its rows.
async fn sweep(shift: &Shift) {
    let mut outage = Outage::of("sweeping the queue");
    loop {
        let started = Instant::now();
        let found = outage.ride_out(scan(shift, Time::EPOCH, MOST_PARKING_FOR_SWEEP).await).await;
        // An index full of dead rows makes a sweep slow, and then it must not take the database's whole time.
        let rest = if found == Some(0) { SWEEP.max(started.elapsed() * 4) } else { SWEEP };
        sleep(rest.min(shift.dispatcher.settings.poll_every)).await;
    }
}

/// Offers everything that fell due between `since` and now, and returns how much of it was new.
async fn scan(shift: &Shift, since: Time, most_parking: usize) -> Result<usize> {
    let (mut place, now, mut new) = (Cursor::before(since), shift.dispatcher.clock.now(), 0);
    loop {
        while shift.lanes(|lanes, _| lanes.parking()) > most_parking {
            sleep(Duration::from_millis(2)).await;
        }
        let page = shift.store.due(shift.term, place, now, PAGE).await?;
        new += shift.lanes(|lanes, now| lanes.offer(&page, now));
        match page.last() {
            Some(last) if page.len() == PAGE => place = last.cursor(),
            _ => return Ok(new),
        }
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
        sleep(SWEEP.min(shift.dispatcher.settings.poll_every)).await;
    }
}

async fn park(shift: &Shift) {
    let mut outage = Outage::of("parking deliveries");
    loop {
        shift.has_parking.notified().await;
        let batch = shift.lanes(|lanes, _| lanes.take_parking(PAGE));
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
