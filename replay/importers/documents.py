"""JSON that is read part by part, so that a fault can name its line."""

import re
from typing import Any, NamedTuple, TypeVar

import msgspec

from recorder.configs import jsonc

T = TypeVar("T")

_STEP = re.compile(r"\.(\w+)|\[(\d+)\]")


class Fault(Exception):
    """Why a file cannot be imported, and where."""

    def __init__(self, cause: str, line: int | None = None) -> None:
        super().__init__(cause)
        self.line = line


class Part(NamedTuple):
    """A value within a JSON text."""

    value: Any
    text: str
    first_line: int
    path: tuple[str | int, ...] = ()

    def at(self, step: str | int) -> "Part":
        return Part(self.value[step], self.text, self.first_line, (*self.path, step))

    def items(self) -> list["Part"]:
        return [self.at(index) for index in range(len(self.read(list)))]

    def read(self, shape: type[T]) -> T:
        try:
            return msgspec.convert(self.value, shape)
        except ValueError as error:
            cause, _, within = str(error).partition(" - at `$")
            steps = [name or int(index) for name, index in _STEP.findall(within)]
            raise self.fault(cause, *steps) from error

    def fault(self, cause: str, *within: str | int) -> Fault:
        path = (*self.path, *within)
        try:
            node = jsonc.parse(self.text)
            for step in path:
                node = node.members[step] if isinstance(step, str) else node.parts[step]
            line = self.first_line + self.text.count("\n", 0, node.start)
        except (LookupError, RecursionError):
            line = self.first_line
        spelled = "".join(f".{step}" if isinstance(step, str) else f"[{step}]" for step in path)
        return Fault(f"{cause}, at {spelled.lstrip('.')}" if path else cause, line)
