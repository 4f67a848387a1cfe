//! How much to do in one transaction: little enough that nobody waits long for its locks or for SQLite's writer, and
//! enough that a distant database is not spent on round trips.
use super::Db;
use crate::store::{Error, Result, Store};
use std::ops::RangeInclusive;
use std::time::Duration;

const STEP_TIME: Duration = Duration::from_millis(25);
/// About twice what a transaction takes, so that half of its time goes into rows.
const ROUND_TRIPS_IN_A_STEP: u32 = 30;

pub struct StepSize {
    db: Db,
    bounds: RangeInclusive<usize>,
    size: usize,
    /// A timeout lowers it, even below the bounds, and it rises again slowly.
    ceiling: usize,
}

fn round_trip(db: &Db) -> Duration {
    if let Db::Postgres(database) = db { database.round_trip() } else { Duration::ZERO }
}

impl Store {
    pub fn round_trip(&self) -> Duration {
        round_trip(&self.db)
    }

    pub fn step_size(&self, bounds: RangeInclusive<usize>) -> StepSize {
        StepSize::new(&self.db, bounds)
    }
}

impl StepSize {
    /// It starts at the lower bound, in whatever unit the caller counts.
    pub(super) fn new(db: &Db, bounds: RangeInclusive<usize>) -> Self {
        Self { db: db.clone(), size: *bounds.start(), ceiling: *bounds.end(), bounds }
    }

    pub fn get(&self) -> usize {
        self.size.min(self.ceiling)
    }

    /// After a step that tried to do this much.
    pub fn adjust<T>(&mut self, tried: usize, took: Duration, result: &Result<T>) {
        match result {
            Err(Error::TimedOut(_)) => self.ceiling = (tried.min(self.get()) / 2).max(1),
            // A step that had little to do says little about a full one.
            Ok(_) if tried * 2 >= self.get() => {
                let factor = (STEP_TIME + ROUND_TRIPS_IN_A_STEP * round_trip(&self.db))
                    .div_duration_f64(took)
                    .clamp(0.5, 2.0);
                self.size =
                    ((tried as f64 * factor) as usize).clamp(*self.bounds.start(), *self.bounds.end());
                self.ceiling = (self.ceiling + self.ceiling.div_ceil(32)).min(*self.bounds.end());
            }
            _ => {}
        }
    }
}
