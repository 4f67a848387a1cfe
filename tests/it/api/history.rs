//! Reading events, deliveries and attempts, and erasing an event.
use super::{acme, acme_with_one_retry, column, keys};
use crate::harness::*;

on_both_engines!(
    an_event_reads_back_as_it_was_published,
    filters_combine,
    a_delivery_tells_of_its_attempts,
    erasing_an_event_leaves_nothing_of_it,
);

async fn an_event_reads_back_as_it_was_published(engine: Engine) {
    let (app, team) = acme(engine).await;
    let data = r#"{"z":1, "a":9007199254740993,"f":2.50,"s":"x\u0000y"}"#;
    let message = json!({"title": "Paid", "text": "Order 7", "fields": [{"name": "Total", "value": "$5"}]});
    let body = format!(
        r#"{{"type":"order.paid","data":{data},"dedupe_key":"7","occurred_at":"2026-03-01T18:30:00+09:00","message":{message}}}"#
    );
    let id = text(&app.api.send("POST", &team.path("/events"), body).await.expect(202)["id"]);

    let reply = app.api.get(&team.path(&format!("/events/{id}"))).await;
    assert!(reply.body.contains(data), "{reply:?}");
    let event = reply.expect(200);
    let expected = json!({
        "id": id, "team_id": team.id, "type": "order.paid", "created_at": event["created_at"], "data": event["data"],
        "dedupe_key": "7", "occurred_at": "2026-03-01T09:30:00Z", "message": message,
    });
    assert_eq!(event, expected);
    assert_eq!(app.api.list(&team.path("/events")).await, [expected]);
}

async fn filters_combine(engine: Engine) {
    let (app, team) = acme_with_one_retry(engine).await;
    app.receiver.answer("/down", Answer::status(500));
    let up = team.webhook("/up").await.id;
    let down = team.webhook_with("/down", json!({"retry": "stepped"})).await.id;
    let off = team.webhook_with("/off", json!({"disabled": true})).await.id;
    let mut ids = Vec::new();
    for event_type in ["order.paid", "vm.started", "order.paid"] {
        let id = team.publish(event_type, json!({})).await;
        for status in ["delivered", "failed"] {
            team.delivery_with(&id, "status", status).await;
        }
        ids.push(id);
        app.advance(HOUR);
    }
    let events = app.api.list(&team.path("/events")).await;
    let (second, third) = (text(&events[1]["created_at"]), text(&events[0]["created_at"]));

    for (filter, expected) in [
        ("type=order.paid".to_owned(), &[2, 0][..]),
        ("type=order".to_owned(), &[]),
        (format!("since={second}"), &[2, 1]),
        (format!("until={second}"), &[0]),
        (format!("since={second}&until={third}"), &[1]),
        (format!("since={second}&type=order.paid"), &[2]),
        ("since=0001-01-01T00:00:00Z&until=9999-01-01T00:00:00Z".to_owned(), &[2, 1, 0]),
    ] {
        let listed = column(&app.api.list(&team.path(&format!("/events?{filter}"))).await, "id");
        assert_eq!(listed, expected.iter().map(|n| ids[*n].clone()).collect::<Vec<_>>(), "{filter}");
    }

    let all = team.deliveries("").await;
    assert_eq!(all.len(), 9);
    type Matcher<'a> = &'a dyn Fn(&Value) -> bool;
    let filters: [(String, Matcher); 7] = [
        (format!("webhook_id={up}"), &|delivery| delivery["webhook_id"] == up),
        (format!("webhook_id={down}"), &|delivery| delivery["webhook_id"] == down),
        (format!("webhook_id={off}&since={third}"), &|d| d["webhook_id"] == off && d["event_id"] == ids[2]),
        (format!("event_id={}", ids[1]), &|delivery| delivery["event_id"] == ids[1]),
        (format!("since={second}&until={third}"), &|delivery| delivery["event_id"] == ids[1]),
        (format!("failed_since={second}"), &|d| d["webhook_id"] == down && d["event_id"] != ids[0]),
        (String::new(), &|_| true),
    ];
    for (filter, matches) in filters {
        let matching = || all.iter().filter(|delivery| matches(delivery)).cloned();
        assert_eq!(team.deliveries(&filter).await, matching().collect::<Vec<_>>(), "{filter}");
        for (status, webhook) in [("delivered", &up), ("failed", &down), ("pending", &off)] {
            let expected: Vec<_> = matching().filter(|delivery| delivery["webhook_id"] == *webhook).collect();
            assert_eq!(
                team.deliveries(&format!("{filter}&status={status}")).await,
                expected,
                "{filter} {status}"
            );
        }
    }
}

