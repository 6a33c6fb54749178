"""Ask the user before a risky call. Only an explicit yes runs it: once, and as it was shown.

There are three ways to ask. A client with a handshake gets an elicitation while the call waits.
A client of 2026-07-28 gets an `input_required` answer, and tries the call again with the reply.
With any other the call is refused, until the user has run `recorder approve`.
"""

from typing import Any

from msgspec import Struct

from recorder.core.flows import (
    Ask,
    Call,
    Decide,
    Flow,
    LookUp,
    Proceed,
    Work,
    change_params,
    refuse,
    reply,
)
from recorder.core.recent import remember
from recorder.core.state import State
from recorder.protocol.keys import CONFIRM_KEY, ROUND, digest
from recorder.protocol.wire import CAPABILITIES_KEY, Json, Message, as_object
from recorder.rules import concerns
from recorder.rules.prompts import Prompt, prompt_for, read_target, target
from recorder.rules.turns import Turns

RULE = "confirm"
MAX_OPEN = 1024

_FIRST_ELICITATION = "2025-06-18"
_APPROVE = {"type": "boolean", "title": "Allow this call", "default": False}
_FORM = {"type": "object", "properties": {"approve": _APPROVE}, "required": ["approve"]}
_NO = "the user did not allow it"


_Verdict = Message | bytes | None
"""An answer in place of the call's; or a yes, with the digest of the file that it was given for."""


class _Open(Struct):
    """A question that went out as `input_required`, or a yes that lasts for another round."""

    call: bytes
    file: bytes
    until: int
    server_round: Json = {}
    """The call's own `inputResponses` and `requestState`, which the retry replaces with ours."""


