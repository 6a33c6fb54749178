"""Which request a response answers: by direction, typed id and HTTP exchange, never id alone."""

from collections.abc import ValuesView
from typing import Any

from msgspec import Struct

from recorder.core.events import Side, Source
from recorder.protocol.keys import CallKey


class Request(Struct, gc=False):
    """A request that has no answer yet."""

    seq: int
    source: Source
    answerer: Side
    id: Any
    method: str | None
    exchange: int | None
    tool: str | None = None
    conversation: str | None = None
    sent: bool = False
    """The answerer has the request, and owes an answer."""
    cancelled: bool = False
    doubtful: bool = False
    """Another request with the same id was open, so their answers may be swapped."""
    cursor: Any = None
    """The page of a listing that it asks for."""
    question: CallKey | None = None
    answer: bytes | None = None
    """The digest of what the server answered to `question`."""
    arguments: dict[str, Any] | None = None
    """Kept until the answer, for `--warn-loops`."""
    epoch: int = -1
    """The count of writes when the request left, or -1 if a write was under way."""


_NONE: dict[int, Request] = {}


class Pending(Struct):
    """The open requests. A cancelled one stays for a while, since it may still be answered."""

    by_seq: dict[int, Request] = {}
    by_id: dict[tuple[Side, Any], dict[int, Request]] = {}

    def namesakes(self, answerer: Side, rpc_id: Any) -> ValuesView[Request]:
        """The open requests with this id, oldest first."""
        return self.by_id.get((answerer, rpc_id), _NONE).values()

    def add(self, request: Request) -> None:
        self.by_seq[request.seq] = request
        key = request.answerer, request.id
        if (namesakes := self.by_id.get(key)) is None:
            self.by_id[key] = {request.seq: request}
            return
        for other in reversed(namesakes.values()):
            if other.exchange == request.exchange:  # any before this one are in doubt already
                other.doubtful = request.doubtful = True
                break
        namesakes[request.seq] = request

    def remove(self, request: Request) -> None:
        del self.by_seq[request.seq]
        key = request.answerer, request.id
        namesakes = self.by_id.pop(key)
        if len(namesakes) > 1:
            del namesakes[request.seq]
            self.by_id[key] = namesakes

    def answered_by(self, answerer: Side, rpc_id: Any, exchange: int | None) -> Request | None:
        """The likeliest request for a response. It may come on another exchange: a client
        replies in a new POST, and a server on a resumed stream."""
        namesakes = self.namesakes(answerer, rpc_id)
        for request in namesakes:
            if request.sent and request.exchange == exchange and not request.cancelled:
                return request
        sent = (request for request in namesakes if request.sent)
        return min(sent, key=lambda r: (r.exchange != exchange, r.cancelled), default=None)

    def cancelled_by(self, answerer: Side, rpc_id: Any) -> Request | None:
        """The newest open request that a cancellation could mean."""
        namesakes = reversed(self.by_id.get((answerer, rpc_id), _NONE).values())
        return next((r for r in namesakes if not r.cancelled and r.source != "proxy"), None)

    def doubt_namesakes(self, request: Request) -> None:
        """An answer came on another exchange, so only the id tells these requests apart."""
        namesakes = self.namesakes(request.answerer, request.id)
        for other in namesakes if len(namesakes) > 1 else ():
            other.doubtful = True

    def is_ambiguous(self, request: Request, exchange: int | None) -> bool:
        """Whether an answer on `exchange` could as well belong to another request."""
        moved = request.exchange != exchange
        return request.doubtful or (moved and len(self.by_id[request.answerer, request.id]) > 1)
