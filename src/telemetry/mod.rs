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
pub use spans::{Spans, TracedAttempt, TracedEvent};

use anyhow::anyhow;
use client::Collector;
use opentelemetry::KeyValue;
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::resource::{EnvResourceDetector, ResourceDetector, TelemetryResourceDetector};
use percent_encoding::percent_decode_str;

#[derive(Default)]
pub struct Telemetry {
    pub spans: Option<Spans>,
    pub metrics: Option<Metrics>,
}

impl Telemetry {
    pub fn from_env(node: &str) -> Self {
        Self {
            spans: export("TRACES", |collector| Spans::new(collector, &resource(node))),
            metrics: export("METRICS", |collector| Metrics::new(collector, resource(node))),
        }
    }

    /// Sends what is still queued. Blocks for as long as the collector takes.
    pub fn shut_down(&self) {
        self.spans.iter().for_each(Spans::shut_down);
        self.metrics.iter().for_each(Metrics::shut_down);
    }
}

/// The SDK leaves `OTEL_RESOURCE_ATTRIBUTES` encoded, and lets it override `OTEL_SERVICE_NAME`.
fn resource(node: &str) -> Resource {
    let decoded = |text: &str| percent_decode_str(text).decode_utf8_lossy().into_owned();
    let given = EnvResourceDetector::new().detect();
    Resource::builder_empty()
        .with_detector(Box::new(TelemetryResourceDetector))
        .with_service_name("outhook")
        .with_attributes(
            given.iter().map(|(key, value)| KeyValue::new(decoded(key.as_str()), decoded(&value.as_str()))),
        )
        .with_attributes(variable("OTEL_SERVICE_NAME").map(|name| KeyValue::new("service.name", name)))
        .with_attribute(KeyValue::new("service.instance.id", node.to_owned()))
        .with_attribute(KeyValue::new("service.version", env!("CARGO_PKG_VERSION")))
        .build()
}

/// The SDK has no reading of these: it exports whenever it is built, and knows nothing of our client.
fn export<T>(signal: &str, start: impl FnOnce(Collector) -> anyhow::Result<T>) -> Option<T> {
    let setting = |name| {
        variable(&format!("OTEL_EXPORTER_OTLP_{signal}_{name}"))
            .or(variable(&format!("OTEL_EXPORTER_OTLP_{name}")))
    };
    let is_off = variable("OTEL_SDK_DISABLED").is_some_and(|disabled| disabled.eq_ignore_ascii_case("true"))
        || variable(&format!("OTEL_{signal}_EXPORTER"))
            .is_some_and(|exporters| !exporters.to_lowercase().contains("otlp"));
    setting("ENDPOINT").filter(|_| !is_off)?;
    if setting("COMPRESSION").is_some_and(|name| !["gzip", "none"].contains(&&*name.to_lowercase())) {
        tracing::warn!(
            signal,
            "ignoring a compression that is not supported; set OTEL_EXPORTER_OTLP_COMPRESSION to gzip or none"
        );
    }
    let started = match setting("PROTOCOL").is_none_or(|name| name.eq_ignore_ascii_case("http/protobuf")) {
        true => Collector::new(setting("CERTIFICATE"), setting("TIMEOUT")).and_then(start),
        false => Err(anyhow!("set OTEL_EXPORTER_OTLP_PROTOCOL to http/protobuf, whose usual port is 4318")),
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
