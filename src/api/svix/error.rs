//! Errors in Svix's two shapes, with its names for things.
use crate::api::v1::error::{ApiError, Code};
use crate::model::invalid::Invalid;
use axum::Json;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use serde_json::json;

/// What Svix calls the fields that Outhook's rules name.
const FIELDS: [(&str, &str); 11] = [
    ("auth", "url"),
    ("content_type", "transformationsParams"),
    ("cursor", "iterator"),
    ("data", "payload"),
    ("dedupe_key", "eventId"),
    ("event_types", "eventTypes"),
    ("external_id", "uid"),
    ("rate_limit", "throttleRate"),
    ("schema", "schemas"),
    ("transformation", "code"),
    ("type", "eventType"),
];
const WORDS: [(&str, &str); 8] = [
    ("a team", "an application"),
    ("team", "application"),
    ("a destination", "an endpoint"),
    ("destination", "endpoint"),
    ("an event with", "a message with"),
    ("no such event;", "no such message;"),
    ("external_id", "uid"),
    ("next_cursor", "iterator"),
];

pub type Result<T> = std::result::Result<T, Error>;

pub enum Error {
    /// One of Outhook's own, and the part of the request that its field is in.
    Translated(Box<ApiError>, &'static str),
    Plain(StatusCode, &'static str, &'static str),
}

impl Error {
    pub fn invalid(field: &str, message: impl Into<String>) -> Self {
        Invalid::new(field, "malformed", message).into()
    }

    /// For a field whose meaning Outhook lacks.
    pub fn unsupported(field: &str, why: &str) -> Self {
        Self::invalid(field, format!("leave out {field}: {why}"))
    }

    pub fn not_implemented() -> Self {
        let detail = "Outhook does not offer this route of Svix's API";
        Self::Plain(StatusCode::NOT_IMPLEMENTED, "not_implemented", detail)
    }

    pub fn wrong_method() -> Self {
        let detail = "use one of the methods in the Allow header";
        Self::Plain(StatusCode::METHOD_NOT_ALLOWED, "method_not_allowed", detail)
    }

    pub fn in_query(self) -> Self {
        match self {
            Self::Translated(error, _) => Self::Translated(error, "query"),
            plain => plain,
        }
    }
}

pub fn refuse_if_given(is_given: bool, field: &str, why: &str) -> Result<()> {
    if is_given { Err(Error::unsupported(field, why)) } else { Ok(()) }
}

impl<E> From<E> for Error
where
    ApiError: From<E>,
{
    fn from(error: E) -> Self {
        Self::Translated(ApiError::from(error).into(), "body")
    }
}

impl IntoResponse for Error {
    fn into_response(self) -> Response {
        let (error, part) = match self {
            Self::Translated(error, part) => (error, part),
            Self::Plain(status, code, detail) => {
                return (status, Json(json!({"code": code, "detail": detail}))).into_response();
            }
        };
        let (code, message, field) = error.parts();
        let mut detail =
            WORDS.iter().fold(message.to_owned(), |text, (ours, theirs)| text.replace(ours, theirs));
        let mut place: Vec<_> = field.into_iter().flat_map(|field| field.split('.')).collect();
        if let Some(first) = place.first_mut()
            && let Some((ours, theirs)) = FIELDS.iter().find(|(ours, _)| ours == first)
        {
            (*first, detail) = (theirs, detail.replacen(&format!(" {ours} "), &format!(" {theirs} "), 1));
        }
        place.insert(0, part);
        let invalid = |kind| json!({"detail": [{"loc": place, "msg": detail, "type": kind}]});
        let plain = |code: &str| json!({"code": code, "detail": detail});
        let (status, body) = match code {
            Code::NotJson => (Some(StatusCode::UNPROCESSABLE_ENTITY), invalid("value_error.jsondecode")),
            Code::Invalid => (None, invalid("value_error")),
            Code::LimitReached => (Some(StatusCode::BAD_REQUEST), plain("limit_reached")),
            Code::Unauthenticated => (None, plain("authentication_failed")),
            Code::Forbidden | Code::Unverified => (None, plain("insufficient access")),
            Code::TooLarge => (None, plain("payload_too_large")),
            Code::Internal => (None, plain("server_error")),
            // The SDKs try again after a 5xx alone.
            Code::Overloaded => (Some(StatusCode::SERVICE_UNAVAILABLE), plain("overloaded")),
            other => (None, json!({"code": other, "detail": detail})),
        };
        let (mut head, _) = error.into_response().into_parts();
        head.status = status.unwrap_or(head.status);
        Response::from_parts(head, body.to_string().into())
    }
}
