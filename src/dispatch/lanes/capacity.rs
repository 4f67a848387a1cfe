//! What all destinations together may have in flight, and who gets the last of it.
use super::lane::{Lane, Standing};
use crate::model::id::TeamId;
use crate::store::queue::Due;
use std::collections::HashMap;

pub const MOST_REQUESTS: usize = 2560;
const MOST_FOR_A_TEAM: usize = 512;
const MOST_BYTES: usize = 24 << 20;
/// Payloads up to this size are bounded by their number alone, so that large ones cannot crowd them out.
const SMALL: usize = 8 << 10;

#[derive(Default)]
pub struct Capacity {
    requests: usize,
    bytes: usize,
    by_team: HashMap<TeamId, usize>,
}

impl Capacity {
    /// Doubtful requests stop at half of each limit and those of answering destinations at seven eighths.
    /// The rest is for a destination's only request, so that even one which has to prove itself finds room.
    pub fn admits(&self, lane: &Lane, due: &Due) -> bool {
        let eighths = match (lane.standing, lane.in_flight) {
            (Standing::Hanging, _) | (Standing::Unproven, 1..) => 4,
            (Standing::Answering, 1..) => 7,
            (_, 0) => 8,
        };
        let for_team = self.by_team.get(&lane.team).copied().unwrap_or(0);
        self.requests < MOST_REQUESTS / 8 * eighths
            && (weight(due) == 0 || self.bytes < MOST_BYTES / 8 * eighths)
            && (lane.in_flight == 0 || for_team < MOST_FOR_A_TEAM / 8 * eighths)
    }

    pub fn take(&mut self, due: &Due) {
        self.requests += 1;
        self.bytes += weight(due);
        *self.by_team.entry(due.team).or_default() += 1;
    }

    pub fn give_back(&mut self, due: &Due) {
        self.requests -= 1;
        self.bytes -= weight(due);
        if let Some(for_team @ 2..) = self.by_team.remove(&due.team) {
            self.by_team.insert(due.team, for_team - 1);
        }
    }
}

fn weight(due: &Due) -> usize {
    due.bytes.saturating_sub(SMALL)
}
