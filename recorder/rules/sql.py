"""Let a tool run one SQL statement that only reads, and nothing else."""

from recorder.core.flows import Call, Flow, Proceed, refuse
from recorder.policy import Sql, matches
from recorder.rules.shape import values_of
from recorder.rules.statements import why_not_a_read

RULE = "sql"


def keep_read_only(policy: Sql, proceed: Proceed, call: Call) -> Flow:
    tool = call.message.tool or ""
    names = (name for glob, name in policy.read_only.items() if matches(tool, [glob]))
    if cause := next(filter(None, (_cause(policy, call, name) for name in names)), None):
        if policy.writes == "refuse":
            text = f"{tool} is read-only here, so the SQL was not run: {cause}."
            return refuse(call, text, RULE, cause)
        call.concerns += (f"the SQL is not one read: {cause}",)
    return (yield from proceed(call))


def _cause(policy: Sql, call: Call, argument: str) -> str | None:
    for statement in values_of(call.message.arguments, argument) or [None]:
        if not isinstance(statement, str):
            return f"the argument {argument} does not hold it as a string"
        if cause := why_not_a_read(statement, policy.dialect):
            return cause
    return None
