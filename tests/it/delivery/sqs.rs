//! Kind `sqs`, against moto with its signature check on.
use crate::harness::*;
use std::process::Command;

struct Moto {
    process: Process,
    port: Value,
    auth: Value,
}

impl Moto {
    async fn start(site: &Site) -> Self {
        let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/it/delivery/queues.py");
        let mut process =
            Process::spawn(Command::new("python3").arg(script).args(site.receiver_certificate()));
        let ready: Value = serde_json::from_str(&process.line_after("Ready: ").await).unwrap();
        Self { process, port: ready["port"].clone(), auth: ready["auth"].clone() }
    }

    fn destination(&self, queue: &str) -> Value {
        let url = format!("https://receiver.test:{}/123456789012/{queue}", self.port);
        json!({"kind": "sqs", "name": queue, "url": url, "auth": self.auth})
    }

    async fn messages(&self, queue: &str, count: usize) -> Vec<Value> {
        let read = || -> Vec<Value> {
            let lines = self.process.stdout();
            let all = lines.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
            all.filter(|message| message["Queue"] == queue).collect()
        };
        until(&format!("{count} messages in {queue}"), async || read().len() == count).await;
        read()
    }
}

fn verify(message: &Value, secret: &str) {
    let attributes = message["MessageAttributes"].as_object().unwrap().iter();
    let headers = attributes
        .map(|(name, it)| (name.parse().unwrap(), text(&it["StringValue"]).parse().unwrap()))
        .collect();
    standardwebhooks::Webhook::new(secret)
        .unwrap()
        .verify(text(&message["Body"]).as_bytes(), &headers)
        .unwrap();
}

#[tokio::test]
async fn an_own_formats_headers_become_attributes_unless_empty() {
    let app = App::start(Engine::Sqlite).await;
    let (moto, team) = (Moto::start(&app).await, app.team("acme").await);
    app.api.patch(&team.path(""), json!({"external_id": null})).await.expect(200);
    let headers = json!({"Shop-Signature": "${signatures}", "Shop-Team": "${team_external_id}"});
    app.api.put("/v1/formats/shop", json!({"body": "[${data}]", "headers": headers})).await.expect(201);
    let mut queue = moto.destination("orders");
    queue["format"] = json!("shop");
    team.webhook_with("", queue).await;
    team.publish("order.paid", json!(7)).await;

    let message = moto.messages("orders", 1).await.remove(0);
    assert_eq!(message["Body"], "[7]");
    assert_eq!(Vec::from_iter(message["MessageAttributes"].as_object().unwrap().keys()), ["Shop-Signature"]);
}

#[tokio::test]
async fn messages_reach_standard_and_fifo_queues_signed() {
    let app = App::start(Engine::Sqlite).await;
    let (moto, team) = (Moto::start(&app).await, app.team("acme").await);
    let standard = team.webhook_with("", moto.destination("orders")).await;
    let fifo = team.webhook_with("", moto.destination("orders.fifo")).await;
    assert_eq!([&standard.created["ordered"], &fifo.created["ordered"]], [&Value::Null, &json!(true)]);
    assert_eq!(fifo.created["auth"].get("secret_access_key"), None);

    for key in [json!("order-7"), json!("주문 7"), json!(null)] {
        team.publish_event(json!({"type": "order.paid", "data": {"note": "한😀"}, "ordering_key": key}))
            .await;
    }
    team.settled().await;
    for message in moto.messages("orders", 3).await {
        verify(&message, &text(&standard.created["secret"]));
        assert_contains(&text(&message["Body"]), "한😀");
    }
    let deliveries = team.deliveries(&format!("webhook_id={}", text(&fifo.created["id"]))).await;
    let mut groups = Vec::new();
    for message in moto.messages("orders.fifo", 3).await {
        verify(&message, &text(&fifo.created["secret"]));
        assert!(deliveries.iter().any(|it| it["id"] == message["Attributes"]["MessageDeduplicationId"]));
        groups.push(text(&message["Attributes"]["MessageGroupId"]));
    }
    groups.sort_by_key(String::len);
    assert!(groups[..2].contains(&"order-7".into()) && groups[..2].contains(&"default".into()), "{groups:?}");
    assert_eq!(groups[2].len(), 64);
}

#[tokio::test]
async fn a_wrong_key_is_retried_and_a_message_that_is_too_large_is_not() {
    let app = App::start(Engine::Sqlite).await;
    let moto = Moto::start(&app).await;
    for (queue, bytes, cause) in [("small", 2000, "MaximumMessageSize"), ("orders", (1 << 20) - 100, "1 MiB")]
    {
        let team = app.team(queue).await;
        team.webhook_with("", moto.destination(queue)).await;
        let id = team.publish("order.paid", json!("x".repeat(bytes))).await;
        let delivery = team.delivery_with(&id, "status", "failed").await;
        assert_eq!(delivery["attempts"], 1);
        assert_contains(&text(&delivery["last_error"]), cause);
    }

    let (team, mut destination) = (app.team("acme").await, moto.destination("orders"));
    destination["auth"]["secret_access_key"] = "not-the-secret".into();
    team.webhook_with("", destination).await;
    let delivery = team.delivery_with(&team.publish("order.paid", json!({})).await, "attempts", 1).await;
    assert_eq!([&delivery["status"], &delivery["last_status"]], [&json!("pending"), &json!(403)]);
}

