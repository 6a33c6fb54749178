"""Fail only the request whose answer is too long to be kept."""

import itertools
import re

from recorder.protocol import wire
from recorder.transports import Listener
from recorder.transports.framing.lines import too_long

_STRING_BYTES = 1024
_OUTLINE_BYTES = 1024 * 1024
_TOKEN = re.compile(rb'["{}\[\]]|[^"{}\[\]]+')
_AS_STEPS = bytes.maketrans(b"{[}]", b"\x01\x01\xff\xff")  # as signed bytes, 1 and -1
_NO_BRACKETS = bytes(set(range(256)) - set(b"{[}]"))


class Outline:
    """A message with its nested values and long strings emptied: enough to tell what it was."""

    def __init__(self, listener: Listener) -> None:
        self._listener = listener
        self._kept = bytearray()
        self._depth = 0
        self._top = 1  # the depth of a message's own members
        self._in_string = False
        self._string_start = 0
        self._backslash = b""  # that the last part ended with

    def feed(self, part: bytes) -> None:
        # Respelled so, every quote that is left opens or closes a string.
        text = (self._backslash + part).replace(b"\\\\", b"\\u005c").replace(b'\\"', b"\\u0022")
        self._backslash = b"\\" if text.endswith(b"\\") else b""
        text = text.removesuffix(b"\\")
        if len(self._kept) < _OUTLINE_BYTES and not self._skip_if_nested(text):
            for token in _TOKEN.findall(text):
                self._read(token)

    def lines(self) -> list[bytes]:
        """An error in place of each answer. A notification leaves no request waiting."""
        cause = too_long("server")
        messages = wire.members(wire.parse(bytes(self._kept)))
        answered = [message.id for message in messages if message.kind == "response"]
        kinds = {message.kind for message in messages}
        if not kinds or "request" in kinds or None in answered:  # any call may be waiting for it
            self._listener.tell("failure", cause)
            return []
        if "notification" in kinds:
            self._listener.tell("stderr", cause)  # `stderr` may wait, and this may be the loop
        return [wire.error(rpc_id, wire.INTERNAL_ERROR, cause) for rpc_id in answered]

    def _skip_if_nested(self, text: bytes) -> bool:
        """Nearly all of a long message is, and this is many times quicker than `_read`."""
        pieces = text.split(b'"')
        steps = b"".join(pieces[self._in_string :: 2]).translate(_AS_STEPS, _NO_BRACKETS)
        depths = list(itertools.accumulate(memoryview(steps).cast("b"), initial=self._depth))
        if min(depths) <= self._top:
            return False
        self._depth = depths[-1]
        self._in_string ^= len(pieces) % 2 == 0
        return True

    def _read(self, token: bytes) -> None:
        outer = self._depth
        if token == b'"':
            self._in_string = not self._in_string
        elif not self._in_string:
            if token == b"[" and self._depth == 0:  # a batch
                self._top = 2
            self._depth += (token in b"{[") - (token in b"}]")
        if min(outer, self._depth) > self._top:
            return
        if not self._in_string:
            if token == b'"' and len(self._kept) > self._string_start + _STRING_BYTES:
                del self._kept[self._string_start :]
            self._kept += token
        elif token == b'"':
            self._kept += token
            self._string_start = len(self._kept)
        elif len(self._kept) <= self._string_start + _STRING_BYTES:
            self._kept += token
