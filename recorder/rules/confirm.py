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
from recorder.core.questions import digest
from recorder.core.recent import remember
from recorder.core.state import State
from recorder.rules import concerns
from recorder.rules.prompts import Prompt, current_text, prompt_for
from recorder.wire import CAPABILITIES_KEY, Json, Message, as_object

RULE = "confirm"
MAX_OPEN = 1024

_KEY = "recorder-confirm"
_ROUND = ("inputResponses", "requestState")
_FIRST_ELICITATION = "2025-06-18"
_APPROVE = {"type": "boolean", "title": "Allow this call", "default": False}
_FORM = {"type": "object", "properties": {"approve": _APPROVE}, "required": ["approve"]}
_FILE_CHANGED = "the file changed while the confirmation waited"


class _Open(Struct):
    """A question that went out as `input_required`."""

    call: bytes
    file: bytes
    until: int
    server_round: Json
    """The call's own `inputResponses` and `requestState`, which the retry replaces with ours."""


class Confirmations:
    def __init__(self, state: State) -> None:
        self._state, self._policy = state, state.start.policy.confirm
        self._open: dict[str, _Open] = {}
        self._continued: dict[bytes, int] = {}  # allowed calls that the server wants input for

    def call(self, proceed: Proceed, call: Call) -> Flow:
        token = call.message.params.get("requestState")
        if isinstance(token, str) and token.startswith(_KEY):
            stopped = yield from self._take_reply(call, token)
        elif self._continues(call) or not (why := (yield from concerns.of_call(self._state, call))):
            stopped = None
        else:
            stopped = yield from self._confirm(call, why)
        if stopped:
            return stopped
        answer = yield from proceed(call)
        if not answer.final and (result := answer.result()).get("resultType") == "input_required":
            key = _identity(call, result.get("requestState"))
            remember(self._continued, key, self._deadline(call), MAX_OPEN)
        return answer

    def _deadline(self, call: Call) -> int:
        return call.now + int(self._policy.timeout_seconds * 1e6)

    def _continues(self, call: Call) -> bool:
        """Whether this is the next round of a call that was already let through."""
        params = call.message.params
        is_round = any(key in params for key in _ROUND)
        key = _identity(call, params.get("requestState")) if is_round else None
        return key is not None and call.now < self._continued.pop(key, 0)

    def _confirm(self, call: Call, why: list[str]) -> Work[Message | None]:
        """What to answer in place of running the call, if anything."""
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
        answer = yield Ask("client", "elicitation/create", form, RULE, reason, timeout)
        if answer is None:
            return _stop(call, "the user did not answer in time")
        if answer.failed:
            return _stop(call, "the client gave an error instead of asking the user")
        return (yield from self._judge(call, answer.result(), prompt.file, reread=True))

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
        token = f"{_KEY}-{digest(seed).hex()}"
        while token in self._open:
            token = f"{_KEY}-{digest(token).hex()}"
        theirs = {key: value for key, value in call.message.params.items() if key in _ROUND}
        waiting = _Open(_identity(call), prompt.file, self._deadline(call), theirs)
        remember(self._open, token, waiting, MAX_OPEN)
        requests = {_KEY: {"method": "elicitation/create", "params": form}}
        result = {"resultType": "input_required", "inputRequests": requests, "requestState": token}
        return reply(call, result, RULE, reason)

    def _take_reply(self, call: Call, token: str) -> Work[Message | None]:
        params, waiting = call.message.params, self._open.pop(token, None)
        if waiting is None or waiting.call != _identity(call) or call.now >= waiting.until:
            return _stop(call, "its confirmation has expired, was used, or is for another call")
        said = as_object(as_object(params.get("inputResponses")).get(_KEY))
        plain = {key: value for key, value in params.items() if key not in _ROUND}
        change_params(call, plain | waiting.server_round, RULE, "took out the confirmation")
        return (yield from self._judge(call, said, waiting.file, reread=call.base is None))

    def _judge(self, call: Call, said: Json, file: bytes, reread: bool) -> Work[Message | None]:
        if (
            said.get("action") != "accept"
            or as_object(said.get("content")).get("approve") is not True
        ):
            return _stop(call, "the user did not allow it")
        now = (yield from current_text(self._state, call)) if reread else call.base
        if digest(now) != file:
            return _stop(call, _FILE_CHANGED)
        yield Decide(RULE, "allowed", "the user allowed the call")
        return None

    def _ask_the_host(self, call: Call, prompt: Prompt, reason: str) -> Work[Message | None]:
        about = digest([self._state.start.name, _identity(call).hex(), prompt.file.hex()])
        found = as_object((yield LookUp("approval", about)))
        if found.get("approved"):
            yield Decide(RULE, "allowed", "the user allowed the call with `recorder approve`")
            return None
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


def _stop(call: Call, cause: str) -> Message:
    return refuse(call, f"The call was not run: {cause}.", RULE, cause)
