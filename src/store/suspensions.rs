//! Suspensions. Whoever is about to send asks here, and the database is asked only when the last answer is too old
//! to act on. So a busy process reads one number twice a second, and an idle one nothing.
use super::db::{FromRow, Row, Tx, params};
use super::{Result, Store};
use crate::model::audit::Actor;
use crate::model::id::TeamId;
use crate::model::suspension::{Suspension, Suspensions};
use crate::model::time::Time;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Instant;

const SELECT: &str = "SELECT nullif(scope, 'all'), created_at, ends_at FROM outhook.suspensions";

/// The last answer, and when it was asked for.
#[derive(Default)]
pub struct LastRead(Mutex<Option<(Arc<Suspensions>, Instant)>>);

impl LastRead {
    fn lock(&self) -> MutexGuard<'_, Option<(Arc<Suspensions>, Instant)>> {
        self.0.lock().expect("no holder panics")
    }
}

fn scope(team: Option<TeamId>) -> String {
    team.map_or("all".into(), |team| team.to_string())
}

impl FromRow for Suspension {
    fn from_row(row: &mut Row) -> Result<Self> {
        let (team_id, created_at, ends_at) = FromRow::from_row(row)?;
        Ok(Self { team_id, created_at, until: Some(ends_at).filter(|end| *end != Time::MAX) })
    }
}

impl Store {
    /// None if they have to be read. A change to them counts as an edit of the operator's team.
    pub fn known_suspensions(&self) -> Option<Arc<Suspensions>> {
        let (known, read_at) = self.suspensions.lock().clone()?;
        self.edits.is_current(TeamId::OPERATOR, read_at).then_some(known)
    }

    pub async fn suspensions(&self) -> Result<Arc<Suspensions>> {
        match self.known_suspensions() {
            Some(known) => Ok(known),
            None => self.read_suspensions().await,
        }
    }

    /// As they are now, whichever process changed them last.
    pub async fn read_suspensions(&self) -> Result<Arc<Suspensions>> {
        let read_at = Instant::now();
        let version = self.db.one("SELECT suspensions_version FROM outhook.installation", params![]).await?;
        let known = self.suspensions.lock().clone().map(|(known, _)| known);
        let current = match known {
            Some(known) if known.version == version => known,
            _ => {
                let in_force =
                    self.db.all(&format!("{SELECT} WHERE ends_at > $1"), params![self.clock.now()]).await?;
                Suspensions::new(version, in_force).into()
            }
        };
        // Reads may finish out of order.
        let is_outdated = self.known_suspensions().is_some_and(|known| known.version > version);
        if !is_outdated {
            *self.suspensions.lock() = Some((current.clone(), read_at));
        }
        Ok(current)
    }

    /// Suspends one team or all, or moves the end of a suspension in force. Returns whether it is new.
    pub async fn suspend(
        &self,
        actor: &Actor,
        team: Option<TeamId>,
        until: Option<Time>,
        now: Time,
    ) -> Result<(bool, Suspension)> {
        let mut tx = self.db.begin().await?;
        let before = tx.suspension_to_change(team, now).await?;
        let after = Suspension { team_id: team, created_at: before.map_or(now, |it| it.created_at), until };
        let write = "INSERT INTO outhook.suspensions VALUES ($1, $2, $3)
            ON CONFLICT (scope) DO UPDATE SET created_at = $2, ends_at = $3";
        tx.execute(write, params![scope(team), after.created_at, after.ends_at()]).await?;
        self.audit_change(&mut tx, actor, before.as_ref(), Some(&after)).await?;
        self.commit_edit(tx, TeamId::OPERATOR).await.map(|()| (before.is_none(), after))
    }

    /// Does nothing unless a suspension is in force.
    pub async fn resume(&self, actor: &Actor, team: Option<TeamId>, now: Time) -> Result<()> {
        let mut tx = self.db.begin().await?;
        let Some(ended) = tx.suspension_to_change(team, now).await? else { return Ok(()) };
        self.audit_change(&mut tx, actor, Some(&ended), None).await?;
        tx.execute("UPDATE outhook.suspensions SET ends_at = $2 WHERE scope = $1", params![scope(team), now])
            .await?;
        self.commit_edit(tx, TeamId::OPERATOR).await
    }
}

impl Tx {
    /// The one in force, if any. The version's row lock makes changes take turns.
    async fn suspension_to_change(&mut self, team: Option<TeamId>, now: Time) -> Result<Option<Suspension>> {
        self.raise_suspensions_version().await?;
        self.optional(&format!("{SELECT} WHERE scope = $1 AND ends_at > $2"), params![scope(team), now]).await
    }

    pub(super) async fn forget_suspension(&mut self, team: TeamId) -> Result<()> {
        if self.execute("DELETE FROM outhook.suspensions WHERE scope = $1", params![team]).await? > 0 {
            self.raise_suspensions_version().await?;
        }
        Ok(())
    }

    async fn raise_suspensions_version(&mut self) -> Result<()> {
        let raise = "UPDATE outhook.installation SET suspensions_version = suspensions_version + 1";
        self.execute(raise, params![]).await.map(drop)
    }
}
