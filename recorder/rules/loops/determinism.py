"""Prepare a listing for notes and warnings: mark the deterministic tools, and widen schemas."""

from recorder.core.flows import Call, Flow, Proceed, rewrite
from recorder.core.rule import Rule
from recorder.protocol.methods import LIST_TOOLS
from recorder.protocol.tools import MARK, entries, tools_on
from recorder.protocol.wire import as_object
from recorder.rules.loops.delivery import widened

NAME = "determinism"


def _prepare_listing(proceed: Proceed, call: Call) -> Flow:
    answer = yield from proceed(call)
    state, result = call.state, answer.result()
    marked, schemas = [], 0
    for entry, tool in zip(entries(result), tools_on(result), strict=True):
        meta = as_object(entry.get("_meta"))
        mark = tool.name not in state.catalog.revoked
        is_claimed = call.policy.repeats.notes and tool.is_for_model and state.is_claimed(tool)
        if is_claimed and meta.get(MARK) is not mark:
            entry["_meta"] = meta | {MARK: mark}
            marked.append(tool.name if mark else f"{tool.name} (no longer)")
        if isinstance(schema := entry.get("outputSchema"), dict):
            entry["outputSchema"] = widened(state, tool, schema)
            schemas += entry["outputSchema"] is not schema
    reasons = [f"deterministic: {', '.join(marked)}"] if marked else []
    if schemas:
        reasons.append(f"made room for a note in the output schemas of {schemas} tools")
    return rewrite(answer, {"result": result}, NAME, "; ".join(reasons)) if reasons else answer


RULE = Rule(
    name=NAME,
    is_on=lambda policy: policy.repeats.notes or policy.repeats.warns,
    steps={LIST_TOOLS: _prepare_listing},
)
