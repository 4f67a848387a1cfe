//! The application portal, which is the embedded console.
use super::Routes;
use super::applications::ApplicationIn;
use super::error::{Result, refuse_if_given};
use super::extract::{Body, Call};
use crate::model::token::TokenHash;
use crate::service::tenancy::sessions::{NewConsoleLink, SESSION_LIFE};
use crate::service::{self, Ability, Caller, Service};
use axum::Json;
use axum::extract::{FromRequestParts, Request, State};
use axum::http::StatusCode;
use axum::routing::post;
use serde::Deserialize;
use serde_json::{Value, json};

#[derive(Deserialize)]
enum Capability {
    ViewBase,
    ViewEndpointSecret,
    ManageEndpoint,
    ManageEndpointSecret,
    ManageTransformations,
    CreateAttempts,
}

impl Capability {
    fn abilities(&self) -> &'static [Ability] {
        match self {
            // The console shows a secret only when it is made.
            Self::ViewBase | Self::ViewEndpointSecret => &[],
            Self::ManageEndpoint => &[Ability::Destinations, Ability::Secrets],
            Self::ManageEndpointSecret => &[Ability::Secrets],
            Self::ManageTransformations => &[Ability::Scripts],
            Self::CreateAttempts => &[Ability::Attempts],
        }
    }
}

pub fn routes() -> Routes {
    vec![
        ("/auth/app-portal-access/{app}", post(open)),
        // Its deprecated name, which takes no body.
        ("/auth/dashboard-access/{app}", post(|call| open(call, Body(AccessIn::default())))),
        ("/auth/logout", post(log_out)),
    ]
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct AccessIn {
    application: Option<ApplicationIn>,
    read_only: Option<bool>,
    capabilities: Option<Vec<Capability>>,
    feature_flags: Option<Vec<String>>,
    expiry: Option<u64>,
    session_id: Option<String>,
}

impl AccessIn {
    /// Refuses whatever asks for less access than the link would give.
    fn abilities(&self) -> Result<Vec<Ability>> {
        let has_flags = self.feature_flags.as_ref().is_some_and(|flags| !flags.is_empty());
        refuse_if_given(has_flags, "featureFlags", "every event type is shown to everyone")?;
        let is_brief = self.expiry.is_some_and(|seconds| seconds < SESSION_LIFE.as_secs());
        refuse_if_given(is_brief, "expiry", "a link works once, and its session lasts 12 hours")?;
        refuse_if_given(self.session_id.is_some(), "sessionId", "Outhook cannot end sessions by such an ID")?;
        Ok(match &self.capabilities {
            _ if self.read_only == Some(true) => Vec::new(),
            Some(capabilities) => capabilities.iter().flat_map(Capability::abilities).copied().collect(),
            None => Ability::ALL.into(),
        })
    }
}

async fn open(call: Call, Body(access): Body<AccessIn>) -> Result<Json<Value>> {
    let (email, role) = Caller::svix_portal_account(&access.abilities()?);
    let create = async || {
        let link = NewConsoleLink { embed: Some(true), ..NewConsoleLink::new(&email, role) };
        call.service
            .create_console_link(&call.caller, &call.service.team_known_as(call.named("app")).await?, link)
            .await
    };
    let link = match (create().await, access.application) {
        (Err(service::Error::NotFound(_)), Some(application)) => {
            application.create_for(&call).await?;
            create().await?
        }
        (link, _) => link?,
    };
    Ok(Json(json!({"url": link.url, "token": link.token.expose()})))
}

async fn log_out(State(service): State<Service>, request: Request) -> Result<StatusCode> {
    service
        .withdraw_link(TokenHash::from_request_parts(&mut request.into_parts().0, &service).await?)
        .await?;
    Ok(StatusCode::NO_CONTENT)
}
