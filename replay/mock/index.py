"""A recording's calls by what they ask, and what it takes a pass over all of them to know."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from functools import cached_property
from itertools import chain
from operator import attrgetter

from msgspec.structs import replace

from recorder.log.reader import Recorded
from recorder.policy import Policy, matches
from recorder.protocol import methods
from recorder.protocol.revisions import TASK_WRITES
from recorder.protocol.tools import Tool, tools_on
from recorder.protocol.wire import Json, as_object
from replay.calls import without_collecting
from replay.mock.candidates import Candidate
from replay.mock.effects import Effect, has_two_verbs
from replay.mock.folders import in_any_folder
from replay.mock.misses import MISSES_TRANSPORT
from replay.normalise.places import PathMap

ByKey = Mapping[bytes, list[Candidate]]
"""One session's, in the order in which the server got them."""
_position = attrgetter("position")
_LINK = re.compile(
    rb"(?i)create [\w ]{0,30}(view|trigger)\b|on (delete|update) (cascade|set)|rename (to|table)"
    rb"|(insert|replace|update|delete|create) .{0,400}?(\b|\\n)(select|join|using)\b"
)
_MOVE = re.compile(r"(?i)move|rename|copy")


class CallIndex:
    def __init__(
        self,
        recorded: list[Recorded],
        sessions: list[ByKey],
        policy: Policy,
        folders: Callable[[int], PathMap],
    ) -> None:
        self._sessions, self._policy, self._folders = sessions, policy, folders
        transports = enumerate(each.start.transport for each in recorded)
        self.added_live = {session for session, name in transports if name == MISSES_TRANSPORT}
        self._effects: dict[tuple[int, bytes], Effect] = {}

    def asking(self, key: bytes) -> list[Candidate]:
        return [each for session in self._sessions for each in session.get(key, ())]

    @cached_property
    def candidates(self) -> list[Candidate]:
        """In order. This takes a pass over every call."""
        with without_collecting():
            groups = (session[key] for session in self._sessions for key in session)
            return sorted(chain.from_iterable(groups), key=_position)

    @cached_property
    def firsts(self) -> dict[bytes, Candidate]:
        """The first candidate with each key."""
        firsts: dict[bytes, Candidate] = {}
        for each in self.candidates:
            firsts.setdefault(each.key, each)
        return firsts

    def results(self, method: str) -> Iterator[Json]:
        """What the server last answered to each request with this method."""
        answered = (c for c in self.candidates if c.method == method and not c.call.is_doubtful)
        latest = {(c.key, c.profile): c for c in answered if c.call.server_answer and not c.failed}
        results = (candidate.response().get("result") for candidate in latest.values())
        return (result for result in results if type(result) is dict)

    @cached_property
    def tools(self) -> dict[str, Tool]:
        """A tool is judged once for all sessions, since a client need not list it in each."""
        called = {candidate.tool for candidate in self.candidates}
        pages = self.results(methods.LIST_TOOLS)
        tools = {name: Tool(name) for name in called if name}
        return tools | {tool.name: tool for page in pages for tool in tools_on(page)}

    def plain(self, name: str | None, params: Json) -> Json:
        """With the tool's defaults filled in, and the same in any test's folder."""
        if tool := self.tools.get(name or ""):
            schemas = as_object(tool.schema.get("properties")).items()
            defaults = {
                key: each["default"] for key, each in schemas if "default" in as_object(each)
            }
            params = params | {"arguments": defaults | as_object(params.get("arguments"))}
        return as_object(in_any_folder(params))

    @cached_property
    def _judged(self) -> dict[str | None, Tool]:
        """The tools, marked if the server or the user calls them deterministic and they were."""
        revoked = {each.tool for each in self.candidates if each.is_revoked}
        named = self._policy.repeats.deterministic
        return {
            name: replace(
                tool, marked=(tool.marked or matches(name, named)) and name not in revoked
            )
            for name, tool in self.tools.items()
        }

    def effect(self, call: Candidate) -> Effect:
        if (key := (call.session, call.key)) not in self._effects:
            params = self.plain(call.tool, self._folders(key[0]).forward(call.params))
            self._effects[key] = Effect(call.method, params, self._judged.get(call.tool))
        return self._effects[key]

    @cached_property
    def writes(self) -> list[Candidate]:
        """The calls that may have changed the server's state, in order."""
        writing = {name for name, tool in self._judged.items() if tool.guess_writes()}
        writing |= {n for n, tool in self._judged.items() if tool.may_write() and has_two_verbs(n)}
        writes = (c for c in self.candidates if c.tool in writing or c.method in TASK_WRITES)
        return [each for each in writes if each.succeeded]

    @cached_property
    def turns(self) -> dict[Candidate, int]:
        """How often its session had made each write before."""
        turns, made = {}, Counter[tuple[int, bytes]]()
        for each in self.writes:
            turns[each] = made[each.session, each.key]
            made[each.session, each.key] += 1
        return turns

    @cached_property
    def moves(self) -> list[Candidate]:
        """The writes that may carry what was written in one place to another."""
        return [each for each in self.writes if _MOVE.search(each.tool or "")]

    @cached_property
    def links_tables(self) -> bool:
        """Whether a write to one SQL table may show in another."""
        return any(_LINK.search(each.key) for each in self.writes)
