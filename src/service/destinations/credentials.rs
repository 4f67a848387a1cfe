//! Checking the `auth` and `tls` that a caller brings. What is stored is not checked again, so a destination whose
//! certificate has expired can still be renamed or disabled.
use super::DestinationChange;
use crate::model::destination::Destination;
use crate::model::id::TeamId;
use crate::model::tls::{Tls, TlsPem};
use crate::service::{Caller, Error, Need, Result, Service};
use std::sync::Arc;

impl Service {
    /// Whether the secret and the header values may be shown again, which platforms that came from Svix rely on.
    pub fn check_may_reveal(&self, caller: &Caller, destination: &Destination) -> Result<()> {
        caller.require(Need::Entrust)?;
        let refusal =
            Error::Forbidden("rotate the secret instead: only one of format svix can be read again");
        destination.format().quirks.reveals_credentials.then_some(()).ok_or(refusal)
    }

    /// Whether `auth` of type `aws_role` can be saved.
    pub fn assumes_roles(&self) -> bool {
        self.sender.sts().is_some()
    }

    /// The ARN that a customer's role has to trust, once it is known.
    pub fn aws_principal(&self) -> Option<&str> {
        self.sender.sts()?.principal()
    }

    /// Looking a token URL's host up can take seconds, so this is done before the row is locked.
    pub(super) async fn vet_auth(&self, team: TeamId, change: &DestinationChange) -> Result<()> {
        let Some(Some(auth)) = &change.auth else { return Ok(()) };
        auth.check(self.settings.allow_http)?;
        Ok(self.sender.vet_auth(auth, team).await?)
    }

    pub(super) fn apply_tls(
        &self,
        change: &mut DestinationChange,
        destination: &mut Destination,
    ) -> Result<()> {
        let Some(pem) = change.tls.take() else { return Ok(()) };
        let mut tls = pem.map(|pem| Tls::parse_brought(pem, self.now())).transpose()?;
        if let (Some(brought), Some(stored), true) = (&tls, &destination.tls, change.keeps_other_tls) {
            let client = if brought.identity.is_some() { &brought.pem } else { &stored.pem };
            let ca = brought.pem.ca.as_ref().or(stored.pem.ca.as_ref()).cloned();
            tls = Some(Tls::parse(TlsPem { ca, ..client.clone() })?);
        }
        destination.tls = tls.map(Arc::new);
        Ok(())
    }
}
