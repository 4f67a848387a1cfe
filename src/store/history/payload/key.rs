//! A team's key for its payloads, which its row holds under the installation's key.
use crate::model::id::{Id, TeamId};
use crate::store::db::{Tx, Value, params};
use crate::store::vault::{self, Vault};
use crate::store::{Error, Result};
use aws_lc_rs::aead::{AES_256_GCM, LessSafeKey, UnboundKey};
use aws_lc_rs::hmac;
use std::collections::{BTreeSet, HashMap};

#[derive(Clone, Copy)]
pub struct PayloadKey {
    pub team: TeamId,
    /// A publish is stored only if its team's row still has this.
    pub id: i64,
    secret: [u8; 32],
}

/// Which column a value is for. The numbers are stored.
#[derive(Clone, Copy)]
pub enum Part {
    Event = 1,
    Error = 2,
    Reply = 3,
    Url = 4,
    Body = 5,
    Headers = 6,
}

/// A team that has no key is left out.
#[derive(Default)]
pub struct PayloadKeys(pub(super) HashMap<TeamId, Result<PayloadKey>>);

impl PayloadKeys {
    /// Fails if this process cannot open it.
    pub fn get(&self, team: TeamId) -> Result<Option<&PayloadKey>> {
        self.0.get(&team).map(|key| key.as_ref().map_err(Error::clone)).transpose()
    }

    /// For work that has to go on for the other teams.
    pub fn usable(&self, team: TeamId) -> Option<&PayloadKey> {
        self.get(team).ok().flatten()
    }
}

impl PayloadKey {
    /// The result opens only as the same part of the same row.
    pub fn encrypt(&self, part: Part, row: &str, pieces: &[&[u8]]) -> Vec<u8> {
        vault::encrypt(&self.cipher(part, row), "", pieces)
    }

    pub fn decrypt(&self, part: Part, row: &str, value: &[u8]) -> Option<Vec<u8>> {
        vault::decrypt(&self.cipher(part, row), "", value)
    }

    /// Each row has a key of its own. Under one key, a busy team would outrun what random nonces are safe for.
    fn cipher(&self, part: Part, row: &str) -> LessSafeKey {
        let place = [&[part as u8], row.as_bytes()].concat();
        let derived = hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, &self.secret), &place);
        LessSafeKey::new(UnboundKey::new(&AES_256_GCM, derived.as_ref()).expect("it has 32 bytes"))
    }

    fn open(vault: &Vault, team: TeamId, id: i64, sealed: &[u8]) -> Result<Self> {
        let fix = || {
            format!("no key opens the payloads of team {team}; give its key as OUTHOOK_PREVIOUS_SECRET_KEY")
        };
        let secret = vault.unseal(team.as_str(), sealed).and_then(|secret| secret.try_into().ok());
        Ok(Self { team, id, secret: secret.ok_or_else(|| Error::Setup(fix()))? })
    }
}

impl Tx {
    /// Also gives those of the teams that could have a key, and have none yet.
    pub(super) async fn read_payload_keys(
        &mut self,
        vault: &Vault,
        teams: &BTreeSet<TeamId>,
    ) -> Result<(PayloadKeys, BTreeSet<TeamId>)> {
        let (mut keys, mut lacking) = (PayloadKeys::default(), BTreeSet::new());
        if teams.is_empty() {
            return Ok((keys, lacking));
        }
        let read = "SELECT id, payload_key_id, payload_key FROM outhook.teams WHERE id = ANY($1) AND deleted_at IS NULL";
        let rows: Vec<(TeamId, Option<i64>, Option<Vec<u8>>)> =
            self.all(read, vec![Value::texts(teams.iter().copied())]).await?;
        for (team, id, sealed) in rows {
            match id.zip(sealed) {
                Some((id, sealed)) => drop(keys.0.insert(team, PayloadKey::open(vault, team, id, &sealed))),
                None => drop(lacking.insert(team)),
            }
        }
        Ok((keys, lacking))
    }

    /// If payloads are encrypted, makes those that are lacking. Of two processes that race, the first wins.
    pub async fn payload_keys(&mut self, vault: &Vault, teams: &BTreeSet<TeamId>) -> Result<PayloadKeys> {
        let (mut keys, lacking) = self.read_payload_keys(vault, teams).await?;
        if vault.encrypts_payloads && !lacking.is_empty() {
            let sealer = self.sealer(vault).await?;
            let make = |team: &TeamId| {
                let secret = sealer.seal(team.as_str(), rand::random::<[u8; 32]>().into());
                params![*team, rand::random::<i64>(), secret]
            };
            let give = "UPDATE outhook.teams SET payload_key_id = $2, payload_key = $3
                WHERE id = $1 AND payload_key IS NULL AND deleted_at IS NULL";
            self.execute_each(give, lacking.iter().map(make).collect()).await?;
            keys.0.extend(self.read_payload_keys(vault, &lacking).await?.0.0);
        }
        Ok(keys)
    }

    /// For `detach`. Puts the keys that it can open under the current one, and erases what the others protected.
    pub async fn detach_payload_keys(&mut self, vault: &Vault) -> Result<()> {
        let read = "SELECT id, payload_key FROM outhook.teams WHERE id > $1 AND payload_key IS NOT NULL ORDER BY id LIMIT 500";
        let write =
            "UPDATE outhook.teams SET payload_key = $2, payload_key_id = CASE WHEN $3 THEN payload_key_id END
            WHERE id = $1";
        let (sealer, mut after) = (self.sealer(vault).await?, String::new());
        loop {
            let rows: Vec<(String, Vec<u8>)> = self.all(read, params![after]).await?;
            let Some((last, _)) = rows.last() else { break };
            after = last.clone();
            let reseal = |(team, sealed): (String, Vec<u8>)| {
                let kept = vault.unseal(&team, &sealed).map(|secret| sealer.seal(&team, secret));
                params![team, kept, kept.is_some()]
            };
            self.execute_each(write, rows.into_iter().map(reseal).collect()).await?;
        }
        let keyless = "team_id IN (SELECT id FROM outhook.teams WHERE payload_key IS NULL)";
        for erase in [
            format!("events SET encrypted = NULL WHERE encrypted IS NOT NULL AND {keyless}"),
            format!(
                "attempts SET encrypted_error = NULL, encrypted_response = NULL
                 WHERE coalesce(encrypted_error, encrypted_response) IS NOT NULL
                     AND (SELECT {keyless} FROM outhook.deliveries WHERE id = delivery_id)"
            ),
            // These hold a signature or may hold a script's key, so they go in any case.
            "attempts SET headers = NULL, encrypted_headers = NULL
             WHERE headers IS NOT NULL OR encrypted_headers IS NOT NULL"
                .into(),
            "transformed_requests SET encrypted_url = NULL, encrypted_body = NULL
             WHERE coalesce(encrypted_url, encrypted_body) IS NOT NULL"
                .into(),
        ] {
            self.execute(&format!("UPDATE outhook.{erase}"), params![]).await?;
        }
        Ok(())
    }
}
