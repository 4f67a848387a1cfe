//! Links, tokens, and the end of a session.
use super::guest::{Guest, account, path_of, token_of};
use super::{link, page};
use crate::harness::*;

async fn assert_lets_nobody_in(app: &App, url: &str) {
    let mut guest = Guest::new(app);
    assert_eq!(guest.get(path_of(url)).await.status, 410);
    guest.get("/console/sign-in").await;
    assert_eq!(guest.post("/console/link", &[("token", token_of(url))]).await.status, 410);
    assert!(!guest.is_signed_in().await);
}

on_both_engines!(a_link_signs_in_once_and_only_by_post);
async fn a_link_signs_in_once_and_only_by_post(engine: Engine) {
    let app = App::start(engine).await;
    let team = app.team("acme").await;
    let body =
        json!({"email": "Kim@Example.com", "role": "billing", "return_url": "https://app.example.com/home"});
    let url = text(&app.api.post(&team.path("/console-links"), body).await.expect(201)["url"]);
    assert_eq!(app.api.list("/v1/accounts?email=kim@example.com").await[0]["verified"], true);
    assert_eq!(app.api.list(&team.path("/members")).await[0]["role"], "billing");

    let mut guests = [(); 4].map(|()| Guest::new(&app));
    for guest in &mut guests {
        assert!(guest.get(path_of(&url)).await.body.contains("kim@example.com"));
        assert!(!guest.is_signed_in().await);
    }
    let fields = [("token", token_of(&url))];
    let replies =
        futures_util::future::join_all(guests.iter_mut().map(|it| it.post("/console/link", &fields))).await;
    let winners: Vec<_> = guests.iter_mut().zip(&replies).filter(|(_, reply)| reply.status != 410).collect();
    let Ok([(winner, reply)]) = <[_; 1]>::try_from(winners) else { panic!("{replies:?}") };

    assert_eq!(reply.header("location"), Some(&*page(&team, "webhooks")));
    assert!(
        reply
            .header("set-cookie")
            .unwrap()
            .ends_with("; Path=/console; Max-Age=43200; HttpOnly; SameSite=Lax")
    );
    assert!(winner.follow(reply).await.body.contains(r#"href="https://app.example.com/home""#));
    assert_lets_nobody_in(&app, &url).await;
    assert!(!app.server.logs().contains(token_of(&url)));
}

on_both_engines!(a_link_lasts_ten_minutes_and_a_session_twelve_hours);
async fn a_link_lasts_ten_minutes_and_a_session_twelve_hours(engine: Engine) {
    let app = App::start(engine).await;
    let team = app.team("acme").await;
    let (early, late) = (link(&team, "owner").await, link(&team, "owner").await);
    let mut as_cookie = Guest::new(&app);
    as_cookie.client =
        as_cookie.client.with_header("cookie", &format!("outhook_session={}", token_of(&early)));
    assert!(!as_cookie.is_signed_in().await);

    app.advance(8 * MINUTE);
    let mut guest = Guest::with_link(&app, &early).await;
    app.advance(2 * MINUTE);
    assert_lets_nobody_in(&app, &late).await;
    app.advance(11 * HOUR + 50 * MINUTE);
    assert!(guest.is_signed_in().await);
    app.advance(8 * MINUTE);
    assert!(!guest.is_signed_in().await);
}

on_both_engines!(a_session_ends_with_what_it_rests_on);
async fn a_session_ends_with_what_it_rests_on(engine: Engine) {
    let app = App::start(engine).await;
    let team = app.team("acme").await;

    let (mut linked, unused) =
        (Guest::with_link(&app, &link(&team, "owner").await).await, link(&team, "owner").await);
    let member = text(&app.api.list(&team.path("/members")).await[0]["account_id"]);
    app.api.delete(&team.path(&format!("/members/{member}"))).await.expect(204);
    assert!(!linked.is_signed_in().await);
    app.api.put(&team.path(&format!("/members/{member}")), json!({"role": "owner"})).await.expect(201);
    assert!(!linked.is_signed_in().await, "a new membership revives nothing");
    assert_lets_nobody_in(&app, &unused).await;

    let (person, token) = account(&app, true, &[(&team, "owner")]).await;
    let (person, mut pasted) = (text(&person["id"]), Guest::with_token(&app, &text(&token["token"])).await);
    app.api.put(&team.path(&format!("/members/{person}")), json!({"role": "member"})).await.expect(200);
    assert_eq!(pasted.post(&page(&team, "billing"), &[("budget", "5")]).await.status, 403);
    app.api.delete(&team.path(&format!("/members/{person}"))).await.expect(204);
    assert_eq!(pasted.get(&page(&team, "webhooks")).await.status, 404);
    assert!(pasted.get("/console").await.body.contains("You are in no team"));
    app.api.delete(&format!("/v1/accounts/{person}/tokens/{}", text(&token["id"]))).await.expect(204);
    assert!(!pasted.is_signed_in().await);

    let mut operator = Guest::with_token(&app, OPERATOR_TOKEN).await;
    assert!(operator.is_signed_in().await);
    operator.submit("/console/sign-out", &[]).await;
    assert!(!operator.is_signed_in().await);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_pasted_token_leads_back_to_the_page_that_was_asked_for() {
    let app = App::start(Engine::Sqlite).await;
    let publisher = app.api.post("/v1/keys", json!({"name": "App", "scope": "publish"})).await.expect(201);
    let mut guest = Guest::new(&app);
    let sent_away = guest.get("/console/teams?find=acme").await;
    assert!(guest.follow(&sent_away).await.body.contains(r#"name="next" value="/console/teams?find=acme""#));

    for (token, why) in
        [("ohk_unknown", "does not work"), (&text(&publisher["token"]), "cannot open the console")]
    {
        let refused = guest.post("/console/sign-in", &[("token", token)]).await;
        assert!(
            refused.status == 422 && refused.body.contains(why) && !refused.body.contains(token),
            "{refused:?}"
        );
    }
    for (next, lands_on) in
        [("/console/keys", "/console/keys"), ("//example.com/", "/console"), ("/console/\n", "/console/")]
    {
        guest.get("/console/sign-in").await;
        let entered = guest.post("/console/sign-in", &[("token", OPERATOR_TOKEN), ("next", next)]).await;
        assert_eq!(entered.header("location"), Some(lands_on));
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn the_platforms_urls_shape_links_cookies_and_the_way_in() {
    let site = Site::new(Engine::Sqlite).await.with("PUBLIC_URL", "https://hooks.example.com");
    let app = site.with("LOGIN_URL", "https://app.example.com/login").start().await;
    let team = app.team("acme").await;
    assert!(link(&team, "owner").await.starts_with("https://hooks.example.com/console/link?token="));

    let billing = page(&team, "billing");
    let sent_away = Guest::new(&app).get(&billing).await;
    let back =
        serde_urlencoded::to_string([("return_to", format!("https://hooks.example.com{billing}"))]).unwrap();
    assert_eq!(sent_away.header("location"), Some(&*format!("https://app.example.com/login?{back}")));
    assert!(sent_away.header("set-cookie").unwrap().ends_with("; Secure"));

    for return_url in ["javascript:alert(1)", "/home", ""] {
        let body = json!({"email": "new@example.com", "role": "owner", "return_url": return_url});
        assert_eq!(
            app.api.post(&team.path("/console-links"), body).await.expect(422)["error"]["field"],
            "return_url"
        );
    }
    assert!(app.api.list("/v1/accounts?email=new@example.com").await.is_empty());
}
