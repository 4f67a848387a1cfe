//! Sending through tinyproxy and microsocks.
use super::oauth2::{client_of, grant};
use super::{delivery_pages, test_send};
use crate::harness::*;
use std::net::SocketAddr;
use std::process::Command;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpSocket};

on_both_engines!(deliveries_wait_unharmed_for_an_http_proxy, deliveries_wait_unharmed_for_a_socks_proxy);

const PASSWORD: &str = "open.sesame";
const SCHEMES: [&str; 2] = ["http", "socks5"];

struct Proxy {
    scheme: &'static str,
    address: SocketAddr,
    process: Process,
}

impl Proxy {
    /// Starts one, and sets the site to use it by name.
    async fn of(site: &mut Site, scheme: &'static str) -> Self {
        let address = SocketAddr::from((own_loopback_address(), 8888));
        site.dns.set("proxy.test", &[&address.ip().to_string()]);
        site.set("PROXY_URL", &format!("{scheme}://outhook:open%2Esesame@proxy.test:8888"));
        Self::start(site, scheme, address, PASSWORD).await
    }

    async fn start(site: &Site, scheme: &'static str, address: SocketAddr, password: &str) -> Self {
        let (ip, port) = (address.ip().to_string(), address.port().to_string());
        let mut process = if scheme == "http" {
            let settings =
                format!("Listen {ip}\nPort {port}\nBasicAuth outhook {password}\nLogLevel Connect\n");
            std::fs::write(site.path("tinyproxy.conf"), settings).unwrap();
            Process::spawn(Command::new("tinyproxy").args(["-d", "-c"]).arg(site.path("tinyproxy.conf")))
        } else {
            Process::spawn(
                Command::new("microsocks").args(["-i", &ip, "-p", &port, "-u", "outhook", "-P", password]),
            )
        };
        process.until_listening(address).await;
        Self { scheme, address, process }
    }

    async fn restart(&mut self, site: &Site, password: &str) {
        self.process.kill();
        *self = Self::start(site, self.scheme, self.address, password).await;
    }

    /// How often its log says that it was asked for this host and port.
    fn tunnels_to(&self, target: impl std::fmt::Display) -> usize {
        let log = self.process.stdout() + &self.process.logs();
        log.matches(&format!("CONNECT {target} ")).count()
            + log.matches(&format!("connected to {target}\n")).count()
    }
}

async fn behind(engine: Engine, scheme: &'static str, settings: &[(&str, &str)]) -> (App, Proxy) {
    let mut site = Site::new(engine).await;
    settings.iter().for_each(|(name, value)| site.set(name, value));
    let proxy = Proxy::of(&mut site, scheme).await;
    (site.start().await, proxy)
}

async fn metric(app: &App, name: &str) -> f64 {
    let metrics = app.api.get("/metrics").await.body;
    metrics.lines().find_map(|line| line.strip_prefix(&format!("outhook_{name} "))?.parse().ok()).unwrap()
}

/// Moves the clock until one more try has been put off.
async fn until_postponed_again(app: &App, step: Duration) {
    let before = metric(app, "attempts_postponed_total").await;
    until("a postponed attempt", async || {
        app.advance(step);
        metric(app, "attempts_postponed_total").await > before
    })
    .await;
}

async fn assert_nobody_is_blamed(app: &App) {
    let sql = app.sql().await;
    let blamed = "outhook.destinations WHERE disabled OR failing_since IS NOT NULL OR standing = 'hanging'";
    assert_eq!(sql.count(blamed).await, 0);
    assert_eq!(sql.count("outhook.attempts WHERE error IS NOT NULL").await, 0);
}

#[tokio::test]
async fn deliveries_chat_tests_and_token_requests_all_go_through_it() {
    for scheme in SCHEMES {
        let (app, proxy) = behind(Engine::Sqlite, scheme, &[("LOG", "debug")]).await;
        let (team, issuer) = (app.team("acme").await, Receiver::start("127.0.0.1").await);
        issuer.answer("/token", grant("token"));
        let hook = team.webhook_with("/hook", client_of(&issuer.url("/token"))).await;
        team.slack("token").await;
        team.discord("token").await;
        assert_eq!(test_send(&app, &hook).await["status"], 200);
        team.publish("ping", json!({})).await;
        team.settled().await;

        assert_eq!(["/hook", "/services", "/api"].map(|path| app.receiver.count(path)), [2, 1, 1]);
        for receiver in [&app.receiver, &issuer] {
            until("a tunnel for each connection", async || {
                proxy.tunnels_to(receiver.address) == receiver.connections()
            })
            .await;
        }
        assert_eq!(app.server.status().await["proxy"], json!({"up": true}));
        assert!(!app.server.logs().contains("sesame"));
    }
}

