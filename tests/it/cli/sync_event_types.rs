//! `outhook event-types sync` and `export`, and the routes behind them.
use super::import_event_types::{SHOP, reference, webhook};
use crate::harness::*;
use std::process::Command;

on_both_engines!(the_catalogue_follows_a_document, importing_an_export_changes_nothing);

const IMPORT: &str = "/v1/event-types/import";

/// As CI runs it: with a URL and a token, and no other setting.
async fn remote(app: &App, arguments: &[&str]) -> Output {
    let mut command = app.command(&[&["event-types"], arguments].concat());
    command.env_clear().env("OUTHOOK_URL", app.api.url("")).env("OUTHOOK_TOKEN", OPERATOR_TOKEN);
    Process::run(&mut command).await
}

async fn sync(app: &App, document: impl AsRef<[u8]>, more: &[&str]) -> Output {
    std::fs::write(app.path("openapi"), document).unwrap();
    remote(app, &[&["sync", "openapi"], more].concat()).await
}

async fn stored(app: &App, name: &str) -> Value {
    app.api.get(&format!("/v1/event-types/{name}")).await.expect(200)
}

async fn put(app: &App, name: &str, body: impl ToString) {
    let reply = app.api.send("PUT", &format!("/v1/event-types/{name}"), body.to_string()).await;
    assert!(reply.status < 300, "{reply:?}");
}

/// The messages about one type.
fn said(remarks: &Value, name: &str) -> String {
    let about = remarks.as_array().unwrap().iter().filter(|remark| remark["name"] == name);
    about.map(|remark| text(&remark["message"])).collect()
}

async fn the_catalogue_follows_a_document(engine: Engine) {
    let app = App::start(engine).await;
    // The route's last word is a name like any other.
    put(&app, "import", json!({"description": "Old", "schema": {}, "enforce": true})).await;
    put(&app, "billing.spend.threshold_reached", json!({"description": "In our words"})).await;
    let checked = sync(&app, SHOP, &["--check", "--archive-missing"]).await;
    assert_contains(&checked.stdout, "category.moved: new\norder.paid: new\nimport: archived\n");
    assert_contains(&checked.failure(), "differs from");
    app.api.get("/v1/event-types/order.paid").await.expect(404);

    assert_contains(&sync(&app, SHOP, &[]).await.success(), "2 new, 0 changed, 0 unchanged, 0 bad");
    let saved_on_windows = format!("\u{feff}{SHOP}").replace('\n', "\r\n").replace("\n  ", "\n     ");
    let utf16 = Vec::from_iter(saved_on_windows.encode_utf16().flat_map(u16::to_le_bytes));
    sync(&app, utf16, &["--check"]).await.success();
    assert_eq!(
        app.api.send("POST", IMPORT, saved_on_windows).await.expect(200)["unchanged"],
        json!(["category.moved", "order.paid"])
    );
    sync(&app, SHOP, &["--check", "--archive-missing"]).await.failure();
    assert_eq!(
        sync(&app, SHOP, &["--archive-missing", "--json"]).await.json()["archived"],
        json!(["import"])
    );
    let archived =
        json!({"name": "import", "description": "Old", "schema": {}, "archived": true, "enforce": true});
    assert_eq!(stored(&app, "import").await, archived);
    // After the two puts: neither a check nor an unchanged type left an entry.
    let audited = app.api.list("/v1/audit").await;
    let actions = Vec::from_iter(audited.iter().map(|entry| text(&entry["action"])));
    let actions = Vec::from_iter(actions.iter().filter_map(|action| action.strip_prefix("event_type.")));
    assert_eq!(actions, ["updated", "created", "created", "created", "created"]);
    sync(&app, SHOP, &["--check", "--archive-missing"]).await.success();

    // What would be refused for an enforced type is a warning for another, and a bad type is not a missing one.
    let number = json!({"description": "Old", "schema": {"type": "number"}, "enforce": true});
    for name in ["kept", "unsound", "misfit"] {
        put(&app, name, &number).await;
    }
    let misfit = webhook(json!({"schema": {"type": "string"}, "example": 1}));
    let webhooks = json!({
        "kept": webhook(json!({"schema": {"type": "string"}})),
        "unsound": webhook(json!({"schema": {"type": "text"}})),
        "misfit": misfit,
        "order.paid": misfit,
    });
    let document = json!({"webhooks": webhooks});
    let report = app.api.post(&format!("{IMPORT}?archive_missing=true"), document.clone()).await.expect(200);
    assert_eq!(
        [&report["changed"], &report["bad"], &report["archived"]],
        [&json!(["kept", "order.paid"]), &json!(["misfit", "unsound"]), &json!(["category.moved"])]
    );
    assert_contains(&said(&report["errors"], "misfit"), "example does not match");
    assert_contains(&said(&report["warnings"], "order.paid"), "example does not match");
    let (kept, unsound) = (stored(&app, "kept").await, stored(&app, "unsound").await);
    assert_eq!((&kept["enforce"], &kept["schema"]["type"]), (&json!(true), &json!("string")));
    assert_eq!((&unsound["archived"], &unsound["schema"]), (&Value::Null, &number["schema"]));
    assert_contains(
        &sync(&app, document.to_string(), &[]).await.failure(),
        "unsound: not imported: schema cannot",
    );
    // A type that returns is listed again only if the file decides what is archived.
    let old = json!({"webhooks": {"import": webhook(json!({"schema": {"type": "object"}}))}});
    assert_eq!(app.api.post(IMPORT, old).await.expect(200)["changed"], json!(["import"]));
    assert_eq!(stored(&app, "import").await["archived"], true);
    let checked = sync(&app, SHOP, &["--check", "--archive-missing"]).await;
    assert_contains(&checked.stdout, "category.moved: changed\n");
    assert_eq!(stored(&app, "category.moved").await["archived"], true);
    sync(&app, SHOP, &["--archive-missing"]).await.success();
    assert_eq!(stored(&app, "category.moved").await["archived"], Value::Null);
    assert_contains(&sync(&app, "paths: {}", &["--archive-missing"]).await.failure(), "no webhooks");
    let all_bad = sync(&app, "webhooks: {ci: build}", &["--archive-missing"]).await;
    assert_contains(&all_bad.stdout, " 0 archived, 1 bad");
    app.api.delete("/v1/event-types/import").await.expect(204);
}

