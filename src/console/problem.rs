//! Requests that end on an error page.
use super::i18n::t;
use super::view::form::{Form, Values, explain};
use super::view::layout;
use super::view::parts::duration;
use super::visit::Visit;
use crate::service::Error;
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
                tracing::warn!(%cause, path = visit.uri.path(), "a console request found the database away");
                (StatusCode::SERVICE_UNAVAILABLE, "problem-unavailable")
            }
            Self::Service(Error::Overloaded | Error::Stalled) => {
                (StatusCode::SERVICE_UNAVAILABLE, "problem-unavailable")
            }
            Self::Service(Error::Internal(cause)) => {
                tracing::error!(%cause, path = visit.uri.path(), "a console request failed");
                (StatusCode::INTERNAL_SERVER_ERROR, "problem-internal")
            }
        };
        let about = match self {
            Self::Service(Error::Invalid(fault) | Error::Conflict(fault)) => explain(visit.language, fault),
            Self::Service(Error::Throttled { wait, .. }) => {
                let wait = duration(visit.language, Duration::from_secs(wait.as_secs() + 1));
                t!(visit.language, "problem-throttled.about", wait = wait)
            }
            _ => visit.text(&format!("{id}.about")),
        };
        let content = html! {
            p.muted { (about) }
            div.actions { a.button href="/console" { (visit.text("action-home")) } }
        };
        (status, layout::dialog(visit, &visit.text(id), content)).into_response()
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

fn sign_in_url(visit: &Visit) -> String {
    match &visit.service.settings().login_url {
        // The CSP lets no form end on another site, so this one goes by a page that links there.
        _ if !visit.method.is_safe() => "/console/sign-in".into(),
        Some(url) => url.to_string(),
        None if visit.uri.path() == "/console" => "/console/sign-in".into(),
        None => {
            let here = visit.uri.path_and_query().map_or("", |here| here.as_str());
            format!("/console/sign-in?{}", Values::default().with("next", here).query_string())
        }
    }
}
