"""Run the passes of every arm, and record each as a run of its own.

The arms take turns, so an endpoint that drifts affects all alike. The recording is only read:
the passes go into another log, or the mock would later take its own answers for the server's.
"""

import contextlib
import os
import sqlite3
from collections.abc import Collection, Generator
from itertools import product
from pathlib import Path

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from recorder.errors import UserError
from recorder.log import store
from recorder.log.key import key
from recorder.log.learning import RecentCalls
from recorder.log.reader import Log
from recorder.log.writer import Writer
from recorder.overlay import Overlay
from recorder.policy import matches
from recorder.progress import working
from recorder.protocol.wire import Json
from recorder.session import Session, Setup, random_id
from recorder.terminal import warn
from replay.mock import Misses, Mock, MockConnection
from replay.model.arms import Arms, policy_of
from replay.model.context import Context
from replay.model.endpoint import Completion, Endpoint
from replay.model.passes import Conversation, Pass, Task
from replay.model.toolbox import MockTransport, Toolbox

FAILURES_IN_A_ROW = 3


class PassPlan(Struct, frozen=True):
    """What is the same in every arm."""

    endpoint: Endpoint
    task: Task
    label: str
    passes: int
    seed: int | None = None

    def name(self, arm: str) -> str:
        """The server's name in the sessions of an arm."""
        return f"{self.label}/{arm}"


class Experiment:
    def __init__(
        self,
        log: Log,
        context: Context,
        arms: Arms,
        overlay: Overlay,
        ignore: Collection[str] = (),
    ) -> None:
        """`overlay` holds the policy options that all arms share. The log must stay open."""
        self.arms, self._history = arms, context.history
        self._misses = Misses(quiet=True)
        self._mocks = {
            server: Mock(log, sessions, overlay, ignore, self._misses)
            for server, sessions in context.servers.items()
        }
        self._setups: dict[str, dict[str, Setup]] = {arm: {} for arm in arms}
        for server, mock in self._mocks.items():
            start = mock.setup
            hide = start.policy.tools.hide + context.hidden.get(server, ())
            shared = replace(start.policy, tools=replace(start.policy.tools, hide=hide))
            for arm, options in arms.items():
                policy, learned = policy_of(options, shared), start.learned
                if policy.repeats.learn and not start.policy.repeats.learn:
                    with log.explained():
                        learned = RecentCalls(log.connection).learned(server)
                self._setups[arm][server] = Setup(server, policy, learned=learned)

    def check(self, task: Task) -> None:
        """Find out, before the model is paid for, whether there is anything to measure."""
        tools: set[str] = set()
        can_act = False
        for setups in self._setups.values():
            sessions = {server: Session(setup) for server, setup in setups.items()}
            if not self._toolbox(sessions, {}).functions():
                raise UserError("The recording offers no tools, so a model has nothing to call.")
            for state in (session.state for session in sessions.values()):
                tools.update(state.catalog.tools)
                repeats = state.start.policy.repeats
                has_marks = any(map(state.is_claimed, state.catalog.tools.values()))
                can_act |= repeats.warns or (repeats.notes and has_marks)
        named = [("--finish-on", glob) for glob in task.finish_on]
        named += [("--expect-call", call.tool) for call in task.expect_calls]
        for option, glob in named:
            if not any(matches(tool, [glob]) for tool in tools):
                raise UserError(f"{option} {glob} matches no tool of the recording.")
        if not can_act and any(options.notes for options in self.arms.values()):
            advice = "Name some with --deterministic, or try --learn or --warn-loops."
            warn(f"No tool is deterministic, so there will be no notes. {advice}", "replay")

    def run(self, plan: PassPlan, log: Path) -> Generator[Pass, None, None]:
        """Each pass as it ends. It stops early if the endpoint has gone for good."""
        failures = 0
        with contextlib.closing(Writer(log)) as writer:
            for index, (number, arm) in enumerate(product(range(1, plan.passes + 1), self.arms)):
                done = self._pass(plan, writer, arm, number)
                failures = failures + 1 if done.ending == "failed" else 0
                if failures and not done.rounds and not index:
                    raise UserError(f"No reply from {plan.endpoint.shown}: {done.cause}.")
                yield done
                if failures == FAILURES_IN_A_ROW:
                    return

    def _pass(self, plan: PassPlan, writer: Writer, arm: str, number: int) -> Pass:
        """A pass is a run, with one session for each server."""
        seeded = {} if plan.seed is None else {"seed": plan.seed + number - 1}
        about = msgspec.to_builtins(plan.task) | plan.endpoint.fields | seeded
        recorded = {
            "name": plan.name(arm),
            "sink": writer.append,
            "key": key(),
            "secrets": {**os.environ, "API_KEY": plan.endpoint.key or ""},
            "journal": writer.owner,
            "run": random_id(),
        }

        def ask(request: Json) -> Completion:
            with working(f"Pass {number} of {plan.passes}, {arm}: round {result.rounds + 1}"):
                return plan.endpoint.ask(request | seeded)

        with contextlib.ExitStack() as stack:
            sessions = {}
            for server, setup in self._setups[arm].items():
                sessions[server] = Session(replace(setup, **recorded), "model")
                stack.callback(sessions[server].close)
            result = Pass(next(iter(sessions.values())).id, arm, number)
            Conversation(plan.task, self._toolbox(sessions, about), result, self._history).run(ask)
        return result

    def _toolbox(self, sessions: dict[str, Session], about: Json) -> Toolbox:
        transports = {
            server: MockTransport(MockConnection(session, self._mocks[server].server()))
            for server, session in sessions.items()
        }
        return Toolbox(transports, self._misses, about)


def log_of_passes(recording: Path, chosen: Path | None) -> Path:
    """Where the passes go. A place that cannot take them is refused now."""
    log = chosen or recording.with_name(f"{recording.stem}.passes.db")
    if log.exists() and log.samefile(recording):
        raise UserError("--db must be another file than the recording, which passes would alter.")
    try:
        with contextlib.closing(store.connect(log, create=True)) as db, store.transaction(db):
            return log
    except (OSError, sqlite3.Error) as error:
        cause = getattr(error, "strerror", error)
        raise UserError(f"Cannot write to {log}: {cause}. Choose another with --db.") from error
