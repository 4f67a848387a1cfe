//! The teams' keys that this process has at hand.
use super::key::{PayloadKey, PayloadKeys};
use crate::model::id::{TeamId, TeamRef};
use crate::mutex::Mutex;
use crate::store::db::Value;
use crate::store::{Error, Result, Store};
use std::collections::{BTreeSet, HashMap, HashSet};

const MOST_KEPT: usize = 50_000;
const CHECKED_AT_ONCE: usize = 1000;

#[derive(Default)]
pub struct Keyring {
    /// An external ID may have passed to another team since. The store refuses a publish that went by such a one.
    kept: Mutex<HashMap<TeamRef, PayloadKey>>,
    /// Whoever has the turn makes the keys of all these in one commit.
    wanted: Mutex<BTreeSet<TeamId>>,
    turn: tokio::sync::Mutex<()>,
}

impl Keyring {
    fn keep(&self, name: TeamRef, key: PayloadKey) {
        let mut kept = self.kept.lock();
        if kept.len() >= MOST_KEPT {
            kept.retain(|_, _| rand::random());
        }
        kept.insert(name, key);
    }

    fn keep_all(&self, keys: &PayloadKeys) {
        keys.0.values().flatten().for_each(|key| self.keep(key.team.into(), *key));
    }

    /// Takes out of `teams` those whose key it adds to `keys`.
    fn take_known(&self, teams: &mut BTreeSet<TeamId>, keys: &mut PayloadKeys) {
        let kept = self.kept.lock();
        teams.retain(|&team| kept.get(&team.into()).map(|key| keys.0.insert(team, Ok(*key))).is_none());
    }

    /// Has the key that goes by this name read again.
    pub fn doubt(&self, name: &TeamRef) {
        let mut kept = self.kept.lock();
        if let Some(key) = kept.remove(name) {
            kept.remove(&key.team.into());
        }
    }

    pub fn forget(&self, team: TeamId) {
        self.kept.lock().retain(|_, key| key.team != team);
    }
}

impl Store {
    /// For teams that have something encrypted. Only a deleted one is left out, so nothing else is taken for erased.
    pub(super) async fn keys_to_read(&self, teams: BTreeSet<TeamId>) -> Result<PayloadKeys> {
        let (mut keys, lacking) = self.existing_keys(teams).await?;
        let missing =
            |team| Error::Setup(format!("the database lacks the key for the payloads of team {team}"));
        keys.0.extend(lacking.into_iter().map(|team| (team, Err(missing(team)))));
        Ok(keys)
    }

    /// Makes those that are lacking, so never within a transaction. A deleted team gets none.
    pub(super) async fn keys_to_write(&self, teams: BTreeSet<TeamId>) -> Result<PayloadKeys> {
        let (keyring, (mut keys, mut lacking)) = (&self.keyring, self.existing_keys(teams).await?);
        if lacking.is_empty() {
            return Ok(keys);
        }
        keyring.wanted.lock().extend(&lacking);
        let _turn = keyring.turn.lock().await;
        keyring.take_known(&mut lacking, &mut keys);
        if !lacking.is_empty() {
            lacking.append(&mut keyring.wanted.lock());
            let mut tx = self.db.begin().await?;
            let made = tx.payload_keys(&self.vault, &lacking).await?;
            tx.commit().await?;
            keyring.keep_all(&made);
            keys.0.extend(made.0);
        }
        Ok(keys)
    }

    /// Also gives the teams that have none yet.
    async fn existing_keys(&self, mut teams: BTreeSet<TeamId>) -> Result<(PayloadKeys, BTreeSet<TeamId>)> {
        let mut keys = PayloadKeys::default();
        if !teams.is_empty() {
            self.keyring.take_known(&mut teams, &mut keys);
        }
        if teams.is_empty() {
            return Ok((keys, teams));
        }
        let (read, lacking) = self.db.read().await?.read_payload_keys(&self.vault, &teams).await?;
        self.keyring.keep_all(&read);
        keys.0.extend(read.0);
        Ok((keys, lacking))
    }

    /// For each of these names in turn. None if it is no team's.
    pub(in crate::store) async fn keys_to_publish(
        &self,
        names: &[&TeamRef],
    ) -> Result<Vec<Option<PayloadKey>>> {
        let mut found: Vec<_> = {
            let kept = self.keyring.kept.lock();
            names.iter().map(|name| kept.get(name).copied()).collect()
        };
        let unknown = names.iter().zip(&found).filter(|(_, key)| key.is_none());
        let unknown = Vec::from_iter(unknown.map(|(name, _)| TeamRef::clone(name)));
        if unknown.is_empty() {
            return Ok(found);
        }
        let teams = self.find_teams(&unknown).await?;
        let keys = self.keys_to_write(teams.values().copied().collect()).await?;
        for (name, found) in names.iter().zip(&mut found) {
            if let Some(team) = teams.get(name)
                && let Some(key) = keys.get(*team)?
            {
                self.keyring.keep(TeamRef::clone(name), *key);
                *found = Some(*key);
            }
        }
        Ok(found)
    }

    /// Those that went with their teams through other processes, or were lost in a failover. Without an answer it
    /// forgets every key.
    pub(super) async fn forget_outdated_keys(&self) -> Result<()> {
        let mut outdated =
            HashSet::<_>::from_iter(self.keyring.kept.lock().values().map(|key| (key.team, key.id)));
        let read =
            "SELECT id, payload_key_id FROM outhook.teams WHERE id = ANY($1) AND payload_key_id IS NOT NULL";
        let teams = Vec::from_iter(outdated.iter().map(|(team, _)| *team));
        for teams in teams.chunks(CHECKED_AT_ONCE) {
            let current = self.db.by_ids(read, Value::texts(teams.iter().copied())).await;
            for key in current.inspect_err(|_| self.keyring.kept.lock().clear())? {
                outdated.remove::<(TeamId, i64)>(&key);
            }
        }
        if !outdated.is_empty() {
            self.keyring.kept.lock().retain(|_, key| !outdated.contains(&(key.team, key.id)));
        }
        Ok(())
    }
}
