//! The one shape of every error reply.
use super::extract::Json;
use crate::http::Cause;
use crate::http::body::BodyError;
use crate::model::invalid::Invalid;
use crate::service::Error;
use axum::http::header::{RETRY_AFTER, WWW_AUTHENTICATE};
use axum::http::{HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};
use serde::Serialize;
use std::time::Duration;
use utoipa::ToSchema;

pub type Result<T, E = ApiError> = std::result::Result<T, E>;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
#[schema(as = ErrorCode)]
pub enum Code {
    NotJson,
    Unauthenticated,
    Forbidden,
    Unverified,
    NotFound,
    MethodNotAllowed,
    Timeout,
    Conflict,
    LimitReached,
    PreconditionFailed,
    TooLarge,
    Invalid,
    RateLimited,
    Overloaded,
    Internal,
    Unavailable,
}

impl Code {
    fn status(self) -> StatusCode {
        match self {
            Self::NotJson => StatusCode::BAD_REQUEST,
            Self::Unauthenticated => StatusCode::UNAUTHORIZED,
            Self::Forbidden | Self::Unverified => StatusCode::FORBIDDEN,
            Self::NotFound => StatusCode::NOT_FOUND,
            Self::MethodNotAllowed => StatusCode::METHOD_NOT_ALLOWED,
            Self::Timeout => StatusCode::REQUEST_TIMEOUT,
            Self::Conflict | Self::LimitReached => StatusCode::CONFLICT,
            Self::PreconditionFailed => StatusCode::PRECONDITION_FAILED,
            Self::TooLarge => StatusCode::PAYLOAD_TOO_LARGE,
            Self::Invalid => StatusCode::UNPROCESSABLE_ENTITY,
            Self::RateLimited | Self::Overloaded => StatusCode::TOO_MANY_REQUESTS,
            Self::Internal => StatusCode::INTERNAL_SERVER_ERROR,
            Self::Unavailable => StatusCode::SERVICE_UNAVAILABLE,
        }
    }
}

#[derive(Debug, Serialize, ToSchema)]
#[schema(as = Error)]
pub struct ApiError {
    error: Detail,
    #[serde(skip)]
    retry_after: Option<Duration>,
    #[serde(skip)]
    cause: Option<Cause>,
}

#[derive(Debug, Serialize, ToSchema)]
#[schema(as = ErrorDetail)]
struct Detail {
    code: Code,
    /// What to change
    message: String,
    /// The field or parameter at fault, such as `events[2].type`
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    field: Option<String>,
}

impl ApiError {
    pub fn new(code: Code, message: impl Into<String>) -> Self {
        let retry_after =
            matches!(code, Code::Overloaded | Code::Unavailable).then_some(Duration::from_secs(1));
        Self { error: Detail { code, message: message.into(), field: None }, retry_after, cause: None }
    }

    /// Its code, its message and the field at fault.
    pub fn parts(&self) -> (Code, &str, Option<&str>) {
        (self.error.code, &self.error.message, self.error.field.as_deref())
    }

    pub(super) fn about(code: Code, invalid: Invalid) -> Self {
        let mut this = Self::new(code, invalid.message);
        this.error.field = Some(invalid.field).filter(|field| !field.is_empty());
        this
    }
}

impl From<Invalid> for ApiError {
    fn from(invalid: Invalid) -> Self {
        Self::about(if invalid.reason == "too-large" { Code::TooLarge } else { Code::Invalid }, invalid)
    }
}

impl From<BodyError> for ApiError {
    fn from(error: BodyError) -> Self {
        let code = match error {
            BodyError::TooLarge(_) => Code::TooLarge,
            BodyError::TooSlow => Code::Timeout,
            BodyError::NoMemory => Code::Overloaded,
            BodyError::Broken => Code::NotJson,
        };
        Self::new(code, error.to_string())
    }
}

impl From<Error> for ApiError {
    fn from(error: Error) -> Self {
        let plain = |code| Self::new(code, error.to_string());
        match &error {
            Error::Unauthenticated => plain(Code::Unauthenticated),
            Error::Forbidden(_) => plain(Code::Forbidden),
            Error::Unverified => plain(Code::Unverified),
            Error::NotFound(_) => plain(Code::NotFound),
            Error::Missing(invalid) => Self::about(Code::NotFound, invalid.clone()),
            Error::Conflict(invalid) if invalid.reason.ends_with("limit-reached") => {
                Self::about(Code::LimitReached, invalid.clone())
            }
            Error::Conflict(invalid) if invalid.reason == Error::STALE => plain(Code::PreconditionFailed),
            Error::Conflict(invalid) => Self::about(Code::Conflict, invalid.clone()),
            Error::Invalid(invalid) => invalid.clone().into(),
            Error::Throttled { wait, .. } => Self { retry_after: Some(*wait), ..plain(Code::RateLimited) },
            Error::Stalled => plain(Code::Unavailable),
            Error::Overloaded => plain(Code::Overloaded),
            Error::Unavailable(cause) => {
                Self { cause: Some(Cause(cause.to_string())), ..plain(Code::Unavailable) }
            }
            Error::Internal(cause) => Self { cause: Some(Cause(cause.to_string())), ..plain(Code::Internal) },
        }
    }
}

impl IntoResponse for ApiError {
    fn into_response(self) -> Response {
        let mut response = (self.error.code.status(), Json(&self)).into_response();
        if self.error.code == Code::Unauthenticated {
            response.headers_mut().insert(WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
        }
        if let Some(wait) = self.retry_after {
            response.headers_mut().insert(RETRY_AFTER, (wait.as_secs_f64().ceil() as u64).into());
        }
        if let Some(cause) = self.cause {
            response.extensions_mut().insert(cause);
        }
        response
    }
}
