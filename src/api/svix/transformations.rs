//! An endpoint's script.
use super::Routes;
use super::error::{Result, refuse_if_given};
use super::extract::{Body, Call};
use crate::model::credential::Credential;
use crate::model::destination::Destination;
use crate::model::invalid::ensure;
use crate::service::destinations::DestinationChange;
use crate::service::nullable;
use axum::Json;
use axum::http::StatusCode;
use axum::routing::get;
use serde::Deserialize;
use serde_json::{Map, Value, json};

pub fn routes() -> Routes {
    vec![("/app/{app}/endpoint/{endpoint}/transformation", get(read).patch(patch))]
}

async fn read(call: Call) -> Result<Json<Value>> {
    let Destination { transformation, disabled_transformation, .. } = call.endpoint().await?.destination;
    let code = transformation.as_ref().or(disabled_transformation.as_ref()).map(Credential::expose);
    Ok(Json(json!({"enabled": transformation.is_some(), "code": code})))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct TransformationPatch {
    #[serde(default, deserialize_with = "nullable")]
    code: Option<Option<Credential>>,
    enabled: Option<bool>,
    variables: Option<Map<String, Value>>,
}

async fn patch(call: Call, Body(patch): Body<TransformationPatch>) -> Result<StatusCode> {
    let endpoint = call.endpoint().await?;
    let has_variables = patch.variables.is_some_and(|variables| !variables.is_empty());
    refuse_if_given(has_variables, "variables", "write their values into the code")?;
    let Destination { transformation, disabled_transformation, .. } = &endpoint.destination;
    let is_enabled = patch.enabled.unwrap_or(transformation.is_some());
    let code = patch.code.unwrap_or_else(|| transformation.clone().or(disabled_transformation.clone()));
    ensure(
        patch.enabled != Some(true) || code.is_some(),
        "code",
        "malformed",
        "give code; there is none to enable",
    )?;
    let (on, off) =
        if is_enabled { (code, None) } else { (None, code.filter(|code| !code.expose().trim().is_empty())) };
    let change =
        DestinationChange { transformation: Some(on), disabled_transformation: off, ..Default::default() };
    call.change_endpoint(&endpoint, change).await
}
