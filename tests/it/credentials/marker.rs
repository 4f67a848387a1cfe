//! One marker goes into every kind of credential, and the receivers echo all that they get.
use super::assert_nowhere;
use crate::console::guest::Guest;
use crate::harness::certificates::Identity;
use crate::harness::*;
use crate::telemetry::{Collector, serve};
use base64::{Engine as _, prelude::BASE64_STANDARD};

on_both_engines!(no_credential_is_stored_logged_or_shown_to_a_member);

const MARKER: &str = "Marker7x";

fn marked(what: &str) -> String {
    format!("{what}{MARKER}{what}")
}

fn destinations(site: &Site, client: &Identity) -> Vec<Value> {
    let script =
        |statements: String| format!("function handler(webhook) {{ {statements}; return webhook; }}");
    let at = |path: &str| site.receiver.url(&format!("/hook{path}"));
    let oauth2 = json!({
        "type": "oauth2", "client_id": "shop", "client_secret": marked("client"),
        "token_url": site.receiver.url(&format!("/token?code={}", marked("code"))),
    });
    let teams = format!("https://prod-1.westeurope.logic.azure.com/workflows/1?sig={}", marked("sig"));
    vec![
        json!({"url": at(&format!("?token={}%2B&{}", marked("query"), marked("bare")))}),
        json!({"headers": {"X-Key": marked("header")}, "ordered": true}),
        json!({"format": "nn", "secret": marked("secret")}),
        json!({"auth": {"type": "basic", "username": "shop", "password": marked("password")}}),
        json!({"auth": {"type": "basic", "username": marked("user"), "password": ""}}),
        json!({"auth": oauth2}),
        json!({"tls": {"client_certificate": client.pem(), "client_key": client.key_pem()}}),
        json!({"transformation": script(format!("webhook.headers = {{Authorization: 'Bearer {}'}}", marked("script")))}),
        json!({"transformation": script(format!("webhook.url += '?key={}'", marked("moved")))}),
        json!({"transformation": script(format!("webhook.payload.key = '{}'", marked("body")))}),
        json!({"kind": "slack", "url": format!("https://hooks.slack.com/services/T1/B1/{}", marked("slack"))}),
        json!({"kind": "discord", "url": format!("https://discord.com/api/webhooks/1/{}", marked("discord"))}),
        json!({"url": format!("https://hooks.slack.com/triggers/T1/1/{}", marked("trigger"))}),
        json!({"kind": "msteams", "url": teams}),
        json!({"url": teams}),
        json!({"kind": "sqs", "url": at("/1/orders"), "auth": {"type": "aws", "access_key_id": "AKIA", "secret_access_key": marked("aws")}}),
    ]
}

async fn no_credential_is_stored_logged_or_shown_to_a_member(engine: Engine) {
    let site = Site::new(engine).await.with("LOG", "trace").with("MAX_DESTINATIONS", "20");
    let site = site.with("TRANSFORMATIONS", "true").with("SVIX_API", "true");
    let collector = Collector::start().await;
    let server = serve(&site, &[("OTEL_EXPORTER_OTLP_ENDPOINT", &collector.url)]).await;
    let app = site.served_by(server);
    Team::find(&app.api, &app.receiver, "outhook").await.webhook("/operator").await;
    app.receiver.answer("/", Answer::Echo(500));
    app.receiver.answer("/operator", Answer::status(200));
    app.receiver
        .answer("/token", Answer::reply(200, &[], json!({"access_token": marked("bearer")}).to_string()));

    let (team, client, mut hooks) = (app.team("acme").await, Identity::authority("Client", None), Vec::new());
    for fields in destinations(&app, &client) {
        hooks.push(team.webhook_with("/hook", fields).await);
    }
    let pulled = team.pulled(json!({})).await;
    team.publish("order.paid", json!({})).await;
    app.api
        .with_token(pulled.token())
        .post(&format!("{}/pull", pulled.path), json!({"wait": "30s"}))
        .await
        .expect(200);
    until("first attempts", async || team.deliveries("").await.iter().all(|it| it["attempts"] != 0)).await;
    app.advance(6 * MINUTE);
    app.receiver.wait_for("/operator", hooks.len()).await;
    let echoed =
        json!(team.attempts(&team.deliveries(&format!("webhook_id={}", hooks[0].id)).await[0]).await);
    assert_contains(&echoed.to_string(), "/hook?token=[redacted]");

    let rotation = app.api.with_header("idempotency-key", "once");
    let rotate = format!("/api/v1/app/acme/endpoint/{}/secret/rotate", hooks[1].id);
    rotation.post(&rotate, json!({"key": format!("whsec_{}", MARKER.repeat(4))})).await.expect(200);
    let moved = json!({"url": app.receiver.url(&format!("/hook?token={}", marked("next")))});
    app.api.patch(&hooks[0].path, moved).await.expect(200);
    app.api.post(&format!("{}/test", hooks[0].path), json!({})).await.expect(200);
    app.api.post(&format!("{}/preview", hooks[7].path), json!({})).await.expect(200);
    app.api.delete(&hooks.pop().unwrap().path).await.expect(204);

    let member = app.member(&team.id, "member", true).await;
    let link = json!({"email": "member@example.com", "role": "member"});
    let link = text(&app.api.post(&team.path("/console-links"), link).await.expect(201)["url"]);
    let mut guest = Guest::with_link(&app, &link).await;
    let mut paths = vec!["/webhooks".to_owned(), "/deliveries".into(), "/events".into()];
    paths.extend(hooks.iter().map(|hook| format!("/webhooks/{}", hook.id)));
    let mut seen = String::new();
    for delivery in team.deliveries("").await {
        paths.push(format!("/deliveries/{}", text(&delivery["id"])));
        seen += &format!("{}\n", json!(team.through(&member).attempts(&delivery).await));
    }
    for path in paths {
        seen += &format!("{}\n", member.get(&team.path(&path)).await.expect(200));
        seen += &guest.read(&format!("/console/teams/{}{path}", team.id)).await;
    }
    for hook in &hooks {
        seen += &format!("{}\n", member.get(&format!("{}/stats", hook.path)).await.expect(200));
        for route in ["", "/headers", "/secret", "/transformation"] {
            seen += &member.get(&format!("/api/v1/app/acme/endpoint/{}{route}", hook.id)).await.body;
        }
        seen += &member.get(&format!("/api/v1/app/acme/attempt/endpoint/{}", hook.id)).await.body;
    }
    seen += &json!(app.api.list("/v1/audit").await).to_string();
    seen.extend(app.receiver.requests("/operator").into_iter().map(|request| request.body));
    until("spans", async || collector.items("span", "outhook attempt").len() > hooks.len()).await;
    seen.extend([collector.process.stdout(), app.server.logs(), app.sql().await.all_rows().await]);

    let (basic, key) = (BASE64_STANDARD.encode(format!("shop:{}", marked("password"))), client.key_pem());
    let link_token = link.split_once("token=").unwrap().1;
    let issued = [pulled.token(), &pulled.secret()[6..], link_token, OPERATOR_TOKEN, SECRET_KEY];
    assert_nowhere(&seen, &[&[MARKER, &basic, key.lines().nth(2).unwrap()], &issued[..]].concat());
}
