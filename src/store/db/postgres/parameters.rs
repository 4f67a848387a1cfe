//! libpq's connection parameters, gathered from the URL and then from its environment variables.
use crate::store::{Error, Result};
use percent_encoding::percent_decode_str;
use std::collections::BTreeMap;

const VARIABLES: [(&str, &str); 28] = [
    ("application_name", "PGAPPNAME"),
    ("channel_binding", "PGCHANNELBINDING"),
    ("connect_timeout", "PGCONNECT_TIMEOUT"),
    ("dbname", "PGDATABASE"),
    ("gssencmode", "PGGSSENCMODE"),
    ("host", "PGHOST"),
    ("hostaddr", "PGHOSTADDR"),
    ("load_balance_hosts", "PGLOADBALANCEHOSTS"),
    ("options", "PGOPTIONS"),
    ("passfile", "PGPASSFILE"),
    ("password", "PGPASSWORD"),
    ("port", "PGPORT"),
    ("require_auth", "PGREQUIREAUTH"),
    ("requirepeer", "PGREQUIREPEER"),
    ("requiressl", "PGREQUIRESSL"),
    ("ssl_max_protocol_version", "PGSSLMAXPROTOCOLVERSION"),
    ("ssl_min_protocol_version", "PGSSLMINPROTOCOLVERSION"),
    ("sslcert", "PGSSLCERT"),
    ("sslcertmode", "PGSSLCERTMODE"),
    ("sslcrl", "PGSSLCRL"),
    ("sslcrldir", "PGSSLCRLDIR"),
    ("sslkey", "PGSSLKEY"),
    ("sslmode", "PGSSLMODE"),
    ("sslnegotiation", "PGSSLNEGOTIATION"),
    ("sslrootcert", "PGSSLROOTCERT"),
    ("sslsni", "PGSSLSNI"),
    ("target_session_attrs", "PGTARGETSESSIONATTRS"),
    ("user", "PGUSER"),
];

/// Parts of the names of parameters that protect a connection, in libpq and in other drivers.
const SECURITY_WORDS: [&str; 11] =
    ["ssl", "tls", "cert", "crl", "gss", "auth", "binding", "require", "verif", "crypt", "secur"];
const SECURITY_PARAMETERS: [&str; 3] = ["sslmode", "sslrootcert", "channel_binding"];
/// These sound like security, but to ignore them (with this value, if one is given) takes none away.
const HARMLESS: [(&str, Option<&str>); 9] = [
    ("gssdelegation", None),
    ("gssencmode", Some("disable")),
    ("gssencmode", Some("prefer")),
    ("gsslib", None),
    ("sslaccept", Some("accept_invalid_certs")),
    ("sslcompression", None),
    ("sslfactory", Some("org.postgresql.ssl.NonValidatingFactory")),
    ("sslkeylogfile", None),
    ("sslpassword", None),
];

/// Whoever understands a parameter takes it out, and [`Parameters::finish`] judges the rest.
#[derive(Default)]
pub struct Parameters(BTreeMap<String, String>);

impl Parameters {
    /// `postgres://[USER[:PASSWORD]@][HOST[:PORT],…][/DATABASE][?NAME=VALUE&…]`
    pub fn from_url(url: &str) -> Result<Self> {
        let mut parameters = Self::default();
        let (_, rest) = url.split_once("://").ok_or_else(|| malformed("it has no ://"))?;
        let is_in_query = |before: &str| {
            before.split_once('?').is_some_and(|(path, query)| path.contains('/') && query.contains('='))
        };
        let (credentials, rest) =
            rest.split_once('@').filter(|(before, _)| !is_in_query(before)).unwrap_or(("", rest));
        let (user, password) = credentials.split_once(':').unwrap_or((credentials, ""));
        let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
        let (hosts, database) = rest.split_once('/').unwrap_or((rest, ""));
        // The end of such a password would be taken for the name of a database or a parameter, and printed.
        let names = [database, query.split('=').next().unwrap_or_default()];
        if hosts.contains('@') || credentials.contains(':') && names.iter().any(|name| name.contains('@')) {
            return Err(malformed("write an @ in the user, password or database as %40"));
        }
        let hosts = hosts.split(',').map(split_port).collect::<Result<Vec<_>>>()?;
        let (hosts, ports): (Vec<_>, Vec<_>) = hosts.into_iter().unzip();
        let (hosts, ports) = (hosts.join(","), ports.join(","));
        for (name, value) in
            [("user", user), ("password", password), ("host", &hosts), ("port", &ports), ("dbname", database)]
        {
            parameters.set_default(name, &decode(value)?);
        }
        parameters.0.extend(parse_query(query)?);
        Ok(parameters)
    }

