"""Which changes to a tool listing break a client that was written for the old one."""

from decimal import Decimal
from typing import Any

from recorder.protocol import wire
from recorder.protocol.paths import Path, members
from recorder.protocol.wire import Json, as_list, as_object
from replay.compare.differences import ABSENT, Difference, brief

_SETS = ("required", "enum", "type")
_SCHEMAS = ("inputSchema", "outputSchema", "requestedSchema")


def with_sorted_sets(outcome: Json) -> Json:
    """A copy in which the lists whose order JSON Schema ignores are sorted."""
    if b'Schema"' not in (dumped := wire.dump(outcome)):
        return outcome
    copy = as_object(wire.load(dumped))
    todo: list[tuple[Any, bool]] = [(copy, False)]
    while todo:
        item, in_schema = todo.pop()
        for key, member in members(item):
            if in_schema and key in _SETS and isinstance(member, list):
                member.sort(key=wire.canonical)
            elif key not in ("default", "const", "examples", "structuredContent"):
                todo.append((member, in_schema or key in _SCHEMAS))
    return copy


def breaks(difference: Difference, old: Json, new: Json) -> str | None:
    """What this difference between two listings breaks, in a few words."""
    match difference.path:
        case ("result", "tools", _) if difference.new is ABSENT:
            return "the tool is gone"
        case ("result", "tools", _, "outputSchema") if difference.new is ABSENT:
            return "the answer is no longer structured"
        case ("result", "tools", _, "annotations", *_):
            hints = [as_object(_at(side, difference.path[:4])) for side in (old, new)]
            if hints[0].get("readOnlyHint") is True and hints[1].get("readOnlyHint") is not True:
                return "the tool is no longer read-only"
        case ("result", "tools", _, "inputSchema" | "outputSchema" as schema, *inside):
            # An index is the last step of a change to `required`, `enum` or a list of types.
            path = difference.path[:-1] if inside and type(inside[-1]) is int else difference.path
            return _schema_break(schema == "inputSchema", path, _at(old, path), _at(new, path))
    return None


def _schema_break(is_input: bool, path: Path, old: Any, new: Any) -> str | None:
    what = "argument" if is_input else "field"
    if path[-2] == "properties" and path[-3] != "properties":
        return f"the {what} {brief(path[-1])} is gone" if new is ABSENT else None
    if path[-1] == "properties" and new is ABSENT and old:
        return f"the {what}s are gone"
    # A client may send what was valid, and must understand what it gets: the two are mirrored.
    wide, narrow = (old, new) if is_input else (new, old)
    match path[-1]:
        case "required" if names := _lacking(as_list(narrow), as_list(wide)):
            return f"new required argument {names}" if is_input else f"{names} may now be missing"
        case "type" | "enum" if narrow is not ABSENT and _narrows(wide, narrow):
            return f"the {what}'s {path[-1]} changed"
        case "pattern" | "format" | "const" | "$ref" | "multipleOf" if narrow is not ABSENT:
            return f"the {what}'s {path[-1]} changed"
        case "anyOf" | "oneOf" if narrow is not ABSENT and _narrows(wide, narrow):
            return f"the {what}'s type changed"
        case "exclusiveMinimum" | "exclusiveMaximum" | "default" if is_input:
            return f"the argument's {path[-1]} changed"
        case "additionalProperties" if is_input and new is False:
            return "other arguments are now refused"
        case str(bound) if is_input and bound.startswith(("min", "max")) and _is_number(new):
            if not _is_number(old) or (new > old if bound.startswith("min") else new < old):
                return f"the argument's {bound} is tighter"
    return None


def _narrows(wide: Any, narrow: Any) -> bool:
    before, after = (side if isinstance(side, list) else [side] for side in (wide, narrow))
    return bool(_lacking(before, [*after, "integer"] if "number" in after else after))


def _lacking(these: list[Any], among: list[Any]) -> str:
    others = set(map(brief, among))
    return ", ".join(name for name in map(brief, these) if name not in others)


def _is_number(value: Any) -> bool:
    return isinstance(value, int | Decimal) and value == value


def _at(value: Any, path: Path) -> Any:
    for step in path:
        try:
            value = value[step]
        except (LookupError, TypeError):
            return ABSENT
    return value
