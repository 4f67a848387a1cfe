//! Headless Chromium over WebDriver. Controls are found as a person finds them: by their visible words.
use crate::harness::*;
use base64::{Engine as _, prelude::BASE64_STANDARD};
use std::process::Command;
use tempfile::TempDir;

const FLAGS: [&str; 8] = [
    "--headless",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-dev-shm-usage",
    "--disable-gpu",
    "--hide-scrollbars",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    // The browser ends when this pipe closes, so it cannot outlive its driver.
    "--remote-debugging-pipe",
];

const FIND: &str = "const [words, row] = arguments;
    const scope = document.querySelector(':modal')
        ?? (row ? [...document.querySelectorAll('tr')].find((it) => it.innerText.includes(row)) : document);
    const found = [...scope.querySelectorAll('a, button, label, summary')]
        .find((it) => it.checkVisibility() && it.innerText?.trim() === words);
    return found?.control ?? found ?? null";

pub const TAB: &str = "\u{E004}";
pub const ENTER: &str = "\u{E007}";
pub const ESCAPE: &str = "\u{E00C}";

pub struct Browser {
    client: Client,
    session: String,
    site: Client,
    _driver: Process,
    _profile: TempDir,
}

/// Below those that the kernel hands out. Left to itself, chromedriver takes a free port of IPv6, and exits if a
/// connection has that port of IPv4.
fn port_for_a_driver() -> u16 {
    let mut ports = std::iter::repeat_with(|| rand::random_range(16_000..32_000));
    ports.find(|port| std::net::TcpListener::bind(("127.0.0.1", *port)).is_ok()).unwrap()
}

impl Browser {
    pub async fn start(app: &App, language: &str) -> Self {
        let profile = TempDir::new().unwrap();
        let port = port_for_a_driver();
        let mut driver = Process::spawn(
            Command::new("chromedriver").arg(format!("--port={port}")).env("TMPDIR", profile.path()),
        );
        driver.line_after("started successfully on port ").await;
        let client = Client::new(([127, 0, 0, 1], port).into());
        // Chromium refuses to run as root with its sandbox.
        let as_root = rustix::process::geteuid().is_root().then_some("--no-sandbox");
        let flags: Vec<_> = FLAGS.into_iter().chain(as_root).collect();
        let options = json!({"args": flags, "prefs": {"intl.accept_languages": language}});
        let wanted = json!({"capabilities": {"alwaysMatch": {"goog:chromeOptions": options}}});
        let session = text(&client.post("/session", wanted).await.expect(200)["value"]["sessionId"]);
        let browser = Self { client, session, site: app.api.clone(), _driver: driver, _profile: profile };
        browser.resize(1280, 800).await;
        browser
    }

    /// Opens a console link, and continues.
    pub async fn enter(&self, link: &str) {
        self.command("url", json!({"url": link})).await;
        self.navigating(self.press(ENTER)).await;
    }

    pub async fn sign_in(&self, token: &str) {
        self.open("/console/sign-in").await;
        self.fill("Token", token).await;
        self.go("Sign in").await;
    }

    pub async fn open(&self, path: &str) {
        self.command("url", json!({"url": self.site.url(path)})).await;
    }

    pub async fn reload(&self) {
        self.command("refresh", json!({})).await;
    }

    pub async fn back(&self) {
        self.command("back", json!({})).await;
    }

    pub async fn click(&self, words: &str) {
        self.click_in("", words).await;
    }

    /// Within the table row that holds `row`.
    pub async fn click_in(&self, row: &str, words: &str) {
        self.command(&format!("element/{}/click", self.find(words, row).await), json!({})).await;
    }

    /// Clicks something that leads to another page, and waits for that.
    pub async fn go(&self, words: &str) {
        self.navigating(self.click(words)).await;
    }

    pub async fn navigating(&self, action: impl Future<Output = ()>) {
        self.run("document.body.isOld = true").await;
        action.await;
        let arrived = json!({"script": "return !document.body.isOld && document.readyState === 'complete'", "args": []});
        // A script fails when its page goes away under it, so only a clear yes counts.
        let path = format!("/session/{}/execute/sync", self.session);
        until("the next page", async || {
            self.client.post(&path, arrived.clone()).await.json()["value"] == true
        })
        .await;
    }

