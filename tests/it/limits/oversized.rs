use super::{KIB, MIB, Raw, beside_normal_traffic};
use crate::harness::*;

on_both_engines!(each_limit_takes_its_value_and_refuses_more, a_body_without_end_is_cut_off);

async fn each_limit_takes_its_value_and_refuses_more(engine: Engine) {
    beside_normal_traffic(engine, async |team| {
        team.webhook_with("/held", json!({"disabled": true})).await;
        let (events, webhooks, batch) = (team.path("/events"), team.path("/webhooks"), "/v1/events/batch");
        let event = |data: String| format!(r#"{{"type":"a","data":{data}}}"#);
        let nested = |levels| event("[".repeat(levels) + &"]".repeat(levels));
        let with_key =
            |length| json!({"type": "a", "data": 1, "dedupe_key": "키".repeat(length)}).to_string();
        let batch_of = |count| {
            json!({"events": vec![json!({"team_id": team.id, "type": "a", "data": 1}); count]}).to_string()
        };
        let webhook =
            |name: &str, url: &str| json!({"kind": "webhook", "name": name, "url": url}).to_string();
        let padded = |body: String, bytes: usize| " ".repeat(bytes - body.len()) + &body;
        let url = "https://nowhere.test/";

        type Body<'a> = &'a dyn Fn(usize) -> String;
        let limits: [(&str, &str, usize, Body, u16); 8] = [
            ("data", &events, MIB, &|bytes| event(format!(r#""{}""#, "x".repeat(bytes - 2))), 413),
            ("depth", &events, 128, &nested, 422),
            ("dedupe key", &events, 255, &with_key, 422),
            ("batch events", batch, 1_000, &batch_of, 413),
            ("batch bytes", batch, 8 * MIB, &|bytes| padded(batch_of(1), bytes), 413),
            ("other bodies", "/v1/teams", 256 * KIB, &|bytes| padded(r#"{"name":"a"}"#.into(), bytes), 413),
            ("name", &webhooks, 64, &|length| webhook(&"이".repeat(length), url), 422),
            ("url", &webhooks, 2_048, &|length| webhook("a", &format!("{url:x<length$}")), 422),
        ];
        for (name, path, limit, body, refusal) in limits {
            let at_limit = team.api.send("POST", path, body(limit)).await;
            assert!(matches!(at_limit.status, 201 | 202), "{name}: {at_limit:?}");
            let past_limit = team.api.send("POST", path, body(limit + 1)).await;
            assert_eq!(past_limit.status, refusal, "{name}: {past_limit:?}");
            assert!(past_limit.json()["error"]["message"].is_string(), "{name}");
        }

        team.api.send("POST", &events, nested(100_000)).await.expect(422);
        team.api.get(&format!("{events}?limit=251")).await.expect(422);
        assert_eq!(team.deliveries("").await.len(), 3 + 1_000 + 1, "only the accepted events are stored");
    })
    .await;
}

async fn a_body_without_end_is_cut_off(engine: Engine) {
    beside_normal_traffic(engine, async |team| {
        let chunk = format!("{:x}\r\n{}\r\n", 64 * KIB, " ".repeat(64 * KIB));
        for path in [&team.path("/events"), "/v1/events/batch", "/v1/teams"] {
            let announced = Raw::post(team, path, "content-length: 10000000000").await;
            assert_eq!(announced.closed_with().await, Some(413), "{path}");

            let mut endless = Raw::post(team, path, "transfer-encoding: chunked").await;
            send_until_closed(&mut endless, &chunk).await;
            assert_eq!(endless.closed_with().await, Some(413), "{path}");
        }
        for start in ["GET /", "GET / HTTP/1.1\r\nendless: "] {
            let mut head = Raw::connect(team).await;
            head.send(start.as_bytes()).await;
            send_until_closed(&mut head, &"x".repeat(64 * KIB)).await;
            assert!(matches!(head.closed_with().await, Some(414 | 431)), "{start}");
        }
    })
    .await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_reply_that_leaves_the_body_unread_says_that_the_connection_ends() {
    let app = App::start(Engine::Sqlite).await;
    for (path, bytes, status, ends) in [
        ("/v1/teams", 256 * KIB + 1, 413, true),
        ("/v1/nothing", KIB, 404, true),
        ("/v1/teams", KIB, 400, false),
    ] {
        let reply = app.api.send("POST", path, "x".repeat(bytes)).await;
        assert_eq!((reply.status, reply.headers.contains_key("connection")), (status, ends), "{reply:?}");
    }
}

async fn send_until_closed(connection: &mut Raw, piece: &str) {
    let mut sent = 0;
    while connection.send(piece.as_bytes()).await {
        sent += piece.len();
        assert!(sent < 256 * MIB, "the server reads on and on");
    }
}
