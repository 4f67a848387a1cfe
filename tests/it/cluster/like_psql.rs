//! Outhook connects where `psql` does with the same URL and environment, and is refused where it is.
use crate::harness::certificates::Identity;
use crate::harness::*;
use rcgen::SanType;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

const TLS_ONLY: (&str, &str) = ("pg_hba.conf", "hostssl all all 127.0.0.0/8 trust");
const TLS_ON: (&str, &str) = ("postgresql.auto.conf", "ssl = on");
const CONNECTS: bool = true;
const REFUSED: bool = false;

struct Clients {
    cluster: Cluster,
    site: Site,
    root: Identity,
}

impl Clients {
    async fn new() -> Self {
        let cluster = Cluster::start().await;
        let site = Site::on(&cluster.url).await.without("CA_FILE");
        let clients = Self { cluster, site, root: Identity::authority("Root", None) };
        clients.write("root.crt", &clients.root.pem());
        clients.write("other.crt", &Identity::authority("Root", None).pem());
        clients
    }

    /// In the folder that is both clients' home and working folder.
    fn write(&self, name: &str, content: &str) {
        let file = self.site.path(name);
        std::fs::create_dir_all(file.parent().unwrap()).unwrap();
        std::fs::write(&file, content).unwrap();
        std::fs::set_permissions(file, PermissionsExt::from_mode(0o600)).unwrap();
    }

    /// `chain` starts with the server's own certificate. `files` replace those that demand TLS.
    async fn serve(&mut self, chain: &[&Identity], files: &[(&str, &str)]) {
        let (chain, key): (String, _) = (chain.iter().map(|link| link.pem()).collect(), chain[0].key_pem());
        let usual = [TLS_ON, TLS_ONLY, ("server.crt", &chain), ("server.key", &key)];
        self.cluster.restart_with(&[&usual[..], files].concat()).await;
    }

    /// The server goes by the name `db.shop.test`.
    async fn expect(&self, query: &str, connects: bool) {
        let address = self.cluster.address();
        let (address, port) = address.split_once(':').unwrap();
        let url = format!("postgres://postgres@db.shop.test:{port}/postgres?hostaddr={address}&{query}");
        self.expect_with(&url, &[], connects).await;
    }

    async fn expect_with(&self, url: &str, variables: &[(&str, &str)], connects: bool) {
        let mut psql = Command::new("psql");
        psql.args([url, "--no-password", "--command", "SELECT 1"]).current_dir(self.site.path(""));
        psql.env_clear().env("PATH", std::env::var("PATH").unwrap());
        let mut outhook = self.site.command(&["migrate"]);
        outhook.env("OUTHOOK_DATABASE_URL", url);
        for mut client in [psql, outhook] {
            let output = Process::run(client.env("HOME", self.site.path("")).envs(variables.to_vec())).await;
            let name = client.get_program();
            assert_eq!(output.code == Some(0), connects, "{name:?} {url} {variables:?}: {}", output.stderr);
        }
    }
}

#[tokio::test]
async fn version_1_certificates() {
    let mut clients = Clients::new().await;
    let server = Identity::new("db.shop.test", Some(&clients.root), |_| {}).in_version_1(&clients.root);
    clients.serve(&[&server], &[]).await;
    for mode in ["prefer", "require", "allow"] {
        clients.expect(&format!("sslmode={mode}"), CONNECTS).await;
    }
    clients.expect("sslmode=require&ssl_max_protocol_version=TLSv1.2", CONNECTS).await;
    clients.expect("sslmode=disable", REFUSED).await;
    clients.expect("sslmode=verify-full", REFUSED).await;
    clients.expect("sslmode=verify-full&sslrootcert=root.crt", CONNECTS).await;
    clients.expect("sslmode=require&sslrootcert=other.crt", REFUSED).await;

    let intermediate = Identity::authority("Intermediate", Some(&clients.root));
    let no_authority = Identity::new("A server", Some(&clients.root), |_| {});
    for (issuer, connects) in [(intermediate, CONNECTS), (no_authority, REFUSED)] {
        let server = Identity::new("db.shop.test", Some(&issuer), |_| {}).in_version_1(&issuer);
        clients.serve(&[&server, &issuer], &[]).await;
        clients.expect("sslmode=verify-full&sslrootcert=root.crt", connects).await;
    }

    let expired = Identity::new("db.shop.test", Some(&clients.root), |params| {
        params.not_after = rcgen::date_time_ymd(2001, 1, 1);
    });
    clients.serve(&[&expired.in_version_1(&clients.root)], &[]).await;
    clients.expect("sslmode=verify-ca&sslrootcert=root.crt", REFUSED).await;
}

#[tokio::test]
async fn names_in_certificates() {
    let mut clients = Clients::new().await;
    for (common_name, alternative, names_the_host) in [
        ("project:instance", None, false),
        ("DB.shop.test", None, true),
        ("*.shop.test", None, true),
        ("*.test", None, false),
        ("db.shop.test", Some("other.shop.test"), false),
        ("other", Some("db.shop.test"), true),
    ] {
        let server = Identity::new(common_name, Some(&clients.root), |params| {
            params
                .subject_alt_names
                .extend(alternative.map(|name| SanType::DnsName(name.try_into().unwrap())));
        });
        clients.serve(&[&server], &[]).await;
        clients.expect("sslmode=verify-ca&sslrootcert=root.crt", CONNECTS).await;
        clients.expect("sslmode=verify-full&sslrootcert=root.crt", names_the_host).await;
    }
    clients.expect("sslmode=verify-ca&sslrootcert=other.crt", REFUSED).await;
    clients.expect("sslmode=verify-full&sslrootcert=system", REFUSED).await;
}