#[tokio::test]
async fn a_name_that_turns_private_is_still_refused() {
    for scheme in SCHEMES {
        let ((app, proxy), inside) =
            (behind(Engine::Sqlite, scheme, &[]).await, Receiver::start("127.0.0.2").await);
        let hook = app.team("acme").await.webhook_with("", json!({"url": inside.url("/hook")})).await;
        app.dns.set("receiver.test", &["127.0.0.2"]);
        assert_contains(&text(&test_send(&app, &hook).await["error"]), "address guard");
        assert_eq!((inside.connections(), proxy.tunnels_to(inside.address)), (0, 0));
    }
}

#[tokio::test]
async fn a_proxy_that_resolves_gets_names_while_addresses_are_still_checked() {
    for scheme in SCHEMES {
        let settings = [("PROXY_RESOLVES", "true"), ("DENY_NETWORKS", "127.0.0.0/8,::1/128")];
        let ((app, proxy), local) =
            (behind(Engine::Sqlite, scheme, &settings).await, Receiver::start("localhost").await);
        let (team, name) = (app.team("acme").await, format!("localhost:{}", local.address.port()));
        let hook = team.webhook_with("", json!({"url": format!("https://{name}/hook")})).await;
        assert_eq!(test_send(&app, &hook).await["status"], 200);
        until("the name in the proxy's log", async || proxy.tunnels_to(&name) == 1).await;
        app.api
            .patch(&hook.path, json!({"url": format!("https://{}/hook", local.address)}))
            .await
            .expect(422);
    }
}

#[tokio::test]
async fn a_destination_that_the_proxy_cannot_reach_is_at_fault_itself() {
    let closed = TcpSocket::new_v4().unwrap();
    closed.bind(([127, 0, 0, 1], 0).into()).unwrap();
    for scheme in SCHEMES {
        let (app, _proxy) = behind(Engine::Sqlite, scheme, &[]).await;
        app.receiver.answer("/hangs-up", Answer::BytesThenClose(Vec::new()));
        for (name, url, error) in [
            ("refuses", format!("https://{}/", closed.local_addr().unwrap()), "could not connect"),
            ("hangs-up", app.receiver.url("/hangs-up"), "closed before a reply"),
        ] {
            let team = app.team(name).await;
            team.webhook_with("", json!({"url": url})).await;
            let delivery = team.delivery_with(&team.publish("ping", json!({})).await, "attempts", 1).await;
            assert_contains(&text(&delivery["last_error"]), error);
        }
        assert_eq!(
            [metric(&app, "proxy_up").await, metric(&app, "attempts_postponed_total").await],
            [1.0, 0.0]
        );
    }
}

async fn deliveries_wait_unharmed_for_an_http_proxy(engine: Engine) {
    deliveries_wait_unharmed(engine, "http").await;
}

async fn deliveries_wait_unharmed_for_a_socks_proxy(engine: Engine) {
    deliveries_wait_unharmed(engine, "socks5").await;
}

