"""Add one line after the real answer when calls go round, or one error keeps coming back."""

from recorder.core.flows import Call, Flow, Proceed, Written, rewrite
from recorder.core.state import State
from recorder.protocol import wire

RULE = "loops"


def warn_of_loops(state: State, proceed: Proceed, call: Call) -> Flow:
    answer = yield from proceed(call)
    request = state.pending.by_seq.get(call.event.seq)
    if request is None or not answer.final or isinstance(answer, Written):
        return answer
    trail, step = state.step(request, answer.logged)
    loop = trail.loop(step)
    if loop is None or (loop.kind == "repeat" and not answer.failed):
        return answer
    if loop.kind == "cycle":
        tools = ", ".join(each.tool for each in loop.steps[: loop.period])
        finding = f"the last calls go round ({tools}) and their answers do not change"
    else:
        finding = (
            f"{step.tool} has failed with this error at least {len(loop.steps)} times in a row"
        )
    line = f"Warning from the recorder proxy: {finding}."
    document = answer.document()
    if isinstance(error := document.get("error"), dict):
        changes = {"error": error | {"message": f"{error.get('message', '')}\n{line}"}}
    else:
        result = wire.as_object(document.get("result"))
        content = [*wire.as_list(result.get("content")), wire.text_block(line)]
        changes = {"result": result | {"content": content}}
    return rewrite(answer, changes, RULE, finding)
