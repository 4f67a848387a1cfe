//! Suspensions. Whoever is about to send asks here, and the database is asked only when the last answer is too old
//! to act on. So a busy process reads one number twice a second, and an idle one nothing.
use super::db::{FromRow, Row, Tx, params};
use super::{Result, Store, restores};
use crate::clock;
use crate::model::audit::Actor;
use crate::model::hold::Restored;
use crate::model::id::TeamId;
use crate::model::suspension::{Suspension, Suspensions};
use crate::model::time::Time;
use crate::mutex::Mutex;
use std::sync::Arc;
use std::time::Instant;

/// A hold ends together with its suspension.
const SELECT: &str = "SELECT nullif(scope, 'all'), created_at, s.ends_at, hold.began_at, hold.data_as_of
    FROM outhook.suspensions AS s
    LEFT JOIN outhook.holds AS hold ON scope = 'all' AND hold.began_at = created_at AND hold.ends_at = s.ends_at";

/// The last answer, and when it was asked for.
pub type LastRead = Mutex<Option<(Arc<Suspensions>, Instant)>>;

fn scope(team: Option<TeamId>) -> String {
    team.map_or("all".into(), |team| team.to_string())
}

impl FromRow for Suspension {
    fn from_row(row: &mut Row) -> Result<Self> {
        let (team_id, created_at, ends_at, held_at, data_as_of) = FromRow::from_row(row)?;
        let restored = Option::<Time>::map(held_at, |_| Restored { data_as_of });
        Ok(Self { team_id, created_at, until: Some(ends_at).filter(|end| *end != Time::MAX), restored })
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

    /// `start`, moved on by the time held since, as far as the last answer knew.
    pub fn discount_holds(&self, start: Time, now: Time) -> Time {
        self.suspensions.lock().as_ref().map_or(start, |(known, _)| known.holds.discount(start, now))
    }

    /// As they are now, whichever process changed them last. Every send rests on this read, so a restore is noticed
    /// here, also one beneath a running process.
    pub async fn read_suspensions(&self) -> Result<Arc<Suspensions>> {
        let read = format!(
            "SELECT suspensions_version, {} FROM outhook.installation",
            restores::is_unfamiliar(&self.db)
        );
        let read_at = Instant::now();
        let (mut version, is_unfamiliar) = self.db.one::<(i64, bool)>(&read, params![]).await?;
        if is_unfamiliar {
            self.adopt().await?;
            (version, _) = self.db.one::<(i64, bool)>(&read, params![]).await?;
        }
        let known = self.suspensions.lock().clone().map(|(known, _)| known);
        let current = match known {
            Some(known) if known.version == version => known,
            _ => {
                let in_force =
                    self.db.all(&format!("{SELECT} WHERE s.ends_at > $1"), params![clock::now()]).await?;
                Suspensions::new(version, in_force, self.holds().await?).into()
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
    /// A hold stays as it is.
    pub async fn suspend(
        &self,
        actor: &Actor,
        team: Option<TeamId>,
        until: Option<Time>,
        now: Time,
    ) -> Result<(bool, Suspension)> {
        let mut tx = self.db.begin().await?;
        let before = tx.suspension_to_change(team, now).await?;
        if let Some(hold) = before.filter(|before| before.restored.is_some()) {
            return Ok((false, hold));
        }
        let created_at = before.map_or(now, |it| it.created_at);
        let after = Suspension { team_id: team, created_at, until, restored: None };
        tx.write_suspension(&after).await?;
        tx.audit_change(actor, before.as_ref(), Some(&after)).await?;
        self.commit_edit(tx, TeamId::OPERATOR).await.map(|()| (before.is_none(), after))
    }

    /// Does nothing unless a suspension is in force.
    pub async fn resume(&self, actor: &Actor, team: Option<TeamId>, now: Time) -> Result<()> {
        let mut tx = self.db.begin().await?;
        let Some(ended) = tx.suspension_to_change(team, now).await? else { return Ok(()) };
        tx.audit_change(actor, Some(&ended), None).await?;
        tx.execute("UPDATE outhook.suspensions SET ends_at = $2 WHERE scope = $1", params![scope(team), now])
            .await?;
        if ended.restored.is_some() {
            tx.end_hold(now).await?;
        }
        self.commit_edit(tx, TeamId::OPERATOR).await
    }
}

impl Tx {
    /// The one in force, if any. The version's row lock makes changes take turns.
    pub(super) async fn suspension_to_change(
        &mut self,
        team: Option<TeamId>,
        now: Time,
    ) -> Result<Option<Suspension>> {
        self.raise_suspensions_version().await?;
        self.optional(&format!("{SELECT} WHERE scope = $1 AND s.ends_at > $2"), params![scope(team), now])
            .await
    }

    pub(super) async fn write_suspension(&mut self, new: &Suspension) -> Result<()> {
        let write = "INSERT INTO outhook.suspensions VALUES ($1, $2, $3)
            ON CONFLICT (scope) DO UPDATE SET created_at = $2, ends_at = $3";
        self.execute(write, params![scope(new.team_id), new.created_at, new.ends_at()]).await.map(drop)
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
