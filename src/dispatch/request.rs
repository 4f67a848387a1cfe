//! One claim's request, from its start to its outcome.
use super::cache::events::{self, Found, Unloaded};
use super::leadership::Leadership;
use super::scheduler::{Claim, Report};
use super::verdict::Tried;
use super::{Dispatcher, LAST_WRITE};
use crate::clock;
use crate::health::Count;
use crate::model::alert::is_notice;
use crate::model::attempt::Signal;
use crate::model::event::Event;
use crate::send::Sent;
use crate::store::queue::{Effects, Fate, Outcome, Pending};
use crate::store::tenancy::recipients::Recipient;
use crate::telemetry::{TracedAttempt, TracedEvent};
use std::pin::{Pin, pin};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};
use tokio_util::task::task_tracker::TaskTrackerToken;

/// How long a destination rests after a try that Outhook itself could not make.
const POSTPONED_FOR: Duration = Duration::from_secs(5);
/// And after one that found no room for its event or could not read it, or whose team's outcomes wait to be written.
const SHORT_PAUSE: Duration = Duration::from_millis(100);
/// How long a delivery waits whose payload cannot be decrypted.
const PUT_OFF_FOR: Duration = Duration::from_secs(60);

/// `found` is None for an event that the request has to read itself.
pub fn start(dispatcher: &Dispatcher, mut claim: Claim, recipient: Arc<Recipient>, found: Option<Found>) {
    let Some(leadership) = dispatcher.leaderships.lock().get(&claim.term).cloned() else {
        return dispatcher.schedule(|scheduler, now| scheduler.release(claim, now));
    };
    let at_hand = match found.map(events::sendable).transpose() {
        Ok(at_hand) => at_hand,
        Err(unloaded) => return end_unloaded(&leadership, claim, unloaded),
    };
    if !leadership.unfiled().admit_request(claim.job.delivery.team, Instant::now()) {
        return dispatcher.schedule(|scheduler, now| scheduler.pause(claim, now + SHORT_PAUSE, now));
    }
    let mut tracked = leadership.requests.token();
    tokio::spawn(async move {
        let (dispatcher, job, standing) = (&*leadership.dispatcher, claim.job, claim.holds_memory_as());
        if !leadership.may_send() {
            return dispatcher.schedule(|scheduler, now| scheduler.release(claim, now));
        }
        let (Dispatcher { sender, health, .. }, Pending { id, team, event_id, .. }) =
            (dispatcher, job.delivery);
        // The event itself is not kept until the reply.
        let remember = |event: &Event| (TracedEvent::of(event).traceparent, is_notice(&event.event_type));
        let remembered = at_hand.as_ref().map_or_else(OnceLock::new, |event| remember(event).into());
        // Boxed, because most requests have no use for it.
        let load = || {
            Box::pin(async {
                let loaded = events::load(dispatcher, job, standing).await?;
                remembered.get_or_init(|| remember(&loaded.0));
                leadership.may_send().then_some(loaded).ok_or(Unloaded::NotNow)
            })
        };
        let (in_flight, sending) =
            (health.note_request(), pin!(sender.send(id, at_hand, load, &recipient.destination)));
        let deadline = sender.deadline(&recipient.destination);
        let sent = see_through(&leadership, &mut claim.job.delivery, deadline, &mut tracked, sending).await;
        drop(in_flight);
        match sent {
            None => dispatcher.schedule(|scheduler, now| scheduler.release(claim, now)),
            Some(Err(Unloaded::NotNow)) if claim.job.delivery.generation == job.delivery.generation => {
                dispatcher.schedule(|scheduler, now| scheduler.pause(claim, now + SHORT_PAUSE, now));
            }
            Some(Err(unloaded)) => end_unloaded(&leadership, claim, unloaded),
            Some(Ok(Sent { signal: Signal::Cancelled, .. })) => {
                end_unsent(&leadership, claim, Fate::Cancelled)
            }
            Some(Ok(Sent { signal: Signal::Postponed, .. })) => {
                health.count(Count::AttemptsPostponed, 1);
                dispatcher.schedule(|scheduler, now| scheduler.close(claim, now + POSTPONED_FOR, now));
            }
            Some(Ok(sent)) => {
                health.measure_attempt(&sent.attempt);
                let (traceparent, is_notice) = remembered.get().copied().unwrap_or_default();
                let subject = TracedEvent { team, event: event_id, traceparent };
                let (destination, attempt) = (recipient.destination.id, &sent.attempt);
                health.note_attempt(TracedAttempt { subject, destination, delivery: id, attempt });
                finish(&leadership, claim, &recipient, sent, is_notice);
            }
        }
    });
}

