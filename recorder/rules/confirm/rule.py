"""Ask the user before a risky call. Only an explicit yes runs it: once, and as it was shown.

There are three ways to ask. A client with a handshake gets an elicitation while the call waits.
A client of 2026-07-28 gets an `input_required` answer, and tries the call again with the reply.
With any other the call is refused, until the user has run `recorder approve`.
"""

from msgspec import Struct

from recorder.core.events import Decision, Event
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
from recorder.core.pairing import Request
from recorder.core.recent import remember
from recorder.core.rule import Rule, in_answer, in_request
from recorder.core.state import Memory, State
from recorder.protocol.keys import CONFIRM_KEY, ROUND, digest, holds_placeholder
from recorder.protocol.methods import CALL_TOOL, ELICIT
from recorder.protocol.revisions import has_elicitation, needs_input
from recorder.protocol.wire import CAPABILITIES_KEY, Json, Message, as_object
from recorder.rules.confirm import concerns
from recorder.rules.confirm.prompts import Prompt, prompt_for, read_target, target
from recorder.rules.edits import turns
from recorder.rules.shape import values_of

NAME = "confirm"
MAX_OPEN = 1024

_APPROVE = {"type": "boolean", "title": "Allow this call", "default": False}
_FORM = {"type": "object", "properties": {"approve": _APPROVE}, "required": ["approve"]}
_NO = "the user did not allow it"


_Verdict = Message | str | None
"""An answer in place of the call's; or a yes, with the digest of the file that it was given for."""


class Grant(Struct, frozen=True):
    """What a `requestState` is good for. It holds digests of live values, and these themselves."""

    call: str
    file: str
    server_round: Json = {}
    """The call's own `inputResponses` and `requestState`, which the retry replaces with ours."""


class Opened(Decision, frozen=True, tag="opened"):
    """A question went out as `input_required`, or a yes lasts for another round of the server's."""

    id: str
    until: int
    grant: Grant | None = None
    """None if the call held a secret. Only the live proxy has the grant then."""


class Used(Decision, frozen=True, tag="used"):
    id: str


class Allowed(Decision, frozen=True, tag="allowed"):
    pass


class AwaitsApproval(Decision, frozen=True, tag="asked"):
    """What `recorder approve` shows."""

    ticket: str
    prompt: str


class OpenRounds(Memory):
    by_id: dict[str, tuple[int, Opened]] = {}
    """Each with the `seq` of its event."""

    def apply(self, state: State, event: Event, request: Request | None) -> None:
        if event.action == "opened":
            opened = Opened.of(event)
            remember(self.by_id, opened.id, (event.seq, opened), MAX_OPEN)
        elif event.action == "used":
            self.by_id.pop(Used.of(event).id, None)


def _guard(proceed: Proceed, call: Call) -> Flow:
    token = call.message.params.get("requestState")
    if isinstance(token, str) and token.startswith(CONFIRM_KEY):
        verdict = yield from _take_reply(call, token)
    elif allowed := (yield from _allowed_round(call)):
        verdict = _unchanged(call, allowed.file, (yield from target(call))[1])
    elif why := (yield from concerns.of_call(call)):
        verdict = yield from _confirm(call, why)
    else:
        verdict = None
    if isinstance(verdict, Message):
        return verdict
    answer = yield from proceed(call)
    result = {} if answer.final else answer.logged.result()
    if verdict is not None and needs_input(result):
        yield _open(call, _round_id(call, result), Grant(_identity(call), verdict))
    return answer


def _open(call: Call, round_id: str, grant: Grant) -> Decide:
    until = call.now + int(call.policy.confirm.timeout_seconds * 1e6)
    if call.holds_secret:
        return Decide(NAME, Opened(round_id, until), None, live=grant)
    return Decide(NAME, Opened(round_id, until, grant), None)


def _use(call: Call, round_id: str) -> Work[Grant | None]:
    """Use up an open round. Returns its grant if that is for this call, and has not expired."""
    found = call.state.memory(OpenRounds).by_id.get(round_id)
    if found is None:
        return None
    seq, opened = found
    yield Decide(NAME, Used(round_id), None)
    grant: Grant | None = call.live.get(seq, opened.grant)
    return grant if grant and grant.call == _identity(call) and call.now < opened.until else None


def _round_id(call: Call, fields: Json) -> str:
    """Names a round of the server's, by the result that starts it or the params that go on."""
    asked = call.event.message.logged
    return digest([asked.tool, asked.arguments, fields.get("requestState")]).hex()


def _allowed_round(call: Call) -> Work[Grant | None]:
    """The yes that holds for this call, if it is the next round of one that was allowed."""
    params = call.message.logged.params
    if ROUND.isdisjoint(params):
        return None
    return (yield from _use(call, _round_id(call, params)))


