"""Exports one span with the official SDK, as an application would, and prints its traceparent."""

import sys

from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.propagate import inject
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor

provider = TracerProvider()
provider.add_span_processor(SimpleSpanProcessor(OTLPSpanExporter(f"{sys.argv[1]}/v1/traces")))
with provider.get_tracer("shop").start_as_current_span("checkout"):
    headers = {}
    inject(headers)
    print(headers["traceparent"], end="")
