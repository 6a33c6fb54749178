"""Which parts of each kind of event pass through redaction."""

from collections.abc import Set

from msgspec.structs import replace

from recorder.core.events import Event, Head, Start
from recorder.core.flows import Written
from recorder.protocol import wire
from recorder.protocol.wire import Json, storable
from recorder.redaction import Redactor
from recorder.redaction.fragments import Fragments


class SessionRedaction:
    """Turns the events of one live session into those that its log holds."""

    def __init__(self, key: bytes, live_readers: Set[str]) -> None:
        """`live_readers` names the rules whose text may hold a piece of a secret."""
        self.redactor = Redactor(key)
        self._fragments = Fragments(self.redactor)
        self._live_readers = live_readers

    def stored(self, events: list[Event]) -> list[Event]:
        for event in events:
            if event.action == "forwarded" and event.rule is None:
                continue  # the input under another id, so it has a secret only if that has
            if event.kind != "message" or event.source == "proxy" or event.message.redacted:
                return [self._stored(event) for event in events]
        return events

    def _stored(self, event: Event) -> Event:
        if event.source != "proxy" and event.kind in ("message", "noise"):
            clean = event.message.redacted  # the rules needed it, so it was made on the way in
            return event if clean is None else replace(event, body=clean.raw)
        stored = redacted(event, self.redactor)
        if event.source != "proxy" or self._live_readers.isdisjoint(_authors(event)):
            return stored
        return without_fragments(stored, self._fragments)


def without_fragments(event: Event, fragments: Fragments) -> Event:
    reason = event.reason and fragments.hide_text(event.reason)
    return replace(event, body=fragments.hide(event.body), reason=reason)


def _authors(event: Event) -> list[str | None]:
    if event.kind == "message" and isinstance(event.message, Written):
        return [change.rule for change in event.message.changes]
    return [event.rule]


def redacted(event: Event, redactor: Redactor) -> Event:
    """The event as a log may hold it."""
    if event.kind in ("message", "noise"):
        body = redactor.message(event.body)
    elif event.kind == "start":
        body = wire.dump(_start(Start.of(event), wire.load(event.body), redactor))
    elif event.body == b"null" or (event.kind == "http" and not redactor.is_suspect(event.body)):
        body = event.body
    elif event.kind == "http":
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


def redacted_again(event: Event, redactor: Redactor) -> Event:
    """Live, a call's name and ids are read from redacted text. These may not have been."""
    clean = redacted(event, redactor)
    if event.method != "tools/call" or (clean is event and event.exchange is None):
        return clean
    columns = {name: getattr(event, name) for name in ("tool", "call_id", "conversation_id")}
    return replace(clean, **{name: text and redactor.text(text) for name, text in columns.items()})


def _start(start: Start, body: Json, redactor: Redactor) -> Json:
    """The policy is left as it is, but for the probes' arguments: a replay runs under it."""
    command = redactor.argv(start.command)
    for group in body["policy"]["tools"]["groups"]:
        if probe := group["when"]:
            probe["arguments"] = wire.load(redactor.message(wire.dump(probe["arguments"])))
    return body | {
        "command": command,
        "url": start.url and redactor.argv([start.url])[0],
        "name": redactor.text(start.name),
        "key_mark": start.key_mark or redactor.placeholder(""),
    }