def _confirm(call: Call, why: list[str]) -> Work[_Verdict]:
    reason = "; ".join(why)
    if call.policy.confirm.yes:
        yield Decide(NAME, Allowed(), f"allowed by --yes: {reason}")
        return None
    prompt = yield from prompt_for(call, why)
    if not _can_elicit(call):
        return (yield from _ask_the_host(call, prompt, reason))
    # goose routes a question to its call by these keys.
    routing = {key: value for key, value in call.message.meta.items() if key.startswith("agent-")}
    form: Json = {"message": prompt.text, "requestedSchema": _FORM}
    if call.message.modern:
        return (yield from _ask_by_round(call, prompt, form | {"mode": "form"}, reason))
    form |= {"_meta": routing} if routing else {}
    timeout = call.policy.confirm.timeout_seconds
    had_turn = yield from turns.leave(call)  # other writes need not wait for the user
    answer = yield Ask("client", ELICIT, form, NAME, reason, timeout)
    if answer is None:
        return _stop(call, "the user did not answer in time")
    if answer.failed:
        return _stop(call, "the client gave an error instead of asking the user")
    if not _is_yes(answer.result()):
        return _stop(call, _NO)
    if had_turn:
        yield from turns.take(call)
    return (yield from _allow(call, prompt.file, read_target(call)))


def _can_elicit(call: Call) -> bool:
    if call.message.modern:
        offered = as_object(call.message.meta.get(CAPABILITIES_KEY)).get("elicitation")
    elif call.state.is_stateless(call.event) or call.event.batch is not None:
        return False  # the capabilities on record may be another client's
    else:
        knows_it = has_elicitation(call.state.revision)
        offered = knows_it and call.state.capabilities.get("elicitation")
    has_forms = isinstance(offered, dict) and ("form" in offered or "url" not in offered)
    return has_forms and call.message.kind == "request"


def _ask_by_round(call: Call, prompt: Prompt, form: Json, reason: str) -> Flow:
    # Made from what the log holds, so that a replay makes the same one.
    seed = [call.state.start.id, call.event.at, call.event.message.logged.arguments]
    token = f"{CONFIRM_KEY}-{digest(seed).hex()}"
    while token in call.state.memory(OpenRounds).by_id:
        token = f"{CONFIRM_KEY}-{digest(token).hex()}"
    theirs = {key: value for key, value in call.message.params.items() if key in ROUND}
    yield _open(call, token, Grant(_identity(call), prompt.file, theirs))
    requests = {CONFIRM_KEY: {"method": ELICIT, "params": form}}
    result = {"resultType": "input_required", "inputRequests": requests, "requestState": token}
    return reply(call, result, NAME, reason, action="asked")


def _take_reply(call: Call, token: str) -> Work[_Verdict]:
    params, waiting = call.message.params, (yield from _use(call, token))
    if waiting is None:
        return _stop(call, "its confirmation has expired, was used, or is for another call")
    said = as_object(as_object(params.get("inputResponses")).get(CONFIRM_KEY))
    plain = {key: value for key, value in params.items() if key not in ROUND}
    change_params(call, plain | waiting.server_round, NAME, "took out the confirmation")
    if not _is_yes(said):
        return _stop(call, _NO)
    return (yield from _allow(call, waiting.file, target(call)))


def _ask_the_host(call: Call, prompt: Prompt, reason: str) -> Work[_Verdict]:
    start = call.state.start
    server = [start.name, list(start.command), start.url]
    about = digest([server, _identity(call), prompt.file])
    found = as_object((yield LookUp("approval", about)))
    if found.get("approved"):
        yield Decide(NAME, Allowed(), "the user allowed the call with `recorder approve`")
        return prompt.file
    text = f"This call needs the user's confirmation ({reason}), and the client cannot ask."
    if found:
        waiting = AwaitsApproval(found["ticket"], prompt.text)
        yield Decide(NAME, waiting, "waits for `recorder approve`")
        text += f" It was not run. The user can allow it once by running `{found['command']}`"
        text += " in a terminal; then make the same call again."
    return refuse(call, text, NAME, f"the client cannot ask: {reason}")


def _identity(call: Call) -> str:
    asked = call.event.message
    return digest([asked.tool, asked.arguments]).hex()


def _is_yes(said: Json) -> bool:
    return said.get("action") == "accept" and as_object(said.get("content")).get("approve") is True


def _unchanged(call: Call, shown: str, now: str) -> _Verdict:
    return shown if shown == now else _stop(call, "the file changed while the confirmation waited")


def _allow(call: Call, shown: str, reading: Work[tuple[str | None, str]]) -> Work[_Verdict]:
    verdict = _unchanged(call, shown, (yield from reading)[1])
    if verdict is shown:
        yield Decide(NAME, Allowed(), "the user allowed the call")
    return verdict


def _stop(call: Call, cause: str) -> Message:
    return refuse(call, f"The call was not run: {cause}.", NAME, cause)


def _reads_live(call: Call, event: Event) -> bool:
    """It reads the arguments that the policy names, the file and text of a write, and a retry."""
    if not in_request(call, event):
        return not in_answer(call, event)
    logged = event.message.logged
    named = [values_of(logged.arguments, rule.argument) for rule in call.policy.confirm.rules]
    is_write = turns.is_edit_or_write(call.state, event.tool)
    return is_write or holds_placeholder(named) or not ROUND.isdisjoint(logged.params)


RULE = Rule(
    name=NAME,
    is_on=lambda policy: policy.asks,
    steps={CALL_TOOL: _guard},
    memory=OpenRounds,
    reads_live=_reads_live,
)
