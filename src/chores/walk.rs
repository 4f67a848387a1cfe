//! Going through old rows in order of ID, a batch at a time.
use crate::model::time::Time;
use crate::store::Result;
use std::time::Duration;

/// Rows that have to be left are stepped over in every round, so rounds grow rarer as there are more of them.
const REST_FOR_EACH_BATCH: Duration = Duration::from_millis(50);
const LONGEST_REST: Duration = Duration::from_secs(600);

pub struct Walk<Id> {
    after: Option<Id>,
    batches_left_alone: u32,
    next_round: Time,
}

impl<Id> Default for Walk<Id> {
    fn default() -> Self {
        Self { after: None, batches_left_alone: 0, next_round: Time::EPOCH }
    }
}

impl<Id: Copy> Walk<Id> {
    /// `work` takes the ID to go on from. It gives the last one that it looked at, unless that was the last of all,
    /// and how many of the `batch` it dealt with. Returns whether more may be waiting.
    pub async fn step<F>(
        &mut self,
        batch: usize,
        now: Time,
        work: impl FnOnce(Option<Id>) -> F,
    ) -> Result<bool>
    where
        F: Future<Output = Result<(Option<Id>, usize)>>,
    {
        if now < self.next_round {
            return Ok(false);
        }
        let (last, dealt_with) = work(self.after).await?;
        self.after = last;
        self.batches_left_alone += u32::from(dealt_with < batch / 2);
        if last.is_none() {
            self.next_round =
                now + (REST_FOR_EACH_BATCH * std::mem::take(&mut self.batches_left_alone)).min(LONGEST_REST);
        }
        Ok(last.is_some())
    }
}
