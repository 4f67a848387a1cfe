//! Requests that end on an error page.
use super::frame;
use super::i18n::{Language, t};
use super::view::form::{Form, Values, explain};
use super::view::layout;
use super::view::parts::age;
use super::visit::Visit;
use crate::service::{Error, Need};
use axum::Extension;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Redirect, Response};
use maud::{Markup, html};
use std::sync::Arc;
use std::time::Duration;

pub enum Problem {
    Service(Error),
    NotFound,
    /// The CSRF token is missing or wrong.
    StaleForm,
    TooLarge,
    DeadLink,
}

impl<E: Into<Error>> From<E> for Problem {
    fn from(error: E) -> Self {
        Self::Service(error.into())
    }
}

/// The page needs the visit, so the middleware renders it.
impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        Extension(Arc::new(self)).into_response()
    }
}

impl Problem {
    pub fn page(&self, visit: &Visit) -> Response {
        let (status, id) = match self {
            Self::Service(Error::Unauthenticated) if visit.may_have_secret_in_script() => {
                return frame::ask_script(visit);
            }
            // Only the page around a frame can sign it in again.
            Self::Service(Error::Unauthenticated) if visit.carrier.is_frame() => {
                (StatusCode::FORBIDDEN, "problem-frame-ended")
            }
            Self::Service(Error::Unauthenticated) => {
                return Redirect::to(&sign_in_url(visit)).into_response();
            }
            Self::NotFound | Self::Service(Error::NotFound(_) | Error::Missing(_)) => {
                (StatusCode::NOT_FOUND, "problem-not-found")
            }
            Self::StaleForm => (StatusCode::FORBIDDEN, "problem-stale-form"),
            Self::TooLarge => (StatusCode::PAYLOAD_TOO_LARGE, "problem-too-large"),
            Self::DeadLink => (StatusCode::GONE, "problem-dead-link"),
            Self::Service(Error::Forbidden(_)) => (StatusCode::FORBIDDEN, "problem-forbidden"),
            Self::Service(Error::Unverified) => (StatusCode::FORBIDDEN, "problem-unverified"),
            Self::Service(Error::Conflict(_)) => (StatusCode::CONFLICT, "problem-refused"),
            Self::Service(Error::Invalid(_)) => (StatusCode::UNPROCESSABLE_ENTITY, "problem-refused"),
            Self::Service(Error::Throttled { .. }) => (StatusCode::TOO_MANY_REQUESTS, "problem-throttled"),
            Self::Service(Error::Unavailable(cause)) => {
                tracing::warn!(%cause, page = visit.page, "a console request found the database away");
                (StatusCode::SERVICE_UNAVAILABLE, "problem-unavailable")
            }
            Self::Service(Error::Overloaded | Error::Stalled) => {
                (StatusCode::SERVICE_UNAVAILABLE, "problem-unavailable")
            }
            Self::Service(Error::Internal(cause)) => {
                tracing::error!(%cause, page = visit.page, "a console request failed");
                (StatusCode::INTERNAL_SERVER_ERROR, "problem-internal")
            }
        };
        let reason = if let Self::Service(error) = self { reason(visit.language, error) } else { None };
        // No owner can widen a staff role.
        let is_for_staff = id == "problem-forbidden" && visit.may(Need::Oversee);
        let reason = reason.or(is_for_staff.then(|| visit.text("problem-staff-role")));
        let content = html! {
            p.muted { (reason.unwrap_or_else(|| visit.text(&format!("{id}.about")))) }
            @if visit.session.is_some() || !visit.carrier.is_frame() {
                div.actions { a.button href=(visit.url("")) { (visit.text("action-home")) } }
            }
        };
        (status, layout::dialog(visit, &visit.text(id), content)).into_response()
    }
}

/// Why an operation was refused, if that is something that the person can mend or wait for.
pub fn reason(language: Language, error: &Error) -> Option<String> {
    match error {
        Error::Invalid(fault) | Error::Conflict(fault) => Some(explain(language, fault)),
        Error::Throttled { reason, wait, .. } => {
            let why = language.optional_text(&format!("throttled-{reason}"));
            let why = why.unwrap_or_else(|| language.text("throttled-other"));
            let wait = age(language, *wait + Duration::from_secs(1));
            Some(t!(language, "problem-throttled.about", why = why, wait = wait))
        }
        _ => None,
    }
}

/// Shows the posted form again in `page`, if `error` is one that the person can correct there.
pub async fn refuse<P: Future<Output = Result<Markup, Problem>>>(
    visit: &Visit,
    error: Error,
    page: impl FnOnce(Form) -> P,
) -> Result<Response, Problem> {
    let (status, fault) = match error {
        Error::Invalid(fault) => (StatusCode::UNPROCESSABLE_ENTITY, fault),
        Error::Conflict(fault) => (StatusCode::CONFLICT, fault),
        other => return Err(other.into()),
    };
    Ok((status, page(Form::refused(visit.language, visit.values.clone(), fault)).await?).into_response())
}

/// The platform's own login, told which page to come back to.
pub fn login_url(visit: &Visit, page_url: &str) -> Option<String> {
    let settings = visit.service.settings();
    let mut url = settings.login_url.clone()?;
    let origin = settings.public_url.origin().ascii_serialization();
    url.query_pairs_mut().append_pair("return_to", &format!("{origin}{page_url}"));
    Some(url.into())
}

fn sign_in_url(visit: &Visit) -> String {
    let here = visit.query().onto(&visit.url(&visit.page));
    match login_url(visit, &here) {
        // The CSP lets no form end on another site, so this one goes by a page that links there.
        _ if !visit.method.is_safe() => visit.url("sign-in"),
        Some(url) => url,
        None if visit.page.is_empty() => visit.url("sign-in"),
        None => Values::default().with("next", here).onto(&visit.url("sign-in")),
    }
}
