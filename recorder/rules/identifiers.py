"""Give the server what it cannot put together itself: the ids of the call and conversation."""

from recorder.core.events import Head
from recorder.core.flows import Call, Flow, Proceed, change_params
from recorder.core.rule import Rule
from recorder.protocol.identity import CALL_KEY, CONVERSATION_KEY, identifiers
from recorder.protocol.keys import holds_placeholder
from recorder.protocol.methods import CALL_TOOL

NAME = "identifiers"


def _propagate(proceed: Proceed, call: Call) -> Flow:
    meta, headers = call.message.meta, Head.of(call.head).headers if call.head else {}
    found = dict(zip((CALL_KEY, CONVERSATION_KEY), identifiers(meta, headers), strict=True))
    if new := {key: value for key, value in found.items() if value and meta.get(key) != value}:
        params = call.message.params | {"_meta": meta | new}
        change_params(call, params, NAME, f"added {' and '.join(new)}")
    return proceed(call)


RULE = Rule(
    name=NAME,
    is_on=lambda policy: policy.identifiers.propagate,
    steps={CALL_TOOL: _propagate},
    reads_live=lambda call, event: holds_placeholder(event.message.logged.meta),
)
