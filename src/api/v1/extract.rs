//! Takes a request apart. These stand in for axum's extractors, whose refusals are not in the API's error shape.
use super::error::{ApiError, Code};
use crate::http::body::BodyError;
use crate::model::invalid::Invalid;
use crate::model::json::well_formed_outside;
use crate::model::page::Paging;
use crate::model::token::TokenHash;
use crate::service::tab::Tab;
use crate::service::{Caller, Error, Service};
use axum::body::{Body, Bytes};
use axum::extract::{FromRequest, FromRequestParts, RawPathParams, Request};
use axum::http::header::AUTHORIZATION;
use axum::http::request::Parts;
use axum::response::{IntoResponse, Response};
use http_body_util::BodyExt;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use std::fmt::Display;

impl FromRequestParts<Service> for TokenHash {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, _: &Service) -> Result<Self, ApiError> {
        let credentials =
            parts.headers.get(AUTHORIZATION).and_then(|value| value.to_str().ok()?.split_once(' '));
        let (_, token) = credentials
            .filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"))
            .ok_or(Error::Unauthenticated)?;
        Ok(Self::of(token.trim()))
    }
}

impl FromRequestParts<Service> for Caller {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, service: &Service) -> Result<Self, ApiError> {
        let token = TokenHash::from_request_parts(parts, service).await?;
        let caller = service.authenticate(&token).await?;
        let path = RawPathParams::from_request_parts(parts, service).await;
        let (service, own, only_reads) = (service.clone(), caller.clone(), parts.method.is_safe());
        let payer = async move {
            let team = path.iter().flatten().find(|(name, _)| matches!(*name, "team" | "app"));
            service.payer(token, &own, team.map(|(_, team)| team), only_reads).await
        };
        let tab = parts.extensions.get::<Tab>().expect("the server gives each request one");
        if tab.open(payer).await { Ok(caller) } else { Err(BodyError::NoMemory.into()) }
    }
}

/// A request whose token is valid. Each operation checks what that token may do.
pub struct Call(pub Service, pub Caller);

impl FromRequestParts<Service> for Call {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, service: &Service) -> Result<Self, ApiError> {
        Ok(Self(service.clone(), Caller::from_request_parts(parts, service).await?))
    }
}

/// Path parameters. A malformed one names nothing, so it is 404.
pub struct Path<T>(pub T);

impl<T: DeserializeOwned + Send, S: Sync + Send> FromRequestParts<S> for Path<T> {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, ApiError> {
        let fix = "an ID in the path is malformed: an ID is 22 characters of 0-9, A-Z and a-z, \
                   and a team or a destination may also be ext: and its external_id";
        let path = axum::extract::Path::from_request_parts(parts, state).await;
        path.map(|path| Self(path.0)).map_err(|_| ApiError::new(Code::NotFound, fix))
    }
}

/// The query of a list: its filter and its page. A misspelt filter is refused, not ignored.
pub struct Listing<F = Unfiltered>(pub F, pub Paging);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Unfiltered {}

impl<F: DeserializeOwned, S: Sync> FromRequestParts<S> for Listing<F> {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, ApiError> {
        let pairs = parts.uri.query().unwrap_or_default().split('&');
        let (paging, filter): (Vec<_>, Vec<_>) =
            pairs.partition(|pair| matches!(pair.split('=').next(), Some("limit" | "cursor")));
        Ok(Self(parse_query(&filter)?, parse_query(&paging)?))
    }
}

/// The query of any other route.
pub struct Query<T>(pub T);

impl<T: DeserializeOwned, S: Sync> FromRequestParts<S> for Query<T> {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, ApiError> {
        parse_query(&[parts.uri.query().unwrap_or_default()]).map(Self)
    }
}

fn parse_query<T: DeserializeOwned>(pairs: &[&str]) -> Result<T, ApiError> {
    let query = pairs.join("&");
    let deserializer = serde_urlencoded::Deserializer::new(url::form_urlencoded::parse(query.as_bytes()));
    serde_path_to_error::deserialize(deserializer).map_err(|error| misfit(error.path(), error.inner()))
}

/// A JSON body, whatever its `Content-Type`, or a JSON reply. An empty body reads as `{}`.
pub struct Json<T>(pub T);

impl<T: DeserializeOwned> Json<T> {
    pub async fn read(body: Body) -> Result<T, ApiError> {
        Self::parse(&whole(body).await?)
    }

