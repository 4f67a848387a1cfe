//! The URLs of each service: what a whole one looks like, and which part of it is a credential.
use crate::model::invalid::{Invalid, ensure, is_word};
use percent_encoding::percent_decode_str;
use url::Url;

/// Leaves room for the day and the event's ID in a key of 1,024 bytes.
const MAX_S3_PREFIX: usize = 960;
const SLACK_HOSTS: [&str; 2] = ["hooks.slack.com", "hooks.slack-gov.com"];
const DISCORD_HOSTS: [&str; 4] = ["discord.com", "discordapp.com", "ptb.discord.com", "canary.discord.com"];
/// Those of Logic Apps and then of the Power Platform, in the public cloud, the US government's and China's.
const WORKFLOW_DOMAINS: [&str; 9] = [
    ".logic.azure.com",
    ".logic.azure.us",
    ".logic.azure.cn",
    ".powerplatform.com",
    ".powerplatform.microsoft.us",
    ".api.appsplatform.us",
    ".powerplatform.eaglex.ic.gov",
    ".powerplatform.microsoft.scloud",
    ".powerplatform.partner.microsoftonline.cn",
];

pub fn check_slack(url: &Url) -> Result<(), Invalid> {
    let Some(path) = at_service(url, slack_webhook(url)) else {
        let fix = "use a Slack URL, which starts with https://hooks.slack.com/services/";
        return Err(Invalid::new("url", "url-not-slack", fix));
    };
    check_token(url, path, 2)
}

/// Workflows' triggers are on the same hosts, under other paths.
pub fn slack_credential(url: &Url) -> Option<&str> {
    SLACK_HOSTS.contains(&url.host_str()?).then(|| url.path())?.splitn(3, '/').nth(2)
}

pub fn slack_webhook(url: &Url) -> Option<&str> {
    slack_credential(url).filter(|_| url.path().starts_with("/services/"))
}

pub fn check_discord(url: &Url) -> Result<(), Invalid> {
    let Some(path) = at_service(url, discord_credential(url)) else {
        let fix = "use a Discord URL, which starts with https://discord.com/api/webhooks/";
        return Err(Invalid::new("url", "url-not-discord", fix));
    };
    check_token(url, path, 1)
}

pub fn discord_credential(url: &Url) -> Option<&str> {
    let path = DISCORD_HOSTS.contains(&url.host_str()?).then(|| url.path())?.strip_prefix("/api/")?;
    let versioned = path.strip_prefix('v').and_then(|path| path.split_once('/'));
    let versioned = versioned.filter(|(version, _)| version.parse::<u8>().is_ok());
    versioned.map_or(path, |(_, rest)| rest).strip_prefix("webhooks/")
}

pub fn check_msteams(url: &Url) -> Result<(), Invalid> {
    ensure(!url.as_str().contains("%20"), "url", "url-incomplete", "paste the URL with nothing after it")?;
    let fix = "use the whole URL of a Teams workflow, which is under logic.azure.com or powerplatform.com and \
                   has sig= in its query; connectors at webhook.office.com are retired";
    ensure(at_service(url, workflow_signature(url)).is_some(), "url", "url-not-msteams", fix)
}

pub fn msteams_credential(url: &Url) -> Option<&str> {
    let is_connector = url.host_str()?.ends_with(".webhook.office.com");
    if is_connector { url.path().splitn(3, '/').nth(2) } else { workflow_signature(url) }
}

fn workflow_signature(url: &Url) -> Option<&str> {
    let host = url.host_str()?;
    let query = url.query().filter(|_| WORKFLOW_DOMAINS.iter().any(|domain| host.ends_with(domain)))?;
    query.split('&').find_map(|pair| pair.strip_prefix("sig=")).filter(|sig| !sig.is_empty())
}

/// An account and a queue's name, on any host: other services speak this protocol too.
pub fn check_sqs(url: &Url) -> Result<(), Invalid> {
    let segments = Vec::from_iter(url.path().split('/').skip(1));
    let fix = "use the queue's URL, such as https://sqs.eu-west-1.amazonaws.com/123456789012/orders";
    ensure(url.query().is_none() && segments.len() >= 2 && !segments.contains(&""), "url", "url-not-sqs", fix)
}

/// The bucket is in the host or first in the path, and the rest of the path is a prefix.
pub fn check_s3(url: &Url) -> Result<(), Invalid> {
    let path = percent_decode_str(url.path().trim_end_matches('/')).decode_utf8();
    let is_folder = |name: &str| !["", ".", ".."].contains(&name) && !name.contains(char::is_control);
    let is_sound = path.is_ok_and(|path| {
        let names_bucket = !path.is_empty() || url.domain().is_some_and(may_name_bucket);
        names_bucket && path.len() <= MAX_S3_PREFIX && path.split('/').skip(1).all(is_folder)
    });
    let fix = format!(
        "use the bucket's URL, such as https://orders.s3.eu-west-1.amazonaws.com/events, with no query, no empty \
         folder and a prefix of at most {MAX_S3_PREFIX} bytes"
    );
    ensure(is_sound && url.query().is_none(), "url", "url-not-s3", fix)
}

/// False for the service's own host, which would take the year for a bucket.
fn may_name_bucket(host: &str) -> bool {
    let is_service = |label: &str| label == "s3" || label.starts_with("s3-") && host.contains(".amazonaws.");
    host.split_once('.').is_some_and(|(first, rest)| !is_service(first) || rest.split('.').any(is_service))
}

/// A host alone, since `target` says the rest.
pub fn check_aws_endpoint(url: &Url) -> Result<(), Invalid> {
    let fix = "use the service's endpoint with no path, such as https://events.eu-west-1.amazonaws.com or \
               https://kinesis.eu-west-1.amazonaws.com";
    ensure(url.path() == "/" && url.query().is_none(), "url", "url-not-endpoint", fix)
}

/// The credential, if the URL is also https on the usual port.
fn at_service<'a>(url: &Url, credential: Option<&'a str>) -> Option<&'a str> {
    credential.filter(|_| url.scheme() == "https" && url.port().is_none())
}

/// Catches a URL that was pasted in part, or with words after it. `path` has `ids` IDs, and then the token.
fn check_token(url: &Url, path: &str, ids: usize) -> Result<(), Invalid> {
    let parts = Vec::from_iter(path.trim_end_matches('/').split('/'));
    let is_whole = parts.len() > ids && parts.iter().all(|part| is_word(part, b"-_"));
    let fix = "paste the whole URL, which ends with its token, and nothing after it";
    ensure(is_whole && !url.query().unwrap_or_default().contains("%20"), "url", "url-incomplete", fix)
}
