//! An endpoint's script. Outhook keeps none that is switched off.
use super::Routes;
use super::error::{Error, Result};
use super::extract::{Body, Call, nullable};
use crate::service::destinations::DestinationChange;
use axum::Json;
use axum::http::StatusCode;
use axum::routing::get;
use serde::Deserialize;
use serde_json::{Map, Value, json};

pub fn routes() -> Routes {
    vec![("/app/{app}/endpoint/{endpoint}/transformation", get(read).patch(patch))]
}

async fn read(call: Call) -> Result<Json<Value>> {
    let code = call.endpoint().await?.destination.transformation;
    Ok(Json(json!({"enabled": code.is_some(), "code": code})))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct TransformationPatch {
    #[serde(default, deserialize_with = "nullable")]
    code: Option<Option<String>>,
    enabled: Option<bool>,
    variables: Option<Map<String, Value>>,
}

async fn patch(call: Call, Body(patch): Body<TransformationPatch>) -> Result<StatusCode> {
    let endpoint = call.endpoint().await?;
    if patch.variables.is_some_and(|variables| !variables.is_empty()) {
        return Err(Error::unsupported("variables", "write their values into the code"));
    }
    let stored = &endpoint.destination.transformation;
    let script = match (patch.enabled.unwrap_or(stored.is_some()), patch.code) {
        (true, Some(Some(code))) => Some(code),
        (true, None) if stored.is_some() => stored.clone(),
        (true, None) => {
            return Err(Error::invalid("code", "give code; Outhook keeps none that is switched off"));
        }
        (false, Some(Some(_))) => {
            return Err(Error::invalid(
                "enabled",
                "set enabled to true; Outhook keeps no code that is switched off",
            ));
        }
        (_, Some(None)) | (false, None) => None,
    };
    call.change_endpoint(&endpoint, DestinationChange { transformation: Some(script), ..Default::default() })
        .await
}
