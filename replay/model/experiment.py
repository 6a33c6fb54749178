"""Run the passes of both arms, and record each as a session of its own.

The arms take turns, so an endpoint that drifts affects both alike. The recording is only read:
the passes go into another log, or the mock would later take its own answers for the server's.
"""

import contextlib
import os
import sqlite3
from collections.abc import Generator
from pathlib import Path

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from recorder.errors import UserError
from recorder.log import store
from recorder.log.key import key
from recorder.log.writer import Writer
from recorder.policy import Policy, matches
from recorder.progress import working
from recorder.protocol.wire import Json
from recorder.session import Session, Setup
from recorder.terminal import warn
from replay.mock import Mock, MockConnection
from replay.model.endpoint import Completion, Endpoint
from replay.model.passes import Conversation, Pass, Task
from replay.model.toolbox import Toolbox

WITH_NOTES, WITHOUT_NOTES = "notes", "no-notes"
FAILURES_IN_A_ROW = 3


class Experiment(Struct, frozen=True):
    mock: Mock
    endpoint: Endpoint
    task: Task
    label: str
    passes: int
    notes: bool | None = None
    """Which arm to run, if only one."""
    seed: int | None = None

    @property
    def arms(self) -> list[str]:
        both = {WITHOUT_NOTES: False, WITH_NOTES: True}
        return [arm for arm, notes in both.items() if self.notes in (None, notes)]

    def name(self, arm: str) -> str:
        """The server's name in the sessions of an arm."""
        return f"{self.label}/{arm}"

    def check(self) -> None:
        """Find out, before the model is paid for, whether there is anything to measure."""
        connection = self.mock.connect()
        if not Toolbox(connection, self.mock.misses, {}).functions():
            raise UserError("The recording offers no tools, so a model has nothing to call.")
        state = connection.session.state
        for glob in self.task.finish_on:
            if not any(matches(tool, [glob]) for tool in state.catalog.tools):
                raise UserError(f"--finish-on {glob} matches no tool of the recording.")
        can_note = any(map(state.is_claimed, state.catalog.tools.values()))
        if WITH_NOTES in self.arms and not (can_note or state.start.policy.repeats.warn_loops):
            advice = "Name some with --deterministic, or try --learn or --warn-loops."
            warn(f"No tool is deterministic, so there will be no notes. {advice}", "replay")

    def run(self, log: Path) -> Generator[Pass, None, None]:
        """Each pass as it ends. It stops early if the endpoint has gone for good."""
        start, failures = self.mock.connect().session.state.start, 0
        with contextlib.closing(Writer(log)) as writer:
            setup = Setup(
                self.label,
                start.policy,
                writer.append,
                key(),
                {**os.environ, "API_KEY": self.endpoint.key or ""},
                learned=start.learned,
                journal=writer.owner,
            )
            for number in range(1, self.passes + 1):
                for arm in self.arms:
                    policy = _policy_of(arm, start.policy)
                    session = Session(replace(setup, name=self.name(arm), policy=policy), "model")
                    with contextlib.closing(session):
                        done = self._pass(session, Pass(session.id, arm, number))
                    failures = failures + 1 if done.ending == "failed" else 0
                    if failures and not done.rounds and (number, arm) == (1, self.arms[0]):
                        raise UserError(f"No reply from {self.endpoint.shown}: {done.cause}.")
                    yield done
                    if failures == FAILURES_IN_A_ROW:
                        return

    def _pass(self, session: Session, result: Pass) -> Pass:
        seeded = {} if self.seed is None else {"seed": self.seed + result.number - 1}
        about = msgspec.to_builtins(self.task) | self.endpoint.fields | seeded

        def ask(request: Json) -> Completion:
            place = (
                f"Pass {result.number} of {self.passes}, {result.arm}: round {result.rounds + 1}"
            )
            with working(place):
                return self.endpoint.ask(request | seeded)

        toolbox = Toolbox(MockConnection(session, self.mock.server()), self.mock.misses, about)
        Conversation(self.task, toolbox, result).run(ask)
        return result


def _policy_of(arm: str, policy: Policy) -> Policy:
    """The arm without notes has no loop warnings either. Every other rule applies to both."""
    notes = arm == WITH_NOTES
    repeats = replace(policy.repeats, notes=notes, warn_loops=notes and policy.repeats.warn_loops)
    return replace(policy, repeats=repeats)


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
