//! What a reader gets of payloads, and of the replies and errors that may quote one.
//!
//! Staff get none in a list. They open one event at a time, which the team's audit log records.
use crate::model::audit::{AuditEntry, Subject};
use crate::model::delivery::Delivery;
use crate::model::error_code::ErrorCode;
use crate::model::event::{Event, KeyedEvent};
use crate::service::{Caller, Need, Result, Service, TeamAccess};
use std::time::Duration;

const VIEW_NOTED_FOR: Duration = Duration::from_hours(1);

impl TeamAccess {
    pub(super) fn listed_event(&self, keyed: KeyedEvent) -> KeyedEvent {
        if self.may(Need::BrowsePayloads) { keyed } else { without_payload(keyed) }
    }

    pub(super) fn listed_delivery(&self, mut delivery: Delivery) -> Delivery {
        self.unquote(delivery.last_error_code, delivery.last_error.as_mut());
        if let Some((code, error)) = &mut delivery.error_before {
            self.unquote(*code, Some(error));
        }
        delivery
    }

    pub(super) fn unquote(&self, code: Option<ErrorCode>, error: Option<&mut String>) {
        if let Some(error) = error.filter(|_| !self.may(Need::BrowsePayloads)) {
            *error = ErrorCode::unquoted(code, error).into();
        }
    }
}

pub(super) fn without_payload(KeyedEvent { event, labels }: KeyedEvent) -> KeyedEvent {
    KeyedEvent { event: Event { data: Default::default(), message: None, ..event }, labels }
}

impl Service {
    /// Whether the caller gets this event's payload and replies. If that has to be recorded, it is by now.
    pub(in crate::service) async fn open_payload(
        &self,
        caller: &Caller,
        access: &TeamAccess,
        event: &Event,
    ) -> Result<bool> {
        let may_open = access.may(Need::OpenPayloads);
        if may_open && !access.may(Need::BrowsePayloads) && !event.is_erased() {
            let (subject, now) = (Subject::new(Some(event.team_id), event.id, &event.event_type), self.now());
            let entry = AuditEntry::new(&caller.actor(), "event.viewed".into(), subject, now);
            self.store.note_view(entry, event.id, now - VIEW_NOTED_FOR).await?;
        }
        Ok(may_open)
    }
}
