"""The client's part of one recorded session, played to a live server."""

import time
from collections.abc import Callable

from recorder.protocol import methods, wire
from recorder.protocol.revisions import HANDSHAKES
from recorder.protocol.tools import Tool
from recorder.protocol.wire import Json, as_object
from replay.client import Client, ServerRequest, decline
from replay.compare.steps import (
    Step,
    Transcript,
    comparable,
    is_working,
    listed_tools,
    next_cursor,
    question_of,
    whole_listing,
)

_POLL_SECONDS = 0.1
_ROOTS_WAIT_SECONDS = 1.0


class Skip(Exception):
    """Its text says why a step is not run, or why its answer proves nothing."""


class LiveSession:
    def __init__(
        self, client: Client, transcript: Transcript, sendable: Callable[[Json], Json]
    ) -> None:
        self.is_open = False
        self.ended_at: str | None = None
        self._client, self._sendable = client, sendable
        self._roots = transcript.roots
        self._roots_told: Json | None = None
        self.tools: dict[str, Tool] = {}
        """What the live server lists."""
        self._replies: list[ServerRequest] = []
        self._asked: list[ServerRequest] = []
        client.reply = self._reply

    def prepare(self, step: Step) -> None:
        """Bring the session to where it stood before this step."""
        is_modern = wire.VERSION_KEY in as_object(step.params.get("_meta"))
        if not (self.is_open or is_modern or step.method in HANDSHAKES):
            self._client.initialize()  # an imported log may have no handshake
            self.is_open = True
        if step.roots is not None and step.roots != self._roots_told:
            self._roots = step.roots
            if self._roots_told is not None:
                self._client.notify(methods.ROOTS_CHANGED)
            self._client.idle(_ROOTS_WAIT_SECONDS, until=lambda: self._roots_told == step.roots)
            self._client.idle(_POLL_SECONDS)  # nothing says when a server has taken them in
            self._roots_told = step.roots
        if step.method == "tools/call":
            self._list_tools(step)  # for an allowed call too: over HTTP, schemas name headers

    def _list_tools(self, step: Step) -> None:
        # A tool may have joined just now, with the notice of it still on its way.
        if self._client.needs_listing or step.subject not in self.tools:
            meta = as_object(step.params.get("_meta"))
            keys = (wire.VERSION_KEY, wire.CAPABILITIES_KEY)
            era = {key: meta[key] for key in keys if key in meta}
            params = self._sendable({"_meta": era} if era else {})
            self.tools = listed_tools(whole_listing(self._client.list_tools(params)))
            self.is_open = True

    def exchange(self, step: Step, params: Json) -> tuple[Json, list[ServerRequest]]:
        """The live answer, and what the server asked on the way."""
        self._replies, self._asked = [*step.server_requests], []
        if step.method == "tools/list" and params.get("cursor") is None:
            pages = list(self._client.list_tools(params))
            answer = whole_listing(pages)
            self.tools = listed_tools(answer)
            if next_cursor(step.answer) is not None:  # the recorded client stopped early
                answer = whole_listing(pages[: step.pages])
        else:
            answer = self._final_answer(step.method, params)
        self.is_open = True
        return answer, self._asked

    def _final_answer(self, method: str, params: Json) -> Json:
        """A task is polled until it ends, or the time is up."""
        deadline = time.monotonic() + self._client.timeout
        while True:
            answer = comparable(method, self._client.request(method, params))
            if method != "tasks/get" or not is_working(answer) or time.monotonic() >= deadline:
                return answer
            self._client.idle(_POLL_SECONDS)

    def _reply(self, request: ServerRequest) -> Json:
        """A recorded reply goes only to the call that got it: a yes is not for any question."""
        reply = None
        if request.method == "roots/list":
            reply = self._roots_told = self._roots
        elif request.method != methods.PING:
            self._asked.append(request)
            alike = [each for each in self._replies if each.method == request.method]
            if alike:
                best = min(alike, key=lambda each: question_of(each) != question_of(request))
                self._replies.remove(best)
                reply = best.reply
        try:
            return self._sendable(reply) if reply else decline(request)
        except Skip:
            return decline(request)
