//! Who is calling, and whether the table lets them.
mod table;

pub use table::Need;

use super::tab::Payer;
use super::{Error, Result, Service};
use crate::model::audit::{Actor, ActorKind};
use crate::model::id::{DestinationId, TeamId, TeamRef};
use crate::model::staff::Staff;
use crate::model::team::{Account, Membership, Role, Team};
use crate::model::token::{Scope, TokenHash};
use crate::store::tenancy::tokens::Holder;
use serde::Serialize;
use std::time::Instant;
use strum::{EnumString, IntoStaticStr};
use table::Who;
use utoipa::ToSchema;

#[derive(Clone, Debug)]
pub enum Caller {
    /// The actor has the key's name.
    Key(Scope, Actor),
    /// A console link confines the account to `only_team`.
    Account { account: Account, only_team: Option<TeamId> },
    /// Only a console session is one. An account with the same email is someone else.
    Staff(Staff),
    /// The token of a destination of kind `pull`. It may pull from that one and acknowledge, and nothing else.
    Consumer { team: TeamId, destination: DestinationId },
}

/// A part of what an owner may change, which Svix's portal can give alone.
#[derive(Clone, Copy, Debug, PartialEq, EnumString, IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum Ability {
    Destinations,
    Secrets,
    Scripts,
    Attempts,
}

impl Ability {
    pub const ALL: [Self; 4] = [Self::Destinations, Self::Secrets, Self::Scripts, Self::Attempts];
}

impl Caller {
    /// Whoever runs a command on the database itself.
    pub const OPERATOR: Self = Self::Key(Scope::Operator, Actor::COMMAND);

    const SVIX_PORTAL_DOMAIN: &str = "@app-portal.invalid";

    /// Svix is not told who visits its portal. So one account stands for each kind of access, and is named after it.
    pub fn svix_portal_account(abilities: &[Ability]) -> (String, Role) {
        let granted = Ability::ALL.iter().filter(|ability| abilities.contains(ability));
        let names: Vec<&str> = granted.map(Into::into).collect();
        let role = if names.is_empty() { Role::Member } else { Role::Owner };
        let is_partial = (1..Ability::ALL.len()).contains(&names.len());
        let name = if is_partial { names.join("+") } else { <&str>::from(role).into() };
        (name + Self::SVIX_PORTAL_DOMAIN, role)
    }

    pub fn is_in_svix_portal(&self) -> bool {
        matches!(self, Self::Account { account, .. } if account.email.ends_with(Self::SVIX_PORTAL_DOMAIN))
    }

    /// Who the audit log says made this caller's changes.
    pub fn actor(&self) -> Actor {
        match self {
            Self::Key(_, actor) => actor.clone(),
            Self::Account { account, .. } => Actor::new(ActorKind::Account, account.email.clone()),
            Self::Staff(staff) => Actor::new(ActorKind::Staff, staff.email.clone()),
            Self::Consumer { destination, .. } => {
                Actor::new(ActorKind::Key, format!("token of {destination}"))
            }
        }
    }

    fn who(&self) -> Who {
        match self {
            Self::Key(scope, _) => Who::Key(*scope),
            Self::Account { .. } => Who::Account,
            Self::Staff(staff) => Who::Staff(staff.role),
            Self::Consumer { .. } => Who::Consumer,
        }
    }

    /// Whatever the team. What an account may do within one is in [`TeamAccess`].
    pub fn may(&self, need: Need) -> bool {
        need.holders().contains(&self.who())
    }

    pub fn require(&self, need: Need) -> Result<()> {
        self.may(need).then_some(()).ok_or(Error::Forbidden(match self {
            Self::Consumer { .. } => {
                "use another token: this one opens only its own destination's /pull and /ack"
            }
            Self::Staff(_) => "ask for a staff link with a wider role",
            Self::Key(..) | Self::Account { .. } => need.advice(),
        }))
    }
}

/// What an account is within a team where it has this role.
fn standing(account: &Account, role: Role) -> Vec<Who> {
    let portal = account.email.strip_suffix(Caller::SVIX_PORTAL_DOMAIN);
    let only: Option<Vec<Who>> =
        portal.and_then(|names| names.split('+').map(|name| name.parse().ok().map(Who::Portal)).collect());
    let mut standing = vec![Who::Member];
    standing.extend((role == Role::Owner && only.is_none()).then_some(Who::Owner));
    if role.writes() && account.verified {
        standing.extend(only.unwrap_or(vec![Who::Writer]));
    }
    standing
}

/// What a caller may do within one team.
#[derive(Clone)]
pub struct TeamAccess {
    pub team: Team,
    /// Only an account has one.
    pub role: Option<Role>,
    standing: Vec<Who>,
}

impl TeamAccess {
    pub fn may(&self, need: Need) -> bool {
        self.standing.iter().any(|who| need.holders().contains(who))
    }

