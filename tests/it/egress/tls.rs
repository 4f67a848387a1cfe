//! Mutual TLS and private authorities, against nginx and OpenSSL.
use super::{everything_shown, refusal, test_send};
use crate::harness::certificates::Identity;
use crate::harness::*;
use std::net::SocketAddr;
use std::process::Command;

on_both_engines!(nginx_gets_the_client_certificate_that_it_demands);

/// Its own certificate is from the authority that the whole site trusts, and its clients' are from another.
struct Bank {
    app: App,
    clients: Identity,
    address: SocketAddr,
}

impl Bank {
    async fn new(engine: Engine) -> Self {
        let app =
            Site::new(engine).await.with("ALLOW_NETWORKS", "127.0.0.0/8").with("LOG", "debug").start().await;
        let (clients, address) =
            (Identity::authority("Clients", None), SocketAddr::from((own_loopback_address(), 8443)));
        app.dns.set("bank.test", &[&address.ip().to_string()]);
        let (certificate, key) = certificates::issue(&["bank.test"]);
        for (name, pem) in [
            ("bank.crt", certificate.pem()),
            ("bank.key", key.serialize_pem()),
            ("clients.crt", clients.pem()),
            ("clients.key", clients.key_pem()),
        ] {
            std::fs::write(app.path(name), pem).unwrap();
        }
        Self { app, clients, address }
    }

    /// It answers with the client's name, the connection's number, and `r` for a resumed session.
    async fn nginx(&self, verify_client: &str, protocol: &str) -> Process {
        let server = format!(
            "ssl_protocols {protocol}; ssl_certificate bank.crt; ssl_certificate_key bank.key;
             ssl_verify_client {verify_client}; ssl_client_certificate clients.crt;
             location / {{ return 200 '$ssl_client_s_dn|$connection|$ssl_session_reused'; }}
             location /once {{ keepalive_timeout 0; return 200 '$ssl_client_s_dn|$connection|$ssl_session_reused'; }}"
        );
        self.app.nginx(self.address, &server).await
    }

    async fn serve(&self, command: &mut Command) -> Process {
        let mut process = Process::spawn(command.current_dir(self.app.path("")));
        process.until_listening(self.address).await;
        process
    }

    /// Runs `openssl` in the site's folder, and gives what it prints.
    async fn openssl(&self, line: &str) -> String {
        Process::run(Command::new("openssl").args(line.split(' ')).current_dir(self.app.path("")))
            .await
            .success()
    }

    fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.app.path(name)).unwrap()
    }

    fn client(&self, name: &str) -> Value {
        pem(&Identity::new(name, Some(&self.clients), |_| {}))
    }

    async fn hook(&self, team: &Team, path: &str, tls: Value) -> Hook {
        team.webhook_with("", json!({"url": format!("https://bank.test:8443{path}"), "tls": tls})).await
    }

    async fn sees(&self, hook: &Hook) -> [String; 3] {
        let attempt = test_send(&self.app, hook).await;
        assert_eq!(attempt["status"], 200, "{attempt}");
        text(&attempt["response"]).split('|').map(String::from).collect::<Vec<_>>().try_into().unwrap()
    }
}

fn pem(identity: &Identity) -> Value {
    json!({"client_certificate": identity.pem(), "client_key": identity.key_pem()})
}

