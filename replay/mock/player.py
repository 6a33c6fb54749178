"""One client's conversation with the recorded server, whatever carries it.

A player is synchronous and reads no clock: all that a message leads to is said before `hear`
returns. A take that asks the client something is suspended until the reply is heard.
"""

from collections.abc import Callable, Generator, Mapping
from functools import cached_property
from itertools import count
from typing import TYPE_CHECKING, Any, Protocol

from msgspec import Struct

from recorder.errors import UserError
from recorder.protocol import wire
from recorder.protocol.revisions import HANDSHAKES
from recorder.protocol.wire import Json, Message, as_object
from recorder.terminal import warn
from replay.mock import eras, news
from replay.mock.meaning import Manner
from replay.mock.misses import MissError
from replay.mock.recording import Recording
from replay.mock.replies import branch, dialogue
from replay.mock.takes import ACKNOWLEDGED, CANCELLED, LISTEN, PROGRESS, Beat, Take
from replay.mock.timeline import Answers, Timeline

if TYPE_CHECKING:
    from replay.mock.matching import Matcher

_CAPABILITIES = {
    "sampling/createMessage": "sampling",
    "elicitation/create": "elicitation",
    "roots/list": "roots",
}

Script = Generator[str, Message, None]
"""Yields the id of each request that it has sent the client, and is resumed with the reply."""


class Channel(Protocol):
    """The way back to the client for one request."""

    def plays(self, take: Take) -> None:
        """The take that answers the request, if one does. This comes first."""

    def say(self, body: bytes) -> None: ...

    def cut(self) -> None:
        """The server closed the stream here, for the client to resume."""

    def answer(self, response: Json) -> None: ...


class _Call(Struct, eq=False):
    request: Message
    manner: Manner
    channel: Channel
    asked_as: dict[Any, str] = {}
    """The live id of each recorded request of the server."""

    def answer(self, response: Json) -> None:
        rpc_id = wire.id_value(self.request.id)
        self.channel.answer({"jsonrpc": "2.0", **response, "id": rpc_id})


