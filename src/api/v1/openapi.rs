//! The OpenAPI document. Handlers describe what is theirs alone; what all routes share is added here.
use super::error::ApiError;
use super::extract::Json;
use crate::model::delivery::DeliveryStatus;
use crate::service::Service;
use axum::extract::State;
use axum::http::StatusCode;
use serde::Serialize;
use serde_json::{Value, json};
use std::sync::LazyLock;
use utoipa::OpenApi;

pub static DOCUMENT: LazyLock<Value> = LazyLock::new(document);

const ID_OR_EXTERNAL_ID: &str = r"^([0-9A-Za-z]{22}|ext:[^\x00]{1,255})$";
/// The paths of what has an `ETag`. Every method but `GET` takes `If-Match` there.
const VERSIONED: [&str; 5] = [
    "/webhooks/{id}",
    "/webhooks/{id}/rotate-secret",
    "/webhooks/{id}/rotate-token",
    "/billing/plan",
    "/billing/spend",
];
const ERRORS: [(u16, &str); 11] = [
    (400, "The body is not JSON"),
    (401, "No valid token"),
    (403, "The token's role or scope does not allow this, or its account is unverified"),
    (404, "Unknown, or another team's"),
    (408, "The body came too slowly"),
    (409, "A conflict with what is stored, or a limit reached"),
    (412, "It is no longer as If-Match says; nothing was changed"),
    (413, "Too large"),
    (422, "An invalid or unknown field"),
    (429, "Overloaded or rate-limited; try again after Retry-After"),
    (503, "The database is away; try again after Retry-After"),
];

#[derive(OpenApi)]
#[openapi(
    info(title = "Outhook", description = "Sends a platform's events to its customers' webhooks, Slack and Discord."),
    components(schemas(ApiError, DeliveryStatus)),
    security(("bearer" = []))
)]
struct Outline;

/// Describe every route
///
/// No token.
#[utoipa::path(get, path = "/openapi.json", tag = "Operations", security(()), responses((status = 200, body = Object)))]
pub async fn get_openapi(State(service): State<Service>) -> Json<Described> {
    let prefix = service.settings().path_prefix();
    Json(Described { document: &DOCUMENT, servers: (!prefix.is_empty()).then(|| json!([{"url": prefix}])) })
}

/// The document, with where to find its paths if they are not at the root.
#[derive(Serialize)]
pub struct Described {
    #[serde(flatten)]
    document: &'static Value,
    #[serde(skip_serializing_if = "Option::is_none")]
    servers: Option<Value>,
}

fn document() -> Value {
    let mut document = json!(Outline::openapi().merge_from(super::routes().into_openapi()));
    document["components"]["securitySchemes"] = json!({"bearer": {"type": "http", "scheme": "bearer"}});
    for (status, description) in ERRORS {
        document["components"]["responses"][status.to_string()] = error_reply(status, description);
    }
    // utoipa copies a generic's item into it, and a generated client would then have two types for one object.
    for (name, schema) in members(&mut document["components"]["schemas"]) {
        if let Some(item) = name.strip_prefix("Page_") {
            schema["properties"]["items"]["items"] = json!({"$ref": format!("#/components/schemas/{item}")});
        }
    }
    lift_descriptions(&mut document["components"]["schemas"]);
    let schemas = document["components"]["schemas"].clone();
    // A definition allows no other field, and a reply adds some.
    let mut listed = schemas["FormatDefinition"].clone();
    listed.as_object_mut().and_then(|schema| schema.remove("additionalProperties"));
    document["components"]["schemas"]["Format"]["allOf"][0] = listed;
    for (path, methods) in members(&mut document["paths"]) {
        for (method, operation) in members(methods) {
            add_path_parameters(operation, path);
            add_versions(operation, path, method);
            add_replies(operation, path, method);
            add_example(operation, path, method, &schemas);
        }
    }
    document
}

fn members(object: &mut Value) -> impl Iterator<Item = (&String, &mut Value)> {
    object.as_object_mut().into_iter().flatten()
}

/// utoipa puts an optional field's description on one of its alternatives, where tools do not look.
fn lift_descriptions(value: &mut Value) {
    let of_reference = |one: &&mut Value| one.get("$ref").is_some();
    let reference = value
        .get_mut("oneOf")
        .and_then(Value::as_array_mut)
        .and_then(|all| all.iter_mut().find(of_reference));
    if let Some(description) = reference.and_then(|one| one.as_object_mut()?.remove("description")) {
        value["description"] = description;
    }
    match value {
        Value::Object(fields) => fields.values_mut().for_each(lift_descriptions),
        Value::Array(items) => items.iter_mut().for_each(lift_descriptions),
        _ => {}
    }
}

/// People paste examples into their own installation, so each has to work there and do no harm.
fn add_example(operation: &mut Value, path: &str, method: &str, schemas: &Value) {
    let Some(body) = operation.pointer_mut("/requestBody/content/application~1json") else { return };
    let team = "ext:example";
    body["example"] = match (method, path.rsplit('/').next().unwrap_or_default()) {
        _ if body.get("example").is_some() => return,
        // Any body stops sending.
        (_, "suspension") => return,
        ("post", "teams") => json!({"name": "Example", "external_id": "example"}),
        (_, "batch") => json!({"events": [{"team_id": team, "type": "example.created", "data": {}}]}),
        (_, "cancel") => json!({"team_id": team, "since": "2026-03-01T09:30:00Z", "dry_run": true}),
        (_, "events") => json!({"type": "example.created", "data": {}}),
        (_, "keys") => json!({"name": "Example", "scope": "monitor"}),
        (_, "preview") => json!({"type": "order.paid", "data": {"order": 7}}),
        (_, "spend") => json!({"budget_minor": 100_000, "pause_on_budget": false}),
        (_, "test") => json!({}),
        (_, "usage") => {
            let mut record = json!({"id": "example", "category": "traffic", "amount_minor": 0});
            if !path.contains("{team}") {
                record["team_id"] = json!(team);
            }
            json!({"records": [record]})
        }
        _ => example(&body["schema"], schemas),
    };
}

