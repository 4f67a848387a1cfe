//! Trying a destination with one marked event. Neither the event nor the attempt enters its history.
use crate::model::attempt::Signal;
use crate::model::catalogue::EventType;
use crate::model::delivery::PulledItem;
use crate::model::destination::Destination;
use crate::model::event::{Event, Field, Message};
use crate::model::headers::TEST_HEADER;
use crate::model::id::{DeliveryId, DestinationRef, EventId, Id, TeamId, TeamRef};
use crate::model::time::Time;
use crate::send::{Sent, attempt_at};
use crate::service::history::SentAttempt;
use crate::service::{Caller, Error, Need, Result, Service, ensure_state};
use crate::store::queue::Effects;
use crate::store::tenancy::recipients::Recipient;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use std::collections::VecDeque;
use std::sync::{Arc, Mutex};
use std::time::Duration;
use utoipa::ToSchema;

const PERIOD: Duration = Duration::from_secs(60);
const MOST_FOR_A_TEAM: usize = 10;
/// Past this, each team still gets one test a minute, so that others cannot lock it out.
const MOST_IN_ALL: usize = 1000;

#[derive(Debug, Default, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct TestRequest {
    /// Send this type with the catalogue's example as its `data`, in place of `outhook.test`
    #[serde(rename = "type")]
    #[schema(example = "order.paid")]
    pub event_type: Option<String>,
    /// With `event_type`: sent in place of the catalogue's example.
    #[serde(skip)]
    pub data: Option<Box<RawValue>>,
}

/// A test until a pull takes it. It stays out of the queue, where it would wait behind a backlog and hold up an order.
#[derive(Serialize, Deserialize)]
struct WaitingTest {
    delivery: DeliveryId,
    event: EventId,
    example: Option<(String, Box<RawValue>)>,
}

/// The tests that this process sent in the last minute, oldest first.
#[derive(Default)]
pub struct RecentTests(Mutex<VecDeque<(Time, TeamId)>>);

impl RecentTests {
    /// Counts one more, or says how long to wait for that.
    fn admit(&self, team: TeamId, now: Time) -> Result<(), Duration> {
        let mut recent = self.0.lock().unwrap();
        recent.retain(|(sent_at, _)| now < *sent_at + PERIOD);
        let most = if recent.len() < MOST_IN_ALL { MOST_FOR_A_TEAM } else { 1 };
        if let Some((sent_at, _)) = recent.iter().rev().filter(|(_, other)| *other == team).nth(most - 1) {
            return Err((*sent_at + PERIOD).since(now));
        }
        recent.push_back((now, team));
        Ok(())
    }
}

impl Service {
    pub async fn test_destination(
        &self,
        caller: &Caller,
        team: &TeamRef,
        name: &DestinationRef,
        request: TestRequest,
    ) -> Result<SentAttempt> {
        let mut destination = self.find_destination(caller, team, name, Need::Send).await?;
        let example = match (request.event_type, request.data) {
            (Some(name), None) => Some(self.example_of(caller, &name).await?),
            (name, data) => name.zip(data),
        };
        if example.is_some() {
            destination.headers.insert(TEST_HEADER.into(), "true".into());
        }
        let now = self.now();
        let suspension = self.suspension_affecting(destination.team_id).await?;
        let fix = "the operator has suspended sending; send the test once it has resumed";
        ensure_state(suspension.is_none(), "", "suspended", fix)?;
        self.admit_test(&destination, now)?;
        let (delivery, event) =
            (DeliveryId::new(now), Arc::new(self.test_event(&destination, example.clone(), now)));
        let own_format = destination.own_format.as_deref();
        if destination.is_pulled() {
            let test = serde_json::to_string(&WaitingTest { delivery, event: event.id, example });
            self.pull_queue.leave_test(&destination, test.expect("this is plain data")).await?;
            return Ok(self.with_request(
                attempt_at(now, &destination),
                None,
                (delivery, &event),
                own_format,
            ));
        }
        let access = self.authorize(caller, team, Need::Send).await?;
        let load = || async { Ok::<_, Error>((event.clone(), None)) };
        let Sent { mut attempt, signal, .. } =
            self.sender.send(delivery, Some(event.clone()), load, &destination).await?;
        if !access.may(Need::EditDestinations) {
            attempt.withhold_signature();
        }
        let effects = Effects {
            recovered: attempt.succeeded(),
            concerns_team: signal == Signal::Dead,
            ..Effects::of_signal(signal, &destination, self.now())
        };
        if !effects.is_empty() {
            self.store.apply_effects(&destination, effects, self.now()).await?;
        }
        Ok(self.with_request(attempt, destination.shown_url(), (delivery, &event), own_format))
    }

