//! The figures of `/metrics`, under the same names.
use super::client::Collector;
use super::{detached, variable};
use opentelemetry::metrics::{Histogram, Meter, MeterProvider};
use opentelemetry_otlp::{MetricExporter, WithHttpConfig};
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::metrics::{PeriodicReader, SdkMeterProvider};
use prometheus_client::metrics::histogram::exponential_buckets;
use std::collections::HashMap;
use std::time::Duration;

const DEFAULT_INTERVAL_MS: u64 = 60_000;
/// Readings come from the database, so [`Metrics::export`] sets the pace and the SDK's own timer is kept out of the way.
const SDK_INTERVAL: Duration = Duration::from_hours(24);

/// A figure at one moment, for Prometheus and OpenTelemetry alike.
pub struct Reading {
    pub name: &'static str,
    pub help: &'static str,
    pub value: f64,
    /// A counter only ever rises. Any other is a gauge.
    pub is_counter: bool,
}

impl Reading {
    pub const DURATION: (&str, &str) = ("attempt_duration_seconds", "How long this process's attempts took");

    pub fn gauge(name: &'static str, help: &'static str, value: f64) -> Self {
        Self { name, help, value, is_counter: false }
    }

    pub fn counter(name: &'static str, help: &'static str, count: u64) -> Self {
        Self { name, help, value: count as f64, is_counter: true }
    }

    pub fn duration_buckets() -> impl Iterator<Item = f64> {
        exponential_buckets(0.005, 2.0, 12)
    }
}

pub struct Metrics {
    provider: SdkMeterProvider,
    meter: Meter,
    durations: Histogram<f64>,
}

impl Metrics {
    pub(super) fn new(collector: Collector, resource: Resource) -> anyhow::Result<Self> {
        let exporter = MetricExporter::builder().with_http().with_http_client(collector).build()?;
        let reader = PeriodicReader::builder(exporter).with_interval(SDK_INTERVAL).build();
        let provider = SdkMeterProvider::builder().with_reader(reader).with_resource(resource).build();
        let (meter, (name, help)) = (provider.meter("outhook"), Reading::DURATION);
        let durations = meter.f64_histogram(format!("outhook_{name}")).with_description(help);
        let durations = durations.with_boundaries(Reading::duration_buckets().collect()).build();
        Ok(Self { provider, meter, durations })
    }

    pub fn note_duration(&self, seconds: f64) {
        self.durations.record(seconds, &[]);
    }

    /// Never ends.
    pub async fn export<Read: Future<Output = Vec<Reading>>>(&self, read: impl Fn() -> Read) {
        let interval =
            variable("OTEL_METRIC_EXPORT_INTERVAL").and_then(|ms| ms.parse().ok()).filter(|ms| *ms > 0);
        let mut counted = HashMap::new();
        loop {
            tokio::time::sleep(Duration::from_millis(interval.unwrap_or(DEFAULT_INTERVAL_MS))).await;
            for Reading { name, help, value, is_counter } in read().await {
                let full_name = format!("outhook_{name}");
                if is_counter {
                    let rise = value - counted.insert(name, value).unwrap_or(0.0);
                    self.meter.f64_counter(full_name).with_description(help).build().add(rise, &[]);
                } else {
                    self.meter.f64_gauge(full_name).with_description(help).build().record(value, &[]);
                }
            }
            let provider = self.provider.clone();
            detached(move || provider.force_flush()).await;
        }
    }

    pub(super) fn shut_down(&self) {
        self.provider.shutdown().ok();
    }
}