#[tokio::test]
async fn a_server_that_is_its_own_authority() {
    let mut clients = Clients::new().await;
    let server = Identity::authority("db.shop.test", None);
    clients.serve(&[&server], &[]).await;
    clients.write("server.crt", &server.pem());
    clients.expect("sslmode=verify-full&sslrootcert=server.crt", CONNECTS).await;
    clients.write("namesake.crt", &Identity::authority("db.shop.test", None).pem());
    clients.expect("sslmode=verify-full&sslrootcert=namesake.crt", REFUSED).await;
}

#[tokio::test]
async fn client_certificates() {
    let mut clients = Clients::new().await;
    let (server, root) = (Identity::new("db.shop.test", Some(&clients.root), |_| {}), clients.root.pem());
    let settings = ("postgresql.auto.conf", "ssl = on\nssl_ca_file = 'root.crt'");
    let rules = ("pg_hba.conf", "hostssl all all 127.0.0.0/8 cert");
    clients.serve(&[&server], &[settings, rules, ("root.crt", &root)]).await;
    clients.expect("sslmode=require", REFUSED).await;
    let client = || Identity::new("postgres", Some(&clients.root), |_| {});
    for client in [client(), client().in_version_1(&clients.root)] {
        clients.write("client.crt", &client.pem());
        clients.write("client.key", &client.key_pem());
        clients.expect("sslmode=require&sslcert=client.crt&sslkey=client.key", CONNECTS).await;
    }
    let variables = [("PGSSLCERT", "client.crt"), ("PGSSLKEY", "client.key"), ("PGSSLMODE", "require")];
    clients.expect_with(&clients.cluster.url, &variables, CONNECTS).await;
}

#[tokio::test]
async fn prefer_falls_back_to_no_tls() {
    let mut clients = Clients::new().await;
    let server = Identity::new("db.shop.test", Some(&clients.root), |_| {});
    clients.serve(&[&server], &[("pg_hba.conf", "hostnossl all all 127.0.0.0/8 trust")]).await;
    clients.expect("sslmode=prefer", CONNECTS).await;
    clients.expect("sslmode=prefer&sslrootcert=other.crt", CONNECTS).await;
    clients.expect("sslmode=require", REFUSED).await;
    clients.expect_with(&clients.cluster.url, &[("PGSSLMODE", "require")], REFUSED).await;
}

#[tokio::test]
async fn passwords_hosts_and_variables() {
    let mut clients = Clients::new().await;
    let password = r"p@:/?&'\ +é";
    let escaped = "p%40%3A%2F%3F%26'%5C%20+%C3%A9";
    clients.site.sql().await.execute(&format!("ALTER ROLE postgres PASSWORD $${password}$$")).await;
    let server = Identity::new("db.shop.test", Some(&clients.root), |_| {}).in_version_1(&clients.root);
    let rules = "local all all trust\nhost all all 127.0.0.0/8 scram-sha-256";
    clients.serve(&[&server], &[("pg_hba.conf", rules)]).await;
    let (url, address) = (&clients.cluster.url, clients.cluster.address());
    let (host, port) = address.split_once(':').unwrap();

    clients.expect_with(url, &[], REFUSED).await;
    clients.expect_with(url, &[("PGPASSWORD", password)], CONNECTS).await;
    let with_password = url.replace('@', &format!(":{escaped}@"));
    clients.expect_with(&with_password, &[("PGPASSWORD", "wrong"), ("PGUSER", "nobody")], CONNECTS).await;
    clients.expect(&format!("password={escaped}&channel_binding=require"), CONNECTS).await;
    let tuning = "keepalives_count=3&gssencmode=disable&client_encoding=utf8&options=-c%20work_mem%3D8MB";
    clients.expect(&format!("password={escaped}&{tuning}"), CONNECTS).await;
    let variables = [("PGHOST", host), ("PGPORT", port), ("PGUSER", "postgres"), ("PGPASSWORD", password)];
    clients.expect_with("postgres://", &variables, CONNECTS).await;

    let line = format!("{host}:{port}:*:postgres:{}", password.replace('\\', r"\\").replace(':', r"\:"));
    clients.write("passwords", &format!("# a comment\nelsewhere:*:*:*:wrong\n{line}\n"));
    clients.expect_with(url, &[("PGPASSFILE", "passwords")], CONNECTS).await;
    let service =
        format!("[shop]\nhost={host}\nport={port}\nuser=postgres\npassfile=passwords\n[other]\nsslmode=no");
    clients.write("services", &service);
    clients.expect_with("postgres://?service=shop", &[("PGSERVICEFILE", "services")], CONNECTS).await;
    clients.expect_with("postgres://?service=none", &[("PGSERVICEFILE", "services")], REFUSED).await;

    let folder = clients.cluster.socket_folder();
    let by_query = format!("postgres://postgres@/postgres?host={folder}&port={port}&sslmode=require");
    clients.expect_with(&by_query, &[], CONNECTS).await;
    let by_host = format!("postgres://postgres@{}:{port}", folder.replace('/', "%2F"));
    clients.expect_with(&by_host, &[], CONNECTS).await;
}
