"""What a recording knows of the server, the user and the host, for a what-if that asks anew."""

from bisect import bisect_right
from collections import defaultdict, deque
from collections.abc import Callable, Iterable
from operator import itemgetter

from recorder.core.events import Event
from recorder.log.call_pairing import pair_calls
from recorder.protocol import wire
from recorder.protocol.keys import request_key
from recorder.protocol.methods import LIST_TOOLS
from recorder.protocol.wire import Json

_UNKNOWN = "The recording has no answer of the server to this request."

_Answers = dict[bytes, list[tuple[int, bytes]]]
"""By the key of a request: the `seq` and the body of each answer."""


def key(request: Event) -> bytes:
    return request_key(request.method, request.message.params)


class StandIn:
    def __init__(self, events: Callable[[], Iterable[Event]]) -> None:
        self._events = events
        self._answers: dict[tuple[str | None, str | None], _Answers] = {}  # by method and tool
        self._called: dict[str | None, None] = {}
        self._endings: defaultdict[tuple[int, object], deque[Event | None]] = defaultdict(deque)
        for call in pair_calls(events()):
            self._called[call.request.tool] = None
            for lookup in call.lookups:
                self._endings[call.request.seq, lookup.method].append(lookup)
            for own in call.own_requests:
                self._called[own.request.tool] = None
                self._endings[call.request.seq, key(own.request)].append(own.answer or own.failure)

    def endings(self, call: int, about: object) -> deque[Event | None]:
        """The inputs that ended a call's own requests with a key, or its lookups with a topic.

        None stands for a request that never ended. Take each from the left as it is used.
        """
        return self._endings.get((call, about)) or deque()

    def answer(self, request: Event, place: int) -> Json:
        """The server's last answer to the same request up to the `seq` `place`, else its first,
        else an error."""
        if known := self._answers_of(request.method, request.tool).get(key(request)):
            index = max(0, bisect_right(known, place, key=itemgetter(0)) - 1)
            return wire.as_object(wire.load(known[index][1]))
        if request.method == LIST_TOOLS:  # a tool that was called is one that the server has
            tools = [{"name": name, "inputSchema": {}} for name in self._called if name]
            return {"result": {"tools": tools}}
        return {"error": {"code": wire.INTERNAL_ERROR, "message": _UNKNOWN}}

    def _answers_of(self, method: str | None, tool: str | None) -> _Answers:
        """Few tools are ever asked anew, so each is read from the recording when it first is."""
        if (method, tool) not in self._answers:
            answers = self._answers[method, tool] = {}
            for call in pair_calls(self._events(), everything=True):
                sent, answer = call.server_request, call.server_answer
                if sent and answer and (sent.method, sent.tool) == (method, tool):
                    answers.setdefault(key(sent), []).append((answer.seq, answer.body))
        return self._answers[method, tool]