    pub fn parse(bytes: &[u8]) -> Result<T, ApiError> {
        if bytes.is_empty() {
            return serde_json::from_str("{}").map_err(|_| not_json("it is empty"));
        }
        let text = str::from_utf8(bytes).map_err(not_json)?;
        let text = &*well_formed_outside(text, || payloads(text).unwrap_or_default());
        // serde would also fill a struct from an array.
        let is_object = text.trim_start().starts_with('{');
        match serde_json::from_str(text) {
            Ok(value) if is_object => Ok(value),
            _ => Err(diagnose::<T>(text, is_object)),
        }
    }
}

impl<T: DeserializeOwned, S: Sync> FromRequest<S> for Json<T> {
    type Rejection = ApiError;

    async fn from_request(request: Request, _: &S) -> Result<Self, ApiError> {
        Self::read(request.into_body()).await.map(Self)
    }
}

impl<T: Serialize> IntoResponse for Json<T> {
    fn into_response(self) -> Response {
        axum::Json(self.0).into_response()
    }
}

/// The events' data in a body, which receivers get byte for byte.
fn payloads(text: &str) -> serde_json::Result<Vec<&RawValue>> {
    #[derive(serde::Deserialize)]
    struct Event<'a> {
        #[serde(borrow, alias = "payload")]
        data: &'a RawValue,
    }
    #[derive(serde::Deserialize)]
    struct Batch<'a> {
        #[serde(borrow)]
        events: Vec<Event<'a>>,
    }
    let batch = serde_json::from_str(text).map(|Batch { events }| events);
    let events = batch.or_else(|_| serde_json::from_str(text).map(|event| vec![event]))?;
    Ok(events.iter().map(|event| event.data).collect())
}

pub async fn whole(body: Body) -> Result<Bytes, ApiError> {
    Ok(body.collect().await.map_err(|error| body_error(&error))?.to_bytes())
}

fn body_error(error: &(dyn std::error::Error + 'static)) -> BodyError {
    let mut causes = std::iter::successors(Some(error), |error| error.source());
    causes.find_map(|cause| cause.downcast_ref().copied()).unwrap_or(BodyError::Broken)
}

fn not_json(why: impl Display) -> ApiError {
    ApiError::new(Code::NotJson, format!("send the body as JSON in UTF-8: {why}"))
}

/// Reads a refused body again to find the field at fault, so that good bodies do not pay for the tracking.
fn diagnose<T: DeserializeOwned>(text: &str, is_object: bool) -> ApiError {
    if let Err(error) = serde_json::from_str::<IgnoredAny>(text) {
        return not_json(error);
    }
    match serde_path_to_error::deserialize::<_, T>(&mut serde_json::Deserializer::from_str(text)) {
        Err(error) if is_object => misfit(error.path(), error.inner()),
        _ => ApiError::new(Code::Invalid, "send a JSON object as the body"),
    }
}

/// Words serde's complaint as a refusal of one field.
fn misfit(path: &serde_path_to_error::Path, complaint: &impl Display) -> ApiError {
    let complaint = complaint.to_string();
    let complaint = complaint.rsplit_once(" at line ").map_or(complaint.as_str(), |(what, _)| what);
    let named = |prefix| complaint.strip_prefix(prefix)?.strip_suffix('`');
    let invalid = if let Some(name) = named("missing field `") {
        Invalid::new(name, "missing", format!("give {name}; it is required"))
    } else if let Some(name) = named("duplicate field `") {
        Invalid::new(name, "repeated", format!("give {name} once"))
    } else {
        // What was sent is left out, as it may be a credential in the wrong place.
        let message = match complaint.rsplit_once(", expected ") {
            Some((what, known)) if what.starts_with("unknown field") => {
                // In an object with a `type`, such as `auth`, the path stops short of the field.
                let is_named =
                    path.iter().next_back().is_some_and(|last| what.ends_with(&format!("`{last}`")));
                let unknown = if is_named { "" } else { "the unknown field from " };
                format!("remove {unknown}{path}: expected {known}")
            }
            Some((_, expected)) => format!("{path}: expected {expected}"),
            None => format!("{path}: {complaint}"),
        };
        return Invalid::new(path.to_string(), "malformed", message).into();
    };
    if path.iter().len() == 0 { invalid } else { invalid.within(path) }.into()
}
