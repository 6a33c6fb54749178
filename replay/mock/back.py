"""The recorded server as a back: messages in, messages out, with no thread of its own."""

from collections.abc import Callable

from recorder.core.events import Event
from recorder.protocol import wire
from recorder.protocol.revisions import completed
from recorder.protocol.wire import Json, Message
from recorder.transports import Listener
from replay.mock.candidates import Candidate
from replay.mock.faults import Disconnect, Faults
from replay.mock.outbox import Outbox
from replay.mock.player import AskLive, Player
from replay.mock.recording import Recording


class _SingleStream:
    """The return path of a transport that has one stream for everything."""

    def __init__(self, faults: Faults) -> None:
        self._faults, self.seconds = faults, 0.0
        self.sent: list[bytes] = []
        self.batch: list[Json] | None = None
        """The answers to a batch, which leave together."""

    def begin(self, candidate: Candidate) -> None:
        self.seconds = max(self.seconds, self._faults.seconds(candidate))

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
    def __init__(
        self,
        recording: Recording,
        missed: Callable[[str], None],
        faults: Faults,
        ask_live: AskLive | None,
    ) -> None:
        self._lock, self._faults = recording.lock, faults
        self._path = _SingleStream(faults)
        self._player = Player(recording, self._path.send, missed, ask_live)

    def take_delay(self) -> float:
        """The seconds for which the answers that were just given are to be held back."""
        seconds, self._path.seconds = self._path.seconds, 0
        return seconds

    def answer(self, lines: list[bytes]) -> list[bytes]:
        """All that the server sends on receiving these lines. Raises `Disconnect`."""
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
                self._play(member)
            answers, path.batch = path.batch, None
            if answers:
                path.send(wire.dump(answers))
        elif line.strip():
            self._play(message)

    def _play(self, message: Message) -> None:
        """A call that meets a fault is not played, so a write that failed was not made."""
        fault = self._faults.next_call(message.tool) if self._faults and message.tool else None
        if fault is None:
            self._player.receive(message, self._path)
        elif fault == "disconnect":
            raise Disconnect
        elif fault == "error":
            result = {"content": [wire.text_block("The tool failed.")], "isError": True}
            self._path.answer(
                wire.load(wire.response(message.id, completed(result, message.modern)))
            )

    def start(self, listener: Listener) -> None:
        self._listener, self._outbox = listener, Outbox(listener.lines)

    def send(self, events: list[Event], end: bytes = b"\n") -> None:
        try:
            for event in events:
                self._outbox.put(self.answer([event.body]), self.take_delay())
        except Disconnect:
            self._listener.exited(1)

    def finish(self) -> None:
        self._outbox.drain()
        self._listener.exited(0)

    def stop(self, signal: int) -> None:
        self._listener.exited(0)