#[tokio::test]
async fn a_type_gets_the_name_that_its_events_have() {
    let app = App::start(Engine::Sqlite).await;
    let typed =
        |name: &str| webhook(json!({"schema": {"allOf": [{"properties": {"type": {"enum": [name]}}}]}}));
    put(&app, "job_failed", json!({"description": "From an earlier import"})).await;
    let mut document = json!({
        "webhooks": {
            "/AUTHORISATION": webhook(json!({"schema": {}})),
            "batch_cancelled": typed("batch.cancelled"),
            "OrderPaidEvent": typed("ORDER_PAID"),
            "job_failed": typed("job.failed"),
            "card.added": typed("card"),
            "payment_added": typed("card"),
            "run_v1": typed("run.done"),
            "run_v2": typed("run.done"),
            "two.ways": typed("a"),
        },
        "x-webhooks": {"batch_cancelled": typed("batch.cancelled"), "two.ways": typed("b")},
    });
    let syncing = format!("{IMPORT}?archive_missing=true");
    let report = app.api.post(&syncing, document.clone()).await.expect(200);
    let new =
        ["AUTHORISATION", "ORDER_PAID", "batch.cancelled", "card.added", "payment_added", "run_v1", "run_v2"];
    assert_eq!(
        [&report["new"], &report["changed"], &report["archived"], &report["bad"]],
        [&json!(new), &json!(["job_failed"]), &json!([]), &json!(["two.ways"])]
    );
    assert_contains(&said(&report["errors"], "two.ways"), "differ");
    assert_eq!(said(&report["warnings"], "card.added"), "");
    for (name, warning) in [
        ("batch.cancelled", "not by its key, batch_cancelled"),
        ("job_failed", "calls the event job.failed, but a type called job_failed is stored already"),
        ("payment_added", "has the type card"),
        ("run_v2", "another webhook has that name"),
    ] {
        assert_contains(&said(&report["warnings"], name), warning);
    }

    // A label whose body is lost no longer says which type is its own.
    document["x-webhooks"] = json!({});
    document["webhooks"]["batch_cancelled"] = webhook(json!({"schema": reference("Gone")}));
    let report = app.api.post(&syncing, document).await.expect(200);
    assert_eq!((&report["bad"], &report["archived"]), (&json!(["batch_cancelled"]), &json!([])));
    assert_contains(&said(&report["warnings"], "batch_cancelled"), "nothing is archived");
}

