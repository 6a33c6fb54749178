"""What a recording knows of the server, the user and the host, for a what-if that asks anew."""

from collections import defaultdict, deque
from collections.abc import Container, Iterable

from msgspec import Struct

from recorder.core.events import Event
from recorder.protocol import wire
from recorder.protocol.keys import digest
from recorder.protocol.wire import Json

_UNKNOWN = "The recording has no answer of the server to this request."


class Aside(Struct):
    """One of the proxy's own requests or lookups, and the input that ended it, if any did."""

    outcome: Event | None = None


def meaning(request: wire.Message) -> bytes:
    params = request.params
    return digest([request.method, params.get("name"), request.arguments, params.get("cursor")])


class StandIn:
    def __init__(self, events: Iterable[Event], asked_tools: Container[str | None]) -> None:
        """`asked_tools` are those that the new policy's rules call by themselves."""
        self._asked_tools = asked_tools
        self._answers: dict[bytes, bytes] = {}
        self._noted: set[bytes] = set()
        self._called: dict[str | None, None] = {}
        self._asides: defaultdict[tuple[int | None, object], deque[Aside]] = defaultdict(deque)
        open_requests: dict[int | None, tuple[Event, Aside]] = {}
        for event in events:
            if event.kind == "lookup":
                self._asides[event.request, event.method].append(Aside(event))
            elif event.method and event.source != "server" and event.message.kind == "request":
                open_requests[event.seq] = event, self._opened(event)
            elif event.request in open_requests and event.method != "notifications/cancelled":
                request, aside = open_requests[event.request]
                self._answered(request, aside, event)
                if event.outcome or request.source == "proxy":
                    del open_requests[request.seq]

    def _opened(self, request: Event) -> Aside:
        aside = Aside()
        self._called[request.tool] = None
        if request.source == "proxy":
            self._asides[request.request, meaning(request.message)].append(aside)
        return aside

    def _answered(self, request: Event, aside: Aside, event: Event) -> None:
        if event.source == "server" and event.kind == "message" and self._is_asked(request):
            self._answers.setdefault(meaning(request.message), event.body)
        if event.outcome == "noted":
            self._noted.add(meaning(request.message))
        if event.source != "proxy":
            aside.outcome = event

    def _is_asked(self, request: Event) -> bool:
        return request.method == "tools/list" or request.tool in self._asked_tools

    def passed(self, request: Event, answer: Event) -> None:
        """The run has come to this answer, so it is the server's latest."""
        key = meaning(request.message)
        if key in self._noted or self._is_asked(request):
            self._answers[key] = answer.body

    def aside(self, call: int | None, about: object) -> Aside | None:
        """The next that was recorded for a call, by a request's meaning or a lookup's topic."""
        queue = self._asides.get((call, about))
        return queue.popleft() if queue else None

    def answer(self, request: Event) -> Json:
        """The server's latest answer to the same request, else its first, else an error."""
        if known := self._answers.get(meaning(request.message)):
            return wire.as_object(wire.load(known))
        if request.method == "tools/list":  # a tool that was called is one that the server has
            tools = [{"name": name, "inputSchema": {}} for name in self._called if name]
            return {"result": {"tools": tools}}
        return {"error": {"code": wire.INTERNAL_ERROR, "message": _UNKNOWN}}