async fn nginx_gets_the_client_certificate_that_it_demands(engine: Engine) {
    let bank = Bank::new(engine).await;
    let (app, team, _nginx) = (&bank.app, bank.app.team("acme").await, bank.nginx("on", "TLSv1.3").await);
    let hook = bank.hook(&team, "/", Value::Null).await;
    assert_contains(&text(&test_send(app, &hook).await["response"]), "No required SSL certificate");

    // As the usual recipe makes it, and as Windows saves it.
    bank.openssl("req -newkey rsa:2048 -noenc -keyout a.key -subj /CN=Acme -out a.csr").await;
    let certificate = bank.openssl("x509 -req -in a.csr -CA clients.crt -CAkey clients.key -days 2").await;
    let key = bank.openssl("rsa -in a.key -traditional").await;
    let [certificate, key] = [certificate, key].map(|pem| format!("\u{feff}{}", pem.replace('\n', "\r\n")));
    let change = json!({"tls": {"client_certificate": certificate, "client_key": key}});
    let shown = &app.api.patch(&hook.path, change).await.expect(200)["tls"];
    let expires_at = time(&shown["client_certificate"]["expires_at"]);
    assert_eq!(
        *shown,
        json!({"client_certificate": {"subject": "CN=Acme", "expires_at": expires_at.to_string()}})
    );
    assert!((app.now() + DAY..=app.now() + 2 * DAY).contains(&expires_at));

    let delivery = team.delivery_with(&team.publish("ping", json!({})).await, "status", "delivered").await;
    assert_contains(&text(&team.attempts(&delivery).await[0]["response"]), "CN=Acme|");
    let (line, all) = (key.lines().nth(3).unwrap(), everything_shown(app, &team).await);
    assert!(!all.contains(line) && !all.contains(&hex::encode(line)));

    app.advance(3 * DAY);
    assert_contains(&text(&test_send(app, &hook).await["error"]), "the client certificate expired at");
    app.api.patch(&hook.path, json!({"name": "Can still be edited"})).await.expect(200);
}

#[tokio::test]
async fn no_connection_or_session_passes_between_certificates_or_teams() {
    for protocol in ["TLSv1.2", "TLSv1.3"] {
        let bank = Bank::new(Engine::Sqlite).await;
        let (_nginx, first, second) =
            (bank.nginx("optional", protocol).await, bank.client("A"), bank.client("B"));
        let (ours, theirs) = (bank.app.team("ours").await, bank.app.team("theirs").await);
        let (mut hooks, mut connections) = (Vec::new(), Vec::new());
        for (team, tls, name) in [
            (&ours, &first, "CN=A"),
            (&theirs, &Value::Null, ""),
            (&theirs, &first, "CN=A"),
            (&ours, &second, "CN=B"),
        ] {
            let hook = bank.hook(team, "/", tls.clone()).await;
            let [client, connection, session] = bank.sees(&hook).await;
            assert!(
                client == name && session == "." && !connections.contains(&connection),
                "{client} {session}"
            );
            connections.push(connection);
            hooks.push(hook);
        }
        assert_eq!(bank.sees(&hooks[0]).await[1], connections[0], "its own connection is kept alive");
        bank.app.api.patch(&hooks[0].path, json!({"tls": bank.client("C")})).await.expect(200);
        assert_eq!(bank.sees(&hooks[0]).await[0], "CN=C");

        // Sessions are resumed where there is no `tls`, so nginx would have shown it above.
        let plain = bank.hook(&theirs, "/once", Value::Null).await;
        bank.sees(&plain).await;
        let [client, _, session] = bank.sees(&plain).await;
        assert_eq!([client, session], ["", "r"]);
    }
}

#[tokio::test]
async fn a_self_signed_receiver_is_trusted_by_the_destination_that_names_it_alone() {
    let bank = Bank::new(Engine::Sqlite).await;
    bank.openssl("req -x509 -newkey rsa:2048 -noenc -keyout bank.key -subj /CN=bank.test -out bank.crt")
        .await;
    let (app, team, _nginx) = (&bank.app, bank.app.team("acme").await, bank.nginx("off", "TLSv1.3").await);
    let ca = json!({"ca": bank.clients.pem() + &bank.read("bank.crt")});
    let trusting = bank.hook(&team, "/", ca.clone()).await;
    assert_eq!(trusting.created["tls"]["ca"][1]["subject"], "CN=bank.test");
    bank.sees(&trusting).await;

    app.dns.set("impostor.test", &[&bank.address.ip().to_string()]);
    for hook in [
        bank.hook(&team, "/", Value::Null).await,
        bank.hook(&team, "/", json!({"ca": Identity::authority("bank.test", None).pem()})).await,
        team.webhook_with("", json!({"url": "https://impostor.test:8443/", "tls": ca})).await,
    ] {
        assert_contains(&text(&test_send(app, &hook).await["error"]), "invalid peer certificate");
    }
    // The usual roots still count, as a token endpoint may need them.
    assert_eq!(test_send(app, &team.webhook_with("/public", json!({"tls": ca})).await).await["status"], 200);
}

