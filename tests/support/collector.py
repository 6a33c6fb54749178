"""A loopback OTLP/HTTP receiver, which decodes with the official protobuf classes."""

import contextlib
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["content-length"]))
        self.server.requests.append((self.path, self.headers, body))
        status, headers, reply = self.server.reply
        self.send_response(status)
        for name, value in (headers | {"content-length": len(reply)}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(reply)

    def log_message(self, *_):
        pass


class Collector(HTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.reply = 200, {"content-type": "application/x-protobuf"}, b""
        self.requests = []

    def resources(self):
        decoded = (ExportTraceServiceRequest.FromString(body) for *_, body in self.requests)
        return [each for request in decoded for each in request.resource_spans]

    def spans(self):
        return [s for each in self.resources() for scope in each.scope_spans for s in scope.spans]


@contextlib.contextmanager
def collecting():
    with Collector() as collector:
        threading.Thread(target=collector.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield collector
        finally:
            collector.shutdown()


def attributes(holder):
    return {each.key: _value(each.value) for each in holder.attributes}


def _value(value):
    if value.HasField("array_value"):
        return list(map(_value, value.array_value.values))
    return getattr(value, value.WhichOneof("value"))
