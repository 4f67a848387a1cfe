use super::capacity::MOST_REQUESTS;
use super::*;
use crate::model::destination::Shape;
use crate::model::id::{AttemptId, Id};
use crate::model::time::Time;
use crate::store::queue::{Effects, Fate};

/// `count` deliveries to a new destination of a new team.
fn backlog(count: usize, bytes: usize) -> Vec<Due> {
    let (team, destination) = (TeamId::new(Time::EPOCH), DestinationId::new(Time::EPOCH));
    (0..count)
        .map(|_| Due { id: DeliveryId::new(Time::EPOCH), team, destination, bytes, at: Time::EPOCH })
        .collect()
}

fn attempt(error: Option<&str>) -> Attempt {
    Attempt {
        id: AttemptId::new(Time::EPOCH),
        started_at: Time::EPOCH,
        duration_ms: 1,
        status: None,
        error: error.map(Into::into),
        response: None,
        shape: Shape::Standard,
        signed_with: String::new(),
    }
}

/// Grants all that may go, ends each request the same way, and returns how many there were.
fn round(lanes: &mut Lanes, error: Option<&str>, signal: Signal, now: Instant) -> usize {
    let claims = lanes.grant(usize::MAX, now);
    let count = claims.len();
    for claim in claims {
        let due = claim.due;
        lanes.finish(claim, Some((&attempt(error), signal)), now);
        let outcome =
            Outcome { due, generation: 0, attempt: None, fate: Fate::Delivered, effects: Effects::default() };
        lanes.recorded(&[outcome], Time::EPOCH, now);
    }
    count
}

#[test]
fn a_delivery_is_granted_once_however_often_it_is_found() {
    let (now, found) = (Instant::now(), backlog(2, 1));
    let mut lanes = Lanes::new(now);
    lanes.offer(&found, now);
    let claims = lanes.grant(64, now);
    assert_eq!(claims.len(), 2);
    for claim in claims {
        lanes.offer(&found, now);
        lanes.finish(claim, Some((&attempt(None), Signal::None)), now);
    }
    lanes.offer(&found, now);
    assert!(lanes.grant(64, now).is_empty(), "until its outcome is recorded");
}

#[test]
fn a_window_grows_with_success_and_shrinks_with_timeouts() {
    let now = Instant::now();
    let mut lanes = Lanes::new(now);
    let mut found = backlog(200, 1).into_iter();
    let growing = [(); 4].map(|()| {
        lanes.offer(&found.by_ref().take(32).collect::<Vec<_>>(), now);
        round(&mut lanes, None, Signal::None, now)
    });
    assert!(growing[0] == 4 && growing.is_sorted_by(|a, b| a < b), "{growing:?}");
    round(&mut lanes, Some("timed out"), Signal::TimedOut, now);
    assert_eq!(round(&mut lanes, Some("timed out"), Signal::TimedOut, now), 1);
}

#[test]
fn destinations_that_hang_leave_room_for_a_new_one() {
    for (hanging, bytes) in [(1200, 1), (20, 1 << 20)] {
        let now = Instant::now();
        let mut lanes = Lanes::new(now);
        for _ in 0..hanging {
            lanes.offer(&backlog(10, bytes), now);
        }
        assert!(lanes.grant(usize::MAX, now).len() <= MOST_REQUESTS / 2);
        let healthy = backlog(1, bytes);
        lanes.offer(&healthy, now);
        assert_eq!(
            lanes.grant(64, now).iter().map(|claim| claim.due.id).collect::<Vec<_>>(),
            [healthy[0].id]
        );
    }
}

#[test]
fn a_flood_is_parked_and_then_read_back_in_small_pieces() {
    let (now, flood) = (Instant::now(), backlog(1000, 1));
    let mut lanes = Lanes::new(now);
    lanes.offer(&flood, now);
    let parked = lanes.take_parking(usize::MAX);
    assert_eq!(parked.len(), 1000 - 32);
    assert!(!lanes.has_drain());

    lanes.parked(&parked, now);
    let (destination, _, count) = lanes.take_drain(now).unwrap();
    lanes.drained(destination, &parked[..count], count, now);
    assert!(count < 20 && !lanes.has_drain());
    assert_eq!(lanes.grant(1, now)[0].due.id, parked[0].id);
}

#[test]
fn skimming_gets_past_a_backlog_without_parking_it() {
    let (now, behind) = (Instant::now(), backlog(1, 1));
    let mut lanes = Lanes::new(now);
    assert!(!lanes.skim(&[backlog(1000, 1), behind.clone()].concat(), now));
    assert_eq!((lanes.parking(), lanes.grant(2, now)[1].due.id), (0, behind[0].id));
}

#[test]
fn a_hold_stops_even_the_claims_already_granted() {
    let now = Instant::now();
    let mut lanes = Lanes::new(now);
    lanes.offer(&backlog(10, 1), now);
    let mut claims = lanes.grant(2, now);
    lanes.finish(claims.remove(0), Some((&attempt(Some("429")), Signal::Hold(Duration::from_secs(5)))), now);
    assert!(lanes.admit(claims.remove(0), None, now).is_none());
    assert!(lanes.grant(64, now).is_empty());
    assert_eq!(lanes.parking(), 9);
}

#[test]
fn a_rate_limit_spreads_requests_evenly() {
    let start = Instant::now();
    let mut lanes = Lanes::new(start);
    lanes.offer(&backlog(100, 1), start);
    let mut sent_at = Vec::new();
    for millis in (0..2000).step_by(5) {
        let now = start + Duration::from_millis(millis);
        for claim in lanes.grant(64, now) {
            if let Some(claim) = lanes.admit(claim, Some(10), now) {
                sent_at.push(millis);
                lanes.release(claim, now);
            }
        }
    }
    assert_eq!(sent_at.len(), 20);
    assert!(sent_at.windows(11).all(|eleven| eleven[10] - eleven[0] >= 1000), "{sent_at:?}");
}
