"""Guards fail closed: a call that they cannot read as the server might is not passed on."""

from typing import Any

from recorder.core.flows import Call, Flow, Proceed, refuse
from recorder.core.rule import Rule
from recorder.protocol.methods import CALL_TOOL
from recorder.protocol.wire import Json

NAME = "guards"

_READ = ("name", "arguments")


def _refuse_unreadable(proceed: Proceed, call: Call) -> Flow:
    if call.message.tool is None:
        cause = "the tool's name is not a string"
    elif not isinstance(call.message.params.get("arguments"), dict | None):
        cause = "its arguments are not an object"
    elif any(key.casefold() in _READ and key not in _READ for key in call.message.params):
        cause = "a server that ignores case would find another name or other arguments in it"
    else:
        return (yield from proceed(call))
    return refuse(call, f"The proxy cannot check this call: {cause}.", NAME, cause)


def values_of(arguments: Json, name: str) -> list[Any]:
    """An argument's value, under every spelling that a server which ignores case would take."""
    return [value for key, value in arguments.items() if key.casefold() == name.casefold()]


RULE = Rule(name=NAME, is_on=lambda policy: policy.guards, steps={CALL_TOOL: _refuse_unreadable})
