//! How many requests one destination may have in flight, and how many deliveries are read ahead for it.
use super::Report;
use crate::model::standing::Standing;
use crate::model::time::Time;
use std::time::Duration;

const FIRST: usize = 4;
const WIDEST: usize = 512;
/// For a receiver that is slow or has begun to fail.
const WIDEST_IN_DOUBT: usize = 128;
const MOST_READ_AHEAD: usize = 1024;
/// A receiver that can answer at once is kept busy by this many, and by a few more for each millisecond that it needs.
/// More would only queue for the processor, in front of other teams' requests.
const ENOUGH_AT_ONCE: usize = 16;
const ENOUGH_FOR_A_MILLISECOND: usize = 4;
/// A reply that takes this long is slow by the receiver's doing, and not by that queue's.
const SLOW_REPLY: Duration = Duration::from_millis(100);
/// A claim from a backlog keeps its place in the window while a worker reads what it lacks.
const READS_FOR_A_CLAIM: u32 = 3;

pub struct Window {
    pub claims: usize,
    width: usize,
    /// Some keys of an ordered destination may hang alone. Their claims leave the width to the other keys.
    stuck: usize,
    /// When all its claims count as stuck, unless another starts.
    pub stuck_at: Option<Time>,
    fastest: Duration,
    read_ahead: usize,
    /// From the queue, since that was last read.
    drained: usize,
    /// What the last replies said that the service will take.
    room: Option<usize>,
    /// Others were in flight at the last reply, so the next may have been written before it.
    may_be_overtaken: bool,
}

impl Default for Window {
    fn default() -> Self {
        let (claims, stuck, stuck_at, read_ahead, drained, room, may_be_overtaken) = Default::default();
        Self {
            claims,
            width: FIRST,
            stuck,
            stuck_at,
            fastest: SLOW_REPLY,
            read_ahead,
            drained,
            room,
            may_be_overtaken,
        }
    }
}

impl Window {
    pub fn start_over(&mut self) {
        *self = Self { claims: self.claims, ..Self::default() };
    }

    pub fn has_room(&self, most_at_first: Option<usize>, now: Time) -> bool {
        self.claims < self.width + self.stuck(now)
            && self.room.or(most_at_first).is_none_or(|most| self.claims < most)
    }

    fn stuck(&self, now: Time) -> usize {
        if self.stuck_at.is_some_and(|at| at <= now) { self.claims.min(WIDEST_IN_DOUBT) } else { self.stuck }
    }

    pub fn start(&mut self, now: Time, is_ordered: bool) {
        (self.stuck, self.stuck_at) = (self.stuck(now), is_ordered.then(|| now + SLOW_REPLY));
        self.claims += 1;
    }

    pub fn end(&mut self) {
        self.claims -= 1;
        self.stuck = self.stuck.min(self.claims);
    }

    pub fn read_ahead(&self) -> usize {
        self.read_ahead.max(self.width)
    }

    /// The stuck may be among them, and the last only marks where the next read begins.
    pub fn take_rows_to_read(&mut self) -> usize {
        self.drained = 0;
        2 * self.read_ahead() + self.stuck + 2
    }

    /// Each read that is used up before the next one doubles, however far away the database is.
    pub fn note_drained(&mut self, has_run_dry: bool) {
        self.drained += 1;
        if has_run_dry {
            self.read_ahead = self.read_ahead.max(self.drained).min(MOST_READ_AHEAD);
        }
    }

