//! One attempt in a delivery's timeline: its request, its reply, and a command that repeats it.
use super::curl::{Curl, curl};
use super::outcome;
use super::parts::{Tone, code, fact, time};
use crate::console::i18n::{Language, t};
use crate::model::attempt::MOST_RESPONSE_BYTES;
use crate::model::destination::Destination;
use crate::model::kinds::Field;
use crate::model::target::is_public_url;
use crate::service::history::SentAttempt;
use maud::{Markup, html};
use serde::de::IgnoredAny;

pub fn entry(language: Language, sent: &SentAttempt, to: Option<&Destination>) -> Markup {
    let SentAttempt { attempt, method, url, body, .. } = sent;
    let block = |part: &str, caption: &str, text: &str| {
        code(language, &format!("{part}-{}", attempt.id), &language.text(caption), text)
    };
    let (headers, withheld) = (attempt.headers.as_deref(), language.text("label-withheld"));
    html! {
        li.(if attempt.succeeded() { Tone::Good } else { Tone::Bad }) {
            h3 { (outcome::describe(language, attempt.status, attempt.error_code, attempt.error.as_deref())) }
            p.muted {
                (time(attempt.started_at)) " · " (t!(language, "time-milliseconds", count = attempt.duration_ms))
            }
            details.fold {
                summary { (language.text("action-show-exchange")) }
                div.fields {
                    dl.facts {
                        @if let Some(url) = url { div.wide { dt { (language.text("field-url")) } dd { code { (<&str>::from(method)) " " (url) } } } }
                        @if let Some(error) = &attempt.error {
                            (fact(language, "label-cause", html! { span lang="en" { (error) } @if let Some(code) = attempt.error_code { " " code { (<&str>::from(code)) } } }))
                        }
                        @if !attempt.signed_with.is_empty() {
                            (fact(language, "label-signed-timestamp", attempt.started_at.seconds()))
                            (fact(language, "label-fingerprint", html! { code { (attempt.signed_with) } }))
                        }
                    }
                    @if let Some(headers) = headers {
                        @let shown = headers.request.iter().map(|(name, value)| (name, value.as_ref().unwrap_or(&withheld)));
                        (block("request-headers", "label-request-headers", &lines(shown)))
                    }
                    @if let Some(body) = body { (block("request", "label-request-body", body)) }
                    @if let Some(headers) = headers.and_then(|kept| kept.response.as_ref()).filter(|all| !all.is_empty()) {
                        (block("response-headers", "label-response-headers", &lines(headers.iter())))
                    }
                    @if let Some(response) = attempt.response.as_ref().filter(|text| !text.is_empty()) {
                        // A cut falls between characters, which have up to four bytes.
                        @let is_cut = response.len() + 4 > MOST_RESPONSE_BYTES;
                        @let caption = if is_cut { "label-cut-response" } else { "label-response-body" };
                        (block("response", caption, &outcome::reply(language, response)))
                    }
                    @if let Some(Curl { command, variables }) = to.and_then(|to| command(sent, to)) {
                        (block("curl", "label-curl", &command))
                        p.muted {
                            @match headers {
                                None => (language.text("note-curl-unsigned")),
                                Some(kept) if !kept.signatures.is_empty() => (language.text("note-curl-signed")),
                                Some(_) => {}
                            }
                            @if !variables.is_empty() { " " (language.text("note-curl-variables")) }
                            @for name in &variables { " " code { (name) } }
                        }
                    }
                }
            }
        }
    }
}

fn lines<'a>(headers: impl Iterator<Item = (&'a String, &'a String)>) -> String {
    Vec::from_iter(headers.map(|(name, value)| format!("{name}: {value}"))).join("\n")
}

/// There is none for a pull, which is no request, nor for AWS, whose request wraps the body and is signed with a key.
fn command(sent: &SentAttempt, to: &Destination) -> Option<Curl> {
    if sent.attempt.succeeded() || to.is_pulled() || to.kind().takes(Field::AwsAuth) {
        return None;
    }
    let body = sent.body.as_deref()?;
    let url = sent.url.as_deref().filter(|url| !sent.is_moved && is_public_url(url));
    let unsent = || {
        let content_type =
            serde_json::from_str::<IgnoredAny>(body).ok().map(|_| "application/json".to_owned());
        [("Content-Type".to_owned(), content_type)].into()
    };
    let headers = sent.attempt.headers.as_ref().map_or_else(unsent, |kept| kept.request.clone());
    Some(curl(sent.method, url, &headers, body))
}