/// A small body: the required fields, those that have an example, and `dry_run`.
fn example(schema: &Value, schemas: &Value) -> Value {
    let given = |schema: &Value| {
        schema.get("example").or(schema.pointer("/examples/0")).or(schema.pointer("/enum/0")).cloned()
    };
    let named = schema["$ref"].as_str().and_then(|path| path.rsplit('/').next()).map(|name| &schemas[name]);
    let alternative = schema["oneOf"].as_array().and_then(|all| all.iter().find(|one| one["type"] != "null"));
    if let Some(example) = given(schema).or_else(|| Some(example(named.or(alternative)?, schemas))) {
        return example;
    }
    let is_required =
        |name: &str| schema["required"].as_array().is_some_and(|all| all.contains(&name.into()));
    match schema["type"].as_str().or(schema["type"][0].as_str()) {
        Some("string") if schema["format"] == "email" => json!("owner@example.com"),
        Some("string") => json!("text"),
        Some("integer" | "number") => json!(100),
        Some("boolean") => json!(true),
        Some("array") => json!([example(&schema["items"], schemas)]),
        _ => {
            let fields = schema["properties"].as_object().into_iter().flatten();
            let shown = fields
                .filter(|(name, field)| is_required(name) || given(field).is_some() || *name == "dry_run");
            Value::Object(shown.map(|(name, field)| (name.clone(), example(field, schemas))).collect())
        }
    }
}

fn error_reply(status: u16, description: &str) -> Value {
    let content = json!({"application/json": {"schema": {"$ref": "#/components/schemas/Error"}}});
    let mut reply = json!({"description": description, "content": content});
    if matches!(status, 429 | 503) {
        let seconds =
            json!({"description": "Seconds to wait", "required": true, "schema": {"type": "integer"}});
        reply["headers"]["Retry-After"] = seconds;
    }
    reply
}

fn add_path_parameters(operation: &mut Value, path: &str) {
    let names = path.split('/').filter_map(|segment| segment.strip_prefix('{')?.strip_suffix('}'));
    let in_path = names.map(|name| {
        let (description, pattern) = match name {
            "team" => ("A team's ID, or `ext:` and its external ID", ID_OR_EXTERNAL_ID),
            "id" if path.contains("/webhooks/") => {
                ("A destination's ID, or `ext:` and its external ID", ID_OR_EXTERNAL_ID)
            }
            "name" if path.contains("/formats/") => ("A format's name", "^[a-z0-9-]{1,32}$"),
            "name" => ("An event type", r"^[0-9A-Za-z_-]+(\.[0-9A-Za-z_-]+)*$"),
            _ => ("An ID", "^[0-9A-Za-z]{22}$"),
        };
        let schema = json!({"type": "string", "pattern": pattern});
        json!({"name": name, "in": "path", "required": true, "description": description, "schema": schema})
    });
    let declared = operation["parameters"].as_array().cloned().unwrap_or_default();
    operation["parameters"] = in_path.chain(declared).collect();
}

fn add_versions(operation: &mut Value, path: &str, method: &str) {
    let is_versioned = VERSIONED.iter().any(|end| path.ends_with(end));
    if is_versioned || (method == "post" && path.ends_with("/webhooks")) {
        let tag = json!({"description": "For If-Match", "required": true, "schema": {"type": "string"}});
        for (_, reply) in members(&mut operation["responses"]).filter(|(status, _)| *status != "204") {
            reply["headers"]["ETag"] = tag.clone();
        }
    }
    if let Some(parameters) =
        operation["parameters"].as_array_mut().filter(|_| is_versioned && method != "get")
    {
        parameters.push(json!({
            "name": "If-Match",
            "in": "header",
            "required": false,
            "description": "An ETag from an earlier reply. Nothing is done if it has changed since",
            "schema": {"type": "string"},
        }));
    }
}

fn add_replies(operation: &mut Value, path: &str, method: &str) {
    for (status, reply) in members(&mut operation["responses"]) {
        if reply["description"].as_str().is_none_or(str::is_empty) {
            reply["description"] = status.parse().ok().and_then(|s: StatusCode| s.canonical_reason()).into();
        }
    }
    if operation.get("security").is_some() {
        return;
    }
    let has_body = operation.get("requestBody").is_some();
    let has = |key, value| {
        operation["parameters"].as_array().is_some_and(|all| all.iter().any(|p| p[key] == value))
    };
    let (has_query, has_precondition) = (has("in", "query"), has("name", "If-Match"));
    for (status, _) in ERRORS {
        let is_possible = match status {
            400 | 408 | 413 => has_body,
            404 => has_body || path.contains('{'),
            409 => method != "get",
            412 => has_precondition,
            422 => has_body || has_query,
            _ => true,
        };
        if is_possible && operation["responses"].get(status.to_string()).is_none() {
            operation["responses"][status.to_string()] =
                json!({"$ref": format!("#/components/responses/{status}")});
        }
    }
}
