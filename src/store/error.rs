//! Why the store could not do what was asked, sorted by what the caller should do next.

#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    /// Try again later. A write that ended this way may still have been committed.
    #[error("the database is unavailable: {0}")]
    Unavailable(String),
    /// The same, but less at a time may go through.
    #[error("the database is unavailable: {0}")]
    TimedOut(String),
    /// Nothing was written; try again soon.
    #[error("another transaction holds a lock that this one needs")]
    Contended,
    /// Nothing was written; try again soon.
    #[error("more work is waiting than the database can take")]
    Overloaded,
    /// Nothing was written: the account has used up its part of the audit log for today.
    #[error("this account has made too many changes today")]
    TooManyChanges { wait: std::time::Duration },
    /// Nothing was written: the change's precondition does not hold. `setting` is empty unless it names some.
    #[error("it has changed since it was read")]
    Stale { setting: &'static str },
    /// Nothing was written: the format that a destination was checked against has just been changed or deleted.
    #[error("the format has just been changed or deleted")]
    FormatChanged,
    /// A unique index refused the row.
    #[error("such a row already exists")]
    Duplicate,
    /// The operator has to change something first, such as a right or a missing table. Other rows would fare no better.
    #[error("{0}")]
    Setup(String),
    /// Something is wrong with these rows or with this statement's data. Others may well go through.
    #[error("the database refused a statement: {0}")]
    Failed(String),
}

impl Error {
    pub fn is_transient(&self) -> bool {
        matches!(self, Self::Unavailable(_) | Self::TimedOut(_) | Self::Contended | Self::Overloaded)
    }
}

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Whether a write went through, for one that a unique index may refuse.
pub(super) fn unless_duplicate<T>(written: Result<T>) -> Result<bool> {
    match written {
        Ok(_) => Ok(true),
        Err(Error::Duplicate) => Ok(false),
        Err(error) => Err(error),
    }
}
