//! A marker goes into each thing that a role must not read, and that role then asks every page and route for it.
use super::cast::{installation, served_routes};
use crate::api::key;
use crate::console::guest::{Guest, assert_lacks, staff_link};
use crate::harness::*;
use std::collections::BTreeSet;

on_both_engines!(a_viewer_reaches_no_payload_and_a_read_key_no_secret);

const PAYLOADS: [&str; 5] = ["MarkData", "MarkMessage", "MarkReply", "MarkLocation", "threw MarkData"];
const KEYS: [&str; 5] = ["MarkScript", "MarkBody", "MarkMoved", "MarkQuery", "MarkUser"];
const SECRETS: [&str; 3] = ["MarkHeader", "MarkPassword", "MarkSecret"];

/// Returns the IDs of all that it makes.
async fn mark(app: &App, team: &Team) -> Vec<String> {
    app.receiver.answer("/reply", Answer::reply(500, &[], "MarkReply"));
    app.receiver.answer("/away", Answer::reply(302, &[("location", "/MarkLocation")], ""));
    let script =
        |body: &str| json!({"transformation": format!("function handler(w) {{ {body}; return w; }}")});
    let auth = json!({"type": "basic", "username": "MarkUser", "password": "MarkPassword"});
    let secret = format!("whsec_{}", "MarkSecret".repeat(4));
    let mut ids =
        vec![team.pulled(json!({"filter": {"data": {"n": 1}}})).await.id, team.slack("token").await.id];
    for (path, fields) in [
        (
            "/reply?key=MarkQuery",
            json!({"format": "svix", "secret": secret, "headers": {"X-Shop": "MarkHeader"}}),
        ),
        ("/away", json!({"auth": auth})),
        ("/made", script("/* MarkScript */ w.payload.key = 'MarkBody'; w.url += '?key=MarkMoved'")),
        ("/threw", script("throw new Error('threw ' + w.payload.data.text)")),
    ] {
        ids.push(team.webhook_with(path, fields).await.id);
    }
    let message = json!({"title": "MarkMessage", "text": "MarkMessage"});
    let event = team
        .publish_event(json!({"type": "order.paid", "data": {"text": "MarkData"}, "message": message}))
        .await;
    let are_tried = |all: &Vec<Value>| all.len() == 5 && all.iter().all(|it| it["attempts"] != 0);
    for delivery in eventually("attempts", async || Some(team.deliveries("").await).filter(are_tried)).await {
        ids.push(text(&delivery["id"]));
    }
    let attempts = app.api.get(&format!("/api/v1/app/acme/attempt/msg/{event}")).await.expect(200);
    ids.extend(attempts["data"].as_array().unwrap().iter().map(|attempt| text(&attempt["id"])));
    [vec![event], ids].concat()
}

/// Every route under `prefix`, with each ID in its last place. The event's fills any other.
fn requests(routes: &[String], prefix: &str, team: &Team, ids: &[String]) -> BTreeSet<(String, String)> {
    let mut requests = BTreeSet::new();
    for (method, path) in
        routes.iter().filter_map(|route| route.split_once(' ')).filter(|it| it.1.starts_with(prefix))
    {
        for id in ids {
            let path = path.replace("{team}", &team.id).replace("{app}", "acme");
            let path = if path.matches('{').count() > 1 { path.replace("{message}", &ids[0]) } else { path };
            let filled = path.split('/').map(|part| if part.starts_with('{') { id } else { part });
            requests.insert((method.replace("ANY", "GET"), Vec::from_iter(filled).join("/")));
        }
    }
    requests
}

/// Opens every page and searches each for the event. With `posts` it also posts every form.
async fn crawl(guest: &mut Guest, requests: &BTreeSet<(String, String)>, event: &str, posts: bool) -> String {
    let mut seen = String::new();
    for (method, path) in
        requests.iter().filter(|(_, path)| !path.contains("sign-") && !path.contains("assets"))
    {
        if method == "GET" {
            seen += &guest.get(path).await.body;
            seen += &guest
                .get(&format!("{path}?event_id={event}&dedupe_key={event}&target={event}&lang=ko"))
                .await
                .body;
        } else if posts {
            let script = "function handler(w) { throw new Error(JSON.stringify(w)); }";
            let fields =
                [("event_id", event), ("transformation", script), ("filter", "{}"), ("scope", "read")];
            let reply = guest.post(path, &fields).await;
            assert!([403, 410].contains(&reply.status), "{reply:?}");
            seen += &reply.body;
        }
    }
    seen
}

async fn a_viewer_reaches_no_payload_and_a_read_key_no_secret(engine: Engine) {
    let (app, team) = installation(engine).await;
    let (ids, routes) = (mark(&app, &team).await, served_routes(&app).await);
    let pages = requests(&routes, "/console", &team, &ids);
    let enter = async |role| Guest::with_link(&app, &staff_link(&app, role, json!({})).await).await;

    // Support opens them all first, which shows that they are there, and leaves entries for a viewer to read.
    let seen = crawl(&mut enter("support").await, &pages, &ids[0], false).await;
    [PAYLOADS, KEYS].concat().iter().for_each(|marker| assert_contains(&seen, marker));
    SECRETS.iter().for_each(|marker| assert_lacks(&seen, marker));

    let seen = crawl(&mut enter("viewer").await, &pages, &ids[0], true).await;
    ["event.viewed", "/away", "302"].iter().for_each(|words| assert_contains(&seen, words));
    [&PAYLOADS[..], &KEYS, &SECRETS].concat().iter().for_each(|marker| assert_lacks(&seen, marker));

    let (reader, mut seen) = (key(&app, "read").await, String::new());
    for (method, path) in
        ["/v1", "/api/v1"].into_iter().flat_map(|prefix| requests(&routes, prefix, &team, &ids))
    {
        let reply = reader.send(&method, &path, if method == "GET" { "" } else { "{}" }).await;
        assert!(method == "GET" || reply.status >= 400, "{reply:?}");
        seen += &reply.body;
    }
    PAYLOADS.iter().for_each(|marker| assert_contains(&seen, marker));
    [&KEYS[..], &SECRETS, &["ohk_"]].concat().iter().for_each(|marker| assert_lacks(&seen, marker));
}
