//! One claim's request, from its start to its outcome.
use super::Dispatcher;
use super::leadership::Leadership;
use super::scheduler::{Claim, Report};
use super::verdict::Tried;
use crate::model::attempt::Signal;
use crate::model::event::Event;
use crate::send::Sent;
use crate::store::queue::{Effects, Fate, Outcome};
use crate::store::tenancy::recipients::Recipient;
use crate::telemetry::TracedEvent;
use std::sync::Arc;
use std::time::Duration;

/// How long a destination rests after a try that Outhook itself could not make.
const POSTPONED_FOR: Duration = Duration::from_secs(5);

pub fn start(dispatcher: &Dispatcher, claim: Claim, recipient: Arc<Recipient>, event: Arc<Event>) {
    let Some(leadership) = dispatcher.leaderships().get(&claim.term).cloned() else {
        return dispatcher.schedule(|scheduler, now| scheduler.release(claim, now));
    };
    leadership.requests.clone().spawn(async move {
        let Dispatcher { sender, health, .. } = &*leadership.dispatcher;
        if leadership.may_send() {
            let in_flight = health.note_request();
            let subject = TracedEvent::of(&event);
            let sending = sender.send(claim.job.delivery.id, event, &recipient.destination);
            if let Some(sent) = leadership.lost.run_until_cancelled(sending).await {
                if sent.signal == Signal::Postponed {
                    in_flight.postpone();
                    let dispatcher = &leadership.dispatcher;
                    return dispatcher
                        .schedule(|scheduler, now| scheduler.close(claim, now + POSTPONED_FOR, now));
                }
                if sent.signal == Signal::Cancelled {
                    return end_unsent(&leadership.dispatcher, claim, Fate::Cancelled);
                }
                in_flight.finish(&sent.attempt);
                health.note_attempt(subject, recipient.destination.id, claim.job.delivery.id, &sent.attempt);
                return finish(&leadership, claim, &recipient, sent);
            }
        }
        leadership.dispatcher.schedule(|scheduler, now| scheduler.release(claim, now));
    });
}

/// Fails the delivery with no attempt.
pub fn give_up(dispatcher: &Dispatcher, claim: Claim, reason: String) {
    end_unsent(dispatcher, claim, Fate::Failed(Some(reason)));
}

fn end_unsent(dispatcher: &Dispatcher, claim: Claim, fate: Fate) {
    let outcome = Outcome { delivery: claim.job.delivery, attempt: None, fate };
    let leadership = dispatcher.leaderships().get(&claim.term).cloned();
    dispatcher.schedule(|scheduler, now| scheduler.finish(claim, None, now));
    leadership.inspect(|leadership| leadership.unfiled().add_outcome(outcome, Effects::default()));
}

fn finish(leadership: &Leadership, claim: Claim, recipient: &Recipient, sent: Sent) {
    let (dispatcher, delivery) = (&leadership.dispatcher, claim.job.delivery);
    let Sent { attempt, signal, opened_connection } = sent;

    let (policy, timed_out) = (&dispatcher.settings.policy, signal == Signal::TimedOut);
    let tried = Tried { recipient, attempt: &attempt, signal, now: dispatcher.clock.now() };
    let took = Duration::from_millis(attempt.duration_ms.into());
    let discount_holds = |start| dispatcher.store.discount_holds(start, tried.now);
    let restraints = policy.restraints(&tried, recipient.destination.failing_since.map(discount_holds));
    // An event that could not be rendered says nothing about its destination.
    let report = (signal != Signal::Unusable).then(|| Report {
        standing: claim.standing().after(took, timed_out),
        took,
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
    leadership
        .unfiled()
        .add_outcome(Outcome { delivery, attempt: Some(attempt), fate }, restraints.followed_by(changes));
}
