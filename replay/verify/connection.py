"""The client's part of one recorded session, played to a live server."""

import time
from collections.abc import Callable

from recorder.protocol import wire
from recorder.protocol.revisions import HANDSHAKES
from recorder.protocol.wire import Json, as_object
from replay.compare.steps import Ask, Step, Transcript, is_working, listed_tools, next_cursor
from replay.verify.client import OPENING, Client, decline

_POLL_SECONDS = 0.1
_ROOTS_WAIT_SECONDS = 1.0


class Skip(Exception):
    """Its text says why a step is not run, or why its answer proves nothing."""


class Connection:
    def __init__(
        self, client: Client, transcript: Transcript, sendable: Callable[[Json], Json]
    ) -> None:
        self.is_open = False
        self.ended_at: str | None = None
        self._client, self._sendable = client, sendable
        self._roots = transcript.roots
        self._roots_told: Json | None = None
        self.tools: Json = {}
        """What the live server lists."""
        self._replies: list[Ask] = []
        self._asks: list[Ask] = []
        client.reply = self._reply

    def prepare(self, step: Step) -> None:
        """Bring the session to where it stood before this step."""
        is_modern = wire.VERSION_KEY in as_object(step.params.get("_meta"))
        if not (self.is_open or is_modern or step.method in HANDSHAKES):
            self._client.ask("initialize", OPENING)  # an imported log may have no handshake
            self.is_open = True
        if step.roots is not None and step.roots != self._roots_told:
            self._roots = step.roots
            if self._roots_told is not None:
                self._client.notify("notifications/roots/list_changed")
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
            self.tools = listed_tools(self._client.pages(params)[-1])
            self.is_open = True

    def exchange(self, step: Step, params: Json) -> tuple[Json, list[Ask]]:
        """The live answer, and what the server asked on the way."""
        self._replies, self._asks = [*step.asks], []
        if step.method == "tools/list" and params.get("cursor") is None:
            pages = self._client.pages(params)
            self.tools = listed_tools(pages[-1])
            answer = pages[-1] if next_cursor(step.answer) is None else pages[: step.pages][-1]
        else:
            deadline = time.monotonic() + self._client.timeout
            answer = self._client.ask(step.method, params)
            while step.method == "tasks/get" and is_working(answer) and time.monotonic() < deadline:
                self._client.idle(_POLL_SECONDS)
                answer = self._client.ask(step.method, params)
        self.is_open = True
        return answer, self._asks

    def _reply(self, ask: Ask) -> Json:
        """A recorded reply goes only to the call that got it: a yes is not for any question."""
        if ask.method == "roots/list":
            reply = self._roots_told = self._roots
        elif ask.method == "ping":
            reply = None
        else:
            self._asks.append(ask)
            alike = [each for each in self._replies if each.method == ask.method]
            alike.sort(key=lambda each: each.question != ask.question)
            reply = self._replies.pop(self._replies.index(alike[0])).reply if alike else None
        try:
            return self._sendable(reply) if reply else decline(ask)
        except Skip:
            return decline(ask)
