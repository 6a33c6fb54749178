"""JSON that is read part by part, so that a fault can name its line."""

import json
import re
from typing import Any, NamedTuple, TypeVar

import msgspec

from recorder.configs import jsonc
from recorder.protocol import wire

T = TypeVar("T")

UNKNOWN = (
    "This format is not known. Known are: logs and their exports; transcripts of Claude Code, "
    "Codex, Gemini CLI and opencode; messages of OpenAI (chat or Responses), Anthropic and "
    "pydantic-ai; recordings of mcp-cassette and mcp-recorder"
)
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

    def get(self, name: str) -> Any:
        return wire.as_object(self.value).get(name)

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


def parsed(text: str, number: int) -> Part:
    text = text.rstrip()  # so that a text that is cut short fails on its last line
    try:
        return Part(wire.load(utf8(text, number)), text, number)
    except json.JSONDecodeError as error:
        cause = f"Not valid JSON at column {error.colno}: {error.msg.removesuffix(' at')}"
        raise Fault(cause, number + error.lineno - 1) from error
    except ValueError as error:
        raise Fault(str(error), number) from error


def utf8(text: str, number: int) -> bytes:
    try:
        return text.encode()
    except UnicodeEncodeError as error:
        line = number + text.count("\n", 0, error.start)
        raise Fault("This is not UTF-8 text. Save the file as UTF-8", line) from error
