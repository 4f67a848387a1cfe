//! How long a read may stand in for its row. An edit made through this process ends that at once.
use super::db::{Tx, Work};
use super::{Result, Store};
use crate::model::id::TeamId;
use crate::mutex::Mutex;
use std::collections::HashMap;
use std::time::{Duration, Instant};

/// The longest that an edit made through another process can go unnoticed.
const TRUSTED_FOR: Duration = Duration::from_millis(500);

/// When each team's destinations or deliveries were last edited, if that was within [`TRUSTED_FOR`].
#[derive(Default)]
pub struct Edits(Mutex<HashMap<TeamId, Instant>>);

impl Store {
    /// Commits a change to what the team is sent. Even a commit that seems to fail may have been made.
    pub(super) async fn commit_edit(&self, tx: Tx, team: TeamId) -> Result<()> {
        let committed = tx.commit().await;
        self.edits.mark([team]);
        committed
    }

    /// The same for a whole transaction, as [`Tx::transact`] runs it.
    pub(super) async fn edit<T: Send + 'static>(&self, team: TeamId, work: impl Work<T>) -> Result<T> {
        let done = self.db.write().await?.transact(work).await;
        self.edits.mark([team]);
        done
    }
}

impl Edits {
    /// After the commit and before anyone is told of it, or on reading another process's note.
    pub fn mark(&self, teams: impl IntoIterator<Item = TeamId>) {
        let (mut edits, now) = (self.0.lock(), Instant::now());
        edits.retain(|_, edited_at| now - *edited_at < TRUSTED_FOR);
        edits.extend(teams.into_iter().map(|team| (team, now)));
    }

    /// Whether a read of the team's rows that began at `read_at` can still be acted on.
    pub fn is_current(&self, team: TeamId, read_at: Instant) -> bool {
        let edited_at = self.0.lock().get(&team).copied();
        edited_at.is_none_or(|edited_at| edited_at < read_at) && read_at.elapsed() < TRUSTED_FOR
    }
}
