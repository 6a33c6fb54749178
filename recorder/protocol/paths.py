"""The one syntax for paths into JSON: in `--ignore`, in a policy, and in what is printed.

`a[0].b` and `a.0.b` are the same path, and `a["b.c"]` quotes a key. `*` is any one key or index,
or part of a key. `**` is any number of steps. A path runs on into a string that holds a JSON
object or array, so `content[0].text.rows` is the key `rows` of the JSON in a first text block.

No function here changes its input, and none recurses on a value's depth.
"""

import re
from collections.abc import Iterable, Iterator
from fnmatch import fnmatchcase
from typing import Any

from recorder.errors import UserError
from recorder.protocol import wire
from recorder.terminal import printable

Path = tuple[str | int, ...]
"""The keys and indexes that lead to one place."""
_Globs = tuple[str, ...]

_PLAIN_KEY = r'[^\s.\[\]"*?]+'
_QUOTED = r'"(?:[^"\\]|\\.)*"'
_STEP = rf'\[(\d+|\*)\]|\[({_QUOTED})\]|(?:^|(?<=.)\.)([^.\[\]"]+)'
_OPENS_JSON = re.compile(r"\s*[\[{]")


def parse(path: str) -> _Globs:
    """A glob for each step. Raises `UserError` for text that is not a path."""
    try:
        if not re.fullmatch(f"(?:{_STEP})+", path):
            raise ValueError(path)
        return tuple(
            index or key or re.sub(r"[*?\[]", r"[\g<0>]", wire.load(quoted.encode()))
            for index, quoted, key in re.findall(_STEP, path)
        )
    except ValueError:
        raise UserError(
            f"'{printable(path)}' is not a path. "
            'Paths look like arguments.text, result.rows[*].id, **.etag or result["a.b"].'
        ) from None


def without_spare_dots(path: str) -> str:
    """A probe's path may have leading, trailing and doubled dots, which stand for no step."""
    return re.sub(rf"({_QUOTED})|\.(?=\.)", r"\1", path).strip(".")


def spell(path: Path) -> str:
    """`("a", 0, "b.c")` as `a[0]["b.c"]`, which `parse` reads back."""
    text = ""
    for step in path:
        if isinstance(step, str) and re.fullmatch(_PLAIN_KEY, step):
            text += f".{step}"
        else:
            text += f"[{wire.dump(step).decode()}]"
    return text.removeprefix(".")


def held_json(value: Any) -> Any:
    """The object or array that a string holds. None for any other string or value.

    Text that gives a key twice, as a row of a join may, stays text: parsing would lose a value.
    """
    if not (isinstance(value, str) and _OPENS_JSON.match(value)):
        return None
    try:
        held = wire.load(value.encode(errors="backslashreplace"))
    except ValueError:
        return None
    return held if wire.dump(held).count(b":") >= value.count(":") else None


def members(value: Any) -> Iterable[tuple[Any, Any]]:
    """The steps that lead out of an object or array, each with what it leads to."""
    if isinstance(value, dict):
        return value.items()
    return enumerate(value) if isinstance(value, list) else ()


def find(value: Any, path: str) -> Iterator[Any]:
    """The values at a path, in document order. Only a wildcard can give more than one."""
    todo = [(value, _skipping_stars([parse(path)]))]
    while todo:
        item, patterns = todo.pop()
        if () in patterns:
            yield item
        elif patterns:
            inside = members(held_json(item) or item)
            todo += reversed([(member, _after(patterns, step)) for step, member in inside])


class Ignored:
    """The paths that a user left out, with all that lies under them."""

    def __init__(self, patterns: Iterable[str] = ()) -> None:
        self._patterns = _skipping_stars(map(parse, patterns))

    def __bool__(self) -> bool:
        return bool(self._patterns)

    def without(self, value: Any) -> Any:
        """The value less its ignored keys. An ignored array item becomes null, so that the others
        keep their index. Text that lost part of its JSON is spelled anew."""
        if not self:
            return value
        root = [value]
        todo: list[tuple[Any, Any, set[_Globs]]] = [(root, 0, self._patterns)]
        texts = []
        while todo:
            parent, at, patterns = todo.pop()
            item = parent[at]
            if held := held_json(item):
                texts.append((parent, at, item, wire.canonical(held)))
                item = held
            if not isinstance(item, dict | list):
                continue
            parent[at] = copy = item.copy()
            for step, _ in members(item):
                left = _after(patterns, step)
                if () not in left:
                    if left:
                        todo.append((copy, step, left))
                elif isinstance(copy, dict):
                    del copy[step]
                else:
                    copy[step] = None
        for parent, at, text, before in reversed(texts):
            after = wire.canonical(parent[at])
            parent[at] = text if after == before else after.decode()
        return root[0]


def _skipping_stars(patterns: Iterable[_Globs]) -> set[_Globs]:
    """The patterns, and what is left of each when a leading `**` stands for no step."""
    found = set()
    for pattern in patterns:
        found.add(pattern)
        while pattern[:1] == ("**",):
            found.add(pattern := pattern[1:])
    return found


def _after(patterns: set[_Globs], step: str | int) -> set[_Globs]:
    """What is left of the patterns that take this step."""
    return _skipping_stars(
        pattern if pattern[0] == "**" else pattern[1:]
        for pattern in patterns
        if pattern and fnmatchcase(str(step), pattern[0])
    )