/// None if the term is lost. One that is handed over first puts the delivery off until the request must have ended.
async fn see_through<T>(
    leadership: &Leadership,
    delivery: &mut Pending,
    deadline: Duration,
    tracked: &mut TaskTrackerToken,
    mut sending: Pin<&mut impl Future<Output = T>>,
) -> Option<T> {
    let Leadership { handing_over, released, lost, .. } = leadership;
    if let sent @ Some(_) = handing_over.run_until_cancelled(&mut sending).await {
        return sent;
    }
    let straggle = async {
        leadership.allow_a_straggler(deadline + LAST_WRITE);
        let fate = Fate::RetryAt(clock::now() + deadline + LAST_WRITE);
        leadership
            .unfiled()
            .add_outcome(Outcome { delivery: *delivery, attempt: None, fate }, Effects::default());
        (delivery.generation, delivery.ticket) = (delivery.generation + 1, None);
        *tracked = leadership.stragglers.token();
        let sent = sending.await;
        // Its row is as this outcome expects only once the handover is written.
        released.cancelled().await;
        sent
    };
    lost.run_until_cancelled(straggle).await.filter(|_| !lost.is_cancelled())
}

/// Fails the delivery with no attempt.
pub fn give_up(dispatcher: &Dispatcher, claim: Claim, reason: String) {
    let Some(leadership) = dispatcher.leaderships.lock().get(&claim.term).cloned() else {
        return dispatcher.schedule(|scheduler, now| scheduler.release(claim, now));
    };
    end_unsent(&leadership, claim, Fate::Failed(Some(reason)));
}

/// It costs the delivery no try.
fn end_unloaded(leadership: &Leadership, claim: Claim, unloaded: Unloaded) {
    let now = clock::now();
    let fate = match unloaded {
        Unloaded::Gone(reason) => Fate::Failed(Some(reason.into())),
        Unloaded::Unopened => Fate::RetryAt(now + PUT_OFF_FOR),
        // The handover put it off for a request that is now never made.
        Unloaded::NotNow => Fate::RetryAt(now),
    };
    end_unsent(leadership, claim, fate);
}

fn end_unsent(leadership: &Leadership, claim: Claim, fate: Fate) {
    let outcome = Outcome { delivery: claim.job.delivery, attempt: None, fate };
    leadership.dispatcher.schedule(|scheduler, now| scheduler.finish_unsent(claim, now));
    leadership.unfiled().add_outcome(outcome, Effects::default());
}

fn finish(leadership: &Leadership, claim: Claim, recipient: &Recipient, sent: Sent, is_notice: bool) {
    let (dispatcher, delivery) = (&leadership.dispatcher, claim.job.delivery);
    let Sent { attempt, signal, opened_connection } = sent;

    let (policy, timed_out) = (&dispatcher.settings.policy, signal == Signal::TimedOut);
    let tried = Tried { recipient, attempt: &attempt, signal, is_notice, now: clock::now() };
    let took = Duration::from_millis(attempt.duration_ms.into());
    let discount_holds = |start| dispatcher.store.discount_holds(start, tried.now);
    let restraints = policy.restraints(&tried, recipient.destination.failing_since.map(discount_holds));
    // An event that could not be rendered says nothing about its destination.
    let report = (signal != Signal::Unusable).then(|| Report {
        standing: claim.standing.after(took, timed_out),
        took,
        distance: dispatcher.store.round_trip(),
        succeeded: attempt.succeeded(),
        timed_out,
        opened_connection,
        held_until: restraints.stops_until(),
        room: if let Signal::Room(room) = signal { Some(room) } else { None },
        paused_until: if let Signal::Pause(pause) = signal {
            Some(tried.now.after_at_least(pause))
        } else {
            None
        },
    });
    let failed_before = dispatcher.schedule(|scheduler, now| scheduler.finish(claim, report, now));
    let changes =
        report.map(|report| tried.health_changes(report.standing, failed_before)).unwrap_or_default();
    let fate = policy.fate(&tried, delivery.tries + 1, discount_holds(delivery.started_at));
    let mut effects = restraints.followed_by(changes);
    effects.concerns_team = tried.concerns_team(&effects);
    leadership.unfiled().add_outcome(Outcome { delivery, attempt: Some(attempt), fate }, effects);
}
