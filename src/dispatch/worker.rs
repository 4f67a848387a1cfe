//! Turning claims into requests. A worker reads what they lack, starts them and moves on; it never waits for a reply.
use super::cache::events::{self, BYTES_IN_A_SLOT};
use super::scheduler::{Claim, Job, Limits, Source, WorkerGroup};
use super::{Dispatcher, request};
use crate::clock;
use crate::model::event::Event;
use crate::model::id::DestinationId;
use crate::model::retry::DESTINATION_DELETED;
use crate::model::suspension::Suspensions;
use crate::model::time::Time;
use crate::store::queue::Pending;
use crate::store::tenancy::recipients::Recipient;
use crate::store::{Outage, Result};
use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

/// An edit's note opens a lane at once, so this is only to be safe.
const LONGEST_CLOSED: Duration = Duration::from_secs(600);
const CLOSED_WHILE_UNREADABLE: Duration = Duration::from_secs(10);

pub async fn run(dispatcher: &Dispatcher, group: WorkerGroup) {
    let mut outage = Outage::of("reading claimed deliveries");
    loop {
        let (claims, rest) = dispatcher.schedule(|scheduler, now| {
            (
                scheduler.grant(group, dispatcher.settings.claim_size, now),
                scheduler.next_alarm().map(|alarm| alarm.since(now)),
            )
        });
        if claims.is_empty() {
            let has_work = dispatcher.can_grant[group as usize].notified();
            let _ = tokio::time::timeout(rest.unwrap_or(LONGEST_CLOSED), has_work).await;
            continue;
        }
        let (mut unread, suspensions) = (Vec::new(), dispatcher.store.known_suspensions());
        for claim in claims {
            match known(dispatcher, &claim.job).zip(suspensions.as_deref()) {
                Some(((recipient, event), suspensions)) => {
                    if let Some(claim) = admit(dispatcher, claim, Some(&Ok(recipient.clone())), suspensions) {
                        request::start(dispatcher, claim, recipient, event.map(Ok));
                        space_out(group).await;
                    }
                }
                None => unread.push(claim),
            }
        }
        if !unread.is_empty() {
            let started = read_and_start(dispatcher, group, &mut unread).await;
            dispatcher.schedule(|scheduler, now| {
                unread.into_iter().for_each(|claim| scheduler.release(claim, now))
            });
            outage.pause_on_error(started).await;
        }
        // Requests start no faster than the processor gets through them, so new work never queues behind many.
        tokio::task::yield_now().await;
    }
}

/// Nearly each request to an unresponsive destination begins with a handshake, so other work goes between two.
async fn space_out(group: WorkerGroup) {
    if group == WorkerGroup::Unresponsive {
        tokio::task::yield_now().await;
    }
}

/// None if something has to be read for the job.
fn known(dispatcher: &Dispatcher, job: &Job) -> Option<(Arc<Recipient>, Option<Arc<Event>>)> {
    let cache = is_current(dispatcher, job).then(|| dispatcher.cache())?;
    let event = if events::is_small(job) { Some(cache.event(job.delivery.event_id)?) } else { None };
    Some((cache.recipient_for(job)?, event))
}

pub fn is_current(dispatcher: &Dispatcher, job: &Job) -> bool {
    dispatcher.store.edits.is_current(job.delivery.team, job.read_at)
}

/// Leaves in `claims` those that it did not deal with.
async fn read_and_start(dispatcher: &Dispatcher, group: WorkerGroup, claims: &mut Vec<Claim>) -> Result<()> {
    release_changed_jobs(dispatcher, claims).await?;
    let recipients = read_recipients(dispatcher, claims).await?;
    let suspensions = dispatcher.store.suspensions().await?;
    let recipient = |claim: &Claim| recipients.get(&claim.job.delivery.destination);
    *claims = std::mem::take(claims)
        .into_iter()
        .filter_map(|claim| {
            let recipient = recipient(&claim);
            admit(dispatcher, claim, recipient, &suspensions)
        })
        .collect();

    let small = Vec::from_iter(claims.iter().map(|claim| claim.job).filter(events::is_small));
    let mut events = events::read(dispatcher, &small).await?.into_iter();
    for claim in claims.drain(..) {
        let Some(Ok(recipient)) = recipient(&claim) else { unreachable!("it was admitted") };
        let event = if events::is_small(&claim.job) { events.next() } else { None };
        request::start(dispatcher, claim, recipient.clone(), event);
        space_out(group).await;
    }
    Ok(())
}

