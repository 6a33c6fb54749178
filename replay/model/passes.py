"""One pass: a conversation between the model and the tools, until it ends or runs out of rounds.

Whatever the model sends, the pass goes on, and the conversation stays one that endpoints accept.
"""

from collections.abc import Callable
from itertools import starmap
from typing import Any, Literal

import msgspec
from msgspec import Struct

from recorder.core.events import Said
from recorder.policy import Globs, matches
from recorder.protocol import wire
from recorder.protocol.keys import call_key
from recorder.protocol.wire import Json, as_list, as_object
from recorder.tokens import estimate
from replay.mock.candidates import leaves
from replay.model.context import EarlierCall, History
from replay.model.endpoint import Completion, ContextFullError, EndpointError, TokenCounts
from replay.model.judging import ExpectedCall, says
from replay.model.toolbox import Toolbox, ToolResult, as_text

Ending = Literal["finished", "out of rounds", "out of context", "cut off", "silent", "failed"]

_MOST_OVERESTIMATE = 3
"""How many times its real tokens the estimate of a whole request may be."""


class Task(Struct, frozen=True):
    prompt: str | None
    """None where the history has the prompts."""
    system: str | None = None
    rounds: int = 25
    finish_on: Globs = ()
    """The tools that end a pass, for a model that is not allowed to answer in words."""
    requires_calls: bool = False
    expect: tuple[str, ...] = ()
    expect_calls: tuple[ExpectedCall, ...] = ()


class Pass(Struct):
    """What a pass came to."""

    session: str
    arm: str
    number: int
    ending: Ending = "out of rounds"
    cause: str | None = None
    """What the endpoint said, where it ended the pass."""
    answer: str | None = None
    solved: bool | None = None
    """None where nothing was expected, or the endpoint failed."""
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
    truncated: bool = False
    """By its counts, the endpoint gave the model only a part of the conversation."""
    unforced: bool = False
    """A reply had no call, though the endpoint was told to require one."""


