"""What `--fault` and `--delay` do to answers. Neither changes the bytes of any other answer."""

import re
from collections import Counter
from collections.abc import Collection, Iterable

from recorder.errors import UserError
from recorder.policy import matches
from recorder.protocol.revisions import HANDSHAKES
from recorder.terminal import printable
from replay.mock.candidates import Candidate


class Disconnect(Exception):
    """The server goes away, without an answer."""


class Faults:
    """Calls are counted over all clients, so that one that connects again gets the next call."""

    def __init__(self, faults: Iterable[str] = (), delay: str | None = None) -> None:
        if delay is not None and not re.fullmatch(r"recorded|\d{1,6}(\.\d*)?|\.\d+", delay):
            raise UserError(f"--delay takes seconds or `recorded`, not '{printable(delay)}'.")
        self._delay = delay
        self._calls: Counter[str] = Counter()
        self._faults: list[tuple[str, int, str]] = []
        for fault in faults:
            parts = re.fullmatch(r"(.+?)(?::([1-9]\d*))?=(error|hang|disconnect)", fault)
            if not parts:
                raise UserError(
                    f"--fault takes TOOL[:N]=error, hang or disconnect, not '{printable(fault)}'."
                )
            self._faults.append((parts[1], int(parts[2] or 0), parts[3]))

    def __bool__(self) -> bool:
        return bool(self._faults or self._delay)

    def require_tools(self, tools: Collection[str]) -> None:
        """A fault that never comes would let a test of it pass."""
        for glob, _, _ in self._faults:
            if not any(matches(tool, [glob]) for tool in tools):
                raise UserError(f"--fault names {printable(glob)}, and no such tool was recorded.")

    def next_call(self, tool: str) -> str | None:
        """Count a call, and give its fault. One for the Nth call wins over one for all."""
        self._calls[tool] += 1
        found = {nth: kind for glob, nth, kind in self._faults if matches(tool, [glob])}
        return found.get(self._calls[tool], found.get(0))

    def seconds(self, played: Candidate) -> float:
        method = played.method or ""
        if not self._delay or method in HANDSHAKES or method.endswith("/list"):
            return 0
        if self._delay != "recorded":
            return float(self._delay)
        answer = played.call.server_answer
        return max(0, answer.at - played.call.last_request.at) / 1e6 if answer else 0
