//! Amazon SQS: a webhook's body as a message, and the headers that sign it as the message's attributes.
use super::{NOT_JSON, Protocol, Sending, Unusable};
use crate::model::attempt::Signal;
use crate::model::error_code::ErrorCode;
use crate::model::exchange::{Reply, Request};
use crate::model::id::Id;
use crate::send::auth::aws::{self, Service};
use crate::send::format;
use aws_lc_rs::digest::{SHA256, digest};
use serde_json::{Map, Value, json};
use url::Url;

/// For the body and the attributes' names, types and values together.
const MAX_MESSAGE: usize = 1 << 20;
const MAX_GROUP_ID: usize = 128;
const ATTRIBUTE_TYPE: &str = "String";

pub struct Sqs;

impl Protocol for Sqs {
    fn aws_service(&self) -> Option<Service> {
        Some(Service { name: "sqs", action: "SendMessage", signs_path_as_sent: false })
    }

    fn finish<'a>(&self, request: &mut Request<'a>, sending: &Sending<'a, '_>) -> Result<(), Unusable> {
        let mut attributes = format::sign(&request.body, request.url.as_str(), sending)?;
        // SQS refuses an empty one.
        attributes.retain(|(_, value)| !value.is_empty());
        let message = send_message(request.url, &request.body, attributes, sending)?;
        request.path = "/".into();
        aws::call(request, "application/x-amz-json-1.0", "AmazonSQS.SendMessage", &message);
        Ok(())
    }

    fn classify_reply(&self, reply: &Reply, hold: Option<Signal>) -> Option<Signal> {
        is_too_large(reply).then_some(Signal::Unusable).or(hold)
    }

    fn explain(&self, reply: &Reply) -> Option<(ErrorCode, String)> {
        let words = "the message is larger than the queue's MaximumMessageSize";
        is_too_large(reply).then(|| (ErrorCode::HttpStatus, words.into()))
    }
}

/// A queue may have a lower limit than the service's. SQS has no error code for it.
fn is_too_large(reply: &Reply) -> bool {
    reply.status == 400 && String::from_utf8_lossy(&reply.body).contains("Message must be shorter than")
}

fn send_message(
    queue: &Url,
    body: &[u8],
    attributes: Vec<(&str, String)>,
    sending: &Sending,
) -> Result<Value, Unusable> {
    let body = str::from_utf8(body).map_err(|_| NOT_JSON)?;
    let attribute_bytes: usize =
        attributes.iter().map(|(name, value)| name.len() + ATTRIBUTE_TYPE.len() + value.len()).sum();
    if body.len() + attribute_bytes > MAX_MESSAGE {
        return Err(Unusable("the message is larger than the 1 MiB that SQS takes"));
    }
    // JSON has none of the other characters that SQS refuses.
    if body.contains(['\u{fffe}', '\u{ffff}']) {
        return Err(Unusable("SQS refuses a message that holds U+FFFE or U+FFFF"));
    }
    let attributes: Map<_, _> = attributes
        .into_iter()
        .map(|(name, value)| (name.into(), json!({"DataType": ATTRIBUTE_TYPE, "StringValue": value})))
        .collect();
    let mut message =
        json!({"QueueUrl": queue.as_str(), "MessageBody": body, "MessageAttributes": attributes});
    if sending.destination.target.keeps_order() {
        message["MessageGroupId"] = group_id(sending.event.ordering_key.as_deref()).into();
        message["MessageDeduplicationId"] = sending.delivery.as_str().into();
    }
    Ok(message)
}

/// A key that SQS would refuse is replaced by its hash, which keeps the same events together.
fn group_id(ordering_key: Option<&str>) -> String {
    match ordering_key {
        None => "default".into(),
        Some(key) if key.len() <= MAX_GROUP_ID && key.bytes().all(|b| b.is_ascii_graphic()) => key.into(),
        Some(key) => hex::encode(digest(&SHA256, key.as_bytes())),
    }
}
