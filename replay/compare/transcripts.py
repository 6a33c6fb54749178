"""A log's recorded calls as the steps that can be checked.

Left out are pings, subscription streams, a `server/discover` probe that the server refused, the
polls of a task that was still working, and the proxy's renewal of a session that the server forgot.
The pages of a tool listing are one step.
"""

import re
from bisect import bisect
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from recorder import __version__
from recorder.core.events import Event, Side, Start
from recorder.core.own_messages import RENEWAL
from recorder.errors import UserError
from recorder.log.call_pairing import CallPairing
from recorder.log.calls import RecordedCall, ServerMessage
from recorder.log.choice import Choice
from recorder.log.reader import Log
from recorder.protocol import wire
from recorder.protocol.revisions import INCIDENTAL
from recorder.protocol.wire import Json, as_object
from replay.calls import without_collecting
from replay.client import ServerRequest
from replay.compare.secrets import Secrets
from replay.compare.steps import Step, Transcript, comparable, is_working, next_cursor, with_page
from replay.normalise.places import places_of
from replay.normalise.times import Window

_Hide = Callable[[bytes], bytes]


def read_transcripts(log: Path, choice: Choice, side: Side, secrets: Secrets) -> list[Transcript]:
    """Each chosen session as that side saw it. The server's side must be one server's."""
    with Log(log) as opened, without_collecting():
        choose = opened.sessions_of_one_server if side == "server" else opened.sessions
        chosen = choose(choice)
        if choice.run or choice.last:  # a client starts its servers at once, in no fixed order
            chosen.sort(key=lambda each: each.start.name)
        found = [
            _transcript(each.start, opened.events(each.start.id), side, secrets) for each in chosen
        ]
    name_steps(step for transcript in found for step in transcript.steps)
    return found


def name_steps(steps: Iterable[Step]) -> None:
    seen: Counter[str] = Counter()
    for step in steps:
        slug = re.sub(r"[^A-Za-z0-9_-]", "_", step.subject)[:80]
        seen[slug.lower()] += 1  # some file systems ignore case
        step.name = f"{slug}-{seen[slug.lower()]}"


def _transcript(
    opening: Start, events: Iterable[Event], side: Side, secrets: Secrets
) -> Transcript:
    is_redacted = opening.key_mark and opening.version == __version__
    hide = secrets.hide_known if is_redacted else secrets.hide
    pairing = CallPairing(everything=True)
    calls: list[RecordedCall] = []
    start, end, has_gap = 0, 0, False
    noise = []
    for event in events:
        if event.kind == "noise" and event.source == "server" and event.body.strip():
            noise.append(event.body.decode(errors="replace"))
        start, end = start or event.at, event.at
        has_gap |= event.kind == "gap"
        calls += pairing.add(event)
    calls += pairing.finish()
    roots: dict[int, Json] = {}
    if side == "server":
        roots = _roots(calls, hide)
        steps = _as_server(calls, roots, hide)
    else:
        calls.sort(key=lambda call: call.request.seq)
        asked = (call for call in calls if call.request.source == "client" and _is_request(call))
        steps = (_step(call.request, call.answer, hide) for call in asked)
    window, first_roots = Window(start / 1e6, end / 1e6), next(iter(roots.values()), None)
    return Transcript(
        *(_folded(steps), window, first_roots, has_gap, pairing.revoked),
        places=places_of(opening),
        command=opening.command,
        key_mark=opening.key_mark,
        noise=noise,
    )


def _as_server(calls: list[RecordedCall], roots: dict[int, Json], hide: _Hide) -> Iterator[Step]:
    """The requests that the server got, and those that the proxy refused."""
    replied_at = list(roots)
    for call in sorted(filter(_is_request, calls), key=lambda call: call.last_request.seq):
        refused = call.server_request is None
        if call.request.rule == RENEWAL or (refused and call.outcome != "refused"):
            continue
        request = call.last_request
        step = _step(request, call.server_answer, hide)
        step.refused = refused
        if earlier := bisect(replied_at, request.seq):
            step.roots = roots[replied_at[earlier - 1]]
        for message in sorted([*call.during, *call.maybe_during], key=lambda each: each.event.seq):
            event = message.event
            if step.is_call and event.message.kind == "request" and event.method not in INCIDENTAL:
                step.server_requests.append(_server_request(message, hide))
                step.overlapped |= message.is_guessed
        yield step


def _roots(calls: list[RecordedCall], hide: _Hide) -> dict[int, Json]:
    """The client's replies to `roots/list`, by rising `seq`."""
    replies = {
        message.reply.seq: _server_request(message, hide).reply or {}
        for call in calls
        for message in (*call.during, *call.after)
        if message.reply and message.event.method == "roots/list"
    }
    return dict(sorted(replies.items()))


def _is_request(call: RecordedCall) -> bool:
    return call.request.message.kind == "request"


def _step(request: Event, answer: Event | None, hide: _Hide) -> Step:
    asked = _document(request, hide)
    step = Step(str(asked.get("method")), as_object(asked.get("params")))
    step.span = range(request.seq, (answer or request).seq)
    if answer:
        step.answer = comparable(step.method, _document(answer, hide))
        step.window = Window(request.at / 1e6, answer.at / 1e6)
    return step


def _server_request(message: ServerMessage, hide: _Hide) -> ServerRequest:
    asked = _document(message.event, hide)
    request = ServerRequest(asked["method"], as_object(asked.get("params")))
    if message.reply:
        reply = _document(message.reply, hide)
        request.reply = {key: reply[key] for key in ("result", "error") if key in reply}
    return request


def _document(event: Event, hide: _Hide) -> Json:
    try:
        return as_object(wire.load(hide(event.body)))
    except ValueError as error:
        raise UserError(f"Event {event.seq} cannot be compared: it holds {error}.") from error


def _folded(steps: Iterable[Step]) -> list[Step]:
    """The steps that can be checked, with the pages of each listing joined."""
    kept: list[Step] = []
    listing: Step | None = None
    for step in steps:
        answer, cursor = step.answer or {}, step.params.get("cursor")
        if step.method == "tools/list":
            if listing and cursor is not None and cursor == next_cursor(listing.answer):
                if answer:
                    listing.answer = with_page(listing.answer or {}, answer)
                    listing.pages += 1
                continue
            listing = step
        if not (
            step.method in ("ping", "subscriptions/listen")
            or (step.method == "server/discover" and "result" not in answer)
            or (step.method == "tasks/get" and is_working(answer))
        ):
            kept.append(step)
    return kept
