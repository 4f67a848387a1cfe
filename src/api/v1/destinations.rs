//! A team's destinations, which the routes call webhooks.
use super::deliveries::AttemptReply;
use super::error::Result;
use super::extract::{Call, Json, Listing, Path};
use super::versions::Tagged;
use crate::model::auth::{Auth, AuthSummary};
use crate::model::destination::{Destination, DisabledThrough, Kind};
use crate::model::id::{DestinationId, DestinationRef, TeamRef};
use crate::model::options::with_options;
use crate::model::page::{Page, Paging};
use crate::model::secret::KeyType;
use crate::model::time::Time;
use crate::model::tls::TlsSummary;
use crate::model::token::Token;
use crate::model::version::Precondition;
use crate::service::destinations::test_sends::TestRequest;
use crate::service::destinations::{DestinationChange, Issued, NewDestination, Rotation};
use crate::service::{Caller, Service, Written};
use axum::http::StatusCode;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;
use serde_json::{Map, json};
use utoipa::ToSchema;

macro_rules! reply {
    ($($(#[$doc:meta])* $option:ident: $type:ty [$($schema:tt)*],)*) => {
        /// A destination. Optional fields are left out while unset.
        #[derive(Serialize, ToSchema)]
        pub struct Webhook {
            id: DestinationId,
            kind: Kind,
            name: String,
            /// Masked if it is a chat service's. Only those who may change it see its query. Kind `pull` has none,
            /// nor has one that `outhook detach` disabled
            #[serde(skip_serializing_if = "is_unset")]
            url: Option<String>,
            /// The bus or stream
            #[serde(skip_serializing_if = "is_unset")]
            target: Option<String>,
            created_at: Time,
            /// When a caller last changed it
            updated_at: Time,
            /// Only in the replies that create or rotate it
            #[serde(skip_serializing_if = "is_unset")]
            secret: Option<String>,
            /// Left out for `hmac`
            #[serde(skip_serializing_if = "is_unset")]
            key_type: KeyType,
            /// For `ed25519`, in place of `secret`. It is always shown
            #[serde(skip_serializing_if = "is_unset")]
            public_key: Option<String>,
            /// What kind `pull` is pulled with. Only in the replies that create or rotate it
            #[serde(skip_serializing_if = "is_unset")]
            token: Option<String>,
            $($(#[$doc])* #[serde(skip_serializing_if = "is_unset")] $option: $type,)*
            /// `[hidden]` to those who may not change it
            #[serde(skip_serializing_if = "is_unset")]
            transformation: Option<String>,
            /// The names of the extra headers; their values are never shown
            #[serde(skip_serializing_if = "is_unset")]
            headers: Vec<String>,
            #[serde(skip_serializing_if = "is_unset")]
            auth: Option<AuthSummary>,
            #[serde(skip_serializing_if = "is_unset")]
            tls: Option<TlsSummary>,
            /// Why Outhook disabled it
            #[serde(skip_serializing_if = "is_unset")]
            disabled_reason: Option<String>,
            /// Set while it is disabled as in Svix: it gets no delivery of the events that are published meanwhile
            #[serde(skip_serializing_if = "is_unset")]
            disabled_through: Option<DisabledThrough>,
        }

        impl Webhook {
            fn new(destination: Destination) -> Self {
                Self {
                    id: destination.id,
                    kind: destination.kind(),
                    url: destination.shown_url(),
                    key_type: destination.key_type(),
                    public_key: destination.public_key(),
                    name: destination.name,
                    target: destination.target_name,
                    created_at: destination.created_at,
                    updated_at: destination.updated_at,
                    secret: None,
                    token: None,
                    $($option: destination.$option,)*
                    transformation: destination.transformation.map(|script| script.expose().into()),
                    headers: destination.headers.into_keys().collect(),
                    auth: destination.auth.as_ref().map(Auth::summary),
                    tls: destination.tls.map(|tls| tls.summary.clone()),
                    disabled_reason: destination.disabled_reason,
                    disabled_through: destination.disabled_through,
                }
            }
        }
    };
}
with_options!(reply);

fn is_unset<T: Default + PartialEq>(field: &T) -> bool {
    *field == T::default()
}

impl Webhook {
    fn with_secret(destination: Destination) -> Self {
        Self { secret: destination.shared_secret().map(Into::into), ..Self::new(destination) }
    }

    fn with_token(self, token: Option<Token>) -> Self {
        Self { token: token.map(|token| token.expose().into()), ..self }
    }

    fn created(Issued { destination, token }: Issued) -> Written<Self> {
        Written::Created(Self::with_secret(destination).with_token(token))
    }
}

/// Lets a destination be sent back as it was read. A reply has fields that nobody sets, and shows others as a summary.
async fn without_what_was_read<T: DeserializeOwned>(
    service: &Service,
    caller: &Caller,
    (team, id): (&TeamRef, &DestinationRef),
    precondition: &Precondition,
    body: Box<RawValue>,
    also: &[&str],
) -> Result<T> {
    let refusal = match Json::read(body.get().to_owned().into()).await {
        Err(refusal) => refusal,
        parsed => return parsed,
    };
    let (Ok(stored), Ok(mut fields)) =
        (service.destination(caller, team, id).await, serde_json::from_str::<Map<_, _>>(body.get()))
    else {
        return Err(refusal);
    };
    service.require(precondition, &stored)?;
    // A member may have been the one who read it.
    let mut concealed = stored.clone();
    concealed.conceal();
    let (views, count) = ([stored, concealed].map(|view| json!(Webhook::new(view))), fields.len());
    let was_shown = |name: &str, value: &_| views.iter().any(|view| view.get(name) == Some(value));
    let summarised = ["id", "created_at", "headers", "auth", "tls", "public_key"];
    fields.retain(|name, value| match name.as_str() {
        "updated_at" | "disabled_reason" | "disabled_through" => false,
        name => !(summarised.contains(&name) || also.contains(&name)) || !was_shown(name, value),
    });
    if fields.len() == count { Err(refusal) } else { Json::read(json!(fields).to_string().into()).await }
}

/// Register a destination
///
/// Verified owner or billing. This reply alone holds the signing secret, and for kind `pull` the token.
#[utoipa::path(post, path = "/v1/teams/{team}/webhooks", tag = "Destinations", request_body = NewDestination,
    responses((status = 201, body = Webhook)))]
pub async fn create_webhook(
    Call(service, caller): Call,
    Path(team): Path<TeamRef>,
    Json(new): Json<NewDestination>,
) -> Result<Tagged<Written<Webhook>>> {
    let issued = service.create_destination(&caller, &team, new).await?;
    Ok(Tagged(service.version(&issued.destination), Webhook::created(issued)))
}

/// List destinations
///
/// Any role.
#[utoipa::path(get, path = "/v1/teams/{team}/webhooks", tag = "Destinations", params(Paging),
    responses((status = 200, body = Page<Webhook>)))]
