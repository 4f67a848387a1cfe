//! Replacing a destination's signing secret, or a pull destination's token.
use super::{Issued, Rotation};
use crate::model::destination::Destination;
use crate::model::id::{DestinationRef, TeamRef};
use crate::model::invalid::ensure;
use crate::model::version::Precondition;
use crate::service::{Caller, Error, Need, Result, Service, ensure_state};
use std::time::Duration;

pub(in crate::service) const DEFAULT_OVERLAP: Duration = Duration::from_secs(24 * 3600);

impl Service {
    pub async fn rotate_secret(
        &self,
        caller: &Caller,
        team: &TeamRef,
        name: &DestinationRef,
        rotation: Rotation,
    ) -> Result<Destination> {
        let need = if rotation.format.is_some() { Need::Write } else { Need::RotateSecrets };
        let before = self.find_destination(caller, team, name, need).await?;
        let fix = "a chat destination has no signing secret; change its url instead";
        ensure(!before.kind().is_chat(), "secret", "webhook-only", fix)?;
        let fix = "this kind carries no signature, so it has no secret";
        ensure(before.kind().signs(), "secret", "not-for-kind", fix)?;
        let overlap = rotation.overlap.as_deref().map_or(Ok(DEFAULT_OVERLAP), humantime::parse_duration);
        let overlap = overlap.map_err(|_| {
            Error::invalid("overlap", "duration-malformed", "write overlap like 0s, 30m or 24h")
        })?;
        let own_format = self.own_format(rotation.format).await?;
        let asks_for_overlap = rotation.overlap.is_some() && !overlap.is_zero();
        self.edit_destination(caller, &before, |destination| {
            self.require(&rotation.precondition, destination)?;
            let (usual, mut overlap) = (destination.key_type(), overlap);
            if let Some(name) = rotation.format.filter(|name| *name != destination.format_name()) {
                destination.set_format(Some(name), own_format);
                // Its receiver has to change anyway, and a private key must never serve as a shared one.
                overlap = Duration::ZERO;
                destination.old_secrets.clear();
            }
            if asks_for_overlap && (overlap.is_zero() || !destination.can_overlap()) {
                let why = if overlap.is_zero() { "is new to it" } else { "has room for one signature" };
                let fix = format!(
                    "format {} {why}, so the old secret would stop at once; leave out overlap, or set it to 0s",
                    destination.format_name()
                );
                return Err(Error::invalid("overlap", "no-overlap", fix));
            }
            let secret = destination.format().choose_secret(rotation.secret, rotation.key_type, usual)?;
            destination.rotate(secret, overlap, self.now()).map_err(Error::Conflict)?;
            destination.check_brought_secret()?;
            // Another type of key makes signatures of another size.
            if destination.key_type() != usual {
 destination.check_format()?;
}
            Ok(rotation.format.map_or(Ok(()), |_| destination.check(&self.settings.header_prefix))?)
        })
        .await
    }

    /// The old token stops working at once.
    pub async fn rotate_token(
        &self,
        caller: &Caller,
        team: &TeamRef,
        name: &DestinationRef,
        precondition: &Precondition,
    ) -> Result<Issued> {
        let before = self.find_destination(caller, team, name, Need::EditDestinations).await?;
        ensure_state(before.is_pulled(), "", "pull-only", "only a destination of kind pull has a token")?;
        let mut token = None;
        let issue = |destination: &mut Destination| {
            self.require(precondition, destination)?;
            token = destination.issue_token();
            Ok(())
        };
        Ok(Issued { destination: self.edit_destination(caller, &before, issue).await?, token })
    }
}
