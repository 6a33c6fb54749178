"""Read from a probe tool's answer whether the app has a feature, and say so in one line."""

from typing import Any

from recorder.errors import UserError
from recorder.policy import Group
from recorder.protocol import paths, wire
from recorder.protocol.wire import Json
from recorder.rules.diffs import whole_words

_LONGEST_VALUE = 400


def _at(answer: Any, path: str) -> Any:
    """The value at a path, or None. Several matches of a wildcard give those that are not empty."""
    path = paths.without_spare_dots(path)
    try:
        found = list(paths.find(answer, path)) if path else [answer]
    except UserError:  # only from the policy in a format 1 log, where any text was a key
        found = list(paths.find(answer, paths.spell(tuple(path.split(".")))))
    if len(found) == 1:
        return found[0]
    return list(filter(None, found)) or None


def _decoded(text: str) -> Any:
    try:
        return wire.load(text.encode(errors="replace"))
    except ValueError:
        return text.strip()


def _spelled(value: Any) -> str:
    if isinstance(value, list):
        return ", ".join(map(_name, value))
    return _name(value)


def _name(value: Any) -> str:
    name = value.get("name") if isinstance(value, dict) else value
    return name if isinstance(name, str) else wire.dump(value).decode()


def guidance(group: Group, result: Json) -> str | None:
    """The group's line of guidance, or None if the value at the probe's path is empty.

    The answer is its first text block, as JSON if it is that, or else its structured part.
    """
    path = group.when.path if group.when else ""
    answers = [*map(_decoded, wire.texts(result)[:1]), result.get("structuredContent")]
    value = next((found for answer in answers if (found := _at(answer, path)) is not None), None)
    if not value:
        return None
    spelled = _spelled(value)
    if len(spelled) > _LONGEST_VALUE:
        spelled = spelled[: whole_words(spelled, 0, _LONGEST_VALUE).stop] + " ..."
    return " ".join(group.guidance.replace("{value}", spelled).split())
