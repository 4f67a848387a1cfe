//! Amazon Kinesis Data Streams: a webhook's body as a record, which has no room for a signature.
use super::{Protocol, Sending, Unusable};
use crate::model::exchange::Request;
use crate::model::id::Id;
use crate::send::auth::aws::{self, Service};
use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::json;

/// For the data and the partition key together.
const MAX_RECORD: usize = 1 << 20;

pub struct Kinesis;

impl Protocol for Kinesis {
    fn aws_service(&self) -> Option<Service> {
        Some(Service { name: "kinesis", action: "PutRecord", signs_path_as_sent: false })
    }

    fn finish<'a>(&self, request: &mut Request<'a>, sending: &Sending<'a, '_>) -> Result<(), Unusable> {
        let key = sending.event.ordering_key.as_deref().unwrap_or(sending.event.id.as_str());
        if request.body.len() + key.len() > MAX_RECORD {
            return Err(Unusable("the record is larger than the 1 MiB that Kinesis takes"));
        }
        let stream = sending.destination.target_name.as_deref().unwrap_or_default();
        let field = if stream.starts_with("arn:") { "StreamARN" } else { "StreamName" };
        let record =
            json!({field: stream, "PartitionKey": key, "Data": BASE64_STANDARD.encode(&request.body)});
        aws::call(request, "application/x-amz-json-1.1", "Kinesis_20131202.PutRecord", &record);
        Ok(())
    }
}
