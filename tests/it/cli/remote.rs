//! The commands that call a running server.
use crate::harness::*;

on_both_engines!(
    a_days_work_can_be_done_from_the_shell,
    an_outage_can_be_seen_and_recovered,
    a_format_goes_from_a_file_to_a_destination
);

const STRIPE: &str = include_str!("../../../examples/formats/stripe.json");

async fn connected(engine: Engine) -> App {
    let mut app = Site::new(engine).await.with("TOKEN", OPERATOR_TOKEN).start().await;
    let url = app.api.url("");
    app.set("URL", &url);
    app
}

/// Runs a command whose arguments hold no spaces.
async fn run(app: &App, line: &str) -> Output {
    app.run(&line.split(' ').collect::<Vec<_>>()).await
}

/// The value in the line of a table that starts with `name`.
fn field(table: &str, name: &str) -> String {
    let value = table.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(' '));
    value.unwrap_or_else(|| panic!("no {name} in {table}")).trim().into()
}

async fn a_days_work_can_be_done_from_the_shell(engine: Engine) {
    let app = connected(engine).await;
    let team = field(&run(&app, "teams create Acme --external-id a/b?c").await.success(), "id");
    assert_eq!(run(&app, "teams show ext:a/b?c --json").await.json()["id"], team);
    assert!(field(&run(&app, "teams").await.success(), &team).starts_with("Acme"));
    assert_eq!(run(&app, "teams list --paused").await.success(), "No teams.\n");
    let first = run(&app, "teams list --limit 1").await;
    let cursor = first.stderr.trim().rsplit(' ').next().unwrap();
    let rest = run(&app, &format!("teams list --cursor {cursor} --json")).await.json();
    assert_eq!(rest["items"][0]["external_id"], "outhook");

    let url = app.receiver.url("/orders");
    let created =
        run(&app, &format!("webhooks create {team} Orders {url} --event-types order.*,a")).await.success();
    let (hook, secret) = (format!("{team} {}", field(&created, "id")), field(&created, "secret"));
    assert_eq!(
        field(&run(&app, &format!("webhooks show {hook}")).await.success(), "event_types"),
        "order.*, a"
    );
    let listed = run(&app, &format!("webhooks list {team}")).await.success();
    assert!(listed.contains(&url) && !listed.contains(&secret));

    let data = r#"{"z":1,"a":9007199254740993,"f":2.50}"#;
    let publish = format!("publish {team} order.paid {data} --dedupe-key k");
    let event = field(&run(&app, &publish).await.success(), "Published");
    assert_eq!(run(&app, &publish).await.success(), format!("Already published as {event}\n"));
    let request = app.receiver.first("/orders").await;
    assert!(request.is_signed_with(&secret) && request.body.contains(data));

    let rotated = run(&app, &format!("webhooks rotate-secret {hook} --overlap 0s")).await.success();
    assert_eq!(field(&run(&app, &format!("webhooks test {hook}")).await.success(), "status"), "200");
    assert!(app.receiver.requests("/orders")[1].is_signed_with(&field(&rotated, "secret")));

    std::fs::write(app.path("data.json"), "[\"piped\"]\n").unwrap();
    let mut piped = app.command(&["publish", &team, "order.paid", "-"]);
    Process::spawn(piped.stdin(std::fs::File::open(app.path("data.json")).unwrap())).wait().await.success();
    assert_eq!(app.receiver.wait_for("/orders", 3).await[2].json()["data"], json!(["piped"]));

    run(&app, &format!("webhooks delete {hook}")).await.success();
    assert_eq!(run(&app, &format!("webhooks list {team}")).await.success(), "No destinations.\n");
    assert!(run(&app, &format!("teams delete {team}")).await.failure().contains("--yes"));
    run(&app, &format!("teams delete {team} --yes")).await.success();
    assert!(run(&app, &format!("teams show {team}")).await.failure().contains("404"));
}

