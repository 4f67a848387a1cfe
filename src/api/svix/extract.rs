//! Who calls, what the path names, and the body.
use super::error::{Error, Result};
use crate::api::v1::extract::Json;
use crate::model::destination::Destination;
use crate::model::event::KeyedEvent;
use crate::model::id::{DestinationRef, TeamRef};
use crate::model::invalid::ensure;
use crate::service::destinations::DestinationChange;
use crate::service::{self, Caller, Service};
use axum::extract::{FromRequest, FromRequestParts, RawPathParams, Request};
use axum::http::StatusCode;
use axum::http::header::USER_AGENT;
use axum::http::request::Parts;
use axum::response::{IntoResponse, Response};
use serde::de::DeserializeOwned;

/// A request whose token is valid. Each operation checks what that token may do.
pub struct Call {
    pub service: Service,
    pub caller: Caller,
    path: RawPathParams,
    strict_sdk: Option<SdkVersion>,
}

/// Major and minor.
type SdkVersion = (u32, u32);

/// The SDKs for Java, Kotlin and C# throw on a body where they expect none. They say `svix-libs/VERSION/LANGUAGE`.
fn strict_sdk(parts: &Parts) -> Option<SdkVersion> {
    let agent = parts.headers.get(USER_AGENT)?.to_str().ok()?;
    let mut words = agent.strip_prefix("svix-libs/")?.split(['/', ' ']);
    let mut numbers = words.next()?.split('.').map(|number| number.parse().ok());
    ["java", "kotlin", "csharp"].contains(&words.next()?).then_some((numbers.next()??, numbers.next()??))
}

impl FromRequestParts<Service> for Call {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, service: &Service) -> Result<Self> {
        let caller = Caller::from_request_parts(parts, service).await?;
        let path = RawPathParams::from_request_parts(parts, service).await;
        Ok(Self {
            service: service.clone(),
            caller,
            strict_sdk: strict_sdk(parts),
            path: path.map_err(|_| service::Error::NotFound("path"))?,
        })
    }
}

impl Call {
    /// What the path has in the place of `{name}`.
    pub fn named(&self, name: &str) -> &str {
        self.path.iter().find(|(other, _)| *other == name).map_or("", |(_, value)| value)
    }

    /// For a reply that the SDKs have read only since `version`. Earlier ones that would throw on it get 204.
    pub fn reply_since(&self, version: SdkVersion, reply: impl IntoResponse) -> Response {
        match self.strict_sdk {
            Some(sdk) if sdk < version => StatusCode::NO_CONTENT.into_response(),
            _ => reply.into_response(),
        }
    }

    pub async fn team(&self) -> Result<TeamRef> {
        Ok(self.service.team_known_as(self.named("app")).await?)
    }

    /// Destinations of other kinds are not endpoints.
    pub async fn find_endpoint(&self, team: &TeamRef, name: &str) -> service::Result<Destination> {
        let found = self.service.destination_known_as(&self.caller, team, name).await?;
        Some(found)
            .filter(|found| found.kind().row().is_endpoint)
            .ok_or(service::Error::NotFound("destination"))
    }

    pub async fn endpoint(&self) -> Result<Endpoint> {
        let destination = self.find_endpoint(&self.team().await?, self.named("endpoint")).await?;
        Ok(Endpoint { team: destination.team_id.into(), name: destination.id.into(), destination })
    }

    /// For the routes that change a part of it, and answer with nothing.
    pub async fn change_endpoint(
        &self,
        endpoint: &Endpoint,
        change: DestinationChange,
    ) -> Result<StatusCode> {
        self.service.change_destination(&self.caller, &endpoint.team, &endpoint.name, change).await?;
        Ok(StatusCode::NO_CONTENT)
    }

    pub async fn message(&self) -> Result<KeyedEvent> {
        Ok(self.service.event_known_as(&self.caller, &self.team().await?, self.named("message")).await?)
    }
}

pub struct Endpoint {
    pub team: TeamRef,
    pub name: DestinationRef,
    pub destination: Destination,
}

/// Svix passes over fields that it does not know. Here they are refused, since one may mean something.
pub struct Body<T>(pub T);

impl<T: DeserializeOwned, S: Sync> FromRequest<S> for Body<T> {
    type Rejection = Error;

    async fn from_request(request: Request, _: &S) -> Result<Self> {
        Ok(Self(Json::read(request.into_body()).await?))
    }
}

/// Svix's rule for a `uid` or an `eventId`, which lets one stand in a path and never pass for an ID.
pub fn check_uid(field: &str, uid: Option<&str>, id_prefix: &str) -> Result<()> {
    let is_plain = |uid: &str| uid.bytes().all(|b| b.is_ascii_alphanumeric() || b"-_.@=+|".contains(&b));
    let fix =
        format_args!("write {field} with A-Z, a-z, 0-9 and -_.@=+|, and do not start it with {id_prefix}");
    Ok(ensure(uid.is_none_or(|uid| is_plain(uid) && !uid.starts_with(id_prefix)), field, "malformed", fix)?)
}
