//! Signing the platform's staff in to the console, and ending their sessions.
use super::sessions::ConsoleLink;
use crate::model::console::{Language, LinkOptions, Theme, parse_staff_page};
use crate::model::page::{Page, Paging};
use crate::model::staff::{Staff, StaffRole, StaffSession};
use crate::model::team::{email_to_find, parse_email};
use crate::service::{Caller, Need, Result, Service};
use serde::Deserialize;
use utoipa::{IntoParams, ToSchema};

#[derive(Debug, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewStaffLink {
    /// Of someone whom the platform has signed in as its staff
    #[schema(format = Email, max_length = 254)]
    pub email: String,
    pub role: StaffRole,
    /// An http or https page of the platform, which the console links back to
    #[schema(pattern = "^https?://", max_length = 2048)]
    pub return_url: Option<String>,
    /// For a frame in the platform's page: no Continue click, no header, and no need for cookies
    pub embed: Option<bool>,
    /// Without it the browser's setting decides
    pub theme: Option<Theme>,
    /// Without it the browser's setting decides
    pub language: Option<Language>,
    /// Where it lands under `/console/`, such as `teams` or `teams/ext:acme/deliveries`; by default `overview`
    #[schema(max_length = 2048, example = "teams")]
    pub page: Option<String>,
}

#[derive(Debug, Default, Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct StaffFilter {
    /// Exactly this address, in any letter case
    pub email: Option<String>,
}

impl Service {
    pub async fn create_staff_link(&self, caller: &Caller, new: NewStaffLink) -> Result<ConsoleLink> {
        caller.require(Need::Entrust)?;
        let NewStaffLink { email, role, return_url, embed, theme, language, page } = new;
        let staff = Staff { email: parse_email(&email)?, role };
        let page = page.as_deref().map(parse_staff_page).transpose()?.map(Into::into);
        let mut options = LinkOptions { return_url, embed: embed.unwrap_or(false), theme, language, page };
        let link = self.draft_link(&mut options)?;
        let stored = (link.token.hash(), link.expires_at);
        self.store.insert_staff_link(&caller.actor(), stored, &staff, options, self.now()).await?;
        Ok(link)
    }

    pub async fn list_staff_sessions(
        &self,
        caller: &Caller,
        filter: &StaffFilter,
        paging: &Paging,
    ) -> Result<Page<StaffSession>> {
        caller.require(Need::Oversee)?;
        let email = filter.email.as_deref().map(email_to_find).transpose()?;
        Ok(self.store.staff_sessions(email, paging.window()?, self.now()).await?)
    }

    /// Returns how many sessions and unused links there were. Each request reads its session, so no process lags.
    pub async fn end_staff_sessions(&self, caller: &Caller, email: &str) -> Result<u64> {
        caller.require(Need::Operate)?;
        Ok(self.store.delete_staff_sessions(&caller.actor(), &parse_email(email)?, self.now()).await?)
    }
}
