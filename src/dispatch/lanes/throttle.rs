//! Backlogs use the capacity that is left over. While destinations that have none keep the database busy,
//! all backlogs together get a small share, so that one team's flood does not slow the others.
use std::time::{Duration, Instant};

/// This many prompt outcomes in one commit means that they had to queue for it.
const CROWD: usize = 8;
const BUSY_FOR: Duration = Duration::from_millis(100);
/// Prompt deliveries that earn the backlogs one.
const PRICE: usize = 25;
/// Fewer are not worth a read.
const SMALLEST_READ: usize = 16;
const MOST_SAVED: usize = 4 * SMALLEST_READ * PRICE;

pub struct Throttle {
    busy_until: Instant,
    earned: usize,
}

impl Throttle {
    pub fn new(now: Instant) -> Self {
        Self { busy_until: now, earned: 0 }
    }

    pub fn note_commit(&mut self, prompt_outcomes: usize, now: Instant) {
        self.earned = (self.earned + prompt_outcomes).min(MOST_SAVED);
        if prompt_outcomes >= CROWD {
            self.busy_until = now + BUSY_FOR;
        }
    }

    pub fn is_busy(&self, now: Instant) -> bool {
        now < self.busy_until
    }

    /// How many parked deliveries may be read now, if any.
    pub fn allowance(&self, now: Instant) -> Option<usize> {
        let allowance = if self.is_busy(now) { self.earned / PRICE } else { usize::MAX };
        (allowance >= SMALLEST_READ).then_some(allowance)
    }

    pub fn charge(&mut self, deliveries: usize) {
        self.earned = self.earned.saturating_sub(deliveries * PRICE);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn backlogs_get_a_share_while_others_are_busy_and_everything_otherwise() {
        let now = Instant::now();
        let mut throttle = Throttle::new(now);
        throttle.note_commit(CROWD - 1, now);
        assert_eq!(throttle.allowance(now), Some(usize::MAX));
        throttle.note_commit(500, now);
        assert_eq!(throttle.allowance(now), Some(20));
        throttle.charge(20);
        assert_eq!(throttle.allowance(now), None);
        assert_eq!(throttle.allowance(now + BUSY_FOR), Some(usize::MAX));
    }
}
