//! The files in `examples/formats`, judged by the libraries that those formats' receivers use.
use crate::harness::*;
use std::process::Command;

on_both_engines!(
    stripes_library_accepts_its_format,
    githubs_library_accepts_its_format,
    cloudevents_library_reads_its_format
);

/// A delivery before a rotation and one just after it, with the old secret and the new one.
async fn around_a_rotation(engine: Engine, name: &str) -> ([Request; 2], [String; 2]) {
    let app = App::start(engine).await;
    let file = std::fs::read(format!("{}/examples/formats/{name}.json", env!("CARGO_MANIFEST_DIR"))).unwrap();
    app.api.send("PUT", &format!("/v1/formats/{name}"), file).await.expect(201);
    let team = app.team("acme").await;
    let hook = team.webhook_with("/hook", json!({"format": name})).await;
    team.publish("order.paid", json!({"note": "예산 ${id}"})).await;
    app.receiver.first("/hook").await;
    let rotated = app.api.post(&format!("{}/rotate-secret", hook.path), json!({})).await.expect(200);
    team.publish("order.paid", json!({"note": "예산 ${id}"})).await;
    (
        app.receiver.wait_for("/hook", 2).await.try_into().unwrap(),
        [hook.secret().into(), text(&rotated["secret"])],
    )
}

async fn run(program: &str, arguments: &[&str]) -> String {
    let mut command = Command::new(program);
    command.args(arguments).current_dir(env!("CARGO_MANIFEST_DIR")).env("PYTHONUTF8", "1");
    Process::run(&mut command).await.success().trim().into()
}

async fn stripes_library_accepts_its_format(engine: Engine) {
    const VERIFY: &str = "import stripe, sys
try:
    event = stripe.Webhook.construct_event(*sys.argv[1:])
    print(event.type, event.data.object.note)
except stripe.SignatureVerificationError:
    print('refused')";
    let ([before, during], [old, new]) = around_a_rotation(engine, "stripe").await;
    let read = "order.paid 예산 ${id}";
    for (request, secret, said) in
        [(&before, &old, read), (&before, &new, "refused"), (&during, &old, read), (&during, &new, read)]
    {
        assert_eq!(
            run("python3", &["-c", VERIFY, &request.body, request.header("stripe-signature"), secret]).await,
            said
        );
    }
}

async fn githubs_library_accepts_its_format(engine: Engine) {
    const VERIFY: &str = "import { verify } from '@octokit/webhooks-methods';
        console.log(await verify(...process.argv.slice(1)))";
    let ([before, after], [old, new]) = around_a_rotation(engine, "github").await;
    assert_eq!((before.header("x-github-event"), &*before.body), ("order.paid", r#"{"note":"예산 ${id}"}"#));
    // It has room for one signature, so the new secret takes over at once.
    for (request, secret, said) in [(&before, &old, "true"), (&after, &old, "false"), (&after, &new, "true")]
    {
        let signature = request.header("x-hub-signature-256");
        assert_eq!(
            run("node", &["--input-type=module", "-e", VERIFY, secret, &request.body, signature]).await,
            said
        );
    }
}

async fn cloudevents_library_reads_its_format(engine: Engine) {
    const READ: &str = "import sys
from cloudevents.core.bindings.http import HTTPMessage, from_http_event
event = from_http_event(HTTPMessage({'content-type': sys.argv[1]}, sys.argv[2].encode()))
print(event.get_id(), event.get_type(), event.get_time().tzname(), event.get_data()['note'])";
    let ([before, during], [old, new]) = around_a_rotation(engine, "cloudevents").await;
    assert!(before.header("content-type").starts_with("application/cloudevents+json"));
    let read = run("python3", &["-c", READ, before.header("content-type"), &before.body]).await;
    assert_eq!(read, format!("{} order.paid UTC 예산 ${{id}}", before.header("webhook-id")));
    assert!(before.is_signed_with(&old) && !before.is_signed_with(&new));
    assert!(during.is_signed_with(&old) && during.is_signed_with(&new));
}
