"""Visit and replace the keys and plain values of a JSON value, inside JSON held in text too.

Keys are visited in sorted order, so that the order in which a server wrote them never matters.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from typing import Any

from recorder.protocol import wire
from recorder.protocol.paths import held_json

Replacer = Callable[[str, Any], Any]
"""Takes the nearest key and a plain value. A key itself comes with an empty one."""
_SCALAR = re.compile(r'("[^"\\]*+(?:\\.[^"\\]*+)*+"|[\w.+-]+)')
_SHORT = 4096
_held = lru_cache(maxsize=64)(held_json)  # one step's answers are read several times


def holds_any(spelled: bytes, hints: Iterable[bytes]) -> bool:
    """The quick look that spares most values a visit. On bytes, `find` is far quicker than `in`."""
    return max(map(spelled.find, hints), default=-1) >= 0


def opened(text: str) -> Any:
    """The JSON that a text holds, which the caller must not change, or else the text."""
    if "{" not in text and "[" not in text:
        return text
    return (_held(text) if len(text) < _SHORT else held_json(text)) or text


def leaves(value: Any, key: str = "", opens_text: bool = True) -> Iterator[tuple[str, Any]]:
    """What `replaced` would pass to its `change`, for a value that stands under this key."""
    todo = [(key, value)]
    while todo:
        key, item = todo.pop()
        if opens_text and type(item) is str:
            item = opened(item)
        if isinstance(item, dict):
            for name in sorted(item, reverse=True):
                todo += (name, item[name]), ("", name)
        elif isinstance(item, list):
            todo += [(key, member) for member in reversed(item)]
        else:
            yield key, item


def replaced(value: Any, change: Replacer) -> Any:
    """A changed copy. JSON in text keeps its layout, since it may be the content of a file."""
    root = [value]
    todo: list[tuple[Any, Any, str]] = [(root, 0, "")]
    texts = []
    while todo:
        parent, at, key = todo.pop()
        item = parent[at]
        if type(item) is str and (held := opened(item)) is not item:
            texts.append((parent, at, item, held))
            item = held
        if isinstance(item, dict):
            names = {name: change("", name) for name in sorted(item)}
            if len(set(names.values())) < len(names):
                names = _kept_apart(names)
            parent[at] = copy = {names[name]: member for name, member in item.items()}
            todo += [(copy, names[name], name) for name in reversed(names)]
        elif isinstance(item, list):
            parent[at] = items = item.copy()
            todo += [(items, index, key) for index in reversed(range(len(item)))]
        else:
            parent[at] = change(key, item)
    for parent, at, text, held in reversed(texts):
        old, new = wire.dump(held), wire.dump(parent[at])
        parent[at] = text if old == new else _laid_out_as(text, old.decode(), new.decode())
    return root[0]


def _laid_out_as(text: str, old: str, new: str) -> str:
    """`text` is a spelling of `old`. Put into it the keys and values that differ in `new`."""
    parts, was, now = map(_SCALAR.split, (text, old, new))
    if was[::2] != now[::2] or len(parts) != len(was):
        return new
    return "".join(part if a == b else b for part, a, b in zip(parts, was, now, strict=True))


def _kept_apart(names: dict[str, str]) -> dict[str, str]:
    """Two keys that became one token, as timestamps do, must not overwrite each other."""
    return {
        old: new if new == old else f"{new} {place}"
        for place, (old, new) in enumerate(names.items(), 1)
    }
