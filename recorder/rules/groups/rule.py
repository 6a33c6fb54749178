"""Show the model only the tools that it needs. A tool that is not listed cannot be called.

The listing changes only when a group joins, leaves or gets other guidance, so that the client's
prompt cache is filled once.
"""

import contextlib
from collections.abc import Iterator

from recorder.core.events import Decision, Event, ReadSecret
from recorder.core.flows import (
    FOLDED,
    Call,
    Decide,
    Flow,
    Proceed,
    Work,
    Written,
    refuse,
    reply,
    rewrite,
)
from recorder.core.pairing import Request
from recorder.core.rule import Rule, in_answer, in_request
from recorder.core.state import Memory, State
from recorder.policy import Group, Policy, matches
from recorder.protocol import wire
from recorder.protocol.keys import call_key
from recorder.protocol.methods import CALL_TOOL, LIST_TOOLS
from recorder.protocol.revisions import UNCACHED
from recorder.protocol.tools import entries
from recorder.protocol.wire import Json
from recorder.rules.groups import probes
from recorder.rules.groups.announcements import announce
from recorder.rules.server import Unanswered, call_tool, update_catalog
from recorder.tokens import estimate

NAME = "groups"


class Found(Decision, frozen=True, tag="found"):
    """What a group's probe says now. With no guidance, the group is not to be listed."""

    group: str
    guidance: str | None = None


class Loaded(Decision, frozen=True, tag="loaded"):
    group: str


class Probed(Decision, frozen=True, tag="probed"):
    """Every probe has answered."""


class Groups(Memory):
    found: dict[str, tuple[int, str]] = {}
    """For each group that a probe has found: the `seq` of that decision, and the guidance."""
    loaded: set[str] = set()
    is_probed: bool = False
    """Nothing may have changed the app since the probes answered."""
    is_listed: bool = False
    ranks: dict[str, int] = {}
    """The order in which the server first listed its tools."""

    def apply(self, state: State, event: Event, request: Request | None) -> None:
        if event.action == "found":
            found = Found.of(event)
            self.found.pop(found.group, None)
            if found.guidance is not None:
                self.found[found.group] = event.seq, found.guidance
        elif event.action == "loaded":
            self.loaded.add(Loaded.of(event).group)
        elif event.action == "probed":
            self.is_probed = True
        elif event.method == LIST_TOOLS:
            self.is_listed |= event.outcome == "answered"
            for name in state.catalog.tools:
                self.ranks.setdefault(name, len(self.ranks))
        elif event.tool and event.target == "server" and event.action != "requested":
            asked = request.params if request else event.message.params
            self.is_probed &= not _may_change_the_app(state, asked)


def _groups_probed_by(policy: Policy, params: Json) -> list[Group]:
    """The groups whose probe is this very call."""
    tool = params.get("name")
    return [
        group
        for group in policy.tools.groups
        if group.when
        and group.when.tool == tool
        and call_key(tool, group.when.arguments) == call_key(tool, params.get("arguments"))
    ]


def _may_change_the_app(state: State, params: Json) -> bool:
    is_probe = _groups_probed_by(state.start.policy, params)
    return not is_probe and state.may_write(str(params.get("name")))


def _is_narrow(call: Call) -> bool:
    """Whether only the core and the groups are listed."""
    policy = call.policy.tools
    if policy.mode != "auto":
        return policy.mode == "core"
    tools = (tool for tool in call.state.catalog.tools.values() if tool.is_for_model)
    shown = (tool for tool in tools if not matches(tool.name, policy.hide))
    return estimate(sum(tool.characters for tool in shown)) > policy.budget


def _loader(call: Call) -> str | None:
    """A modern listing may not change for one connection, so it has no loader."""
    return None if call.message.modern else call.policy.tools.loader


def _found_guidance(call: Call, group: Group) -> str | None:
    """Guidance quotes a probe's answer, so the state may have it only in redacted form."""
    found = call.state.memory(Groups).found.get(group.name)
    return None if found is None else call.live.get(*found)


def _joined(call: Call) -> Iterator[tuple[Group, str]]:
    """The groups that are listed, with their guidance."""
    loaded = call.state.memory(Groups).loaded
    for group in call.policy.tools.groups:
        if (guidance := _found_guidance(call, group)) is not None:
            yield group, guidance
        elif group.name in loaded or not (group.when or _loader(call)):
            yield group, "" if "{value}" in group.guidance else " ".join(group.guidance.split())


def _is_core(call: Call, name: str) -> bool:
    """A tool of an app's own UI costs the model nothing, and the app would break without it."""
    policy = call.policy
    if matches(name, policy.tools.core):
        return True
    is_grouped = any(matches(name, group.tools) for group in policy.tools.groups)
    return not is_grouped and (name in policy.own_tools or not call.state.tool(name).is_for_model)


def _filter_listing(proceed: Proceed, call: Call) -> Flow:
    answer = yield from proceed(call)
    if answer.failed:
        return answer
    policy, result = call.policy.tools, answer.result()
    listed = entries(result)
    shown = [entry for entry in listed if not matches(entry["name"], policy.hide)]
    if policy.mode != "full":
        yield FOLDED  # the catalog needs this answer
    if _is_narrow(call):
        memory = call.state.memory(Groups)
        if not memory.is_probed:
            yield from _probe(call)
        if any(seq in call.live for seq, _ in memory.found.values()):
            yield Decide(NAME, ReadSecret(), None)
        shown = _narrowed(call, shown)
        if policy.may_change and call.message.modern:
            result |= UNCACHED
    elif len(shown) == len(listed):
        return answer
    reason = f"listed {len(shown)} of {len(listed)} tools"
    return rewrite(answer, {"result": result | {"tools": shown}}, NAME, reason)


