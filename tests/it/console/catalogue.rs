//! Reading the catalogue: the list of event types, and each type's page.
use super::guest::{Guest, assert_lacks, between, href};
use super::{acme, link_with, page};
use crate::harness::*;

on_both_engines!(types_are_grouped_paged_and_found, no_reply_grows_with_the_catalogue);

pub const ORDER: &str = r##"{
  "description": "An order was **paid**.\n\n| Status | Means |\n|---|---|\n| `paid` | <b>All</b> of it |\n| `partly` | Some of it, and the rest is due within thirty days of the invoice |",
  "example": {"id": "ord_7", "status": "paid", "items": [{"sku": "A-1"}]},
  "enforce": true,
  "schema": {"allOf": [{"$ref": "#/$defs/Base"}], "required": ["status"],
    "properties": {
      "status": {"enum": ["paid", "partly"], "description": "How much was paid."},
      "note": {"type": ["null", "string"], "deprecated": true},
      "items": {"type": "array", "items": {"$ref": "#/$defs/Item"}},
      "buyer": {"anyOf": [{"$ref": "#/$defs/Person"}, {"type": "null"}]},
      "payer": {"$ref": "#/$defs/Person", "description": "Who paid."},
      "method": {"oneOf": [
        {"title": "Card", "type": "object", "properties": {"last4": {"type": "string"}}, "required": ["last4"]},
        {"title": "Transfer", "type": "object", "properties": {"kind": {"const": "bank"}}}]},
      "coupon": {"oneOf": [{"type": "string"}, {"type": "integer"}]},
      "labels": {"type": "object", "additionalProperties": {"type": "array", "items": {"type": "string"}}},
      "replaces": {"$ref": "#"},
      "<i>": true},
    "$defs": {
      "Base": {"type": "object", "required": ["id"], "properties": {"id": {"type": "string"}}},
      "Item": {"type": "object", "required": ["sku"],
        "properties": {"sku": {"type": "string"}, "parts": {"type": "array", "items": {"$ref": "#/$defs/Item"}}}},
      "Person": {"type": "object", "properties": {"email": {"type": "string", "format": "email"}}}}}
}"##;

