//! Text that JavaScript cut inside an emoji.
use crate::harness::*;

on_both_engines!(half_an_emoji_becomes_a_replacement_character_except_in_data);

const CUT: &str = r#""Party \ud83c""#;
const MENDED: &str = "Party \u{fffd}";
const MESSAGE: &str =
    r#"{"title":CUT,"text":"\udf89\ud83c\udf89 \\ud83c","fields":[{"name":CUT,"value":CUT}]}"#;

async fn half_an_emoji_becomes_a_replacement_character_except_in_data(engine: Engine) {
    let mut app =
        Site::new(engine).await.with("SVIX_API", "true").with("TOKEN", OPERATOR_TOKEN).start().await;
    let url = app.api.url("");
    app.set("URL", &url);
    let team = app.team("acme").await;
    team.webhook_with("/hook", json!({"format": "svix"})).await;
    team.discord("token").await;
    let post = async |path: &str, body: &str| app.api.send("POST", path, body.replace("CUT", CUT)).await;
    let arrived = async || {
        team.settled().await;
        ["/hook", "/api/v10/webhooks/1/token"].map(|path| app.receiver.requests(path).pop().unwrap().body)
    };
    let (data, message) = (format!("{{{CUT}:{CUT}}}"), MESSAGE.replace("CUT", CUT));

    let event = format!(r#""type":"a","tags":[CUT],"data":{data},"ordering_key":CUT,"message":{MESSAGE}"#);
    // PostgreSQL's own jsonb refuses such a message before Outhook sees it.
    let ways = if engine == Engine::Sqlite { &["one", "batch", "sql"][..] } else { &["one", "batch"] };
    for (earlier, way) in ways.iter().enumerate() {
        match *way {
            "one" => drop(post(&team.path("/events"), &format!("{{{event}}}")).await.expect(202)),
            "batch" => {
                let batch = format!(r#"{{"events":[{{"team_id":"ext:acme",{event}}}]}}"#);
                post("/v1/events/batch", &batch).await.expect(202);
            }
            _ => {
                let tags = format!("[{CUT}]");
                let arguments = [
                    ("team", "ext:acme"),
                    ("event_type", "a"),
                    ("data", &data),
                    ("message", &message),
                    ("tags", &tags),
                ];
                app.sql().await.try_publish(&arguments).await.unwrap();
            }
        }
        let [body, chat] = arrived().await;
        assert_eq!((&body, chat.matches(MENDED).count()), (&data, 3), "{way}");
        assert_contains(&chat, "\u{fffd}🎉");
        let listed = app.api.get(&team.path("/events?tag=Party%20%EF%BF%BD")).await.body.replace(&data, "0");
        let found = listed.parse::<Value>().unwrap()["items"].as_array().unwrap().clone();
        assert_eq!((found.len(), &found[0]["tags"]), (earlier + 1, &json!([MENDED])), "{way}");
        let shown = app.run(&["events", "show", "ext:acme", &text(&found[0]["id"])]).await;
        assert_contains(&shown.success(), MENDED);
    }
    assert!(app.api.list(&team.path("/events?tag=Party*")).await.is_empty());

    let svix = format!("/api/v1/app/{}/msg", team.id);
    assert_eq!(
        post(&svix, &format!(r#"{{"eventType":"a","payload":{data},"tags":[CUT]}}"#)).await.status,
        202
    );
    let [body, chat] = arrived().await;
    assert_eq!((body, chat.matches(MENDED).count()), (data, 2));
    let raw = r#"{"eventType":"a","payload":{},"transformationsParams":{"rawPayload":CUT}}"#;
    post(&svix, raw).await.expect(202);
    assert_eq!(arrived().await[0], MENDED);

    let created = post("/v1/teams", r#"{"name":CUT,"metadata":{"data":CUT}}"#).await.expect(201);
    assert_eq!([&created["name"], &created["metadata"]["data"]], [MENDED; 2]);
    assert_eq!(post("/api/v1/app", r#"{"name":CUT}"#).await.expect(201)["name"], MENDED);
    let hook = post(&team.path("/webhooks"), r#"{"name":CUT,"kind":"pull"}"#).await;
    assert_eq!(hook.expect(201)["name"], MENDED);
}
