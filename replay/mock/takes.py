"""The server's view of a session, cut into takes: one request and all that came of it.

The protocol ties only progress to its request. Any other message of the server goes to the call
on whose HTTP exchange it came, else to the newest open call, else after the latest take.
"""

from collections.abc import Iterable
from typing import Any, Literal

from msgspec import Struct

from recorder.core.events import Event, Head, SseFields
from recorder.core.state import exit_reason
from recorder.protocol import wire
from recorder.protocol.wire import Message
from replay.mock.meaning import Manner

LISTEN = "subscriptions/listen"
ACKNOWLEDGED = "notifications/subscriptions/acknowledged"
CANCELLED = "notifications/cancelled"
PROGRESS = "notifications/progress"


class Beat(Struct, gc=False):
    """What the server said beside its answer. None is where its stream broke off."""

    message: Message | None
    reply: Message | None = None
    """The client's reply, if this is a request."""


class Take(Struct, eq=False, gc=False):
    session: int
    """The index of its session in the recording."""
    seq: int
    request: Message
    manner: Manner
    number: int | None = None
    """Its place among the client's tool calls, from 1."""
    ending: Literal["answered", "cancelled", "broken", "withheld", "open"] = "open"
    """`broken` if the server or the connection failed, `withheld` if it never left the proxy."""
    answer: int | bytes | None = None
    """The `seq` of the answer, which stays in the log until it is played; or the answer."""
    failed: bool = False
    response: Head | None = None
    resumable: bool = False
    """The events of its stream had ids."""
    retry: int | None = None
    during: tuple[Beat, ...] | list[Beat] = ()
    after: tuple[Beat, ...] | list[Beat] = ()
    key: bytes = b""
    position: int = 0
    """Its place among the takes of all sessions."""

    @property
    def status(self) -> int:
        return (self.response and self.response.status) or 200


def takes(session: int, events: Iterable[Event]) -> list[Take]:
    """A session's takes, in the order in which they reached the server."""
    cutter = _Cutter(session)
    for event in events:
        cutter.read(event)
    return [*cutter.takes, *cutter.held.values()]


