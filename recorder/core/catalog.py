"""What the server has said about its tools."""

from functools import lru_cache
from typing import Any

from msgspec import Struct

from recorder.core.questions import digest
from recorder.core.recent import remember
from recorder.wire import Json, as_list, as_object, dump, load, typed_id

MARK = "recorder/deterministic"
MAX_CURSORS = 64


class Tool(Struct, frozen=True, gc=False):
    name: str
    digest: bytes = b""
    marked: bool = False
    """The server itself calls the tool deterministic."""
    read_only: bool = False
    destructive: bool = True
    structured: bool = False
    required: frozenset[str] = frozenset()
    schema: Json = {}
    characters: int = 0

    @classmethod
    def of(cls, entry: Json) -> "Tool":
        """Read one entry of a listing, which `entries` has found to have a name."""
        hints, meta = as_object(entry.get("annotations")), as_object(entry.get("_meta"))
        marks = (value for key, value in meta.items() if key.split("/")[-1] == "deterministic")
        schema = as_object(entry.get("inputSchema"))
        required = as_list(schema.get("required"))
        read_only = hints.get("readOnlyHint") is True
        return cls(
            name=entry["name"],
            digest=digest(entry),
            marked=meta.get(MARK) is not False and any(mark is True for mark in marks),
            read_only=read_only,
            destructive=not read_only and hints.get("destructiveHint") is not False,
            structured=entry.get("outputSchema") is not None,
            required=frozenset(name for name in required if isinstance(name, str)),
            schema=schema,
            characters=len(dump(entry)),
        )


@lru_cache(maxsize=4)  # the sessions of one server nearly always get the same listing
def _tools(listed: bytes) -> tuple[Tool, ...]:
    return tuple(map(Tool.of, entries({"tools": load(listed)})))


def tools_on(result: Json) -> tuple[Tool, ...]:
    """The tools on one page of a listing. Sessions share them, so a schema is never changed."""
    return _tools(dump(result.get("tools")))


def entries(result: Json) -> list[Json]:
    """The tools on one page of a listing."""
    listed: list[Any] = as_list(result.get("tools"))
    return [entry for entry in listed if isinstance(as_object(entry).get("name"), str)]


class Catalog(Struct):
    tools: dict[str, Tool] = {}
    complete: bool = False
    """Every page has been seen at least once."""
    current: bool = False
    """It is complete, and the server has announced no change since."""
    paging: dict[Any, frozenset[str]] = {}
    """For each cursor that a page has ended with, the names on the pages before it. Listings can
    overlap."""

    def read_page(self, result: Json, cursor: Any) -> bool:
        """Take in one page. Returns whether it shows that the tools have changed."""
        changed, tools = False, tools_on(result)
        for tool in tools:
            known = self.tools.get(tool.name)
            changed |= known != tool and (known is not None or self.complete)
            self.tools[tool.name] = tool
        earlier = frozenset() if cursor is None else self.paging.get(cursor)
        if earlier is None:
            return changed
        names = earlier.union(tool.name for tool in tools)
        if (following := result.get("nextCursor")) is not None:
            remember(self.paging, typed_id(following), names, MAX_CURSORS)
            return changed
        for name in self.tools.keys() - names:
            del self.tools[name]
            changed = True
        self.complete = self.current = True
        return changed
