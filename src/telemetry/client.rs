//! The way to the collector. It is the operator's own, so neither the address guard nor the proxy applies.
use crate::tls;
use bytes::Bytes;
use http_body_util::Full;
use hyper::{Request, Response};
use opentelemetry_http::{HttpClient, HttpError};
use opentelemetry_otlp::OTEL_EXPORTER_OTLP_TIMEOUT_DEFAULT;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;
use tokio::runtime::Handle;

#[derive(Debug)]
pub struct Collector {
    client: tls::PooledClient,
    /// The exporters call from threads that have no runtime.
    runtime: Handle,
    timeout: Duration,
    is_failing: AtomicBool,
}

impl Collector {
    pub fn new(ca_file: Option<String>, timeout_ms: Option<String>) -> anyhow::Result<Self> {
        Ok(Self {
            client: tls::pooled_client(ca_file.as_deref().map(Path::new))?,
            runtime: Handle::current(),
            timeout: match timeout_ms.and_then(|ms| ms.parse().ok()) {
                Some(0) => Duration::MAX,
                ms => ms.map_or(OTEL_EXPORTER_OTLP_TIMEOUT_DEFAULT, Duration::from_millis),
            },
            is_failing: false.into(),
        })
    }

    async fn post(&self, request: Request<Bytes>) -> Result<Response<Bytes>, HttpError> {
        let (client, timeout) = (self.client.clone(), self.timeout);
        let posting =
            async move { tokio::time::timeout(timeout, client.request(request.map(Full::new))).await };
        Ok(self.runtime.spawn(posting).await???.map(|_| Bytes::new()))
    }
}

#[async_trait::async_trait]
impl HttpClient for Collector {
    async fn send_bytes(&self, request: Request<Bytes>) -> Result<Response<Bytes>, HttpError> {
        let reply = self.post(request).await;
        let cause = match &reply {
            Ok(reply) => (!reply.status().is_success()).then(|| reply.status().to_string()),
            Err(error) => Some(error.to_string()),
        };
        if !self.is_failing.swap(cause.is_some(), Ordering::Relaxed) && cause.is_some() {
            tracing::warn!(
                cause,
                "the OpenTelemetry collector takes nothing; exports are dropped until it does"
            );
        }
        reply
    }
}
