//! `outhook import webhooks`
use crate::harness::*;
use aws_lc_rs::hmac;
use aws_lc_rs::signature::{Ed25519KeyPair, KeyPair};
use base64::{Engine as _, prelude::BASE64_STANDARD};

on_both_engines!(
    a_table_arrives_with_its_exact_values_however_it_was_saved,
    a_bad_row_is_reported_and_makes_no_team,
    a_second_run_updates_what_a_running_server_sends,
    a_second_run_leaves_what_was_done_here,
    own_formats_and_private_keys_sign_as_before,
    a_row_with_no_format_is_held_to_that_of_its_destination,
    many_rows_are_imported_once_beside_an_open_publish,
    a_teams_own_limit_holds_for_an_import,
    an_import_leaves_a_restored_database_held,
);

const SECRET: &str = "whsec_MDEyMzQ1Njc4OWFiY2RlZg==";
const OTHER_SECRET: &str = "whsec_c2hvcnQ=";

/// `@/` stands for the receiver.
async fn import(site: &Site, contents: &str, flags: &[&str]) -> Output {
    std::fs::write(site.path("table"), contents.replace("@/", &site.receiver.url("/"))).unwrap();
    site.run(&[&["import", "webhooks", "table"], flags].concat()).await
}

async fn find(app: &App, external_id: &str) -> Team {
    Team::find(&app.api, &app.receiver, external_id).await
}

async fn hooks(app: &App, team: &str) -> Vec<Value> {
    app.api.list(&format!("/v1/teams/ext:{team}/webhooks")).await
}

#[track_caller]
fn assert_remarks(report: &str, expected: &[(usize, &str)]) {
    let remarks = Vec::from_iter(report.lines().filter(|line| line.starts_with("row ")));
    assert_eq!(remarks.len(), expected.len(), "{report}");
    for (line, (number, words)) in remarks.into_iter().zip(expected) {
        assert!(line.starts_with(&format!("row {number}: ")) && line.contains(words), "{words} in {line}");
    }
}

async fn a_table_arrives_with_its_exact_values_however_it_was_saved(engine: Engine) {
    let app = App::start(engine).await;
    let csv = "\u{feff}Team;Team Name;URL;Secret;name;external_id;format;event_types;channels;description;disabled;owner\r\n\
        007;Bond;@/a;0012e5;Orders;01;nn;{order.paid,vm.*};eu, us;\"\"\"x\"\" 007\\\";FALSE;m\r\n";
    let rehearsal = import(&app, csv, &["--dry-run"]).await.success();
    assert_contains(&rehearsal, "1 to import, 0 to update, 0 already there, 0 skipped, 0 bad; new teams: 1");
    assert_eq!(app.sql().await.count("outhook.teams WHERE external_id = '007'").await, 0);
    let output = import(&app, csv, &[]).await;
    assert_contains(&output.stderr, "Ignoring the columns owner");
    assert_contains(&output.success(), "1 imported");

    let row = r#"{"team": 007, "url": "@/a", "description": "\"x\" 007\\", "secret": 0012e5, "external_id": 01,
        "disabled": false, "event_types": ["order.paid", "vm.*"], "channels": "eu|us", "format": "nn"}"#;
    let shielded = "team,url,secret,format\n=\"007\",@/a,\"=\"\"0012e5\"\"\",nn";
    for same in [csv, row, &format!("[{row}]"), shielded] {
        let output = import(&app, same, &[]).await;
        assert_remarks(&output.stderr, &[]);
        assert_contains(&output.success(), "0 imported, 0 updated, 1 already there");
    }
    assert_eq!(app.api.get("/v1/teams/ext:007").await.expect(200)["name"], "Bond");
    let [hook] = &hooks(&app, "007").await[..] else { panic!("one destination") };
    let fields = ["name", "external_id", "format", "event_types", "channels", "description", "disabled"];
    assert_eq!(
        json!(fields.map(|field| &hook[field])),
        json!(["Orders", "01", "nn", ["order.paid", "vm.*"], ["eu", "us"], "\"x\" 007\\", null])
    );

    // The API takes the same secret for no change, and refuses any other.
    let same = json!({"kind": "webhook", "name": "Orders", "url": hook["url"], "secret": "0012e5"});
    app.api.put("/v1/teams/ext:007/webhooks/ext:01", same).await.expect(200);
    let log = json!(app.api.list("/v1/audit").await).to_string();
    assert!(
        log.contains("webhook.created") && log.contains("team.created") && !log.contains("0012e5"),
        "{log}"
    );
}

