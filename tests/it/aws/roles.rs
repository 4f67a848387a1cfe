//! `auth` of type `aws_role`.
use super::{Aws, OUTHOOK, test};
use crate::harness::*;
use std::time::Duration;

fn trusting(principal: &str, team: Option<&Team>) -> String {
    let mut statement =
        json!({"Effect": "Allow", "Principal": {"AWS": principal}, "Action": "sts:AssumeRole"});
    if let Some(team) = team {
        statement["Condition"] = json!({"StringEquals": {"sts:ExternalId": team.id}});
    }
    json!({"Version": "2012-10-17", "Statement": [statement]}).to_string()
}

fn role(arn: &str) -> Value {
    json!({"type": "aws_role", "role_arn": arn})
}

#[tokio::test]
async fn a_role_serves_every_kind_and_only_the_team_that_it_names() {
    let mut site = Site::new(Engine::Sqlite).await;
    let aws = Aws::beside(&mut site).await;
    let app = site.start().await;
    let (team, other) = (app.team("acme").await, app.team("other").await);
    let arn = aws.create_role("events", &trusting(OUTHOOK, Some(&team)));
    let mut hooks = Vec::new();
    for kind in ["sqs", "s3", "eventbridge", "kinesis"] {
        hooks.push(team.webhook_with("", aws.destination(kind, &role(&arn))).await);
    }
    assert_eq!(hooks[0].created["auth"], role(&arn));
    team.publish("order.paid", json!({})).await;
    for (what, count) in [("message", 2), ("object", 1), ("record", 1)] {
        aws.wait_for(what, count).await;
    }
    assert!(aws.all("delivery").iter().all(|call| call["by"] == arn));
    let as_team =
        || aws.all("AssumeRole").iter().filter(|call| call["form"]["ExternalId"] == team.id).count();
    assert_eq!(as_team(), 1);

    let open = aws.create_role("open", &trusting(OUTHOOK, None));
    for (arn, cause) in [(&arn, "STS denied it"), (&open, "lets any team in")] {
        let attempt = test(&app, &other.webhook_with("", aws.destination("s3", &role(arn))).await).await;
        assert_eq!(attempt["error_code"], "no_role");
        assert_contains(&text(&attempt["error"]), cause);
    }
    assert_eq!(aws.all("delivery").len(), 4);

    let (mut chosen, mut at_sts) =
        (aws.destination("s3", &role(&arn)), aws.destination("kinesis", &role(&arn)));
    (chosen["name"], chosen["auth"]["external_id"]) = (json!("Chosen"), json!(team.id));
    assert!((400..500).contains(&app.api.post(&other.path("/webhooks"), chosen).await.status));
    (at_sts["name"], at_sts["url"]) = (json!("Private"), aws.ready["sts"].clone());
    assert_eq!(app.api.post(&other.path("/webhooks"), at_sts).await.expect(422)["error"]["field"], "url");

    app.advance(Duration::from_mins(15));
    assert_eq!(test(&app, &hooks[1]).await["status"], 200);
    until("a second session", async || as_team() == 2).await;
}

#[tokio::test]
async fn a_web_identity_is_read_again_for_each_session() {
    let mut site = Site::new(Engine::Sqlite).await;
    let (aws, own) = (Aws::beside(&mut site).await, "arn:aws:iam::123456789012:role/outhook");
    let file = site.path("token");
    std::fs::write(&file, "first-token\n").unwrap();
    let site = site.with("AWS_ROLE_ARN", own).with("AWS_WEB_IDENTITY_TOKEN_FILE", file.to_str().unwrap());
    assert_contains(&site.run(&["serve"]).await.failure(), "set either");
    let app = site.without("AWS_ACCESS_KEY_ID").without("AWS_SECRET_ACCESS_KEY").start().await;
    let team = app.team("acme").await;
    let arn = aws.create_role("events", &trusting(own, Some(&team)));
    let hook = team.webhook_with("", aws.destination("kinesis", &role(&arn))).await;
    assert_eq!(test(&app, &hook).await["error"], Value::Null);

    std::fs::write(&file, "second-token").unwrap();
    app.advance(Duration::from_mins(15));
    assert_eq!(test(&app, &hook).await["error"], Value::Null);
    aws.wait_for("record", 2).await;
    let tokens =
        aws.all("AssumeRoleWithWebIdentity").into_iter().map(|call| text(&call["form"]["WebIdentityToken"]));
    assert_eq!(Vec::from_iter(tokens), ["first-token", "second-token"]);
    assert!(aws.all("delivery").iter().all(|call| call["by"] == arn));
}