    /// `caller` is the one whose access this is.
    pub fn require(&self, caller: &Caller, need: Need) -> Result<()> {
        let is_for = |who| need.holders().contains(&who);
        match (caller, self.role) {
            _ if self.may(need) => Ok(()),
            (_, Some(_)) if is_for(Who::Owner) => {
                Err(Error::Forbidden("ask someone with the role owner to do this"))
            }
            (Caller::Account { account, .. }, Some(role)) if is_for(Who::Writer) => {
                Err(match role.writes() {
                    false => Error::Forbidden("ask someone with the role owner or billing to do this"),
                    true if !account.verified => Error::Unverified,
                    true => Error::Forbidden("ask for portal access with more capabilities"),
                })
            }
            _ => caller.require(need),
        }
    }
}

/// Who a token stands for.
#[derive(Debug, Serialize, ToSchema)]
#[serde(tag = "kind", rename_all = "lowercase")]
pub enum Me {
    #[schema(title = "MeAsKey")]
    Key { scope: Scope },
    #[schema(title = "MeAsAccount")]
    Account {
        account: Account,
        /// The account's newest 250 teams
        teams: Vec<Membership>,
    },
}

impl Service {
    pub async fn authenticate(&self, token: &TokenHash) -> Result<Caller> {
        if self.settings.operator_token == Some(*token) {
            return Ok(Caller::Key(Scope::Operator, Actor::new(ActorKind::Key, "operator")));
        }
        let asked_at = Instant::now();
        if let Some((caller, expires_at)) = self.known_keys.get(token, asked_at)
            && expires_at.is_none_or(|expiry| self.now() < expiry)
        {
            return Ok(caller);
        }
        match self.store.token_holder(token, self.now()).await?.ok_or(Error::Unauthenticated)? {
            Holder::Key(key) => {
                self.note_use(&key);
                let caller = Caller::Key(key.scope, Actor::new(ActorKind::Key, key.name));
                self.known_keys.put(*token, (caller.clone(), key.expires_at), asked_at);
                Ok(caller)
            }
            Holder::Account(account) => Ok(Caller::Account { account, only_team: None }),
            Holder::Consumer(team, destination) => Ok(Caller::Consumer { team, destination }),
        }
    }

    /// To an account, a team that it is not in does not exist. Nor does any but its own to a destination's token.
    pub async fn authorize(&self, caller: &Caller, team: &TeamRef, need: Need) -> Result<TeamAccess> {
        let Caller::Account { account, only_team } = caller else {
            caller.require(need)?;
            let is_its_own =
                |found: &Team| !matches!(caller, Caller::Consumer { team, .. } if *team != found.id);
            let team = self.store.team(team).await?.filter(is_its_own).ok_or(Error::NotFound("team"))?;
            return Ok(TeamAccess { team, role: None, standing: vec![caller.who()] });
        };
        let membership = self.store.membership(team, account.id).await?;
        let Membership { team, role } = membership
            .filter(|membership| only_team.is_none_or(|only| only == membership.team.id))
            .ok_or(Error::NotFound("team"))?;
        let access = TeamAccess { team, role: Some(role), standing: standing(account, role) };
        access.require(caller, need).map(|()| access)
    }

    /// Whose share of memory a request takes. `team` is as its path has it, and counts only for who has a role there.
    pub async fn payer(
        &self,
        token: TokenHash,
        caller: &Caller,
        team: Option<&str>,
        only_reads: bool,
    ) -> Payer {
        let need = if only_reads { Need::Read } else { Need::Act };
        match caller {
            Caller::Consumer { team, .. } => Payer::Team(*team),
            Caller::Key(..) | Caller::Staff(_) => {
                let has_role = [need, Need::Publish, Need::Link].into_iter().any(|need| caller.may(need));
                Payer::Key(token, team.filter(|_| has_role).map(Into::into))
            }
            Caller::Account { account, only_team } => {
                match team.and_then(|team| team.parse().ok()).or(only_team.map(TeamRef::from)) {
                    Some(team) => {
                        self.team_id(caller, &team, need).await.map_or(Payer::Strangers, Payer::Team)
                    }
                    None => Payer::Account(account.id),
                }
            }
        }
    }

    /// [`Self::authorize`], for the many operations that want only the team's ID.
    pub(super) async fn team_id(&self, caller: &Caller, team: &TeamRef, need: Need) -> Result<TeamId> {
        Ok(self.authorize(caller, team, need).await?.team.id)
    }

    pub async fn me(&self, caller: &Caller) -> Result<Me> {
        caller.require(Need::Identify)?;
        Ok(match caller {
            Caller::Key(scope, _) => Me::Key { scope: *scope },
            Caller::Account { account, .. } => {
                Me::Account { account: account.clone(), teams: self.memberships(caller).await? }
            }
            Caller::Staff(_) | Caller::Consumer { .. } => return Err(Error::Unauthenticated),
        })
    }

    /// Only an account has any.
    pub async fn memberships(&self, caller: &Caller) -> Result<Vec<Membership>> {
        Ok(match caller {
            Caller::Account { account, only_team: Some(team) } => {
                self.store.membership(&(*team).into(), account.id).await?.into_iter().collect()
            }
            Caller::Account { account, only_team: None } => self.store.memberships(account.id).await?,
            _ => Vec::new(),
        })
    }
}
