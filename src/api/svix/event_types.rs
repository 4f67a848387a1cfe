//! Event types, which are the catalogue.
use super::Routes;
use super::error::{Error, Result};
use super::event_type_fields::{EventTypeIn, EventTypeOut};
use super::extract::{Body, Call};
use super::query::{List, Query};
use crate::import::openapi::read_webhooks;
use crate::model::catalogue::{EventType, Saved};
use crate::service::tenancy::catalogue::NewEventType;
use crate::service::{self, Need, Written};
use axum::Json;
use axum::http::StatusCode;
use axum::routing::{get, post};
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

type Reply = Result<(StatusCode, Json<EventTypeOut>)>;

pub fn routes() -> Routes {
    vec![
        ("/event-type", get(list).post(create)),
        ("/event-type/import/openapi", post(import)),
        ("/event-type/{name}", get(read).put(upsert).patch(patch).delete(delete)),
    ]
}

async fn list(call: Call, mut query: Query) -> Result<Json<List<EventTypeOut>>> {
    let (pages, with_content) = (query.pages::<String>(true)?, query.flag("with_content", false)?);
    let include_archived = query.flag("include_archived", false)?;
    query.finish()?;
    let page = call.service.scan_event_types(&call.caller, include_archived, pages.scan.clone()).await?;
    Ok(Json(pages.list(page, |one| one.name.clone(), |one| EventTypeOut::new(one, with_content))))
}

async fn stored(call: &Call) -> Result<EventType> {
    Ok(call.service.event_type(&call.caller, call.named("name")).await?)
}

async fn save(call: &Call, name: &str, given: EventTypeIn, before: Option<EventType>) -> Reply {
    // Svix has no word for it, so it stays as it is.
    let enforce = match call.service.event_type(&call.caller, name).await {
        Err(service::Error::NotFound(_)) => false,
        stored => stored?.enforce,
    };
    let new = NewEventType { enforce, ..given.over(name, before)? };
    let (status, saved) = match call.service.put_event_type(&call.caller, name.into(), new).await? {
        Written::Created(saved) => (StatusCode::CREATED, saved),
        Written::Updated(saved) => (StatusCode::OK, saved),
    };
    Ok((status, Json(EventTypeOut::new(saved.event_type, true))))
}

/// One that is archived is brought back.
async fn create(call: Call, Body(mut given): Body<EventTypeIn>) -> Reply {
    call.caller.require(Need::Operate)?;
    let name = given.name.take().ok_or_else(|| Error::invalid("name", "give name; it is required"))?;
    if call.service.event_type(&call.caller, &name).await.is_ok_and(|before| !before.archived) {
        return Err(Error::Plain(
            StatusCode::CONFLICT,
            "event_type_exists",
            "an event type has this name already",
        ));
    }
    Ok((StatusCode::CREATED, save(&call, &name, given, None).await?.1))
}

async fn read(call: Call) -> Result<Json<EventTypeOut>> {
    Ok(Json(EventTypeOut::new(stored(&call).await?, true)))
}

async fn upsert(call: Call, Body(given): Body<EventTypeIn>) -> Reply {
    save(&call, call.named("name"), given, None).await
}

async fn patch(call: Call, Body(given): Body<EventTypeIn>) -> Reply {
    save(&call, call.named("name"), given, Some(stored(&call).await?)).await
}

async fn delete(call: Call, mut query: Query) -> Result<StatusCode> {
    let expunge = query.flag("expunge", false)?;
    query.finish()?;
    if expunge {
        call.service.delete_event_type(&call.caller, call.named("name")).await?;
    } else {
        let _ = patch(call, Body(EventTypeIn::archiving())).await?;
    }
    Ok(StatusCode::NO_CONTENT)
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct ImportIn {
    spec: Option<Box<RawValue>>,
    spec_raw: Option<String>,
    dry_run: Option<bool>,
    replace_all: Option<bool>,
}

/// The reply has no place for a webhook that cannot be read, so a dry run comes first and one such refuses all.
async fn import(call: Call, Body(given): Body<ImportIn>) -> Result<Json<Value>> {
    if given.replace_all == Some(true) {
        return Err(Error::unsupported("replaceAll", "archive the other types one by one"));
    }
    let document = given.spec.map(|spec| spec.get().into()).xor(given.spec_raw);
    let document = document.ok_or_else(|| Error::invalid("spec", "give one of spec and specRaw"))?;
    let run = |dry_run| {
        let document = document.clone();
        call.service.import_event_types(&call.caller, move || read_webhooks(document.as_bytes()), dry_run)
    };
    let (mut names, mut changed) = (Vec::new(), Vec::new());
    for found in run(true).await? {
        let unreadable = |cause| Error::invalid("spec", format!("{:.255}: {cause}", found.name));
        let (saved, event_type) = found.outcome.map_err(unreadable)?;
        if saved != Saved::Unchanged {
            names.push(found.name);
            changed.push(EventTypeOut::new(event_type, true));
        }
    }
    if given.dry_run != Some(true) {
        run(false).await?;
    }
    Ok(Json(json!({"data": {"modified": names, "to_modify": changed}})))
}
