"""A run's requests as spans, by OpenTelemetry's semantic conventions for MCP.

The proxy is the server that the client reached, so each is a server span: under the caller's
`traceparent`, or else in the run's own trace. Ids derive from the log, and a request has a span
only once its outcome is settled.
"""

import os
from collections.abc import Iterable, Iterator
from functools import cache
from hashlib import blake2b
from typing import Any

from opentelemetry import trace
from opentelemetry.sdk.resources import SERVICE_NAME, Resource
from opentelemetry.sdk.trace import ReadableSpan
from opentelemetry.sdk.util.instrumentation import InstrumentationScope
from opentelemetry.trace import SpanContext, SpanKind, Status, StatusCode, TraceFlags
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from recorder import __version__
from recorder.core.events import Start
from recorder.log.call_pairing import pair_calls
from recorder.log.calls import RecordedCall
from recorder.log.choice import RecordedRun
from recorder.log.reader import Log
from recorder.protocol import wire
from recorder.protocol.wire import storable
from recorder.rules.loops.notes import REPEAT_KEY
from recorder.tokens import estimate
from replay.show.loops import Loop
from replay.show.rows import Row
from replay.show.run import RunTimeline

MAX_CHARACTERS = 64_000
"""Where a text is cut off, so that no span is too large for a collector."""

Attributes = dict[str, Any]

_SCOPE = InstrumentationScope("mcp-session-recorder", __version__)
_SAMPLED = TraceFlags(TraceFlags.SAMPLED)
_HTTP = {"network.transport": "tcp", "network.protocol.name": "http"}
_NETWORK = {
    "stdio": {"network.transport": "pipe"},
    "http": _HTTP,
    "sse": _HTTP,
    "websocket": _HTTP | {"network.protocol.name": "websocket"},
}


def spans(log: Log, run: RecordedRun, since: int, bodies: bool) -> Iterator[ReadableSpan]:
    """The spans of the requests that were settled from `since` on. Bodies are read as needed."""
    read = RunTimeline.of(log, run.sessions)
    ended = (
        (timeline.rows[call.request.seq], call)
        for timeline in read.timelines
        for call in pair_calls(log.events(timeline.start.id))
        if call.request.seq in timeline.rows  # else it was made a moment ago
    )
    return spans_of(read, ended, bodies, since)


def spans_of(
    run: RunTimeline, ended: Iterable[tuple[Row, RecordedCall]], bodies: bool, since: int = 0
) -> Iterator[ReadableSpan]:
    loops = {index: loop for loop in run.loops() for index in loop.calls}
    for row, call in ended:
        if call.ended_by and call.ended_by.at >= since:
            start = run.start_of(row)
            attributes = {
                "mcp.session.id": start.id,
                "mcp.protocol.version": run.timelines[row.session].revision,
                "recorder.run.id": start.run,
                **_NETWORK.get(start.transport, {}),
                **_conventional(call),
                **_own(call, row, loops.get(row.index)),
                **(_bodies(call, row) if bodies else {}),
            }
            yield _span(start, call, call.ended_by.at, attributes)


def _span(start: Start, call: RecordedCall, ended_at: int, attributes: Attributes) -> ReadableSpan:
    request = call.request
    attributes = {
        key: storable(value[:MAX_CHARACTERS]) if isinstance(value, str) else value
        for key, value in attributes.items()
        if value is not None
    }
    target = attributes.get("gen_ai.tool.name") or attributes.get("gen_ai.prompt.name") or ""
    description = attributes.pop("description", None)
    caller, carrier = _context_in(request.message.meta), _context_in(call.headers)
    parent = caller or carrier
    context = SpanContext(
        parent.trace_id if parent else int.from_bytes(_digest(start.run_id)[8:]),
        int.from_bytes(_digest(f"{start.id}/{request.seq}")[:8]),
        is_remote=False,
        trace_flags=_SAMPLED,
        trace_state=parent.trace_state if parent else trace.DEFAULT_TRACE_STATE,
    )
    return ReadableSpan(
        f"{attributes['mcp.method.name']} {target}".rstrip(),
        context,
        parent,
        _resource(start.name),
        attributes,
        links=[trace.Link(carrier)] if caller and carrier else (),
        kind=SpanKind.SERVER,
        status=Status(StatusCode.ERROR, description) if "error.type" in attributes else Status(),
        start_time=request.at * 1000,
        end_time=max(request.at, ended_at) * 1000,
        instrumentation_scope=_SCOPE,
    )


