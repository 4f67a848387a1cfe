//! The API reference: the OpenAPI document as one page that needs no script and no network.
use super::openapi::DOCUMENT;
use axum::http::header::CONTENT_SECURITY_POLICY;
use axum::response::IntoResponse;
use maud::{DOCTYPE, Markup, PreEscaped, html};
use serde_json::Value;
use std::collections::BTreeMap;

/// Read the reference page
///
/// No token.
#[utoipa::path(get, path = "/docs", tag = "Operations", security(()),
    responses((status = 200, content_type = "text/html", body = String)))]
pub async fn get_reference() -> impl IntoResponse {
    ([(CONTENT_SECURITY_POLICY, "default-src 'none'; style-src 'unsafe-inline'")], page(&DOCUMENT))
}

fn members(object: &Value) -> impl Iterator<Item = (&String, &Value)> {
    object.as_object().into_iter().flatten()
}

fn items(array: &Value) -> impl Iterator<Item = &Value> {
    array.as_array().into_iter().flatten()
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn page(document: &Value) -> Markup {
    let mut topics = BTreeMap::<_, Vec<_>>::new();
    for (path, methods) in members(&document["paths"]) {
        for (method, operation) in members(methods) {
            topics.entry(text(&operation["tags"][0])).or_default().push(route(method, path, operation));
        }
    }
    html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { "Outhook API" }
                style { (PreEscaped(include_str!("reference.css"))) }
            }
            body {
                nav { @for topic in topics.keys().chain(&["Errors", "Objects"]) { a href={ "#" (topic) } { (topic) } } }
                main {
                    h1 { "Outhook API" }
                    p { (prose(&document["info"]["description"])) }
                    p {
                        "Send JSON with " code { "Authorization: Bearer TOKEN" } ". The operator may do everything. "
                        "For tools, the same is in " a href="openapi.json" { "openapi.json" } "."
                    }
                    p {
                        "In an example, fill in what the path has in braces. The example of " code { "POST /v1/teams" }
                        " makes the team " code { "ext:example" } ", which others name."
                    }
                    @for (topic, routes) in &topics {
                        h2 id=(topic) { (topic) }
                        @for route in routes { (route) }
                    }
                    h2 #Errors { "Errors" }
                    (replies(&document["components"]["responses"]))
                    h2 #Objects { "Objects" }
                    @for (name, schema) in members(&document["components"]["schemas"]) {
                        h3 id={ "object-" (name) } { (name) }
                        (object(schema))
                    }
                }
            }
        }
    }
}

fn route(method: &str, path: &str, operation: &Value) -> Markup {
    html! {
        details {
            summary { b { (method.to_uppercase()) } code { (path) } span { (text(&operation["summary"])) } }
            p { (prose(&operation["description"])) }
            table {
                @for parameter in items(&operation["parameters"]) {
                    tr {
                        th { code { (text(&parameter["name"])) } small { (text(&parameter["in"])) } }
                        td { (kind(&parameter["schema"])) }
                        td { (prose(&parameter["description"])) }
                    }
                }
                @for (_, content) in members(&operation["requestBody"]["content"]) {
                    tr { th { "Body" } td { (kind(&content["schema"])) } td {} }
                }
            }
            @if let Some(body) = operation.pointer("/requestBody/content/application~1json/example") {
                pre {
                    "curl -X " (method.to_uppercase()) " $OUTHOOK_URL" (path)
                    @if items(&operation["parameters"]).any(|one| one["name"] == "dry_run") { "'?dry_run=true'" }
                    " \\\n  -H \"Authorization: Bearer $TOKEN\" \\\n  -d '" (body) "'"
                }
            }
            (replies(&operation["responses"]))
        }
    }
}

/// Errors that routes share are references, and are listed once.
fn replies(replies: &Value) -> Markup {
    html! {
        table {
            @for (status, reply) in members(replies).filter(|(_, reply)| reply.get("$ref").is_none()) {
                tr {
                    th { (status) }
                    td { @for (_, content) in members(&reply["content"]) { (kind(&content["schema"])) } }
                    td { (prose(&reply["description"])) }
                }
            }
        }
    }
}

fn object(schema: &Value) -> Markup {
    let parts = || items(&schema["allOf"]).chain(items(&schema["oneOf"]));
    html! {
        p { (prose(&schema["description"])) }
        @if schema.get("properties").is_some() {
            table {
                @for (name, field) in members(&schema["properties"]) {
                    tr {
                        th {
                            code { (name) }
                            @if items(&schema["required"]).all(|required| required != name) { small { "optional" } }
                        }
                        td { (kind(field)) }
                        td { (prose(&field["description"])) }
                    }
                }
            }
        } @else if parts().next().is_some() {
            @for part in parts() { (object(part)) }
        } @else {
            p { (kind(schema)) }
        }
    }
}

/// A schema in a few words, linking to the objects that it names.
fn kind(schema: &Value) -> Markup {
    let either = |choices: Vec<Markup>| {
        html! {
            @for (index, choice) in choices.iter().enumerate() { @if index > 0 { " or " } (choice) }
        }
    };
    html! {
        @if let Some(name) = text(&schema["$ref"]).strip_prefix("#/components/schemas/") {
            a href={ "#object-" (name) } { (name) }
        } @else if let Some(choices) = schema.get("oneOf") {
            (either(items(choices).map(kind).collect()))
        } @else if let Some(words) = schema.get("enum") {
            (either(items(words).map(|word| html! { code { (text(word)) } }).collect()))
        } @else if let Some(item) = schema.get("items") {
            "list of " (kind(item))
        } @else if let Some(types) = schema["type"].as_array() {
            (either(types.iter().map(|name| html! { (text(name)) }).collect()))
        } @else {
            (schema["type"].as_str().unwrap_or("any JSON"))
        }
    }
}

/// Descriptions use no Markdown but code spans.
fn prose(description: &Value) -> Markup {
    html! {
        @for (index, part) in text(description).split('`').enumerate() {
            @if index % 2 == 1 { code { (part) } } @else { (part) }
        }
    }
}
