//! Finding a term's work in the queue.
use super::leadership::Leadership;
use super::scheduler::{Job, Lane};
use crate::clock;
use crate::model::delivery::BEHIND_ANOTHER;
use crate::store::Result;
use crate::store::queue::{Cursor, Head, Pending, QueueRange, Successors};
use std::collections::HashMap;
use std::time::Instant;

const LANES_REFILLED: usize = 128;
/// In one refill, shared among its keys.
const SUCCESSORS_READ: usize = 512;
const HEADS_READ: usize = 512;

/// Its reads never overlap the term's writes, so none returns a delivery that has just been recorded.
pub struct QueueReader<'a> {
    leadership: &'a Leadership,
    next_scan: Instant,
    scanned_through: Option<Head>,
}

impl<'a> QueueReader<'a> {
    pub fn new(leadership: &'a Leadership) -> Self {
        Self { leadership, next_scan: Instant::now(), scanned_through: None }
    }

    /// Returns whether more may be waiting.
    pub async fn read(&mut self) -> Result<bool> {
        Ok(self.scan_heads().await? | self.refill_lanes().await?)
    }

    /// Finds every destination with a backlog: at the start of a term, and then only to be safe.
    async fn scan_heads(&mut self) -> Result<bool> {
        let Leadership { dispatcher, term, .. } = self.leadership;
        if Instant::now() < self.next_scan {
            return Ok(false);
        }
        let mut heads = dispatcher.store.heads(*term, self.scanned_through.as_ref(), HEADS_READ).await?;
        self.leadership.schedule(|scheduler, term, now| {
            for head in &heads {
                let first = Cursor::before(head.due_at);
                scheduler.update_lane(term, (head.team, head.destination), now, |lane| lane.rewind(first));
            }
        });
        self.scanned_through = heads.pop();
        if self.scanned_through.is_none() {
            self.next_scan = Instant::now() + dispatcher.settings.poll_every;
        }
        Ok(self.scanned_through.is_some())
    }

    async fn refill_lanes(&self) -> Result<bool> {
        let to_refill = self.leadership.schedule(|scheduler, term, now| {
            scheduler.ring_alarms(now);
            scheduler.take_refills(term, LANES_REFILLED)
        });
        let Some(ranges) = to_refill.filter(|ranges| !ranges.is_empty()) else { return Ok(false) };
        let read_at = Instant::now();
        let found = self.read_ranges(&ranges).await;
        let job = |delivery: &Pending| Job { delivery: *delivery, read_at };
        let refill = |lane: &mut Lane, index: usize| match &found {
            Ok((refills, successors)) => {
                let (due, next) = &refills[index];
                for head in due {
                    lane.add(
                        job(head),
                        &Vec::from_iter(successors.get(&head.id).into_iter().flatten().map(job)),
                    );
                }
                next.iter().for_each(|next| lane.rewind(*next));
            }
            Err(_) => lane.rewind(ranges[index].from),
        };
        self.leadership.schedule(|scheduler, term, now| {
            for (index, range) in ranges.iter().enumerate() {
                scheduler.update_lane(term, (range.team, range.destination), now, |lane| refill(lane, index));
            }
        });
        found.map(|_| true)
    }

    /// For each range, what is due and the place of the first that was left; and what waits behind heads of keys.
    async fn read_ranges(
        &self,
        ranges: &[QueueRange],
    ) -> Result<(Vec<(Vec<Pending>, Option<Cursor>)>, Successors)> {
        let store = &self.leadership.dispatcher.store;
        let mut rows = HashMap::<_, Vec<_>>::new();
        for (destination, place, delivery) in store.queued(ranges).await? {
            rows.entry(destination).or_default().push((place, delivery));
        }
        let (now, mut refills, mut heads) = (clock::now(), Vec::new(), Vec::new());
        for range in ranges {
            let rows = rows.get(&range.destination).map_or(&[][..], Vec::as_slice);
            // The last of a full range only marks where the next begins.
            let count = rows.partition_point(|(place, _)| place.due_at <= now).min(range.count - 1);
            let due: Vec<_> = rows[..count].iter().filter_map(|(_, delivery)| *delivery).collect();
            let next = rows.get(count).map(|(place, _)| *place);
            // With many keys due, a lane has enough to do until their successors are freed.
            if next.is_some_and(|next| next.due_at > now) {
                heads.extend(due.iter().filter(|head| head.order_key.is_some() && head.tries == 0));
            }
            refills.push((due, next.filter(|next| next.due_at != BEHIND_ANOTHER)));
        }
        let successors = if heads.is_empty() || heads.len() > SUCCESSORS_READ {
            HashMap::new()
        } else {
            store.successors(&heads, SUCCESSORS_READ / heads.len()).await?
        };
        Ok((refills, successors))
    }
}