def _digest(name: str) -> bytes:
    return blake2b(name.encode(), digest_size=24).digest()


def _context_in(fields: wire.Json) -> SpanContext | None:
    if "traceparent" not in fields:
        return None
    texts = {key: value for key, value in fields.items() if isinstance(value, str)}
    found = trace.get_current_span(TraceContextTextMapPropagator().extract(texts))
    return context if (context := found.get_span_context()).is_valid else None


@cache
def _resource(server: str) -> Resource:
    return Resource.create({SERVICE_NAME: os.environ.get("OTEL_SERVICE_NAME") or server})


def _conventional(call: RecordedCall) -> Attributes:
    request = call.request
    method, message = request.method or "", request.message
    attributes = {"mcp.method.name": method, "jsonrpc.request.id": _text(message.id)}
    if call.is_tool_call:
        attributes["gen_ai.operation.name"] = "execute_tool"
        attributes["gen_ai.tool.name"] = request.tool
        attributes["gen_ai.tool.call.id"] = request.call_id
        attributes["gen_ai.conversation.id"] = request.conversation_id
    elif method == "prompts/get":
        attributes["gen_ai.prompt.name"] = _text(message.params.get("name"))
    elif method.startswith("resources/"):
        attributes["mcp.resource.uri"] = _text(message.params.get("uri"))
    if message.modern:
        attributes["mcp.protocol.version"] = _text(message.meta[wire.VERSION_KEY])
    if call.answer is None:
        attributes["error.type"] = "cancelled" if call.ending == "cancelled" else "unanswered"
    elif call.outcome in ("error", "refused"):  # a note may have `isError`, and is no failure
        error = _protocol_error(call)
        code = attributes["rpc.response.status_code"] = _text(error.get("code"))
        attributes["error.type"] = code or ("_OTHER" if error else "tool_error")
    return attributes


def _own(call: RecordedCall, row: Row, loop: Loop | None) -> Attributes:
    """What only the proxy knows. Tokens are estimates."""
    attributes: Attributes = {
        "recorder.seq": row.seq,
        "recorder.outcome": call.outcome,
        "recorder.rules": list(dict.fromkeys(action.rule for action in row.actions)) or None,
        "recorder.answer.tokens": estimate(row.characters) or None,
        "recorder.repeat_of": row.repeat_of,
    }
    if call.answer and call.outcome == "noted":
        note = wire.as_object(call.answer.message.result().get("_meta")).get(REPEAT_KEY)
        attributes["recorder.note.times_asked"] = wire.as_object(note).get("timesAsked")
        attributes["recorder.note.saved_tokens"] = estimate(max(0, row.saved))
    if loop:
        attributes["recorder.loop.kind"] = loop.kind
        attributes["recorder.loop.tools"] = loop.tools
        attributes["recorder.loop.count"] = loop.count
        attributes["recorder.loop.wasted_tokens"] = loop.wasted_tokens
    return attributes


def _bodies(call: RecordedCall, row: Row) -> Attributes:
    """What may hold users' data. Reasons and errors often quote the arguments."""
    attributes = {
        "recorder.reason": "; ".join(filter(None, (each.reason for each in row.actions))) or None,
        "description": _text(_protocol_error(call).get("message")),
    }
    if call.is_tool_call:
        result = call.answer and call.answer.message.document().get("result")
        attributes["gen_ai.tool.call.arguments"] = wire.dump(call.arguments).decode()
        attributes["gen_ai.tool.call.result"] = _text(result)
    return attributes


def _protocol_error(call: RecordedCall) -> wire.Json:
    if not (call.answer and call.answer.message.failed):
        return {}
    return wire.as_object(call.answer.message.document().get("error"))


def _text(value: Any) -> str | None:
    if value is None or isinstance(value, str):
        return value
    return (value if isinstance(value, bytes) else wire.dump(value)).decode()