    pub async fn fill(&self, label: &str, value: &str) {
        self.command(&format!("element/{}/clear", self.find(label, "").await), json!({})).await;
        self.choose(label, value).await;
    }

    /// Types into a control, which in a `select` picks the option that starts so.
    pub async fn choose(&self, label: &str, value: &str) {
        self.command(&format!("element/{}/value", self.find(label, "").await), json!({"text": value})).await;
    }

    /// Presses keys, wherever the focus is.
    pub async fn press(&self, keys: &str) {
        let strokes =
            keys.chars().flat_map(|key| ["keyDown", "keyUp"].map(|kind| json!({"type": kind, "value": key})));
        let keyboard = json!({"type": "key", "id": "keyboard", "actions": strokes.collect::<Vec<_>>()});
        self.command("actions", json!({"actions": [keyboard]})).await;
    }

    pub async fn offers(&self, words: &str) -> bool {
        !self.command("execute/sync", json!({"script": FIND, "args": [words, ""]})).await.is_null()
    }

    pub async fn text(&self) -> String {
        text(&self.run("return document.body.innerText").await)
    }

    pub async fn html(&self) -> String {
        text(&self.run("return document.documentElement.outerHTML").await)
    }

    pub async fn assert_shows(&self, words: &str) {
        let shown = self.text().await;
        assert!(shown.contains(words), "no {words:?} in:\n{shown}");
    }

    pub async fn clipboard(&self) -> String {
        self.command("permissions", json!({"descriptor": {"name": "clipboard-read"}, "state": "granted"}))
            .await;
        text(&self.run("return navigator.clipboard.readText()").await)
    }

    /// What scripts and the CSP have complained of since the last call.
    pub async fn complaints(&self) -> Vec<Value> {
        let entries = self.command("se/log", json!({"type": "browser"})).await;
        entries.as_array().unwrap().iter().filter(|entry| entry["source"] != "network").cloned().collect()
    }

    pub async fn resize(&self, width: u64, height: u64) {
        let screen = json!({"width": width, "height": height, "deviceScaleFactor": 1, "mobile": false});
        self.devtools("Emulation.setDeviceMetricsOverride", screen).await;
    }

    pub async fn set_colour_scheme(&self, scheme: &str) {
        let features = json!({"features": [{"name": "prefers-color-scheme", "value": scheme}]});
        self.devtools("Emulation.setEmulatedMedia", features).await;
    }

    pub async fn set_time_zone(&self, zone: &str) {
        self.devtools("Emulation.setTimezoneOverride", json!({"timezoneId": zone})).await;
    }

    pub async fn disable_scripts(&self) {
        self.devtools("Emulation.setScriptExecutionDisabled", json!({"value": true})).await;
    }

    /// The whole page, as a PNG.
    pub async fn screenshot(&self) -> Vec<u8> {
        let mut clip = self.devtools("Page.getLayoutMetrics", json!({})).await["cssContentSize"].take();
        clip["scale"] = json!(1);
        let shot = self
            .devtools("Page.captureScreenshot", json!({"clip": clip, "captureBeyondViewport": true}))
            .await;
        BASE64_STANDARD.decode(text(&shot["data"])).unwrap()
    }

    /// Runs a function's body in the page, and awaits what it returns.
    pub async fn run(&self, script: &str) -> Value {
        self.command("execute/sync", json!({"script": script, "args": []})).await
    }

    async fn find(&self, words: &str, row: &str) -> String {
        let found = self.command("execute/sync", json!({"script": FIND, "args": [words, row]})).await;
        match found.as_object().and_then(|element| element.values().next()) {
            Some(id) => text(id),
            None => panic!("no control {words:?} in:\n{}", self.text().await),
        }
    }

    async fn devtools(&self, method: &str, parameters: Value) -> Value {
        self.command("goog/cdp/execute", json!({"cmd": method, "params": parameters})).await
    }

    async fn command(&self, name: &str, body: Value) -> Value {
        self.client.post(&format!("/session/{}/{name}", self.session), body).await.expect(200)["value"].take()
    }
}
