//! Checking a destination's script, and showing what it would send.
use crate::model::credential::Credential;
use crate::model::destination::{Destination, Field};
use crate::model::error_code::ErrorCode;
use crate::model::event::{Event, KeyedEvent, Labels, check_type};
use crate::model::filter::Filter;
use crate::model::id::{DeliveryId, DestinationRef, EventId, TeamRef};
use crate::model::invalid::{Invalid, ensure};
use crate::model::target::show_url;
use crate::model::transformation::{Method, Transformed, check_script};
use crate::send::Unsent;
use crate::service::{Caller, Error, Need, Result, Service, nullable};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use std::collections::BTreeMap;
use std::time::Duration;
use utoipa::ToSchema;

const BUSY: Error = Error::Throttled {
    reason: "transformations-busy",
    why: "no process is free to run the transformation",
    wait: Duration::from_secs(1),
};

/// With neither `event_id` nor `type`, the event is the one that a test sends.
#[derive(Debug, Default, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct PreviewRequest {
    /// One of the team's stored events
    pub event_id: Option<EventId>,
    /// The type of a made-up event
    #[serde(rename = "type")]
    #[schema(example = "order.paid")]
    pub event_type: Option<String>,
    /// That event's data; by default the catalogue's example
    #[schema(value_type = Option<Value>)]
    pub data: Option<Box<RawValue>>,
    /// A script to try in place of the stored one
    #[schema(value_type = Option<String>, min_length = 1)]
    pub transformation: Option<Credential>,
    /// A filter to try in place of the stored one
    #[serde(default, deserialize_with = "nullable")]
    pub filter: Option<Option<Filter>>,
}

#[derive(Debug, Default, Serialize, ToSchema)]
pub struct Preview {
    /// The event passes the filter, if there is one. The other fields say what would happen if it did
    pub matches: bool,
    /// Null if nothing would be sent
    #[schema(required)]
    pub request: Option<PreviewedRequest>,
    /// The script would cancel the delivery
    pub cancelled: bool,
    /// Why the attempt would fail before it is sent
    #[schema(required)]
    pub error: Option<String>,
    #[schema(required)]
    pub error_code: Option<ErrorCode>,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct PreviewedRequest {
    pub method: Method,
    /// Masked for chat. Kind `pull` has none
    #[schema(required)]
    pub url: Option<String>,
    /// Only those that the script sets
    pub headers: BTreeMap<String, String>,
    pub body: String,
}

impl Preview {
    fn failed(code: ErrorCode, words: impl ToString) -> Self {
        Self { error: Some(words.to_string()), error_code: Some(code), ..Self::default() }
    }
}

impl Service {
    /// Sends nothing and stores nothing.
    pub async fn preview(
        &self,
        caller: &Caller,
        team: &TeamRef,
        name: &DestinationRef,
        mut request: PreviewRequest,
    ) -> Result<Preview> {
        let mut destination = self.find_destination(caller, team, name, Need::EditScripts).await?;
        if let Some(script) = request.transformation.take().filter(|script| !script.is_mask()) {
            self.vet_transformation(&destination, &script).await?;
            destination.transformation = Some(script);
        }
        let filter = request.filter.take().unwrap_or_else(|| destination.filter.take());
        let event = self.event_to_preview(caller, &destination, request).await?;
        let matches = self.matching(filter.as_ref(), std::slice::from_ref(&event)).await? == [true];
        Ok(Preview { matches, ..self.would_send(destination, event.event).await? })
    }

    /// All but `matches`.
    async fn would_send(&self, destination: Destination, event: Event) -> Result<Preview> {
        let delivery = DeliveryId::derived(event.id, destination.id);
        let rendered = match self.sender.body(delivery, &event, &destination) {
            Ok(rendered) => rendered,
            Err(unusable) => return Ok(Preview::failed(ErrorCode::Unusable, unusable)),
        };
        let Transformed { method, url, headers, body } =
            match self.sender.transform(delivery, &event, &destination).await {
                Ok(None) if destination.kind().takes(Field::AwsAuth) => {
                    match self.sender.aim(delivery, &event, &destination) {
                        Ok(aimed) => aimed,
                        Err(unusable) => return Ok(Preview::failed(ErrorCode::Unusable, unusable)),
                    }
                }
                Ok(transformed) => transformed.unwrap_or_default(),
                Err(Unsent::Cancelled) => return Ok(Preview { cancelled: true, ..Preview::default() }),
                Err(Unsent::Busy) => return Err(BUSY),
                Err(unsent) => return Ok(Preview::failed(unsent.code(), unsent)),
            };
        let url = url.map(|url| show_url(url.as_str())).or_else(|| destination.shown_url());
        let headers = headers.into_iter().map(|(name, value)| (name, value.expose().into())).collect();
        let body = body.unwrap_or_else(|| String::from_utf8_lossy(&rendered).into());
        Ok(Preview { request: Some(PreviewedRequest { method, url, headers, body }), ..Preview::default() })
    }

    /// For a script that a caller brings. Running it takes time, so this comes before any row is locked.
    pub(super) async fn vet_transformation(
        &self,
        destination: &Destination,
        script: &Credential,
    ) -> Result<()> {
        let fix = format!("leave out transformation: only kind {} takes one", Field::Transformation.kinds());
        ensure(destination.kind().takes(Field::Transformation), "transformation", "webhook-only", fix)?;
        check_script(script)?;
        if script.is_mask() {
            return Err(Invalid::mask("transformation").into());
        }
        self.sender.check_script(destination.team_id, script).await.map_err(|unsent| match unsent {
            Unsent::Busy => BUSY,
            Unsent::Off => {
                let fix = "leave out transformation, or have the operator set OUTHOOK_TRANSFORMATIONS=true";
                Error::invalid("transformation", "transformations-off", fix)
            }
            other => Error::invalid("transformation", "script-broken", other.to_string()),
        })
    }

    async fn event_to_preview(
        &self,
        caller: &Caller,
        to: &Destination,
        request: PreviewRequest,
    ) -> Result<KeyedEvent> {
        let unlabelled = |event| Ok(KeyedEvent { event, labels: Labels::default() });
        let test = self.test_event(to, None, self.now());
        match (request.event_id, request.event_type, request.data) {
            (None, None, None) => unlabelled(test),
            (Some(id), None, None) => {
                let unknown = || {
                    Error::Missing(Invalid::new("event_id", "unknown-event", "no such event; check event_id"))
                };
                let keyed = self.store.event(to.team_id, id).await?.ok_or_else(unknown)?;
                let access = self.authorize(caller, &to.team_id.into(), Need::OpenPayloads).await?;
                self.open_payload(caller, &access, &keyed.event).await.map(|_| keyed)
            }
            (None, Some(event_type), data) => {
                check_type("type", &event_type)?;
                let data = match data {
                    Some(data) => data,
                    None => match self.example_of(caller, &event_type).await {
                        Err(Error::Invalid(_)) => {
                            let fix = "give data too, or a type that has an example in the catalogue";
                            return Err(Error::invalid("type", "no-example", fix));
                        }
                        found => found?.1,
                    },
                };
                unlabelled(Event {
                    event_type,
                    data: data.get().into(),
                    message: None,
                    is_test: false,
                    ..test
                })
            }
            (Some(_), ..) => {
                Err(Error::invalid("event_id", "mismatch", "give event_id or a made-up event, not both"))
            }
            (None, None, Some(_)) => {
                Err(Error::invalid("type", "missing", "give the type that goes with data"))
            }
        }
    }
}