pub async fn list_webhooks(
    Call(service, caller): Call,
    Path(team): Path<TeamRef>,
    Listing(_, paging): Listing,
) -> Result<Json<Page<Webhook>>> {
    Ok(Json(service.list_destinations(&caller, &team, &paging).await?.map(Webhook::new)))
}

/// Read a destination
///
/// Any role.
#[utoipa::path(get, path = "/v1/teams/{team}/webhooks/{id}", tag = "Destinations",
    responses((status = 200, body = Webhook)))]
pub async fn get_webhook(
    Call(service, caller): Call,
    Path((team, id)): Path<(TeamRef, DestinationRef)>,
) -> Result<Tagged<Json<Webhook>>> {
    let destination = service.destination(&caller, &team, &id).await?;
    Ok(Tagged(service.version(&destination), Json(Webhook::new(destination))))
}

/// Create or update a destination
///
/// Verified owner or billing. Creates it when `ext:` and an external ID name none yet. Otherwise fields that are left
/// out stay as they are, and `kind` and any `secret` have to be the ones that it has.
#[utoipa::path(put, path = "/v1/teams/{team}/webhooks/{id}", tag = "Destinations", request_body = NewDestination,
    responses((status = 200, body = Webhook), (status = 201, body = Webhook)))]
pub async fn put_webhook(
    Call(service, caller): Call,
    Path((team, id)): Path<(TeamRef, DestinationRef)>,
    precondition: Precondition,
    Json(body): Json<Box<RawValue>>,
) -> Result<Tagged<Written<Webhook>>> {
    let new = without_what_was_read(&service, &caller, (&team, &id), &precondition, body, &[]).await?;
    Ok(match service.put_destination(&caller, &team, &id, new, precondition).await? {
        Written::Created(issued) => Tagged(service.version(&issued.destination), Webhook::created(issued)),
        Written::Updated(Issued { destination, .. }) => {
            Tagged(service.version(&destination), Written::Updated(Webhook::new(destination)))
        }
    })
}

