"""Decide for HTTP exchanges that share one connection to the server, such as its stdio.

Such a server tells requests apart only by their ids, and knows nothing of exchanges. So:

- A request whose id could be another's goes by an alias, which is also its progress token and
  its subscription id. The client gets its own values back.
- Each of the server's messages is given the exchange that it belongs to. One that belongs to
  nobody has no target.
- A stateless client cancels by hanging up, and the server is told in a notification.
- What an HTTP server would turn away is refused.

The rules see none of this: `route` runs before them, and `readdress` on what they decided.
"""

import msgspec

from recorder.core.events import Event
from recorder.core.output import Output
from recorder.core.pairing import Request
from recorder.core.routes import Routes, at_server, named_request
from recorder.core.state import State, abandoned, failed
from recorder.protocol import methods, revisions, wire
from recorder.protocol.wire import SUBSCRIPTION_KEY, Json, Message, as_object

NAME = "transport"
"""What the log has as the rule of a refusal."""

_decode_members = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode


def refusal(state: State, routes: Routes, event: Event) -> tuple[int, str] | None:
    """The error code and the text for a client's message that must not reach the server."""
    if event.source != "client" or event.kind not in ("message", "noise"):
        return None
    message = event.message
    if message.kind == "noise":
        if state.start.policy.guards and event.body.strip():
            return None  # the guards refuse it, in their own words
        return wire.PARSE_ERROR, "The body is not a JSON-RPC message."
    if not state.start.shared:
        return None
    revision = state.headers.get(event.exchange, {}).get("mcp-protocol-version")
    if not (message.modern or revisions.is_modern(revision)):
        return wire.INVALID_REQUEST, "The request has no Mcp-Session-Id: initialize first."
    if event.batch is not None:
        return wire.INVALID_REQUEST, "This revision has no batches."
    if message.kind == "request" and not (message.modern and wire.CAPABILITIES_KEY in message.meta):
        return wire.INVALID_PARAMS, f"_meta needs {wire.VERSION_KEY} and {wire.CAPABILITIES_KEY}."
    if message.method == methods.INITIALIZE:  # it would settle the revision for every other client
        return wire.METHOD_NOT_FOUND, "This revision has no handshake."
    if header := routes.mismatches.get(event.exchange):
        return wire.HEADER_MISMATCH, f"The header {header} does not match the body."
    return None


def route(state: State, routes: Routes, message: Message) -> int | None:
    """The exchange for a message from the server."""
    pending = state.pending
    if message.method is None:
        request = pending.answered_by("server", message.id, None)
        return request.exchange if request else None
    if request := named_request(pending, message):
        return request.exchange
    waiting = [request for request in at_server(pending) if request.exchange in state.headers]
    if state.start.shared:
        # A log message names no request, and one client's must not reach another.
        calls = [request for request in waiting if request.method != methods.LISTEN]
        if message.method == methods.LOG and len(calls) == 1:
            return calls[0].exchange if wire.LOG_LEVEL_KEY in calls[0].meta else None
        return None
    is_change = message.method.endswith(("/list_changed", "/updated"))
    if not waiting or message.method == methods.PROGRESS or (is_change and routes.listening):
        return routes.listening
    return waiting[-1].exchange


def readdress(state: State, out: Output) -> None:
    """Put decided events into the form in which they leave. New ones are added at the end."""
    for event in out.events.copy():
        if event.target == "server":
            _to_server(state, event, out)
        elif event.target == "client":
            _to_client(state, event, out)
        elif event.kind in ("closed", "failure") and state.start.shared:
            _cancel_at_server(state, event, out)


