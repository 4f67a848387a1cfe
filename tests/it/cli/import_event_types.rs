//! `outhook import event-types`
use crate::harness::*;

on_both_engines!(a_documents_webhooks_become_event_types);

pub const SHOP: &str = include_str!("webhooks.yaml");

async fn import(site: &Site, document: impl AsRef<[u8]>, more: &[&str]) -> Output {
    std::fs::write(site.path("openapi"), document).unwrap();
    site.run(&[&["import", "event-types", "openapi"], more].concat()).await
}

/// A webhook whose JSON body is described by `media`.
pub fn webhook(media: Value) -> Value {
    json!({"post": {"summary": "It happened", "requestBody": {"content": {"application/json": media}}}})
}

pub fn reference(name: impl std::fmt::Display) -> Value {
    json!({"$ref": format!("#/components/schemas/{name}")})
}

async fn a_documents_webhooks_become_event_types(engine: Engine) {
    let app = App::start(engine).await;
    let summary = "Dry run: 2 new, 0 changed, 0 unchanged, 0 bad";
    assert_contains(&import(&app, SHOP, &["--dry-run"]).await.success(), summary);
    app.api.get("/v1/event-types/order.paid").await.expect(404);

    app.api
        .put("/v1/event-types/category.moved", json!({"description": "Old", "archived": true}))
        .await
        .expect(201);
    let output = import(&app, SHOP, &[]).await;
    assert_eq!(output.stderr, "");
    assert_contains(&output.success(), "1 new, 1 changed, 0 unchanged, 0 bad");

    let paid = app.api.get("/v1/event-types/order.paid").await;
    for written in [
        r#""description":"An order was paid.\n주문이 결제되었습니다.""#,
        r#"{"id":123456789012345678901234567890123456789012,"paid_on":"2026-03-01","#,
        r#""country":"NO""#,
        r#""postcode":"01234""#,
        r#""total":19.90"#,
    ] {
        assert_contains(&paid.body, written);
    }
    let order = json!({
        "type": "object",
        "properties": {
            "total": {"type": "number", "description": "With tax"},
            "default": {"$ref": "#/$defs/Money", "minimum": 0},
        },
        "default": {"$ref": "#/not/followed"},
        "$defs": {"Money": {"type": "number", "description": "An amount"}},
    });
    assert_eq!(paid.json()["schema"], order);

    let moved = app.api.get("/v1/event-types/category.moved").await.expect(200);
    let category =
        json!({"properties": {"parent": {"$ref": "#/$defs/Category"}}, "examples": [{"parent": null}]});
    assert_eq!((&moved["description"], &moved["archived"]), (&json!("A category moved"), &json!(true)));
    assert_eq!(moved["example"], json!({"parent": null}));
    assert_eq!(moved["schema"]["properties"], category["properties"]);
    assert_eq!(moved["schema"]["$defs"], json!({"Category": category}));
}

#[tokio::test]
async fn every_way_of_saving_it_reads_the_same() {
    let app = App::start(Engine::Sqlite).await;
    let json = "{\n\t\"webhooks\": {\"a\": {\"post\": {\"summary\": \"\\ud83d\\ude00 é\", \"requestBody\": {\"content\":\n\t\
                {\"*/*\": {\"schema\": true, \"example\": {\"z\": 1e400, \"a\": 0.10000000000000000001}}}}}}}}\n";
    for (document, unchanged) in [(SHOP, 2), (json, 1)] {
        import(&app, document, &[]).await.success();
        let utf16 = |bytes: fn(u16) -> [u8; 2]| -> Vec<u8> {
            format!("\u{feff}{document}").replace('\n', "\r\n").encode_utf16().flat_map(bytes).collect()
        };
        for saved in [
            format!("\u{feff}{document}").into_bytes(),
            format!("\n\n{document}").replace('\n', "\r\n").into_bytes(),
            document.trim_end().into(),
            utf16(u16::to_le_bytes),
            utf16(u16::to_be_bytes),
        ] {
            assert_eq!(
                import(&app, saved, &[]).await.success(),
                format!("0 new, 0 changed, {unchanged} unchanged, 0 bad\n")
            );
        }
    }
    let stored =
        r#"{"name":"a","description":"😀 é","example":{"z":1e400,"a":0.10000000000000000001},"schema":{}}"#;
    assert_eq!(app.api.get("/v1/event-types/a").await.body, stored);
}

