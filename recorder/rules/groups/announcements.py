"""Tell the client that the listing has changed, also for a server that never would."""

from collections.abc import Iterator
from typing import Any

from recorder.core.events import Event
from recorder.core.flows import Call, Flow, Notify, Proceed, Until, rewrite
from recorder.core.pairing import Request
from recorder.core.rule import Rule
from recorder.core.state import Memory, State
from recorder.protocol.methods import ACKNOWLEDGED, DISCOVER, INITIALIZE, LISTEN, TOOLS_CHANGED
from recorder.protocol.wire import SUBSCRIPTION_KEY, Json, as_object

NAME = "announcements"


class Subscriptions(Memory):
    listeners: dict[int, Any] = {}
    """The id of each open `subscriptions/listen` request that wants tool changes, by `seq`."""
    stands_in: bool = False
    """The server announces no changes of its tools, and the proxy has said that it does."""

    def apply(self, state: State, event: Event, request: Request | None) -> None:
        if event.source == "server" and event.method in (INITIALIZE, DISCOVER):
            self.stands_in |= _silent_capability(event.message.result()) is not None
        elif event.source == "client" and event.method == LISTEN and request:
            wanted = as_object(request.params.get("notifications"))
            if wanted.get("toolsListChanged"):
                self.listeners[request.seq] = request.id
        for seq in list(self.listeners):
            if seq not in state.pending.by_seq or seq in state.cancelled:
                del self.listeners[seq]


def announce(call: Call, reason: str) -> Iterator[Notify]:
    if not call.message.modern:
        yield Notify(TOOLS_CHANGED, {}, NAME, reason, call.event.exchange)
    for seq, rpc_id in call.state.memory(Subscriptions).listeners.items():
        exchange = call.state.pending.by_seq[seq].exchange
        yield Notify(TOOLS_CHANGED, {"_meta": {SUBSCRIPTION_KEY: rpc_id}}, NAME, reason, exchange)


def _silent_capability(handshake: Json) -> Json | None:
    """The server's `tools` capability, if it has one without `listChanged`."""
    tools = as_object(handshake.get("capabilities")).get("tools")
    return tools if isinstance(tools, dict) and tools.get("listChanged") is not True else None


def _advertise(proceed: Proceed, call: Call) -> Flow:
    answer = yield from proceed(call)
    result = answer.result()
    tools = _silent_capability(result)
    if tools is None:
        return answer
    tools["listChanged"] = True
    return rewrite(answer, {"result": result}, NAME, "the listing can change")


def _listen(proceed: Proceed, call: Call) -> Flow:
    """Hold the stream of a client that listens only for what the server does not offer."""
    asked = as_object(call.message.params.get("notifications"))
    wanted = {key: value for key, value in asked.items() if value}
    if call.state.memory(Subscriptions).stands_in and wanted.keys() == {"toolsListChanged"}:
        params = {"_meta": {SUBSCRIPTION_KEY: call.message.id}, "notifications": wanted}
        yield Notify(ACKNOWLEDGED, params, NAME, "listens for the server", call.event.exchange)
        yield Until(lambda: False)
    return (yield from proceed(call))


RULE = Rule(
    name=NAME,
    is_on=lambda policy: policy.tools.may_change,
    steps={INITIALIZE: _advertise, DISCOVER: _advertise, LISTEN: _listen},
    memory=Subscriptions,
)
