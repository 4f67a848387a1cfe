//! Reporting usage, and reading it back.
use crate::model::id::{TeamId, TeamRef};
use crate::model::invalid::{Invalid, ensure};
use crate::model::money::Currency;
use crate::model::page::{Page, Paging};
use crate::model::usage::{MAX_USAGE_RECORDS, Reported, StoredUsage, UsageFilter, UsageRecord};
use crate::service::{Caller, Error, Need, Result, Service};

impl Service {
    /// Returns what became of each record.
    pub async fn report_usage(
        &self,
        caller: &Caller,
        team: &TeamRef,
        records: Vec<UsageRecord>,
    ) -> Result<Vec<Reported>> {
        let team = self.team_id(caller, team, Need::Publish).await?;
        self.check_report(records.iter())?;
        self.add_usage(records.into_iter().map(|record| (team, record)).collect()).await
    }

    pub async fn report_usage_of_teams(
        &self,
        caller: &Caller,
        records: Vec<(TeamRef, UsageRecord)>,
    ) -> Result<Vec<Reported>> {
        caller.require(Need::Publish)?;
        self.check_report(records.iter().map(|(_, record)| record))?;
        let ids =
            self.store.find_teams(&Vec::from_iter(records.iter().map(|(team, _)| team.clone()))).await?;
        let identify = |(index, (team, record))| {
            let unknown = || Invalid::new("team_id", "unknown-team", "no such team; create it first");
            let id = ids.get(&team).ok_or_else(|| Error::Missing(unknown().within(place(index))))?;
            Ok((*id, record))
        };
        let records = records.into_iter().enumerate().map(identify).collect::<Result<_>>()?;
        self.add_usage(records).await
    }

    pub async fn usage(
        &self,
        caller: &Caller,
        team: &TeamRef,
        filter: &UsageFilter,
        paging: &Paging,
    ) -> Result<Page<(StoredUsage, Currency)>> {
        let team = self.team_id(caller, team, Need::Read).await?;
        Ok(self.store.usage(team, filter, paging.window()?).await?)
    }

    fn check_report<'a>(&self, records: impl ExactSizeIterator<Item = &'a UsageRecord>) -> Result<()> {
        let fix = "send at most 1,000 records at a time";
        ensure(records.len() <= MAX_USAGE_RECORDS, "records", "too-large", fix)?;
        let now = self.now();
        for (index, record) in records.enumerate() {
            record.check(now).map_err(|invalid| invalid.within(place(index)))?;
        }
        Ok(())
    }

    async fn add_usage(&self, records: Vec<(TeamId, UsageRecord)>) -> Result<Vec<Reported>> {
        let fix = "these would take one day's usage beyond 10^17 minor units; check the amounts";
        self.store.add_usage(records).await?.ok_or_else(|| Error::invalid("records", "money-range", fix))
    }
}

fn place(index: usize) -> String {
    format!("records[{index}]")
}
