//! The part of a reply that is kept: short, readable, and without the credentials that a receiver may echo.
use crate::model::destination::{Destination, Kind};
use secrecy::ExposeSecret;

const MOST_BYTES: usize = 4096;
/// Anything shorter protects nothing, and would be found all over an innocent reply.
const SHORTEST_CREDENTIAL: usize = 4;

pub fn excerpt(body: &[u8], destination: &Destination) -> Option<String> {
    if body.is_empty() {
        return None;
    }
    let mut text = String::from_utf8_lossy(body).into_owned();
    for credential in credentials(destination) {
        // A receiver that echoes the request as JSON escapes some characters.
        let quoted = serde_json::Value::from(credential).to_string();
        let in_json = &quoted[1..quoted.len() - 1];
        for spelling in [credential, in_json, &in_json.replace('/', "\\/")] {
            text = text.replace(spelling, "[redacted]");
        }
    }
    let mut text = text.replace(|c: char| c.is_control() && !matches!(c, '\n' | '\r' | '\t'), "\u{fffd}");
    text.truncate(text.floor_char_boundary(MOST_BYTES));
    text.shrink_to_fit();
    Some(text)
}

/// Longest first, so that removing one does not break up another.
fn credentials(destination: &Destination) -> Vec<&str> {
    let secrets =
        destination.secret.iter().chain(destination.previous_secret.iter().map(|(secret, _)| secret));
    let mut found: Vec<_> = secrets.map(|secret| secret.expose().trim_start_matches("whsec_")).collect();
    for value in destination.headers.values().map(|value| value.expose_secret().trim()) {
        // `Bearer TOKEN` may come back without its first word.
        found.extend(std::iter::once(value).chain(value.split_once(' ').map(|(_, token)| token)));
    }
    let path = destination.target.expose().path().split('/');
    match destination.kind() {
        Kind::Slack => found.extend(path.skip_while(|part| *part != "services").skip(1)),
        Kind::Discord => found.extend(path.skip_while(|part| *part != "webhooks").skip(1)),
        Kind::Webhook => {}
    }
    found.retain(|credential| credential.len() >= SHORTEST_CREDENTIAL);
    found.sort_by_key(|credential| std::cmp::Reverse(credential.len()));
    found
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{id::TeamId, target::Target, time::Time};

    fn destination(kind: Kind, url: &str) -> Destination {
        Destination::new(TeamId::OPERATOR, "test", Target::parse(kind, url, false).unwrap(), Time::EPOCH)
    }

    #[test]
    fn repairs_and_cuts_any_bytes() {
        let webhook = destination(Kind::Webhook, "https://example.com/");
        assert_eq!(excerpt(b"", &webhook), None);
        assert_eq!(excerpt(b"\xff\x00\x1bok\n", &webhook).unwrap(), "\u{fffd}\u{fffd}\u{fffd}ok\n");
        assert_eq!(excerpt("한".repeat(5000).as_bytes(), &webhook).unwrap(), "한".repeat(1365));
    }

    #[test]
    fn removes_credentials_even_across_the_cut() {
        let mut webhook = destination(Kind::Webhook, "https://example.com/");
        webhook.headers.insert("authorization".into(), "Bearer a/b\"cdefgh".into());
        assert_eq!(excerpt(br#"{"token":"a\/b\"cdefgh"}"#, &webhook).unwrap(), r#"{"token":"[redacted]"}"#);
        let straddling = format!("{}a/b\"cdefgh", "-".repeat(4090));
        assert!(excerpt(straddling.as_bytes(), &webhook).unwrap().ends_with("-[redac"));

        let slack = destination(Kind::Slack, "https://hooks.slack.com/services/T01/B01/tokentoken");
        assert_eq!(
            excerpt(b"no /services/T01/B01/tokentoken", &slack).unwrap(),
            "no /services/T01/B01/[redacted]"
        );
    }
}
