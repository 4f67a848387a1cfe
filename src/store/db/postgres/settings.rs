//! What the connection parameters mean.
use super::errors::describe;
use super::files::{PasswordFile, add_service};
use super::parameters::{Parameters, malformed};
use super::tls::Tls;
use crate::store::Result;
use std::net::IpAddr;
use std::path::Path;
use std::time::Duration;
use tokio_postgres::Config;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(3);
const PORT: u16 = 5432;
/// Where distributions put the server's socket, and where PostgreSQL itself does.
const SOCKET_FOLDERS: [&str; 2] = ["/var/run/postgresql", "/tmp"];
const READ_BY_THE_DRIVER: [&str; 11] = [
    "application_name",
    "channel_binding",
    "dbname",
    "keepalives",
    "keepalives_idle",
    "keepalives_interval",
    "keepalives_retries",
    "options",
    "sslnegotiation",
    "tcp_user_timeout",
    "user",
];

pub struct Settings {
    /// Never empty.
    pub hosts: Vec<Host>,
    /// What all hosts share.
    pub driver: Config,
    pub tls: Tls,
    /// For each host.
    pub connect_timeout: Duration,
    pub shuffles_hosts: bool,
    /// Not even reads go to a read-only server.
    pub must_be_writable: bool,
}

pub struct Host {
    /// A name, an address, or the folder of a Unix socket.
    pub name: String,
    /// Saves looking the name up.
    pub address: Option<IpAddr>,
    pub port: u16,
    pub password: Option<String>,
}

impl Settings {
    pub fn new(url: &str, ca_file: Option<&Path>) -> Result<Self> {
        let mut parameters = Parameters::from_url(url)?;
        add_service(&mut parameters)?;
        parameters.add_environment();
        let driver = driver(&mut parameters)?;
        let balancing = [("disable", false), ("random", true)];
        // Outhook has to write, so it looks for a primary whatever the application's URL prefers.
        let targets = ["any", "read-write", "primary", "read-only", "standby", "prefer-standby"]
            .map(|target| (target, matches!(target, "read-write" | "primary")));
        let settings = Self {
            hosts: hosts(&mut parameters, &driver)?,
            tls: Tls::new(&mut parameters, driver.get_ssl_negotiation(), ca_file)?,
            connect_timeout: connect_timeout(&mut parameters)?,
            shuffles_hosts: parameters.take_choice("load_balance_hosts", &balancing)?.unwrap_or(false),
            must_be_writable: parameters.take_choice("target_session_attrs", &targets)?.unwrap_or(false),
            driver,
        };
        let ignored = parameters.finish()?;
        if !ignored.is_empty() {
            tracing::warn!(?ignored, "OUTHOOK_DATABASE_URL has parameters that mean nothing to Outhook");
        }
        Ok(settings)
    }
}

fn driver(parameters: &mut Parameters) -> Result<Config> {
    let fallback = parameters.take("fallback_application_name");
    parameters.set_default("application_name", fallback.as_deref().unwrap_or("outhook"));
    let probes = parameters.take("keepalives_count");
    parameters.set_default("keepalives_retries", &probes.unwrap_or_default());
    let pairs = READ_BY_THE_DRIVER.into_iter().filter_map(|name| {
        Some(format!("{name}='{}' ", parameters.take(name)?.replace('\\', r"\\").replace('\'', r"\'")))
    });
    pairs.collect::<String>().parse().map_err(|error| malformed(&describe(&error)))
}

fn connect_timeout(parameters: &mut Parameters) -> Result<Duration> {
    let seconds = parameters.take("connect_timeout").map_or(Ok(0), |seconds| seconds.parse::<i32>());
    match seconds.map_err(|_| malformed("connect_timeout is not a number of seconds"))? {
        // libpq would wait for ever.
        ..=0 => Ok(CONNECT_TIMEOUT),
        seconds => Ok(Duration::from_secs(seconds.unsigned_abs().into())),
    }
}

fn hosts(parameters: &mut Parameters, driver: &Config) -> Result<Vec<Host>> {
    let (password, password_file) = (parameters.take("password"), PasswordFile::read(parameters));
    let login = std::env::var("USER").unwrap_or_default();
    let user = driver.get_user().unwrap_or(&login);
    let database = driver.get_dbname().unwrap_or(user);
    let [names, addresses, ports] = ["host", "hostaddr", "port"].map(|name| {
        parameters.take(name).map_or(Vec::new(), |list| list.split(',').map(String::from).collect())
    });
    let count = names.len().max(addresses.len()).max(1);
    let fits = |list: &[String]| list.is_empty() || list.len() == count;
    if !(fits(&names) && fits(&addresses) && (fits(&ports) || ports.len() == 1)) {
        return Err(malformed("host, hostaddr and port have to list as many items each"));
    }
    let host = |index: usize| {
        let item =
            |list: &[String]| list.get(index).or(list.first()).filter(|item| !item.is_empty()).cloned();
        let port = item(&ports).map_or(Ok(PORT), |port| port.parse());
        let port = port.map_err(|_| malformed("a port is not a number from 0 to 65535"))?;
        let address = item(&addresses).map(|address| address.parse()).transpose();
        let name = item(&names).or(item(&addresses));
        let entry = [name.as_deref().unwrap_or("localhost"), &port.to_string(), database, user];
        Ok(Host {
            password: password.clone().or_else(|| password_file.find(entry)),
            name: name.unwrap_or_else(|| socket_folder(port).into()),
            address: address.map_err(|_| malformed("hostaddr is not an IP address"))?,
            port,
        })
    };
    (0..count).map(host).collect()
}

fn socket_folder(port: u16) -> &'static str {
    let has_socket = |folder: &&str| Path::new(folder).join(format!(".s.PGSQL.{port}")).exists();
    SOCKET_FOLDERS.into_iter().find(has_socket).unwrap_or(SOCKET_FOLDERS[0])
}