def _to_server(state: State, event: Event, out: Output) -> None:
    message = event.message
    request = None if event.request is None else state.pending.by_seq.get(event.request)
    if event.source == "proxy" and event.action != "forwarded":
        return  # the proxy's own ids are unique
    if message.kind == "request":
        seq = event.seq if event.request is None else event.request
        if state.start.shared or (request and request.alias) or _is_in_use(state, message):
            alias = f"{state.start.id}-{seq}"
            _send_instead(event, _aliased(message, alias), seq, out)
    elif message.method == methods.CANCELLED and request and request.alias:
        params = message.params | {"requestId": request.alias}
        _send_instead(event, _with(message, {"params": params}), request.seq, out)
    elif message.method == methods.CANCELLED and request and not request.sent:
        event.target = None  # the server may have another request with that id, but not this one
    elif state.start.shared and message.method in (methods.CANCELLED, None):
        event.target = None  # the id that it names could be any client's


def _to_client(state: State, event: Event, out: Output) -> None:
    message = event.message
    if message.method and event.source == "server":
        request = named_request(state.pending, message)
    else:
        request = None if event.request is None else state.pending.by_seq.get(event.request)
    if event.source == "server" and not _has_recipient(state, event, request):
        event.target = None
    elif request and request.alias and (event.source == "server" or message.id == request.alias):
        _send_instead(event, _restored(message, request), request.seq, out)


def _has_recipient(state: State, event: Event, request: Request | None) -> bool:
    if request:
        return not request.cancelled
    if event.message.method is None:
        return False
    return event.exchange is not None or not state.start.shared  # a session's waits for a GET


def _cancel_at_server(state: State, event: Event, out: Output) -> None:
    is_hang_up = event.kind == "closed"
    for request in abandoned(state, event.exchange) if is_hang_up else failed(state, event):
        if request.alias and request.sent and not request.cancelled:
            body = wire.notification(methods.CANCELLED, {"requestId": request.alias})
            cancellation = out.emit("message", body, "server", request.seq, request.exchange)
            cancellation.method, cancellation.action = methods.CANCELLED, "notified"
            cancellation.reason = "the client no longer waits for the answer"


def _is_in_use(state: State, request: Message) -> bool:
    """A cancelled request counts, since its answer may still come."""
    others = state.pending.with_same_id("server", request.id)
    return any(other.sent and not other.alias for other in others)


def _send_instead(event: Event, body: bytes, request: int, out: Output) -> None:
    """An input stays as it came, and a copy leaves. The proxy's own message is changed in place."""
    if event.source == "proxy":
        event.body, event.message = body, wire.parse(body)
        return
    assert event.target
    copy = out.emit("message", body, event.target, request, event.exchange)
    copy.action, copy.method, copy.tool = "forwarded", event.method, event.tool
    copy.outcome, event.outcome, event.target = event.outcome, None, None


def _aliased(request: Message, alias: str) -> bytes:
    if "progressToken" not in request.meta:
        return _with(request, {"id": alias})
    meta = request.meta | {"progressToken": alias}
    return _with(request, {"id": alias, "params": request.params | {"_meta": meta}})


def _restored(message: Message, request: Request) -> bytes:
    own_id = wire.id_value(request.id)
    own = {"requestId": own_id, "progressToken": request.meta.get("progressToken")}

    def restore(fields: Json) -> Json:
        fields = fields | {key: own[key] for key in own if fields.get(key) == request.alias}
        meta = as_object(fields.get("_meta"))
        if meta.get(SUBSCRIPTION_KEY) == request.alias:
            fields["_meta"] = meta | {SUBSCRIPTION_KEY: own_id}
        return fields

    if message.kind != "response":
        return _with(message, {"params": restore(message.params)})
    if request.method == methods.LISTEN and not message.failed:
        return _with(message, {"id": own_id, "result": restore(message.result())})
    return _with(message, {"id": own_id})


def _with(message: Message, changes: Json) -> bytes:
    """The other members keep their bytes, and a large result is not decoded."""
    try:
        return wire.dump(_decode_members(message.raw) | changes)
    except (ValueError, RecursionError):
        return wire.dump(message.document() | changes)
