//! An endpoint's secret and headers.
use super::Routes;
use super::error::Result;
use super::extract::{Body, Call, Endpoint};
use super::idempotency::About;
use crate::model::credential::Credential;
use crate::model::destination::Destination;
use crate::model::secret::SigningSecret;
use crate::service::destinations::{DestinationChange, Rotation};
use axum::http::StatusCode;
use axum::response::IntoResponse;
use axum::routing::{get, post};
use axum::{Extension, Json};
use serde::Deserialize;
use serde_json::{Value, json};
use std::collections::BTreeMap;

/// Their values are shown to nobody.
const SENSITIVE_HEADERS: [&str; 6] =
    ["authorization", "cookie", "www-authenticate", "x-amz-security-token", "x-api-key", "x-auth-token"];

pub fn routes() -> Routes {
    vec![
        ("/app/{app}/endpoint/{endpoint}/secret", get(read_secret)),
        ("/app/{app}/endpoint/{endpoint}/secret/rotate", post(rotate_secret)),
        (
            "/app/{app}/endpoint/{endpoint}/headers",
            get(read_headers).put(replace_headers).patch(patch_headers),
        ),
    ]
}

fn secret_of(destination: &Destination) -> Json<Value> {
    Json(json!({"key": destination.receivers_key()}))
}

async fn read_secret(call: Call) -> Result<Json<Value>> {
    let destination = call.endpoint().await?.destination;
    call.service.check_may_reveal(&call.caller, &destination)?;
    Ok(secret_of(&destination))
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct RotateIn {
    key: Option<SigningSecret>,
    grace_period_seconds: Option<u32>,
}

async fn rotate_secret(call: Call, Body(given): Body<RotateIn>) -> Result<impl IntoResponse> {
    let Endpoint { team, name, destination } = call.endpoint().await?;
    // Other formats may sign with a secret's very text.
    let is_text = !destination.format().quirks.needs_whsec;
    let rotation = Rotation {
        secret: given.key.map(|key| if is_text { key } else { key.prefixed() }),
        overlap: given.grace_period_seconds.map(|seconds| format!("{seconds}s")),
        ..Rotation::default()
    };
    let destination = call.service.rotate_secret(&call.caller, &team, &name, rotation).await?;
    Ok(call.reply_since((2, 7), (Extension(About(destination.team_id)), secret_of(&destination))))
}

async fn read_headers(call: Call) -> Result<Json<Value>> {
    let destination = call.endpoint().await?.destination;
    let may_reveal = call.service.check_may_reveal(&call.caller, &destination).is_ok();
    let is_shown =
        |name: &str| may_reveal && !SENSITIVE_HEADERS.contains(&name.to_ascii_lowercase().as_str());
    let values = destination.headers.iter().map(|(name, value)| (name, value.expose()));
    let (shown, hidden): (BTreeMap<_, _>, _) = values.partition(|(name, _)| is_shown(name));
    Ok(Json(json!({"headers": shown, "sensitive": Vec::from_iter(hidden.into_keys())})))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct HeadersIn {
    headers: BTreeMap<String, Credential>,
}

async fn replace_headers(call: Call, Body(given): Body<HeadersIn>) -> Result<StatusCode> {
    call.change_endpoint(
        &call.endpoint().await?,
        DestinationChange { headers: Some(given.headers), ..Default::default() },
    )
    .await
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct HeadersPatch {
    /// Null removes one.
    headers: BTreeMap<String, Option<Credential>>,
    delete_headers: Option<Vec<String>>,
}

async fn patch_headers(call: Call, Body(patch): Body<HeadersPatch>) -> Result<StatusCode> {
    let endpoint = call.endpoint().await?;
    let named = || patch.headers.keys().chain(patch.delete_headers.iter().flatten());
    let is_kept = |old: &&String| !named().any(|name| name.eq_ignore_ascii_case(old));
    let kept_headers = endpoint.destination.headers.keys().filter(is_kept).cloned().collect();
    let headers = patch.headers.into_iter().filter_map(|(name, value)| Some((name, value?))).collect();
    call.change_endpoint(
        &endpoint,
        DestinationChange { headers: Some(headers), kept_headers, ..Default::default() },
    )
    .await
}
