"""Fail only the request whose answer is too long to be kept."""

import re

from recorder.protocol import wire
from recorder.transports import Listener
from recorder.transports.framing.lines import too_long

_VERSION = rb'"jsonrpc"\s*:\s*"2\.0"'
_ID = rb'"id"\s*:\s*(-?\d+|"[^"\\]*")'
_OPENING = re.compile(rb'\s*{\s*(?:(?:%b|%b)\s*,\s*)*"(result|error|method)"' % (_VERSION, _ID))
_CLOSING = re.compile(rb",\s*%b\s*(?:,\s*%b\s*)?}\s*$" % (_ID, _VERSION))


def in_place_of(listener: Listener, head: bytes, tail: bytes) -> list[bytes]:
    """The error that stands for a server's answer of which only the two ends were kept.

    SDKs write the id first or last. A notification leaves no request waiting.
    """
    cause = too_long("server")
    if opening := _OPENING.match(head):
        closing = _CLOSING.search(tail)
        rpc_id = opening[1] or (closing and closing[1])
        if rpc_id and opening[2] != b"method":
            error = wire.dump({"code": wire.INTERNAL_ERROR, "message": cause})
            return [b'{"jsonrpc":"2.0","id":%b,"error":%b}' % (rpc_id, error)]
        if not rpc_id and opening[2] == b"method":
            listener.tell("stderr", cause)  # `stderr` may wait, and this may be the event loop
            return []
    listener.failed(cause)
    return []
