//! Signing a request for a service of AWS, with Signature Version 4.
use crate::model::auth::Auth;
use crate::model::exchange::Request;
use crate::model::time::Time;
use crate::send::kinds::{Sending, Unusable};
use aws_credential_types::Credentials;
use aws_sigv4::http_request::{self, SignableBody, SignableRequest, SigningSettings};
use aws_sigv4::sign::v4::SigningParams;
use std::time::UNIX_EPOCH;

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
        .region(region(request.url.host_str()?, service))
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

/// Services that imitate AWS have no region in their host, and take any.
fn region<'a>(host: &'a str, service: &str) -> &'a str {
    let is_at_aws = [".amazonaws.com", ".amazonaws.com.cn", ".api.aws"].iter().any(|end| host.ends_with(end));
    let labels: Vec<_> = host.split('.').collect();
    let region = labels.windows(2).find_map(|pair| match *pair {
        [name, region] if name.trim_end_matches("-fips") == service => Some(region),
        [region, "queue"] => Some(region),
        _ => None,
    });
    region.filter(|_| is_at_aws).unwrap_or("us-east-1")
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
            assert_eq!(region(host, "sqs"), expected, "{host}");
        }
    }
}
