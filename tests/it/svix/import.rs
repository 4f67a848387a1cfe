//! `outhook import svix`
use super::stand_in::{StandIn, TOKEN};
use super::{SECRET, start};
use crate::harness::certificates::Identity;
use crate::harness::*;
use std::process::Command;

on_both_engines!(
    a_receiver_goes_on_verifying_and_a_second_run_changes_what_changed,
    what_cannot_be_carried_is_named_and_never_widens_an_endpoint,
    an_authority_is_carried_and_each_other_destination_is_named,
    an_import_that_breaks_off_is_finished_by_the_next,
    an_endpoint_keeps_its_private_key,
    an_endpoint_that_was_given_a_secret_stays_enabled,
    a_second_run_enables_only_what_the_first_disabled,
    a_second_run_does_not_bring_back_a_secret,
    a_second_run_does_not_bring_back_what_was_deleted,
);

async fn import(app: &App, svix: &StandIn, arguments: &[&str]) -> Output {
    let mut command = app.command(&[&["import", "svix", "--from", &svix.url], arguments].concat());
    Process::spawn(command.env("SVIX_AUTH_TOKEN", TOKEN)).wait_up_to(10 * MINUTE).await
}

async fn with_shop() -> StandIn {
    let svix = StandIn::start().await;
    svix.add("app", json!({"id": "app_1", "name": "Shop", "uid": "shop", "metadata": {"plan": "pro"}}));
    svix
}

async fn endpoint(app: &App, id: &str) -> Value {
    app.api.get(&format!("/api/v1/app/app_1/endpoint/{id}")).await.expect(200)
}

async fn publish(app: &App, channel: &str) -> String {
    let message = json!({"eventType": "order.paid", "payload": {"order": 7}, "channels": [channel]});
    text(&app.api.post("/api/v1/app/app_1/msg", message).await.expect(202)["id"])
}

async fn a_receiver_goes_on_verifying_and_a_second_run_changes_what_changed(engine: Engine) {
    let (app, svix) = (start(engine).await, with_shop().await);
    svix.add(
        "event-type",
        json!({"name": "order.paid", "description": "", "schemas": {"1": {"type": "object"}}}),
    );
    let url = app.receiver.url("/eu").replace("://", "://shop:open%20sesame@");
    let eu = json!({
        "id": "ep_eu", "uid": "eu", "url": url, "description": "", "channels": ["eu"], "filterTypes": ["order.paid"],
        "metadata": {"region": "eu"}, "rateLimit": 50,
    });
    svix.add_endpoint("app_1", eu, json!({"headers": {"headers": {"X-Tenant": "seven"}, "sensitive": []}}));
    for number in 0..11 {
        let quiet =
            json!({"id": format!("ep_{number}"), "url": app.receiver.url("/quiet"), "channels": ["none"]});
        svix.add_endpoint("app_1", quiet, json!({}));
    }
    assert_contains(&import(&app, &svix, &["--dry-run"]).await.success(), "Endpoints: 12 new");
    app.api.get("/api/v1/app/app_1").await.expect(404);
    assert_contains(&import(&app, &svix, &[]).await.success(), "Endpoints: 12 new");

    let shop = app.api.get("/api/v1/app/shop").await.expect(200);
    assert_eq!((&shop["id"], &shop["metadata"]), (&json!("app_1"), &json!({"plan": "pro"})));
    assert_eq!(
        (&endpoint(&app, "eu").await["id"], &endpoint(&app, "ep_eu").await["throttleRate"]),
        (&json!("ep_eu"), &json!(50))
    );
    publish(&app, "us").await;
    let id = publish(&app, "eu").await;
    let request = app.receiver.first("/eu").await;
    let headers = ["svix-id", "x-tenant", "authorization"].map(|name| request.header(name));
    assert_eq!(headers, [&id, "seven", "Basic c2hvcDpvcGVuIHNlc2FtZQ=="]);
    let verify =
        "import json, sys, svix; svix.Webhook(sys.argv[1]).verify(sys.argv[2], json.loads(sys.argv[3]))";
    let signed = ["svix-id", "svix-timestamp", "svix-signature"].map(|name| (name, request.header(name)));
    let signed = Value::from_iter(signed).to_string();
    Process::run(Command::new("python3").args(["-c", verify, SECRET, &request.body, &signed]))
        .await
        .success();

    let entries = app.api.list("/v1/audit").await.len();
    assert_contains(&import(&app, &svix, &[]).await.success(), "Endpoints: 0 new, 0 changed, 12 unchanged");
    assert_eq!(app.api.list("/v1/audit").await.len(), entries);

    let rotated = "whsec_AAECAwQFBgcICQoLDA0ODxAREhMUFRYX";
    svix.state().documents.insert("app/app_1/endpoint/ep_eu/secret".into(), json!({"key": rotated}));
    svix.state().documents.get_mut("app/app_1/endpoint").unwrap().as_array_mut().unwrap().pop();
    let second = import(&app, &svix, &[]).await;
    assert_contains(&second.stdout, "Endpoints: 0 new, 1 changed, 10 unchanged");
    assert_contains(&second.failure(), "ep_10: disabled: Svix no longer has it");
    assert_eq!(endpoint(&app, "ep_10").await["disabled"], true);
    import(&app, &svix, &[]).await.success();
    publish(&app, "eu").await;
    let request = &app.receiver.wait_for("/eu", 2).await[1];
    assert!(request.is_signed_with(rotated) && request.is_signed_with(SECRET));
    assert_eq!((app.receiver.count("/eu"), app.receiver.count("/quiet")), (2, 0));
}