/// The words of each row of the table of fields.
fn rows(page: &str) -> Vec<String> {
    let words = |row: &str| {
        let row = row.replace("<td", " <td").replace("<p", " <p").replace("<small", " <small");
        let text = String::from_iter(row.split('<').filter_map(|tag| Some(tag.split_once('>')?.1)));
        Vec::from_iter(text.replace("&quot;", "'").split_whitespace()).join(" ")
    };
    between(page, r#"id="card-fields""#, "</section>").split(r#"<tr id="#).skip(1).map(words).collect()
}

fn listed(page: &str) -> Vec<&str> {
    page.split("/event-types/").skip(1).map(|link| between(link, ">", "<")).collect()
}

#[tokio::test(flavor = "multi_thread")]
async fn a_type_has_a_page_with_its_fields() {
    let app = App::start(Engine::Sqlite).await;
    let (team, mut owner) = acme(&app).await;
    app.api.send("PUT", "/v1/event-types/order.paid", ORDER).await.expect(201);
    let list = owner.read(&page(&team, "event-types?find=order")).await;
    assert_contains(&list, ">An order was paid.</p>");
    let shown = owner.read(&href(&list, "order.paid")).await;
    assert!(href(&shown, "← Event types").ends_with("/event-types?find=order"));
    let expected = [
        "data object",
        "data.&lt;i&gt; any",
        "data.buyer object | null",
        "data.buyer.email string email",
        "data.coupon string | integer",
        "data.id required string",
        "data.items object[]",
        "data.items[].parts object[] Same fields as data.items",
        "data.items[].sku required string",
        "data.labels object",
        "data.labels.* string[]",
        "data.method object",
        "Option 1 of 2 object Card",
        "data.method.last4 required string",
        "Option 2 of 2 object Transfer",
        "data.method.kind string Value: 'bank'",
        "data.note deprecated string | null",
        "data.payer object Who paid. Same fields as data.buyer",
        "data.replaces object Same fields as data",
        "data.status required string How much was paid. One of: 'paid' 'partly'",
    ];
    assert_eq!(rows(&shown), expected);
    for part in [
        r#"<th scope="col">Means</th>"#,
        "<td><code>paid</code></td><td>&lt;b&gt;All&lt;/b&gt; of it</td>",
        "One that does not match is not sent",
        "ord_7",
        "#/$defs/Person",
    ] {
        assert_contains(&shown, part);
    }

    app.api.put("/v1/event-types/order.lost", json!({"description": "Lost"})).await.expect(201);
    app.api
        .put("/v1/event-types/order.old", json!({"description": "Old", "archived": true}))
        .await
        .expect(201);
    assert_lacks(&owner.read(&page(&team, "event-types/order.lost")).await, "enforced");
    for name in ["order.old", "order.unknown", "outhook.team.paused", "a%00b"] {
        assert_eq!(owner.get(&page(&team, &format!("event-types/{name}"))).await.status, 404, "{name}");
    }
    let link = link_with(&team, "member", json!({"page": "event-types/order.paid"})).await;
    assert_contains(&Guest::new(&app).enter(&link).await.1, "How much was paid.");
}

#[tokio::test(flavor = "multi_thread")]
async fn an_odd_schema_or_description_makes_a_bounded_page_that_says_what_it_lacks() {
    let app = App::start(Engine::Sqlite).await;
    let (team, mut owner) = acme(&app).await;
    let mut show = async |described: Value| {
        assert!(app.api.put("/v1/event-types/odd", described).await.status < 300);
        let shown = owner.read(&page(&team, "event-types/odd")).await;
        assert!(shown.len() < 700_000, "{} bytes", shown.len());
        shown
    };
    let object = |fields: Vec<(String, Value)>| json!({"properties": Value::from_iter(fields)});
    let nested = |levels| (0..levels).fold(json!({}), |inner, _| json!({"properties": {"a": inner}}));
    let wide = object((0..3000).map(|n| (format!("f{n}"), json!({}))).collect());
    let itself = json!({"$ref": "#"});
    let mut repeated =
        object((0..400).map(|n| (format!("f{n}"), json!({"$ref": "#/$defs/links"}))).collect());
    let links = format!("{}\n\n[a]: https://example.com/{}", "[a] ".repeat(100), "x".repeat(500));
    repeated["$defs"] = json!({"links": {"description": links}});
    let cut = "This table is cut short";
    for (schema, count, words) in [
        (json!({"properties": {"a": wide, "z": {"type": "string", "nullable": true}}}), 500, "string | null"),
        (wide, 500, cut),
        (repeated, 401, "The rest is in the schema"),
        (nested(20), 9, cut),
        (nested(70), 0, "cannot be shown as a table"),
        (json!({"oneOf": vec![&itself; 400]}), 1, cut),
        (json!({"allOf": [itself], "items": itself}), 1, "array[]"),
        (json!({"properties": {"a": {"$ref": "#/$defs/gone"}}}), 2, "more rules"),
        (json!({"enum": Vec::from_iter(0..5000)}), 1, "and 4970 more"),
        (
            json!({"type": 7, "properties": [], "required": "a", "allOf": {}, "enum": 1, "$ref": 2}),
            1,
            "object",
        ),
    ] {
        let shown = show(json!({"description": "Odd", "schema": schema})).await;
        assert_contains(between(&shown, r#"id="card-fields""#, "</section>"), words);
        assert_eq!(rows(&shown).len(), count, "{words}");
    }
    let sparse = format!("{}\n{}\n{}", "|a".repeat(1000), "|-".repeat(1000), "|b\n".repeat(1000));
    assert_lacks(&show(json!({"description": sparse})).await, "<td>");
}

async fn types_are_grouped_paged_and_found(engine: Engine) {
    let app = App::start(engine).await;
    let (team, mut owner) = acme(&app).await;
    fill(&app, 300, 10).await;
    let late = format!("# Heading\n\nIt began.\n\n{} ÉCLAIR 가상머신 100%", "word ".repeat(1500));
    for (name, description) in
        [("vm", "Any"), ("vm.Started", &late), ("vm-image.built", "Built"), ("vm_lost", "Lost")]
    {
        app.api
            .put(&format!("/v1/event-types/{name}"), json!({"description": description}))
            .await
            .expect(201);
    }
    let list = page(&team, "event-types");
    let (mut shown, mut names) = (owner.read(&list).await, Vec::new());
    while shown.contains("Next page") {
        names.extend(listed(&shown).into_iter().map(String::from));
        shown = owner.read(&format!("{list}{}", href(&shown, "Next page"))).await;
    }
    assert_eq!(names, Vec::from_iter((1000..1300).map(|n| format!("big.t{n}"))));
    assert!(listed(&shown).ends_with(&["vm", "vm.Started", "vm_lost", "vm-image.built"]), "{shown}");
    assert_eq!(shown.matches("<h2>vm</h2>").count(), 1);
    assert_contains(&shown, ">It began.</p>");

    for sought in ["M.sTART", "éclair", "상머", "%", " began  VM "] {
        let query = serde_urlencoded::to_string([("find", sought)]).unwrap();
        assert_eq!(listed(&owner.read(&format!("{list}?{query}")).await), ["vm.Started"], "{sought}");
    }
    assert_contains(&owner.read(&format!("{list}?find=%00")).await, "Nothing matches");
    assert_eq!(
        listed(&owner.read(&format!("{list}?lang=ko&find=%ED%85%8C%EC%8A%A4%ED%8A%B8")).await),
        ["outhook.test"]
    );
}

/// Types `big.t1000` and on, each with a schema of about `bytes`.
async fn fill(app: &App, count: usize, bytes: usize) {
    let (description, schema) = ("It happened. ".repeat(20), json!({"description": "x".repeat(bytes)}));
    let insert = format!(
        "WITH RECURSIVE numbers (n) AS (SELECT 1000 UNION ALL SELECT n + 1 FROM numbers WHERE n < 999 + {count})
         INSERT INTO outhook.event_types (name, description, json_schema, archived)
         SELECT 'big.t' || n, '{description}', '{schema}', false FROM numbers"
    );
    app.sql().await.execute(&insert).await;
}

async fn no_reply_grows_with_the_catalogue(engine: Engine) {
    let app = Site::new(engine).await.with("SVIX_API", "true").start().await;
    let (team, mut owner) = acme(&app).await;
    let hook = team.webhook("/hook").await;
    app.api.put("/v1/event-types/big", json!({"description": "First"})).await.expect(201);
    fill(&app, 1999, 23_000).await;

    let (mut query, mut names, mut resources) = (String::new(), Vec::new(), Vec::new());
    loop {
        let reply = app.api.get(&format!("/v1/resources{query}")).await;
        assert!(reply.body.len() < 4_400_000, "{} bytes", reply.body.len());
        let page = reply.expect(200);
        for resource in page["items"].as_array().unwrap() {
            resources.push(text(&resource["name"]));
            names.extend(resource["events"].as_array().unwrap().iter().map(|event| text(&event["name"])));
        }
        let Some(cursor) = page["next_cursor"].as_str() else { break };
        query = format!("?cursor={cursor}");
    }
    resources.dedup();
    assert_eq!(resources, ["big", "billing", "outhook"]);
    assert!(names.is_sorted_by(|one, next| one < next) && names.len() == 2008, "{} names", names.len());
    assert_eq!(app.api.get("/v1/resources?cursor=big").await.expect(200)["items"][0]["name"], "billing");

    // A request that read the last type's schema would now fail.
    app.sql()
        .await
        .execute("UPDATE outhook.event_types SET json_schema = '{' WHERE name = 'big.t2998'")
        .await;
    for (rest, most) in [
        ("event-types", 50_000),
        ("event-types?find=t2998", 10_000),
        ("event-types/big.t2000", 40_000),
        ("guide", 100_000),
        ("webhooks", 250_000),
        (&format!("webhooks/{}", hook.id), 350_000),
    ] {
        let bytes = owner.read(&page(&team, rest)).await.len();
        assert!(bytes < most, "{rest} has {bytes} bytes");
    }
    for list in ["/v1/event-types?limit=250", "/api/v1/event-type?limit=250&with_content=true"] {
        let reply = app.api.get(list).await;
        assert!(reply.status == 200 && reply.body.len() < 4_400_000, "{list} has {} bytes", reply.body.len());
    }
    app.api.post(&format!("{}/test", hook.path), json!({"type": "outhook.test"})).await.expect(200);
}
