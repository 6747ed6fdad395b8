"""An OTLP/HTTP collector that decodes with the official types.

Prints its port, and then one line of JSON for each request, before it answers. It ends with its standard input.
Its one argument, if there is one, is a PEM file with the certificate and key for TLS.
"""

import json
import ssl
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from typing import Any, Iterable, Iterator

from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.common.v1.common_pb2 import KeyValue
from opentelemetry.proto.trace.v1.trace_pb2 import Span, Status

Record = dict[str, Any]


def attributes(pairs: Iterable[KeyValue]) -> Record:
    found: Record = {}
    for pair in pairs:
        if pair.key in found:
            raise ValueError(f"the attribute {pair.key} is there twice")
        found[pair.key] = getattr(pair.value, pair.value.WhichOneof("value"))
    return found


def spans(body: bytes) -> Iterator[Record]:
    for source in ExportTraceServiceRequest.FromString(body).resource_spans:
        for scope in source.scope_spans:
            for span in scope.spans:
                yield {
                    "service": attributes(source.resource.attributes)["service.name"],
                    "name": span.name,
                    "kind": Span.SpanKind.Name(span.kind),
                    "trace": span.trace_id.hex(),
                    "id": span.span_id.hex(),
                    "parent": span.parent_span_id.hex(),
                    "start": span.start_time_unix_nano,
                    "end": span.end_time_unix_nano,
                    "failed": span.status.code == Status.STATUS_CODE_ERROR,
                    "message": span.status.message,
                    "attributes": attributes(span.attributes),
                }


def points(body: bytes) -> Iterator[Record]:
    for source in ExportMetricsServiceRequest.FromString(body).resource_metrics:
        for scope in source.scope_metrics:
            for metric in scope.metrics:
                kind = metric.WhichOneof("data")
                for point in getattr(metric, kind).data_points:
                    yield {
                        "metric": metric.name,
                        "unit": metric.unit,
                        "total": point.count if kind == "histogram" else point.as_int,
                        "attributes": attributes(point.attributes),
                    }


class Handler(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers["content-length"]))
        record: Record = {
            "path": self.path,
            "authorization": self.headers.get("authorization", ""),
            "text": body.decode("utf-8", "replace"),
        }
        try:
            if self.path.endswith("traces"):
                record["spans"] = list(spans(body))
            else:
                record["points"] = list(points(body))
        except Exception as error:
            record["fault"] = repr(error)
        print(json.dumps(record), flush=True)
        self.send_response(200)
        self.send_header("content-length", "0")
        self.end_headers()

    def log_message(self, format: str, *args: Any) -> None:
        pass


def main() -> None:
    server = HTTPServer(("127.0.0.1", 0), Handler)
    if len(sys.argv) > 1:
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(sys.argv[1])
        server.socket = tls.wrap_socket(server.socket, server_side=True)
    print(server.server_port, flush=True)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    sys.stdin.read()
    server.shutdown()


if __name__ == "__main__":
    main()