/// Change a destination
///
/// Verified owner or billing.
#[utoipa::path(patch, path = "/v1/teams/{team}/webhooks/{id}", tag = "Destinations",
    request_body = DestinationChange, responses((status = 200, body = Webhook)))]
pub async fn update_webhook(
    Call(service, caller): Call,
    Path((team, id)): Path<(TeamRef, DestinationRef)>,
    precondition: Precondition,
    Json(body): Json<Box<RawValue>>,
) -> Result<Tagged<Json<Webhook>>> {
    let change =
        without_what_was_read(&service, &caller, (&team, &id), &precondition, body, &["kind", "key_type"])
            .await?;
    let change = DestinationChange { precondition, ..change };
    let destination = service.change_destination(&caller, &team, &id, change).await?;
    Ok(Tagged(service.version(&destination), Json(Webhook::new(destination))))
}

/// Delete a destination
///
/// Verified owner or billing. Its pending deliveries end as failed.
#[utoipa::path(delete, path = "/v1/teams/{team}/webhooks/{id}", tag = "Destinations", responses((status = 204)))]
pub async fn delete_webhook(
    Call(service, caller): Call,
    Path((team, id)): Path<(TeamRef, DestinationRef)>,
    precondition: Precondition,
) -> Result<StatusCode> {
    service.delete_destination(&caller, &team, &id, &precondition).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Rotate the signing secret
///
/// Verified owner or billing. This reply alone holds the new secret.
#[utoipa::path(post, path = "/v1/teams/{team}/webhooks/{id}/rotate-secret", tag = "Destinations",
    request_body = Option<Rotation>, responses((status = 200, body = Webhook)))]
pub async fn rotate_secret(
    Call(service, caller): Call,
    Path((team, id)): Path<(TeamRef, DestinationRef)>,
    precondition: Precondition,
    Json(rotation): Json<Rotation>,
) -> Result<Tagged<Json<Webhook>>> {
    let destination =
        service.rotate_secret(&caller, &team, &id, Rotation { precondition, ..rotation }).await?;
    Ok(Tagged(service.version(&destination), Json(Webhook::with_secret(destination))))
}

/// Replace a pull destination's token
///
/// Verified owner or billing. The old token stops working at once, and this reply alone holds the new one.
#[utoipa::path(post, path = "/v1/teams/{team}/webhooks/{id}/rotate-token", tag = "Destinations",
    responses((status = 200, body = Webhook)))]
pub async fn rotate_token(
    Call(service, caller): Call,
    Path((team, id)): Path<(TeamRef, DestinationRef)>,
    precondition: Precondition,
) -> Result<Tagged<Json<Webhook>>> {
    let Issued { destination, token } = service.rotate_token(&caller, &team, &id, &precondition).await?;
    Ok(Tagged(service.version(&destination), Json(Webhook::new(destination).with_token(token))))
}

/// Send a test event
///
/// Verified owner or billing. Sends one event to this destination, once, and stores nothing. It is `outhook.test`, or
/// with `type` the catalogue's example, marked by the header `webhook-test: true`. With kind `pull` the next pull gets
/// it, and the attempt has neither a `status` nor an `error`.
#[utoipa::path(post, path = "/v1/teams/{team}/webhooks/{id}/test", tag = "Destinations",
    request_body = Option<TestRequest>,
    responses((status = 200, description = "The attempt, whether or not it succeeded", body = AttemptReply)))]
pub async fn test_webhook(
    Call(service, caller): Call,
    Path((team, id)): Path<(TeamRef, DestinationRef)>,
    Json(request): Json<TestRequest>,
) -> Result<Json<AttemptReply>> {
    Ok(Json(service.test_destination(&caller, &team, &id, request).await?.into()))
}
