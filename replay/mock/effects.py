"""What a request's name and arguments say of the state that it reads or changes.

MCP says at most whether a tool writes, and never what. So a write touches a request unless their
arguments tell them apart: a needless miss is loud, and a stale answer is silent.
"""

import posixpath
import re
from collections.abc import Callable, Hashable
from itertools import pairwise, product
from typing import Any
from urllib.parse import unquote

from recorder.protocol import wire
from recorder.protocol.keys import holds_placeholder
from recorder.protocol.tools import Tool, name_words
from replay.mock.candidates import leaves

_READS = re.compile(r"get|list|read|search|find|show|describe|view|poll|fetch|lookup")
_WRITES = re.compile(
    r"set|put|write|save|update|delete|remove|add|create|insert|append|edit|replace|patch|move"
    r"|rename|copy|upload|mark|reset|clear|cancel|checkout|commit|merge"
)
_PATH = re.compile(r"\b(?:path|file|filename|dir|directory|folder|source|destination|uri)s?$")
_ID = re.compile(
    r"^(?!request|trace|idempotency|correlation)(.* )?(id|number|key)(?=s?$)|\bname(?=s?$)"
)
_ROOT = re.compile(r"[/~$]|\w:|\.\.|")
_VALUES = ("value", "content", "text", "data", "body")
_SQL_WRITE = re.compile(
    r"(?:^|[;()])\s*(insert|replace|update|delete|truncate|create|alter|drop)(?=\s)"
    r"(?:\s+(?:or \w+|into|from|table|if|not|exists|only)\b)*\s*([\w.\"`\[\]]*)"
)
_SQL_SCHEMA = {"sqlite_master", "sqlite_schema", "information_schema", "pg_catalog"}


class Effect:
    """Of one request. If it neither `reads` nor `writes` for sure, it may do either."""

    def __init__(self, method: str | None, params: wire.Json, tool: Tool | None) -> None:
        self.tool, self.key = tool.name if tool else None, wire.canonical([method, params])
        arguments = wire.as_object(params.get("arguments")) if tool else params
        action = next((arguments[n] for n in ("action", "command", "op") if n in arguments), "")
        name = name_words(f"{self.tool or method} {str(action).partition(' ')[0]}")
        verb = next((w for w in name if _READS.fullmatch(w) or _WRITES.fullmatch(w)), "")
        verb = "update" if has_two_verbs(self.tool) else verb
        self._is_task = (method or "").startswith("tasks/")
        self._is_search = verb in ("search", "find")
        self._is_fixed = self.tool == "list_allowed_directories" or bool(tool and tool.marked)
        self._words, self.tables = words(arguments), set[str]()
        self.paths: set[tuple[str, str]] = set()
        """Each with what it starts from. Only paths with the same root can be told apart."""
        self._ids: dict[str, set[str]] = {}
        self.writes = bool(_WRITES.fullmatch(verb)) and name != ["add"]  # which may be arithmetic
        self.reads = bool(_READS.fullmatch(verb))
        for path, leaf in leaves(arguments):
            if leaf not in (None, "") and not holds_placeholder(leaf):
                parameter = next(step for step in reversed(path) if isinstance(step, str))
                self._take(" ".join(name_words(parameter)), str(leaf).casefold())
        if self.tool in ("list_tables", "describe_table"):
            self.tables = _SQL_SCHEMA
        if tool and not tool.may_write():
            self.reads, self.writes = True, False
        places = [((root, path.count("/")), path) for root, path in self.paths]
        places += [((kind, 0), id_) for kind, ids in self._ids.items() for id_ in ids]
        places += [(("table", 0), table) for table in self.tables]
        self.place: tuple[Hashable, str] = places[0] if len(places) == 1 else (None, "")
        """Its kind and its name. Writes to two places of one kind may come in either order."""
        self.slot: bytes | None = None
        """A write undoes the one before it in its place, if they have the same slot."""
        if verb in ("set", "put") or (verb in ("write", "save") and self.paths):
            values = {*arguments} & {*_VALUES, *(name if len(arguments) == 1 else ())}
            if not arguments.get("append") and arguments.get("mode") not in ("append", "a"):
                self.slot = wire.canonical([self.tool, arguments | dict.fromkeys(values)])

    def _take(self, parameter: str, value: str) -> None:
        if parameter in ("sql", "query", "statement") and not self._is_search:
            if not self.reads and (statements := _SQL_WRITE.findall(value)):
                self.writes = True
                for verb, table in statements:
                    self.tables |= words(table)
                    self.tables |= _SQL_SCHEMA if verb in ("create", "alter", "drop") else set()
            elif re.match(r"\W*(?:select|with)\b", value) and "into" not in self._words:
                self.reads, self.writes, self.tables = True, False, words(value)
        elif _PATH.search(parameter):
            if parameter != "uri" or value.startswith("file:"):
                path = unquote(value).removeprefix("file://").replace("\\", "/")
                folder = re.sub(r"[^/]*[*?].*", "", path)  # of a pattern
                steps = posixpath.normpath(f"/{folder.lstrip('/')}").rstrip("/")
                self.paths.add((_ROOT.findall(path)[0], f"{steps}/"))
        elif (kind := _ID.search(parameter)) and not self._is_search:
            self._ids.setdefault(kind[0], set()).add(value)

    def touches(self, request: "Effect", answer: Callable[[], set[str]], linked: bool) -> bool:
        """Whether this write may change a request's `answer`. A `linked` one has no own place."""
        if request._is_fixed or self._is_task != request._is_task:
            return False
        if linked:
            return True
        if self.tables and request.tables:
            return not self.tables.isdisjoint(request.tables)
        if self.paths and request.paths:
            pairs = product(self.paths, request.paths)
            return any(r != s or a.startswith(b) or b.startswith(a) for (r, a), (s, b) in pairs)
        return not any(
            not any(words(id_) <= self._words for id_ in request._ids[kind])
            and not any(words(id_) <= answer() for id_ in self._ids[kind])
            for kind in self._ids.keys() & request._ids.keys()
        )


class Aftermath:
    """What some writes leave behind. `digest` is equal where that is sure to be the same."""

    def __init__(self) -> None:
        self.digest = 0
        self._kind: Hashable = None
        self._places: dict[str, tuple[bytes | None, int, int]] = {}
        """The slot of the last write to each, and the digests from before and after it."""

    def add(self, write: Effect) -> None:
        kind, place = write.place
        if kind != self._kind:
            self.digest, self._kind, self._places = self.digest and hash((self.digest,)), kind, {}
        slot, before, old = self._places.get(place, (None, 0, 0))
        before = before if slot and slot == write.slot else old
        new = hash((before, write.key))
        self._places[place] = write.slot, before, new
        self.digest ^= old ^ new


def has_two_verbs(tool: str | None) -> bool:
    """As `find_and_replace` and `get_or_create` have, whose second verb writes."""
    pairs = pairwise(name_words(tool or ""))
    return any(word in ("and", "or") and _WRITES.fullmatch(verb) for word, verb in pairs)


def words(value: Any) -> set[str]:
    return set(re.findall(r"\w+", " ".join(str(leaf) for _, leaf in leaves(value)).casefold()))
