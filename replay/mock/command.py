"""The mock as a command for a client under test to start, with its misses kept for the test.

Clients hide their server's exit status and stderr, and an agent may shrug an error off, so the
misses come back through a file.
"""

import json
import os
import sys
import tempfile
from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Self

from recorder.errors import UserError
from replay.suites import is_suite, open_recording

if TYPE_CHECKING:
    from mcp import StdioServerParameters


def is_ci() -> bool:
    return os.environ.get("CI", "").lower() not in ("", "0", "false")


class MockServer:
    """`replay serve LOG OPTIONS...`; or with `record`, that real server behind `recorder`.

    As a context manager, it raises AssertionError on leaving if any request had no answer.
    """

    def __init__(
        self,
        log: str | PathLike[str],
        *options: str,
        record: Sequence[str | PathLike[str]] | None = None,
    ) -> None:
        path = Path(log).absolute()
        if is_suite(path):
            record = None
        if not record:
            with open_recording(path):
                pass  # a client would only say that its connection closed
        elif is_ci():
            raise UserError(
                f"{path} is not recorded in CI. Run the test locally and commit the log."
            )
        self._folder = tempfile.TemporaryDirectory(prefix="replay-")
        self._misses = Path(self._folder.name, "misses.jsonl")
        self._misses.touch()
        self.command = sys.executable
        # -P: a replay.py or recorder.py in the client's folder must not be run in our place.
        self.args = ["-P", "-m"]
        if record:
            self.args += ["recorder", "--db", str(path), "--", *map(str, record)]
        else:
            self.args += ["replay", "serve", str(path), "--misses", str(self._misses), *options]

    @property
    def parameters(self) -> "StdioServerParameters":
        """For the Python SDK's clients."""
        from mcp import StdioServerParameters

        return StdioServerParameters(command=self.command, args=self.args, env=dict(os.environ))

    @property
    def misses(self) -> list[str]:
        return [json.loads(line) for line in self._misses.read_bytes().splitlines()]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        __tracebackhide__ = True  # for pytest
        with self._folder:
            if misses := self.misses:
                raise AssertionError("\n\n".join(misses))