class Confirmations:
    def __init__(self, state: State, turns: Turns) -> None:
        self._state, self._policy, self._turns = state, state.start.policy.confirm, turns
        self._open: dict[str, _Open] = {}
        self._continued: dict[bytes, _Open] = {}  # allowed calls that the server wants input for

    def call(self, proceed: Proceed, call: Call) -> Flow:
        token = call.message.params.get("requestState")
        if isinstance(token, str) and token.startswith(CONFIRM_KEY):
            verdict = yield from self._take_reply(call, token)
        elif allowed := self._allowed_round(call):
            verdict = _unchanged(call, allowed.file, (yield from target(self._state, call))[1])
        elif why := (yield from concerns.of_call(self._state, call)):
            verdict = yield from self._confirm(call, why)
        else:
            verdict = None
        if isinstance(verdict, Message):
            return verdict
        answer = yield from proceed(call)
        result = {} if answer.final else answer.result()
        if verdict is not None and result.get("resultType") == "input_required":
            key = _identity(call, result.get("requestState"))
            remember(self._continued, key, _Open(key, verdict, self._deadline(call)), MAX_OPEN)
        return answer

    def _deadline(self, call: Call) -> int:
        return call.now + int(self._policy.timeout_seconds * 1e6)

    def _allowed_round(self, call: Call) -> _Open | None:
        """The yes that holds for this call, if it is the next round of one that was allowed."""
        params = call.message.params
        if not any(key in params for key in ROUND):
            return None
        allowed = self._continued.pop(_identity(call, params.get("requestState")), None)
        return allowed if allowed and call.now < allowed.until else None

    def _confirm(self, call: Call, why: list[str]) -> Work[_Verdict]:
        reason = "; ".join(why)
        if self._policy.yes:
            yield Decide(RULE, "allowed", f"allowed by --yes: {reason}")
            return None
        prompt = yield from prompt_for(self._state, call, why)
        if not self._can_elicit(call):
            return (yield from self._ask_the_host(call, prompt, reason))
        # goose routes a question to its call by these keys.
        routing = {
            key: value for key, value in call.message.meta.items() if key.startswith("agent-")
        }
        form: Json = {"message": prompt.text, "requestedSchema": _FORM}
        if call.message.modern:
            return self._ask_by_round(call, prompt, form | {"mode": "form"}, reason)
        form |= {"_meta": routing} if routing else {}
        timeout = self._policy.timeout_seconds
        had_turn = self._turns.leave(call)  # other writes need not wait for the user
        answer = yield Ask("client", "elicitation/create", form, RULE, reason, timeout)
        if answer is None:
            return _stop(call, "the user did not answer in time")
        if answer.failed:
            return _stop(call, "the client gave an error instead of asking the user")
        if not _is_yes(answer.result()):
            return _stop(call, _NO)
        if had_turn:
            yield from self._turns.take(call)
        return (yield from _allow(call, prompt.file, read_target(self._state, call)))

    def _can_elicit(self, call: Call) -> bool:
        if call.message.modern:
            offered = as_object(call.message.meta.get(CAPABILITIES_KEY)).get("elicitation")
        elif self._state.is_stateless(call.event) or call.event.batch is not None:
            return False  # the capabilities on record may be another client's
        else:
            knows_it = (self._state.revision or "") >= _FIRST_ELICITATION
            offered = knows_it and self._state.capabilities.get("elicitation")
        has_forms = isinstance(offered, dict) and ("form" in offered or "url" not in offered)
        return has_forms and call.message.kind == "request"

    def _ask_by_round(self, call: Call, prompt: Prompt, form: Json, reason: str) -> Message:
        # Made from what the log holds, so that a replay makes the same one.
        seed = [self._state.start.id, call.event.at, call.event.message.logged.arguments]
        token = f"{CONFIRM_KEY}-{digest(seed).hex()}"
        while token in self._open:
            token = f"{CONFIRM_KEY}-{digest(token).hex()}"
        theirs = {key: value for key, value in call.message.params.items() if key in ROUND}
        waiting = _Open(_identity(call), prompt.file, self._deadline(call), theirs)
        remember(self._open, token, waiting, MAX_OPEN)
        requests = {CONFIRM_KEY: {"method": "elicitation/create", "params": form}}
        result = {"resultType": "input_required", "inputRequests": requests, "requestState": token}
        return reply(call, result, RULE, reason)

    def _take_reply(self, call: Call, token: str) -> Work[_Verdict]:
        params, waiting = call.message.params, self._open.pop(token, None)
        if waiting is None or waiting.call != _identity(call) or call.now >= waiting.until:
            return _stop(call, "its confirmation has expired, was used, or is for another call")
        said = as_object(as_object(params.get("inputResponses")).get(CONFIRM_KEY))
        plain = {key: value for key, value in params.items() if key not in ROUND}
        change_params(call, plain | waiting.server_round, RULE, "took out the confirmation")
        if not _is_yes(said):
            return _stop(call, _NO)
        return (yield from _allow(call, waiting.file, target(self._state, call)))

    def _ask_the_host(self, call: Call, prompt: Prompt, reason: str) -> Work[_Verdict]:
        start = self._state.start
        server = [start.name, list(start.command), start.url]
        about = digest([server, _identity(call).hex(), prompt.file.hex()])
        found = as_object((yield LookUp("approval", about)))
        if found.get("approved"):
            yield Decide(RULE, "allowed", "the user allowed the call with `recorder approve`")
            return prompt.file
        text = f"This call needs the user's confirmation ({reason}), and the client cannot ask."
        if found:
            waiting = {"ticket": found["ticket"], "prompt": prompt.text}
            yield Decide(RULE, "waiting", "waits for `recorder approve`", waiting)
            text += f" It was not run. The user can allow it once by running `{found['command']}`"
            text += " in a terminal; then make the same call again."
        return refuse(call, text, RULE, f"the client cannot ask: {reason}")


def _identity(call: Call, server_state: Any = None) -> bytes:
    asked = call.event.message
    return digest([asked.tool, asked.arguments, server_state])


def _is_yes(said: Json) -> bool:
    return said.get("action") == "accept" and as_object(said.get("content")).get("approve") is True


def _unchanged(call: Call, shown: bytes, now: bytes) -> _Verdict:
    return shown if shown == now else _stop(call, "the file changed while the confirmation waited")


def _allow(call: Call, shown: bytes, reading: Work[tuple[str | None, bytes]]) -> Work[_Verdict]:
    verdict = _unchanged(call, shown, (yield from reading)[1])
    if verdict is shown:
        yield Decide(RULE, "allowed", "the user allowed the call")
    return verdict


def _stop(call: Call, cause: str) -> Message:
    return refuse(call, f"The call was not run: {cause}.", RULE, cause)
