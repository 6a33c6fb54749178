"""The recorded server as a back: messages in, messages out, with no thread of its own."""

import time
from collections.abc import Callable, Iterator

from recorder.core.events import Event
from recorder.protocol import wire
from recorder.protocol.wire import Json
from recorder.transports import Listener
from replay.mock.player import Player
from replay.mock.recording import Recording
from replay.mock.takes import PROGRESS, Take

_PAUSE_SECONDS = 0.05


class _Lines:
    """The channel of a transport that has one stream for everything."""

    def __init__(self, say: Callable[[bytes], None]) -> None:
        self._say = say
        self.gathered: list[Json] | None = None
        """The answers to a batch, which leave together."""

    def plays(self, take: Take) -> None:
        pass

    def say(self, body: bytes) -> None:
        self._say(body)

    def cut(self) -> None:
        pass

    def answer(self, response: Json) -> None:
        if self.gathered is None:
            self._say(wire.dump(response))
        else:
            self.gathered.append(response)


class RecordedServer:
    def __init__(self, recording: Recording, missed: Callable[[str], None]) -> None:
        self._lock = recording.lock
        self._said: list[bytes] = []
        self._channel = _Lines(self._said.append)
        self._player = Player(recording, self._said.append, missed)

    def answer(self, lines: list[bytes]) -> list[bytes]:
        """All that the server says on hearing these lines."""
        with self._lock:
            for line in lines:
                self._hear(line)
        said = self._said.copy()
        self._said.clear()
        return said

    def _hear(self, line: bytes) -> None:
        message, channel = wire.parse(line), self._channel
        if message.kind == "noise" and (members := wire.batch_members(line)):
            channel.gathered = []
            for member in members:
                self._player.hear(member, channel)
            answers, channel.gathered = channel.gathered, None
            if answers:
                channel.say(wire.dump(answers))
        elif line.strip():
            self._player.hear(message, channel)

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
