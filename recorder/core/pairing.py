"""Which request a response answers: by direction, typed id and HTTP exchange, never id alone."""

from collections.abc import ValuesView
from typing import Any

from msgspec import Struct

from recorder.core.events import Event, Side, Source
from recorder.protocol.wire import Json


class Request(Struct, gc=False):
    """A request whose asker has no answer yet."""

    event: Event
    """As the log holds it."""
    seq: int
    source: Source
    answerer: Side
    id: Any
    method: str | None
    exchange: int | None
    tool: str | None
    answer: Event | None = None
    """What the answerer said. A rule may hold that, or send something else."""
    sent: bool = False
    """The answerer has the request, and owes an answer."""
    cancelled: bool = False
    doubtful: bool = False
    """Another request with the same id was open, so their answers may be swapped."""
    alias: str | None = None
    """The id by which the server knows it, if that is not its own."""
    is_read: bool = False
    """The server has named it in a notification."""

    @property
    def params(self) -> Json:
        return self.event.message.params

    @property
    def meta(self) -> Json:
        return self.event.message.meta


_NONE: dict[int, Request] = {}


class Pending(Struct):
    """The open requests. A cancelled one stays for a while, since it may still be answered."""

    by_seq: dict[int, Request] = {}
    by_id: dict[tuple[Side, Any], dict[int, Request]] = {}
    by_alias: dict[str, Request] = {}

    def with_same_id(self, answerer: Side, rpc_id: Any) -> ValuesView[Request]:
        """The open requests with this id, oldest first."""
        return self.by_id.get((answerer, rpc_id), _NONE).values()

    def add(self, request: Request) -> None:
        self.by_seq[request.seq] = request
        key = request.answerer, request.id
        if (same_id := self.by_id.get(key)) is None:
            self.by_id[key] = {request.seq: request}
            return
        for other in reversed(same_id.values()):
            if other.exchange == request.exchange:  # any before this one are in doubt already
                other.doubtful = request.doubtful = True
                break
        same_id[request.seq] = request

    def remove(self, request: Request) -> None:
        del self.by_seq[request.seq]
        if request.alias:
            del self.by_alias[request.alias]
        key = request.answerer, request.id
        same_id = self.by_id.pop(key)
        if len(same_id) > 1:
            del same_id[request.seq]
            self.by_id[key] = same_id

    def answered_by(self, answerer: Side, rpc_id: Any, exchange: int | None) -> Request | None:
        """The likeliest request for a response. It may come on another exchange: a client
        replies in a new POST, and a server on a resumed stream."""
        if answerer == "server" and (aliased := self.by_alias.get(rpc_id)):
            return aliased if aliased.sent else None
        sent = [r for r in self.with_same_id(answerer, rpc_id) if r.sent and not r.alias]
        if len(sent) == 1:
            return sent[0]
        return min(sent, key=lambda r: (r.exchange != exchange, r.cancelled), default=None)

    def cancelled_by(self, answerer: Side, rpc_id: Any) -> Request | None:
        """The newest open request that a cancellation could mean."""
        same_id = reversed(self.by_id.get((answerer, rpc_id), _NONE).values())
        return next((r for r in same_id if not r.cancelled and r.source != "proxy"), None)

    def doubt_same_id(self, request: Request) -> None:
        """An answer came on another exchange, so only the id tells these requests apart."""
        same_id = self.with_same_id(request.answerer, request.id)
        for other in same_id if len(same_id) > 1 else ():
            other.doubtful = True

    def is_ambiguous(self, request: Request, exchange: int | None) -> bool:
        """Whether an answer on `exchange` could as well belong to another request."""
        moved = request.exchange != exchange
        return request.doubtful or (
            moved and len(self.with_same_id(request.answerer, request.id)) > 1
        )
