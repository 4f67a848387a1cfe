//! Who is calling, and what they may do.
use super::tab::Payer;
use super::{Error, Result, Service};
use crate::model::audit::Actor;
use crate::model::id::{DestinationId, TeamId, TeamRef};
use crate::model::team::{Account, Membership, Role, Team};
use crate::model::token::{Scope, TokenHash};
use crate::store::tenancy::tokens::Holder;
use serde::Serialize;
use std::time::Instant;
use utoipa::ToSchema;

#[derive(Clone, Debug)]
pub enum Caller {
    /// The actor has the key's name.
    Key(Scope, Actor),
    /// A console link confines the account to `only_team`.
    Account { account: Account, only_team: Option<TeamId> },
    /// The token of a destination of kind `pull`. It may pull from that one and acknowledge, and nothing else.
    Consumer { team: TeamId, destination: DestinationId },
}

const ONLY_PULLS: Error =
    Error::Forbidden("use another token: this one opens only its own destination's /pull and /ack");

impl Caller {
    /// Whoever runs a command on the database itself.
    pub const OPERATOR: Self = Self::Key(Scope::Operator, Actor::COMMAND);

    /// Of the accounts that stand for the visitors of Svix's portal.
    pub const SVIX_PORTAL_DOMAIN: &str = "@app-portal.invalid";

    /// Who the audit log says made this caller's changes.
    pub fn actor(&self) -> Actor {
        match self {
            Self::Key(_, actor) => actor.clone(),
            Self::Account { account, .. } => Actor::account(&account.email),
            Self::Consumer { destination, .. } => Actor::key(format!("token of {destination}")),
        }
    }

    pub fn is_operator(&self) -> bool {
        matches!(self, Self::Key(Scope::Operator, _))
    }

    pub fn is_in_svix_portal(&self) -> bool {
        matches!(self, Self::Account { account, .. } if account.email.ends_with(Self::SVIX_PORTAL_DOMAIN))
    }

    /// Lets through any account, and any key but a console key.
    pub fn require_signed_in(&self) -> Result<()> {
        match self {
            Self::Consumer { .. } => Err(ONLY_PULLS),
            Self::Key(Scope::Console, _) => {
                Err(Error::Forbidden("this key only makes console links; use another"))
            }
            _ => Ok(()),
        }
    }

    /// Lets through a key of this scope, and the operator.
    pub fn require(&self, scope: Scope) -> Result<()> {
        match self {
            Self::Key(own, _) if *own == scope || *own == Scope::Operator => Ok(()),
            Self::Consumer { .. } => Err(ONLY_PULLS),
            _ => Err(Error::Forbidden(match scope {
                Scope::Operator => "use an operator token",
                Scope::Publish => "use a key of scope publish or operator",
                Scope::Console => "use a key of scope console or operator",
                Scope::Monitor => "use a key of scope monitor or operator",
            })),
        }
    }
}

/// What an operation asks of its caller within a team.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Need {
    /// Any role.
    Read,
    /// A verified `owner` or `billing`.
    Write,
    /// A `publish` key.
    Publish,
    /// A `console` key.
    Link,
    /// The operator alone.
    Operate,
}

#[derive(Clone, Debug)]
pub struct TeamAccess {
    pub team: Team,
    /// A key has none.
    pub role: Option<Role>,
    pub may_write: bool,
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
            return Ok(Caller::Key(Scope::Operator, Actor::key("operator")));
        }
        let asked_at = Instant::now();
        if let Some(key) = self.known_keys.get(token, asked_at) {
            return Ok(key);
        }
        match self.store.token_holder(token, self.now()).await?.ok_or(Error::Unauthenticated)? {
            Holder::Key(scope, name) => {
                let key = Caller::Key(scope, Actor::key(name));
                self.known_keys.put(*token, key.clone(), asked_at);
                Ok(key)
            }
            Holder::Account(account) => Ok(Caller::Account { account, only_team: None }),
            Holder::Consumer(team, destination) => Ok(Caller::Consumer { team, destination }),
        }
    }

    /// To an account, a team that it is not in does not exist.
    pub async fn authorize(&self, caller: &Caller, team: &TeamRef, need: Need) -> Result<TeamAccess> {
        let scope = match need {
            Need::Publish => Scope::Publish,
            Need::Link => Scope::Console,
            _ => Scope::Operator,
        };
        let Caller::Account { account, only_team } = caller else {
            caller.require(scope)?;
            let team = self.store.team(team).await?.ok_or(Error::NotFound("team"))?;
            return Ok(TeamAccess { team, role: None, may_write: caller.is_operator() });
        };
        let membership = self.store.membership(team, account.id).await?;
        let Membership { team, role } = membership
            .filter(|membership| only_team.is_none_or(|only| only == membership.team.id))
            .ok_or(Error::NotFound("team"))?;
        match need {
            Need::Publish | Need::Link | Need::Operate => caller.require(scope)?,
            Need::Write if !role.writes() => {
                return Err(Error::Forbidden("ask someone with the role owner or billing to do this"));
            }
            Need::Write if !account.verified => return Err(Error::Unverified),
            Need::Read | Need::Write => {}
        }
        Ok(TeamAccess { team, role: Some(role), may_write: role.writes() && account.verified })
    }

    /// Whose share of memory a request takes. `team` is as its path has it, and counts only for who has a role there.
    pub async fn payer(
        &self,
        token: TokenHash,
        caller: &Caller,
        team: Option<&str>,
        only_reads: bool,
    ) -> Payer {
        let need = if only_reads { Need::Read } else { Need::Write };
        match caller {
            Caller::Consumer { team, .. } => Payer::Team(*team),
            Caller::Key(Scope::Monitor, _) => Payer::Key(token, None),
            Caller::Key(..) => Payer::Key(token, team.map(Into::into)),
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
        Ok(match caller {
            Caller::Consumer { .. } => return Err(ONLY_PULLS),
            Caller::Key(scope, _) => Me::Key { scope: *scope },
            Caller::Account { account, only_team } => {
                let teams = match *only_team {
                    Some(team) => {
                        self.store.membership(&team.into(), account.id).await?.into_iter().collect()
                    }
                    None => self.store.memberships(account.id).await?,
                };
                Me::Account { account: account.clone(), teams }
            }
        })
    }
}
