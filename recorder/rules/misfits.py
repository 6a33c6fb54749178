"""Check the policy's names against the server's listing, so that a misspelt guard fails closed.

A guard on an argument that its tool lacks would never act, so that tool is refused. A guard on a
tool that the server lacks may be misspelt, or meant for another server or a later listing, and
only the user knows which. So a tool with nearly that name is refused, and any other that the guard
may be meant for needs a confirmation, until the name is put right or declared optional.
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
from recorder.rules.shape import values_of

NAME = "misfits"
_ALIKE = 0.75
"""As `move` and `mvoe` are."""
_OF_SQL = re.compile("(?i)sql|quer[yi]|statement|stmt")
_REMEDY = "If it is another server's, or is listed only later, add it to tools.optional"


class Guard(NamedTuple):
    setting: str
    tool: str
    argument: str | None = None


class Misfit(NamedTuple):
    cause: str
    refused: Collection[str] = ()
    asked: Collection[str] = ()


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
    if policy.sql.is_on:
        found += (Guard("sql.read_only", *pair) for pair in policy.sql.read_only.items())
    if not policy.confirm.yes:
        found += (Guard("confirm.tools", glob) for glob in policy.confirm.tools)
        found += (Guard("confirm.rules", rule.tool, rule.argument) for rule in policy.confirm.rules)
    if edit := policy.edit:
        found += (Guard("edit", each.tool, each.path) for each in (edit.read, edit.size) if each)
        found += (Guard("edit", edit.write.tool, a) for a in (edit.write.path, edit.write.content))
    return found


def _misfits(policy: Policy, listed: Mapping[str, Tool], only: str | None) -> Iterator[Misfit]:
    """With `only`, no other tool is compared with a name that the server lacks, which is slow."""
    guards, tools, edit = _guards(policy), dict(listed), policy.edit
    if edit:
        tools[edit.name] = Tool(edit.name, schema=EDIT_SCHEMA)
    for guard in guards:
        if guard.tool in tools:
            named = [tools[guard.tool]]
        else:
            named = [tool for tool in tools.values() if fnmatchcase(tool.name, guard.tool)]
        if named:
            misfit = _of_argument(guard, named, guards)
        elif guard.tool == policy.tools.loader or matches(guard.tool, policy.tools.optional):
            continue
        else:
            judged = (tool for tool in tools.values() if only in (None, tool.name))
            misfit = _of_tool(guard, [tool for tool in judged if _is_exposed(tool, guard, guards)])
        if misfit is None:
            continue
        if edit and guard.setting == "edit":
            misfit = Misfit(misfit.cause, [edit.name])
        elif edit and named and edit.write.tool in {*misfit.refused, *misfit.asked}:
            misfit = misfit._replace(refused=[*misfit.refused, edit.name])  # it would call that
        yield misfit


def _missing_from_groups(policy: Policy, listed: Collection[str]) -> Iterator[Misfit]:
    """Such a name only keeps a tool out of the listing, but the user would wonder why."""
    tools = policy.tools
    names = [*tools.core, *(name for group in tools.groups for name in group.tools)]
    names += (group.when.tool for group in tools.groups if group.when)
    known = [*listed, *filter(None, policy.own_tools)]
    for name in names if tools.mode != "full" else ():
        if not any(fnmatchcase(each, name) for each in known) and not matches(name, tools.optional):
            yield Misfit(f"[tools] names {name}, which the server does not list. {_REMEDY}")


def _is_exposed(tool: Tool, guard: Guard, guards: list[Guard]) -> bool:
    """Whether no other guard does for the tool what this one may be meant to."""
    for other in guards:
        if fnmatchcase(tool.name, other.tool) and _takes(tool, other.argument) is not False:
            is_alike = other.argument == guard.argument or not _takes(tool, guard.argument)
            if other.setting == "tools.hide" or (other.setting == guard.setting and is_alike):
                return False
    return True


def _of_argument(guard: Guard, named: list[Tool], guards: list[Guard]) -> Misfit | None:
    lacking = [tool for tool in named if _takes(tool, guard.argument) is False]
    is_misspelt = len(lacking) == len(named)
    if not is_misspelt:  # a glob has caught other tools too
        exposed = (tool for tool in lacking if _is_exposed(tool, guard, guards))
        lacking = [tool for tool in exposed if _needs(tool, guard)]
    names = [tool.name for tool in lacking]
    if not names:
        return None
    cause = f"{guard.setting} names the argument {guard.argument}, which the server does not list"
    cause += f" for {', '.join(names)}"
    return Misfit(cause, refused=names) if is_misspelt else Misfit(cause, asked=names)


def _needs(tool: Tool, guard: Guard) -> bool:
    """Whether it may write, or takes `paths` or `file_path` where the guard says `path`.

    A tool that takes SQL says so.
    """
    arguments = " ".join(as_object(tool.schema.get("properties"))).casefold()
    is_needed = tool.may_write() or bool(guard.argument and guard.argument.casefold() in arguments)
    if guard.setting == "sql.read_only" and not _takes(tool, guard.argument):
        return is_needed and _OF_SQL.search(f"{tool.name} {tool.schema}") is not None
    return is_needed


def _of_tool(guard: Guard, others: list[Tool]) -> Misfit:
    alike = [tool.name for tool in others if _is_alike(guard.tool, tool.name)]
    meant = [tool.name for tool in others if tool.name not in alike and _needs(tool, guard)]
    cause = f"{guard.setting} names the tool {guard.tool}, which the server does not list"
    return Misfit(f"{cause}. {_REMEDY}", alike, meant)


def _takes(tool: Tool, argument: str | None) -> bool | None:
    """None if the schema lists no arguments."""
    names = [*as_object(tool.schema.get("properties"))]
    if tool.schema.keys() & {"anyOf", "oneOf", "allOf", "$ref"}:  # they may stand anywhere in it
        names += re.findall(r"'([^']+)': \{", str(tool.schema))
    if argument is None or not names or "patternProperties" in tool.schema:
        return None
    return argument.casefold() in map(str.casefold, names)


def _is_alike(glob: str, name: str) -> bool:
    stem, whole = (re.sub(r"[\W_]", "", each).lower() for each in (glob, name))
    parts = [whole, whole[: len(stem)], whole[-len(stem) :]] if "*" in glob else [whole]
    return any(SequenceMatcher(None, stem, part).ratio() >= _ALIKE for part in parts)


def _tell(call: Call) -> Work[None]:
    policy, catalog = call.policy, call.state.catalog
    if not catalog.current:
        return
    found = *_misfits(policy, catalog.tools, None), *_missing_from_groups(policy, catalog.tools)
    for cause, refused, asked in found:
        text = f"In the policy, {cause}."
        if refused:
            text += f" Refused for now: {', '.join(refused)}."
        if asked:
            text += f" Not run unasked for now: {', '.join(asked)}."
        if text not in call.state.memory(Notices).texts:
            yield Decide(NAME, Notice(), text)


def _check_listing(proceed: Proceed, call: Call) -> Flow:
    answer = yield from proceed(call)
    yield FOLDED  # the catalog needs this answer
    yield from _tell(call)
    return answer


def _check_call(proceed: Proceed, call: Call) -> Flow:
    name, policy = call.event.tool or "", call.policy
    is_own = name in policy.own_tools
    with contextlib.suppress(Unanswered):
        yield from update_catalog(call, NAME, None if is_own else name)
    if call.state.memory(Notices).is_due:
        yield from _tell(call)
    tools = call.state.catalog.tools
    given = call.message.logged.arguments
    if not is_own and name not in tools:  # so the call itself is all that is known of it
        tools = tools | {name: Tool(name, schema={"properties": given})}
    for rule in policy.confirm.rules if given and name in tools else ():
        is_unchecked = fnmatchcase(name, rule.tool) and _takes(tools[name], rule.argument) is None
        if is_unchecked and not values_of(given, rule.argument):
            call.concerns += (f"neither the call nor the tool's schema has {rule.argument}",)
    for cause, refused, asked in _misfits(policy, tools, name):
        # With no listing a correct name fits nothing either, and the call must get its 401 or 503.
        is_in_doubt = name in asked and call.state.catalog.complete
        if name in refused or (is_in_doubt and policy.confirm.yes):
            text = f"{name} was not run. The user must put the proxy's policy right: {cause}."
            return refuse(call, text, NAME, cause)
        if is_in_doubt:
            call.concerns += (f"a guard may be meant for it: {cause}",)
    return (yield from proceed(call))


RULE = Rule(
    name=NAME,
    is_on=lambda policy: policy.filters or bool(_guards(policy)),
    steps={LIST_TOOLS: _check_listing, CALL_TOOL: _check_call},
    memory=Notices,
)
