"""One HTTP request of a client, and its reply, built from the events that are for it.

It is the server's own reply wherever that is possible. It is JSON until there is more than an
answer to send.
"""

import asyncio

from recorder.core.events import Event, Head
from recorder.core.pairing import Request
from recorder.protocol import wire
from recorder.transports.framing.exchanges import EVENT_STREAM, JSON, Reply
from recorder.transports.framing.frames import Frame
from recorder.transports.framing.headers import Headers
from recorder.transports.framing.mailbox import Mailbox


class Exchange:
    def __init__(self, number: int, head: Head, body: bytes) -> None:
        self.number, self.head, self.body = number, head, body
        self.reply: asyncio.Future[Reply] = asyncio.get_running_loop().create_future()
        self.stream: Mailbox | None = None
        self.requests: list[Request] = []
        """The client's requests in it."""
        self.tasks: set[asyncio.Task[None]] = set()
        """The exchanges with the server that carry the client's messages."""
        self.frame: Frame | None = None
        """The server's latest frame, whose event id a changed answer keeps."""
        self.status: int | None = None
        self.headers: Headers = {}
        self.is_resumable = False
        self.ended = False
        self.timer: asyncio.TimerHandle | None = None
        self.answer: Event | None = None
        """What is kept for a JSON reply."""

    @property
    def method(self) -> str | None:
        return self.requests[0].method if self.requests else None

    @property
    def is_batch(self) -> bool:
        return self.body.lstrip().startswith(b"[")

    @property
    def accepts_stream(self) -> bool:
        accept = self.head.headers.get("accept", "*/*")
        return "text/event-stream" in accept or "*/*" in accept

    def takes(self, event: Event) -> bool:
        """Only a stream can carry more than the answer."""
        return not self.ended and bool(
            self.stream or event.message.method is None or self.accepts_stream
        )

    def deliver(self, event: Event) -> None:
        is_answer = event.message.method is None
        if is_answer and not (self.stream or self.answer):
            self.answer = event
            if event.outcome == "refused" and event.method is None:  # it was no request at all
                self.status = 400
            return
        frame = self.frame
        if frame and frame.data is event.body:
            self.frame = None
        elif frame and is_answer:
            frame, self.frame = Frame(event.body, frame.id, frame.retry, frame.name), None
        else:
            frame = Frame(event.body, name="message")
        self.streaming().put(frame)

    def streaming(self, headers: Headers | None = None) -> Mailbox:
        """Make the reply a stream, if it is none yet."""
        if not self.stream:
            self.stream = Mailbox(keep_alive=headers is None)  # a server sends its own comments
            self._resolve(Reply(200, headers or self.headers | EVENT_STREAM, stream=self.stream))
            if self.answer:
                self.stream.put(Frame(self.answer.body, name="message"))
        return self.stream

    def fail(self, cause: str) -> None:
        """Say why the server's own reply is missing, where no request's error will."""
        self.headers = {}
        if not (self.requests or self.stream):
            self.status = self.status or 502
            error = wire.error(None, wire.INTERNAL_ERROR, cause)
            self.answer = Event(0, 0, "message", "proxy", error)

    def hang_up(self) -> None:
        """Break off the exchanges with the server."""
        for task in self.tasks:
            task.cancel()
        self.tasks.clear()
        if self.timer:
            self.timer.cancel()

    def end(self) -> None:
        self.ended = True
        if self.stream:
            self.stream.close()
        elif self.answer:
            self._resolve(Reply(self.status or 200, self.headers or JSON, self.answer.body))
        else:
            self._resolve(Reply(self.status or 202, self.headers))

    def _resolve(self, reply: Reply) -> None:
        if not self.reply.done():  # else the client has left
            self.reply.set_result(reply)
