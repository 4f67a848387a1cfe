//! Who may do what. Each operation names a [`Need`], and nobody has one but those whom its row lists.
use super::Ability;
use crate::model::staff::StaffRole;
use crate::model::token::Scope;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Need {
    /// Asking whose a token is.
    Identify,
    ReadCatalogue,
    Monitor,
    Publish,
    /// Signing a customer in to the console.
    Link,
    /// Opening the console with a pasted token.
    SignIn,
    /// Reading what belongs to no team, and teams' own records and members.
    Oversee,
    /// Changing those, and acting on all teams at once.
    Operate,
    /// Signing people in as staff or to `ext:outhook`, and reading a signing secret again.
    Entrust,

    /// A team's destinations, history and billing, but for what the next rows name.
    Read,
    ReadAudit,
    /// Payloads and replies, one event at a time.
    OpenPayloads,
    /// The same in lists, and with no entry in the audit log.
    BrowsePayloads,
    /// What often holds a key: URLs' queries, user names, and scripts with what they made.
    ReadKeys,
    /// A script's text in the console.
    ShowScripts,
    /// Posting any of a team's forms. Each also has a need of its own.
    Act,
    /// Tests, retries, recoveries and replays.
    Send,
    Cancel,
    /// By period, within one team.
    CancelMany,
    Pull,
    /// Adding, changing and deleting them, but for their scripts.
    EditDestinations,
    EditScripts,
    RotateSecrets,
    /// The budget, and changes that take several of the above.
    Write,
}

/// What a caller is. An account is several of these within a team.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Who {
    Key(Scope),
    Staff(StaffRole),
    /// Any, whatever its teams.
    Account,
    /// With any role in the team.
    Member,
    Owner,
    /// A verified `owner` or `billing`.
    Writer,
    /// A visitor of Svix's portal who was given only some abilities, and so is neither `Owner` nor `Writer`.
    Portal(Ability),
    /// The token of the very destination that it asks for.
    Consumer,
}

impl Need {
    #[rustfmt::skip]
    pub(super) fn holders(self) -> &'static [Who] {
        use Ability::*;
        use Who::*;
        const ROOT: Who = Key(Scope::Operator);
        const READER: Who = Key(Scope::Read);
        const PUBLISHER: Who = Key(Scope::Publish);
        const MONITOR: Who = Key(Scope::Monitor);
        const LINKER: Who = Key(Scope::Console);
        const OPERATOR: Who = Staff(StaffRole::Operator);
        const SUPPORT: Who = Staff(StaffRole::Support);
        const VIEWER: Who = Staff(StaffRole::Viewer);
        match self {
            Self::Identify         => &[ROOT, READER, PUBLISHER, MONITOR, LINKER, Account],
            Self::ReadCatalogue    => &[ROOT, READER, OPERATOR, SUPPORT, VIEWER, PUBLISHER, MONITOR, Account],
            Self::Monitor          => &[ROOT, READER, OPERATOR, SUPPORT, VIEWER, MONITOR],
            Self::Publish          => &[ROOT, PUBLISHER],
            Self::Link             => &[ROOT, LINKER],
            Self::SignIn           => &[ROOT, Account],
            Self::Oversee          => &[ROOT, READER, OPERATOR, SUPPORT, VIEWER],
            Self::Operate          => &[ROOT, OPERATOR],
            Self::Entrust          => &[ROOT],

            Self::Read             => &[ROOT, READER, OPERATOR, SUPPORT, VIEWER, Member],
            Self::ReadAudit        => &[ROOT, READER, OPERATOR, SUPPORT, VIEWER, Owner],
            Self::OpenPayloads     => &[ROOT, READER, OPERATOR, SUPPORT, Member],
            Self::BrowsePayloads   => &[ROOT, READER, Member],
            Self::ReadKeys         => &[ROOT, OPERATOR, SUPPORT, Writer, Portal(Destinations), Portal(Scripts)],
            Self::ShowScripts      => &[ROOT, OPERATOR, SUPPORT, Writer, Portal(Scripts)],
            Self::Act              => &[ROOT, OPERATOR, SUPPORT, Writer, Portal(Destinations), Portal(Scripts),
                                        Portal(Secrets), Portal(Attempts)],
            Self::Send             => &[ROOT, OPERATOR, SUPPORT, Writer, Portal(Attempts)],
            Self::Cancel           => &[ROOT, OPERATOR, SUPPORT, Writer],
            Self::CancelMany       => &[ROOT, OPERATOR, SUPPORT],
            Self::Pull             => &[ROOT, Writer, Consumer],
            Self::EditDestinations => &[ROOT, OPERATOR, Writer, Portal(Destinations)],
            Self::EditScripts      => &[ROOT, OPERATOR, Writer, Portal(Scripts)],
            Self::RotateSecrets    => &[ROOT, OPERATOR, Writer, Portal(Secrets)],
            Self::Write            => &[ROOT, OPERATOR, Writer],
        }
    }

    /// For a token that lacks it.
    pub(super) fn advice(self) -> &'static str {
        match self {
            Self::Publish => "use a key of scope publish or operator",
            Self::Link => "use a key of scope console or operator",
            Self::Monitor => "use a key of scope monitor, read or operator",
            Self::ReadCatalogue => "this key only makes console links; use another",
            _ if self.holders().contains(&Who::Key(Scope::Read)) => {
                "use an operator token, or a key of scope read"
            }
            _ => "use an operator token",
        }
    }
}
