//! Usage records and their daily totals. A report takes the same few statements however many teams it names.
use super::ledger::Opened;
use crate::clock;
use crate::model::audit::Actor;
use crate::model::id::TeamId;
use crate::model::money::{Amount, Currency, MAX_MINOR};
use crate::model::page::{Page, Window};
use crate::model::period::{Period, day_of};
use crate::model::time::Time;
use crate::model::usage::{Category, Reported, StoredUsage, UsageCursor, UsageFilter, UsageRecord};
use crate::store::db::{ToRow, Tx, from_cell, params, stored, text_enums, to_value};
use crate::store::listing::Conditions;
use crate::store::{Result, Store};
use std::collections::{BTreeMap, BTreeSet, HashMap};

const COLUMNS: &str = StoredUsage::COLUMNS;
/// Keeps a day with one more report on top, and a month of such days, within 64 bits.
const MAX_IN_A_DAY: i64 = 100 * MAX_MINOR;
/// Small enough that publishers wait only briefly for SQLite's one writer. One team's records are never parted.
const RECORDS_IN_A_COMMIT: usize = 250;
/// A period with more fees than this is taken not to sum to zero.
const MOST_FEES_SUMMED: usize = 10_000;

/// Records, each with its place in its report.
type Numbered = Vec<(usize, TeamId, UsageRecord)>;

text_enums!(Category);

// A record has its amount as text. A total has whole minor units and millionths, which SQL can sum.
to_value!(Amount => Text(Amount::to_string));
from_cell!(Amount => String: |text| text.parse().ok());
stored!(StoredUsage { id, category, amount_minor, occurred_at, revision, former_currency });

pub(super) fn totalled<K>((key, whole, millionths): (K, i64, i64)) -> (K, Amount) {
    (key, Amount::from_parts(whole, millionths))
}

impl Store {
    /// What became of each record; none if a day's total would grow out of range, which stores nothing for that team.
    pub async fn add_usage(&self, records: Vec<(TeamId, UsageRecord)>) -> Result<Option<Vec<Reported>>> {
        let mut outcomes = vec![Reported::Duplicate; records.len()];
        let mut by_team = BTreeMap::<TeamId, Numbered>::new();
        for (place, (team, record)) in records.into_iter().enumerate() {
            by_team.entry(team).or_default().push((place, team, record));
        }
        let only_team = by_team.keys().next().filter(|_| by_team.len() == 1);
        let _turn = self.edit_turns.take(only_team.copied().unwrap_or(TeamId::OPERATOR)).await?;
        while !by_team.is_empty() {
            let mut part = Vec::new();
            while part.len() < RECORDS_IN_A_COMMIT
                && let Some((_, records)) = by_team.pop_first()
            {
                part.extend(records);
            }
            let add = async move |tx: &mut Tx| tx.add_usage(part).await;
            let Some(added) = self.db.write().await?.transact(add).await? else { return Ok(None) };
            added.into_iter().for_each(|(place, outcome)| outcomes[place] = outcome);
        }
        Ok(Some(outcomes))
    }

    /// Newest first, each with its currency.
    pub async fn usage(
        &self,
        team: TeamId,
        filter: &UsageFilter,
        window: Window<UsageCursor>,
    ) -> Result<Page<(StoredUsage, Currency)>> {
        let after = window.after.as_ref().map(|UsageCursor(time, id)| params![*time, id]);
        let (page, params) = Conditions::default()
            .and("team_id =", team)
            .and_some("occurred_at >=", filter.since)
            .and_some("occurred_at <", filter.until)
            .and_some("category =", filter.category)
            .and_each("(occurred_at, id) < ({}, {})", after)
            .first("occurred_at DESC, id DESC", window.rows_to_read());
        let sql = format!("SELECT {COLUMNS} FROM outhook.usage {page}");
        let _turn = self.history_turns.take(team).await?;
        let mut tx = self.history.snapshot().await?;
        let ledger = tx.ledger(team, clock::now()).await?.ledger;
        let records: Vec<StoredUsage> = tx.all(&sql, params).await?;
        Ok(window.page(records, |record| UsageCursor(record.occurred_at, record.id.clone())).map(|record| {
            let currency = record.former_currency.unwrap_or_else(|| ledger.at(record.occurred_at).currency);
            (record, currency)
        }))
    }
}

