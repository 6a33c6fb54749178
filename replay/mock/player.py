"""One client's conversation with the recorded server, on any transport.

A player is synchronous and reads no clock: all that a message leads to is sent before `receive`
returns. A call in which the server asks the client something is suspended until the reply comes.
"""

from collections.abc import Callable, Generator, Mapping
from functools import cached_property
from itertools import count
from typing import TYPE_CHECKING, Any, Protocol

from msgspec import Struct

from recorder.core.events import Event
from recorder.errors import UserError
from recorder.protocol import methods, wire
from recorder.protocol.revisions import MODERN
from recorder.protocol.wire import Json, Message, as_object
from recorder.terminal import warn
from replay.mock import notifications, translation
from replay.mock.candidates import Candidate, ClientProfile
from replay.mock.choices import Choices
from replay.mock.history import ClientHistory
from replay.mock.misses import MissError, StaleError, explain_miss, explain_stale
from replay.mock.recording import Recording
from replay.mock.replies import follow_reply, server_requests
from replay.mock.variants import Variants

if TYPE_CHECKING:
    from replay.mock.matching import Matcher

_CAPABILITIES = {
    "sampling/createMessage": "sampling",
    methods.ELICIT: "elicitation",
    "roots/list": "roots",
}

Script = Generator[str, Message, None]
"""Yields the id of each request that it has sent the client, and is resumed with the reply."""
Send = Callable[[bytes], None]
AskLive = Callable[[Message], Json]


class ReturnPath(Protocol):
    """The way back to the client for one request."""

    def begin(self, candidate: Candidate) -> None:
        """Called first, if a recorded call answers the request."""

    def send(self, body: bytes) -> None: ...

    def cut(self) -> None:
        """The server closed the stream here, for the client to resume."""

    def answer(self, response: Json) -> None: ...


class _LiveCall(Struct, eq=False):
    request: Message
    profile: ClientProfile
    path: ReturnPath
    live_ids: dict[Any, str] = {}
    """The id under which each recorded request of the server was sent."""

    def answer(self, response: Json) -> None:
        self.path.answer({"jsonrpc": "2.0", **response, "id": wire.id_value(self.request.id)})


