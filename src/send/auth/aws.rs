//! Signing a request for a service of AWS, with Signature Version 4.
use crate::model::auth::Auth;
use crate::model::exchange::Request;
use crate::model::time::Time;
use crate::send::kinds::{Sending, Unusable};
use aws_credential_types::Credentials;
use aws_sigv4::http_request::{self, SignableBody, SignableRequest, SigningSettings};
use aws_sigv4::sign::v4::SigningParams;
use std::time::UNIX_EPOCH;

/// Each partition's, and its dual-stack one.
const DOMAINS: [&str; 14] = [
    ".amazonaws.com",
    ".api.aws",
    ".amazonaws.com.cn",
    ".api.amazonwebservices.com.cn",
    ".amazonaws.eu",
    ".api.amazonwebservices.eu",
    ".c2s.ic.gov",
    ".api.aws.ic.gov",
    ".sc2s.sgov.gov",
    ".api.aws.scloud",
    ".cloud.adc-e.uk",
    ".api.cloud-aws.adc-e.uk",
    ".csp.hci.ic.gov",
    ".api.aws.hci.ic.gov",
];
/// That of AWS's hosts that name none. Services that imitate AWS take any.
const DEFAULT_REGION: &str = "us-east-1";

/// For a request with its final method, path and body. It gains `headers`, which the signature covers.
pub fn sign<'a>(
    request: &mut Request<'a>,
    service: &str,
    headers: &[(&'a str, &str)],
    sending: &Sending,
) -> Result<(), Unusable> {
    let Some(Auth::Aws { access_key_id, secret_access_key }) = &sending.destination.auth else {
        return Err(Unusable("the destination has no access key"));
    };
    let key = Credentials::new(access_key_id, secret_access_key.expose(), None, None, "outhook");
    authorize(request, service, headers, key, sending.now)
        .ok_or(Unusable("the request could not be signed for AWS"))
}

fn authorize<'a>(
    request: &mut Request<'a>,
    service: &str,
    headers: &[(&'a str, &str)],
    key: Credentials,
    now: Time,
) -> Option<()> {
    let identity = key.into();
    let params = SigningParams::builder()
        .identity(&identity)
        .region(region(request.url.host_str()?).unwrap_or(DEFAULT_REGION))
        .name(service)
        .time(UNIX_EPOCH + now.since(Time::EPOCH))
        .settings(SigningSettings::default());
    let endpoint = request.url.join(&request.path).ok()?;
    let body = SignableBody::Bytes(&request.body);
    let signable =
        SignableRequest::new(request.method.into(), endpoint.as_str(), headers.iter().copied(), body).ok()?;
    let (signing, _) = http_request::sign(signable, &params.build().ok()?.into()).ok()?.into_parts();
    headers.iter().for_each(|&(name, value)| request.set_header(name, value.to_owned()));
    for header in signing.into_parts().0 {
        request.set_header(header.name(), header.value().to_owned());
    }
    Some(())
}

/// For every service it comes last before the domain. What stands further left may be a customer's name.
fn region(host: &str) -> Option<&str> {
    let rest = DOMAINS.iter().find_map(|domain| host.trim_end_matches('.').strip_suffix(domain))?;
    let label = rest.rsplit('.').find(|label| !["vpce", "queue"].contains(label))?;
    let region = label.trim_start_matches("s3-").trim_start_matches("fips-");
    (region.split('-').count() > 2 && region.ends_with(|c: char| c.is_ascii_digit())).then_some(region)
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
            ("sqs.us-isob-east-1.sc2s.sgov.gov.", "us-isob-east-1"),
            ("my-logs-1.s3.dualstack.eu-west-1.amazonaws.com", "eu-west-1"),
            ("logs.s3-us-west-2.amazonaws.com", "us-west-2"),
            ("my-logs-1.s3.amazonaws.com", "us-east-1"),
            ("queue.amazonaws.com", "us-east-1"),
            ("sqs.shop.example.com", "us-east-1"),
        ] {
            assert_eq!(region(host).unwrap_or(DEFAULT_REGION), expected, "{host}");
        }
    }
}
