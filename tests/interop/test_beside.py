"""The plugin installs into a project that has older pins, moves none of them, and works."""

import shutil
import sys
import tomllib
from pathlib import Path

import pytest

from tests.support.commands import one_line_error, run

ROOT = Path(__file__).parents[2]
UV = [sys.executable, "-m", "uv"]
BOUNDS = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
OLDEST = [
    bound.partition(",")[0].replace(">=", "==")
    for bound in BOUNDS
    if bound.partition(">")[0] in ("mcp", "pytest", "rich", "sqlglot", "typer")
]
PINS = {
    "oldest": [
        *OLDEST,
        "click==8.3.1",
        "pydantic==2.11.9",
        "pydantic-settings==2.10.1",
        "syrupy==4.9.1",
    ],
    "fastmcp2": ["fastmcp==2.14.7", "mcp==1.30.0", "typer==0.21.0"],
    "fastmcp3": ["fastmcp==3.4.18"],
}


def passes(command, *args, **options):
    done = run(command, *args, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.parametrize("pins", PINS)
def test_the_plugin_beside(pins, tmp_path):
    project = shutil.copytree(Path(__file__).with_name("beside"), tmp_path / "project")
    (project / "conftest.py").write_text('pytest_plugins = ["replay.pytest_plugin"]')
    passes(UV, "venv", "--python", sys.executable, tmp_path / "env")
    python = tmp_path / "env/bin/python"
    passes(UV, "pip", "install", "--python", python, *PINS[pins])
    before = passes(UV, "pip", "freeze", "--python", python).split()

    passes(UV, "pip", "install", "--python", python, ROOT)

    assert set(before) <= set(passes(UV, "pip", "freeze", "--python", python).split())
    passes([python, "-m", "replay"], "snapshot", "greeter.yaml", "--update", cwd=project)
    tests = passes([python, "-m", "pytest"], "-W", "error", "checks.py", cwd=project)
    assert "7 passed" in tests
    assert "--bogus" in one_line_error(run([python, "-m", "replay"], "--bogus", cwd=project))
    recorder = [python, "-m", "recorder"]
    assert "2.4.1 or later of mcp" in one_line_error(run(recorder, "demo", cwd=project))
    if pins == "oldest":
        (project / "sql.toml").write_text('sql.read_only = {query = "sql"}')
        guarded = run(recorder, "--policy", "sql.toml", "--", "true", cwd=project)
        assert "The SQL guard needs" in one_line_error(guarded)
