//! What a form's work leaves for the next page to say, once. It tells of that work alone: how things stand is for
//! the page to read afresh.
use super::i18n::t;
use super::view::outcome;
use super::view::parts::{Tone, alarm, copy_button, notice};
use super::visit::Visit;
use crate::model::error_code::ErrorCode;
use maud::{Markup, html};
use serde::{Deserialize, Serialize};

#[derive(Clone, Serialize, Deserialize)]
pub enum Notice {
    /// A finished sentence.
    Done(String),
    /// Done, but with a consequence that the person may not expect.
    Caution { title: String, why: String },
    /// Not done, and why.
    Refused(String),
    /// A credential that no later page shows.
    Reveal { title: String, about: String, secret: String },
    /// The two credentials of a new pull destination.
    RevealBoth {
        title: String,
        token: String,
        secret: String,
        #[serde(default)]
        is_public: bool,
    },
    Tested {
        status: Option<u16>,
        error: Option<String>,
        error_code: Option<ErrorCode>,
        response: Option<String>,
        duration_ms: u32,
    },
}

impl Notice {
    pub fn show(&self, visit: &Visit) -> Markup {
        let language = visit.language;
        match self {
            Self::Done(text) => notice(Tone::Good, html! { strong { (text) } }),
            Self::Caution { title, why } => notice(Tone::Warn, html! { strong { (title) } p { (why) } }),
            Self::Refused(why) => alarm(visit.text("problem-refused"), why.clone()),
            Self::Reveal { title, about, secret } => {
                let content = html! {
                    strong { (title) }
                    p { (about) }
                    div.actions {
                        code.secret #secret { (secret) }
                        (copy_button(language, "primary", "secret"))
                        a.button href=(visit.url(&visit.page)) { (visit.text("action-dismiss")) }
                    }
                };
                notice(Tone::Warn, content)
            }
            Self::RevealBoth { title, token, secret, is_public } => {
                let about = if *is_public { "done-copy-public-key" } else { "done-copy-secret" };
                let content = html! {
                    strong { (title) }
                    @for (about, id, text) in [("done-copy-pull-token", "token", token), (about, "secret", secret)] {
                        p { (visit.text(about)) }
                        div.actions { code.secret #(id) { (text) } (copy_button(language, "primary", id)) }
                    }
                    div.actions { a.button href=(visit.url(&visit.page)) { (visit.text("action-dismiss")) } }
                };
                notice(Tone::Warn, content)
            }
            Self::Tested { status, error, error_code, response, duration_ms } => {
                let (tone, title) = match error {
                    None => (Tone::Good, "done-test-delivered"),
                    Some(_) => (Tone::Bad, "done-test-failed"),
                };
                let content = html! {
                    strong { (visit.text(title)) }
                    p {
                        (outcome::describe(language, *status, *error_code, error.as_deref()))
                        " · " (t!(language, "time-milliseconds", count = duration_ms))
                    }
                    @if let Some(response) = response.as_ref().filter(|text| !text.is_empty()) {
                        code { (outcome::reply(language, response)) }
                    }
                };
                notice(tone, content)
            }
        }
    }
}
