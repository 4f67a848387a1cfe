//! A visitor without a browser, who can post what no page offers.
use crate::harness::*;

pub struct Guest {
    pub client: Client,
    /// Of the last page that had a form.
    pub csrf: String,
}

impl Guest {
    pub fn new(app: &App) -> Self {
        let client = app.api.anonymous().with_content_type("application/x-www-form-urlencoded");
        Self { client, csrf: String::new() }
    }

    pub async fn with_link(app: &App, url: &str) -> Self {
        let mut guest = Self::new(app);
        guest.get(path_of(url)).await;
        let entered = guest.post("/console/link", &[("token", token_of(url))]).await;
        assert_eq!(guest.follow(&entered).await.status, 200);
        guest
    }

    pub async fn with_token(app: &App, token: &str) -> Self {
        let mut guest = Self::new(app);
        guest.get("/console/sign-in").await;
        let entered = guest.post("/console/sign-in", &[("token", token)]).await;
        assert_eq!(entered.status, 303, "{entered:?}");
        guest.get("/console/guide").await;
        guest
    }

    pub async fn get(&mut self, path: &str) -> Reply {
        let reply = self.client.get(path).await;
        self.learn(reply)
    }

    pub async fn post(&mut self, path: &str, fields: &[(&str, &str)]) -> Reply {
        let body = serde_urlencoded::to_string([fields, &[("csrf", &self.csrf)]].concat()).unwrap();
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

    pub async fn is_signed_in(&mut self) -> bool {
        self.get("/console").await.header("location") != Some("/console/sign-in")
    }

    fn learn(&mut self, reply: Reply) -> Reply {
        if let Some(cookie) =
            reply.header("set-cookie").filter(|cookie| cookie.starts_with("outhook_session="))
        {
            self.client = self.client.with_header("cookie", cookie.split(';').next().unwrap());
        }
        if reply.body.contains(r#"name="csrf""#) {
            self.csrf = between(&reply.body, r#"name="csrf" value=""#, "\"").into();
        }
        reply
    }
}

pub fn path_of(url: &str) -> &str {
    &url[url.find("/console").unwrap()..]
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
