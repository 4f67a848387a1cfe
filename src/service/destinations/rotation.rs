//! Replacing a destination's signing secret, or a pull destination's token.
use super::{Issued, Rotation};
use crate::model::destination::Destination;
use crate::model::id::{DestinationRef, TeamRef};
use crate::model::secret::SigningSecret;
use crate::model::version::Precondition;
use crate::service::{Ability, Caller, Error, Need, Result, Service};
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
        let before = self.find_destination(caller, team, name, Need::Part(Ability::Secrets)).await?;
        if !before.kind().signs() {
            let fix = "a chat destination has no signing secret; change its url instead";
            return Err(Error::invalid("secret", "webhook-only", fix));
        }
        let overlap = rotation.overlap.as_deref().map_or(Ok(DEFAULT_OVERLAP), humantime::parse_duration);
        let overlap = overlap.map_err(|_| {
            Error::invalid("overlap", "duration-malformed", "write overlap like 0s, 30m or 24h")
        })?;
        self.edit_destination(caller, &before, |destination| {
            self.require(&rotation.precondition, destination)?;
            if rotation.overlap.is_some() && !overlap.is_zero() && !destination.can_overlap() {
                let fix = "format nn has room for one signature, so the old secret would stop at once; \
                    leave out overlap, or set it to 0s";
                return Err(Error::invalid("overlap", "no-overlap", fix));
            }
            let secret = rotation.secret.unwrap_or_else(SigningSecret::generate);
            destination.rotate(secret, overlap, self.now()).map_err(Error::Conflict)?;
            Ok(destination.check_brought_secret()?)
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
        let before = self.find_destination(caller, team, name, Need::Part(Ability::Destinations)).await?;
        if !before.is_pulled() {
            return Err(Error::conflict("", "pull-only", "only a destination of kind pull has a token"));
        }
        let mut token = None;
        let issue = |destination: &mut Destination| {
            self.require(precondition, destination)?;
            token = destination.issue_token();
            Ok(())
        };
        Ok(Issued { destination: self.edit_destination(caller, &before, issue).await?, token })
    }
}
