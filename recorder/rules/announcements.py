"""Tell the client that the listing has changed, also for a server that never would."""

from collections.abc import Iterator

from recorder.core.flows import Call, Flow, Notify, Proceed, Rule, Until, rewrite
from recorder.core.state import State
from recorder.protocol.wire import SUBSCRIPTION_KEY, as_object

RULE = "groups"
_CHANGED = "notifications/tools/list_changed"


class Announcer:
    def __init__(self, state: State) -> None:
        self._state = state
        self._stands_in = False

    def rules(self) -> Iterator[tuple[str, Rule]]:
        yield from [("initialize", self._advertise), ("server/discover", self._advertise)]
        yield "subscriptions/listen", self._listen

    def announce(self, call: Call, reason: str) -> Iterator[Notify]:
        if not call.message.modern:
            yield Notify(_CHANGED, {}, RULE, reason, call.event.exchange)
        for seq, rpc_id in self._state.listeners.items():
            exchange = self._state.pending.by_seq[seq].exchange
            yield Notify(_CHANGED, {"_meta": {SUBSCRIPTION_KEY: rpc_id}}, RULE, reason, exchange)

    def _advertise(self, proceed: Proceed, call: Call) -> Flow:
        answer = yield from proceed(call)
        result = answer.result()
        tools = as_object(result.get("capabilities")).get("tools")
        if not isinstance(tools, dict) or tools.get("listChanged") is True:
            return answer
        tools["listChanged"] = self._stands_in = True
        return rewrite(answer, {"result": result}, RULE, "the listing can change")

    def _listen(self, proceed: Proceed, call: Call) -> Flow:
        """Hold the stream of a client that listens only for what the server does not offer."""
        wanted = {
            key: value
            for key, value in as_object(call.message.params.get("notifications")).items()
            if value
        }
        if self._stands_in and wanted.keys() == {"toolsListChanged"}:
            params = {"_meta": {SUBSCRIPTION_KEY: call.message.id}, "notifications": wanted}
            method, reason = "notifications/subscriptions/acknowledged", "listens for the server"
            yield Notify(method, params, RULE, reason, call.event.exchange)
            yield Until(lambda: False)
        return (yield from proceed(call))
