//! Amazon SQS: a webhook's body as a message, and the headers that sign it as the message's attributes.
use super::{Identity, NOT_JSON, Protocol, Sending, Unusable, webhook};
use crate::model::attempt::Signal;
use crate::model::auth::Auth;
use crate::model::destination::Format;
use crate::model::event::Event;
use crate::model::exchange::{Reply, Request};
use crate::model::id::Id;
use crate::model::invalid::Invalid;
use crate::model::time::Time;
use aws_credential_types::Credentials;
use aws_lc_rs::digest::{SHA256, digest};
use aws_sigv4::http_request::{SignableBody, SignableRequest, SigningSettings, sign};
use aws_sigv4::sign::v4::SigningParams;
use serde_json::{Map, json};
use std::time::UNIX_EPOCH;
use url::Url;

/// For the body and the attributes' names, types and values together.
const MAX_MESSAGE: usize = 1 << 20;
const MAX_GROUP_ID: usize = 128;
const ATTRIBUTE_TYPE: &str = "String";
const HEADERS: [(&str, &str); 2] =
    [("Content-Type", "application/x-amz-json-1.0"), ("X-Amz-Target", "AmazonSQS.SendMessage")];

pub struct Sqs;

impl Protocol for Sqs {
    /// An account and a queue's name, on any host: other services speak this protocol too.
    fn check_url(&self, url: &Url) -> Result<(), Invalid> {
        let segments = Vec::from_iter(url.path().split('/').skip(1));
        if url.query().is_none() && segments.len() >= 2 && !segments.contains(&"") {
            return Ok(());
        }
        let fix = "use the queue's URL, such as https://sqs.eu-west-1.amazonaws.com/123456789012/orders";
        Err(Invalid::new("url", "url-not-sqs", fix))
    }

    fn body(&self, event: &Event, data: &str, format: Format, _: &Identity) -> Vec<u8> {
        webhook::body(event, data, format)
    }

    fn signs(&self) -> bool {
        true
    }

    fn refusal(&self) -> (&'static str, &'static str) {
        ("not-for-sqs", "kind sqs does not take it")
    }

    fn finish<'a>(&self, request: &mut Request<'a>, sending: &Sending<'a, '_>) -> Result<(), Unusable> {
        let attributes = webhook::sign(&request.body, sending)?;
        request.body = send_message(request.url, &request.body, attributes, sending)?;
        request.path = "/".into();
        let Some(Auth::Aws { access_key_id, secret_access_key }) = &sending.destination.auth else {
            return Err(Unusable("the destination has no access key"));
        };
        let key = Credentials::new(access_key_id, secret_access_key.expose(), None, None, "outhook");
        authorize(request, key, sending.now).ok_or(Unusable("the request could not be signed for AWS"))
    }

    fn keeps_order(&self, url: &Url) -> bool {
        url.path().ends_with(".fifo")
    }

    fn classify_reply(&self, reply: &Reply, hold: Option<Signal>) -> Option<Signal> {
        is_too_large(reply).then_some(Signal::Unusable).or(hold)
    }

    fn explain(&self, reply: &Reply) -> Option<&'static str> {
        is_too_large(reply).then_some("the message is larger than the queue's MaximumMessageSize")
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
) -> Result<Vec<u8>, Unusable> {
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
    if Sqs.keeps_order(queue) {
        message["MessageGroupId"] = group_id(sending.event.ordering_key.as_deref()).into();
        message["MessageDeduplicationId"] = sending.delivery.as_str().into();
    }
    Ok(message.to_string().into_bytes())
}

/// A key that SQS would refuse is replaced by its hash, which keeps the same events together.
fn group_id(ordering_key: Option<&str>) -> String {
    match ordering_key {
        None => "default".into(),
        Some(key) if key.len() <= MAX_GROUP_ID && key.bytes().all(|b| b.is_ascii_graphic()) => key.into(),
        Some(key) => hex::encode(digest(&SHA256, key.as_bytes())),
    }
}

/// Services that imitate SQS have no region in their host, and take any.
fn region(host: &str) -> &str {
    let is_at_aws = [".amazonaws.com", ".amazonaws.com.cn", ".api.aws"].iter().any(|end| host.ends_with(end));
    let labels: Vec<_> = host.split('.').collect();
    let region = labels.windows(2).find_map(|pair| match *pair {
        ["sqs" | "sqs-fips", region] | [region, "queue"] if is_at_aws => Some(region),
        _ => None,
    });
    region.unwrap_or("us-east-1")
}

fn authorize(request: &mut Request, key: Credentials, now: Time) -> Option<()> {
    let identity = key.into();
    let params = SigningParams::builder()
        .identity(&identity)
        .region(region(request.url.host_str()?))
        .name("sqs")
        .time(UNIX_EPOCH + now.since(Time::EPOCH))
        .settings(SigningSettings::default());
    let endpoint = request.url.join("/").ok()?;
    let body = SignableBody::Bytes(&request.body);
    let signable = SignableRequest::new("POST", endpoint.as_str(), HEADERS.into_iter(), body).ok()?;
    let (signing, _) = sign(signable, &params.build().ok()?.into()).ok()?.into_parts();
    HEADERS.into_iter().for_each(|(name, value)| request.set_header(name, value));
    for header in signing.into_parts().0 {
        request.set_header(header.name(), header.value().to_owned());
    }
    Some(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_region_is_read_from_each_kind_of_host() {
        for (host, expected) in [
            ("sqs.eu-west-1.amazonaws.com", "eu-west-1"),
            ("sqs-fips.us-east-2.amazonaws.com", "us-east-2"),
            ("sqs.cn-north-1.amazonaws.com.cn", "cn-north-1"),
            ("sqs.ap-northeast-2.api.aws", "ap-northeast-2"),
            ("vpce-0a1b.sqs.eu-west-2.vpce.amazonaws.com", "eu-west-2"),
            ("eu-west-3.queue.amazonaws.com", "eu-west-3"),
            ("queue.amazonaws.com", "us-east-1"),
            ("sqs.shop.example.com", "us-east-1"),
        ] {
            assert_eq!(region(host), expected, "{host}");
        }
    }
}