async fn a_bad_row_is_reported_and_makes_no_team(engine: Engine) {
    let app = Site::new(engine).await.with("MAX_DESTINATIONS", "2").with("DENY_NETWORKS", "127.0.0.2/32");
    let app = app.start().await;
    let file = "team,url,secret,format,external_id,disabled
        a,@/1,,nn
        a,@/1,1.2E+06,nn
        1.23457E+11,@/1,hunter2,nn
        a,@/1,#NAME?,nn
        a,@/1,hunter2,standard
        a,@/1,hunter2,none-such
        a,@/1,hunter2,nn,,maybe
        a,https://127.0.0.2/,hunter2,nn
        ,@/1,hunter2,nn
        outhook,@/1,hunter2,nn
        b,@/1,hunter2,nn,x
        ext:b,@/2,hunter2,nn,x
        b,@/1,hunter3,nn
        b,@/1,hunter3,nn,y
        b,@/3,hunter2,nn";
    for flags in [&["--dry-run"][..], &[], &[]] {
        let report = import(&app, file, flags).await.failure();
        let causes =
            ["give secret", "spreadsheet", "spreadsheet", "spreadsheet", "whsec_", "format", "true or false"];
        let causes = (2..).zip(causes.into_iter().chain(["public", "give team", "Outhook's own"]));
        let repeats = [(13, "row 12 has this team and external_id"), (14, "row 12 has this team and URL")];
        assert_remarks(&report, &Vec::from_iter(causes.chain(repeats).chain([(16, "at most 2")])));
        assert!(!report.contains("hunter") && !report.contains("1.2E"), "{report}");
    }
    assert_eq!(hooks(&app, "b").await.len(), 2);
    assert_eq!(app.sql().await.count("outhook.teams WHERE external_id != 'outhook'").await, 1);
}

async fn a_second_run_updates_what_a_running_server_sends(engine: Engine) {
    let app = App::start(engine).await;
    let header = "team,team_name,external_id,url,secret,event_types,disabled";
    let first = format!("{header}\na,,x,@/old,{SECRET},order.paid,\na,,,@/plain,{SECRET},none,yes");
    import(&app, &first, &[]).await.success();
    let team = find(&app, "a").await;
    let early = team.publish("order.paid", json!({})).await;
    assert!(app.receiver.first("/old").await.is_signed_with(SECRET));
    let delivered = team.delivery_with(&early, "status", "delivered").await;

    let second = format!("{header}\na,Acme,x,@/new,{OTHER_SECRET},,\na,,y,@/plain,{SECRET},none,no");
    assert_contains(&import(&app, &second, &["--dry-run"]).await.success(), "0 to import, 2 to update");
    assert_contains(&import(&app, &second, &[]).await.success(), "0 imported, 2 updated");
    team.publish("vm.started", json!({})).await;
    let request = app.receiver.first("/new").await;
    assert!(request.is_signed_with(OTHER_SECRET) && request.is_signed_with(SECRET));
    assert_eq!(team.attempts(&delivered).await[0]["url"], app.receiver.url("/old"));
    assert_eq!(app.api.get(&team.path("/webhooks/ext:y")).await.expect(200)["disabled"], true);
    assert_eq!(app.api.get(&team.path("")).await.expect(200)["name"], "Acme");
    assert_eq!(hooks(&app, "a").await.len(), 2);
}

