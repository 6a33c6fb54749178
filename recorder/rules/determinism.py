"""Say in the listing which tools are deterministic, and take that back when the log disagrees."""

from collections.abc import Iterator

from recorder.core.flows import Call, Decide, Flow, Proceed, rewrite
from recorder.core.state import State
from recorder.protocol.keys import AnswerDigest, CallKey
from recorder.protocol.tools import MARK, entries, tools_on
from recorder.protocol.wire import as_object

RULE = "determinism"


def mark_listing(state: State, proceed: Proceed, call: Call) -> Flow:
    answer = yield from proceed(call)
    result = answer.result()
    changed = []
    for entry, tool in zip(entries(result), tools_on(result), strict=True):
        meta = as_object(entry.get("_meta"))
        mark = tool.name not in state.counts.revoked
        if state.is_claimed(tool) and meta.get(MARK) is not mark:
            entry["_meta"] = meta | {MARK: mark}
            changed.append(tool.name if mark else f"{tool.name} (no longer)")
    if not changed:
        return answer
    return rewrite(answer, {"result": result}, RULE, f"deterministic: {', '.join(changed)}")


def audit(state: State, question: CallKey, heard: AnswerDigest) -> Iterator[Decide]:
    """A tool that answers one question in two ways is not deterministic, whoever said it was."""
    earlier = state.counts.audit.get(question.exact, heard)
    if heard.contradicts(earlier) and question.tool not in state.counts.revoked:
        reason = (
            f"{question.tool} is not deterministic: the requests in events "
            f"{earlier.request} and {heard.request} were the same, the answers not"
        )
        yield Decide(RULE, "revoke", reason, tool=question.tool)
