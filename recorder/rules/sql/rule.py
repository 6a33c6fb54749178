"""Let a tool run one SQL statement that only reads, and nothing else."""

from recorder.core.events import Event
from recorder.core.flows import Call, Flow, Proceed, refuse
from recorder.core.rule import Rule
from recorder.policy import Sql, matches
from recorder.protocol.keys import holds_placeholder
from recorder.protocol.methods import CALL_TOOL
from recorder.rules.shape import values_of

NAME = "sql"


def _guarded_arguments(policy: Sql, tool: str) -> list[str]:
    return [name for glob, name in policy.read_only.items() if matches(tool, [glob])]


def _keep_read_only(proceed: Proceed, call: Call) -> Flow:
    if cause := _why_not_a_read(call):
        if call.policy.sql.writes == "refuse":
            text = f"{call.message.tool} is read-only here, so the SQL was not run: {cause}."
            return refuse(call, text, NAME, cause)
        call.concerns += (f"the SQL is not one read: {cause}",)
    return (yield from proceed(call))


def _why_not_a_read(call: Call) -> str | None:
    from recorder.rules.sql.statements import why_not_a_read  # sqlglot is slow to import

    for name in _guarded_arguments(call.policy.sql, call.message.tool or ""):
        for statement in values_of(call.message.arguments, name) or [None]:
            if not isinstance(statement, str):
                return f"the argument {name} does not hold it as a string"
            if cause := why_not_a_read(statement, call.policy.sql.dialect):
                return cause
    return None


def _reads_live(call: Call, event: Event) -> bool:
    """Only a secret within the SQL counts."""
    names = _guarded_arguments(call.policy.sql, event.tool or "")
    arguments = event.message.logged.arguments
    return any(holds_placeholder(values_of(arguments, name)) for name in names)


RULE = Rule(
    name=NAME,
    is_on=lambda policy: policy.sql.is_on,
    steps={CALL_TOOL: _keep_read_only},
    reads_live=_reads_live,
)
