//! What becomes of each of a team's rows, given what the team has and what was done to it since an earlier import.
use super::{Draft, Origin, Outcome, Report};
use crate::model::audit::Audited;
use crate::model::destination::Destination;
use crate::model::id::{DestinationId, TeamId, TeamRef};
use crate::model::secret::SigningSecret;
use crate::model::team::Team;
use crate::service::destinations::DestinationChange;
use crate::service::{Result, Service};
use crate::store::tenancy::import::{Imported, Stored, Writes};
use std::collections::{BTreeMap, HashMap, HashSet};

enum Match<'a> {
    Live(&'a Destination),
    Deleted,
    Several,
}

impl Service {
    pub(super) fn plan_import(
        &self,
        origin: Origin,
        teams: &[Vec<&Draft>],
        mut stored: Stored,
    ) -> (Writes, Report) {
        let (mut writes, mut outcomes) = (Writes::default(), Vec::new());
        for drafts in teams {
            let team = match self.plan_team(drafts, &stored, &mut writes) {
                Ok(team) => team,
                Err(outcome) => {
                    outcomes.extend(drafts.iter().map(|draft| (draft.row.number, outcome.clone())));
                    continue;
                }
            };
            let live = stored.destinations.remove(&team).unwrap_or_default();
            let imported = stored.imported.remove(&team).unwrap_or_default();
            let drafts = without_repeats(drafts, &mut outcomes);
            let (usual, mut count) = (self.settings.max_destinations, live.len());
            let limit = stored.teams.get(&team.into()).map_or(usual, |team| team.destination_limit(usual));
            for (draft, found) in drafts.iter().zip(matches(&drafts, &live, &imported)) {
                let outcome = match found {
                    Some(Match::Live(_) | Match::Several) if origin == Origin::SpendWebhooks => UNCHANGED,
                    Some(Match::Live(before)) => self
                        .plan_update(draft, before, imported.get(&before.id), &mut writes)
                        .unwrap_or_else(|error| Outcome::Refused(error.to_string())),
                    Some(Match::Several) => Outcome::Refused(
                        "several destinations have this URL; give the row the external_id of one".into(),
                    ),
                    Some(Match::Deleted) => {
                        Outcome::Skipped("it was deleted here; create it by hand if it is wanted")
                    }
                    None if let Some(fault) = &draft.unfit_as_new => Outcome::Refused(fault.clone()),
                    None if count >= limit => Outcome::Refused(format!(
                        "the team is full: it has at most {limit} destinations; raise its max_destinations or OUTHOOK_MAX_DESTINATIONS"
                    )),
                    None => {
                        count += 1;
                        writes
                            .new_destinations
                            .push(Destination { team_id: team, ..draft.destination.clone() });
                        Outcome::Created
                    }
                };
                outcomes.push((draft.row.number, outcome));
            }
        }
        let new_teams = writes.new_teams.len();
        (writes, Report { outcomes, new_teams })
    }

    /// Fails with what becomes of all its rows.
    fn plan_team(&self, drafts: &[&Draft], stored: &Stored, writes: &mut Writes) -> Result<TeamId, Outcome> {
        let name = drafts.iter().find_map(|draft| draft.row.team_name.as_deref());
        match (stored.teams.get(&drafts[0].team), &drafts[0].team) {
            (Some(team), _) => {
                if let Some(name) = name.filter(|name| *name != team.name) {
                    writes.teams.push((
                        team.clone(),
                        Team { name: name.into(), updated_at: self.now(), ..team.clone() },
                    ));
                }
                Ok(team.id)
            }
            (None, TeamRef::External(external_id)) if !stored.deleted.contains(external_id) => {
                let team =
                    Team::new(name.unwrap_or(external_id), Some(external_id.clone()), None, self.now());
                let team =
                    team.map_err(|fault| Outcome::Refused(format!("its team cannot be created: {fault}")))?;
                let id = team.id;
                writes.new_teams.push(team);
                Ok(id)
            }
            (None, _) => {
                Err(Outcome::Skipped("its team was deleted here; create that first if it is wanted"))
            }
        }
    }

    fn plan_update(
        &self,
        draft: &Draft,
        before: &Destination,
        imported: Option<&Imported>,
        writes: &mut Writes,
    ) -> Result<Outcome> {
        let (mut after, mut new, target) = (before.clone(), draft.row.new.clone(), &draft.destination.target);
        if before.kind() != target.kind() {
            return Ok(Outcome::Refused("it matches a destination of another kind than webhook".into()));
        }
        if !draft.row.is_named {
            new.name.clone_from(&before.name);
        }
        // The secret that detaching leaves is known to nobody.
        after.has_imported_secret |= before.lacks_url();
        let mut kept = Vec::new();
        let was_given_up = imported.is_some_and(|old| old.has_moved && old.url == target.concealed());
        if was_given_up && before.target != *target && !before.lacks_url() {
            kept.push("it keeps its URL, which was changed here");
            new.auth = None;
        } else {
            after.retarget(target.clone());
        }
        if new.format.take().is_some() && draft.destination.format_name() != before.format_name() {
            self.change_format(&mut after, &draft.destination)?;
        }
        if self.update_copy(&mut after, new)?.secret {
            kept.push("it keeps its secret and format, as it was given another secret here");
        }
        if after.disabled && !draft.destination.disabled {
            kept.push("it stays disabled; an import enables nothing");
        }
        let is_changed = !before.is_like(&after);
        if is_changed {
            after.updated_at = self.now();
        }
        if is_changed || after.has_imported_secret != before.has_imported_secret {
            writes.destinations.push((before.clone(), after));
        }
        Ok(Outcome::Matched { is_changed, kept })
    }

