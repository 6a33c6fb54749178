"""The recorded server over Streamable HTTP, for a recording that was made over it.

Statuses, the choice of JSON or a stream, and streams that the server cut are as recorded. Session
ids and event ids are the mock's own, so any number of clients can come in any order.
"""

import asyncio
from collections import deque
from collections.abc import AsyncIterator, Callable
from functools import partial
from itertools import count

from recorder.core.events import Head
from recorder.core.recent import remember
from recorder.protocol import wire
from recorder.protocol.revisions import http_status
from recorder.protocol.wire import Json, Message, as_object
from recorder.transports.framing.exchanges import EVENT_STREAM, JSON, SESSION_ID, Reply, refusal
from recorder.transports.framing.frames import Frame
from recorder.transports.framing.headers import logged
from replay.mock.candidates import Candidate
from replay.mock.player import Player
from replay.mock.recording import Recording

MAX_CLIENTS = 4096
MAX_STREAMS = 64
"""How many of a client's streams can still be resumed."""
MAX_UNREAD = 1024
"""How many messages wait for a client that has no GET stream open."""


class _SseStream:
    """The return path of one POST, or the stream of a session's GET."""

    def __init__(self, name: str = "", owed: int = 1, room: int | None = None) -> None:
        self.name, self.owed = name, owed
        self.candidate: Candidate | None = None
        self.answers: list[Json] = []
        self.unread: deque[Frame | None] = deque(maxlen=room)
        """None is where the stream is cut."""
        self.numbered: list[Frame] = []
        self._changed = asyncio.Event()

    def begin(self, candidate: Candidate) -> None:
        self.candidate = candidate
        if candidate.call.is_resumable and self.name and not self.numbered:
            self._add(Frame(retry=candidate.call.retry), numbers=True)

    def send(self, body: bytes) -> None:
        self._add(Frame(body, name="message"), numbers=bool(self.numbered))

    def cut(self) -> None:
        if self.numbered:
            self.unread.append(None)

    def answer(self, response: Json) -> None:
        self.owed -= 1
        self.answers.append(response)
        self.send(wire.dump(response))

    def close(self) -> None:
        self.owed = 0
        self._changed.set()

    def _add(self, frame: Frame, numbers: bool) -> None:
        if numbers:
            frame.id = f"{self.name}-{len(self.numbered)}"
            self.numbered.append(frame)
        self.unread.append(frame)
        self._changed.set()

    def rewind(self, last_id: str) -> bool:
        """Go back to just after an event, if there was such an event."""
        ids = [frame.id for frame in self.numbered]
        if last_id in ids:
            self.unread = deque(self.numbered[ids.index(last_id) + 1 :])
        return last_id in ids

    async def frames(self) -> AsyncIterator[Frame]:
        while self.unread or self.owed > 0:
            if not self.unread:
                self._changed.clear()
                await self._changed.wait()
            elif frame := self.unread.popleft():
                yield frame
            else:
                return


class _HttpSession:
    """A legacy session, or all the clients that have none."""

    def __init__(self, recording: Recording, missed: Callable[[str], None]) -> None:
        self.get_stream = _SseStream(room=MAX_UNREAD)
        self.player = Player(recording, self.get_stream.send, missed)
        self.resumable: dict[str, _SseStream] = {}
        self.open: set[_SseStream] = set()
        self.headers: dict[str, str] = {}

    def leave(self, stream: _SseStream, cancels: bool) -> None:
        self.open.remove(stream)
        if cancels:
            self.player.hang_up(stream)


class RecordedHttpServer:
    def __init__(self, recording: Recording, missed: Callable[[str], None]) -> None:
        self._new_client = partial(_HttpSession, recording, missed)
        self._sessions: dict[str, _HttpSession] = {}
        self._modern, self._sessionless = self._new_client(), self._new_client()
        self._session_ids, self._stream_ids = count(1), count(1)

    async def exchange(self, head: Head, body: bytes) -> Reply:
        session_id = head.headers.get(SESSION_ID)
        client = self._sessions.get(session_id or "")
        if session_id and not client:
            return refusal(404, "Session not found")
        if head.verb == "POST":
            return self._post(client, head, body)
        if head.verb == "GET" and client:
            return _get(client, head.headers.get("last-event-id", ""))
        if head.verb == "DELETE" and client and session_id:
            del self._sessions[session_id]
            for stream in client.get_stream, *client.open, *client.resumable.values():
                stream.close()
            return Reply(200)
        return Reply(405, {"allow": "GET, POST, DELETE" if client else "POST"})

    def _post(self, client: _HttpSession | None, head: Head, body: bytes) -> Reply:
        first = wire.parse(body)
        members = wire.batch_members(body) if first.kind == "noise" else []
        messages = members or [first]
        opens = client is None and first.method == "initialize" and not first.modern
        if opens:
            client = self._new_client()
        elif client is None:
            client = self._modern if first.modern else self._sessionless
        owed = sum(message.kind in ("request", "noise") for message in messages)
        stream = _SseStream("" if first.modern else str(next(self._stream_ids)), owed)
        headers = logged(head.headers, body)  # in the form of those that they are compared with
        for message in messages:
            client.player.receive(message, stream, headers)
        if opens:
            self._open(client, stream)
        if stream.numbered:
            remember(client.resumable, stream.name, stream, MAX_STREAMS)
        reply = _reply(client, stream, first, bool(members)) if owed else Reply(202)
        client.open.add(stream)
        reply.hang_up = partial(client.leave, stream, first.modern)
        return reply

    def _open(self, client: _HttpSession, stream: _SseStream) -> None:
        """Give a client that was let in a session, unless the recorded server gave none."""
        recorded = stream.candidate.http_head if stream.candidate else Head()
        if any(answer.get("error") is not None for answer in stream.answers):
            return
        if recorded.status and SESSION_ID not in recorded.headers:
            self._sessionless = client
        else:
            client.headers[SESSION_ID] = session_id = f"mock-session-{next(self._session_ids)}"
            remember(self._sessions, session_id, client, MAX_CLIENTS)


def _get(client: _HttpSession, last_id: str) -> Reply:
    resumed = client.resumable.get(last_id.partition("-")[0])
    stream = resumed if resumed and resumed.rewind(last_id) else client.get_stream
    return Reply(200, EVENT_STREAM | client.headers, stream=stream.frames())


def _reply(client: _HttpSession, stream: _SseStream, request: Message, is_batch: bool) -> Reply:
    recorded = Head()
    if stream.candidate and stream.candidate.profile.modern == request.modern:
        recorded = stream.candidate.http_head
    was_stream = recorded.headers.get("content-type", "").startswith("text/event-stream")
    if was_stream or stream.owed or len(stream.unread) > len(stream.answers):
        return Reply(200, EVENT_STREAM | client.headers, stream=stream.frames())
    if is_batch:
        return Reply(200, JSON | client.headers, wire.dump(stream.answers))
    code = as_object(stream.answers[0].get("error")).get("code")
    status = recorded.status or http_status(code, request.modern)
    return Reply(status, JSON | client.headers, wire.dump(stream.answers[0]))
