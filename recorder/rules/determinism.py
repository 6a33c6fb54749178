"""Say in the listing which tools are deterministic, and take that back when the log disagrees."""

from collections.abc import Iterator

from recorder.core.events import Revoked
from recorder.core.flows import Call, Decide, Flow, Proceed, rewrite
from recorder.core.rule import Rule
from recorder.core.state import State
from recorder.protocol.keys import AnswerDigest, CallKey
from recorder.protocol.methods import LIST_TOOLS
from recorder.protocol.tools import MARK, entries, tools_on
from recorder.protocol.wire import as_object
from recorder.rules.counts import Counts

NAME = "determinism"


def _mark_listing(proceed: Proceed, call: Call) -> Flow:
    state = call.state
    answer = yield from proceed(call)
    result = answer.result()
    changed = []
    for entry, tool in zip(entries(result), tools_on(result), strict=True):
        meta = as_object(entry.get("_meta"))
        mark = tool.name not in state.catalog.revoked
        if state.is_claimed(tool) and meta.get(MARK) is not mark:
            entry["_meta"] = meta | {MARK: mark}
            changed.append(tool.name if mark else f"{tool.name} (no longer)")
    if not changed:
        return answer
    return rewrite(answer, {"result": result}, NAME, f"deterministic: {', '.join(changed)}")


def audit(state: State, question: CallKey, heard: AnswerDigest) -> Iterator[Decide]:
    """A tool that answers one question in two ways is not deterministic, whoever said it was."""
    earlier = state.memory(Counts).audit.get(question.exact, heard)
    if heard.contradicts(earlier) and question.tool not in state.catalog.revoked:
        reason = (
            f"{question.tool} is not deterministic: the requests in events "
            f"{earlier.request} and {heard.request} were the same, the answers not"
        )
        yield Decide(NAME, Revoked(), reason, tool=question.tool)


RULE = Rule(name=NAME, is_on=lambda policy: policy.repeats.notes, steps={LIST_TOOLS: _mark_listing})
