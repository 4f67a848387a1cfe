//! Lists, a page at a time.
use super::{acme, column, invalid};
use crate::harness::*;

on_both_engines!(
    each_row_comes_once_while_new_ones_arrive,
    every_list_pages_newest_first,
    a_page_of_large_payloads_ends_early,
    a_bad_query_is_refused_with_its_name,
);

/// Reads a list to its end, doing `between` after each page.
async fn pages(api: &Client, path: &str, limit: usize, between: impl AsyncFn()) -> Vec<Vec<Value>> {
    let (mut pages, mut cursor) = (Vec::new(), Some(String::new()));
    while let Some(query) = cursor {
        let page = api.get(&format!("{path}?limit={limit}{query}")).await.expect(200);
        pages.push(page["items"].as_array().unwrap().clone());
        cursor = page["next_cursor"].as_str().map(|cursor| format!("&cursor={cursor}"));
        between().await;
    }
    pages
}

async fn each_row_comes_once_while_new_ones_arrive(engine: Engine) {
    let (app, team) = acme(engine).await;
    team.webhook_with("/hook", json!({"disabled": true})).await;
    // A batch is stored at one instant.
    team.publish_many(120).await;
    for list in ["/events", "/deliveries"].map(|list| team.path(list)) {
        let before = app.api.list(&list).await;
        let times = column(&before, "created_at");
        assert!(times.windows(50).any(|run| run[0] == run[49]), "many share a timestamp");

        app.advance(SECOND);
        let paged = pages(&app.api, &list, 7, async || drop(team.publish_many(3).await)).await;
        assert_eq!(column(&paged.concat(), "id"), column(&before, "id"));
        assert_eq!(app.api.get(&list).await.expect(200)["items"].as_array().unwrap().len(), 50);
    }
}

async fn every_list_pages_newest_first(engine: Engine) {
    let (app, team) = acme(engine).await;
    let create = async |path: &str, body| {
        app.advance(SECOND);
        app.api.post(path, body).await.expect(201)
    };
    let mut accounts = Vec::new();
    for n in 0..4 {
        accounts
            .push(text(&create("/v1/accounts", json!({"email": format!("{n}@example.com")})).await["id"]));
    }
    let (tokens, webhooks) = (format!("/v1/accounts/{}/tokens", accounts[0]), team.path("/webhooks"));
    for account in accounts.iter().rev() {
        create("/v1/teams", json!({"name": "Team"})).await;
        create("/v1/keys", json!({"name": "Key", "scope": "monitor"})).await;
        create(&tokens, json!({"name": "Token"})).await;
        create(&webhooks, json!({"kind": "webhook", "name": "Hook", "url": app.receiver.url("/")})).await;
        app.api.put(&team.path(&format!("/members/{account}")), json!({"role": "member"})).await.expect(201);
    }

    let members = team.path("/members");
    for (list, count) in
        [("/v1/teams", 3), ("/v1/accounts", 2), ("/v1/keys", 2), (&tokens, 2), (&webhooks, 2), (&members, 2)]
    {
        let paged = pages(&app.api, list, 2, async || ()).await;
        assert!(paged.len() == count && paged.iter().all(|page| page.len() == 2), "{list}: {paged:?}");
        assert!(
            paged.concat().is_sorted_by(|a, b| time(&a["created_at"]) > time(&b["created_at"])),
            "{list}"
        );
    }
}

async fn a_page_of_large_payloads_ends_early(engine: Engine) {
    let (app, team) = acme(engine).await;
    let mut ids = Vec::new();
    for _ in 0..6 {
        ids.push(team.publish("large", json!("x".repeat((1 << 20) - 2))).await);
    }
    let paged = pages(&app.api, &team.path("/events"), 250, async || ()).await;
    assert_eq!(paged.iter().map(Vec::len).collect::<Vec<_>>(), [4, 2]);
    assert_eq!(sorted(column(&paged.concat(), "id")), sorted(ids));
}

async fn a_bad_query_is_refused_with_its_name(engine: Engine) {
    let (app, team) = acme(engine).await;
    for (list, queries) in [
        (
            "/webhooks",
            &["limit=0", "limit=251", "limit=-1", "limit=ten", "limit=1&limit=2", "kind=slack"][..],
        ),
        (
            "/events",
            &["cursor=", "cursor=abc", "cursor=%00", "type=a%00", "type=vm.*", "since=2026-01-01", "typ=a"],
        ),
        ("/deliveries", &["status=lost", "webhook_id=7", "event_id=", "until=soon", "state=failed"]),
    ] {
        for query in queries {
            invalid(
                &app.api.get(&team.path(&format!("{list}?{query}"))).await,
                query.split('=').next().unwrap(),
            );
        }
    }
}
