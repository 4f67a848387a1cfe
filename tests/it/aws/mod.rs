//! Delivering into a customer's AWS, against moto and botocore's signer.
mod kinds;
mod roles;

use crate::harness::*;
use std::path::PathBuf;
use std::process::Command;

pub const OUTHOOK: &str = "arn:aws:iam::123456789012:user/outhook";

/// It has a bucket, a queue, a bus that feeds the queue, and a stream, all named `orders`.
pub struct Aws {
    process: Process,
    ready: Value,
    policies: PathBuf,
}

impl Aws {
    /// Gives the site Outhook's own key.
    pub async fn beside(site: &mut Site) -> Self {
        let (script, policies) =
            (concat!(env!("CARGO_MANIFEST_DIR"), "/tests/it/aws/stand_in.py"), site.path(""));
        let mut process = Process::spawn(Command::new("python3").arg(script).arg(&policies));
        let ready: Value = serde_json::from_str(&process.line_after("Ready: ").await).unwrap();
        site.set("ALLOW_HTTP", "true");
        for (name, field) in [("STS_URL", "sts"), ("ACCESS_KEY_ID", "id"), ("SECRET_ACCESS_KEY", "secret")] {
            site.set(&format!("AWS_{name}"), &text(&ready[field]));
        }
        Self { process, ready, policies }
    }

    pub fn url(&self, path: &str) -> String {
        format!("http://127.0.0.1:{}{path}", self.ready["port"])
    }

    /// Gives its ARN.
    pub fn create_role(&self, name: &str, trust_policy: &str) -> String {
        std::fs::write(self.policies.join(name), trust_policy).unwrap();
        format!("arn:aws:iam::123456789012:role/{name}")
    }

    fn destination(&self, kind: &str, auth: &Value) -> Value {
        let (path, target) = match kind {
            "s3" => ("/orders", None),
            "sqs" => ("/123456789012/orders", None),
            _ => ("", Some("orders")),
        };
        json!({"kind": kind, "url": self.url(path), "target": target, "region": "eu-west-1", "auth": auth})
    }

    fn all(&self, what: &str) -> Vec<Value> {
        let lines = self.process.stdout();
        lines
            .lines()
            .filter_map(|line| serde_json::from_str::<Value>(line).ok())
            .filter(|it| it["what"] == what)
            .collect()
    }

    pub async fn wait_for(&self, what: &str, count: usize) -> Vec<Value> {
        until(&format!("{count} of {what}"), async || self.all(what).len() >= count).await;
        self.all(what)
    }
}

fn temporary_key() -> Value {
    json!({"type": "aws", "access_key_id": "AKIATEMPORARY", "secret_access_key": "temporary-secret", "session_token": "temporary/session+token"})
}

/// Gives the attempt.
async fn test(app: &App, hook: &Hook) -> Value {
    app.api.post(&format!("{}/test", hook.path), json!({})).await.expect(200)
}