async fn what_cannot_be_carried_is_named_and_never_widens_an_endpoint(engine: Engine) {
    let (app, svix) = (start(engine).await, with_shop().await);
    svix.add("app", json!({"id": "app_2", "name": "Taken", "uid": "outhook"}));
    svix.add_endpoint("app_2", json!({"id": "ep_orphan", "url": app.receiver.url("/")}), json!({}));
    svix.add("event-type", json!({"name": "a..b", "description": "Odd"}));
    svix.add("event-type", json!({"name": "old", "description": "Old", "deprecated": true}));
    let hidden = json!({"headers": {"headers": {}, "sensitive": ["Authorization"]}});
    let cases = [
        ("ep_long", json!({"description": "x".repeat(2000)}), json!({}), "its description is cut"),
        ("ep_private", json!({"url": "https://127.0.0.2/"}), json!({}), "not imported"),
        ("ep_channels", json!({"channels": ["a/b"]}), json!({}), "imported disabled: its channels"),
        ("ep_types", json!({"eventTypes": ["a..b"]}), json!({}), "imported disabled: its event types"),
        ("ep_hidden", json!({}), hidden, "imported disabled: Svix hides its header Authorization"),
        (
            "ep_header",
            json!({}),
            json!({"headers": {"headers": {"Via": "x"}, "sensitive": []}}),
            "imported disabled: its header Via",
        ),
        ("ep_ca", json!({}), json!({"ca": {"cert": "no PEM"}}), "imported disabled: its tls.ca"),
        ("ep_key", json!({}), json!({"secret": {"key": "whpk_AAAA"}}), "imported disabled: it signs with"),
        (
            "ep_script",
            json!({}),
            json!({"transformation": {"enabled": true, "code": "("}}),
            "imported disabled: its transformation",
        ),
        (
            "ep_oauth",
            json!({}),
            json!({"oauth-config": {"enabled": true}}),
            "imported disabled: it uses OAuth",
        ),
    ];
    for (id, fields, parts, _) in &cases {
        let mut endpoint = json!({"id": id, "url": app.receiver.url(&format!("/{id}"))});
        endpoint.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
        svix.add_endpoint("app_1", endpoint, parts.clone());
    }
    let complaints = import(&app, &svix, &[]).await.failure();
    for line in
        ["app_2: not imported", "ep_orphan: not imported", "a..b: not imported", "old: its deprecated"]
    {
        assert_contains(&complaints, line);
    }
    for (id, _, _, words) in cases {
        assert_contains(&complaints, &format!("{id}: {words}"));
        if words != "not imported" {
            assert_eq!(endpoint(&app, id).await["disabled"], words.contains("disabled"), "{id}");
        }
    }

    let database = Site::new(Engine::Postgres).await;
    let table = r#"CREATE TABLE endpoint (id varchar PRIMARY KEY, headers jsonb, deleted boolean);
        INSERT INTO endpoint VALUES ('ep_hidden', '{"authorization": "Bearer hidden"}', FALSE)"#;
    database.sql().await.execute_verbatim(table).await.unwrap();
    // A later run without the database keeps what this one brought.
    for arguments in [&["--headers-from", &database.database.url][..], &[]] {
        let complaints = import(&app, &svix, arguments).await.failure();
        assert!(!complaints.contains("hidden") && !complaints.contains(SECRET), "{complaints}");
    }
    publish(&app, "eu").await;
    assert_eq!(app.receiver.first("/ep_hidden").await.header("authorization"), "Bearer hidden");
}

