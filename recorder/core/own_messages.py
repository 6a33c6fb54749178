"""What the proxy says, with no rule involved, while a server at a URL cannot be used as it is.

A server that has forgotten the session turns a request away unread, and a client that is not on
HTTP cannot start another. So the proxy repeats what set the session up, and then the request.
All of it leaves at once: the back lets nothing overtake a handshake or a notification.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from recorder.core.events import Action
from recorder.core.flows import Authorship, Written, written
from recorder.core.pairing import Request
from recorder.core.state import State
from recorder.protocol import methods, wire

RENEWAL, SIGN_IN = "session", "sign-in"
"""What the log has as their rule."""


def setup_again(state: State, live: Mapping[int, Any], new_ids: Iterator[str]) -> Iterator[Written]:
    """The client's requests that last as long as the session, with their live values."""
    for request in state.setup.values():
        params = live.get(request.seq, request.params)
        body = wire.request(next(new_ids), request.method or "", params)
        if request.method == methods.INITIALIZE:
            yield _renewing(body, "requested", "the server has forgotten the session")
            done = wire.notification(methods.INITIALIZED, {})
            yield _renewing(done, "notified", "initialized a new session")
        else:
            yield _renewing(body, "requested", f"repeated the client's {request.method}")


def sent_again(request: bytes) -> Written:
    return _renewing(request, "forwarded", "sent again, in the new session")


def wait_notice(waiting: Sequence[Request], text: str) -> tuple[Request, Written] | None:
    """Tells the client why it waits, about the newest request that allows a notification."""
    for request in reversed(waiting):
        meta = request.meta
        if wire.VERSION_KEY not in meta or wire.LOG_LEVEL_KEY in meta:
            params: wire.Json = {"level": "warning", "logger": "recorder proxy", "data": text}
            body = wire.notification(methods.LOG, params)
        elif "progressToken" in meta:
            params = {"progressToken": meta["progressToken"], "progress": 0, "message": text}
            body = wire.notification(methods.PROGRESS, params)
        else:
            continue
        return request, written(body, Authorship(SIGN_IN, "notified", text))
    return None


def _renewing(body: bytes, action: Action, reason: str) -> Written:
    return written(body, Authorship(RENEWAL, action, reason))
