//! How many deliveries the publishers should have caused by now.
use std::time::Instant;

#[derive(Clone, Default)]
pub struct Pace {
    pub per_second: f64,
    /// The time spent at this ceiling is not made up for, so a machine that cannot keep up gets no more load meanwhile.
    most: usize,
    due: f64,
    asked_at: Option<Instant>,
}

impl Pace {
    pub fn allow(&mut self, in_all: usize) {
        self.most = self.most.max(in_all);
    }

    pub fn due(&mut self) -> usize {
        let now = Instant::now();
        let passed = now - self.asked_at.replace(now).unwrap_or(now);
        self.due = (self.due + self.per_second * passed.as_secs_f64()).min(self.most as f64);
        self.due as usize
    }
}
