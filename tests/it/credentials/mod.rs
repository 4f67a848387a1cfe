//! Credentials of every kind, and every place where one must not turn up.
mod marker;
mod payloads;
mod upgrade;

#[track_caller]
fn assert_nowhere(text: &str, credentials: &[&str]) {
    for credential in credentials {
        let leak =
            text.lines().find(|line| line.contains(credential) || line.contains(&hex::encode(credential)));
        assert_eq!(leak, None, "{credential}");
    }
}
