"""Show the model only the tools that it needs. A tool that is not listed cannot be called.

The listing changes only when a group joins, leaves or gets other guidance, so that the client's
prompt cache is filled once. Guidance quotes live answers, so it is kept here, not in the state.
"""

import contextlib
from collections.abc import Iterator

from recorder.core.flows import (
    Call,
    Decide,
    Flow,
    Proceed,
    Rule,
    Until,
    Work,
    Written,
    refuse,
    reply,
    rewrite,
)
from recorder.core.state import State
from recorder.policy import Group, Probe, matches
from recorder.protocol import wire
from recorder.protocol.tools import entries
from recorder.protocol.wire import Json
from recorder.rules import probes
from recorder.rules.announcements import Announcer
from recorder.rules.server import Unanswered, call_tool, update_catalog
from recorder.tokens import estimate

RULE = "groups"


class Groups:
    def __init__(self, state: State) -> None:
        self._state, self._policy = state, state.start.policy.tools
        self._announcer = Announcer(state)
        self._found: dict[str, str] = {}  # the guidance of each group that a probe has found
        self._loaded: set[str] = set()
        self._probed = self._listed = False
        self._ranks: dict[str, int] = {}  # the order in which the server first listed its tools

    def rules(self) -> Iterator[tuple[str, Rule]]:
        yield from [("tools/list", self._listing), ("tools/call", self._call)]
        if self._may_change:
            yield from self._announcer.rules()

    @property
    def _may_change(self) -> bool:
        dynamic = self._policy.loader or any(group.when for group in self._policy.groups)
        return self._policy.mode != "full" and bool(dynamic)

    def _is_narrow(self) -> bool:
        """Whether only the core and the groups are listed."""
        if self._policy.mode != "auto":
            return self._policy.mode == "core"
        tools = self._state.catalog.tools.values()
        shown = (tool for tool in tools if not matches(tool.name, self._policy.hide))
        return estimate(sum(tool.characters for tool in shown)) > self._policy.budget

    def _loader(self, call: Call) -> str | None:
        """A listing of 2026-07-28 may not change for one connection, so there is none there."""
        return None if call.message.modern else self._policy.loader

    def _joined(self, call: Call) -> Iterator[tuple[Group, str]]:
        """The groups that are listed, with their guidance."""
        for group in self._policy.groups:
            if group.name in self._found:
                yield group, self._found[group.name]
            elif group.name in self._loaded or not (group.when or self._loader(call)):
                yield group, "" if "{value}" in group.guidance else " ".join(group.guidance.split())

    def _is_core(self, name: str) -> bool:
        if matches(name, self._policy.core):
            return True
        is_grouped = any(matches(name, group.tools) for group in self._policy.groups)
        return name in self._state.start.policy.own_tools and not is_grouped

    def _listing(self, proceed: Proceed, call: Call) -> Flow:
        answer = yield from proceed(call)
        if answer.failed:
            return answer
        result = answer.result()
        listed = entries(result)
        shown = [entry for entry in listed if not matches(entry["name"], self._policy.hide)]
        if self._policy.mode != "full":
            yield Until(lambda: True)  # go on once the catalog has this answer
        if self._is_narrow():
            if not self._probed:
                yield from self._probe(call)
            shown = self._narrowed(call, shown)
            if self._may_change and call.message.modern:
                result |= {"ttlMs": 0, "cacheScope": "private"}
            self._listed = True
        elif len(shown) == len(listed):
            return answer
        reason = f"listed {len(shown)} of {len(listed)} tools"
        return rewrite(answer, {"result": result | {"tools": shown}}, RULE, reason)

    def _narrowed(self, call: Call, tools: list[Json]) -> list[Json]:
        """The core first, so that a group that joins leaves the start of the prompt as it was."""
        for entry in tools:
            self._ranks.setdefault(entry["name"], len(self._ranks))
        tools = sorted(tools, key=lambda entry: self._ranks[entry["name"]])
        shown = {entry["name"]: entry for entry in tools if self._is_core(entry["name"])}
        if (loader := self._loader(call)) and call.message.params.get("cursor") is None:
            shown[loader] = self._loader_entry(loader)
        for group, guidance in self._joined(call):
            members = [
                entry for glob in group.tools for entry in tools if matches(entry["name"], [glob])
            ]
            shown |= {entry["name"]: entry for entry in members}
            if members and guidance:
                first = members[0]
                first["description"] = f"{first.get('description') or ''}\n{guidance}".lstrip()
        return list(shown.values())

    def _loader_entry(self, name: str) -> Json:
        groups = self._policy.groups
        offer = "; ".join(f"{group.name}: {', '.join(group.tools)}" for group in groups)
        choice = {"type": "string", "enum": [group.name for group in groups]}
        return {
            "name": name,
            "description": f"Add a group of tools to the ones listed. The groups are {offer}.",
            "inputSchema": {
                "type": "object",
                "properties": {"group": choice},
                "required": ["group"],
            },
            "annotations": {"readOnlyHint": True},
        }

    def _call(self, proceed: Proceed, call: Call) -> Flow:
        name = call.message.tool or ""
        if cause := (yield from self._why_not_listed(call, name)):
            return refuse(call, f"The tool {name} is not available: {cause}.", RULE, cause)
        is_narrow = self._is_narrow()
        if is_narrow and name == self._loader(call):
            return (yield from self._load(call))
        asked = [g for g in self._policy.groups if g.when and _is_probe(g.when, call.event.message)]
        may_change_the_app = not asked and self._state.may_write(name)
        self._probed &= not may_change_the_app  # even if the call is cancelled
        answer = yield from proceed(call)
        if not is_narrow or not answer.final or (isinstance(answer, Written) and answer.outcome):
            return answer
        if asked and not answer.failed:
            yield from self._update(call, [(group, answer.result()) for group in asked])
        elif may_change_the_app:
            yield from self._probe(call)
        return answer

    def _why_not_listed(self, call: Call, name: str) -> Work[str | None]:
        if matches(name, self._policy.hide):
            return "the policy hides it"
        edit = self._state.start.policy.edit
        is_own = name in (self._loader(call), edit and edit.name)
        try:
            yield from update_catalog(self._state, call, RULE, None if is_own else name)
        except Unanswered as error:
            return f"the server's tools could not be listed ({error})"
        if not is_own and name not in self._state.catalog.tools:
            return "the server does not list it"
        if not self._is_narrow() or self._is_core(name):
            return None
        if not self._probed:
            yield from self._probe(call)
        if any(matches(name, group.tools) for group, _ in self._joined(call)):
            return None
        return "it is neither a core tool nor in a group that is listed"

    def _load(self, call: Call) -> Flow:
        name, names = call.message.arguments.get("group"), [g.name for g in self._policy.groups]
        if name not in names:
            text = f"There is no such group. The groups are: {', '.join(names)}."
            return refuse(call, text, RULE, "no such group")
        before = list(self._joined(call))
        self._loaded.add(name)
        if list(self._joined(call)) != before:
            yield from self._announcer.announce(call, f"the model loaded the group {name}")
        content = [wire.text_block(f"The tools of the group {name} are now listed.")]
        return reply(call, {"content": content}, RULE, f"loaded the group {name}")

    def _probe(self, call: Call) -> Work[None]:
        """Ask each probe once. One that fails leaves its groups as they are."""
        results: dict[bytes, Json | None] = {}
        read = []
        for group in self._policy.groups:
            if probe := group.when:
                key = wire.canonical([probe.tool, probe.arguments])
                if key not in results:
                    results[key] = None
                    with contextlib.suppress(Unanswered):
                        results[key] = yield from call_tool(
                            call, probe.tool, probe.arguments, RULE, f"probes {probe.tool}"
                        )
                if (result := results[key]) is not None:
                    read.append((group, result))
        self._probed = None not in results.values()
        yield from self._update(call, read)

    def _update(self, call: Call, results: list[tuple[Group, Json]]) -> Work[None]:
        changes = []
        for group, result in results:
            before, now = self._found.pop(group.name, None), probes.guidance(group, result)
            if now is not None:
                self._found[group.name] = now
            if now != before:
                action = "left" if now is None else "joined" if before is None else "changed"
                changes.append(f"the group {group.name} {action}")
                yield Decide(RULE, action, changes[-1], {"group": group.name, "guidance": now})
        if changes and self._listed and call.message.method != "tools/list":
            yield from self._announcer.announce(call, "; ".join(changes))


def _is_probe(probe: Probe, call: wire.Message) -> bool:
    same = wire.canonical(call.arguments) == wire.canonical(probe.arguments)
    return call.tool == probe.tool and same
