//! Signing a request for a service of AWS, with Signature Version 4.
use crate::model::credential::Credential;
use crate::model::exchange::Request;
use crate::model::time::Time;
use aws_credential_types::Credentials;
use aws_sigv4::http_request::{
    self, PayloadChecksumKind, PercentEncodingMode, SignableBody, SignableRequest, SigningSettings,
    UriPathNormalizationMode,
};
use aws_sigv4::sign::v4::SigningParams;
use std::time::UNIX_EPOCH;
use url::Position;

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

#[derive(Clone, Copy)]
pub struct Service {
    /// As signatures and rights spell it.
    pub name: &'static str,
    pub action: &'static str,
    /// S3's way, which also wants the body's hash in a header. The others sign the path encoded once more.
    pub signs_path_as_sent: bool,
}

#[derive(Clone, Copy)]
pub struct Key<'a> {
    pub id: &'a str,
    pub secret: &'a Credential,
    pub session_token: Option<&'a Credential>,
}

/// Makes `request` a call in one of AWS's JSON protocols.
pub fn call(
    request: &mut Request,
    content_type: &'static str,
    operation: &'static str,
    input: &serde_json::Value,
) {
    request.set_header("Content-Type", content_type);
    request.set_header("X-Amz-Target", operation);
    request.body = input.to_string().into_bytes();
}

/// For a finished request. A region that its host names comes before `given_region`, since AWS would refuse any other.
pub fn sign(
    request: &mut Request,
    service: Service,
    given_region: Option<&str>,
    key: Key,
    now: Time,
) -> Option<()> {
    let token = key.session_token.map(|token| token.expose().into());
    let identity = Credentials::new(key.id, key.secret.expose(), token, None, "outhook").into();
    let mut settings = SigningSettings::default();
    if service.signs_path_as_sent {
        settings.percent_encoding_mode = PercentEncodingMode::Single;
        settings.uri_path_normalization_mode = UriPathNormalizationMode::Disabled;
        settings.payload_checksum_kind = PayloadChecksumKind::XAmzSha256;
    }
    let params = SigningParams::builder()
        .identity(&identity)
        .region(region(request.url.host_str()?).or(given_region).unwrap_or(DEFAULT_REGION))
        .name(service.name)
        .time(UNIX_EPOCH + now.since(Time::EPOCH))
        .settings(settings);
    let endpoint = format!("{}{}", &request.url[..Position::BeforePath], request.path);
    let headers = request.headers().iter().map(|(name, value)| (&**name, &**value));
    // A proxy may change the others.
    let headers = headers.filter(|(name, _)| !["Accept", "User-Agent"].contains(name));
    let signable =
        SignableRequest::new(request.method.into(), endpoint, headers, SignableBody::Bytes(&request.body));
    let (signing, _) = http_request::sign(signable.ok()?, &params.build().ok()?.into()).ok()?.into_parts();
    for header in signing.into_parts().0 {
        request.set_header(header.name(), header.value().to_owned());
    }
    Some(())
}

/// The text of the first such element. None that Outhook reads holds markup or an escape.
pub fn xml_text<'a>(xml: &'a str, tag: &str) -> Option<&'a str> {
    Some(xml.split_once(&format!("<{tag}>"))?.1.split_once('<')?.0.trim())
}

/// How S3 quotes a request whose signature it refuses.
pub fn in_spaced_hex(text: &Credential) -> Credential {
    Vec::from_iter(text.expose().bytes().map(|byte| format!("{byte:02x}"))).join(" ").into()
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
