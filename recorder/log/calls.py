"""The one model of a recorded call. `call_pairing` makes calls of a session's events.

A call has two views, which differ where a rule stepped in: `request` and `answer` are the
client's, `server_request` and `server_answer` the server's. Every command shares these judgments:

- A cancelled call has no answer. One that comes anyway is its `late_answer`.
- A message of the server belongs to one call: the one that its progress token, subscription or
  HTTP exchange names; else the newest call that the server is working on; else the last one sent.

Only events are needed, so calls may come from a log, a what-if or an imported file.
"""

from collections.abc import Callable, Sequence
from typing import Any, Literal, TypeVar

from msgspec import Struct

from recorder.core.events import Event, Head, Outcome
from recorder.protocol.answers import AnsweredCall, asked_call, with_answer
from recorder.protocol.identity import Context
from recorder.protocol.keys import CallKey, key_of
from recorder.protocol.tools import Tool
from recorder.protocol.wire import Message

Ending = Literal["open", "answered", "cancelled", "failed"]
Loader = Callable[[int], Event]
"""Reads the event with a `seq` from the log, body and all."""
T = TypeVar("T")


class ServerMessage(Struct, gc=False):
    """A request or notification of the server. An `http` event marks a resumed stream."""

    event: Event
    reply: Event | None = None
    """The client's response, if this is a request."""
    is_guessed: bool = False
    """It is a request that came while several calls were open, and nothing says whose it is."""


class RecordedCall(Struct, eq=False, gc=False):
    """One request, of any method, and all that came of it."""

    request: Event
    number: int | None = None
    """Its place among the client's tool calls, from 1."""
    load: Loader | None = None
    http_request: Event | None = None
    answer: Event | None = None
    """What the asker got."""
    server_request: Event | None = None
    """The request as the server last received it. None if it never left the proxy."""
    server_answer: Event | None = None
    """The same event as `answer`, unless the proxy stepped in."""
    late_answer: Event | None = None
    failure: Event | None = None
    """The `failure`, `exit` or `timeout` that left it without the server's answer."""
    ended_by: Event | None = None
    ending: Ending = "open"
    is_doubtful: bool = False
    """Another request with its id was open, so their answers may be swapped."""
    listed: Tool | None = None
    is_revoked: bool = False
    """The tool's entry in the listing and the state of its mark, when the call ended."""
    decisions: Sequence[Event] = ()
    """Every event of the proxy for this request, except the answer."""
    lookups: Sequence[Event] = ()
    own_requests: Sequence["RecordedCall"] = ()
    """What the proxy asked the server or the user for the sake of this request."""

    # The rest is filled in only by a pairing of `everything`.
    during: Sequence[ServerMessage] = ()
    after: Sequence[ServerMessage] = ()
    maybe_during: Sequence[ServerMessage] = ()
    """The server's requests that went to a newer call, but may have been for this one."""
    http_response: Event | None = None
    is_resumable: bool = False
    retry: int | None = None
    """Whether the events of its SSE stream had ids, and the stream's `retry` field."""

    @property
    def is_tool_call(self) -> bool:
        return self.request.method == "tools/call"

    @property
    def last_request(self) -> Event:
        """As the server received it, or as it was made if it never left the proxy."""
        return self.server_request or self.request

    @property
    def arguments(self) -> Any:
        arguments = self.request.message.params.get("arguments")
        return {} if arguments is None else arguments

    @property
    def headers(self) -> dict[str, str]:
        return Head.of(self.http_request).headers if self.http_request else {}

    @property
    def tool(self) -> Tool:
        return self.listed or Tool(self.request.tool or "")

    @property
    def key(self) -> CallKey:
        """Equal for tool calls that ask the same."""
        required = self.listed.required if self.listed else frozenset()
        return key_of(self.request.message, self.request.tool or "", required)

    @property
    def may_write(self) -> bool:
        return self.tool.may_write(self.is_revoked)

    @property
    def outcome(self) -> Outcome | Literal["unanswered"]:
        if self.answer is None:
            return "unanswered"
        if self.answer.outcome:
            return self.answer.outcome
        return "error" if self.read(self.answer).failed else "answered"

    @property
    def server_failed(self) -> bool:
        """Whether the server answered with a protocol error or a tool's error."""
        if self.server_answer is None or self.outcome in ("answered", "noted"):
            return False
        return self.server_answer.outcome == "error" or self.read(self.server_answer).failed

    @property
    def duration_ms(self) -> float | None:
        return (self.answer.at - self.request.at) / 1000 if self.answer else None

    @property
    def context(self) -> Context:
        return self.request.context

    def answered(self) -> AnsweredCall | None:
        """As the detector of loops takes it. None unless a model has got a final answer."""
        request, answer, tool = self.request, self.answer, self.tool
        if answer is None or not answer.message.final or not tool.is_for_model:
            return None
        said = self.server_answer or answer
        asked = asked_call(request.message, tool, self.may_write, (request.at, request.seq))
        rule = None if self.server_answer else answer.rule or ""
        return with_answer(asked, self.arguments, said.message, (said.at, said.seq), rule)

    def read(self, event: Event) -> Message:
        """The message of one of its events. A body that was left in the log is read, not kept."""
        if self.load and not event.body:
            event = self.load(event.seq)
        return event.message


def appended(items: Sequence[T], item: T) -> list[T]:
    """Most calls have none of these items, and share one empty tuple."""
    if not isinstance(items, list):
        return [item]
    items.append(item)
    return items