async fn a_second_run_leaves_what_was_done_here(engine: Engine) {
    let app = App::start(engine).await;
    let mut file = "team,url,external_id,secret".to_owned();
    for row in
        ["a,@/rotated,", "a,@/deleted?key=1,", "a,@/moved,", "a,@/off,", "b,@/1,gone", "b,@/2,moved", "c,@/,"]
    {
        file += &format!("\n{row},{SECRET}");
    }
    import(&app, &file, &[]).await.success();
    let all = hooks(&app, "a").await;
    let at = |path: &str| {
        let hook = all.iter().find(|hook| text(&hook["url"]).contains(path)).unwrap();
        format!("/v1/teams/ext:a/webhooks/{}", text(&hook["id"]))
    };
    let rotated = app
        .api
        .post(&format!("{}/rotate-secret", at("/rotated")), json!({"overlap": "0s"}))
        .await
        .expect(200);
    app.api.patch(&at("/off"), json!({"disabled": true})).await.expect(200);
    for moved in [&at("/moved"), "/v1/teams/ext:b/webhooks/ext:moved"] {
        app.api.patch(moved, json!({"url": app.receiver.url("/elsewhere")})).await.expect(200);
    }
    for deleted in [&at("/deleted"), "/v1/teams/ext:b/webhooks/ext:gone", "/v1/teams/ext:c"] {
        app.api.delete(deleted).await.expect(204);
    }
    let before = (hooks(&app, "a").await, hooks(&app, "b").await);

    let output = import(&app, &file, &[]).await;
    let (deleted, moved) = ("it was deleted", "keeps its URL");
    let remarks = [
        (2, "keeps its secret"),
        (3, deleted),
        (4, moved),
        (5, "stays disabled"),
        (6, deleted),
        (7, moved),
        (8, "team was deleted"),
    ];
    assert_remarks(&output.stderr, &remarks);
    assert_contains(
        &output.success(),
        "0 imported, 0 updated, 4 already there, 3 skipped, 0 bad; new teams: 0",
    );
    assert_eq!((hooks(&app, "a").await, hooks(&app, "b").await), before);
    find(&app, "a").await.publish("order.paid", json!({})).await;
    let request = app.receiver.first("/rotated").await;
    assert!(request.is_signed_with(&text(&rotated["secret"])) && !request.is_signed_with(SECRET));
}

async fn own_formats_and_private_keys_sign_as_before(engine: Engine) {
    let site = Site::new(engine).await.with("DEFAULT_FORMAT", "shop").with("TOKEN", OPERATOR_TOKEN);
    let mut app = site.start().await;
    let private = format!("whsk_{}", BASE64_STANDARD.encode([7; 32]));
    let file = format!("team,url,secret,format\na,@/shop,0012e5,\na,@/pair,{private},standard");
    assert_remarks(&import(&app, &file, &[]).await.failure(), &[(2, "no format shop")]);
    app.api
        .put("/v1/formats/shop", json!({"headers": {"Shop-Signature": "${signatures}"}}))
        .await
        .expect(201);
    assert_contains(&import(&app, &file, &[]).await.success(), "1 imported, 0 updated, 1 already there");
    app.api.delete("/v1/formats/shop").await.expect(409);
    let public = BASE64_STANDARD.encode(Ed25519KeyPair::from_seed_unchecked(&[7; 32]).unwrap().public_key());
    assert_eq!(hooks(&app, "a").await[1]["public_key"], format!("whpk_{public}"));

    // A private key never becomes a shared secret, but a new secret may bring a new format.
    let shared = file.replace(",standard", ",shop");
    assert_remarks(&import(&app, &shared, &[]).await.failure(), &[(3, "ed25519")]);
    assert_contains(&import(&app, &shared.replace(&private, "x"), &[]).await.success(), "1 updated");

    std::fs::write(app.path("secret"), "\u{feff} 007 \r\n").unwrap();
    let (server, url) = (app.api.url(""), app.receiver.url("/by-hand"));
    app.set("URL", &server);
    app.run(&["webhooks", "create", "ext:a", "By hand", &url, "--secret-file", "secret"]).await.success();

    find(&app, "a").await.publish("order.paid", json!({"order": 7})).await;
    for (path, secret) in [("/shop", "0012e5"), ("/pair", "x"), ("/by-hand", " 007 ")] {
        let digest = hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, secret.as_bytes()), br#"{"order":7}"#);
        assert_eq!(app.receiver.first(path).await.header("shop-signature"), hex::encode(digest), "{path}");
    }
}