impl Tx {
    /// `records` are in order of team.
    async fn add_usage(&mut self, records: Numbered) -> Result<Option<Vec<(usize, Reported)>>> {
        let mut teams: Vec<_> = records.iter().map(|(_, team, _)| *team).collect();
        teams.dedup();
        self.lock_billing(&teams, clock::now()).await?;
        let now = clock::now();
        let ledgers = self.ledgers(&teams, now).await?.into_iter();
        let mut ledgers: BTreeMap<TeamId, Opened> =
            ledgers.map(|(team, opened)| Ok((team, opened?))).collect::<Result<_>>()?;
        let mut stored = self.stored_usage(&records).await?;

        let (mut outcomes, mut changed) = (Vec::new(), BTreeSet::new());
        let mut days = BTreeMap::<(TeamId, Time), Amount>::new();
        for (place, team, record) in records {
            let ledger = &mut ledgers.get_mut(&team).expect("each team has a ledger").ledger;
            let key = (team, record.id.clone());
            let outcome = match record.replacing(stored.get(&key), now, |time| ledger.at(time).currency) {
                Ok(Some(new)) => {
                    let old = stored.get(&key).map(|old| (old.occurred_at, -old.metered()));
                    // A day with nothing but fees gets its row too, which is how a first plan learns of them.
                    for (time, amount) in old.into_iter().chain([(new.occurred_at, new.metered())]) {
                        if ledger.note_usage(time) {
                            *days.entry((team, day_of(time))).or_default() += amount;
                        }
                    }
                    stored.insert(key.clone(), new);
                    changed.insert(key);
                    Reported::Accepted
                }
                Ok(None) => Reported::Duplicate,
                Err(refusal) => Reported::Refused(refusal),
            };
            outcomes.push((place, outcome));
        }
        if !self.add_to_days(days).await? {
            return Ok(None);
        }
        let row = |key: &(TeamId, String)| params![..stored[key], key.0, now.max(stored[key].occurred_at)];
        let into = &format!("outhook.usage ({COLUMNS}, team_id, kept_from)");
        let replace = "ON CONFLICT (team_id, id) DO UPDATE
            SET category = excluded.category, amount_minor = excluded.amount_minor, revision = excluded.revision,
                occurred_at = excluded.occurred_at, kept_from = excluded.kept_from, former_currency = NULL";
        self.insert_rows(into, changed.iter().map(row).collect(), replace).await?;
        self.save_ledgers(&Actor::SYSTEM, &ledgers).await.map(|()| Some(outcomes))
    }

    async fn stored_usage(&mut self, records: &Numbered) -> Result<HashMap<(TeamId, String), StoredUsage>> {
        let select = format!("SELECT team_id, {COLUMNS} FROM outhook.usage WHERE team_id = $1 AND id = $2");
        let keys = records.iter().map(|(_, team, record)| params![*team, record.id]).collect();
        let found: Vec<(TeamId, StoredUsage)> = self.look_up(&select, keys).await?;
        Ok(found.into_iter().map(|(team, record)| ((team, record.id.clone()), record)).collect())
    }

    /// Returns false, having written nothing, if a total would be out of range.
    async fn add_to_days(&mut self, mut days: BTreeMap<(TeamId, Time), Amount>) -> Result<bool> {
        let select =
            "SELECT team_id, day, whole, millionths FROM outhook.usage_days WHERE team_id = $1 AND day = $2";
        let keys = days.keys().map(|(team, day)| params![*team, *day]).collect();
        for (day, total) in self.look_up(select, keys).await?.into_iter().map(totalled) {
            *days.entry(day).or_default() += total;
        }
        if days.values().any(|total| !(-MAX_IN_A_DAY..=MAX_IN_A_DAY).contains(&total.parts().0)) {
            return Ok(false);
        }
        let row = |((team, day), total): ((TeamId, Time), Amount)| {
            params![team, day, total.parts().0, total.parts().1]
        };
        let replace = "ON CONFLICT (team_id, day) DO UPDATE SET whole = excluded.whole, millionths = excluded.millionths";
        let into = "outhook.usage_days (team_id, day, whole, millionths)";
        self.insert_rows(into, days.into_iter().map(row).collect(), replace).await.map(|()| true)
    }

    /// The metered usage of each of these periods, by team and start.
    pub(super) async fn metered(
        &mut self,
        periods: impl Iterator<Item = (TeamId, Period)>,
    ) -> Result<HashMap<(TeamId, Time), Amount>> {
        let sums = "SELECT $1, $2, CAST(coalesce(sum(whole), 0) AS BIGINT), CAST(coalesce(sum(millionths), 0) AS BIGINT)
            FROM outhook.usage_days WHERE team_id = $1 AND day >= $2 AND day < $3";
        let rows = periods.map(|(team, period)| params![team, period.start, period.end]).collect();
        Ok(self.look_up(sums, rows).await?.into_iter().map(totalled).collect())
    }

    /// Both what counts as spend and what does not.
    pub(super) async fn sums_to_zero(&mut self, team: TeamId, period: Period) -> Result<bool> {
        if self.metered([(team, period)].into_iter()).await?.values().any(|sum| *sum != Amount::default()) {
            return Ok(false);
        }
        let sql = "SELECT amount_minor FROM outhook.usage
            WHERE team_id = $1 AND occurred_at >= $2 AND occurred_at < $3
            AND category NOT IN ('traffic', 'compute') AND former_currency IS NULL LIMIT $4";
        let fees: Vec<Amount> =
            self.all(sql, params![team, period.start, period.end, MOST_FEES_SUMMED]).await?;
        let is_whole = fees.len() < MOST_FEES_SUMMED;
        Ok(fees.into_iter().sum::<Amount>() == Amount::default() && is_whole)
    }

    /// For a period that leaves `currency`, so that revising one of its records takes nothing off in the new one.
    pub(super) async fn set_usage_aside(
        &mut self,
        team: TeamId,
        period: Period,
        currency: Currency,
    ) -> Result<()> {
        let mark = "UPDATE outhook.usage SET former_currency = $4
            WHERE team_id = $1 AND occurred_at >= $2 AND occurred_at < $3 AND former_currency IS NULL";
        self.execute(mark, params![team, period.start, period.end, currency]).await?;
        for (table, time) in [("usage_days", "day"), ("spend_alerts", "period_start")] {
            let delete =
                format!("DELETE FROM outhook.{table} WHERE team_id = $1 AND {time} >= $2 AND {time} < $3");
            self.execute(&delete, params![team, period.start, period.end]).await?;
        }
        Ok(())
    }
}
