"""The recorded server as a back: messages in, messages out, with no thread of its own."""

import time
from collections.abc import Callable, Iterator

from recorder.core.events import Event
from recorder.protocol import wire
from recorder.protocol.methods import PROGRESS
from recorder.protocol.wire import Json
from recorder.transports import Listener
from replay.mock.candidates import Candidate
from replay.mock.player import Player
from replay.mock.recording import Recording

_PAUSE_SECONDS = 0.05


class _SingleStream:
    """The return path of a transport that has one stream for everything."""

    def __init__(self) -> None:
        self.sent: list[bytes] = []
        self.batch: list[Json] | None = None
        """The answers to a batch, which leave together."""

    def begin(self, candidate: Candidate) -> None:
        pass

    def send(self, body: bytes) -> None:
        self.sent.append(body)

    def cut(self) -> None:
        pass

    def answer(self, response: Json) -> None:
        if self.batch is None:
            self.send(wire.dump(response))
        else:
            self.batch.append(response)


class RecordedServer:
    def __init__(self, recording: Recording, missed: Callable[[str], None]) -> None:
        self._lock = recording.lock
        self._path = _SingleStream()
        self._player = Player(recording, self._path.send, missed)

    def answer(self, lines: list[bytes]) -> list[bytes]:
        """All that the server sends on receiving these lines."""
        with self._lock:
            for line in lines:
                self._receive(line)
        sent, self._path.sent = self._path.sent, []
        return sent

    def _receive(self, line: bytes) -> None:
        message, path = wire.parse(line), self._path
        if message.kind == "noise" and (members := wire.batch_members(line)):
            path.batch = []
            for member in members:
                self._player.receive(member, path)
            answers, path.batch = path.batch, None
            if answers:
                path.send(wire.dump(answers))
        elif line.strip():
            self._player.receive(message, path)

    def start(self, listener: Listener) -> None:
        self._listener = listener

    def send(self, events: list[Event], end: bytes = b"\n") -> None:
        for burst in paced(self.answer([event.body for event in events])):
            self._listener.lines(burst)

    def finish(self) -> None:
        self._listener.exited(0)

    def stop(self, signal: int) -> None:
        self._listener.exited(0)


def paced(lines: list[bytes]) -> Iterator[list[bytes]]:
    """Pauses after progress: the TypeScript SDK drops any that it reads along with the answer."""
    sent = 0
    for index in range(1, len(lines)):
        if _is_progress(lines[index - 1]) and not _is_progress(lines[index]):
            yield lines[sent:index]
            sent = index
            time.sleep(_PAUSE_SECONDS)
    if lines:
        yield lines[sent:]


def _is_progress(line: bytes) -> bool:
    return PROGRESS.encode() in line and wire.parse(line).method == PROGRESS