#[tokio::test]
async fn openapis_own_keywords_become_plain_json_schema() {
    let app = App::start(Engine::Sqlite).await;
    let pet = json!({"type": "object", "properties": {"kind": {"type": "string"}}});
    let schema = json!({"$schema": "https://spec.openapis.org/oas/3.1/dialect/base", "properties": {
        "note": {"type": "string", "nullable": true},
        "size": {"type": "string", "enum": ["S"], "nullable": true},
        "strict": {"type": "string", "nullable": false},
        "owner": {"$ref": "#/components/schemas/Owner", "nullable": true},
        "seller": {"allOf": [reference("Owner")], "nullable": true},
        "price": {"minimum": 0, "exclusiveMinimum": true, "maximum": 9, "exclusiveMaximum": false},
        "nullable": {"type": "boolean"},
        "pet": {
            "oneOf": [reference("Cat"), reference("Dog")],
            "discriminator": {"propertyName": "kind", "mapping": {"cat": "#/components/schemas/Cat", "dog": "Dog"}},
        },
        "stray": {"oneOf": [reference("Cat"), reference("Dog")], "discriminator": {"propertyName": "kind"}},
    }});
    let owner = json!({"$id": "urn:owner", "type": "object", "properties": {"boss": reference("Owner")}});
    let document = json!({
        "openapi": "3.0.3",
        "x-webhooks": {"pet.sold": webhook(json!({"schema": schema}))},
        "components": {"schemas": {"Cat": pet, "Dog": pet, "Owner": owner}},
    });
    assert_eq!(app.api.post(IMPORT, document).await.expect(200)["warnings"], json!([]));
    let schema = stored(&app, "pet.sold").await["schema"].take();
    assert_eq!(schema["properties"]["note"], json!({"type": ["string", "null"]}));
    assert!(!schema.to_string().contains("components"), "{schema}");

    put(&app, "pet.sold", json!({"description": "Sold", "schema": schema, "enforce": true})).await;
    let events = format!("/v1/teams/{}/events", app.team("acme").await.id);
    for (data, is_valid) in [
        (json!({"note": null, "size": null, "owner": null, "seller": null, "price": 9}), true),
        (json!({"pet": {"kind": "cat"}, "owner": {"boss": {}}}), true),
        (json!({"pet": {"kind": "dog"}, "stray": {"kind": "Dog"}}), true),
        (json!({"pet": {"kind": "cow"}}), false),
        (json!({"strict": null}), false),
        (json!({"seller": 1}), false),
        (json!({"owner": {"boss": null}}), false),
        (json!({"price": 0}), false),
        (json!({"nullable": 1}), false),
    ] {
        // A type's example is held to its schema as its events are.
        let body = json!({"description": "Sold", "schema": schema, "example": data, "enforce": true});
        assert_eq!(app.api.put("/v1/event-types/pet.sold", body).await.status == 200, is_valid, "{data}");
        if is_valid {
            app.api.post(&events, json!({"type": "pet.sold", "data": data})).await.expect(202);
        }
    }
    // That `seller` may also be null does not hide what is wrong within it.
    let refusal = app.api.post(&events, json!({"type": "pet.sold", "data": {"seller": {"boss": 1}}})).await;
    assert_contains(&refusal.expect(422).to_string(), "at data.seller.boss, value is not of type");
}