#[tokio::test]
async fn a_queue_needs_its_url_and_an_access_key_and_takes_no_headers() {
    let app = App::start(Engine::Sqlite).await;
    let team = app.team("acme").await;
    let key = json!({"type": "aws", "access_key_id": "AKIA1", "secret_access_key": "secret"});
    for (name, value, field) in [
        ("auth", json!(null), "auth"),
        ("auth", json!({"type": "basic", "username": "a", "password": "b"}), "auth"),
        ("url", json!(app.receiver.url("/orders")), "url"),
        ("headers", json!({"X-Shop": "1"}), "headers"),
    ] {
        let mut body =
            json!({"kind": "sqs", "name": "Queue", "url": app.receiver.url("/1/orders"), "auth": key});
        body[name] = value;
        assert_eq!(app.api.post(&team.path("/webhooks"), body).await.expect(422)["error"]["field"], field);
    }
}

#[tokio::test]
async fn a_queue_that_becomes_fifo_is_ordered_unless_its_owner_says_otherwise() {
    let app = App::start(Engine::Sqlite).await;
    let auth = json!({"type": "aws", "access_key_id": "AKIA", "secret_access_key": "secret"});
    let hook = app.team("acme").await.webhook_with("/1/orders", json!({"kind": "sqs", "auth": auth})).await;
    let url = |queue| app.receiver.url(&format!("/1/{queue}.fifo"));
    for (change, ordered) in [
        (json!({"url": url("orders")}), json!(true)),
        (json!({"ordered": false}), Value::Null),
        (json!({"url": url("other")}), Value::Null),
    ] {
        assert_eq!(app.api.patch(&hook.path, change).await.expect(200)["ordered"], ordered);
    }
}

fn queue_at(url: &str) -> Value {
    json!({"kind": "sqs", "url": url, "auth": {"type": "aws", "access_key_id": "AKIA", "secret_access_key": "secret"}})
}

#[tokio::test]
async fn a_request_is_signed_for_its_region_in_every_partition() {
    let app = App::start(Engine::Sqlite).await;
    let hosts = [
        "sqs.eusc-de-east-1.amazonaws.eu",
        "sqs.eusc-de-east-1.api.amazonwebservices.eu",
        "sqs.cn-north-1.api.amazonwebservices.com.cn",
        "sqs.us-gov-west-1.amazonaws.com",
        "sqs.us-iso-east-1.c2s.ic.gov",
        "sqs.us-iso-east-1.api.aws.ic.gov",
        "sqs.us-isob-east-1.sc2s.sgov.gov",
        "sqs.us-isob-east-1.api.aws.scloud",
        "sqs.eu-isoe-west-1.cloud.adc-e.uk",
        "sqs.eu-isoe-west-1.api.cloud-aws.adc-e.uk",
        "sqs.us-isof-south-1.csp.hci.ic.gov",
        "sqs.us-isof-south-1.api.aws.hci.ic.gov",
    ];
    let aws = Receiver::named("127.0.0.1", &hosts).await;
    for (n, host) in hosts.into_iter().enumerate() {
        app.dns.set(host, &["127.0.0.1"]);
        let team = app.team(host).await;
        team.webhook_with("", queue_at(&format!("https://{host}:{}/1/orders", aws.address.port()))).await;
        team.publish("ping", json!({})).await;
        let scope = format!("/{}/sqs/aws4_request", host.split('.').nth(1).unwrap());
        assert_contains(aws.wait_for("/", n + 1).await[n].header("authorization"), &scope);
    }
}

#[tokio::test]
async fn aws_throttling_holds_the_queue_and_a_missing_right_is_named() {
    let app = App::start(Engine::Sqlite).await;
    let json = |code: &str| json!({"__type": code, "message": "No"}).to_string();
    let xml =
        "<Error><Code>AccessDenied</Code><Message>not authorized to perform: kms:Decrypt</Message></Error>";
    let cases = [
        (json("com.amazonaws.sqs#RequestThrottled"), "throttled", "throttling", "속도를 제한"),
        (json("com.amazonaws.sqs#KmsThrottled"), "throttled", "throttling", "속도를 제한"),
        (json("KMS.ThrottlingException"), "throttled", "throttling", "속도를 제한"),
        (json("com.amazonaws.sqs#KmsAccessDenied"), "kms_denied", "kms:GenerateDataKey", "KMS 키"),
        (xml.into(), "kms_denied", "kms:GenerateDataKey", "KMS 키"),
        (
            json("com.amazon.coral.service#AccessDeniedException"),
            "access_denied",
            "sqs:SendMessage",
            "전송 권한",
        ),
        (json("com.amazonaws.sqs#QueueDoesNotExist"), "http_status", "400", "400 오류"),
    ];
    for (n, (body, code, words, in_korean)) in cases.into_iter().enumerate() {
        let (aws, team) = (Receiver::start("127.0.0.1").await, app.team(&format!("team-{n}")).await);
        aws.answer("/", Answer::reply(400, &[], body));
        team.webhook_with("", queue_at(&aws.url("/1/orders"))).await;
        let delivery = team.delivery_with(&team.publish("ping", json!({})).await, "attempts", 1).await;
        let waiting_for = if code == "throttled" { "retry_after" } else { "backoff" };
        assert_eq!([&delivery["waiting_for"], &delivery["last_error_code"]], [waiting_for, code]);
        assert_contains(&text(&delivery["last_error"]), words);
        assert_contains(&crate::egress::delivery_pages(&app, &team, &delivery).await, in_korean);
    }
}