#[tokio::test]
async fn a_receiver_that_refuses_the_certificate_in_the_handshake_is_understood() {
    let bank = Bank::new(Engine::Sqlite).await;
    let flags = "-www -cert bank.crt -key bank.key -CAfile clients.crt -Verify 1 -verify_return_error";
    let mut command = Command::new("openssl");
    let _server = bank
        .serve(command.args(["s_server", "-accept", &bank.address.to_string()]).args(flags.split(' ')))
        .await;
    let team = bank.app.team("acme").await;
    for tls in [Value::Null, pem(&Identity::new("Stranger", None, |_| {}))] {
        let attempt = test_send(&bank.app, &bank.hook(&team, "/", tls).await).await;
        assert_contains(&text(&attempt["error"]), "demands a client certificate");
    }
}

#[tokio::test]
async fn each_fault_in_the_pem_has_its_own_message() {
    let bank = Bank::new(Engine::Sqlite).await;
    let (team, good) = (bank.app.team("acme").await, Identity::new("Good", None, |_| {}));
    let old = Identity::new("Old", None, |params| params.not_after = rcgen::date_time_ymd(2020, 1, 2));
    let with_key = |key: &str| json!({"client_certificate": good.pem(), "client_key": key});
    for (tls, field, cause) in [
        (
            json!({"client_certificate": good.pem()[..200], "client_key": good.key_pem()}),
            "client_certificate",
            "not a certificate in PEM",
        ),
        (json!({"ca": good.key_pem()}), "ca", "not a certificate in PEM"),
        (with_key(&good.pem()), "client_key", "not a private key in PEM"),
        (with_key(&old.key_pem()), "client_key", "does not match"),
        (
            with_key(&bank.openssl("pkey -in bank.key -aes128 -passout pass:word").await),
            "client_key",
            "passphrase",
        ),
        (with_key(&bank.openssl("genrsa 1024").await), "client_key", "2,048 to 4,096 bits"),
        (pem(&old), "client_certificate", "expired at 2020-01-02"),
        (json!({"ca": old.pem()}), "ca", "expired at 2020-01-02"),
        (json!({"ca": good.pem().repeat(11)}), "ca", "at most 10"),
        (json!({"ca": good.pem().repeat(100)}), "ca", "at most 16 KiB"),
        (json!({"client_certificate": good.pem()}), "client_key", "give client_key"),
        (json!({}), "client_certificate", "or ca"),
    ] {
        let (at_fault, message) = refusal(&bank.app, &team, json!({"tls": tls})).await;
        assert_eq!(at_fault, format!("tls.{field}"), "{message}");
        assert_contains(&message, cause);
    }
    let pulled = json!({"kind": "pull", "url": null, "tls": pem(&good)});
    assert_eq!(refusal(&bank.app, &team, pulled).await.0, "tls");
}

#[tokio::test]
async fn a_receiver_that_renegotiates_for_the_certificate_is_understood() {
    let app = Site::new(Engine::Sqlite).await.with("REQUEST_TIMEOUT", "5s").start().await;
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/it/egress/renegotiating.mjs");
    let mut server = Process::spawn(Command::new("node").arg(script).args(app.receiver_certificate()));
    let (port, team) = (server.line_after("Listening on port ").await, app.team("acme").await);
    let tls = pem(&Identity::new("Acme", None, |_| {}));
    for (path, code, words) in
        [("late", "renegotiation", "first handshake"), ("closes", "closed", "before a reply")]
    {
        let fields = json!({"url": format!("https://receiver.test:{port}/{path}"), "tls": tls});
        let attempt = test_send(&app, &team.webhook_with("", fields).await).await;
        assert_eq!(attempt["error_code"], code, "{attempt}");
        assert_contains(&text(&attempt["error"]), words);
    }
}
