//! An ordered destination's keys that have a delivery under way, each with those that were read from behind it.
//!
//! The next starts as soon as one has ended for good, without waiting for that to be recorded. After a crash they are
//! sent again from the first unrecorded one, in the same order.
use super::Job;
use crate::model::id::DeliveryId;
use crate::store::queue::OrderKey;
use std::collections::{HashMap, HashSet, VecDeque};

#[derive(Default)]
pub struct Chains(HashMap<OrderKey, VecDeque<Job>>);

impl Chains {
    pub fn is_under_way(&self, job: &Job) -> bool {
        job.delivery.order_key.is_some_and(|key| self.0.contains_key(&key))
    }

    /// Takes the successors up to the first that is taken already.
    pub fn begin(&mut self, head: &Job, successors: &[Job], taken: &mut HashSet<DeliveryId>) {
        if let Some(key) = head.delivery.order_key {
            self.0.insert(
                key,
                successors.iter().copied().take_while(|next| taken.insert(next.delivery.id)).collect(),
            );
        }
    }

    /// Leaves all successors to the queue, which may have come to hold earlier ones.
    pub fn drop_successors(&mut self, taken: &mut HashSet<DeliveryId>) {
        for left in self.0.values_mut().flat_map(std::mem::take) {
            taken.remove(&left.delivery.id);
        }
    }

    /// Gives the next if this one has ended for good. Otherwise the rest are left to the queue.
    pub fn end(&mut self, job: &Job, has_ended: bool, taken: &mut HashSet<DeliveryId>) -> Option<Job> {
        let key = job.delivery.order_key?;
        let next = self.0.get_mut(&key)?.pop_front_if(|_| has_ended);
        if next.is_none() {
            for left in self.0.remove(&key)? {
                taken.remove(&left.delivery.id);
            }
        }
        next
    }
}
