//! Sorting the driver's errors by what the caller should do next.
use crate::store::Error;
use tokio_postgres::error::{DbError, Severity, SqlState};

/// The server's own message leaves out its detail, which quotes the values of a row.
pub fn describe(error: &tokio_postgres::Error) -> String {
    match (error.as_db_error(), std::error::Error::source(error)) {
        (Some(refusal), _) => refusal.message().into(),
        (None, Some(cause)) => format!("{error}: {cause}"),
        (None, None) => error.to_string(),
    }
}

impl From<tokio_postgres::Error> for Error {
    fn from(error: tokio_postgres::Error) -> Self {
        let message = describe(&error);
        let is_io = std::error::Error::source(&error).is_some_and(|cause| cause.is::<std::io::Error>());
        match error.code().map(SqlState::code) {
            _ if error.as_db_error().is_some_and(is_fault_of_the_server) => Self::Unavailable(message),
            Some(code) => classify(code, message),
            None if is_io || error.is_closed() => Self::Unavailable(message),
            None => Self::Failed(message),
        }
    }
}

/// PostgreSQL has no code for some failed writes, such as those beyond a disk quota, and calls them internal errors.
/// Its message may be in any language, so these are known by the source file that raised them.
fn is_fault_of_the_server(refusal: &DbError) -> bool {
    let is_from_storage = matches!(refusal.file(), Some("md.c" | "slru.c" | "fd.c" | "buffile.c"));
    refusal.parsed_severity() == Some(Severity::Panic)
        || *refusal.code() == SqlState::INTERNAL_ERROR && is_from_storage
}

fn classify(code: &str, message: String) -> Error {
    const SEQUENCE_EXHAUSTED: &str = "2200H";
    match (code.get(..2).unwrap_or_default(), code) {
        (_, "23505") => Error::Duplicate,
        (_, "55P03" | "40001" | "40P01") => Error::Contended,
        (_, "57014") => Error::TimedOut(message),
        // Connection, transaction state (read-only, a timeout), rollback, resources, shutdown, system.
        ("08" | "25" | "40" | "53" | "57" | "58", _) => Error::Unavailable(message),
        // Cardinality, data, constraints, triggers, checked views, size limits, RAISE, and corruption.
        ("09" | "20" | "21" | "22" | "23" | "27" | "44" | "54" | "P0" | "XX", _)
            if code != SEQUENCE_EXHAUSTED =>
        {
            Error::Failed(message)
        }
        // Rights, missing objects and the like, which no other rows would get past either.
        _ => Error::Setup(format!("the database refused a statement: {message}")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_errors_about_the_data_are_blamed_on_it() {
        let class = |code| classify(code, String::new());
        for code in ["22021", "22P05", "23502", "23514", "54000", "P0001", "XX001"] {
            assert!(matches!(class(code), Error::Failed(_)), "{code}");
        }
        for code in ["42501", "42P01", "42883", "42703", "3F000", "55000", "0A000", "2200H", ""] {
            assert!(matches!(class(code), Error::Setup(_)), "{code}");
        }
        for code in ["25006", "53100", "57P01", "08P01", "40003"] {
            assert!(matches!(class(code), Error::Unavailable(_)), "{code}");
        }
    }
}
