"""Give a tool all its arguments as one JSON text, in an argument that the model is not shown."""

import contextlib
import re

from recorder.core.flows import Call, Flow, Proceed, change_params, rewrite
from recorder.core.rule import Rule
from recorder.policy import matches
from recorder.protocol import wire
from recorder.protocol.methods import CALL_TOOL, LIST_TOOLS
from recorder.protocol.tools import entries
from recorder.protocol.wire import Json, as_list, as_object
from recorder.rules.server import Unanswered, update_catalog

NAME = "arguments_as_body"


def _body_argument(call: Call, tool: str) -> str | None:
    bodies = call.policy.arguments_as_body
    return next((name for glob, name in bodies.items() if matches(tool, [glob])), None)


def _allows(schema: Json, name: str) -> bool:
    if name in (declared := as_object(schema.get("properties"))):
        return declared[name] is not False
    with contextlib.suppress(re.error):
        if any(re.search(pattern, name) for pattern in as_object(schema.get("patternProperties"))):
            return True
    return schema.get("additionalProperties") is not False


def _add_body(proceed: Proceed, call: Call) -> Flow:
    tool = call.message.tool or ""
    is_readable = isinstance(call.message.params.get("arguments"), dict | None)
    if is_readable and (body := _body_argument(call, tool)):
        with contextlib.suppress(Unanswered):  # with no schema, every argument is allowed
            yield from update_catalog(call, NAME, tool)
        given, schema = call.message.arguments, call.state.tool(tool).schema
        accepted = {key: given[key] for key in given if key != body and _allows(schema, key)}
        arguments = given | {body: wire.dump(accepted).decode()}
        params = call.message.params | {"arguments": arguments}
        change_params(call, params, NAME, f"put the arguments into {body}")
    return (yield from proceed(call))


def _hide_bodies(proceed: Proceed, call: Call) -> Flow:
    """The proxy fills the body in, so the model is not asked for it."""
    answer = yield from proceed(call)
    result = answer.result()
    changed = []
    for entry in entries(result):
        body, schema = _body_argument(call, entry["name"]), as_object(entry.get("inputSchema"))
        if body in (properties := as_object(schema.get("properties"))):
            del properties[body]
            if body in as_list(schema.get("required")):
                schema["required"].remove(body)
            changed.append(f"{entry['name']}.{body}")
    reason = f"left out {', '.join(changed)}"
    return rewrite(answer, {"result": result}, NAME, reason) if changed else answer


RULE = Rule(
    name=NAME,
    is_on=lambda policy: bool(policy.arguments_as_body),
    steps={LIST_TOOLS: _hide_bodies, CALL_TOOL: _add_body},
    reads_live=lambda call, event: bool(event.tool and _body_argument(call, event.tool)),
)