    /// One that was given a secret here keeps the format that goes with it.
    fn change_format(&self, copy: &mut Destination, original: &Destination) -> Result<()> {
        let (format, own_format) = (original.format, original.own_format.clone());
        if share_secret(copy, original) {
            self.apply(DestinationChange { format: Some(format), own_format, ..Default::default() }, copy)?;
        } else if copy.has_imported_secret {
            // As in a rotation to another format: the old secret may be a private key, so it stops at once.
            (copy.secret, copy.old_secrets) = (original.secret.clone(), Vec::new());
            copy.set_format(format, own_format);
        }
        Ok(())
    }
}

const UNCHANGED: Outcome = Outcome::Matched { is_changed: false, kept: Vec::new() };

fn share_secret(one: &Destination, other: &Destination) -> bool {
    one.secret.as_ref().map(SigningSecret::expose) == other.secret.as_ref().map(SigningSecret::expose)
}

/// Two rows are for one destination if they have the same external ID, or the same URL while either has none.
fn without_repeats<'a>(drafts: &[&'a Draft<'a>], outcomes: &mut Vec<(usize, Outcome)>) -> Vec<&'a Draft<'a>> {
    let (mut firsts, mut by_id, mut by_url) = (Vec::new(), HashMap::new(), HashMap::<_, &Draft>::new());
    for &draft in drafts {
        let (id, url) = (draft.destination.external_id.as_ref(), draft.destination.target.expose());
        let at_url = by_url.get(&url).filter(|first| id.is_none() || first.destination.external_id.is_none());
        let outcome = match id.and_then(|id| by_id.get(id)).or(at_url) {
            Some(first) if first.destination.is_like(&draft.destination) => UNCHANGED,
            Some(first) => Outcome::Refused(format!(
                "row {} has this team and {} with other values; merge the two, or tell them apart by external_id",
                first.row.number,
                if id.is_some() && id == first.destination.external_id.as_ref() {
                    "external_id"
                } else {
                    "URL"
                },
            )),
            None => {
                by_id.extend(id.map(|id| (id, draft)));
                by_url.entry(url).or_insert(draft);
                firsts.push(draft);
                continue;
            }
        };
        outcomes.push((draft.row.number, outcome));
    }
    firsts
}

/// A destination goes to one row at most, and each way of matching is tried for all rows before the next.
fn matches<'a>(
    drafts: &[&Draft],
    live: &'a [Destination],
    imported: &BTreeMap<DestinationId, Imported>,
) -> Vec<Option<Match<'a>>> {
    let by_id: HashMap<_, _> = live.iter().filter_map(|one| Some((one.external_id.as_ref()?, one))).collect();
    let named = |draft: &&Draft| by_id.get(draft.destination.external_id.as_ref()?).copied();
    let mut taken: HashSet<_> = drafts.iter().filter_map(named).map(|one| one.id).collect();
    let mut found: Vec<_> = drafts.iter().map(|draft| named(draft).map(Match::Live)).collect();

    let by_url = grouped(live.iter().map(|one| (one.target.expose(), one)));
    for (draft, found) in drafts.iter().zip(&mut found).filter(|(_, found)| found.is_none()) {
        let new = &draft.destination;
        let is_free = |one: &&Destination| {
            !taken.contains(&one.id) && (new.external_id.is_none() || one.external_id.is_none())
        };
        let mut free =
            Vec::from_iter(by_url.get(&new.target.expose()).into_iter().flatten().copied().filter(is_free));
        if free.len() > 1 {
            free.retain(|one| share_secret(one, new));
            *found = Some(Match::Several);
        }
        if let [one] = free[..] {
            taken.insert(one.id);
            *found = Some(Match::Live(one));
        }
    }

    // What an earlier run made of a row may have been deleted or renamed since, or have lost its URL.
    let live: HashMap<_, _> = live.iter().map(|one| (one.id, one)).collect();
    let has_left = |id, old: &Imported| old.has_moved || live.get(id).is_none_or(|one| one.lacks_url());
    let by_old_id = grouped(imported.iter().filter_map(|(id, old)| Some((old.external_id.as_ref()?, id))));
    let by_old_url =
        grouped(imported.iter().filter(|(id, old)| has_left(*id, old)).map(|(id, old)| (&old.url, id)));
    for (draft, found) in drafts.iter().zip(&mut found).filter(|(_, found)| found.is_none()) {
        let (external_id, url) =
            (draft.destination.external_id.as_ref(), draft.destination.target.concealed());
        let at_url = by_old_url.get(&url).into_iter().flatten();
        let at_url = at_url.filter(|id| external_id.is_none() || imported[**id].external_id.is_none());
        let mut earlier = external_id.and_then(|id| by_old_id.get(id)).into_iter().flatten().chain(at_url);
        let id = earlier.find(|id| taken.insert(***id));
        *found = id.map(|id| live.get(*id).map_or(Match::Deleted, |one| Match::Live(one)));
    }
    found
}

fn grouped<K: Eq + std::hash::Hash, V>(pairs: impl Iterator<Item = (K, V)>) -> HashMap<K, Vec<V>> {
    let mut groups = HashMap::<K, Vec<V>>::new();
    pairs.for_each(|(key, value)| groups.entry(key).or_default().push(value));
    groups
}
