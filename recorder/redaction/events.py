"""Which parts of each kind of event pass through redaction."""

from msgspec.structs import replace

from recorder.core.events import Event, Head, Start
from recorder.protocol import wire
from recorder.protocol.wire import Json, storable
from recorder.redaction import Redactor


def redacted(event: Event, redactor: Redactor) -> Event:
    """The event as a log may hold it."""
    if event.kind in ("message", "noise"):
        body = redactor.message(event.body)
    elif event.kind == "start":
        body = wire.dump(_start(Start.of(event), wire.load(event.body), redactor))
    elif event.kind == "http" and redactor.is_suspect(event.body):
        head = Head.of(event)
        body = wire.dump(replace(head, headers=redactor.headers(head.headers)))
    elif event.body.startswith(b'"'):
        body = wire.dump(redactor.text(event.text))
    else:
        body = redactor.message(event.body)
    reason = event.reason and storable(redactor.text(event.reason))
    if body == event.body and reason == event.reason:
        return event
    return replace(event, body=body, reason=reason)


def _start(start: Start, body: Json, redactor: Redactor) -> Json:
    """The policy is left as it is, but for the probes' arguments: a replay runs under it."""
    command = redactor.argv(start.command)
    for group in body["policy"]["tools"]["groups"]:
        if probe := group["when"]:
            probe["arguments"] = wire.load(redactor.message(wire.dump(probe["arguments"])))
    return body | {
        "command": command,
        "url": start.url and redactor.text(start.url),
        "name": redactor.text(start.name),
        "key_mark": start.key_mark or redactor.placeholder(""),
    }
