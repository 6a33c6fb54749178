"""Find the request behind an error that has no id, as a server gives for a line it cannot read.

Any request that is open when the error comes may be the one. Each is cleared when the server names
it, and those that are left get the errors. So no request fails while another could be at fault.
"""

from collections.abc import Iterable

from recorder.protocol import wire
from recorder.protocol.wire import Message, error_code
from recorder.transports.framing.mailbox import Mailbox


class Suspects:
    """A request is known by the stream that waits for its answer."""

    def __init__(self) -> None:
        self._streams: dict[Mailbox, None] = {}  # oldest first, as the server read them
        self._causes: list[str] = []

    def accuse(self, error: Message, streams: Iterable[Mailbox]) -> None:
        if error_code(error) == wire.METHOD_NOT_FOUND:
            return  # the server could read the message, so it had no id: it was a notification
        self._streams |= dict.fromkeys(streams)
        self._causes.append(f"The server sent an error with no id{wire.quoted(error.raw)}.")
        self._settle()

    def clear(self, stream: Mailbox) -> None:
        if stream in self._streams:
            del self._streams[stream]
            self._settle()

    def lose(self, stream: Mailbox) -> None:
        """Its client no longer waits. It may have been at fault, so it takes one error along."""
        if stream in self._streams:
            del self._causes[0]
            self.clear(stream)

    def _settle(self) -> None:
        if self._causes and len(self._streams) > len(self._causes):
            return
        for stream, cause in zip(self._streams, self._causes, strict=False):
            stream.close(cause)
        self._streams, self._causes = {}, []
