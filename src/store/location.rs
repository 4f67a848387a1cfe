//! Which database to use.
use secrecy::SecretString;
use std::path::{Path, PathBuf};

#[derive(Clone, Debug)]
pub enum Location {
    Sqlite(PathBuf),
    Postgres { url: SecretString, ca_file: Option<PathBuf> },
}

impl Location {
    /// None unless `url` is `sqlite://PATH` or `postgres://…`.
    pub fn parse(url: &str, ca_file: Option<&Path>) -> Option<Self> {
        match url.split_once(':')? {
            ("sqlite", rest) => {
                let path = rest.strip_prefix("//").unwrap_or(rest);
                let is_file = !path.is_empty() && path != ":memory:" && !path.contains('?');
                is_file.then(|| Self::Sqlite(path.into()))
            }
            ("postgres" | "postgresql", _) => {
                Some(Self::Postgres { url: url.into(), ca_file: ca_file.map(Path::to_owned) })
            }
            _ => None,
        }
    }
}

/// The file that keeps `database` company, such as `outhook.db.key`.
pub(super) fn beside(database: &Path, extension: &str) -> PathBuf {
    database.with_added_extension(extension)
}