class _Cutter:
    def __init__(self, session: int) -> None:
        self.takes: list[Take] = []
        self.held: dict[int, Take] = {}
        """The client's requests that the proxy has not passed on."""
        self._session = session
        self._calls = 0
        self._settled = Manner()
        self._open: dict[int, Take] = {}
        self._by_token: dict[Any, Take] = {}
        self._by_exchange: dict[int | None, Take] = {}
        self._by_event_id: dict[str | None, Take] = {}
        self._headers: dict[int | None, dict[str, str]] = {}
        self._asking: dict[int | None, Beat] = {}
        self._copies: dict[tuple[Take, bytes], Any] = {}

    def read(self, event: Event) -> None:
        if event.kind != "message":
            self._other(event)
        elif event.source == "server":
            self._from_server(event)
        elif event.target == "client":
            if event.outcome == "error" and (take := self._latest(event.request)):
                take.failed = True
        elif event.message.kind != "response":
            self._request(event, event.message)
        elif beat := self._asking.pop(event.request, None):
            beat.reply = event.message

    def _latest(self, seq: int | None) -> Take | None:
        """The take that has just been answered, if a rule is passing that answer on."""
        return self.takes[-1] if self.takes and self.takes[-1].seq == seq else None

    def _request(self, event: Event, message: Message) -> None:
        if message.method == CANCELLED:
            if event.source == "client" and (open_take := self._open.pop(event.request or 0, None)):
                open_take.ending = "cancelled"
            return
        manner = Manner.of(message, self._settled, self._headers.get(event.exchange))
        if message.method == "initialize" and not manner.modern:
            self._settled = manner
        take = Take(self._session, event.seq, message, manner)
        held = self.held.get(event.request or 0)
        if event.source == "client" and event.tool is not None:
            take.number = self._calls = self._calls + 1
        elif held and held.request.id == message.id:  # a rule passes the client's request on
            take.seq, take.number = held.seq, self.held.pop(held.seq).number
        if not event.target:
            take.ending = "withheld"
            self.held[take.seq] = take
            return
        self.takes.append(take)
        if message.kind == "notification":
            take.ending = "answered"
            return
        self._open[take.seq] = take
        if event.exchange is not None and (event.source == "client" or take.seq != event.seq):
            self._by_exchange[event.exchange] = take
        if (token := message.meta.get("progressToken")) is not None:
            self._by_token[wire.typed_id(token)] = take

    def _from_server(self, event: Event) -> None:
        if event.body and event.message.kind != "response":
            self._beat(event, event.message)
            return
        # A server that refuses a request unread does not know its id.
        own = self._by_exchange.get(event.exchange)
        if take := self._open.pop(event.request or (own.seq if own else 0), None):
            take.ending, take.answer = "answered", event.seq
            take.failed = event.outcome == "error" or event.request is None

    def _beat(self, event: Event, message: Message) -> None:
        beat, params = Beat(message), message.params
        subscription = message.meta.get(wire.SUBSCRIPTION_KEY)
        own = self._by_exchange.get(event.exchange)
        if message.method == PROGRESS:
            take = self._by_token.get(wire.typed_id(params.get("progressToken")))
        elif message.method == ACKNOWLEDGED:
            listens = (t for t in reversed(self._open.values()) if t.request.id == subscription)
            take = own or next(listens, None)
        elif own and own.request.method != LISTEN:
            take = own
        else:
            take = self._cause()
        if take is None or (subscription is not None and self._is_copy(take, message)):
            return
        if message.kind == "request":
            self._asking[event.seq] = beat
        if take.seq in self._open:
            take.during = _with(take.during, beat)
        elif message.method != PROGRESS or take.ending == "answered":
            take.after = _with(take.after, beat)

    def _cause(self) -> Take | None:
        calls = (t for t in reversed(self._open.values()) if t.request.tool is not None)
        return next(calls, self.takes[-1] if self.takes else None)

    def _is_copy(self, take: Take, message: Message) -> bool:
        """Whether another subscription was told the same: the mock tells all that are open."""
        news = wire.canonical([message.method, message.params.get("uri")])
        subscription = message.meta[wire.SUBSCRIPTION_KEY]
        return bool(self._copies.setdefault((take, news), subscription) != subscription)

    def _other(self, event: Event) -> None:
        take = self._by_exchange.get(event.exchange)
        if event.kind == "http" and event.source == "client":
            headers = self._headers[event.exchange] = Head.of(event).headers
            resumed = self._by_event_id.get(headers.get("last-event-id"))
            if resumed and resumed.seq in self._open:
                self._by_exchange[event.exchange] = resumed
                resumed.during = _with(resumed.during, Beat(None))
        elif event.kind == "http" and take:
            take.response = take.response or Head.of(event)
        elif event.kind == "sse" and take:
            fields = SseFields.of(event)
            take.retry = take.retry if fields.retry is None else fields.retry
            if fields.id is not None:
                take.resumable, self._by_event_id[fields.id] = True, take
        elif event.kind == "closed":
            self._headers.pop(event.exchange, None)
            if take and take.seq in self._open and take.manner.modern and event.source != "server":
                del self._open[take.seq]  # closing the stream is how this revision cancels
                take.ending = "open" if take.request.tool is None else "cancelled"
        elif event.kind == "failure" and event.request is not None:
            self._break([event.request], event.text)
        elif event.kind in ("failure", "exit"):
            self._break(
                list(self._open), exit_reason(event) if event.kind == "exit" else event.text
            )

    def _break(self, seqs: list[int], cause: str) -> None:
        for seq in seqs:
            if (take := self._open.pop(seq, None)) and take.request.method != LISTEN:
                take.ending, take.failed = "broken", True
                take.answer = wire.error(None, wire.INTERNAL_ERROR, cause)


def _with(beats: tuple[Beat, ...] | list[Beat], beat: Beat) -> list[Beat]:
    """Most takes have no beats, and share one empty tuple."""
    beats = beats if isinstance(beats, list) else []
    beats.append(beat)
    return beats