async fn an_outage_can_be_seen_and_recovered(engine: Engine) {
    let app = connected(engine).await;
    let team = app.team("acme").await;
    let hook = format!("ext:acme {}", team.webhook("/").await.id);
    app.receiver.answer("/", Answer::reply(503, &[], "back soon"));
    let event = team.publish("order.paid", json!({})).await;
    let id = text(&team.delivery_with(&event, "attempts", 1).await["id"]);

    assert!(run(&app, &format!("webhooks test {hook}")).await.failure().contains("503"));
    assert_eq!(field(&run(&app, "status").await.success(), "Pending deliveries"), "1");
    assert_eq!(run(&app, "status --json").await.json()["leaders"][0]["partition"], 0);
    let pending = run(&app, "deliveries list ext:acme --status pending --since 1h").await.success();
    assert!(field(&pending, &id).contains("backoff"), "{pending}");
    assert_eq!(run(&app, "deliveries list ext:acme --until 1h").await.success(), "No deliveries.\n");
    assert!(run(&app, &format!("deliveries attempts ext:acme {id}")).await.success().contains("back soon"));

    run(&app, &format!("deliveries retry ext:acme {id}")).await.success();
    team.delivery_with(&event, "attempts", 2).await;
    run(&app, &format!("webhooks disable {hook}")).await.success();
    assert_eq!(
        field(&run(&app, &format!("deliveries show ext:acme {id}")).await.success(), "waiting_for"),
        "disabled"
    );

    app.receiver.answer("/", Answer::status(200));
    run(&app, &format!("webhooks enable {hook}")).await.success();
    assert!(run(&app, &format!("webhooks recover {hook}")).await.failure().contains("--since"));
    assert!(run(&app, &format!("webhooks recover {hook} --since 2h")).await.success().ends_with(": 1\n"));
    team.delivery_with(&event, "status", "delivered").await;

    let again = format!("webhooks recover {hook} --since 2h --statuses delivered,cancelled");
    assert_contains(&run(&app, &again).await.failure(), "Deliveries to send again: 1. Go ahead?");
    assert!(run(&app, &format!("{again} --types other.* --yes")).await.success().ends_with(": 0\n"));
    assert!(run(&app, &format!("{again} --yes")).await.success().ends_with(": 1\n"));
}

#[tokio::test]
async fn text_from_outside_cannot_steer_the_terminal() {
    let app = connected(Engine::Sqlite).await;
    let name = "a\u{1b}]0;title\u{7}\u{9b}2J\u{202e}\nb";
    app.api.post("/v1/teams", json!({"name": name, "external_id": "acme"})).await.expect(201);
    for line in ["teams", "teams show ext:acme", "teams --json"] {
        let output = run(&app, line).await.success();
        assert!(output.contains(r"a\u001b]0;title\u0007\u009b2J\u202e"), "{output}");
    }
    assert_eq!(run(&app, "teams show ext:acme --json").await.json()["name"], name);
}

