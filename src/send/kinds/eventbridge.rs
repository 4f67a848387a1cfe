//! Amazon EventBridge: a webhook's body as the detail of an entry, which has no room for a signature.
use super::aws_refusal::Refusal;
use super::{Protocol, Sending, Unusable};
use crate::model::attempt::Signal;
use crate::model::error_code::ErrorCode;
use crate::model::exchange::{Reply, Request};
use crate::send::auth::aws::{self, Service};
use serde_json::{Value, json};

const SERVICE: Service = Service { name: "events", action: "PutEvents", signs_path_as_sent: false };
/// An entry's source, detail type and detail together have to stay below it.
const ENTRY_LIMIT: usize = 1 << 20;
const MAX_DETAIL_TYPE: usize = 128;
const MALFORMED: &str = "MalformedDetail";

pub struct EventBridge;

impl Protocol for EventBridge {
    fn aws_service(&self) -> Option<Service> {
        Some(SERVICE)
    }

    fn finish<'a>(&self, request: &mut Request<'a>, sending: &Sending<'a, '_>) -> Result<(), Unusable> {
        let (source, detail_type) = (&sending.identity.brand, &sending.event.event_type);
        let is_object = |body: &&str| body.trim_ascii_start().starts_with('{');
        let detail = str::from_utf8(&request.body).ok().filter(is_object);
        let detail = detail.ok_or(Unusable("the body is not a JSON object, which EventBridge needs"))?;
        if detail_type.chars().count() > MAX_DETAIL_TYPE {
            return Err(Unusable(
                "the event's type is longer than the 128 characters that EventBridge takes",
            ));
        }
        if source.len() + detail_type.len() + detail.len() >= ENTRY_LIMIT {
            return Err(Unusable("the entry is larger than the 1 MiB that EventBridge takes"));
        }
        let bus = &sending.destination.target_name;
        let entry =
            json!({"EventBusName": bus, "Source": source, "DetailType": detail_type, "Detail": detail});
        aws::call(request, "application/x-amz-json-1.1", "AWSEvents.PutEvents", &json!({"Entries": [entry]}));
        Ok(())
    }

    fn classify_reply(&self, reply: &Reply, hold: Option<Signal>) -> Option<Signal> {
        match refused_entry(reply).as_deref() {
            Some(MALFORMED) => Some(Signal::Unusable),
            Some(code) => Refusal::of_code(code)?.signal(),
            None => hold,
        }
    }

    fn explain(&self, reply: &Reply) -> Option<(ErrorCode, String)> {
        let code = refused_entry(reply)?;
        let words = match code.as_str() {
            "" => "its reply does not say that the entry was taken",
            MALFORMED => "EventBridge refused the entry, as it cannot read the detail",
            _ => "EventBridge refused the entry, and its reply says why",
        };
        let shared = Refusal::of_code(&code).map(|refusal| refusal.explain(SERVICE));
        shared.or(Some((ErrorCode::EntryRefused, words.into())))
    }
}

/// For a 200 that does not take the entry: its error code, which is empty if there is none to read.
fn refused_entry(reply: &Reply) -> Option<String> {
    let json: Value = serde_json::from_slice(&reply.body).unwrap_or_default();
    let entry = &json["Entries"][0];
    let code = entry["ErrorCode"].as_str().unwrap_or_default();
    let is_taken =
        code.is_empty() && json["FailedEntryCount"].as_u64().map_or(entry["EventId"].is_string(), |n| n == 0);
    (reply.status.is_success() && !is_taken).then(|| code.into())
}
