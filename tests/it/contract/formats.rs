//! Whole requests as receivers get them, so that any change to a format shows in a diff.
use crate::harness::*;

const DATA: &str = r#"{"z":1, "a":9007199254740993,"f":2.50,"s":"x\u0000é"}"#;

on_both_engines!(requests_match_their_snapshots);
async fn requests_match_their_snapshots(engine: Engine) {
    let app = App::start(engine).await;
    for format in ["standard", "nn", "svix"] {
        let (team, path) = (app.team(format).await, format!("/{format}?tenant=7"));
        team.webhook_with(&path, json!({"format": format, "headers": {"X-Tenant": "seven"}})).await;
        let event =
            format!(r#"{{"type":"order.paid","occurred_at":"2020-02-03T04:05:06.789Z","data":{DATA}}}"#);
        let id = text(&team.api.send("POST", &team.path("/events"), event).await.expect(202)["id"]);
        let delivery = team.delivery_with(&id, "status", "delivered").await;
        let stored = team.api.get(&team.path(&format!("/events/{id}"))).await.expect(200);

        let mut request = written_out(&app.receiver.first(&path).await);
        for (varying, name) in [
            (id, "[event ID]"),
            (text(&delivery["id"]), "[delivery ID]"),
            (team.id, "[team ID]"),
            (text(&stored["created_at"]), "[created at]"),
            (app.receiver.address.port().to_string() + "\n", "[port]\n"),
            (env!("CARGO_PKG_VERSION").into(), "[version]"),
        ] {
            request = request.replace(&varying, name);
        }
        insta::assert_snapshot!(format, request);
    }
}

fn written_out(request: &Request) -> String {
    let line = |name: &hyper::header::HeaderName| {
        let value = request.header(name.as_str());
        match name.as_str().rsplit('-').next() {
            Some("timestamp") => format!("{name}: [{} digits]\n", value.len()),
            Some("signature") => {
                let (scheme, digest) = value.split_at(value.find([',', '=']).unwrap() + 1);
                format!("{name}: {scheme}[{} characters]\n", digest.len())
            }
            Some("length") => format!("{name}: [bytes]\n"),
            _ => format!("{name}: {value}\n"),
        }
    };
    let mut headers: Vec<_> = request.headers.keys().map(line).collect();
    headers.sort();
    format!("{} {}\n{}\n{}", request.method, request.path, headers.concat(), request.body)
}