async fn deliveries_wait_unharmed(engine: Engine, scheme: &'static str) {
    let (app, mut proxy) = behind(engine, scheme, &[("DISABLE_AFTER", "1m"), ("RETRY_STEPS", "1s")]).await;
    let team = app.team("acme").await;
    let hook = team.webhook_with("/hook", json!({"retry": "stepped"})).await;
    let mut with_token = client_of(&app.receiver.url("/token"));
    with_token["ordered"] = json!(true);
    team.webhook_with("/ordered", with_token).await;
    app.receiver.answer("/token", Answer::Hang);
    app.receiver.answer("/hook", Answer::Hang);
    for n in 0..3 {
        team.publish_event(json!({"type": "ping", "data": n, "ordering_key": "key"})).await;
    }

    // It dies with requests in flight.
    app.receiver.wait_for("/hook", 3).await;
    app.receiver.first("/token").await;
    proxy.process.kill();
    until("the requests to end", async || app.receiver.hanging("/") == 0).await;
    app.receiver.answer("/token", grant("token"));
    app.receiver.answer("/hook", Answer::status(200));
    let connections = app.receiver.connections();
    for _ in 0..4 {
        until_postponed_again(&app, MINUTE).await;
    }
    assert_contains(&app.server.logs(), "the proxy is down");
    let waiting = team.deliveries(&format!("webhook_id={}", hook.id)).await;
    assert_eq!(Vec::from_iter(waiting.iter().map(|it| &it["waiting_for"])), ["proxy"; 3]);
    assert_contains(&text(&app.server.status().await["proxy"]["error"]), "could not connect");
    assert_eq!(metric(&app, "proxy_up").await, 0.0);
    assert_contains(&text(&test_send(&app, &hook).await["error"]), "proxy is down");

    proxy.restart(&app, "changed").await;
    until_postponed_again(&app, MINUTE).await;
    assert_contains(&text(&app.server.status().await["proxy"]["error"]), "credentials");
    assert_eq!(app.receiver.connections(), connections);

    // A try that the dying proxy cut off would count against its destination if the next proxy were up at once.
    proxy.process.kill();
    until_postponed_again(&app, MINUTE).await;
    proxy.restart(&app, PASSWORD).await;
    app.advance(MINUTE);
    team.settled().await;
    assert_eq!(team.deliveries("status=delivered").await.len(), 6);
    let order: Vec<_> =
        app.receiver.requests("/ordered").iter().map(|request| request.json()["data"].clone()).collect();
    assert_eq!(order, [0, 1, 2]);
    assert_nobody_is_blamed(&app).await;
    assert_eq!(metric(&app, "proxy_up").await, 1.0);
}

#[tokio::test]
async fn a_proxy_that_freezes_is_not_taken_for_a_receiver_that_hangs() {
    for scheme in SCHEMES {
        let (app, mut proxy) = behind(Engine::Sqlite, scheme, &[("CONNECT_TIMEOUT", "300ms")]).await;
        let team = app.team("acme").await;
        team.webhook("/hook").await;
        proxy.process.freeze();
        team.publish("ping", json!({})).await;
        for _ in 0..2 {
            until_postponed_again(&app, MINUTE).await;
        }
        assert_contains(&text(&app.server.status().await["proxy"]["error"]), "does not answer");
        assert_nobody_is_blamed(&app).await;
    }
}

#[tokio::test]
async fn a_bad_proxy_setting_stops_start_up_and_shows_no_password() {
    let site = Site::new(Engine::Sqlite).await.with("PROXY_RESOLVES", "true");
    assert_contains(&site.run(&["serve"]).await.failure(), "set OUTHOOK_PROXY_URL");
    let site = site.with("PROXY_URL_FILE", "proxy");
    for url in
        ["https://a:sesame@proxy.test", "socks5h://a:sesame@proxy.test", "http://a:1/sesame@proxy.test"]
    {
        std::fs::write(site.path("proxy"), url).unwrap();
        let error = site.run(&["serve"]).await.failure();
        assert!(error.contains("OUTHOOK_PROXY_URL: write") && !error.contains("sesame"), "{error}");
    }
}

#[tokio::test]
async fn a_proxys_own_429_uses_up_no_attempt() {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(async move {
        while let Ok((mut socket, _)) = listener.accept().await {
            if socket.read(&mut [0; 1024]).await.is_ok() {
                socket.write_all(b"HTTP/1.1 429 Too Many Requests\r\n\r\n").await.ok();
            }
        }
    });
    let app = Site::new(Engine::Sqlite).await.with("PROXY_URL", &url).start().await;
    let team = app.team("acme").await;
    let hook = team.webhook("/hook").await;
    assert_eq!(test_send(&app, &hook).await["error_code"], "proxy_down");
    let event = team.publish("ping", json!({})).await;
    until_postponed_again(&app, MINUTE).await;
    let delivery = team.delivery_with(&event, "waiting_for", "proxy").await;
    assert_nobody_is_blamed(&app).await;
    assert_contains(&text(&app.server.status().await["proxy"]["error"]), "429");
    let pages = delivery_pages(&app, &team, &delivery).await;
    assert!(pages.contains("down or overloaded") && pages.contains("프록시의 중단"));
}
