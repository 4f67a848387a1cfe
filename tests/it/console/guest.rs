//! A visitor without a browser, who can post what no page offers.
use crate::harness::*;
use std::collections::BTreeMap;

/// A copy is another tab, whose cookies no longer follow the first's.
#[derive(Clone)]
pub struct Guest {
    pub client: Client,
    /// Of the last page that had a form.
    pub csrf: String,
    /// None while they are blocked.
    cookies: Option<BTreeMap<String, String>>,
    /// What a frame's script keeps in their place.
    mark: Option<String>,
    /// Of the last page that had a form, if that was in a frame with no cookie.
    frame_secret: Option<String>,
}

impl Guest {
    pub fn new(app: &App) -> Self {
        let client = app.api.anonymous().with_content_type("application/x-www-form-urlencoded");
        Self { client, csrf: String::new(), cookies: Some(BTreeMap::new()), mark: None, frame_secret: None }
    }

    pub fn without_cookies(app: &App) -> Self {
        Self { cookies: None, ..Self::new(app) }
    }

    pub async fn with_link(app: &App, url: &str) -> Self {
        let mut guest = Self::new(app);
        guest.enter(url).await;
        guest
    }

    /// Opens a console link and continues. Gives the path that it lands on, and that page.
    pub async fn enter(&mut self, url: &str) -> (String, String) {
        let mut opened = self.get(path_of(url)).await;
        if opened.status == 303 {
            opened = self.follow(&opened).await;
        }
        let form = between(&opened.body, r#"<div class="dialog">"#, "</form>");
        if let Some(cookies) = self.cookies.as_mut().filter(|_| hidden_value(form, "mark").is_some()) {
            // An earlier frame's, which a browser sends to that one's path alone.
            cookies.remove("outhook_frame");
            self.send_cookies();
        }
        self.mark = self.mark.take().or(hidden_value(form, "mark"));
        let mark = self.mark.clone().unwrap_or_default();
        let fields = [("token", token_of(url)), ("mark", &mark)];
        let entered = self.post(between(form, r#"action=""#, "\""), &fields).await;
        let landing = entered.header("location").unwrap_or_else(|| {
            let secret = between(&entered.body, r#"data-secret=""#, "\"");
            self.client = self.client.with_header("outhook-frame", secret);
            between(&entered.body, r#"data-landing=""#, "\"")
        });
        (landing.into(), self.read(landing).await)
    }

    pub async fn with_token(app: &App, token: &str) -> Self {
        let mut guest = Self::new(app);
        guest.get("/console/sign-in").await;
        let entered = guest.post("/console/sign-in", &[("token", token)]).await;
        assert_eq!(entered.status, 303, "{entered:?}");
        guest.get("/console/guide").await;
        guest
    }

    pub fn in_korean(self) -> Self {
        Self { client: self.client.with_header("accept-language", "ko-KR,ko;q=0.9,en;q=0.8"), ..self }
    }

    pub async fn get(&mut self, path: &str) -> Reply {
        let reply = self.client.get(path).await;
        self.learn(reply)
    }

    /// A page that must open.
    pub async fn read(&mut self, path: &str) -> String {
        let reply = self.get(path).await;
        assert_eq!(reply.status, 200, "{reply:?}");
        reply.body
    }

    pub async fn post(&mut self, path: &str, fields: &[(&str, &str)]) -> Reply {
        let mut hidden = vec![("csrf", self.csrf.as_str())];
        hidden.extend(self.frame_secret.as_deref().map(|secret| ("frame_secret", secret)));
        let body = serde_urlencoded::to_string([fields, &hidden].concat()).unwrap();
        let reply = self.client.send("POST", path, body).await;
        self.learn(reply)
    }

    pub async fn follow(&mut self, redirect: &Reply) -> Reply {
        assert_eq!(redirect.status, 303, "{redirect:?}");
        self.get(redirect.header("location").unwrap()).await
    }

    /// Posts a form that must succeed, and gives the page that follows.
    pub async fn submit(&mut self, path: &str, fields: &[(&str, &str)]) -> String {
        let redirect = self.post(path, fields).await;
        self.follow(&redirect).await.body
    }

    /// Posts the question that `page` asks, as its button does.
    pub async fn confirm(&mut self, page: &str) -> String {
        let form = between(between(page, "<main", "</main>"), r#"<form class="actions""#, "</form>");
        let hidden = form.split(r#"<input type="hidden" "#).skip(1);
        let fields =
            hidden.map(|input| (between(input, r#"name=""#, "\""), between(input, r#"value=""#, "\"")));
        self.submit(between(form, r#"action=""#, "\""), &Vec::from_iter(fields)).await
    }

    /// Opens a destination's page, and posts its settings with these fields changed.
    pub async fn edit(&mut self, path: &str, changes: &[(&str, &str)]) -> Reply {
        let shown = between(&self.read(path).await, r#"name="shown" value=""#, "\"").replace("&amp;", "&");
        let before: Vec<(String, String)> = serde_urlencoded::from_str(&shown).unwrap();
        let before = before.iter().map(|(name, value)| (name.as_str(), value.as_str()));
        let fields = before.chain(changes.iter().copied()).chain([("shown", shown.as_str())]);
        self.post(path, &Vec::from_iter(fields)).await
    }

    /// The secret of the session that it last used.
    pub fn session(&self) -> String {
        self.cookies.as_ref().unwrap()["outhook_session"].split(['=', '.']).nth(1).unwrap().into()
    }

    pub async fn is_signed_in(&mut self) -> bool {
        self.get("/console").await.header("location") != Some("/console/sign-in")
    }

    fn send_cookies(&mut self) {
        let pairs = Vec::from_iter(self.cookies.iter().flat_map(BTreeMap::values).cloned());
        self.client = self.client.with_header("cookie", &pairs.join("; "));
    }

    /// Takes a reply's cookies, and what its form carries.
    pub fn learn(&mut self, reply: Reply) -> Reply {
        if let Some(cookies) = self.cookies.as_mut().filter(|_| reply.headers.contains_key("set-cookie")) {
            for header in reply.headers.get_all("set-cookie") {
                let pair = header.to_str().unwrap().split(';').next().unwrap();
                cookies.insert(pair.split('=').next().unwrap().into(), pair.into());
            }
            self.send_cookies();
        }
        if reply.body.contains(r#"name="csrf""#) {
            self.csrf = between(&reply.body, r#"name="csrf" value=""#, "\"").into();
            self.frame_secret = hidden_value(&reply.body, "frame_secret");
        }
        reply
    }
}

fn hidden_value(page: &str, name: &str) -> Option<String> {
    let start = format!(r#"name="{name}" value=""#);
    page.contains(&start).then(|| between(page, &start, "\"").into())
}

pub fn path_of(url: &str) -> &str {
    &url[url.match_indices('/').nth(2).unwrap().0..]
}

/// Where the link with these words leads.
#[track_caller]
pub fn href(page: &str, words: &str) -> String {
    let (before, _) =
        page.split_once(&format!("{words}</a>")).unwrap_or_else(|| panic!("no {words} in {page}"));
    between(&before[before.rfind("<a ").unwrap()..], r#"href=""#, "\"").replace("&amp;", "&")
}

#[track_caller]
pub fn assert_lacks(page: &str, words: &str) {
    assert!(!page.contains(words), "{words:?} is in {page}");
}

pub fn token_of(url: &str) -> &str {
    url.split_once("token=").unwrap().1
}

#[track_caller]
pub fn between<'a>(page: &'a str, start: &str, end: &str) -> &'a str {
    let found = page.split_once(start).and_then(|(_, rest)| rest.split_once(end));
    found.unwrap_or_else(|| panic!("no {start} in {page}")).0
}

/// Makes an account with a role in each team, and gives the replies that made it and its access token.
pub async fn account(app: &App, verified: bool, roles: &[(&Team, &str)]) -> (Value, Value) {
    let email = format!("person-{}@example.com", rand::random::<u32>());
    let account =
        app.api.post("/v1/accounts", json!({"email": email, "verified": verified})).await.expect(201);
    let id = text(&account["id"]);
    for (team, role) in roles {
        app.api.put(&team.path(&format!("/members/{id}")), json!({"role": role})).await.expect(201);
    }
    (
        account,
        app.api.post(&format!("/v1/accounts/{id}/tokens"), json!({"name": "Console"})).await.expect(201),
    )
}

/// For `ROLE@example.com`, unless `options` has an email.
pub async fn staff_link(app: &App, role: &str, mut options: Value) -> String {
    options.as_object_mut().unwrap().entry("email").or_insert(json!(format!("{role}@example.com")));
    options["role"] = json!(role);
    text(&app.api.post("/v1/staff-links", options).await.expect(201)["url"])
}
