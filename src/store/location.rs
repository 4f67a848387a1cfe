//! Which database to use.
use super::Result;
use super::db::postgres::parameters::Parameters;
use crate::model::credential::Credential;
use std::path::{Path, PathBuf};

#[derive(Clone, Debug)]
pub enum Location {
    Sqlite(PathBuf),
    Postgres { url: Credential, ca_file: Option<PathBuf> },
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

    /// Which database it is, with no password or other parameter.
    pub fn name(&self) -> Result<String> {
        let url = match self {
            Self::Sqlite(path) => {
                return Ok(format!(
                    "sqlite://{}",
                    std::path::absolute(path).as_ref().unwrap_or(path).display()
                ));
            }
            Self::Postgres { url, .. } => url,
        };
        let mut parameters = Parameters::from_url(url.expose())?;
        if let Some(service) = parameters.take("service") {
            return Ok(format!("postgres://?service={service}"));
        }
        parameters.add_environment();
        let [user, host, address, port, database] =
            ["user", "host", "hostaddr", "port", "dbname"].map(|name| parameters.take(name));
        let ports = Vec::from_iter(port.iter().flat_map(|ports| ports.split(',')));
        let hosts = host.or(address).unwrap_or_default();
        let hosts = hosts.split(',').enumerate().map(|(index, host)| {
            let port = ports.get(index).or(ports.first()).filter(|port| port.parse::<u16>().is_ok());
            port.map_or(host.into(), |port| format!("{host}:{port}"))
        });
        let user = user.map(|user| user + "@").unwrap_or_default();
        Ok(format!("postgres://{user}{}/{}", Vec::from_iter(hosts).join(","), database.unwrap_or_default()))
    }
}
