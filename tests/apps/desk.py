"""One user's machine: a home with a git project, an app, and three real servers."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.apps.apps import INSTALLED, NODE_PROGRAMS
from tests.apps.model import Step

MANUAL = [f"Line {number} of the manual." for number in range(1, 101)]
BOOK = [f"Line {number} of the book." for number in range(1, 3001)]
"""Longer than an app shows its model."""


def in_apps(*apps):
    """Run a test in each of these apps that `APPS` names."""
    chosen = [app for app in apps if app.name in os.environ.get("APPS", "").split()]
    return pytest.mark.parametrize("app", chosen, ids=[app.name for app in chosen], indirect=True)


def has_manual(seen):
    return all(line in seen for line in MANUAL)


def is_from_proxy(seen):
    return "recorder proxy" in seen


class Desk:
    def __init__(self, app):
        self.app, self.project = app, app.home / "project"
        self.log = app.home / ".local/state/mcp-session-recorder/session.db"
        folders = [Path(sys.executable).parent, Path(shutil.which("node")).parent, os.defpath]
        self.environment = app.environment() | {
            "HOME": str(app.home),
            "PATH": os.pathsep.join(map(str, folders)),
            "LANG": "C.UTF-8",
        }
        self._make_project()
        repository = {"repo_path": str(self.project)}
        # The answers of `fs` and `memory` are structured, and those of `git` are plain text.
        self.read = Step("read_text_file", {"path": str(self.project / "manual.txt")})
        self.read_long = Step("read_text_file", {"path": str(self.project / "book.txt")})
        self.show = Step("git_show", repository | {"revision": "HEAD"})
        self.show_long = Step("git_show", repository | {"revision": "HEAD~1"})
        self.status = Step("git_status", repository)
        self.search = Step("search_nodes", {"query": "billing"})
        self.write = Step("write_file", {"path": str(self.project / "new.txt"), "content": "new"})

    def _make_project(self):
        self.project.mkdir()
        self.shell("git", "init")
        author = ["-c", "user.name=test", "-c", "user.email=test@example.test"]
        for name, lines in ("empty.txt", []), ("book.txt", BOOK), ("manual.txt", MANUAL):
            (self.project / name).write_text("\n".join(lines))
            self.shell("git", "add", name)
            self.shell("git", *author, "commit", "-m", f"Add {name}")

    def install(self, *names):
        memory = {"MEMORY_FILE_PATH": str(self.app.home / "memory.jsonl")}
        servers = {
            "fs": _entry(NODE_PROGRAMS / "mcp-server-filesystem", self.project),
            "git": _entry(INSTALLED / "git/bin/mcp-server-git"),
            "memory": _entry(NODE_PROGRAMS / "mcp-server-memory") | {"env": memory},
        }
        self.app.configure({name: servers[name] for name in names})

    def wrap(self, *options):
        self.shell("recorder", "wrap", self.app.wrapped_as, *options)

    def run(self, *scripts):
        """Start the app once. It must come to the end of each script, and exit well."""
        output = self.shell(*self.app.command(*(script.prompt for script in scripts)))
        assert all(script.is_done for script in scripts), output

    def replayed(self, *options):
        return json.loads(self.shell("replay", "--json", *options))

    def shell(self, *command):
        done = subprocess.run(
            command,
            cwd=self.project,
            env=self.environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=150,
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout


def _entry(command, *args):
    return {"command": str(command), "args": list(map(str, args))}