async fn a_delivery_tells_of_its_attempts(engine: Engine) {
    let (app, team) = acme(engine).await;
    let hook = team.webhook("/hook").await;
    app.receiver.answer("/hook", Answer::reply(503, &[], "busy"));
    let event = team.publish("order.paid", json!({"order": 7})).await;

    let waiting = team.delivery_with(&event, "attempts", 1).await;
    let path = team.path(&format!("/deliveries/{}", text(&waiting["id"])));
    assert_eq!(app.api.get(&path).await.expect(200), waiting);
    assert_eq!((&waiting["status"], &waiting["waiting_for"]), (&json!("pending"), &json!("backoff")));
    assert_eq!((&waiting["webhook_id"], &waiting["last_status"]), (&json!(hook.id), &json!(503)));
    assert!(text(&waiting["last_error"]).contains("503"));

    // An attempt is shown in the format that it had, not in the destination's present one.
    app.api.patch(&hook.path, json!({"format": "svix"})).await.expect(200);
    app.receiver.answer("/hook", Answer::status(204));
    app.advance_to(time(&waiting["next_attempt_at"]));
    let done = team.delivery_with(&event, "status", "delivered").await;
    assert_eq!(
        (&done["attempts"], &done["last_status"], done.get("waiting_for")),
        (&json!(2), &json!(204), None)
    );
    assert!(done["last_error"].is_null() && done["next_attempt_at"].is_null());

    let attempts = team.attempts(&done).await;
    assert_eq!(
        keys(&attempts[0]),
        [
            "duration_ms",
            "error",
            "error_code",
            "id",
            "request",
            "response",
            "response_headers",
            "started_at",
            "status",
            "url"
        ]
    );
    assert_eq!(
        (&attempts[0]["started_at"], &attempts[1]["response"]),
        (&done["last_attempt_at"], &json!("busy"))
    );
    for (attempt, request) in attempts.iter().rev().zip(app.receiver.requests("/hook")) {
        assert_eq!(attempt["request"]["body"], request.body);
        assert_eq!(attempt["request"]["timestamp"].to_string(), request.header("webhook-timestamp"));
    }
    let first_page = app.api.get(&format!("{path}/attempts?limit=1")).await.expect(200);
    let rest = app.api.get(&format!("{path}/attempts?cursor={}", text(&first_page["next_cursor"]))).await;
    assert_eq!(rest.expect(200), json!({"items": [attempts[1]], "next_cursor": null}));

    app.api.delete(&hook.path).await.expect(204);
    assert_eq!(team.attempts(&done).await, attempts);
}

async fn erasing_an_event_leaves_nothing_of_it(engine: Engine) {
    let app = Site::new(engine).await.without_timeouts().start().await;
    let team = app.team("acme").await;
    app.receiver.answer("/down", Answer::status(500));
    app.receiver.answer("/hanging", Answer::Hang);
    for path in ["/up", "/down", "/hanging"] {
        team.webhook(path).await;
    }
    let keyed = json!({"type": "order.paid", "data": "personal", "dedupe_key": "7"});
    let event = team.publish_event(keyed.clone()).await;
    for status in [200, 500] {
        team.delivery_with(&event, "last_status", status).await;
    }
    app.receiver.first("/hanging").await;

    let path = team.path(&format!("/events/{event}"));
    app.api.delete(&path).await.expect(204);
    app.api.get(&path).await.expect(404);
    app.api.delete(&path).await.expect(404);

    // Stopping waits for the request that was in flight, whose attempt must not be left behind.
    app.receiver.answer("/hanging", Answer::status(500));
    let mut app = app;
    app.restart().await;
    let sql = app.sql().await;
    for table in ["events", "deliveries", "queue", "attempts"] {
        assert_eq!(sql.count(&format!("outhook.{table}")).await, 0, "{table}");
    }
    assert_ne!(team.publish_event(keyed).await, event);
}
