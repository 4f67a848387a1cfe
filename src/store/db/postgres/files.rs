//! libpq's password file and service file.
use super::parameters::Parameters;
use crate::store::{Error, Result};
use std::path::PathBuf;

/// One of libpq's default files, if it is there.
pub fn in_home(name: &str) -> Option<PathBuf> {
    Some(std::env::home_dir()?.join(name)).filter(|file| file.exists())
}

/// Adds the section that `service` names, from a file of `[NAME]` and `PARAMETER=VALUE` lines.
pub fn add_service(parameters: &mut Parameters) -> Result<()> {
    let mut take = |name, variable| {
        parameters.take(name).or_else(|| std::env::var(variable).ok().filter(|value| !value.is_empty()))
    };
    let (service, file) = (take("service", "PGSERVICE"), take("servicefile", "PGSERVICEFILE"));
    let Some(service) = service else { return Ok(()) };
    let missing = |cause: String| {
        Error::Setup(format!("cannot find the PostgreSQL service {service:?}: {cause}; check PGSERVICEFILE"))
    };
    let file = file.map(PathBuf::from).or_else(|| in_home(".pg_service.conf"));
    let file = file.ok_or_else(|| missing("there is no ~/.pg_service.conf".into()))?;
    let text =
        std::fs::read_to_string(&file).map_err(|error| missing(format!("{}: {error}", file.display())))?;
    let mut lines = text.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with('#'));
    let heading = format!("[{service}]");
    lines.find(|line| *line == heading).ok_or_else(|| missing(format!("it is not in {}", file.display())))?;
    for line in lines.take_while(|line| !line.starts_with('[')) {
        let (name, value) =
            line.split_once('=').ok_or_else(|| missing("one of its lines has no =".into()))?;
        parameters.set_default(name.trim(), value.trim());
    }
    Ok(())
}

/// Lines of `HOST:PORT:DATABASE:USER:PASSWORD`, where `*` matches anything.
pub struct PasswordFile(Vec<Vec<String>>);

impl PasswordFile {
    /// As with libpq, one that cannot be read holds no password.
    pub fn read(parameters: &mut Parameters) -> Self {
        let file = parameters.take("passfile").map(PathBuf::from).or_else(|| in_home(".pgpass"));
        let text = file.and_then(|file| std::fs::read_to_string(file).ok()).unwrap_or_default();
        Self(text.lines().filter(|line| !line.starts_with('#')).map(fields).collect())
    }

    /// Takes the host, port, database and user.
    pub fn find(&self, wanted: [&str; 4]) -> Option<String> {
        self.0.iter().find_map(|fields| {
            let fits = fields.iter().zip(wanted).all(|(field, wanted)| field == "*" || field == wanted);
            fields.get(wanted.len()).filter(|_| fits).cloned()
        })
    }
}

fn fields(line: &str) -> Vec<String> {
    let (mut fields, mut field, mut characters) = (Vec::new(), String::new(), line.chars());
    while let Some(character) = characters.next() {
        match character {
            ':' => fields.push(std::mem::take(&mut field)),
            '\\' => field.push(characters.next().unwrap_or(character)),
            _ => field.push(character),
        }
    }
    fields.push(field);
    fields
}
