//! How many requests one destination may have in flight, and how many deliveries are read ahead for it.
use super::Report;
use std::time::Duration;

const FIRST: usize = 4;
const WIDEST: usize = 128;
/// A receiver that can answer at once is kept busy by this many, and by a few more for each millisecond that it needs.
/// More would only queue for the processor, in front of other teams' requests.
const ENOUGH_AT_ONCE: usize = 16;
const ENOUGH_FOR_A_MILLISECOND: usize = 4;
/// A reply that takes this long is slow by the receiver's doing, and not by that queue's.
const SLOW_REPLY: Duration = Duration::from_millis(100);

pub struct Window {
    width: usize,
    fastest: Duration,
    read_ahead: usize,
    /// What the last replies said that the service will take.
    room: Option<usize>,
    /// Others were in flight at the last reply, so the next may have been written before it.
    may_be_overtaken: bool,
}

impl Default for Window {
    fn default() -> Self {
        Self { width: FIRST, fastest: SLOW_REPLY, read_ahead: 0, room: None, may_be_overtaken: false }
    }
}

impl Window {
    pub fn within(&self, most_at_first: Option<usize>) -> usize {
        self.room.or(most_at_first).map_or(self.width, |most| most.min(self.width))
    }

    pub fn read_ahead(&self) -> usize {
        self.read_ahead.max(self.width)
    }

    pub fn note_running_dry(&mut self) {
        self.read_ahead = (self.read_ahead + 1).min(WIDEST);
    }

    /// It doubles with each round of successes that it held back, and halves with each timeout.
    pub fn note_attempt(&mut self, report: &Report, in_flight: usize, stays_open: bool) {
        self.room = if self.may_be_overtaken { self.room.min(report.room) } else { report.room };
        self.may_be_overtaken = in_flight > 1;
        if report.held_until.is_some() {
            (self.width, self.read_ahead) = (1, 0);
        } else if report.timed_out {
            (self.width, self.read_ahead) = ((self.width / 2).max(if stays_open { FIRST } else { 1 }), 0);
        } else if report.succeeded {
            self.fastest = self.fastest.min(report.took);
            let enough = ENOUGH_AT_ONCE + ENOUGH_FOR_A_MILLISECOND * self.fastest.as_millis() as usize;
            if self.width > enough && report.took < SLOW_REPLY {
                self.width -= 1;
            } else if in_flight * 2 > self.width {
                self.width = (self.width + 1).min(WIDEST);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::standing::Standing;
    use proptest::prelude::*;
    use proptest::sample::Index;

    fn success(took: Duration, room: Option<usize>) -> Report {
        Report {
            standing: Standing::Prompt,
            took,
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
                window.note_attempt(&success(took, None), window.width, false);
            }
            window.width
        };
        assert!((16..=17).contains(&width_after(&[0, 40, 40])));
        assert!((56..=57).contains(&width_after(&[10])));
        assert_eq!([width_after(&[30]), width_after(&[0, 200, 200, 200])], [128; 2]);
    }

    #[test]
    fn a_reply_that_was_overtaken_gives_no_room_back() {
        let mut window = Window::default();
        let rooms = [(4, 1), (2, 3), (1, 2), (3, 1), (4, 1)].map(|(room, in_flight)| {
            window.note_attempt(&success(Duration::ZERO, Some(room)), in_flight, false);
            window.within(Some(1))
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
                let in_flight = on_their_way + replies.len();
                match step % 3 {
                    0 if in_flight < window.within(Some(1)) => on_their_way += 1,
                    1 if on_their_way > 0 => {
                        prop_assert!(remaining > 0);
                        (on_their_way, remaining) = (on_their_way - 1, remaining - 1);
                        replies.push(remaining);
                    }
                    2 if !replies.is_empty() => match replies.swap_remove(which.index(replies.len())) {
                        0 => break,
                        room => window.note_attempt(&success(Duration::ZERO, Some(room)), in_flight, false),
                    },
                    _ => {}
                }
            }
            prop_assert!(on_their_way <= remaining);
        }
    }
}
