//! Attempts in the log, and export to an OpenTelemetry collector, which is set up by the standard `OTEL_*` variables.
//!
//! The exporters run on threads of their own behind bounded queues, so a dead collector slows nothing. Those
//! variables are often set for every program on a machine, so one that Outhook cannot follow stops only the export.
mod attempt_log;
mod client;
mod metrics;
mod spans;

pub use attempt_log::AttemptLog;
pub use metrics::{Metrics, Reading};
pub use spans::{Spans, TracedEvent};

use client::Collector;
use opentelemetry::KeyValue;
use opentelemetry_sdk::Resource;

#[derive(Default)]
pub struct Telemetry {
    pub spans: Option<Spans>,
    pub metrics: Option<Metrics>,
}

impl Telemetry {
    pub fn from_env(node: &str) -> Self {
        let resource = || {
            let mut resource = Resource::builder().with_attributes([
                KeyValue::new("service.instance.id", node.to_owned()),
                KeyValue::new("service.version", env!("CARGO_PKG_VERSION")),
            ]);
            let has_name = variable("OTEL_SERVICE_NAME").is_some()
                || variable("OTEL_RESOURCE_ATTRIBUTES").is_some_and(|all| all.contains("service.name="));
            if !has_name {
                resource = resource.with_service_name("outhook");
            }
            resource.build()
        };
        Self {
            spans: export("TRACES", |collector| Spans::new(collector, &resource())),
            metrics: export("METRICS", |collector| Metrics::new(collector, resource())),
        }
    }

    /// Sends what is still queued. Blocks for as long as the collector takes.
    pub fn shut_down(&self) {
        self.spans.iter().for_each(Spans::shut_down);
        self.metrics.iter().for_each(Metrics::shut_down);
    }
}

fn export<T>(signal: &str, start: impl FnOnce(Collector) -> anyhow::Result<T>) -> Option<T> {
    let setting = |name| {
        variable(&format!("OTEL_EXPORTER_OTLP_{signal}_{name}"))
            .or(variable(&format!("OTEL_EXPORTER_OTLP_{name}")))
    };
    let is_off = variable("OTEL_SDK_DISABLED").is_some_and(|disabled| disabled.eq_ignore_ascii_case("true"))
        || variable(&format!("OTEL_{signal}_EXPORTER")).is_some_and(|exporters| !exporters.contains("otlp"));
    setting("ENDPOINT").filter(|_| !is_off)?;
    let started = match setting("PROTOCOL").as_deref() {
        None | Some("http/protobuf") => {
            Collector::new(setting("CERTIFICATE"), setting("TIMEOUT")).and_then(start)
        }
        Some(_) => {
            Err(anyhow::anyhow!("set OTEL_EXPORTER_OTLP_PROTOCOL to http/protobuf, whose usual port is 4318"))
        }
    };
    started.inspect_err(|error| tracing::error!(%error, signal, "cannot export to OpenTelemetry")).ok()
}

/// Waits for work that blocks on the collector. An exit would wait for the runtime's own blocking threads.
pub async fn detached<T>(work: impl FnOnce() -> T + Send + 'static) {
    let (working, done) = tokio::sync::oneshot::channel::<()>();
    std::thread::spawn(move || drop((work(), working)));
    done.await.ok();
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}
