"""Why a call needs a confirmation. What cannot be judged is a reason too."""

import contextlib
import os
import re
from collections.abc import Callable
from pathlib import PurePath
from typing import Any
from urllib.parse import unquote

from recorder.core.flows import Call, LookUp, Work
from recorder.policy import ArgumentRule, matches
from recorder.protocol.wire import Json
from recorder.rules.server import Unanswered, update_catalog
from recorder.rules.shape import values_of


def of_call(call: Call) -> Work[list[str]]:
    """An edit is judged both as the client made it and as the write that it has become."""
    tool, asked = call.message.tool or "", call.event.message
    found = [*call.concerns, *(yield from _by_risk(call, tool))]
    found += yield from _by_name(call, tool, call.message.arguments)
    if asked.tool != tool:
        found += yield from _by_name(call, asked.tool or "", asked.arguments)
    return list(dict.fromkeys(found))


def of_reading(call: Call, tool: str, arguments: Json) -> Work[list[str]]:
    """Why a file that the proxy has read for an edit may not be shown to the model unasked."""
    if call.policy.confirm.yes:
        return []
    found = yield from _by_risk(call, tool)
    found += yield from _by_name(call, tool, arguments)
    return found + (yield from _by_argument(call, call.message.tool or "", call.message.arguments))


def _by_risk(call: Call, tool: str) -> Work[list[str]]:
    if not call.policy.confirm.risky:
        return []
    with contextlib.suppress(Unanswered):
        yield from update_catalog(call, "confirm", tool)
    is_harmless = call.state.catalog.current and not call.state.tool(tool).destructive
    return [] if is_harmless else [f"{tool} is not marked read-only or non-destructive"]


def _by_name(call: Call, tool: str, arguments: Json) -> Work[list[str]]:
    found = [f"the policy names {tool}"] if matches(tool, call.policy.confirm.tools) else []
    return found + (yield from _by_argument(call, tool, arguments))


def _by_argument(call: Call, tool: str, arguments: Json) -> Work[list[str]]:
    found = []
    for rule in call.policy.confirm.rules:
        if matches(tool, [rule.tool]) and (yield from _breaks(rule, arguments)):
            where = f"is not inside {rule.outside}" if rule.outside else "is not an allowed one"
            found.append(f"the value of {rule.argument} {where}")
    return found


def _breaks(rule: ArgumentRule, arguments: Json) -> Work[bool]:
    given = values_of(arguments, rule.argument)
    values: list[Any] = [v for each in given for v in (each if isinstance(each, list) else [each])]
    left = [v for v in values if v is not None and not _is_excused(v, rule)]
    if not left or not rule.outside or not all(type(value) is str for value in left):
        return bool(left)
    inside = yield LookUp("paths", [rule.outside, left])
    return not (are_inside(rule.outside, left, os.path.normpath) if inside is None else inside)


def _is_excused(value: Any, rule: ArgumentRule) -> bool:
    """A `*` takes in `..` too, which leads out of the folder or the URL that the glob names."""
    if type(value) is not str:
        return False
    if ".." in re.split(r"[/\\:?#]", unquote(value)):
        return value in rule.unless
    return matches(value, rule.unless)


def are_inside(folder: str, paths: list[str], resolve: Callable[[str], str]) -> bool:
    """A relative path is not: only the server knows where it starts."""
    return all(
        os.path.isabs(path) and PurePath(resolve(spelling)).is_relative_to(resolve(folder))
        for path in paths
        for spelling in (path, os.path.normpath(path))  # servers differ on `link/..`
    )
