//! The catalogue as an OpenAPI document, in and out.
use super::catalogue::{delete_event_type, get_event_type, put_event_type};
use super::error::Result;
use super::extract::{Call, Json, Path, Query, whole};
use crate::http::body::BodyError;
use crate::import::openapi::export::Export;
use crate::import::openapi::read_webhooks;
use crate::service::tab::Tab;
use crate::service::tenancy::catalogue::Unread;
use crate::service::tenancy::catalogue_import::{ImportOptions, Report, blocking};
use crate::service::{self, Service};
use axum::Extension;
use axum::body::Body;
use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;
use axum::routing::{MethodRouter, get};
use futures_util::stream::{self, TryStreamExt};
use tokio::sync::Semaphore;

/// Any token may export, so exports take turns on one thread.
static WRITING: Semaphore = Semaphore::const_new(1);

/// Import event types from an OpenAPI document
///
/// Operator only. The body is the document, as JSON or YAML of up to 32 MiB, and each of its `webhooks` is one type.
/// The others are imported even if some are `bad`. A type that is enforced stays so.
#[utoipa::path(post, path = "/v1/event-types/import", tag = "Catalogue", params(ImportOptions),
    request_body(content = Object, example = json!({"webhooks": {"order.paid": {"post": {"summary": "Paid"}}}})),
    responses((status = 200, body = Report)))]
pub async fn import_event_types(
    Call(service, caller): Call,
    Query(options): Query<ImportOptions>,
    body: Body,
) -> Result<Json<Report>> {
    let import = service.begin_import(&caller).await?;
    let document = whole(body).await?;
    Ok(Json(import.run(move || read_webhooks(&document), options).await?))
}

/// The other methods of that path are those of any type.
pub fn type_called_import() -> MethodRouter<Service> {
    let name = || Path("import".to_owned());
    get(move |call| get_event_type(call, name()))
        .put(move |call, new| put_event_type(call, name(), new))
        .delete(move |call| delete_event_type(call, name()))
}

/// Export the catalogue as an OpenAPI 3.1 document
///
/// Any token. It has each type that is not archived. Importing it changes nothing.
#[utoipa::path(get, path = "/v1/catalogue", tag = "Catalogue", responses((status = 200, body = Object)))]
pub async fn export_catalogue(
    Call(service, caller): Call,
    Extension(tab): Extension<Tab>,
) -> Result<impl IntoResponse> {
    let unread = service.begin_export(&caller).await?;
    // A step is held both as it is stored and as it is sent.
    if !tab.hold(2 * unread.memory()).await {
        return Err(BodyError::NoMemory.into());
    }
    let export = Export::new(&service.settings().brand);
    let exporting = Exporting { service, export, unread, with_schema: Some(Unread::default()), _tab: tab };
    let steps = stream::try_unfold(Some(exporting), async |exporting| match exporting {
        Some(exporting) => exporting.step().await.map(Some),
        None => Ok(None),
    });
    let steps = steps.inspect_err(|error| tracing::warn!(%error, "an export of the catalogue broke off"));
    Ok(([(CONTENT_TYPE, "application/json")], Body::from_stream(steps)))
}

/// A step is taken only when the client has taken the last.
struct Exporting {
    service: Service,
    export: Export,
    unread: Unread,
    /// What the second round will read. None in that round.
    with_schema: Option<Unread>,
    _tab: Tab,
}

impl Exporting {
    async fn step(mut self) -> service::Result<(String, Option<Self>)> {
        if self.unread.is_empty() {
            let Some(with_schema) = self.with_schema.take() else { return Ok((self.export.end(), None)) };
            self.unread = with_schema;
            self.export.begin_schemas();
        }
        let types = self.service.read_on(&mut self.unread).await?;
        let _turn = WRITING.acquire().await;
        blocking(move || {
            for (name, found) in types {
                match (&mut self.with_schema, found) {
                    (None, found) => {
                        self.export.schema(&name, found.and_then(|found| found.schema).as_deref())
                    }
                    (Some(with_schema), Some(found)) => {
                        self.export.webhook(&found);
                        if found.schema.is_some() {
                            with_schema.add(&found);
                        }
                    }
                    (Some(_), None) => {}
                }
            }
            (self.export.take(), Some(self))
        })
        .await
    }
}
