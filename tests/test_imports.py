"""The source's structure. An import counts even inside a function, or for types alone."""

import ast
from collections import defaultdict
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
FILES = {
    ".".join(file.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): file
    for package in ("recorder", "replay", "tests/support")
    for file in (ROOT / package).rglob("*.py")
}
SOURCE = {name: file for name, file in FILES.items() if not name.startswith("tests")}


def imported_in(source):
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, "a relative import would be missed"
            for member in (f"{node.module}.{alias.name}" for alias in node.names):
                yield member if member in FILES else node.module


def circle(sources):
    try:
        TopologicalSorter({name: imported_in(text) for name, text in sources.items()}).prepare()
    except CycleError as error:
        return error.args[1]
    return []


def test_there_is_no_import_circle():
    assert circle({name: file.read_bytes() for name, file in FILES.items()}) == []


@pytest.mark.parametrize("back", ["import a", "def late():\n    from a import name"])
def test_the_check_finds_a_circle(back):
    assert set(circle({"a": "import b", "b": back})) == {"a", "b"}


def test_the_core_imports_no_rule():
    core = {name: file for name, file in SOURCE.items() if name.startswith("recorder.core")}
    imports = [
        (name, used) for name, file in core.items() for used in imported_in(file.read_bytes())
    ]

    assert imports
    assert [pair for pair in imports if pair[1].startswith("recorder.rules")] == []


def test_no_file_uses_both_anyio_and_asyncio():
    def packages(file):
        return {name.partition(".")[0] for name in imported_in(file.read_bytes())}

    assert [name for name, file in SOURCE.items() if {"anyio", "asyncio"} <= packages(file)] == []


def test_each_class_name_is_used_once():
    modules = defaultdict(list)
    for name, file in SOURCE.items():
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.ClassDef):
                modules[node.name.lstrip("_")].append(name)

    assert {name: where for name, where in modules.items() if len(where) > 1} == {}