#[tokio::test]
async fn a_document_that_cannot_be_read_says_why() {
    let site = Site::new(Engine::Sqlite).await;
    site.run(&["migrate"]).await.success();
    let aliases = |value: fn(usize) -> String| {
        (1..40)
            .map(|n| format!("a{n}: &a{n} {}\n", value(n - 1)))
            .fold("a0: &a0 x\n".to_owned(), |all, line| all + &line)
    };
    let multiplied = aliases(|n| format!("[*a{n}, *a{n}, *a{n}]"));
    let nested = aliases(|n| format!("{}*a{n}{}", "[".repeat(60), "]".repeat(60)));
    let deep = format!("{{\"a\":{}{}}}", "[".repeat(100_000), "]".repeat(100_000));
    for (document, cause) in [
        (&b""[..], "no webhooks"),
        (b"paths: {}", "no webhooks"),
        (b"webhooks: [a]", "give webhooks as a map"),
        (b"webhooks:\n  a: {}\n  a: {}", "line 3"),
        (b"webhooks: !include other.yaml", "include"),
        (b"webhooks: {a: {}}\n---\nwebhooks: {b: {}}", "document"),
        (b"info: caf\xe9", "save it as UTF-8"),
        (b"{\n// A comment\n\"webhooks\": {}}", "not valid JSON"),
        (b"{\n\"webhooks\": {\"a\": {}, \"a\": {}}}", "line 2 cannot be read: it has the key \"a\" twice"),
        (deep.as_bytes(), "levels deep"),
        (multiplied.as_bytes(), "cannot be read as YAML"),
        (nested.as_bytes(), "cannot be read as YAML"),
    ] {
        assert_contains(&import(&site, document, &[]).await.failure(), cause);
    }
}

#[tokio::test]
async fn each_bad_or_doubtful_webhook_is_named_and_the_rest_are_imported() {
    let app = App::start(Engine::Sqlite).await;
    let bad = [
        ("Order paid", webhook(json!({})), "dotted words"),
        ("outhook.test", webhook(json!({})), "reserved"),
        ("empty", json!({}), "no operation"),
        ("outside", webhook(json!({"schema": {"items": {"$ref": "other.yaml#/A"}}})), "bundle the document"),
        ("missing", webhook(json!({"schema": reference("Gone")})), "points at nothing"),
        ("looping", webhook(json!({"schema": {"items": reference("Loop")}})), "only to other $refs"),
        ("unquoted", webhook(json!({"schema": {"$ref": null}})), "put quotes"),
        ("large", webhook(json!({"example": "x".repeat(300_000)})), "larger than 256 KiB"),
    ];
    let doubtful = [
        ("bare", json!({"post": {}}), "no description"),
        ("form", json!({"post": {"requestBody": {"content": {"text/xml": {}}}}}), "no JSON requestBody"),
        ("twice", json!({"post": {}, "put": {}}), "its put is left out"),
        ("old", json!({"post": {"deprecated": true}}), "deprecated"),
        ("linked", webhook(json!({"examples": {"a": {"externalValue": "a.json"}}})), "has no value"),
        ("quoted", webhook(json!({"example": "{\"a\": 1}"})), "kept as a text"),
        ("pointing", webhook(json!({"example": reference("Loop")})), "not followed"),
        ("wrapped", webhook(json!({"example": {"type": "a", "data": {}}})), "envelope"),
    ];
    let webhooks: Value =
        bad.iter().chain(&doubtful).map(|(name, webhook, _)| (*name, webhook.clone())).collect();
    let document = json!({"webhooks": webhooks, "components": {"schemas": {"Loop": reference("Loop")}}});
    let report = import(&app, document.to_string(), &[]).await.failure();

    for (webhooks, kind) in [(bad, "not imported"), (doubtful, "warning")] {
        for (name, _, cause) in webhooks {
            let says = |line: &str| line.starts_with(&format!("{name}: {kind}: ")) && line.contains(cause);
            assert!(report.lines().any(says), "{name}: {report}");
        }
    }
    assert_eq!(app.sql().await.count("outhook.event_types").await, 8);
}

#[tokio::test]
async fn a_schema_that_would_multiply_or_nest_deeply_keeps_its_references() {
    let app = App::start(Engine::Sqlite).await;
    let mut schemas = json!({"Wide40": {"type": "null"}, "Deep1000": {"type": "null"}});
    (0..40).for_each(|n| {
        schemas[format!("Wide{n}")] = json!({"anyOf": vec![reference(format!("Wide{}", n + 1)); 3]})
    });
    (0..1000)
        .for_each(|n| schemas[format!("Deep{n}")] = json!({"items": reference(format!("Deep{}", n + 1))}));
    let [wide, deep] = ["Wide0", "Deep0"].map(|name| webhook(json!({"schema": reference(name)})));
    let document = json!({"webhooks": {"wide": wide, "deep": deep}, "components": {"schemas": schemas}});
    // As YAML, and as deep as that may be.
    import(
        &app,
        format!("---\n{document}").replacen('{', &format!("{{a: {}{},", "[".repeat(126), "]".repeat(126)), 1),
        &[],
    )
    .await
    .success();

    for (name, count) in [("wide", 41), ("deep", 1001)] {
        let schema = app.api.get(&format!("/v1/event-types/{name}")).await.expect(200)["schema"].take();
        assert_eq!(schema["$defs"].as_object().unwrap().len(), count);
        assert!(!schema.to_string().contains("#/components"));
    }
}
