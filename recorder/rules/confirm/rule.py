"""Ask the user before a risky call. Only an explicit yes runs it: once, and as it was shown.

There are three ways to ask. A client with a handshake gets an elicitation while the call waits.
A client of 2026-07-28 gets an `input_required` answer, and tries the call again with the reply.
With any other the call is refused, until the user has run `recorder approve`.

That command is offered whenever no yes comes, since an app with no user at hand dismisses the
question unseen. A call that got a no is not put to the user again for a while.
"""

from msgspec import Struct

from recorder.core.events import Decision, Event
from recorder.core.flows import Ask, Call, Decide, Flow, Proceed, Work, change_params, refuse, reply
from recorder.core.pairing import Request
from recorder.core.recent import remember
from recorder.core.rule import Rule, in_answer, in_request
from recorder.core.state import Memory, State
from recorder.protocol.keys import CONFIRM_KEY, ROUND, call_key, digest, holds_placeholder
from recorder.protocol.methods import CALL_TOOL, ELICIT
from recorder.protocol.revisions import has_elicitation, needs_input, without
from recorder.protocol.wire import CAPABILITIES_KEY, Json, Message, as_object
from recorder.rules.confirm import approvals, concerns
from recorder.rules.confirm.prompts import Prompt, prompt_for, read_target, target
from recorder.rules.edits import turns
from recorder.rules.shape import values_of

NAME = "confirm"
MAX_OPEN = 1024
QUIET_SECONDS = 600
"""For how long a no stands."""

# Ticked, so that Accept alone is a yes. Codex, with approvals off, accepts a form of no fields.
_APPROVE = {"type": "boolean", "title": "Allow this call", "default": True}
_FORM = {"type": "object", "properties": {"approve": _APPROVE}, "required": ["approve"]}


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


class Declined(Decision, frozen=True, tag="declined"):
    call: str
    cause: str
    until: int


class Confirmations(Memory):
    rounds: dict[str, tuple[int, Opened]] = {}
    """The open ones by id, each with the `seq` of its event."""
    declined: dict[str, Declined] = {}

    def apply(self, state: State, event: Event, request: Request | None) -> None:
        if event.action == "opened":
            opened = Opened.of(event)
            remember(self.rounds, opened.id, (event.seq, opened), MAX_OPEN)
        elif event.action == "used":
            self.rounds.pop(Used.of(event).id, None)
        elif event.action == "declined":
            declined = Declined.of(event)
            remember(self.declined, declined.call, declined, MAX_OPEN)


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
    found = call.state.memory(Confirmations).rounds.get(round_id)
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
    approval = yield from approvals.look_up(call, prompt)
    if approval.get("approved"):
        yield Decide(NAME, Allowed(), "the user allowed the call with `recorder approve`")
        return prompt.file
    declined = call.state.memory(Confirmations).declined.get(_question(call))
    if not _can_elicit(call):
        cause = f"it needs the user's confirmation ({reason}), and the client cannot ask"
    elif declined and call.now < declined.until:
        cause = f"{declined.cause}, and the same call is not put to the user again"
    else:
        return (yield from _elicit(call, prompt, reason, approval))
    return (yield from approvals.offer(call, cause, prompt, approval))


def _elicit(call: Call, prompt: Prompt, reason: str, approval: Json) -> Work[_Verdict]:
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
        cause = "the user did not answer in time"
    elif answer.failed:
        cause = "the client gave an error instead of asking the user"
    elif not _is_yes(answer.result()):
        cause = yield from _take_no(call, answer.result())
    else:
        if had_turn:
            yield from turns.take(call)
        return (yield from _allow(call, prompt.file, read_target(call)))
    return (yield from approvals.offer(call, cause, prompt, approval))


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
    while token in call.state.memory(Confirmations).rounds:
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
    plain = without(params, *ROUND)
    change_params(call, plain | waiting.server_round, NAME, "took out the confirmation")
    if _is_yes(said):
        return (yield from _allow(call, waiting.file, target(call)))
    cause = yield from _take_no(call, said)
    prompt = yield from prompt_for(call, (yield from concerns.of_call(call)))
    approval = yield from approvals.look_up(call, prompt)
    return (yield from approvals.offer(call, cause, prompt, approval))


def _take_no(call: Call, said: Json) -> Work[str]:
    """Remember a reply that is not a yes. Returns what the model is told of it."""
    cause = "the user or the app did not allow it"
    if said.get("action") == "cancel":
        cause = "the confirmation was dismissed, or the app had no user to ask"
    yield Decide(NAME, Declined(_question(call), cause, call.now + QUIET_SECONDS * 10**6), None)
    return cause


def _question(call: Call) -> str:
    """Equal for calls to which the user's no applies alike. It is logged, so it has no secret."""
    key = call_key(call.event.tool or "", call.event.message.logged.arguments)
    return digest([key.loose.hex(), call.event.conversation_id]).hex()


def _identity(call: Call) -> str:
    asked = call.event.message
    return digest([asked.tool, asked.arguments]).hex()


def _is_yes(said: Json) -> bool:
    """A client may leave out a field that the user has left at its default."""
    is_ticked = as_object(said.get("content")).get("approve", True) is True
    return said.get("action") == "accept" and is_ticked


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
    is_on=lambda policy: policy.guards,  # any guard that fits no tool asks
    steps={CALL_TOOL: _guard},
    memory=Confirmations,
    reads_live=_reads_live,
)
