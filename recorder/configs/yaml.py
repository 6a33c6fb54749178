"""Find the values in YAML, from the positions of the parser's events."""

import contextlib
import json
from collections.abc import Iterator
from typing import Any

import yaml

from recorder.configs.spans import Key, Node


def parse(text: str) -> Node:
    """The first document. Raises ValueError, with line and column, for a syntax error."""
    try:
        events = iter(list(yaml.parse(text, yaml.SafeLoader)))
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark  # the error's own text quotes the line, which may be a secret
        place = f": line {mark.line + 1} column {mark.column + 1}" if mark else ""
        raise ValueError(f"{error.problem}{place}") from error
    except yaml.YAMLError as error:
        raise ValueError(str(error)) from error
    first = next((event for event in events if isinstance(event, yaml.NodeEvent)), None)
    return _node(text, first, events) if first else Node(text, {}, 0, 0)


def _node(text: str, event: Any, events: Iterator[Any]) -> Node:
    node = Node(text, None, event.start_mark.index, event.end_mark.index)
    node.is_shared = event.anchor is not None
    if isinstance(event, yaml.ScalarEvent):
        node.value = event.value
        if not event.style:
            with contextlib.suppress(ValueError):
                node.value = json.loads(event.value.lower() or "null")
    elif isinstance(event, yaml.CollectionStartEvent):
        parts = []
        while not isinstance(inner := next(events), yaml.CollectionEndEvent):
            parts.append(_node(text, inner, events))
        node.commas = bool(event.flow_style)
        last: Any = inner
        node.end = last.end_mark.index if node.commas else parts[-1].end
        node.value = [part.value for part in parts]
        if isinstance(event, yaml.MappingStartEvent):
            keys, parts = parts[::2], parts[1::2]
            for key, part in zip(keys, parts, strict=True):
                part.key = Key(str(key.value), key.start, key.start, key.end)
            node.value = {part.key.name: part.value for part in parts if part.key}
        node.parts.extend(parts)
    return node