class Player:
    def __init__(
        self, recording: Recording, aside: Callable[[bytes], None], missed: Callable[[str], None]
    ) -> None:
        """`aside` takes the messages that belong to no open request."""
        self._recording, self._aside, self._missed = recording, aside, missed
        self._timeline = Timeline()
        self._settled = Manner()
        self._ids = count(1)
        self._waiting: dict[Any, tuple[_Call, Script]] = {}
        self._listens: list[_Call] = []
        self._subscribed: set[str] = set()

    @cached_property
    def _matcher(self) -> "Matcher":
        from replay.mock.matching import Matcher  # it brings redaction, which is slow to import

        return Matcher(self._recording)

    def hear(
        self, message: Message, channel: Channel, headers: Mapping[str, str] | None = None
    ) -> None:
        if message.kind == "noise":
            channel.answer(wire.load(wire.error(None, wire.PARSE_ERROR, "Not a JSON-RPC message.")))
        elif message.kind == "response":
            if waiting := self._waiting.pop(message.id, None):
                self._run(*waiting, message)
        elif message.method == CANCELLED:
            rpc_id = wire.typed_id(message.params.get("requestId"))
            self._drop(lambda call: call.request.id == rpc_id)
        else:
            call = _Call(message, Manner.of(message, self._settled, headers), channel)
            if message.method == "initialize" and not call.manner.modern:
                self._settled = call.manner
            self._run(call, self._script(call), None)

    def hang_up(self, channel: Channel) -> None:
        """The client has left a request's stream for good."""
        self._drop(lambda call: call.channel is channel)

    def _drop(self, is_over: Callable[[_Call], bool]) -> None:
        self._listens = [call for call in self._listens if not is_over(call)]
        self._waiting = {key: each for key, each in self._waiting.items() if not is_over(each[0])}

    def _run(self, call: _Call, script: Script, reply: Any) -> None:
        try:
            self._waiting[script.send(reply)] = call, script
        except StopIteration:
            pass
        except MissError as miss:
            self._miss(call, miss)
        except UserError as error:  # the log was damaged or pruned under us
            self._miss(call, MissError(str(error)))

    def _miss(self, call: _Call, miss: MissError) -> None:
        self._missed(text := miss.explained(call.request))
        if call.request.kind == "request":
            call.answer({"error": {"code": wire.INTERNAL_ERROR, "message": text}})

    def _script(self, call: _Call) -> Script:
        request, recording = call.request, self._recording
        answers = recording.answers(request, call.manner)
        take = self._timeline.choose(answers) if answers else None
        is_as_recorded = take and take.manner.version == call.manner.version
        if not is_as_recorded and (error := eras.objection(request, call.manner)):
            return call.answer({"error": error})
        if request.method == LISTEN and not (take and take.failed):
            return self._listen(call, take)
        if answers is None or take is None:
            if request.kind == "notification":
                return None
            if (result := eras.stand_in(recording, request)) is not None:
                self._note_subscription(request)
                return call.answer({"result": result})
            answers = self._matcher.find(request, call.manner)
            take = self._timeline.choose(answers)
        yield from self._play(call, answers, take)

    def _play(self, call: _Call, answers: Answers, take: Take) -> Script:
        response = self._response(call, take)
        call.channel.plays(take)
        place = 0
        while place < len(take.during):
            beat = take.during[place]
            awaited = self._beat(call, take, beat, call.channel.say)
            if awaited and beat.reply:
                reply = yield awaited
                take, place = branch(self._recording, answers, take, place, reply)
                response = self._response(call, take)
            place += 1
        if call.request.method not in HANDSHAKES:
            self._timeline.played(answers, take, self._recording.whole.writes.of.get(take))
        if response:
            self._note_subscription(call.request)
            call.answer(response)
        elif take.ending == "cancelled":
            name = self._recording.name(take)
            warn(f"The client cancelled {name} in the recording, so it gets no answer.", "replay")
        for beat in take.after:
            if call.manner.modern and beat.message and beat.message.method == news.LOG:
                continue  # in this revision a log entry belongs to an open request
            self._beat(call, take, beat, self._aside)

    def _response(self, call: _Call, take: Take) -> Json:
        """The take's answer as this client gets it. Raises MissError if it cannot follow."""
        response, manner = self._recording.answer(take), call.manner
        questions = [method for method, _ in dialogue(take)] if take.during else ()
        if manner.modern != take.manner.modern:
            if questions or eras.needs_client(response):
                era = wire.MODERN if take.manner.modern else f"a revision before {wire.MODERN}"
                raise MissError(
                    f"In {self._recording.name(take)} the server needs the client in mid-call, "
                    f"which plays only to a client of {era}, as recorded.",
                    "Record this call with a client like this one.",
                )
            return eras.translated(call.request.method or "", response, manner.modern)
        for method in questions:
            if not _can_answer(manner, take, method):
                raise MissError(
                    f"In {self._recording.name(take)} the server sends {method}, "
                    "and this client has not declared that capability."
                )
        if call.request.method == "initialize" and manner.version != take.manner.version:
            result = as_object(response.get("result"))
            offered = result.get("protocolVersion")
            result["protocolVersion"] = eras.agreed_version(manner.version, offered)
        return response

    def _beat(
        self, call: _Call, take: Take, beat: Beat, say: Callable[[bytes], None]
    ) -> str | None:
        """Play one beat, if it is for this client. Returns its id if it is a request."""
        message, crosses = beat.message, call.manner.modern != take.manner.modern
        if message is None:
            call.channel.cut()
        elif message.kind == "request":
            if not crosses and _can_answer(call.manner, take, message.method):
                rpc_id = call.asked_as[message.id] = f"mock-{next(self._ids)}"
                say(wire.dump(message.document() | {"id": rpc_id}))
                return rpc_id
        elif message.method == PROGRESS:
            if (token := call.request.meta.get("progressToken")) is not None:
                say(wire.notification(PROGRESS, message.params | {"progressToken": token}))
        elif message.method == CANCELLED:
            if asked_as := call.asked_as.get(wire.typed_id(message.params.get("requestId"))):
                say(wire.notification(CANCELLED, message.params | {"requestId": asked_as}))
        elif message.method in news.FILTERS and (crosses or news.needs_subscription(message)):
            self._announce(message, None if call.manner.modern else say)
        elif message.method == news.LOG:
            if news.is_logged(message, call.request, take.request):
                say(message.raw)
        elif not crosses and message.method != ACKNOWLEDGED:
            say(message.raw)
        return None

    def _announce(self, change: Message, say: Callable[[bytes], None] | None) -> None:
        """Tell of a change on each subscription that wants it, and a legacy client directly."""
        for listen in self._listens:
            if news.is_wanted(change, news.wishes_of(listen.request)):
                listen.channel.say(news.addressed(change, listen.request.id))
        if say and news.is_wanted(change, news.legacy_wishes(self._subscribed)):
            say(news.addressed(change, None))

    def _listen(self, call: _Call, take: Take | None) -> None:
        """A subscription stays open, and hears what the client's later calls announce."""
        beats = [beat.message for beat in take.during if beat.message] if take else []
        granted = next((each for each in beats if each.method == ACKNOWLEDGED), call.request)
        meta = {wire.SUBSCRIPTION_KEY: call.request.id}
        params = {"_meta": meta, "notifications": news.wishes_of(granted)}
        call.channel.say(wire.notification(ACKNOWLEDGED, params))
        self._listens.append(call)
        for message in beats:
            if message.method in news.FILTERS:
                self._announce(message, None)

    def _note_subscription(self, request: Message) -> None:
        if request.method == "resources/subscribe":
            self._subscribed.add(str(request.params.get("uri")))
        elif request.method == "resources/unsubscribe":
            self._subscribed.discard(str(request.params.get("uri")))


def _can_answer(manner: Manner, take: Take, method: str | None) -> bool:
    """A server that asked a client without the capability will ask any client."""
    capability = _CAPABILITIES.get(method or "")
    return not capability or manner.offers(capability) or not take.manner.offers(capability)
