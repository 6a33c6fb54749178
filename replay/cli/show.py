"""`replay`: reproduce the runs of a log, and show them."""

import contextlib
import itertools
import sys
from typing import Annotated

import typer
from msgspec.structs import replace

from recorder.cli.options import policy_options, with_options
from recorder.errors import UserError
from recorder.log.choice import EVERY, Choice, RecordedRun, runs_of
from recorder.log.reader import Log, Recorded
from recorder.overlay import Overlay
from recorder.places import log_path
from recorder.progress import working
from recorder.terminal import shell_line, show, warn
from replay.check.starts import OtherStarts
from replay.cli.options import AsJson, LogOrDefault, choice_options, no_sessions
from replay.show import call, text
from replay.show.follow import Follower
from replay.show.overview import Overview
from replay.show.review import Review, call_fields, encode, loop_fields
from replay.summaries import FEW_SESSIONS

_LONG_RUN = 20_000  # events: about half a second


@with_options(choice=choice_options, overlay=policy_options)
def command(
    path: LogOrDefault = None,
    *,
    choice: Choice,
    every: Annotated[
        bool, typer.Option("--all", help="Print every timeline, and no overview.")
    ] = False,
    only_loops: Annotated[bool, typer.Option("--loops", help="Show only the loops.")] = False,
    number: Annotated[
        int | None, typer.Option("--call", metavar="N", help="Print this call of a run whole.")
    ] = None,
    as_json: AsJson = False,
    live: Annotated[bool, typer.Option("--follow", help="Watch the log from now on.")] = False,
    fail_on_loop: Annotated[
        bool, typer.Option("--fail-on-loop", help="Exit with status 1 if there is a loop.")
    ] = False,
    overlay: Overlay,
) -> None:
    """Reproduce a log's runs with no model and no server.

    The recorded inputs run through the proxy's core again, and each decision is checked against
    the log. The exit status is 1 if one differs or the log has a gap. With a policy option, this
    shows what would have happened under that policy. More than five sessions open as an overview.

    Example:

        replay --last
        replay session.db --deterministic 'get_doc*'
    """
    is_what_if = overlay != Overlay()
    if number is not None and (live or only_loops or fail_on_loop or is_what_if):
        raise UserError(
            "--call prints one call as it was recorded. Give it only a choice or --json."
        )
    if live and is_what_if:
        raise UserError("--follow shows what happens, so it takes no policy options.")
    if live:
        with_past = every or replace(choice, name=None) != EVERY
        _follow(Follower(log_path(path), choice, with_past), only_loops, as_json, fail_on_loop)
    with Log(log_path(path)) as log:
        sessions = log.sessions(choice)
        if number is not None:
            if not sessions:
                raise UserError(no_sessions(choice))
            return _print_call(log, runs_of(sessions), number, as_json)
        findings = _Findings(log, overlay)
        findings.is_broken = bool(log.unreadable) and choice == EVERY
        is_many = len(sessions) > FEW_SESSIONS and not (choice.run or choice.last or is_what_if)
        if as_json:
            _print_json(findings, sessions)
        elif not sessions:
            show([no_sessions(choice)])
        elif is_many and not (every or only_loops):
            overview = Overview(log, runs_of(sessions), choice.name)
            findings.is_broken |= bool(overview.broken)
            findings.has_loop = bool(overview.looping)
            program = shell_line("replay", str(path)) if path else "replay"
            show([*overview.lines(program), text.METHOD])
        else:
            runs = runs_of(sessions)
            if is_many and only_loops:
                runs = Overview(log, runs, choice.name).worth_opening
            _print_timelines(findings, runs, only_loops)
    raise typer.Exit(findings.is_broken or (fail_on_loop and findings.has_loop))


class _Findings:
    """Reviews sessions and runs, and keeps what the exit status depends on."""

    def __init__(self, log: Log, overlay: Overlay) -> None:
        self._log, self._what_ifs = log, OtherStarts(log, overlay)
        self.is_broken = self.has_loop = False

    def review(self, run: RecordedRun) -> Review:
        events = sum(self._log.last(each.start.id).seq for each in run.sessions)
        with working("Replaying") if events > _LONG_RUN else contextlib.nullcontext():
            review = Review(self._log, run.sessions, self._what_ifs.of(run))
        self.is_broken |= not review.reproduces
        self.has_loop |= bool(review.loops)
        return review


def _print_timelines(findings: _Findings, runs: list[RecordedRun], only_loops: bool) -> None:
    for review in map(findings.review, runs):
        if review.loops or not (only_loops and review.reproduces):
            show(itertools.chain(review.lines(only_loops), [""]))
    show(["No loops." if only_loops and not findings.has_loop else text.METHOD])


def _print_json(findings: _Findings, sessions: list[Recorded]) -> None:
    """A run is kept in memory only until the last of its sessions has been printed."""
    out, runs = sys.stdout.buffer, {run.id: run for run in runs_of(sessions)}
    places = {each.start.id: n for run in runs.values() for n, each in enumerate(run.sessions)}
    unfinished: dict[str, Review] = {}
    documents = []
    out.write(b'{"sessions":[')
    for session in sessions:
        run, place = runs[session.start.run_id], places[session.start.id]
        if place == 0:
            unfinished[run.id] = findings.review(run)
            documents.append(b"\n" + unfinished[run.id].json())
        out.write(b"\n" if session is sessions[0] else b",\n")
        out.writelines(unfinished[run.id].session_json(place))
        if session is run.sessions[-1]:
            del unfinished[run.id]
    out.write(b'],"runs":[%b]}\n' % b",".join(documents))


def _print_call(log: Log, runs: list[RecordedRun], number: int, as_json: bool) -> None:
    with log.explained():
        found = call.numbered(log, runs, number)
        show([encode(call.fields(*found)).decode()] if as_json else call.lines(number, *found))


def _follow(follower: Follower, only_loops: bool, as_json: bool, fail_on_loop: bool) -> None:
    """Runs until it is interrupted, or until the first loop with `fail_on_loop`."""
    warn("Watching the log. Ctrl-C stops.", "replay")
    last = None
    for log, run, row, loop in follower.updates():
        if not loop and (only_loops or (text.is_left_out(run, row) and not as_json)):
            continue
        lines = list(text.loop_lines(run, loop)) if loop else text.row_lines(run, row)
        if as_json:
            session = run.start_of(row).id
            if loop:
                fields = {"loop": loop_fields(run, loop)}
            else:
                fields = {"request": call_fields(log, session, row)}
            lines = [encode({"session": session, "run": run.id, **fields}).decode()]
        elif last != (last := (run.id, run.servers)):
            lines = ["", *text.heading(run), *lines]
        show(lines)
        if fail_on_loop and loop:
            raise typer.Exit(1)