async fn an_authority_is_carried_and_each_other_destination_is_named(engine: Engine) {
    let (app, svix) = (start(engine).await, with_shop().await);
    let authority = |name| json!({"cert": Identity::authority(name, None).pem()});
    let bank = json!({"id": "ep_bank", "uid": "bank", "url": "https://bank.receiver.test/"});
    svix.add_endpoint("app_1", bank, json!({"ca": authority("First"), "mtls-config": {"enabled": true}}));
    for number in 0..=100 {
        svix.add("app/app_1/destination", json!({"id": format!("sink_{number}"), "type": "amazonS3"}));
    }
    let (path, first) = ("/v1/teams/ext:shop/webhooks/ext:bank", import(&app, &svix, &[]).await);
    assert_contains(&first.stdout, "Endpoints: 1 new, 0 changed, 0 unchanged, 101 left out");
    assert_contains(
        &first.failure(),
        "sink_100: not imported: app_1 has it as a destination of type amazonS3",
    );
    assert_contains(&app.api.get(path).await.expect(200)["tls"]["ca"].to_string(), "First");

    // The authority must not pass for the client certificate that is still missing.
    svix.state().documents.remove("app/app_1/destination");
    assert_contains(
        &import(&app, &svix, &[]).await.failure(),
        "ep_bank: imported disabled: it uses mutual TLS",
    );
    let client = Identity::authority("Client", None);
    let tls = json!({"client_certificate": client.pem(), "client_key": client.key_pem()});
    app.api.patch(path, json!({"tls": tls})).await.expect(200);
    svix.state().documents.insert("app/app_1/endpoint/ep_bank/ca".into(), authority("Second"));
    import(&app, &svix, &[]).await.success();
    let shown = app.api.get(path).await.expect(200);
    assert_contains(&shown["tls"]["ca"].to_string(), "Second");
    assert_contains(&shown["tls"]["client_certificate"].to_string(), "Client");
    assert_eq!(endpoint(&app, "ep_bank").await["disabled"], false);
    assert_contains(&import(&app, &svix, &[]).await.success(), "0 changed, 1 unchanged");
}

/// `OUTHOOK_TEST_APPLICATIONS=3000` with `--nocapture` shows how long a large one takes.
async fn an_import_that_breaks_off_is_finished_by_the_next(engine: Engine) {
    let (app, svix) = (start(engine).await, StandIn::start().await);
    let count = std::env::var("OUTHOOK_TEST_APPLICATIONS").map_or(250, |count| count.parse().unwrap());
    for number in 0..count {
        let id = format!("app_{number}");
        svix.add_endpoint(
            &id,
            json!({"id": format!("ep_{number}"), "url": app.receiver.url("/")}),
            json!({}),
        );
        svix.add("app", json!({"id": id, "name": "Shop"}));
    }
    svix.state().broken = Some("app/app_120/endpoint/".into());
    let started = std::time::Instant::now();
    assert_contains(&import(&app, &svix, &[]).await.failure(), "it is safe to run again");
    svix.state().broken = None;
    assert!(!import(&app, &svix, &[]).await.success().contains(" 0 unchanged, 0 left out\nEndpoints"));
    println!("{count} applications took {:.1?} in two runs", started.elapsed());

    let sql = app.sql().await;
    assert_eq!(sql.count("outhook.teams WHERE name = 'Shop'").await, count);
    assert_eq!(sql.count("outhook.destinations").await, count);

    let mut wrong = app.command(&["import", "svix", "--from", &svix.url]);
    assert_contains(
        &Process::run(wrong.env("SVIX_AUTH_TOKEN", "wrong")).await.failure(),
        "check SVIX_AUTH_TOKEN",
    );
}

async fn an_endpoint_keeps_its_private_key(engine: Engine) {
    let (app, svix) = (start(engine).await, with_shop().await);
    let key = json!({"key": "whsk_AAECAwQFBgcICQoLDA0ODxAREhMUFRYXGBkaGxwdHh8="});
    svix.add_endpoint(
        "app_1",
        json!({"id": "ep_key", "url": app.receiver.url("/key")}),
        json!({"secret": key}),
    );
    import(&app, &svix, &[]).await.success();
    let shown = app.api.get("/api/v1/app/app_1/endpoint/ep_key/secret").await.expect(200);
    assert_eq!(shown["key"], "whpk_A6EHv/POEL4dcN0Y50vAmWfk1jCbpQ1fHdyGZBJVMbg=");
}

async fn an_endpoint_that_was_given_a_secret_stays_enabled(engine: Engine) {
    let (app, svix) = (start(engine).await, with_shop().await);
    let (endpoint, key) =
        (json!({"id": "ep_key", "url": app.receiver.url("/key")}), json!({"key": "whpk_AAAA"}));
    svix.add_endpoint("app_1", endpoint, json!({"secret": key}));
    assert_contains(&import(&app, &svix, &[]).await.failure(), "rotate its secret");
    let path = "/api/v1/app/app_1/endpoint/ep_key";
    app.api.post(&format!("{path}/secret/rotate"), json!({"key": SECRET})).await.expect(200);
    app.api.patch(path, json!({"disabled": false})).await.expect(200);

    assert_contains(&import(&app, &svix, &[]).await.failure(), "keeps the secret");
    publish(&app, "eu").await;
    assert!(app.receiver.first("/key").await.is_signed_with(SECRET));
}

