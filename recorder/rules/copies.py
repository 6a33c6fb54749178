"""Refuse a call whose arguments hold one of the proxy's notes: models write them over files."""

import re

from recorder.core.events import Event
from recorder.core.flows import Call, Flow, Proceed, refuse
from recorder.core.rule import Rule, in_request
from recorder.protocol import wire
from recorder.protocol.methods import CALL_TOOL
from recorder.rules.counts import Counts
from recorder.rules.repeats import LONGEST_NAME

NAME = "copies"

_ANY_NOTE = re.compile(
    rb"Note from the recorder proxy: (.{1,1200}?) was asked this \d+ times\. The answer is"
)
_REFUSAL = (
    "The recorder proxy refused this call: its arguments contain the proxy's note about a "
    "repeated call. That note is not the tool's answer, which was given earlier."
)


def _noted_tools(call: Call) -> list[str]:
    scope = call.state.memory(Counts).scopes.get(call.event.conversation_id)
    return list(scope.noted) if scope else []


def _holds_a_note(call: Call) -> bool:
    if call.event.body.find(b"recorder") < 0 and call.event.body.find(b"\\u") < 0:
        return False
    named = set(_ANY_NOTE.findall(wire.dump(call.event.message.params.get("arguments"))))
    return any(wire.dump(tool[:LONGEST_NAME])[1:-1] in named for tool in _noted_tools(call))


def _refuse_copies(proceed: Proceed, call: Call) -> Flow:
    return _refusal(call) if _holds_a_note(call) else proceed(call)


def _refusal(call: Call) -> Flow:
    yield from ()  # a flow with no effects
    return refuse(call, _REFUSAL, NAME, "the arguments contain a repeat note")


def _reads_live(call: Call, event: Event) -> bool:
    """A note may stand where the log has a placeholder."""
    return in_request(call, event) and bool(_noted_tools(call))


RULE = Rule(
    name=NAME,
    is_on=lambda policy: policy.repeats.notes,
    steps={CALL_TOOL: _refuse_copies},
    reads_live=_reads_live,
)
