//! Readers for the values of settings. Each error says what to write instead.
use crate::model::invalid::is_word;
use ipnet::IpNet;
use std::net::{IpAddr, SocketAddr};
use std::time::Duration;
use url::Url;

const LONGEST: Duration = Duration::from_secs(100 * 365 * 86_400);

pub fn duration(text: &str) -> Result<Duration, &'static str> {
    let duration =
        humantime::parse_duration(text).ok().filter(|duration| !duration.is_zero() && *duration <= LONGEST);
    duration.ok_or("write a duration above zero, such as 500ms, 10s, 5m, 72h or 30d")
}

pub fn address(text: &str) -> Result<SocketAddr, &'static str> {
    text.trim().parse().map_err(|_| "write an IP address and a port, such as 127.0.0.1:8040 or [::]:8040")
}

pub fn network(text: &str) -> Result<IpNet, &'static str> {
    let text = text.trim();
    let network = text.parse().or_else(|_| text.parse::<IpAddr>().map(IpNet::from));
    network.map_err(|_| "write networks in CIDR form with commas between, such as 10.1.0.0/16,fd00::/8")
}

pub fn redirection(text: &str) -> Result<(String, SocketAddr), &'static str> {
    let fix = "write host=ip:port, such as hooks.slack.com=127.0.0.1:9443";
    let (host, to) = text.split_once('=').ok_or(fix)?;
    Ok((host.trim().to_ascii_lowercase(), address(to).map_err(|_| fix)?))
}

pub fn web_url(text: &str) -> Result<Url, &'static str> {
    let url = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    url.ok_or("write a whole URL, such as https://hooks.example.com")
}

/// Links are made by adding to it, and its path goes into cookies.
pub fn base_url(text: &str) -> Result<Url, &'static str> {
    let url = web_url(text)?;
    let path = url.path().trim_end_matches('/');
    let is_plain = url.query().or(url.fragment()).is_none() && !path.contains(';') && !path.contains("//");
    is_plain.then_some(url).ok_or("write a URL with at most a plain path, such as https://example.com/hooks")
}

pub fn brand(text: &str) -> Result<String, &'static str> {
    let is_name = (1..=80).contains(&text.chars().count()) && !text.contains(char::is_control);
    is_name.then(|| text.into()).ok_or("write a name of 1 to 80 characters on one line")
}

pub fn header_prefix(text: &str) -> Result<String, &'static str> {
    let prefix = text.trim_end_matches('-');
    let is_token = prefix.len() <= 64 && is_word(prefix, b"-");
    is_token.then(|| prefix.into()).ok_or("write letters, digits and -, such as X-Acme")
}
