"""Give the server what it cannot put together itself: the call's ids, and its arguments as one."""

import contextlib
import re
from collections.abc import Iterator
from functools import partial

from recorder.core.flows import Call, Flow, Proceed, Rule, change_params, rewrite
from recorder.core.state import State
from recorder.policy import matches
from recorder.protocol import wire
from recorder.protocol.identity import CALL_KEY, CONVERSATION_KEY, identifiers
from recorder.protocol.tools import entries
from recorder.protocol.wire import Json, as_list, as_object
from recorder.rules.server import Unanswered, update_catalog

RULE = "identifiers"
BODY_RULE = "arguments_as_body"


def rules(state: State) -> Iterator[tuple[str, Rule]]:
    if state.start.policy.identifiers.propagate:
        yield "tools/call", _propagate
    if state.start.policy.arguments_as_body:
        yield "tools/list", partial(_hide_bodies, state)
        yield "tools/call", partial(_add_body, state)


def _propagate(proceed: Proceed, call: Call) -> Flow:
    meta = call.message.meta
    found = dict(zip((CALL_KEY, CONVERSATION_KEY), identifiers(meta, call.headers), strict=True))
    if new := {key: value for key, value in found.items() if value and meta.get(key) != value}:
        params = call.message.params | {"_meta": meta | new}
        change_params(call, params, RULE, f"added {' and '.join(new)}")
    return proceed(call)


def _body_argument(state: State, tool: str) -> str | None:
    bodies = state.start.policy.arguments_as_body
    return next((name for glob, name in bodies.items() if matches(tool, [glob])), None)


def _allows(schema: Json, name: str) -> bool:
    if name in (declared := as_object(schema.get("properties"))):
        return declared[name] is not False
    with contextlib.suppress(re.error):
        if any(re.search(pattern, name) for pattern in as_object(schema.get("patternProperties"))):
            return True
    return schema.get("additionalProperties") is not False


def _add_body(state: State, proceed: Proceed, call: Call) -> Flow:
    tool = call.message.tool or ""
    is_readable = isinstance(call.message.params.get("arguments"), dict | None)
    if is_readable and (body := _body_argument(state, tool)):
        with contextlib.suppress(Unanswered):  # with no schema, every argument is allowed
            yield from update_catalog(state, call, BODY_RULE, tool)
        given, schema = call.message.arguments, state.tool(tool).schema
        accepted = {key: given[key] for key in given if key != body and _allows(schema, key)}
        arguments = given | {body: wire.dump(accepted).decode()}
        params = call.message.params | {"arguments": arguments}
        change_params(call, params, BODY_RULE, f"put the arguments into {body}")
    return (yield from proceed(call))


def _hide_bodies(state: State, proceed: Proceed, call: Call) -> Flow:
    """The proxy fills the body in, so the model is not asked for it."""
    answer = yield from proceed(call)
    result = answer.result()
    changed = []
    for entry in entries(result):
        body, schema = _body_argument(state, entry["name"]), as_object(entry.get("inputSchema"))
        if body in (properties := as_object(schema.get("properties"))):
            del properties[body]
            if body in as_list(schema.get("required")):
                schema["required"].remove(body)
            changed.append(f"{entry['name']}.{body}")
    reason = f"left out {', '.join(changed)}"
    return rewrite(answer, {"result": result}, BODY_RULE, reason) if changed else answer