def _narrowed(call: Call, tools: list[Json]) -> list[Json]:
    """The core first, so that a group that joins leaves the start of the prompt as it was."""
    ranks = call.state.memory(Groups).ranks
    tools = sorted(tools, key=lambda entry: ranks.get(entry["name"], len(ranks)))
    shown = {entry["name"]: entry for entry in tools if _is_core(call, entry["name"])}
    loader = _loader(call)
    if loader and call.message.params.get("cursor") is None:
        shown[loader] = _loader_entry(loader, call.policy.tools.groups)
    for group, guidance in _joined(call):
        members = [
            entry for glob in group.tools for entry in tools if matches(entry["name"], [glob])
        ]
        shown |= {entry["name"]: entry for entry in members}
        for_model = [entry for entry in members if call.state.tool(entry["name"]).is_for_model]
        if for_model and guidance:
            first = for_model[0]
            first["description"] = f"{first.get('description') or ''}\n{guidance}".lstrip()
    return list(shown.values())


def _loader_entry(name: str, groups: tuple[Group, ...]) -> Json:
    offer = "; ".join(f"{group.name}: {', '.join(group.tools)}" for group in groups)
    choice = {"type": "string", "enum": [group.name for group in groups]}
    return {
        "name": name,
        "description": f"Add a group of tools to the ones listed. The groups are {offer}.",
        "inputSchema": {"type": "object", "properties": {"group": choice}, "required": ["group"]},
        "annotations": {"readOnlyHint": True},
    }


def _check_call(proceed: Proceed, call: Call) -> Flow:
    name = call.message.tool or ""
    if cause := (yield from _why_not_listed(call, name)):
        return refuse(call, f"The tool {name} is not available: {cause}.", NAME, cause)
    is_narrow = _is_narrow(call)
    if is_narrow and name == _loader(call):
        return (yield from _load(call))
    answer = yield from proceed(call)
    if not is_narrow or not answer.final or (isinstance(answer, Written) and answer.outcome):
        return answer
    asked = call.event.message.params
    if _may_change_the_app(call.state, asked):
        yield from _probe(call)
    elif not answer.failed:
        probed = _groups_probed_by(call.policy, asked)
        yield from _update(call, [(group, answer.result()) for group in probed])
    return answer


def _why_not_listed(call: Call, name: str) -> Work[str | None]:
    if matches(name, call.policy.tools.hide):
        return "the policy hides it"
    edit = call.policy.edit
    is_own = name in (_loader(call), edit and edit.name)
    try:
        yield from update_catalog(call, NAME, None if is_own else name)
    except Unanswered as error:
        return f"the server's tools could not be listed ({error})"
    if not is_own and name not in call.state.catalog.tools:
        return "the server does not list it"
    if _is_core(call, name) or not _is_narrow(call):
        return None
    if not call.state.memory(Groups).is_probed:
        yield from _probe(call)
    if any(matches(name, group.tools) for group, _ in _joined(call)):
        return None
    return "it is neither a core tool nor in a group that is listed"


def _load(call: Call) -> Flow:
    name = call.message.arguments.get("group")
    names = [group.name for group in call.policy.tools.groups]
    if name not in names:
        text = f"There is no such group. The groups are: {', '.join(names)}."
        return refuse(call, text, NAME, "no such group")
    before = list(_joined(call))
    yield Decide(NAME, Loaded(name), None)
    yield FOLDED
    if list(_joined(call)) != before:
        yield from announce(call, f"the model loaded the group {name}")
    content = [wire.text_block(f"The tools of the group {name} are now listed.")]
    return reply(call, {"content": content}, NAME, f"loaded the group {name}")


def _probe(call: Call) -> Work[None]:
    """Ask each probe once. One that fails leaves its groups as they are."""
    results: dict[bytes, Json | None] = {}
    read = []
    for group in call.policy.tools.groups:
        if probe := group.when:
            key = call_key(probe.tool, probe.arguments).exact
            if key not in results:
                results[key] = None
                with contextlib.suppress(Unanswered):
                    results[key] = yield from call_tool(
                        call, probe.tool, probe.arguments, NAME, f"probes {probe.tool}"
                    )
            if (result := results[key]) is not None:
                read.append((group, result))
    if results:
        if None not in results.values():
            yield Decide(NAME, Probed(), None)
        yield from _update(call, read)
        yield FOLDED


def _update(call: Call, results: list[tuple[Group, Json]]) -> Work[None]:
    changes = []
    for group, result in results:
        before, now = _found_guidance(call, group), probes.guidance(group, result)
        if now == before:
            continue
        if now is None:
            changes.append(f"the group {group.name} left")
        else:
            changes.append(f"the group {group.name} {'joined' if before is None else 'changed'}")
        live = now if call.holds_secret else None
        yield Decide(NAME, Found(group.name, now), changes[-1], live=live)
    if changes and call.state.memory(Groups).is_listed and call.message.method != LIST_TOOLS:
        yield from announce(call, "; ".join(changes))


def _reads_live(call: Call, event: Event) -> bool:
    """It reads the answers of probes, whether the proxy or the client has made them."""
    if in_request(call, event) or event.method != CALL_TOOL:
        return False
    return not in_answer(call, event) or bool(_groups_probed_by(call.policy, call.message.params))


RULE = Rule(
    name=NAME,
    is_on=lambda policy: policy.filters,
    steps={LIST_TOOLS: _filter_listing, CALL_TOOL: _check_call},
    memory=Groups,
    reads_live=_reads_live,
)
