"""One pass: a conversation between the model and the tools, until it ends or runs out of rounds.

Whatever the model sends, the pass goes on, and the conversation stays one that endpoints accept.
"""

from collections.abc import Callable
from typing import Any, Literal

import msgspec
from msgspec import Struct

from recorder.policy import Globs, matches
from recorder.protocol import wire
from recorder.protocol.keys import call_key
from recorder.protocol.wire import Json, as_list, as_object
from recorder.tokens import estimate
from replay.model.endpoint import Completion, ContextFullError, EndpointError, Usage
from replay.model.toolbox import Toolbox, ToolResult

Ending = Literal["finished", "out of rounds", "out of context", "cut off", "silent", "failed"]


class Task(Struct, frozen=True):
    prompt: str
    system: str | None = None
    rounds: int = 25
    finish_on: Globs = ()
    """The tools that end a pass, for a model that is not allowed to answer in words."""


class Pass(Struct):
    """What a pass came to."""

    session: str
    arm: str
    number: int
    ending: Ending = "out of rounds"
    cause: str | None = None
    """What the endpoint said, where it ended the pass."""
    answer: str | None = None
    rounds: int = 0
    calls: int = 0
    repeats: int = 0
    """Calls that the pass had made before."""
    noted: int = 0
    missed: int = 0
    """Calls that the recording has no answer to."""
    broken: int = 0
    """Calls of unknown tools, or with arguments that are no JSON object."""
    prompt_tokens: int = 0
    completion_tokens: int = 0
    estimated: bool = False
    """The endpoint did not count the tokens of every round."""


class Conversation:
    def __init__(self, task: Task, toolbox: Toolbox, result: Pass) -> None:
        self._task, self._toolbox, self._pass = task, toolbox, result
        self._asked: set[bytes] = set()
        self._messages: list[Json] = [{"role": "user", "content": task.prompt}]
        if system := "\n\n".join(filter(None, [task.system, toolbox.instructions])):
            self._messages.insert(0, {"role": "system", "content": system})

    def run(self, ask: Callable[[Json], Completion]) -> None:
        try:
            while self._pass.rounds < self._task.rounds:
                request = {"messages": self._messages, "tools": self._toolbox.functions()}
                reply = ask(request)
                self._count_tokens(request, reply)
                if ending := self._follow(reply):
                    self._pass.ending = ending
                    return
        except EndpointError as error:
            is_full = isinstance(error, ContextFullError) and self._pass.rounds
            self._pass.ending = "out of context" if is_full else "failed"
            self._pass.cause = str(error)

    def _count_tokens(self, request: Json, reply: Completion) -> None:
        usage = reply.usage or Usage(
            *(estimate(len(wire.dump(p))) for p in (request, reply.message))
        )
        self._pass.rounds += 1
        self._pass.prompt_tokens += usage.prompt_tokens
        self._pass.completion_tokens += usage.completion_tokens
        self._pass.estimated |= reply.usage is None

    def _follow(self, reply: Completion) -> Ending | None:
        """Make the calls of a reply. Returns the ending, if the reply is one."""
        wanted = [as_object(call) for call in as_list(reply.message.get("tool_calls"))]
        if not wanted:
            self._pass.answer = _words(reply.message.get("content")) or None
            if reply.cut_off:
                return "cut off"
            return "finished" if self._pass.answer else "silent"
        calls: list[Json] = []
        # The model's other fields go back as they came: some endpoints need their reasoning again.
        self._messages.append(reply.message | {"role": "assistant", "tool_calls": calls})
        for call in wanted:
            function = as_object(call.get("function"))
            name = str(function.get("name") or "unnamed")
            arguments = _arguments(function.get("arguments"))
            is_last = matches(self._toolbox.real_name(name), self._task.finish_on)
            if is_last and arguments is not None:
                self._pass.answer = wire.dump(arguments).decode()
                return "finished"
            result = self._call(name, arguments, function.get("arguments"))
            call_id = call.get("id")
            if not (call_id and isinstance(call_id, str)):
                call_id = f"call{self._pass.calls:05}"
            function = {"name": name, "arguments": wire.dump(arguments or {}).decode()}
            calls.append(call | {"id": call_id, "type": "function", "function": function})
            self._messages.append({"role": "tool", "tool_call_id": call_id, "content": result.text})
        return None

    def _call(self, name: str, arguments: Json | None, as_sent: Any) -> ToolResult:
        if arguments is None:
            text = f"Error: the arguments are not a JSON object: {str(as_sent)[:200]}"
            result = ToolResult(text, "broken")
        else:
            result = self._toolbox.call(name, arguments)
        asked = call_key(name, as_sent if arguments is None else arguments).exact
        self._pass.calls += 1
        self._pass.repeats += asked in self._asked
        self._pass.noted += result.kind == "noted"
        self._pass.missed += result.kind == "missed"
        self._pass.broken += result.kind == "broken"
        self._asked.add(asked)
        return result


def _arguments(sent: Any) -> Json | None:
    """The object that a model meant, or None. It should come as JSON text, and may not."""
    if isinstance(sent, str):
        try:
            text = sent.strip() or "{}"
            sent = wire.load(bytes(msgspec.json.decode(text, type=msgspec.Raw)))  # NaN is no JSON
        except (ValueError, RecursionError):
            return None
    if sent is None:
        return {}
    return sent if isinstance(sent, dict) else None


def _words(content: Any) -> str:
    text = content if isinstance(content, str) else "".join(wire.texts({"content": content}))
    return text.strip()
