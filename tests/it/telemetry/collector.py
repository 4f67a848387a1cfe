"""An OTLP collector on loopback, which prints each span and each metric as a line of JSON."""

import gzip
import json
from http.server import BaseHTTPRequestHandler, HTTPServer

from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest


def plain(attributes):
    return {pair.key: getattr(pair.value, pair.value.WhichOneof("value")) for pair in attributes}


def spans(body):
    for source in ExportTraceServiceRequest.FromString(body).resource_spans:
        for span in (span for scope in source.scope_spans for span in scope.spans):
            ids = {
                "trace": span.trace_id.hex(),
                "id": span.span_id.hex(),
                "parent": span.parent_span_id.hex(),
            }
            attributes = plain(source.resource.attributes) | plain(span.attributes)
            yield {"span": span.name, "error": span.status.message} | ids | attributes


def metrics(body):
    for source in ExportMetricsServiceRequest.FromString(body).resource_metrics:
        for metric in (metric for scope in source.scope_metrics for metric in scope.metrics):
            point = getattr(metric, metric.WhichOneof("data")).data_points[0]
            yield {
                "metric": metric.name,
                "value": point.count if metric.HasField("histogram") else point.as_double,
            } | plain(source.resource.attributes)


class Collector(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["content-length"]))
        encoding = self.headers["content-encoding"]
        body = gzip.decompress(body) if encoding == "gzip" else body
        for item in {"/v1/traces": spans, "/v1/metrics": metrics}[self.path](body):
            print(json.dumps(item | {"key": self.headers["x-key"], "encoding": encoding}), flush=True)
        self.send_response(200)
        self.end_headers()


server = HTTPServer(("127.0.0.1", 0), Collector)
print(f"Listening on http://127.0.0.1:{server.server_port}", flush=True)
server.serve_forever()