    /// The test that waits for a pull, unless another pull takes it first.
    pub(in crate::service) async fn take_test(&self, recipient: &Recipient) -> Result<Option<PulledItem>> {
        let (Some(text), to) = (&recipient.waiting_test, &recipient.destination) else { return Ok(None) };
        if self.suspension_affecting(to.team_id).await?.is_some()
            || !self.pull_queue.take_test(to, text).await?
        {
            return Ok(None);
        }
        let Ok(WaitingTest { delivery, event: id, example }) = serde_json::from_str(text) else {
            return Ok(None);
        };
        let mark = example.is_some().then(|| (TEST_HEADER.into(), "true".into()));
        let event = Event { id, ..self.test_event(to, example, id.created_at()) };
        let mut item = self.sender.item(delivery, &event, to, self.now()).ok();
        item.iter_mut().for_each(|item| item.headers.extend(mark.clone()));
        Ok(item)
    }

    /// The type's name and its example.
    pub async fn example_of(&self, caller: &Caller, name: &str) -> Result<(String, Box<RawValue>)> {
        match self.event_type(caller, name).await {
            Ok(EventType { name, example: Some(example), .. }) => Ok((name, example)),
            Ok(_) | Err(Error::NotFound(_)) => {
                let fix = "give a type that has an example in the catalogue, or leave out type";
                Err(Error::invalid("type", "no-example", fix))
            }
            Err(error) => Err(error),
        }
    }

    fn admit_test(&self, destination: &Destination, now: Time) -> Result<()> {
        let fix = "this destination has no url; give it one first";
        ensure_state(!destination.lacks_url(), "", "no-url", fix)?;
        // Discord bans senders that keep calling a webhook that it has rejected.
        let fix = "Outhook disabled this destination; give it a working url and enable it first";
        ensure_state(
            destination.disabled_reason.as_deref() != Some(Signal::DEAD),
            "",
            "destination-dead",
            fix,
        )?;
        if let Some(until) = self.sender.quiet_until(destination) {
            let why = "the receiver asked for a pause";
            return Err(Error::Throttled { reason: "destination-held", why, wait: until.since(now) });
        }
        let why = "too many tests were sent in the last minute";
        self.recent_tests.admit(destination.team_id, now).map_err(|wait| Error::Throttled {
            reason: "too-many-tests",
            why,
            wait,
        })
    }

    pub(super) fn test_event(
        &self,
        destination: &Destination,
        example: Option<(String, Box<RawValue>)>,
        now: Time,
    ) -> Event {
        let fields =
            example.iter().map(|(name, data)| Field { name: name.clone(), value: data.get().into() });
        let message = Message {
            title: format!("Test from {}", self.settings.brand),
            text: format!("This is a test of the destination \"{}\". It works.", destination.name),
            fields: fields.collect(),
            ..Message::default()
        };
        let (event_type, data) = example
            .as_ref()
            .map_or(("outhook.test", r#"{"test":true}"#), |(name, data)| (name.as_str(), data.get()));
        Event {
            id: EventId::new(now),
            team_id: destination.team_id,
            event_type: event_type.into(),
            created_at: now,
            occurred_at: None,
            content_type: None,
            from_sql: false,
            is_test: true,
            dedupe_key: None,
            ordering_key: None,
            traceparent: None,
            data: data.as_bytes().into(),
            message: Some(message.to_json().into()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_team_gets_a_test_whatever_the_others_have_sent() {
        let (recent, now) = (RecentTests::default(), Time::EPOCH);
        let admitted = |team| (0..20).filter(|_| recent.admit(team, now).is_ok()).count();
        let counts: Vec<_> = (0..150).map(|_| admitted(TeamId::new(now))).collect();
        assert_eq!(counts, [vec![10; 100], vec![1; 50]].concat());
    }
}
