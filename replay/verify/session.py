"""The client's part of one recorded session, played to a live server."""

from collections.abc import Callable
from functools import partial

from msgspec import Struct

from recorder.protocol import methods, wire
from recorder.protocol.revisions import HANDSHAKES
from recorder.protocol.tools import Tool
from recorder.protocol.wire import Json, as_object
from replay.client import Client, SentRequest, ServerRequest, decline
from replay.compare.secrets import Secrets
from replay.compare.steps import (
    Step,
    Transcript,
    comparable,
    listed_tools,
    next_cursor,
    question_of,
    whole_listing,
)
from replay.normalise.times import Window

_POLL_SECONDS = 0.1
_ROOTS_WAIT_SECONDS = 1.0


class Skip(Exception):
    """Its text says why a step is not run, or why its answer proves nothing."""


class OpenStep(Struct, eq=False):
    """A step that has been sent."""

    step: Step
    request: SentRequest
    replies: list[ServerRequest]
    """The recorded ones that the server has yet to ask for."""
    asked: list[ServerRequest] = []


class LiveSession:
    def __init__(
        self,
        client: Client,
        transcript: Transcript,
        secrets: Secrets,
        sendable: Callable[[Json], Json],
    ) -> None:
        self.is_open = False
        self.ended_at: str | None = None
        self.client, self._secrets, self._sendable = client, secrets, sendable
        self._roots = transcript.roots
        self._roots_told: Json | None = None
        self.tools: dict[str, Tool] = {}
        """What the live server lists."""
        self._open: list[OpenStep] = []
        client.reply = self._reply

    def prepare(self, step: Step) -> None:
        """Bring the session to where it stood before this step."""
        is_modern = wire.VERSION_KEY in as_object(step.params.get("_meta"))
        if not (self.is_open or is_modern or step.method in HANDSHAKES):
            self.client.initialize()  # an imported log may have no handshake
            self.is_open = True
        if step.roots is not None and step.roots != self._roots_told:
            self._roots = step.roots
            if self._roots_told is not None:
                self.client.notify(methods.ROOTS_CHANGED)
            self.client.idle(_ROOTS_WAIT_SECONDS, until=lambda: self._roots_told == step.roots)
            self.client.idle(_POLL_SECONDS)  # nothing says when a server has taken them in
            self._roots_told = step.roots
        if step.method == "tools/call":
            self._list_tools(step)  # for an allowed call too: over HTTP, schemas name headers

    def _list_tools(self, step: Step) -> None:
        # A tool may have joined just now, with the notice of it still on its way.
        if self.client.needs_listing or step.subject not in self.tools:
            meta = as_object(step.params.get("_meta"))
            keys = (wire.VERSION_KEY, wire.CAPABILITIES_KEY)
            era = {key: meta[key] for key in keys if key in meta}
            params = self._sendable({"_meta": era} if era else {})
            self.tools = listed_tools(whole_listing(self.client.list_tools(params)))
            self.is_open = True

    def listing(self, step: Step, params: Json) -> Json:
        pages = list(self.client.list_tools(params, partial(self._is_clean, step)))
        answer = whole_listing(pages)
        self.tools, self.is_open = listed_tools(answer), True
        if next_cursor(step.answer) is None:
            return answer
        return whole_listing(pages[: step.pages])  # the recorded client stopped early

    def send(self, step: Step, params: Json) -> OpenStep:
        request = self.client.send(step.method, params)
        self._open.append(sent := OpenStep(step, request, [*step.server_requests]))
        return sent

    def outcome(self, sent: OpenStep) -> tuple[Json, Window]:
        """The answer, with what the server asked on the way, and when. Raises `NoAnswer`."""
        step, request = sent.step, sent.request
        try:
            response = self.client.response(request, partial(self._is_clean, step))
        finally:
            self._open.remove(sent)
        self.is_open = True
        answer = comparable(step.method, response)
        return step.outcome(answer, sent.asked), Window(request.sent_at, request.ended_at)

    def _is_clean(self, step: Step, response: Json) -> bool:
        """The recorded answer is redacted, so an equal one can hold only a secret that is known."""
        said = wire.dump(comparable(step.method, response))
        if step.method in HANDSHAKES or said != wire.dump(step.answer):
            return False
        if meta := as_object(response.get("result")).get("_meta"):
            self._secrets.hide(wire.response(0, {"_meta": meta}))  # a secret there may recur
        return not self._secrets.may_hold_known(said)

    def _reply(self, request: ServerRequest) -> Json:
        """A recorded reply goes only to the call that got it: a yes is not for any question."""
        reply = None
        if request.method == "roots/list":
            reply = self._roots_told = self._roots
        elif request.method != methods.PING:
            askers = [sent for sent in reversed(self._open) if sent.request.outcome is None]
            alike = [(s, r) for s in askers for r in s.replies if r.method == request.method]
            if alike:
                sent, best = min(alike, key=lambda p: question_of(p[1]) != question_of(request))
                sent.replies.remove(best)
                sent.asked.append(request)
                reply = best.reply
            elif askers:
                askers[0].asked.append(request)
        try:
            return self._sendable(reply) if reply else decline(request)
        except Skip:
            return decline(request)
