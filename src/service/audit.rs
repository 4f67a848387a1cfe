//! Reading the audit log. The store writes it, in the transaction of each change.
use super::{Caller, Need, Result, Service};
use crate::model::audit::{AuditEntry, AuditFilter};
use crate::model::id::{DestinationRef, TeamRef};
use crate::model::invalid::check_no_nul;
use crate::model::page::{Page, Paging};
use crate::store::audit::AuditView;
use std::str::FromStr;

impl Service {
    pub async fn list_audit(
        &self,
        caller: &Caller,
        filter: &AuditFilter,
        paging: &Paging,
    ) -> Result<Page<AuditEntry>> {
        caller.require(Need::Oversee)?;
        self.audit_entries(AuditView::Everything, filter, paging).await
    }

    pub async fn list_team_audit(
        &self,
        caller: &Caller,
        team: &TeamRef,
        filter: &AuditFilter,
        paging: &Paging,
    ) -> Result<Page<AuditEntry>> {
        let access = self.authorize(caller, team, Need::ReadAudit).await?;
        let team = access.team.id;
        let view =
            if access.may(Need::Oversee) { AuditView::Team(team) } else { AuditView::TeamForOwner(team) };
        let mut filter = filter.clone();
        if let Some(Ok(name)) = filter.target.as_deref().map(DestinationRef::from_str)
            && let Some(id) = self.destination_id(team, &name).await?
        {
            filter.target = Some(id.to_string());
        }
        self.audit_entries(view, &filter, paging).await
    }

    async fn audit_entries(
        &self,
        view: AuditView,
        filter: &AuditFilter,
        paging: &Paging,
    ) -> Result<Page<AuditEntry>> {
        for (field, text) in
            [("actor", &filter.actor), ("action", &filter.action), ("target", &filter.target)]
        {
            check_no_nul(field, text.as_deref().unwrap_or_default())?;
        }
        Ok(self.store.audit_entries(view, filter, paging.window()?).await?)
    }
}