    /// It doubles with each round of successes that it held back, and halves with each timeout.
    pub fn note_attempt(&mut self, report: &Report) {
        self.room = if self.may_be_overtaken { self.room.min(report.room) } else { report.room };
        self.may_be_overtaken = self.claims > 1;
        self.stuck = self.stuck.saturating_sub(usize::from(report.took >= SLOW_REPLY));
        if report.held_until.is_some() {
            (self.width, self.read_ahead) = (1, 0);
        } else if report.timed_out {
            (self.width, self.read_ahead) = ((self.width / 2).max(1), 0);
        } else if report.succeeded {
            self.fastest = self.fastest.min(report.took);
            let held_for = self.fastest + READS_FOR_A_CLAIM * report.distance;
            let enough = ENOUGH_AT_ONCE + ENOUGH_FOR_A_MILLISECOND * held_for.as_millis() as usize;
            if self.width > enough && report.took < SLOW_REPLY {
                self.width -= 1;
            } else if (self.claims - self.stuck) * 2 > self.width {
                self.width += 1;
            }
        }
        let is_sound = report.succeeded && report.standing == Standing::Prompt;
        self.width = self.width.min(if is_sound { WIDEST } else { WIDEST_IN_DOUBT });
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;
    use proptest::sample::Index;

    fn success(took: Duration, room: Option<usize>) -> Report {
        Report {
            standing: Standing::Prompt,
            took,
            distance: Duration::ZERO,
            succeeded: true,
            timed_out: false,
            opened_connection: false,
            held_until: None,
            paused_until: None,
            room,
        }
    }

    #[test]
    fn it_grows_only_as_wide_as_the_receiver_needs() {
        let width_after = |replies: &[u64]| {
            let mut window = Window::default();
            for took in replies.iter().cycle().take(1000).copied().map(Duration::from_millis) {
                window.claims = window.width;
                window.note_attempt(&success(took, None));
            }
            window.width
        };
        assert!((16..=17).contains(&width_after(&[0, 40, 40])));
        assert!((56..=57).contains(&width_after(&[10])));
        assert_eq!([width_after(&[200]), width_after(&[0, 200, 200, 200, 200, 200])], [512; 2]);
    }

    #[test]
    fn it_is_wider_by_what_claims_spend_on_a_distant_database() {
        let (mut window, distance) = (Window::default(), Duration::from_millis(20));
        for _ in 0..1000 {
            window.claims = window.width;
            window.note_attempt(&Report { distance, ..success(Duration::ZERO, None) });
        }
        assert!((256..=257).contains(&window.width));
    }

    #[test]
    fn a_failure_or_a_slow_reply_narrows_the_widest() {
        let sound = success(SLOW_REPLY, None);
        for report in [Report { succeeded: false, ..sound }, Report { standing: Standing::Slow, ..sound }] {
            let mut window = Window { claims: WIDEST, width: WIDEST, ..Window::default() };
            window.note_attempt(&report);
            assert_eq!(window.width, 128);
        }
    }

    #[test]
    fn a_reply_that_was_overtaken_gives_no_room_back() {
        let mut window = Window::default();
        let rooms = [(4, 1), (2, 3), (1, 2), (3, 1), (4, 1)].map(|(room, in_flight)| {
            window.claims = in_flight;
            window.note_attempt(&success(Duration::ZERO, Some(room)));
            window.room.unwrap()
        });
        assert_eq!(rooms, [4, 2, 1, 1, 4]);
    }

    proptest! {
        #![proptest_config(crate::model::seeded())]

        /// Requests start, reach the service and are answered in any order, until it says that it is full.
        #[test]
        fn no_request_finds_the_service_full(mut remaining in 1..12_usize, steps in any::<[(u8, Index); 200]>()) {
            let (mut window, mut on_their_way, mut replies) = (Window::default(), 0, Vec::new());
            for (step, which) in steps {
                window.claims = on_their_way + replies.len();
                match step % 3 {
                    0 if window.has_room(Some(1), Time::EPOCH) => on_their_way += 1,
                    1 if on_their_way > 0 => {
                        prop_assert!(remaining > 0);
                        (on_their_way, remaining) = (on_their_way - 1, remaining - 1);
                        replies.push(remaining);
                    }
                    2 if !replies.is_empty() => match replies.swap_remove(which.index(replies.len())) {
                        0 => break,
                        room => window.note_attempt(&success(Duration::ZERO, Some(room))),
                    },
                    _ => {}
                }
            }
            prop_assert!(on_their_way <= remaining);
        }
    }
}