async fn importing_an_export_changes_nothing(engine: Engine) {
    let app = App::start(engine).await;
    sync(&app, SHOP, &[]).await.success();
    let by_hand = r##"{"description": " Spaced\n", "example": null, "schema": {
        "$id": "https://example.com/tree", "type": "object", "required": ["type", "size"],
        "properties": {
            "type": {"const": "tree.grown"}, "size": {"$ref": "#/definitions/Size"},
            "branches": {"type": "array", "items": {"$ref": "#"}}, "far": {"$ref": "https://example.com/far"}
        },
        "definitions": {"Size": {"type": "number", "maximum": 1.50, "nullable": true}}, "examples": [{}]}}"##;
    put(&app, "tree", by_hand).await;
    let deep = format!("{}{}", "[".repeat(200), "]".repeat(200));
    put(&app, "deep", format!(r#"{{"description": "Deep", "example": {deep}}}"#)).await;
    put(&app, "bare", json!({"description": "Nothing more"})).await;
    put(&app, "gone", json!({"description": "Gone", "archived": true})).await;
    // Enough for several steps, both in and out.
    let wide = webhook(json!({"schema": {"description": "x".repeat(100_000)}}));
    let webhooks: Value = (0..30).map(|n| (format!("wide.n{n}"), wide.clone())).collect();
    sync(&app, json!({"webhooks": webhooks}).to_string(), &[]).await.success();

    let export = remote(&app, &["export"]).await.success();
    let document: Value = serde_json::from_str(&export).unwrap();
    assert_eq!((&document["openapi"], &document["webhooks"]["gone"]), (&json!("3.1.0"), &Value::Null));
    let report = sync(&app, &export, &["--check", "--archive-missing", "--json"]).await.json();
    let unchanged = report["unchanged"].as_array().unwrap().iter().map(text);
    let described = unchanged.filter(|name| !name.starts_with("outhook.") && !name.starts_with("billing."));
    assert_eq!((described.count(), &report["warnings"]), (35, &json!([])));
    let edited = export.replace("1.50", "2");
    assert_eq!(app.api.send("POST", IMPORT, edited).await.expect(200)["changed"], json!(["tree"]));

    std::fs::write(app.path("events.json"), export).unwrap();
    let program = r#"import type { webhooks } from "./events";
        type Data<Name extends keyof webhooks> = webhooks[Name]["post"]["requestBody"]["content"]["application/json"];
        const tree: Data<"tree"> = { type: "tree.grown", size: 1, branches: [{ type: "tree.grown", size: null }] };
        const order: Data<"order.paid"> = { total: 1, default: 2 };
        // @ts-expect-error
        const wrong: Data<"tree"> = { type: "tree.grown", size: "big" };"#;
    std::fs::write(app.path("use.ts"), program).unwrap();
    let tools =
        [("openapi-typescript", "events.json -o events.ts"), ("tsc", "--strict --noEmit --lib es5 use.ts")];
    for (tool, arguments) in tools.into_iter().filter(|_| engine == Engine::Sqlite) {
        let mut command = Command::new(format!("{}/node_modules/.bin/{tool}", env!("CARGO_MANIFEST_DIR")));
        Process::run(command.args(arguments.split(' ')).current_dir(app.path(""))).await.success();
    }
}

#[tokio::test]
async fn both_routes_take_a_whole_api_document_and_several_at_once() {
    let app = Site::new(Engine::Sqlite).await.with("SVIX_API", "true").start().await;
    put(&app, "old", json!({"description": "Old"})).await;
    let document = |name: &str| json!({"info": "x".repeat(3 << 20), "webhooks": {name: webhook(json!({}))}});
    let svix = "/api/v1/event-type/import/openapi";
    let (first, second, third) = tokio::join!(
        app.api.post(svix, json!({"spec": document("a")})),
        app.api.post(svix, json!({"specRaw": document("b").to_string()})),
        app.api.post(IMPORT, document("c")),
    );
    assert_eq!(first.expect(200)["data"]["modified"], json!(["a"]));
    assert_eq!(
        (&second.expect(200)["data"]["modified"], &third.expect(200)["new"]),
        (&json!(["b"]), &json!(["c"]))
    );

    let mut with_bad = document("d");
    with_bad["webhooks"]["no name"] = webhook(json!({}));
    assert_contains(
        &app.api.post(svix, json!({"spec": with_bad})).await.expect(422).to_string(),
        "no name: ",
    );
    app.api.get("/v1/event-types/d").await.expect(404);
    let replaced = app.api.post(svix, json!({"spec": document("a"), "replaceAll": true})).await.expect(200);
    assert_eq!(replaced["data"]["modified"], json!(["b", "c", "old"]));
    app.api.put(IMPORT, document("e")).await.expect(413);

    // Aliases multiply values, or the bytes of one.
    let levels = (1..40).map(|n| format!("a{n}: &a{n} [*a{0}, *a{0}, *a{0}]\n", n - 1));
    let long = format!("a: &a {}\nb: [{}]", "x".repeat(1 << 20), "*a,".repeat(5000));
    for multiplied in [format!("a0: &a0 x\n{}", String::from_iter(levels)), long] {
        assert_contains(&app.api.send("POST", IMPORT, multiplied).await.expect(422).to_string(), "as YAML");
    }
}
