//! Event types, which are the catalogue.
use super::Routes;
use super::error::{Error, Result};
use super::event_type_fields::{EventTypeIn, EventTypeOut};
use super::extract::{Body, Call};
use super::query::{List, Query};
use crate::api::v1::extract::{self, whole};
use crate::import::openapi::read_webhooks;
use crate::model::catalogue::EventType;
use crate::service::tenancy::catalogue::NewEventType;
use crate::service::tenancy::catalogue_import::{ImportOptions, Report, blocking};
use crate::service::{self, Need, Written};
use axum::Json;
use axum::http::StatusCode;
use axum::routing::{get, post};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

/// An import's reply is kept for its `Idempotency-Key`, so beyond this it has no schemas.
const MOST_SHOWN: usize = 1 << 20;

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

#[derive(Serialize)]
struct ImportOut {
    data: Modified,
}

#[derive(Serialize)]
struct Modified {
    modified: Vec<String>,
    to_modify: Vec<EventTypeOut>,
}

/// The reply has no place for a webhook that cannot be read, so one such refuses all.
async fn import(call: Call, body: axum::body::Body) -> Result<Json<ImportOut>> {
    let import = call.service.begin_import(&call.caller).await?;
    let body = whole(body).await?;
    let given = blocking(move || extract::Json::<ImportIn>::parse(&body)).await??;
    let document = given.spec.map(|spec| Box::<str>::from(spec).into()).xor(given.spec_raw);
    let document = document.ok_or_else(|| Error::invalid("spec", "give one of spec and specRaw"))?;
    let [dry_run, archive_missing] = [given.dry_run, given.replace_all].map(|flag| flag == Some(true));
    let options = ImportOptions { dry_run, archive_missing, refuse_bad: true };
    let Report { written, archived, .. } =
        match import.run(move || read_webhooks(document.as_bytes()), options).await {
            Err(service::Error::Invalid(invalid)) => return Err(Error::invalid("spec", invalid.message)),
            report => report?,
        };

    let with_content = written.iter().map(EventType::size).sum::<usize>() <= MOST_SHOWN;
    let modified = written.iter().map(|one| one.name.clone()).chain(archived).collect();
    let to_modify = written.into_iter().map(|one| EventTypeOut::new(one, with_content)).collect();
    Ok(Json(ImportOut { data: Modified { modified, to_modify } }))
}
