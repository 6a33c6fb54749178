"""A loopback OTLP/HTTP receiver, which decodes with the official protobuf classes."""

import contextlib
import os
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        length = int(self.headers["content-length"])
        body = self.rfile.read(length)
        status, headers, reply = self.server.reply
        if len(body) == length:
            self.server.keep(self.path, self.headers, body)
        with contextlib.suppress(OSError):  # the exporter may have been killed
            self._answer(status, headers, reply)

    def _answer(self, status, headers, reply):
        self.send_response(status)
        for name, value in (headers | {"content-length": len(reply)}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(reply)

    def log_message(self, *_):
        pass


class Collector(HTTPServer):
    def __init__(self, port=0):
        super().__init__(("127.0.0.1", port), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.reply = 200, {"content-type": "application/x-protobuf"}, b""
        self.requests = []
        self._changed = threading.Condition()

    def keep(self, *request):
        with self._changed:
            self.requests.append(request)
            self._changed.notify_all()

    def wait_for(self, condition):
        with self._changed:
            assert self._changed.wait_for(condition, 60), "the spans did not arrive"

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


class _Printing(Collector):
    """As a process that can be killed: `PORT`. A span is kept once its line is printed."""

    allow_reuse_port = True

    def keep(self, *request):
        self.requests = [request]
        for span in map(attributes, self.spans()):
            os.write(1, f"{span['mcp.session.id']} {span['recorder.seq']}\n".encode())


if __name__ == "__main__":
    _Printing(int(sys.argv[1])).serve_forever()