async fn a_row_with_no_format_is_held_to_that_of_its_destination(engine: Engine) {
    let app = App::start(engine).await;
    import(&app, "team,url,secret,format\na,@/old,plain words,nn", &[]).await.success();
    let again = import(&app, "team,url,secret\na,@/old,plain words", &[]).await.success();
    assert_contains(&again, "0 updated, 1 already there");

    let file = "team,url,secret\na,@/old,other words\na,@/new,plain words\nb,@/new,plain words";
    let report = import(&app, file, &[]).await.failure();
    assert_remarks(&report, &[(3, "secret"), (4, "secret")]);
    let changed = app.api.list("/v1/audit?action=webhook.updated").await.remove(0);
    assert!(changed["changes"]["secret"].is_object(), "{changed}");
    assert_eq!(Vec::from_iter(hooks(&app, "a").await.iter().map(|hook| text(&hook["format"]))), ["nn"]);
    app.api.get("/v1/teams/ext:b").await.expect(404);
}

async fn a_teams_own_limit_holds_for_an_import(engine: Engine) {
    let app = Site::new(engine).await.with("MAX_DESTINATIONS", "1").start().await;
    app.api.put("/v1/teams/ext:a", json!({"name": "A", "max_destinations": 2})).await.expect(201);
    let rows = [1, 2, 3].map(|n| format!("a,Renamed,@/{n},{SECRET}")).join("\n");
    let report = import(&app, &format!("team,team_name,url,secret\n{rows}"), &[]).await.failure();
    assert_remarks(&report, &[(4, "at most 2")]);
    assert_eq!(app.api.get("/v1/teams/ext:a").await.expect(200)["max_destinations"], 2);
}

async fn many_rows_are_imported_once_beside_an_open_publish(engine: Engine) {
    let app = App::start(engine).await;
    let rows = String::from_iter((0..1200).map(|row| format!("t{},@/{row},{SECRET}\n", row % 400)));
    let (file, sql) = (format!("team,url,secret\n{rows}"), app.sql().await);
    sql.begin().await;
    sql.publish("ext:t399", "order.paid", "{}").await;
    let commit = async {
        if let Engine::Postgres = engine {
            let watcher = app.sql().await;
            until("the import has begun", async || watcher.count("outhook.destinations").await > 0).await;
        }
        sql.execute("COMMIT").await;
    };
    let (output, ()) = tokio::join!(import(&app, &file, &[]), commit);
    assert_contains(
        &output.success(),
        "1200 imported, 0 updated, 0 already there, 0 skipped, 0 bad; new teams: 399",
    );
    assert_contains(&import(&app, &file, &[]).await.success(), "0 imported, 0 updated, 1200 already there");
    assert_eq!(hooks(&app, "t399").await.len(), 3);
}

async fn an_import_leaves_a_restored_database_held(engine: Engine) {
    let app = App::start(engine).await;
    app.team("earlier").await;
    app.run(&["restored"]).await.success();
    import(&app, &format!("team,url,secret\na,@/a,{SECRET}"), &[]).await.success();
    let team = find(&app, "a").await;
    let event = team.publish("order.paid", json!({})).await;
    team.delivery_with(&event, "waiting_for", "suspended").await;
    app.api.delete("/v1/suspension").await.expect(204);
    assert!(app.receiver.first("/a").await.is_signed_with(SECRET));
}
