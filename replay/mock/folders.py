"""The temporary folders of tests, which differ in every run."""

import re
from typing import Any

from recorder.protocol.wire import Json
from replay.normalise.leaves import leaves, replaced

_TEST_FOLDER = re.compile(
    r"""\$\{tmp\}|(?<![\w.])(?:[A-Z]:)?(?:[/\\][^/\\\s"']{1,64}){0,12}?[/\\]pytest-of-[^/\\]+"""
    r"[/\\]pytest-\d+(?:[/\\]popen-gw\d+)?[/\\](\w*?)\d+\b"
)
"""A suite's `${tmp}`, or pytest's `tmp_path`. The group is the name of the test."""


def folders_of_tests(params: Json) -> dict[str, str]:
    """Each one that a request names, with the name of its test."""
    texts = (leaf for _, leaf in leaves(params) if _may_name_one(leaf))
    return {folder[0]: folder[1] for text in texts for folder in _TEST_FOLDER.finditer(text)}


def in_any_folder(value: Any) -> Any:
    return replaced(
        value, lambda _, leaf: _TEST_FOLDER.sub("${tmp}", leaf) if _may_name_one(leaf) else leaf
    )


def _may_name_one(leaf: Any) -> bool:
    return isinstance(leaf, str) and ("pytest-of-" in leaf or "${tmp}" in leaf)