/// Of those that were read too long ago.
async fn release_changed_jobs(dispatcher: &Dispatcher, claims: &mut Vec<Claim>) -> Result<()> {
    let stale =
        claims.iter().filter(|claim| !is_current(dispatcher, &claim.job)).map(|claim| claim.job.delivery);
    let (unfiled, queued): (Vec<_>, Vec<_>) = stale.partition(|delivery| delivery.ticket.is_some());
    let ids = |all: &[Pending]| Vec::from_iter(all.iter().map(|delivery| delivery.id));
    // Whoever cancels one files its entry first, in the leader's place.
    let mut changed = dispatcher.store.cancelled(ids(&unfiled)).await?;
    let found = dispatcher.store.still_queued(ids(&queued)).await?;
    let found: HashSet<_> = found.iter().map(|is| (is.id, is.generation)).collect();
    changed.extend(queued.iter().filter(|was| !found.contains(&(was.id, was.generation))).map(|was| was.id));
    for claim in claims.extract_if(.., |claim| changed.contains(&claim.job.delivery.id)) {
        dispatcher.schedule(|scheduler, now| scheduler.release(claim, now));
    }
    Ok(())
}

/// A deleted one is left out.
async fn read_recipients(
    dispatcher: &Dispatcher,
    claims: &[Claim],
) -> Result<HashMap<DestinationId, Result<Arc<Recipient>>>> {
    let (mut recipients, mut unsure, read_at) = (HashMap::new(), HashSet::new(), Instant::now());
    for Claim { job, .. } in claims {
        let id = job.delivery.destination;
        match dispatcher.cache().recipient_for(job).filter(|_| is_current(dispatcher, job)) {
            Some(recipient) => drop(recipients.insert(id, Ok(recipient))),
            None => drop(unsure.insert(id)),
        }
    }
    recipients.retain(|id, _| !unsure.contains(id));
    let mut changed = Vec::new();
    for (id, version) in dispatcher.store.versions(unsure).await? {
        match dispatcher.cache().confirm(id, version, read_at) {
            Some(recipient) => drop(recipients.insert(id, Ok(recipient))),
            None => changed.push(id),
        }
    }
    for (id, recipient) in dispatcher.store.recipients(changed).await? {
        let recipient =
            recipient.map(Arc::new).inspect(|read| dispatcher.cache().put_recipient(read.clone(), read_at));
        recipients.insert(id, recipient);
    }
    Ok(recipients)
}

/// Returns the claim if its request may start, and deals with it otherwise.
fn admit(
    dispatcher: &Dispatcher,
    claim: Claim,
    recipient: Option<&Result<Arc<Recipient>>>,
    suspensions: &Suspensions,
) -> Option<Claim> {
    let (Dispatcher { sender, settings, .. }, now) = (dispatcher, clock::now());
    let suspension = suspensions.affecting(claim.job.delivery.team, now);
    let expires_at =
        settings.policy.expires_at(suspensions.holds.discount(claim.job.delivery.started_at, now));
    let closed_until = match recipient {
        None => {
            request::give_up(dispatcher, claim, DESTINATION_DELETED.into());
            return None;
        }
        // What expires under a suspension is left to the chore, which reports it.
        Some(_) if now >= expires_at && suspension.is_none() => {
            request::give_up(dispatcher, claim, settings.policy.schedule.abandoned());
            return None;
        }
        Some(Err(error)) => {
            tracing::error!(%error, destination = %claim.job.delivery.destination, "cannot send to a destination");
            now + CLOSED_WHILE_UNREADABLE
        }
        Some(Ok(recipient)) if recipient.destination.disabled || recipient.is_reordering => Time::MAX,
        Some(Ok(_)) if let Some(suspension) = suspension => {
            dispatcher.has_suspended_lanes.notify_one();
            suspension.ends_at()
        }
        Some(Ok(recipient)) if let Some(until) = sender.quiet_until(&recipient.destination) => until,
        Some(Ok(recipient)) => {
            let limits = Limits {
                url_number: recipient.destination.url_number,
                pace: recipient.destination.pace(),
                most_in_flight: sender.most_in_flight(&recipient.destination),
                extra_slots: recipient.bytes / BYTES_IN_A_SLOT,
                waits_long: sender.deadline(&recipient.destination) > settings.delivery_deadline,
                source: match &recipient.destination {
                    destination if destination.is_pulled() => Source::Nowhere,
                    destination if destination.ordered => Source::Queue,
                    _ => Source::InboxAndQueue,
                },
            };
            return dispatcher
                .schedule(|scheduler, now| scheduler.admit(claim, recipient.standing, limits, now));
        }
    };
    dispatcher.schedule(|scheduler, now| scheduler.close(claim, closed_until.min(now + LONGEST_CLOSED), now));
    None
}
