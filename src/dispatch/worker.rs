//! Turning claims into requests. A worker starts them and moves on; it never waits for a reply.
use super::lanes::{Claim, STALL};
use super::shift::Shift;
use super::verdict::Tried;
use crate::model::destination::Destination;
use crate::model::retry::DESTINATION_DELETED;
use crate::send::Sent;
use crate::store::Outage;
use crate::store::queue::{Effects, Fate, Outcome, Pending};
use std::collections::HashMap;
use std::sync::Arc;
use tokio::sync::mpsc;

/// Bounded by the lanes, which grant nothing while too many outcomes are unrecorded.
type Outcomes = mpsc::UnboundedSender<Outcome>;

pub async fn run(shift: &Arc<Shift>, outcomes: Outcomes) {
    let (dispatcher, mut outage) = (&shift.dispatcher, Outage::of("reading claimed deliveries"));
    loop {
        let (claims, has_stalled) =
            shift.lanes(|lanes, now| (lanes.grant(dispatcher.settings.claim_size, now), lanes.has_stalled()));
        if claims.is_empty() {
            tokio::select! {
                () = shift.has_work.notified() => {}
                () = tokio::time::sleep(STALL), if has_stalled => {}
            }
            continue;
        }
        let found =
            shift.store.pending(claims.iter().map(|claim| claim.due.id), dispatcher.clock.now()).await;
        let found = outage.ride_out(found).await.unwrap_or_default();
        let mut found: HashMap<_, _> = found.into_iter().map(|pending| (pending.id, pending)).collect();
        for claim in claims {
            match found.remove(&claim.due.id) {
                Some(pending) => start(shift, claim, pending, &outcomes),
                None => shift.lanes(|lanes, now| lanes.release(claim, now)),
            }
        }
    }
}

fn start(shift: &Arc<Shift>, claim: Claim, mut pending: Pending, outcomes: &Outcomes) {
    let (sender, policy) = (&shift.dispatcher.sender, &shift.dispatcher.settings.policy);
    let give_up = |claim: Claim, reason: String| {
        let outcome = Outcome {
            due: claim.due,
            generation: pending.generation,
            attempt: None,
            fate: Fate::Failed(Some(reason)),
            effects: Effects::default(),
        };
        shift.lanes(|lanes, now| lanes.finish(claim, None, now));
        // The recorder is gone only when the term is, and then the delivery stays pending.
        let _ = outcomes.send(outcome);
    };
    let destination = match pending.destination.take() {
        None => return give_up(claim, DESTINATION_DELETED.into()),
        Some(_) if shift.dispatcher.clock.now() >= policy.expires_at(pending.started_at) => {
            return give_up(claim, policy.schedule.abandoned());
        }
        Some(Ok(destination)) if !destination.disabled && sender.quiet_until(&destination).is_none() => {
            destination
        }
        Some(closed) => {
            if let Err(error) = closed {
                tracing::error!(%error, "cannot send to a destination");
            }
            return shift.lanes(|lanes, now| lanes.put_off(claim, now));
        }
    };
    shift.lanes(|lanes, _| lanes.narrow(&claim, sender.most_in_flight(&destination)));
    if let Some(claim) = shift.lanes(|lanes, now| lanes.admit(claim, destination.rate_limit, now)) {
        let (shift, outcomes) = (shift.clone(), outcomes.clone());
        tokio::spawn(async move {
            if shift.may_send()
                && let Some(outcome) =
                    shift.lost.run_until_cancelled(attempt(&shift, claim, pending, &destination)).await
            {
                let _ = outcomes.send(outcome);
            }
        });
    }
}

async fn attempt(shift: &Shift, claim: Claim, pending: Pending, destination: &Destination) -> Outcome {
    let (dispatcher, due) = (&shift.dispatcher, claim.due);
    let request = dispatcher.health.note_request();
    let Sent { attempt, signal, opened_connection } =
        dispatcher.sender.send(due.id, pending.event, destination).await;
    request.finish(&attempt);
    tracing::debug!(delivery = %due.id, destination = %due.destination, attempt.status, attempt.error, opened_connection, "attempted");

    let failed_before = shift.lanes(|lanes, now| lanes.finish(claim, Some((&attempt, signal)), now));
    let tried = Tried { destination, attempt: &attempt, signal, now: dispatcher.clock.now() };
    let fate = dispatcher.settings.policy.fate(&tried, pending.tries + 1, pending.started_at);
    let effects = dispatcher.settings.policy.effects(&tried, failed_before);
    Outcome { due, generation: pending.generation, attempt: Some(attempt), fate, effects }
}
