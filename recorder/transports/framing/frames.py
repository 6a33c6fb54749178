"""Server-sent events, read in linear time and bounded memory."""

import codecs

from msgspec import Struct

from recorder.protocol.wire import MAX_MESSAGE_BYTES
from recorder.transports import ServerError
from recorder.transports.framing.lines import Lines, too_long

_LINE_COST = 40  # what Python spends on holding a line, so that tiny ones count too


class Frame(Struct, gc=False):
    """One event of a stream. A comment has only `raw`."""

    data: bytes = b""
    id: str | None = None
    retry: int | None = None
    name: str | None = None
    raw: bytes = b""
    """The bytes that it was read from, if it was."""

    @property
    def is_message(self) -> bool:
        return bool(self.data) and self.name in (None, "", "message")

    def encode(self) -> bytes:
        if self.raw:
            return self.raw
        fields = {"event": self.name, "id": self.id, "retry": self.retry}
        head = "".join(f"{key}: {value}\n" for key, value in fields.items() if value is not None)
        data = b"\ndata: ".join(self.data.splitlines())
        return b"%bdata: %b\n\n" % (head.encode(errors="surrogateescape"), data)


KEEP_ALIVE = Frame(raw=b": keep-alive\n\n")


def _refuse() -> None:
    raise ServerError(too_long("server"))


class Frames:
    """Cuts a stream into frames, however its reads are split. A comment is not kept waiting."""

    def __init__(self, limit: int = MAX_MESSAGE_BYTES) -> None:
        self._limit = limit
        self._lines = Lines(_refuse, limit)
        self._fields: list[bytes] = []
        self._size = 0
        self._after_return = False

    def feed(self, chunk: bytes) -> list[Frame]:
        """Raises ServerError for a frame over the limit."""
        if self._after_return:
            chunk = chunk.removeprefix(b"\n")
        self._after_return = chunk.endswith(b"\r")
        if b"\r" in chunk:  # a line ends in CRLF, LF or CR
            chunk = chunk.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        frames = []
        for line in self._lines.feed(chunk):
            if self._fields and not line:
                frames.append(_frame(self._fields))
                self._fields, self._size = [], 0
            elif not self._fields and line[:1] in (b":", b""):
                frames.append(Frame(raw=line + b"\n"))
            else:
                self._fields.append(line)
                self._size += len(line) + _LINE_COST
                if self._size > self._limit:
                    _refuse()
        return frames


def _frame(lines: list[bytes]) -> Frame:
    frame, data = Frame(raw=b"\n".join([*lines, b"\n"])), []
    for line in lines:
        key, _, value = line.removeprefix(codecs.BOM_UTF8).partition(b":")
        value = value.removeprefix(b" ")
        if key == b"data":
            data.append(value)
        elif key == b"id":
            frame.id = value.decode(errors="surrogateescape")
        elif key == b"event":
            frame.name = value.decode(errors="surrogateescape")
        elif key == b"retry" and value.isdigit() and len(value) < 16:
            frame.retry = int(value)
    frame.data = b"\n".join(data)
    return frame
