//! `ETag` and `If-Match`.
use crate::model::version::{Precondition, Version};
use axum::extract::FromRequestParts;
use axum::http::header::{ETAG, IF_MATCH};
use axum::http::request::Parts;
use axum::response::{IntoResponse, Response};
use std::convert::Infallible;

/// A reply with the version of what it shows.
pub struct Tagged<T>(pub Version, pub T);

impl<T: IntoResponse> IntoResponse for Tagged<T> {
    fn into_response(self) -> Response {
        ([(ETAG, format!("\"{}\"", self.0.tag()))], self.1).into_response()
    }
}

/// A header that cannot be read matches nothing.
impl<S: Sync> FromRequestParts<S> for Precondition {
    type Rejection = Infallible;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Infallible> {
        let headers = parts.headers.get_all(IF_MATCH);
        let given = headers.iter().flat_map(|header| header.to_str().unwrap_or_default().split(','));
        Ok(match &Vec::from_iter(given.map(str::trim))[..] {
            [] => Self::None,
            ["*"] => Self::Exists,
            // A proxy that compresses a reply marks its tag as weak.
            tags => Self::Tagged(
                tags.iter().map(|tag| tag.trim_start_matches("W/").trim_matches('"').into()).collect(),
            ),
        })
    }
}
