"""Visit and replace the keys and plain values of a JSON value, inside JSON held in text too.

Keys are visited in sorted order, so that the order in which a server wrote them never matters.
"""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

from recorder.protocol import wire
from recorder.protocol.paths import held_json

Replacer = Callable[[str, Any], Any]
"""Takes the nearest key and a plain value. A key itself comes with an empty one."""


def holds_any(spelled: bytes, hints: Iterable[bytes]) -> bool:
    """The quick look that spares most values a visit. On bytes, `find` is far quicker than `in`."""
    return max(map(spelled.find, hints), default=-1) >= 0


def leaves(value: Any) -> Iterator[tuple[str, Any]]:
    """What `replaced` would pass to its `change`."""
    todo = [("", value)]
    while todo:
        key, item = todo.pop()
        item = held_json(item) or item
        if isinstance(item, dict):
            for name in sorted(item, reverse=True):
                todo += (name, item[name]), ("", name)
        elif isinstance(item, list):
            todo += ((key, member) for member in reversed(item))
        else:
            yield key, item


def replaced(value: Any, change: Replacer) -> Any:
    """A changed copy. JSON in text is spelled anew if it changed."""
    root = [value]
    todo: list[tuple[Any, Any, str]] = [(root, 0, "")]
    texts = []
    while todo:
        parent, at, key = todo.pop()
        item = parent[at]
        if held := held_json(item):
            texts.append((parent, at, item, held))
            item = held
        if isinstance(item, dict):
            names = {name: change("", name) for name in sorted(item)}
            if len(set(names.values())) < len(names):
                names = _kept_apart(names)
            parent[at] = copy = {names[name]: member for name, member in item.items()}
            todo += ((copy, names[name], name) for name in reversed(names))
        elif isinstance(item, list):
            parent[at] = items = item.copy()
            todo += ((items, index, key) for index in reversed(range(len(item))))
        else:
            parent[at] = change(key, item)
    for parent, at, text, held in reversed(texts):
        spelled = wire.dump(parent[at])
        parent[at] = text if spelled == wire.dump(held) else spelled.decode()
    return root[0]


def _kept_apart(names: dict[str, str]) -> dict[str, str]:
    """Two keys that became one token, as timestamps do, must not overwrite each other."""
    return {
        old: new if new == old else f"{new} {place}"
        for place, (old, new) in enumerate(names.items(), 1)
    }
