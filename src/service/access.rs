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
use strum::{EnumString, IntoStaticStr};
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

    /// All that it may change, if that is less than its role allows.
    fn only_abilities(&self) -> Option<Vec<Ability>> {
        let Self::Account { account, .. } = self else { return None };
        let names = account.email.strip_suffix(Self::SVIX_PORTAL_DOMAIN)?.split('+');
        names.map(|name| name.parse().ok()).collect()
    }

    /// What it has to meet to make any change at all.
    pub fn need_to_change(&self) -> Need {
        self.only_abilities().and_then(|mut only| only.pop()).map_or(Need::Write, Need::Part)
    }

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
    /// As `Write`, or a visitor of Svix's portal who was given this much of it.
    Part(Ability),
    /// A `publish` key.
    Publish,
    /// A `console` key.
    Link,
    /// The operator alone.
    Operate,
}

#[derive(Clone, Copy, Debug, PartialEq, EnumString, IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum Ability {
    /// Adding, changing and deleting them, but for their scripts.
    Destinations,
    Secrets,
    Scripts,
    /// Tests, retries, recoveries and replays.
    Attempts,
}

impl Ability {
    pub const ALL: [Self; 4] = [Self::Destinations, Self::Secrets, Self::Scripts, Self::Attempts];
}

#[derive(Clone, Debug)]
pub struct TeamAccess {
    pub team: Team,
    /// A key has none.
    pub role: Option<Role>,
    /// It meets [`Need::Write`].
    pub may_write: bool,
    pub abilities: Vec<Ability>,
    /// The log names people, and no single capability of Svix's portal covers it.
    pub reads_audit: bool,
}

impl TeamAccess {
    fn new(team: Team, role: Option<Role>, writes: bool, only: Option<Vec<Ability>>) -> Self {
        let may_write = writes && only.is_none();
        let reads_audit = role.is_none_or(|role| role == Role::Owner) && only.is_none();
        let abilities = if writes { only.unwrap_or(Ability::ALL.into()) } else { Vec::new() };
        Self { team, role, may_write, abilities, reads_audit }
    }

    /// Scripts and URLs' queries often hold a key, so only those who may change one of them read them.
    pub(super) fn reads_keys(&self) -> bool {
        self.abilities.iter().any(|ability| matches!(ability, Ability::Destinations | Ability::Scripts))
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
            return Ok(TeamAccess::new(team, None, caller.is_operator(), None));
        };
        let membership = self.store.membership(team, account.id).await?;
        let Membership { team, role } = membership
            .filter(|membership| only_team.is_none_or(|only| only == membership.team.id))
            .ok_or(Error::NotFound("team"))?;
        let access =
            TeamAccess::new(team, Some(role), role.writes() && account.verified, caller.only_abilities());
        match need {
            Need::Publish | Need::Link | Need::Operate => caller.require(scope).map(|()| access),
            Need::Read => Ok(access),
            Need::Write if access.may_write => Ok(access),
            Need::Part(ability) if access.abilities.contains(&ability) => Ok(access),
            _ if !role.writes() => {
                Err(Error::Forbidden("ask someone with the role owner or billing to do this"))
            }
            _ if !account.verified => Err(Error::Unverified),
            _ => Err(Error::Forbidden("ask for portal access with more capabilities")),
        }
    }

    /// Whose share of memory a request takes. `team` is as its path has it, and counts only for who has a role there.
    pub async fn payer(
        &self,
        token: TokenHash,
        caller: &Caller,
        team: Option<&str>,
        only_reads: bool,
    ) -> Payer {
        let need = if only_reads { Need::Read } else { caller.need_to_change() };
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
