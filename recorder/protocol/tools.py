"""What a listing says of a tool, and the one judgment of whether the tool may write."""

import re
from functools import lru_cache
from typing import Any

from msgspec import Struct

from recorder.protocol.keys import digest
from recorder.protocol.wire import Json, as_list, as_object, dump, load

MARK = "recorder/deterministic"
_READING_NAME = r"(?i:get|list|read|search|find|show|describe|view|poll)(?![a-z])"


class Tool(Struct, frozen=True, gc=False):
    """With only a name it stands for an unlisted tool, which is assumed to be destructive."""

    name: str
    digest: bytes = b""
    marked: bool = False
    """The server itself calls the tool deterministic."""
    read_only: bool = False
    destructive: bool = True
    declares_writes: bool = False
    """Its annotations say in so many words that it is not read-only, or is destructive."""
    is_for_model: bool = True
    """False if it serves only an app's own UI (MCP Apps), so that clients keep it from models."""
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
        visibility = as_object(meta.get("ui")).get("visibility")
        return cls(
            name=entry["name"],
            digest=digest(entry),
            marked=meta.get(MARK) is not False and any(mark is True for mark in marks),
            read_only=read_only,
            destructive=not read_only and hints.get("destructiveHint") is not False,
            declares_writes=not read_only
            and (hints.get("readOnlyHint") is False or hints.get("destructiveHint") is True),
            is_for_model=not isinstance(visibility, list) or "model" in visibility,
            structured=entry.get("outputSchema") is not None,
            required=frozenset(name for name in required if isinstance(name, str)),
            schema=schema,
            characters=len(dump(entry)),
        )

    def may_write(self, revoked: bool = False) -> bool:
        """Only the server can vouch that a tool changes nothing: by `readOnlyHint`, or by a
        deterministic mark that neither its annotations nor its answers (`revoked`) contradict."""
        return not (self.read_only or (self.marked and not revoked and not self.declares_writes))

    def guess_writes(self, revoked: bool = False) -> bool:
        """`may_write`, but where the server says nothing, a name such as `get_x` counts as a read.

        This guess explains recorded answers. It must never decide whether a call is safe to run.
        """
        if not self.may_write(revoked):
            return False
        return self.declares_writes or not re.match(_READING_NAME, self.name)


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


def name_words(name: str) -> list[str]:
    """The words of a tool's or an argument's name, in lower case."""
    return [word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)]
