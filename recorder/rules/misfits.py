"""Check the policy's names against the server's listing, so that a misspelt guard fails closed.

A guard on an argument that its tool lacks would never act, so that tool is refused. A guard on a
tool that the server lacks may be meant for another server. So the user is told, and only the tools
that it may have been meant for are refused.
"""

import contextlib
import re
from collections.abc import Collection, Iterator, Mapping
from difflib import SequenceMatcher
from fnmatch import fnmatchcase
from typing import NamedTuple

from recorder.core.events import Event, Notice
from recorder.core.flows import FOLDED, Call, Decide, Flow, Proceed, Work, refuse
from recorder.core.pairing import Request
from recorder.core.rule import Rule
from recorder.core.state import Memory, State
from recorder.policy import Policy, matches
from recorder.protocol.methods import CALL_TOOL, LIST_TOOLS
from recorder.protocol.tools import Tool
from recorder.protocol.wire import as_object
from recorder.rules.edits.rule import SCHEMA as EDIT_SCHEMA
from recorder.rules.server import Unanswered, update_catalog

NAME = "misfits"
_ALIKE = 0.75
"""As `move` and `mvoe` are."""


class Guard(NamedTuple):
    setting: str
    tool: str
    argument: str | None = None


class Misfit(NamedTuple):
    cause: str
    refused: list[str]
    is_absent: bool


class Notices(Memory):
    texts: set[str | None] = set()
    is_due: bool = False
    """The last thing sent to the server was a request of the proxy's own for the listing."""

    def apply(self, state: State, event: Event, request: Request | None) -> None:
        if event.rule == NAME and event.action == "notice":
            self.texts.add(event.reason)
        elif event.target == "server":
            self.is_due = event.method == LIST_TOOLS and event.source == "proxy"


def _guards(policy: Policy) -> list[Guard]:
    found = [Guard("tools.hide", glob) for glob in policy.tools.hide]
    if policy.sql.writes != "allow":
        found += (Guard("sql.read_only", *pair) for pair in policy.sql.read_only.items())
    if not policy.confirm.yes:
        found += (Guard("confirm.tools", glob) for glob in policy.confirm.tools)
        found += (Guard("confirm.rules", rule.tool, rule.argument) for rule in policy.confirm.rules)
    if edit := policy.edit:
        found.append(Guard("edit", edit.read.tool, edit.read.path))
        found += (Guard("edit", edit.write.tool, a) for a in (edit.write.path, edit.write.content))
    return found


def _misfits(
    policy: Policy, listed: Mapping[str, Tool], judged: Collection[Tool]
) -> Iterator[Misfit]:
    """Only the `judged` tools are compared with a name that the server lacks, which is slow."""
    guards, tools = _guards(policy), dict(listed)
    if policy.edit:
        tools[policy.edit.name] = Tool(policy.edit.name, schema=EDIT_SCHEMA)
    for guard in guards:
        if guard.tool in tools:
            named = [tools[guard.tool]]
        else:
            named = [tool for tool in tools.values() if fnmatchcase(tool.name, guard.tool)]
        if named:
            lacking = [tool for tool in named if _takes(tool, guard.argument) is False]
            if len(lacking) < len(named):  # the name is right, and a glob has caught other tools
                lacking = [tool for tool in lacking if tool.may_write()]
            if not lacking:
                continue
            refused = [tool.name for tool in lacking]
            cause = f"{guard.setting} names the argument {guard.argument}, which the server does"
            cause += f" not list for {', '.join(refused)}"
        elif guard.tool == policy.tools.loader or matches(guard.tool, policy.other_servers_tools):
            continue
        else:
            covered = [each.tool for each in guards if each.setting == guard.setting]
            others = (tool for tool in judged if not matches(tool.name, covered))
            refused = [tool.name for tool in others if _may_be_meant(guard, tool)]
            cause = f"{guard.setting} names the tool {guard.tool}, which the server does not list"
        if policy.edit and guard.setting == "edit":
            refused = [policy.edit.name]
        yield Misfit(cause, refused, not named)


def _takes(tool: Tool, argument: str | None) -> bool | None:
    """None if the schema lists no arguments, or not all in one place."""
    names = tool.schema.get("properties")
    if argument and argument.casefold() in map(str.casefold, as_object(names)):
        return True
    is_open = tool.schema.keys() & {"anyOf", "oneOf", "allOf", "$ref", "patternProperties"}
    return None if argument is None or not names or is_open else False


def _may_be_meant(guard: Guard, tool: Tool) -> bool:
    """By a slip in the name; or, if it may write, by a prefix, the words' order or the argument."""
    meant, name = (re.findall(r"[A-Z]?[a-z\d]+|[A-Z]+", each) for each in (guard.tool, tool.name))
    stem, whole = "".join(meant).lower(), "".join(name).lower()
    parts = [whole, whole[: len(stem)], whole[-len(stem) :]] if "*" in guard.tool else [whole]
    if any(SequenceMatcher(None, stem, part).ratio() >= _ALIKE for part in parts):
        return True
    ours, theirs = (set(map(str.lower, words)) for words in (meant, name))
    is_akin = bool(ours and theirs) and (ours <= theirs or theirs <= ours)
    return tool.may_write() and (is_akin or _takes(tool, guard.argument) is True)


def _tell(call: Call) -> Work[None]:
    catalog = call.state.catalog
    if not catalog.current:
        return
    for cause, refused, is_absent in _misfits(call.policy, catalog.tools, catalog.tools.values()):
        text = f"In the policy, {cause}, so it guards nothing here."
        if refused:
            text = f"In the policy, {cause}. Refused until that is put right: {', '.join(refused)}."
        if is_absent:
            text += " If it is another server's, add it to other_servers_tools."
        if text not in call.state.memory(Notices).texts:
            yield Decide(NAME, Notice(), text)


def _check_listing(proceed: Proceed, call: Call) -> Flow:
    answer = yield from proceed(call)
    yield FOLDED  # the catalog needs this answer
    yield from _tell(call)
    return answer


def _check_call(proceed: Proceed, call: Call) -> Flow:
    name, catalog = call.event.tool or "", call.state.catalog
    is_own = name in call.policy.own_tools
    with contextlib.suppress(Unanswered):
        yield from update_catalog(call, NAME, None if is_own else name)
    if call.state.memory(Notices).is_due:
        yield from _tell(call)
    # Of a tool that is in no listing, the call itself is all that is known.
    seen = Tool(name, schema={"properties": call.message.logged.arguments})
    tool = catalog.tools.get(name, seen)
    tools = catalog.tools if is_own else catalog.tools | {name: tool}
    for cause, refused, _ in _misfits(call.policy, tools, [] if is_own else [tool]):
        if name in refused:
            text = f"{name} was not run. The user must put the proxy's policy right: {cause}."
            return refuse(call, text, NAME, cause)
    return (yield from proceed(call))


RULE = Rule(
    name=NAME,
    is_on=lambda policy: bool(_guards(policy)),
    steps={LIST_TOOLS: _check_listing, CALL_TOOL: _check_call},
    memory=Notices,
)
