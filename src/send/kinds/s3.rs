//! Amazon S3: a webhook's body as an object, and the headers that sign it as the object's metadata.
use super::{Protocol, Sending, Unusable};
use crate::model::aws::MAX_S3_METADATA;
use crate::model::exchange::Request;
use crate::model::transformation::Method;
use crate::send::auth::aws::Service;
use crate::send::format;
use aws_lc_rs::digest::{SHA256, digest};
use base64::{Engine, prelude::BASE64_STANDARD};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, percent_encode};

/// S3 checks the signature against this one spelling of the path, however the URL spells it.
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~').remove(b'/');

pub struct S3;

impl Protocol for S3 {
    fn aws_service(&self) -> Option<Service> {
        Some(Service { name: "s3", action: "PutObject", signs_path_as_sent: true })
    }

    fn method(&self) -> Method {
        Method::Put
    }

    fn finish<'a>(&self, request: &mut Request<'a>, sending: &Sending<'a, '_>) -> Result<(), Unusable> {
        let metadata = format::sign(&request.body, request.url.as_str(), sending)?;
        if metadata.iter().map(|(name, value)| name.len() + value.len()).sum::<usize>() > MAX_S3_METADATA {
            return Err(Unusable("its signature headers are larger than the 2 KB of metadata that S3 takes"));
        }
        for (name, value) in metadata {
            request.set_header(format!("x-amz-meta-{}", name.to_ascii_lowercase()), value);
        }
        // A bucket under Object Lock takes nothing without one.
        request.set_header("x-amz-checksum-sha256", BASE64_STANDARD.encode(digest(&SHA256, &request.body)));
        let prefix = Vec::from_iter(percent_decode_str(request.url.path().trim_end_matches('/')));
        let (event, prefix) = (sending.event, percent_encode(&prefix, ESCAPED));
        let day = event.created_at.timestamp().strftime("%Y/%m/%d");
        request.path = format!("{prefix}/{day}/{}.json", event.id).into();
        Ok(())
    }
}
