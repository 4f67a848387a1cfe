//! An event's trace: the application's span, under it the publish, and under that each attempt.
//!
//! These are made by different processes, days apart. So the publish's span ID is derived from the event's ID, as is
//! the trace's ID for an event that came with no `traceparent`.
use super::client::Collector;
use crate::model::attempt::Attempt;
use crate::model::event::Event;
use crate::model::id::{DeliveryId, DestinationId, EventId, Id, TeamId};
use crate::model::time::Time;
use crate::model::trace::TraceParent;
use aws_lc_rs::digest::{SHA256, digest};
use opentelemetry::trace::{SpanContext, SpanKind, Status, TraceContextExt, TraceState};
use opentelemetry::{Context, InstrumentationScope, KeyValue, SpanId, TraceFlags, TraceId};
use opentelemetry_otlp::{SpanExporter, WithHttpConfig};
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::trace::{
    BatchSpanProcessor, Config, SamplingDecision, ShouldSample, SpanData, SpanProcessor,
};
use std::time::{SystemTime, UNIX_EPOCH};

const PUBLISH: &str = "outhook publish";
const ATTEMPT: &str = "outhook attempt";

/// The event that a span is about.
#[derive(Clone, Copy)]
pub struct TracedEvent {
    pub team: TeamId,
    pub event: EventId,
    pub traceparent: Option<TraceParent>,
}

impl TracedEvent {
    pub fn of(event: &Event) -> Self {
        Self { team: event.team_id, event: event.id, traceparent: event.traceparent }
    }
}

/// The attempt that a span or a line of the log is about.
#[derive(Clone, Copy)]
pub struct TracedAttempt<'a> {
    pub subject: TracedEvent,
    pub destination: DestinationId,
    pub delivery: DeliveryId,
    pub attempt: &'a Attempt,
}

pub struct Spans {
    processor: BatchSpanProcessor,
    sampler: Box<dyn ShouldSample>,
}

impl Spans {
    pub(super) fn new(collector: Collector, resource: &Resource) -> anyhow::Result<Self> {
        let exporter = SpanExporter::builder().with_http().with_http_client(collector).build()?;
        let mut processor = BatchSpanProcessor::builder(exporter).build();
        processor.set_resource(resource);
        Ok(Self { processor, sampler: Config::default().sampler })
    }

    pub fn publish(&self, subject: TracedEvent, started_at: Time, committed_at: Time) {
        let Some(span) = self.publish_span(subject) else { return };
        self.processor.on_end(SpanData {
            start_time: system(started_at),
            end_time: system(committed_at),
            ..span
        });
    }

    pub fn attempt(&self, TracedAttempt { subject, destination, delivery, attempt }: TracedAttempt) {
        let Some(mut span) = self.publish_span(subject) else { return };
        let publish = span.span_context;
        span.attributes
            .extend([id("outhook.destination.id", destination), id("outhook.delivery.id", delivery)]);
        let status_code = |status| KeyValue::new("http.response.status_code", i64::from(status));
        span.attributes.extend(attempt.status.map(status_code));
        self.processor.on_end(SpanData {
            span_context: context(publish.trace_id(), rand::random(), true),
            parent_span_id: publish.span_id(),
            span_kind: SpanKind::Client,
            name: ATTEMPT.into(),
            start_time: system(attempt.started_at),
            end_time: system(attempt.ended_at()),
            status: attempt.unquoted_error().map_or(Status::Unset, |error| Status::error(error.to_owned())),
            ..span
        });
    }

    /// None if the event is not sampled. Every process decides that alike, from the trace's ID and the parent's flag.
    fn publish_span(&self, TracedEvent { team, event, traceparent }: TracedEvent) -> Option<SpanData> {
        let hash = digest(&SHA256, event.as_str().as_bytes());
        let (own_trace, rest) = hash.as_ref().split_first_chunk()?;
        let trace = TraceId::from_bytes(traceparent.map_or(*own_trace, |parent| parent.trace));
        let parent = traceparent.map(|parent| {
            Context::new().with_remote_span_context(context(trace, parent.span, parent.is_sampled))
        });
        let sampling =
            self.sampler.should_sample(parent.as_ref(), trace, PUBLISH, &SpanKind::Producer, &[], &[]);
        let span = *rest.first_chunk().filter(|_| sampling.decision == SamplingDecision::RecordAndSample)?;
        Some(SpanData {
            span_context: context(trace, span, true),
            parent_span_id: traceparent.map_or(SpanId::INVALID, |parent| SpanId::from_bytes(parent.span)),
            parent_span_is_remote: traceparent.is_some(),
            span_kind: SpanKind::Producer,
            name: PUBLISH.into(),
            start_time: system(event.created_at()),
            end_time: system(event.created_at()),
            attributes: vec![id("outhook.team.id", team), id("outhook.event.id", event)],
            dropped_attributes_count: 0,
            events: Default::default(),
            links: Default::default(),
            status: Status::Unset,
            instrumentation_scope: InstrumentationScope::builder("outhook").build(),
        })
    }

    pub(super) fn shut_down(&self) {
        self.processor.shutdown().ok();
    }
}

fn context(trace: TraceId, span: [u8; 8], is_sampled: bool) -> SpanContext {
    let flags = TraceFlags::default().with_sampled(is_sampled);
    SpanContext::new(trace, SpanId::from_bytes(span), flags, true, TraceState::NONE)
}

fn id(key: &'static str, id: impl Id) -> KeyValue {
    KeyValue::new(key, id.as_str().to_owned())
}

fn system(time: Time) -> SystemTime {
    UNIX_EPOCH + time.since(Time::EPOCH)
}