#[tokio::test]
async fn a_stream_is_set_up_from_the_shell_with_a_key_and_then_a_role() {
    let mut site = Site::new(Engine::Sqlite).await.with("TOKEN", OPERATOR_TOKEN);
    let aws = Aws::beside(&mut site).await;
    let mut app = site.start().await;
    let (team, url) = (app.team("acme").await, app.api.url(""));
    app.set("URL", &url);
    app.set("AUTH_SECRET", "temporary-secret");
    app.set("AUTH_SESSION_TOKEN", "temporary/session+token");
    let run = async |line: String| app.run(&Vec::from_iter(line.split(' '))).await;
    let flags = "--kind kinesis --target orders --region eu-west-1 --access-key-id AKIATEMPORARY --json";
    let id =
        text(&run(format!("webhooks create ext:acme Orders {} {flags}", aws.url(""))).await.json()["id"]);
    run(format!("webhooks test ext:acme {id}")).await.success();
    let arn = aws.create_role("events", &trusting(OUTHOOK, Some(&team)));
    let shown = run(format!("webhooks set-credentials ext:acme {id} --role-arn {arn}")).await.success();
    assert!(shown.contains(&arn) && shown.contains("orders"), "{shown}");
    run(format!("webhooks test ext:acme {id}")).await.success();
    aws.wait_for("record", 2).await;
    assert_eq!(Vec::from_iter(aws.all("delivery").iter().map(|call| text(&call["by"]))), ["temporary", &arn]);
}

fn session(name: &str) -> Answer {
    let field = |tag| format!("<{tag}>{name}-sesame-{tag}</{tag}>");
    Answer::reply(200, &[], ["AccessKeyId", "SecretAccessKey", "SessionToken"].map(field).concat())
}

#[tokio::test]
async fn a_hanging_sts_holds_only_roles_and_no_session_is_kept_in_view() {
    let (site, sts) = (Site::new(Engine::Sqlite).await, Receiver::start("127.0.0.1").await);
    sts.answer("/", Answer::Hang);
    std::fs::write(site.path("token"), "sesame").unwrap();
    let site = site.with("AWS_STS_URL", &sts.url("")).with("AWS_WEB_IDENTITY_TOKEN_FILE", "token");
    let app = site.with("AWS_ROLE_ARN", "arn:aws:iam::1:role/own").with("LOG", "trace").start().await;
    let team = app.team("acme").await;
    let hook =
        team.webhook_with("/orders", json!({"kind": "s3", "auth": role("arn:aws:iam::2:role/a")})).await;
    team.webhook("/plain").await;
    team.publish("ping", json!({})).await;
    until("a call to STS", async || sts.hanging("/") == 1).await;
    app.receiver.first("/plain").await;

    sts.answer("/", Answer::reply(400, &[], "<Code>InvalidIdentityToken</Code><Message>sesame</Message>"));
    let failed = async || {
        team.deliveries(&format!("webhook_id={}", hook.id)).await.pop().filter(|it| it["attempts"] == 1)
    };
    let delivery = eventually("the failure", failed).await;
    assert_eq!([&delivery["status"], &delivery["last_error_code"]], ["pending", "no_role"]);
    assert_contains(&text(&delivery["last_error"]), "the operator's own role");

    let denied = Answer::reply(403, &[], "<Code>AccessDenied</Code>");
    sts.answer_in_turn("/", [session("own"), session("first"), denied, session("second")]);
    let expired = Answer::reply(400, &[], "<Code>ExpiredToken</Code>");
    app.receiver.answer_in_turn("/orders", [expired, Answer::Echo(500)]);
    app.advance(Duration::from_secs(11));
    let attempt = test(&app, &hook).await;
    assert_contains(&text(&attempt["response"]), "[redacted]");
    let sent = app.receiver.requests("/orders");
    let tokens = Vec::from_iter(sent.iter().map(|request| request.header("x-amz-security-token")));
    assert_eq!(tokens, ["first-sesame-SessionToken", "second-sesame-SessionToken"]);
    let audit = app.api.list("/v1/audit").await;
    for kept in [attempt.to_string(), delivery.to_string(), json!(audit).to_string(), app.server.logs()] {
        assert!(!kept.contains("sesame"), "{kept}");
    }
}