class Conversation:
    def __init__(self, task: Task, toolbox: Toolbox, result: Pass, history: History) -> None:
        self._task, self._toolbox, self._pass = task, toolbox, result
        self._asked: set[bytes] = set()
        self._called: list[tuple[str, Json]] = []
        self._final_words = ""
        self._last_prompt: tuple[list[Json], int] = [], 0
        """The tools of the last request, and its tokens."""
        self.messages: list[Json] = []
        if task.prompt:
            self.messages.append({"role": "user", "content": task.prompt})
        recorded_system = self._resume(history)
        system = [task.system] if task.system else recorded_system
        if text := "\n\n".join(filter(None, system + toolbox.instructions)):
            self.messages.insert(0, {"role": "system", "content": text})

    def _resume(self, history: History) -> list[str]:
        """Tell the model the history, and return its system prompts.

        The calls are made again for the state of the proxy and the mock. The model is given the
        answers that it had, so every arm starts from the same messages.
        """
        system = []
        response: Json | None = None
        for number, turn in enumerate(history):
            if isinstance(turn, EarlierCall):
                name = self._toolbox.offered_name(turn.server, turn.tool)
                self._toolbox.send(turn.server, turn.tool, turn.arguments)
                self._asked.add(call_key(name, turn.arguments).exact)
                message = response or self._add_said(Said("assistant"))
                text = as_text(turn.response) if turn.response else "Error: no answer came."
                call = self._add_answer(f"past{number:05}", name, turn.arguments, text)
                message.setdefault("tool_calls", []).append(call)
            elif turn.role == "system":
                system.append(turn.text)
            else:
                message = self._add_said(turn)
                response = message if turn.role == "assistant" else None
        return system

    def _add_said(self, said: Said) -> Json:
        if said.role == "summary":
            self.messages.clear()
        role = "assistant" if said.role == "assistant" else "user"
        self.messages.append({"role": role, "content": said.text})
        return self.messages[-1]

    def run(self, ask: Callable[[Json], Completion]) -> None:
        try:
            while self._pass.rounds < self._task.rounds:
                request = {"messages": self.messages, "tools": self._toolbox.functions()}
                reply = ask(request)
                self._count_tokens(request, reply)
                if ending := self._follow(reply):
                    self._pass.ending = ending
                    break
        except EndpointError as error:
            is_full = isinstance(error, ContextFullError) and self._pass.rounds
            self._pass.ending = "out of context" if is_full else "failed"
            self._pass.cause = str(error)
        self._judge()

    def _judge(self) -> None:
        met = [says(self._final_words, expected) for expected in self._task.expect]
        for call in self._task.expect_calls:
            met.append(any(starmap(call.is_met_by, self._called)))
        if met and self._pass.ending != "failed":
            self._pass.solved = all(met)

    def _count_tokens(self, request: Json, reply: Completion) -> None:
        guess = TokenCounts(*(estimate(len(wire.dump(p))) for p in (request, reply.message)))
        usage = reply.usage or guess
        self._pass.rounds += 1
        self._pass.prompt_tokens += usage.prompt_tokens
        self._pass.completion_tokens += usage.completion_tokens
        self._pass.estimated |= reply.usage is None
        tools, tokens = self._last_prompt
        has_not_grown = request["tools"] == tools and usage.prompt_tokens <= tokens
        is_too_short = usage.prompt_tokens * _MOST_OVERESTIMATE < guess.prompt_tokens
        self._pass.truncated |= not self._pass.estimated and (has_not_grown or is_too_short)
        self._last_prompt = request["tools"], usage.prompt_tokens

    def _follow(self, reply: Completion) -> Ending | None:
        """Make the calls of a reply. Returns the ending, if the reply is one."""
        wanted = [as_object(call) for call in as_list(reply.message.get("tool_calls"))]
        if not wanted:
            self._pass.unforced = self._task.requires_calls and not reply.cut_off
            self._pass.answer = _words(reply.message.get("content")) or None
            if reply.cut_off:
                return "cut off"
            self._final_words = self._pass.answer or ""
            return "finished" if self._pass.answer else "silent"
        calls: list[Json] = []
        # The model's other fields go back as they came: some endpoints need their reasoning again.
        self.messages.append(reply.message | {"role": "assistant", "tool_calls": calls})
        for call in wanted:
            function = as_object(call.get("function"))
            name = str(function.get("name") or "unnamed")
            arguments = _arguments(function.get("arguments"))
            is_last = matches(self._toolbox.real_name(name), self._task.finish_on)
            if is_last and arguments is not None:
                self._called.append((self._toolbox.real_name(name), arguments))
                self._pass.answer = wire.dump(arguments).decode()
                values = (str(leaf) for _, leaf in leaves(arguments))  # without JSON's escapes
                self._final_words = "\n".join([self._pass.answer, *values])
                return "finished"
            result = self._call(name, arguments, function.get("arguments"))
            call_id = call.get("id")
            if not (call_id and isinstance(call_id, str)):
                call_id = f"call{self._pass.calls:05}"
            calls.append(call | self._add_answer(call_id, name, arguments or {}, result.text))
        return None

    def _add_answer(self, call_id: str, name: str, arguments: Json, text: str) -> Json:
        """Returns the call, for the message of the model that made it."""
        self.messages.append({"role": "tool", "tool_call_id": call_id, "content": text})
        function = {"name": name, "arguments": wire.dump(arguments).decode()}
        return {"id": call_id, "type": "function", "function": function}

    def _call(self, name: str, arguments: Json | None, as_sent: Any) -> ToolResult:
        if arguments is None:
            text = f"Error: the arguments are not a JSON object: {str(as_sent)[:200]}"
            result = ToolResult(text, "broken")
        else:
            self._called.append((self._toolbox.real_name(name), arguments))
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
    """A reply, less the reasoning that some endpoints leave in it, even if that is cut off."""
    text = content if isinstance(content, str) else "".join(wire.texts({"content": content}))
    _, ends, rest = text.rpartition("</think>")
    return rest.strip() if ends or not text.lstrip().startswith("<think>") else ""