    pub fn add_environment(&mut self) {
        for (name, variable) in VARIABLES {
            self.set_default(name, &std::env::var(variable).unwrap_or_default());
        }
    }

    pub fn set_default(&mut self, name: &str, value: &str) {
        if !value.is_empty() {
            self.0.entry(name.into()).or_insert_with(|| value.into());
        }
    }

    /// An empty value counts as none.
    pub fn take(&mut self, name: &str) -> Option<String> {
        self.0.remove(name).filter(|value| !value.is_empty())
    }

    /// The meaning of a parameter that has to be one of a few words.
    pub fn take_choice<T: Copy>(&mut self, name: &str, choices: &[(&str, T)]) -> Result<Option<T>> {
        let Some(value) = self.0.remove(name) else { return Ok(None) };
        let (_, meaning) = choices.iter().find(|(word, _)| *word == value).ok_or_else(|| {
            let words: Vec<_> = choices.iter().map(|(word, _)| *word).collect();
            let variable = VARIABLES.iter().find(|(known, _)| *known == name);
            let or_variable = variable.map_or(String::new(), |(_, variable)| format!(" (or {variable})"));
            malformed(&format!("{name}{or_variable} has to be one of {}", words.join(", ")))
        })?;
        Ok(Some(*meaning))
    }

    /// Gives the names that nobody took, unless to ignore one might leave the connection weaker than was meant.
    pub fn finish(self) -> Result<Vec<String>> {
        match self.0.iter().find(|(name, value)| may_protect(name, value)) {
            Some((name, _)) => Err(Error::Setup(format!(
                "the PostgreSQL parameter {name:?} is unknown or unsupported, and to ignore it could weaken the \
                 connection; check its spelling, or use sslmode, sslrootcert or channel_binding instead"
            ))),
            None => Ok(self.0.into_keys().collect()),
        }
    }
}

/// No message quotes a value: a stray character can put a part of the password anywhere.
pub fn malformed(cause: &str) -> Error {
    Error::Setup(format!("OUTHOOK_DATABASE_URL is malformed: {cause}"))
}

fn split_port(host: &str) -> Result<(&str, &str)> {
    let Some(bracketed) = host.strip_prefix('[') else {
        return Ok(host.split_once(':').unwrap_or((host, "")));
    };
    let split = bracketed.split_once("]:").or_else(|| Some((bracketed.strip_suffix(']')?, "")));
    split.ok_or_else(|| malformed("an IPv6 address has to be written as [ADDRESS] or [ADDRESS]:PORT"))
}

fn decode(text: &str) -> Result<String> {
    Ok(percent_decode_str(text).decode_utf8().map_err(|_| malformed("a % escape is not UTF-8"))?.into())
}

fn parse_query(query: &str) -> Result<BTreeMap<String, String>> {
    let mut found = BTreeMap::new();
    for pair in query.split('&').filter(|pair| !pair.is_empty()) {
        let (name, value) = pair.split_once('=').ok_or_else(|| malformed("a parameter has no ="))?;
        let (name, value) = (decode(name)?, decode(value)?);
        let value = match (&*name, found.get(&name)) {
            ("host" | "hostaddr" | "port", Some(earlier)) => format!("{earlier},{value}"),
            _ => value,
        };
        found.insert(name, value);
    }
    // The spelling of JDBC, node-postgres and asyncpg.
    if let Some(ssl) = found.remove("ssl") {
        let mode = match &*ssl {
            "true" | "1" => "require",
            "false" | "0" => "disable",
            mode => mode,
        };
        found.entry("sslmode".into()).or_insert(mode.into());
    }
    Ok(found)
}

fn may_protect(name: &str, value: &str) -> bool {
    let is_harmless =
        |&(known, only): &(&str, Option<&str>)| known == name && only.is_none_or(|only| only == value);
    let (name, lower_value) = (name.to_lowercase(), value.to_lowercase());
    let is_suspect = SECURITY_WORDS.iter().any(|word| name.contains(word))
        || SECURITY_PARAMETERS.iter().any(|known| strsim::damerau_levenshtein(known, &name) <= 2)
        // A mode under another name, or parameters run together by a wrong separator.
        || ["require", "verify-", "sslmode", "sslrootcert"].iter().any(|word| lower_value.contains(word));
    is_suspect && !value.is_empty() && !HARMLESS.iter().any(is_harmless)
}