#[tokio::test]
async fn a_failure_says_what_to_do() {
    let mut app = connected(Engine::Sqlite).await;
    app.team("acme").await;
    app.receiver.answer("/", Answer::reply(200, &[], "<html>"));
    app.receiver.answer("/hostile", Answer::reply(400, &[], r#"{"error": {"message": "\u001b[2J"}}"#));
    let elsewhere = format!("status --url https://{}", app.receiver.address);
    for (line, advice) in [
        ("status --token wrong", "outhook token"),
        ("status --url localhost:8040", "https://"),
        (&elsewhere, "check OUTHOOK_URL"),
        (&format!("{elsewhere}/hostile"), r"\u001b[2J"),
        ("teams show acme", "ext:"),
        ("publish ext:acme order.paid {order}", "JSON"),
        ("publish ext:acme order/paid", "dotted words"),
        ("webhooks create ext:acme Orders http://receiver.test", "https"),
    ] {
        let message = run(&app, line).await.failure();
        assert!(message.contains(advice), "{line}: {message}");
    }
    app.set("TOKEN", "");
    assert!(run(&app, "status").await.failure().contains("set OUTHOOK_TOKEN"));
    app.server.kill();
    assert!(run(&app, "status --token any").await.failure().contains("start `outhook serve`"));
}

#[tokio::test]
async fn a_receivers_address_is_not_taken_for_the_servers() {
    let app = connected(Engine::Sqlite).await;
    let hook = app.team("acme").await.webhook("/old").await.id;
    let customer = format!("--url https://{}/hook", app.receiver.address);
    for (line, advice) in [
        ("webhooks create ext:acme Orders", "create TEAM NAME URL`; --url is Outhook's own"),
        (
            &format!("webhooks update ext:acme {hook} --name New"),
            "--new-url, and Outhook's own in OUTHOOK_URL",
        ),
    ] {
        let message = run(&app, &format!("{line} {customer}")).await.failure();
        assert_eq!(app.receiver.count("/hook"), 0, "{line}");
        assert_contains(&message, advice);
    }
    let server = app.api.url("");
    run(&app, &format!("webhooks --url {server} update ext:acme {hook} --name New")).await.success();
}

#[tokio::test]
async fn only_an_address_that_answers_as_outhook_is_sent_the_token() {
    let mut app = connected(Engine::Sqlite).await;
    let hook = format!("ext:acme {}", app.team("acme").await.webhook("/old").await.id);
    app.receiver.answer("/guarded", Answer::reply(401, &[], r#"{"error": {"message": "who?"}}"#));
    for path in ["/open", "/guarded"] {
        let lines = [
            "webhooks create ext:acme Laptop --kind pull",
            &format!("webhooks set-credentials {hook} --header X-Key=k"),
            &format!("webhooks test {hook}"),
            &format!("listen --pull {hook}"),
            "publish ext:acme order.paid",
            "console-link ext:acme a@example.com --role owner",
        ];
        for line in lines {
            let ended = run(&app, &format!("{line} --url https://{}{path}", app.receiver.address)).await;
            let request = app.receiver.requests(path).pop().unwrap();
            assert!(!request.headers.contains_key("authorization") && request.body.is_empty(), "{line}");
            assert_contains(&ended.failure(), "was sent no token");
        }
    }
    app.unset("URL");
    run(&app, &format!("webhooks test {hook} --url {}", app.api.url(""))).await.success();
}

#[tokio::test]
async fn labels_and_pull_destinations_can_be_given_from_the_shell() {
    let app = connected(Engine::Sqlite).await;
    let team =
        run(&app, "teams create Acme --external-id acme --metadata a=b=c --metadata d= --json").await.json();
    assert_eq!(team["metadata"], json!({"a": "b=c", "d": ""}));
    let options =
        "--kind pull --external-id mine --channels eu,us --ordered --description Mine --metadata a=b";
    let created = run(&app, &format!("webhooks create ext:acme Laptop {options}")).await.success();
    let shown = ["channels", "ordered", "description", "metadata"].map(|name| field(&created, name));
    assert_eq!(shown, ["eu, us", "yes", "Mine", r#"{"a":"b"}"#]);
    let rotated = run(&app, "webhooks rotate-token ext:acme ext:mine").await.success();
    assert_ne!(field(&rotated, "token"), field(&created, "token"));
    assert_contains(&run(&app, "webhooks create ext:acme Orders").await.failure(), "give url");

    run(&app, "publish ext:acme a --channels x,eu --tag a,b --tag c --ordering-key 7").await.success();
    let event = &app.api.list("/v1/teams/ext:acme/events").await[0];
    assert_eq!(
        json!([event["channels"], event["tags"], event["ordering_key"]]),
        json!([["x", "eu"], ["a,b", "c"], "7"])
    );
    let deliveries = run(&app, "deliveries list ext:acme --webhook ext:mine --json").await.json();
    assert_eq!(deliveries["items"][0]["event_id"], event["id"]);
}

#[tokio::test]
async fn teams_and_destinations_are_changed_in_part() {
    let app = connected(Engine::Sqlite).await;
    let hook =
        app.team("acme").await.webhook_with("/old", json!({"channels": ["eu"], "rate_limit": 5})).await;
    let team = run(&app, "teams update ext:acme --metadata plan=pro --json").await.json();
    assert_eq!((&team["name"], &team["metadata"]), (&json!("acme"), &json!({"plan": "pro"})));

    let (update, url) = (format!("webhooks update ext:acme {}", hook.id), app.receiver.url("/new"));
    let changed =
        run(&app, &format!("{update} --new-url {url} --ordered --unset rate-limit --json")).await.json();
    let fields = ["url", "ordered", "channels", "rate_limit"].map(|name| &changed[name]);
    assert_eq!(json!(fields), json!([url, true, ["eu"], null]));
    let timed = run(&app, &format!("{update} --retry 1m,4h --timeout 5s --json")).await.json();
    assert_eq!((&timed["retry"], &timed["timeout"]), (&json!(["1m", "4h"]), &json!("5s")));
    assert_contains(&run(&app, &update).await.failure(), "say what to change");
    assert_contains(&run(&app, &format!("{update} --ordered --unset ordered")).await.failure(), "keep one");
}

#[tokio::test]
async fn a_console_key_makes_links_until_it_is_revoked() {
    let app = connected(Engine::Sqlite).await;
    app.team("acme").await;
    let key = run(&app, "keys create Portal --scope console").await.success();
    assert_contains(&run(&app, "keys list").await.success(), "Portal");
    let link = format!(
        "console-link ext:acme a@example.com --role owner --embed --theme dark --language ko --page events --token {}",
        field(&key, "token")
    );
    assert_contains(&run(&app, &link).await.success(), "/console/link?token=");
    run(&app, &format!("keys delete {}", field(&key, "id"))).await.success();
    assert_contains(&run(&app, &link).await.failure(), "refused the token");
}

#[tokio::test]
async fn an_event_type_is_described_and_archived() {
    let app = connected(Engine::Sqlite).await;
    let put =
        run(&app, r#"event-types put order.paid Paid --example {"order":7} --archived --json"#).await.json();
    assert_eq!(put["example"], json!({"order": 7}));
    assert!(!run(&app, "event-types list").await.success().contains("order.paid"));
    assert_contains(&run(&app, "event-types list --include-archived").await.success(), "order.paid");
}

#[tokio::test]
async fn a_publish_keeps_its_traceparent() {
    let app = connected(Engine::Sqlite).await;
    app.team("acme").await;
    let context = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01";
    run(&app, &format!("publish ext:acme ping --traceparent {context}")).await.success();
    assert_eq!(app.sql().await.rows("SELECT traceparent FROM outhook.events").await, [[context]]);
}

async fn a_format_goes_from_a_file_to_a_destination(engine: Engine) {
    let app = connected(engine).await;
    let put = async |name: &str, file: &str| {
        std::fs::write(app.path("format.json"), file).unwrap();
        app.run(&["formats", "put", name, app.path("format.json").to_str().unwrap()]).await
    };
    assert_eq!(
        put("shop", &format!("\u{feff}{}", STRIPE.replace('\n', "\r\n"))).await.success(),
        "Saved shop.\n"
    );
    assert_contains(&put("bad", "{\"headers\": {},}").await.failure(), "nothing follows a comma");
    assert_contains(&put("bad", &STRIPE.replace("${body}", "")).await.failure(), "put ${body} in signed");
    assert!(field(&run(&app, "formats list").await.success(), "shop").starts_with("Stripe-style"));
    for show in ["formats show shop", "formats show shop --json"] {
        put("copy", &run(&app, show).await.success()).await.success();
        assert_eq!(
            run(&app, "formats show copy").await.success(),
            run(&app, "formats show shop").await.success()
        );
        assert_eq!(run(&app, "formats delete copy").await.success(), "Deleted copy.\n");
        assert_contains(&run(&app, "formats show copy").await.failure(), "404");
    }

    let (team, url) = (app.team("acme").await.id, app.receiver.url("/hook"));
    let created = run(&app, &format!("webhooks create {team} Shop {url} --format shop")).await.success();
    assert_eq!(field(&created, "format"), "shop");
    assert_contains(&run(&app, "formats delete shop").await.failure(), "a destination has this format");
    let hook = format!("{team} {}", field(&created, "id"));
    let rotated =
        run(&app, &format!("webhooks rotate-secret {hook} --format svix --key-type ed25519")).await.success();
    let shown = run(&app, &format!("webhooks show {hook}")).await.success();
    assert_eq!(
        [field(&shown, "key_type"), field(&shown, "public_key")],
        ["ed25519".into(), field(&rotated, "public_key")]
    );
    let created =
        run(&app, &format!("webhooks create {team} Pair {url}2 --key-type ed25519")).await.success();
    assert!(field(&created, "public_key").starts_with("whpk_") && !created.contains("secret"));
}
