//! What was published and what came of it. Reads also look in the inbox, so that an event shows once it is accepted.
mod attempts;
mod deliveries;
mod erasure;
mod events;
mod health;
mod past_urls;
pub(super) mod payload;
mod periods;
mod retention;
mod search;
mod stats;
pub(super) mod summaries;
mod tagged;
mod transformed;
mod unfiled;

pub(super) use past_urls::STILL_USED_FOR;

use super::db::{Db, Tx};
use super::{Result, Store};
use crate::model::id::TeamId;

impl Store {
    /// One snapshot of the inbox and the history, and the team's turn, which lasts until it is dropped.
    pub(super) async fn read_history(&self, team: TeamId) -> Result<(Tx, impl Send)> {
        let turn = self.history_turns.take(team).await?;
        let under_way = match &self.history {
            Db::Sqlite(database) => database.long_reads.begin(turn.team_is_at_cap()).await,
            Db::Postgres(_) => None,
        };
        Ok((self.history.snapshot().await?, (turn, under_way)))
    }
}