class Player:
    def __init__(
        self,
        recording: Recording,
        send: Send,
        missed: Callable[[str], None],
        ask_live: AskLive | None = None,
    ) -> None:
        """`send` takes the messages that belong to no open request."""
        self._recording, self._send, self._missed = recording, send, missed
        self._variants = Variants(recording)
        self._ask_live, self._wrote_live = ask_live, False
        self._history = ClientHistory()
        self._connection = ClientProfile()
        self._ids = count(1)
        self._waiting: dict[Any, tuple[_LiveCall, Script]] = {}
        self._listens: list[_LiveCall] = []
        self._subscribed: set[str] = set()

    @cached_property
    def _matcher(self) -> "Matcher":
        from replay.mock.matching import Matcher  # it brings redaction, which slows a start

        return Matcher(self._recording)

    def receive(
        self, message: Message, path: ReturnPath, headers: Mapping[str, str] | None = None
    ) -> None:
        if message.kind == "noise":
            path.answer(wire.load(wire.error(None, wire.PARSE_ERROR, "Not a JSON-RPC message.")))
        elif message.kind == "response":
            if waiting := self._waiting.pop(message.id, None):
                self._run(*waiting, message)
        elif message.method == methods.CANCELLED:
            rpc_id = wire.typed_id(message.params.get("requestId"))
            self._drop(lambda live: live.request.id == rpc_id)
        else:
            live = _LiveCall(message, ClientProfile.of(message, headers).on(self._connection), path)
            if message.method == methods.INITIALIZE and not live.profile.modern:
                self._connection = live.profile
            self._run(live, self._script_or_live(live), None)

    def hang_up(self, path: ReturnPath) -> None:
        """The client has left a request's stream for good."""
        self._drop(lambda live: live.path is path)

    def _drop(self, is_over: Callable[[_LiveCall], bool]) -> None:
        self._listens = [live for live in self._listens if not is_over(live)]
        self._waiting = {key: each for key, each in self._waiting.items() if not is_over(each[0])}

    def _run(self, live: _LiveCall, script: Script, reply: Any) -> None:
        try:
            self._waiting[script.send(reply)] = live, script
        except StopIteration:
            pass
        except (MissError, UserError) as error:  # the latter if the log was damaged or pruned
            self._miss(live, explain_miss(live.request, *error.args))
        except StaleError as error:  # it never goes live: that server has not seen the write
            [write] = error.args
            self._miss(
                live, explain_stale(live.request, write.request, self._recording.name(write))
            )

    def _miss(self, live: _LiveCall, text: str) -> None:
        self._missed(text)
        if live.request.kind == "request":
            live.answer({"error": {"code": wire.INTERNAL_ERROR, "message": text}})

    def _script(self, live: _LiveCall) -> Script:
        request = live.request
        goes_live = self._wrote_live and not self._may_write(request)
        choices = None if goes_live else self._recording.choices(request, live.profile)
        if choices and len(choices.candidates) > 1 and self._recording.ignored(request.tool):
            choices = self._variants.narrowed(choices, request)
        chosen = self._history.choose(choices) if choices else None
        is_as_recorded = chosen and chosen.profile.version == live.profile.version
        if not is_as_recorded and (error := translation.revision_error(request, live.profile)):
            live.answer({"error": error})
        elif request.method == methods.LISTEN and not (chosen and chosen.failed):
            self._listen(live, chosen)
        elif self._ask_live and goes_live:
            live.answer(self._ask_live(request))  # the recording has not seen that write
        elif choices and chosen:
            yield from self._play(live, choices, chosen)
        elif request.kind == "notification":
            return
        elif (result := translation.made_up_result(self._recording, request)) is not None:
            self._answer(live, {"result": result})
        else:
            choices = self._variants.find(request, live.profile)
            choices = choices or self._matcher.find(request, live.profile)
            yield from self._play(live, choices, self._history.choose(choices))

    def _may_write(self, request: Message) -> bool:
        tool = self._recording.whole.tools.get(request.tool or "")
        return tool.may_write() if tool else request.method != methods.READ_RESOURCE

    def _script_or_live(self, live: _LiveCall) -> Script:
        try:
            yield from self._script(live)
        except MissError:
            if not self._ask_live or live.request.kind != "request" or live.live_ids:
                raise  # once the user has been asked, the call must not run whatever they said
            self._wrote_live |= live.request.tool is not None and self._may_write(live.request)
            live.answer(self._ask_live(live.request))

    def _play(self, live: _LiveCall, choices: Choices, chosen: Candidate) -> Script:
        response = self._response(live, chosen)
        live.path.begin(chosen)
        place = 0
        while place < len(chosen.call.during):
            message = chosen.call.during[place]
            awaited = self._play_message(live, chosen, message.event, live.path.send)
            if awaited and message.reply:
                reply = yield awaited
                chosen, place = follow_reply(self._recording, choices, chosen, place, reply)
                response = self._response(live, chosen)
            place += 1
        self._history.played(choices, chosen)
        if response:
            self._answer(live, response)
        elif chosen.is_cancelled:
            name = self._recording.name(chosen)
            warn(f"The client cancelled {name} in the recording, so it gets no answer.", "replay")
        for message in chosen.call.after:
            # In the modern revision a log entry belongs to an open request.
            if not (live.profile.modern and message.event.method == methods.LOG):
                self._play_message(live, chosen, message.event, self._send)

    def _answer(self, live: _LiveCall, response: Json) -> None:
        if live.request.method == "resources/subscribe":
            self._subscribed.add(str(live.request.params.get("uri")))
        elif live.request.method == "resources/unsubscribe":
            self._subscribed.discard(str(live.request.params.get("uri")))
        live.answer(response)

    def _response(self, live: _LiveCall, chosen: Candidate) -> Json:
        """The recorded answer as this client gets it. Raises MissError if it cannot follow."""
        response = self._variants.in_own_folders(chosen)
        profile, recorded = live.profile, chosen.profile
        asked = [message.event.method for message in server_requests(chosen)]
        if profile.modern != recorded.modern:
            if asked or translation.needs_client(response):
                revision = MODERN if recorded.modern else f"a revision before {MODERN}"
                raise MissError(
                    f"In {self._recording.name(chosen)} the server needs the client in mid-call, "
                    f"which plays only to a client of {revision}, as recorded.",
                    "Record this call with a client like this one.",
                )
            return translation.translated(live.request.method or "", response, profile.modern)
        for method in asked:
            if not _can_answer(profile, recorded, method):
                raise MissError(
                    f"In {self._recording.name(chosen)} the server sends {method}, "
                    "and this client has not declared that capability."
                )
        if live.request.method == methods.INITIALIZE and profile.version != recorded.version:
            result = as_object(response.get("result"))
            offered = result.get("protocolVersion")
            result["protocolVersion"] = translation.agreed_version(profile.version, offered)
        return response

    def _play_message(
        self, live: _LiveCall, chosen: Candidate, event: Event, send: Send
    ) -> str | None:
        """Send a message of the server, if it is for this client. Returns a request's live id."""
        message, method = event.message, event.method
        is_translated = live.profile.modern != chosen.profile.modern
        if event.kind == "http":
            live.path.cut()
        elif message.kind == "request":
            if not is_translated and _can_answer(live.profile, chosen.profile, method):
                rpc_id = live.live_ids[message.id] = f"mock-{next(self._ids)}"
                send(wire.dump(message.document() | {"id": rpc_id}))
                return rpc_id
        elif method == methods.PROGRESS:
            if (token := live.request.meta.get("progressToken")) is not None:
                send(wire.notification(method, message.params | {"progressToken": token}))
        elif method == methods.CANCELLED:
            if live_id := live.live_ids.get(wire.typed_id(message.params.get("requestId"))):
                send(wire.notification(method, message.params | {"requestId": live_id}))
        elif method == methods.LOG:
            if notifications.wants_log(message, live.request, chosen.request):
                send(message.raw)
        elif notifications.needs_subscription(message, is_translated):
            self._tell_listens(message)
            subscriptions = notifications.legacy_filter(self._subscribed)
            if not live.profile.modern and notifications.passes(message, subscriptions):
                send(notifications.addressed(message, None))
        elif not is_translated and method != methods.ACKNOWLEDGED:
            send(message.raw)
        return None

    def _tell_listens(self, change: Message) -> None:
        for listen in self._listens:
            if notifications.passes(change, notifications.filter_of(listen.request)):
                listen.path.send(notifications.addressed(change, listen.request.id))

    def _listen(self, live: _LiveCall, chosen: Candidate | None) -> None:
        """A subscription stays open, and gets the changes that the client's later calls cause."""
        messages = [each.event.message for each in chosen.call.during] if chosen else []
        granted = next((m for m in messages if m.method == methods.ACKNOWLEDGED), live.request)
        meta = {wire.SUBSCRIPTION_KEY: live.request.id}
        params = {"_meta": meta, "notifications": notifications.filter_of(granted)}
        live.path.send(wire.notification(methods.ACKNOWLEDGED, params))
        self._listens.append(live)
        for message in messages:
            if message.method in notifications.FILTER_FIELDS:
                self._tell_listens(message)


def _can_answer(live: ClientProfile, recorded: ClientProfile, method: str | None) -> bool:
    """A server that asked a client without the capability will ask any client."""
    capability = _CAPABILITIES.get(method or "")
    return not capability or live.offers(capability) or not recorded.offers(capability)
