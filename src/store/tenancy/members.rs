//! Which accounts are in which teams.
use super::teams;
use crate::model::audit::Actor;
use crate::model::id::{AccountId, Id, MemberId, TeamId, TeamRef};
use crate::model::page::{Page, Window};
use crate::model::team::{Member, Membership, Role};
use crate::model::time::Time;
use crate::store::db::{Tx, from_row, params, text_enums};
use crate::store::listing::Conditions;
use crate::store::{Result, Store};

pub(super) const MEMBERS: &str = "SELECT id, team_id, account_id, role, created_at,
        (SELECT email FROM outhook.accounts AS a WHERE a.id = m.account_id)
    FROM outhook.members AS m";
const ONE_MEMBER: &str = "WHERE team_id = $1 AND account_id = $2";
const MAX_MEMBERSHIPS: usize = 250;

text_enums!(Role);

from_row!(Member { id, team_id, account_id, role, created_at, email });

from_row!(Membership { team, role });

fn memberships_where(condition: &str) -> String {
    format!(
        "SELECT {}, m.role FROM outhook.members AS m JOIN outhook.teams AS t ON t.id = m.team_id WHERE {condition}",
        teams::COLUMNS
    )
}

impl Store {
    /// The member, and whether it is new. None for an unknown account.
    pub async fn put_member(
        &self,
        actor: &Actor,
        team: TeamId,
        account: AccountId,
        role: Role,
        now: Time,
    ) -> Result<Option<(bool, Member)>> {
        let mut tx = self.db.begin().await?;
        // The lock keeps the account from being deleted before its membership is there to go with it.
        if tx.lock_account(account).await?.is_none() {
            return Ok(None);
        }
        let stored = tx.set_role(actor, team, account, role, now).await?;
        tx.commit().await.map(|()| Some(stored))
    }

    pub async fn members(&self, team: TeamId, window: Window<MemberId>) -> Result<Page<Member>> {
        let (page, params) = Conditions::default().and("team_id =", team).page(window);
        Ok(window.page(self.db.all(&format!("{MEMBERS} {page}"), params).await?, |member: &Member| member.id))
    }

    /// Its console links and their sessions go too, or a later membership would bring them back.
    pub async fn delete_member(&self, actor: &Actor, team: TeamId, account: AccountId) -> Result<bool> {
        let mut tx = self.db.begin().await?;
        let Some(member) = tx.lock_member(team, account).await? else { return Ok(false) };
        for table in ["members", "sessions"] {
            tx.execute(&format!("DELETE FROM outhook.{table} {ONE_MEMBER}"), params![team, account]).await?;
        }
        tx.audit_change(actor, Some(&member), None).await?;
        tx.commit().await.map(|()| true)
    }

    pub async fn membership(&self, team: &TeamRef, account: AccountId) -> Result<Option<Membership>> {
        let (is_named, name) = teams::named(team);
        let sql = memberships_where(&format!("{is_named} AND m.account_id = $2"));
        self.db.optional(&sql, params![name, account]).await
    }

    pub async fn memberships(&self, account: AccountId) -> Result<Vec<Membership>> {
        let sql =
            memberships_where("m.account_id = $1 AND t.deleted_at IS NULL ORDER BY m.team_id DESC LIMIT $2");
        self.db.all(&sql, params![account, MAX_MEMBERSHIPS]).await
    }
}

impl Tx {
    /// Gives whether the account is new to the team, and the member. The caller has locked the account.
    pub(super) async fn set_role(
        &mut self,
        actor: &Actor,
        team: TeamId,
        account: AccountId,
        role: Role,
        now: Time,
    ) -> Result<(bool, Member)> {
        let before = self.lock_member(team, account).await?;
        if let Some(unchanged) = before.clone().filter(|member| member.role == role) {
            return Ok((false, unchanged));
        }
        let sql = "INSERT INTO outhook.members (id, team_id, account_id, role, created_at) VALUES ($1, $2, $3, $4, $5)
            ON CONFLICT (team_id, account_id) DO UPDATE SET role = excluded.role";
        self.execute(sql, params![MemberId::new(now), team, account, role, now]).await?;
        let after = self.one(&format!("{MEMBERS} {ONE_MEMBER}"), params![team, account]).await?;
        self.audit_change(actor, before.as_ref(), Some(&after)).await?;
        Ok((before.is_none(), after))
    }

    async fn lock_member(&mut self, team: TeamId, account: AccountId) -> Result<Option<Member>> {
        self.optional(&format!("{MEMBERS} {ONE_MEMBER} FOR UPDATE"), params![team, account]).await
    }
}
