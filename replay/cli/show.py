"""`replay`: reproduce the sessions of a log, and show them."""

import contextlib
import itertools
import sys
from pathlib import Path
from typing import Annotated

import typer
from msgspec.structs import replace

from recorder import rules
from recorder.cli.options import policy_options, with_options
from recorder.core.events import Start
from recorder.errors import UserError
from recorder.log.choice import Choice
from recorder.log.learning import RecentCalls
from recorder.log.reader import Log, Recorded
from recorder.overlay import Overlay
from recorder.places import log_path
from recorder.progress import working
from recorder.terminal import show
from recorder.tokens import METHOD
from replay.cli.options import AsJson, LogOrDefault, choice_options
from replay.show import follow, text
from replay.show.loops import Loop
from replay.show.review import Review, call_fields, encode

_LONG_SESSION = 20_000  # events: about half a second


@with_options(choice=choice_options, overlay=policy_options)
def command(
    path: LogOrDefault = None,
    *,
    choice: Choice,
    as_json: AsJson = False,
    live: Annotated[bool, typer.Option("--follow", help="Watch the log as it grows.")] = False,
    fail_on_loop: Annotated[
        bool, typer.Option("--fail-on-loop", help="Exit with status 1 if there is a loop.")
    ] = False,
    overlay: Overlay,
) -> None:
    """Reproduce a log's sessions with no model and no server.

    The recorded inputs run through the proxy's core again, and each decision is checked against
    the log. The exit status is 1 if one differs or the log has a gap. With a policy option, this
    shows what would have happened under that policy.

    Example:

        replay session.db --deterministic 'get_doc*'
    """
    path = log_path(path)
    if live and overlay != Overlay():
        raise UserError("--follow shows what happens, so it takes no policy options.")
    if live:
        _follow(path, choice, as_json, fail_on_loop)
    out = sys.stdout.buffer
    with Log(path) as log:
        sessions = log.sessions(choice)
        failed = bool(log.unreadable) and choice == Choice()
        what_ifs = _what_ifs(log, sessions, overlay)
        if as_json:
            out.write(b'{"sessions":[')
        for number, recorded in enumerate(sessions):
            is_long = log.last(recorded.start.id).seq > _LONG_SESSION
            with working("Replaying") if is_long else contextlib.nullcontext():
                review = Review(log, recorded, what_ifs[number])
            failed |= not review.reproduces or (fail_on_loop and bool(review.loops))
            if as_json:
                out.write(b",\n" if number else b"\n")
                out.writelines(review.json())
            else:
                show(itertools.chain(review.lines(), [""]))
    if as_json:
        out.write(b"]}\n")
    else:
        show([METHOD if sessions else "The log has no sessions."])
    raise typer.Exit(failed)


def _what_ifs(log: Log, sessions: list[Recorded], overlay: Overlay) -> list[Start | None]:
    """How each session would have started under the policy options, if any were given."""
    if overlay == Overlay():
        return [None] * len(sessions)
    overlay.over()  # a bad policy file is reported even if the log is empty
    recent = RecentCalls(log.connection)
    starts: list[Start | None] = []
    for each in sessions:
        start = rules.under(each.start, overlay.over(each.start.policy))
        if start.policy.repeats.learn and not each.start.policy.repeats.learn:
            with log.explained():
                start = replace(start, learned=recent.learned(start.name, before=each.at))
        starts.append(start)
    return starts


def _follow(path: Path, choice: Choice, as_json: bool, fail_on_loop: bool) -> None:
    """Runs until it is interrupted, or until the first loop with `fail_on_loop`."""
    last = None
    for log, timeline, update in follow.updates(path, choice.session, choice.name):
        id_ = timeline.start.id
        if timeline is not last and not as_json:
            show(["", *text.heading(timeline)])
        last = timeline
        if isinstance(update, Loop):
            show(_json_line(id_, loop=update) if as_json else text.loop_lines(timeline, update))
            if fail_on_loop:
                raise typer.Exit(1)
        elif as_json:
            show(_json_line(id_, request=call_fields(log, id_, update)))
        else:
            show(text.row_lines(timeline, update))


def _json_line(session_id: str, **fields: object) -> list[str]:
    return [encode({"session": session_id, **fields}).decode()]