async fn a_second_run_enables_only_what_the_first_disabled(engine: Engine) {
    let (app, svix) = (start(engine).await, with_shop().await);
    let endpoints = [("own", false), ("sdk", false), ("again", true), ("there", true)];
    for (uid, disabled) in endpoints {
        let url = app.receiver.url(&format!("/{uid}"));
        svix.add_endpoint(
            "app_1",
            json!({"id": format!("ep_{uid}"), "uid": uid, "url": url, "disabled": disabled}),
            json!({}),
        );
    }
    import(&app, &svix, &[]).await.success();
    let (own, sdk) = ("/v1/teams/ext:shop/webhooks/ext:own", "/api/v1/app/shop/endpoint/sdk");
    let again = "/api/v1/app/shop/endpoint/again";
    for (path, disabled) in [(own, true), (sdk, true), (again, false), (again, true)] {
        app.api.patch(path, json!({"disabled": disabled})).await.expect(200);
    }
    publish(&app, "eu").await;
    app.sql().await.publish("ext:shop", "order.paid", "{}").await;

    for endpoint in svix.state().documents.get_mut("app/app_1/endpoint").unwrap().as_array_mut().unwrap() {
        (endpoint["disabled"], endpoint["description"]) = (json!(false), json!("New"));
    }
    for arguments in [&["--dry-run"][..], &[]] {
        let complaints = import(&app, &svix, arguments).await.failure();
        for (uid, _) in endpoints {
            assert_eq!(
                complaints.contains(&format!("ep_{uid}: it stays disabled")),
                uid != "there",
                "{complaints}"
            );
        }
    }
    for (uid, _) in endpoints {
        let copy = endpoint(&app, uid).await;
        assert_eq!((&copy["disabled"], &copy["description"]), (&json!(uid != "there"), &json!("New")));
    }
    let held = app.api.get(own).await.expect(200);
    let deliveries = app.api.list("/v1/teams/ext:shop/deliveries").await;
    assert_eq!(Vec::from_iter(deliveries.iter().map(|it| &it["webhook_id"])), [&held["id"]; 2]);
}

async fn a_second_run_does_not_bring_back_a_secret(engine: Engine) {
    let (app, svix) = (start(engine).await, with_shop().await);
    svix.add_endpoint("app_1", json!({"id": "ep_1", "url": app.receiver.url("/")}), json!({}));
    import(&app, &svix, &[]).await.success();
    let path = "/api/v1/app/app_1/endpoint/ep_1/secret";
    let rotate_there = |key: &str| {
        svix.state().documents.insert("app/app_1/endpoint/ep_1/secret".into(), json!({"key": key}));
    };
    let [here, there, next] = ["A", "B", "C"].map(|letter| format!("whsec_{}", letter.repeat(32)));
    app.api.post(&format!("{path}/rotate"), json!({"key": here, "gracePeriodSeconds": 0})).await.expect(200);
    for (count, old) in [(1, SECRET), (2, &there)] {
        rotate_there(old);
        let complaints = import(&app, &svix, &[]).await.failure();
        assert_contains(&complaints, "ep_1: it keeps its secret");
        publish(&app, "eu").await;
        let request = &app.receiver.wait_for("/", count).await[count - 1];
        assert!(request.is_signed_with(&here) && !request.is_signed_with(old));
    }

    // Once the two agree again, a rotation at Svix comes over.
    for key in [here, next] {
        rotate_there(&key);
        import(&app, &svix, &[]).await.success();
        assert_eq!(app.api.get(path).await.expect(200)["key"], key);
    }
}

async fn a_second_run_does_not_bring_back_what_was_deleted(engine: Engine) {
    let (app, svix) = (start(engine).await, with_shop().await);
    svix.add_endpoint("app_1", json!({"id": "ep_1", "url": app.receiver.url("/")}), json!({}));
    import(&app, &svix, &[]).await.success();
    for (id, path) in [("ep_1", "/api/v1/app/app_1/endpoint/ep_1"), ("app_1", "/api/v1/app/app_1")] {
        app.api.delete(path).await.expect(204);
        until("a deleted team is erased", async || {
            app.sql().await.count("outhook.teams WHERE deleted_at IS NOT NULL AND NOT is_emptied").await == 0
        })
        .await;
        let complaints = import(&app, &svix, &[]).await.failure();
        assert_contains(&complaints, &format!("{id}: not imported: it was deleted here"));
        app.api.get(path).await.expect(404);
    }
}
