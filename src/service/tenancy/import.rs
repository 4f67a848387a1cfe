//! Moves the old setting of one spend webhook for each team over to destinations.
use crate::model::audit::Actor;
use crate::model::destination::{Destination, Kind};
use crate::model::id::{TeamId, TeamRef};
use crate::model::secret::SigningSecret;
use crate::model::target::Target;
use crate::service::{Result, Service};
use crate::store::tenancy::destinations::Creation;
use futures_util::{StreamExt, stream};
use std::collections::{BTreeMap, HashMap};
use std::time::Duration;
use tokio::time::{Instant, timeout_at};
use url::Url;

const NAME: &str = "Spend alerts";
const BATCH: usize = 1000;
const LOOKUPS_AT_ONCE: usize = 128;
/// For all lookups together. A name with no answer by then counts as one that does not resolve just now.
const LOOKUP_TIME: Duration = Duration::from_secs(5);

pub struct OldWebhook {
    /// An ID, or an external ID with or without `ext:`.
    pub team: String,
    pub url: String,
    pub secret: SigningSecret,
}

#[derive(Clone)]
pub enum Imported {
    Created,
    AlreadyThere,
    Refused(String),
}

/// A row's destination, or why it can have none.
type Draft = Result<Destination, String>;

impl Service {
    /// Answers for each row in order, and calls `progress` with each number of rows that it gets done.
    pub async fn import_spend_webhooks(
        &self,
        rows: &[OldWebhook],
        dry_run: bool,
        progress: impl Fn(usize),
    ) -> Result<Vec<Imported>> {
        let mut drafts = Vec::with_capacity(rows.len());
        for rows in rows.chunks(BATCH) {
            let names: Vec<_> = rows.iter().flat_map(|row| TeamRef::readings(&row.team)).collect();
            let teams = self.store.find_teams(&names).await?;
            drafts.extend(rows.iter().map(|row| self.draft(row, &teams)));
        }
        self.refuse_guarded_hosts(&mut drafts).await;

        let mut outcomes = vec![Imported::Created; rows.len()];
        let mut by_team = BTreeMap::<_, Vec<_>>::new();
        let mut secrets = HashMap::new();
        for (index, (draft, row)) in drafts.iter().zip(rows).enumerate() {
            let cause = match draft {
                Ok(new) => {
                    let first =
                        secrets.entry((new.team_id, new.target.expose())).or_insert(row.secret.expose());
                    if *first == row.secret.expose() {
                        by_team.entry(new.team_id).or_default().push((index, new));
                        continue;
                    }
                    "an earlier row has this team and URL with another secret; remove one of the two"
                }
                Err(cause) => cause,
            };
            outcomes[index] = Imported::Refused(cause.into());
            progress(1);
        }
        // A team's rows stay in one batch, so that a dry run too sees it fill up.
        for teams in Vec::from_iter(by_team.into_values()).chunks(BATCH) {
            let (indexes, destinations): (Vec<usize>, Vec<_>) = teams.iter().flatten().copied().unzip();
            let limit = self.settings.max_destinations;
            let creations =
                self.store.add_new_destinations(&Actor::COMMAND, &destinations, limit, dry_run).await?;
            for (index, creation) in indexes.into_iter().zip(creations) {
                outcomes[index] = match creation {
                    None => Imported::AlreadyThere,
                    Some(Creation::Created) => Imported::Created,
                    Some(Creation::UnknownTeam) => Imported::Refused("its team has just been deleted".into()),
                    Some(Creation::TeamFull) => {
                        Imported::Refused(format!("the team is full: it has at most {limit} destinations"))
                    }
                };
            }
            progress(destinations.len());
        }
        Ok(outcomes)
    }

    /// Its format is `standard` whatever the default, since `nn` would sign with other bytes than the old secret's.
    fn draft(&self, row: &OldWebhook, teams: &HashMap<TeamRef, TeamId>) -> Draft {
        let name = row.team.trim();
        let team = match TeamRef::readings(name).filter_map(|name| teams.get(&name)).collect::<Vec<_>>()[..] {
            [] => return Err(format!("there is no team \"{name:.64}\"; create it first")),
            [by_id, by_external_id] if by_id != by_external_id => {
                return Err(format!("\"{name}\" names two teams; write the one you mean with ext:"));
            }
            [team, ..] => *team,
        };
        let target =
            Target::parse(Kind::Webhook, &row.url, self.settings.allow_http).map_err(|e| e.message)?;
        Ok(Destination {
            secret: Some(row.secret.clone()),
            was_spend_webhook: true,
            ..Destination::new(team, NAME, target, self.now())
        })
    }

    /// The check of registration, made once for each host.
    async fn refuse_guarded_hosts(&self, drafts: &mut [Draft]) {
        let key = |new: &Destination| (new.target.origin(), new.team_id == TeamId::OPERATOR);
        let hosts: HashMap<_, _> = drafts.iter().flatten().map(|new| (key(new), new)).collect();
        let deadline = Instant::now() + LOOKUP_TIME;
        let refusal = async |(key, new): (_, &Destination)| {
            if new.target.expose().and_then(Url::domain).is_some() && Instant::now() >= deadline {
                return None;
            }
            let verdict = timeout_at(deadline, self.sender.vet(new)).await;
            Some((key, verdict.ok()?.err()?.to_string()))
        };
        let refusals: Vec<_> =
            stream::iter(hosts).map(refusal).buffer_unordered(LOOKUPS_AT_ONCE).collect().await;
        let refusals: HashMap<_, _> = refusals.into_iter().flatten().collect();
        for draft in drafts {
            if let Some(cause) = draft.as_ref().ok().and_then(|new| refusals.get(&key(new))) {
                *draft = Err(cause.clone());
            }
        }
    }
}
