//! Gives a `POST` that repeats its `Idempotency-Key` the first reply again, if that was a success.
use super::error::Result;
use crate::model::id::TeamId;
use crate::model::token::TokenHash;
use crate::service::Service;
use crate::service::idempotency::RequestKey;
use axum::body::Body;
use axum::extract::{FromRequestParts, Request, State};
use axum::http::header::CONTENT_TYPE;
use axum::http::{HeaderMap, Method, StatusCode};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};

/// Marks a reply that holds this team's data.
#[derive(Clone, Copy)]
pub struct About(pub TeamId);

pub fn given_key(headers: &HeaderMap) -> Option<&[u8]> {
    headers.get("idempotency-key").map(|key| key.as_bytes()).filter(|key| !key.is_empty())
}

pub async fn answer_once(State(service): State<Service>, request: Request, next: Next) -> Result<Response> {
    let (mut head, body) = request.into_parts();
    let token = TokenHash::from_request_parts(&mut head, &service).await.ok();
    let key = match (given_key(&head.headers), token) {
        // A token that is not valid must cost no write. The route refuses it.
        (Some(key), Some(token))
            if head.method == Method::POST && service.authenticate(&token).await.is_ok() =>
        {
            RequestKey::of(&[&token.0, head.uri.to_string().as_bytes(), key])
        }
        _ => return Ok(next.run(Request::from_parts(head, body)).await),
    };
    // A caller that times out and hangs up is the one that will ask again, so the work goes on without it.
    let answer = tokio::spawn(answer(service, key, Request::from_parts(head, body), next));
    answer.await.unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic()))
}

async fn answer(service: Service, key: RequestKey, request: Request, next: Next) -> Result<Response> {
    if let Some(kept) = service.begin_request(&key).await?
        && let Some((status, body)) = kept.split_at_checked(3)
        && let Ok(status) = StatusCode::from_bytes(status)
    {
        return Ok((status, [(CONTENT_TYPE, "application/json")], body.to_vec()).into_response());
    }
    let (head, body) = next.run(request).await.into_parts();
    let body = axum::body::to_bytes(body, usize::MAX).await.expect("a reply is already in memory");
    let kept = head.status.is_success().then(|| [head.status.as_str().as_bytes(), &body].concat());
    let team = head.extensions.get().map(|About(team)| *team);
    // The work is done, and an error in its place would make the caller do it again.
    if let Err(error) = service.end_request(&key, team, kept).await {
        tracing::warn!(%error, "a reply could not be kept for its Idempotency-Key");
    }
    Ok(Response::from_parts(head, Body::from(body)))
}
