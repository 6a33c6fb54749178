"""One live run of a recording: its sessions in turn, each on a connection of its own.

Requests go one at a time, in the order in which the server first got them.
"""

import time
from collections.abc import Iterator, Sequence
from functools import cache, partial

from recorder.policy import matches
from recorder.progress import tracked
from recorder.protocol import wire
from recorder.protocol.revisions import TASK_WRITES, may_write
from recorder.protocol.wire import Json, as_object
from recorder.terminal import printable
from recorder.transports.connect import Upstream
from replay.compare.checks import Check, Report, changes
from replay.compare.secrets import MissingSecret
from replay.compare.steps import Normalised, Step
from replay.normalise import Follower
from replay.normalise.times import Window
from replay.verify import safety
from replay.verify.client import Client, NoAnswer, ServerGone
from replay.verify.connection import Connection, Skip
from replay.verify.ids import LiveIds
from replay.verify.recording import Recording
from replay.verify.writes import SkippedWrites


def run(recording: Recording, upstream: Upstream, allow: Sequence[str], timeout: float) -> Report:
    live = _Run(recording, allow)
    checks = list(tracked(live.checks(upstream, timeout), "Verifying", len(recording.steps)))
    return recording.report(checks, live.follower.count)


class _Run:
    """What lasts from one session to the next, as a server's files and ids do."""

    def __init__(self, recording: Recording, allow: Sequence[str]) -> None:
        self.follower = Follower(recording.normaliser)
        self._recording, self._allow = recording, allow
        self._writes = SkippedWrites(recording)
        self._ids = LiveIds(recording, self.follower)
        self._may_write = cache(partial(may_write, listed=recording.tools))
        self._began = time.time()

    def checks(self, upstream: Upstream, timeout: float) -> Iterator[Check]:
        recording = self._recording
        for transcript, steps in zip(recording.transcripts, recording.sessions, strict=True):
            if steps:
                with Client(upstream, recording.secrets, timeout) as client:
                    connection = Connection(client, transcript, self._sendable)
                    yield from (self._check(connection, recorded) for recorded in steps)

    def _check(self, connection: Connection, recorded: Normalised) -> Check:
        step = recorded.step
        try:
            check = self._ask(connection, recorded)
        except NoAnswer as error:
            if isinstance(error, ServerGone) or not connection.is_open:
                connection.ended_at = step.name
            check = self._recording.check(recorded, "failed", str(error))
        except Skip as skip:
            self._ids.skipped.add(step.name)
            if self._wrote(recorded):
                self._writes.skip(recorded)
            return self._recording.check(recorded, "skipped", str(skip))
        if self._wrote(recorded):
            self._writes.run()
        return check

    def _wrote(self, recorded: Normalised) -> bool:
        """Whether a step may have changed the state of the server that was recorded."""
        step = recorded.step
        if step.refused or step.failed:
            return False
        if step.method == "tools/call":
            return self._may_write(step.subject)
        return step.method in TASK_WRITES or not safety.is_harmless(recorded)

    def _ask(self, connection: Connection, recorded: Normalised) -> Check:
        step = recorded.step
        if step.lack:
            raise Skip(step.lack)
        if connection.ended_at:
            raise Skip(f"the session ended at {connection.ended_at}")
        connection.prepare(step)
        if not matches(step.subject, self._allow):
            if self._is_gone(connection, step):
                raise NoAnswer("the server no longer lists this tool")
            self._require_safe(connection, recorded)
        if not safety.is_marked_safe(connection.tools.get(step.subject)):
            self._ids.require_unchanged(step.params)
        answer, asks = connection.exchange(step, self._sendable(step.params))
        return self._compare(recorded, step.outcome(answer, asks))

    def _is_gone(self, connection: Connection, step: Step) -> bool:
        was_listed = step.method == "tools/call" and step.subject in self._recording.tools
        return was_listed and step.subject not in connection.tools

    def _require_safe(self, connection: Connection, recorded: Normalised) -> None:
        step = recorded.step
        listed = self._recording.tools.get(step.subject)
        hint = f"--allow {printable(step.subject)} runs it"
        if step.method != "tools/call":
            if not safety.is_harmless(recorded):
                raise Skip(f"it may write; {hint}")
        elif not safety.is_marked_safe(connection.tools.get(step.subject)):
            raise Skip(f"the server does not mark it read-only or deterministic; {hint}")
        elif listed and not safety.is_marked_safe(listed):
            raise Skip(f"the server did not mark it read-only when it was recorded; {hint}")

    def _sendable(self, value: Json) -> Json:
        """Recorded JSON, with this run's ids and with secrets in place of placeholders."""
        try:
            return as_object(self._recording.secrets.reveal(self._ids.rebound(value)))
        except MissingSecret as missing:
            raise Skip(f"it holds a secret that is not at hand; set {missing} to it") from None

    def _compare(self, recorded: Normalised, live: Json) -> Check:
        step, expected = recorded.step, recorded.outcome or {}
        self.follower.window = Window(self._began, time.time())
        is_plainly_same = not recorded.count and wire.canonical(live) == wire.canonical(
            step.outcome(step.answer or {}, step.asks)
        )
        outcome, found = expected, []
        if not is_plainly_same:
            outcome = self.follower.answer_like(expected, live, step.mints)
            found = changes(expected, outcome, self._recording.ignored)
        if not found:
            self._writes.saw(recorded)
            return self._recording.check(recorded, "same", outcome=expected)
        differences = [change.difference for change in found]
        self._ids.differ(step, differences)
        status, reason = self._writes.judge(recorded, outcome, differences)
        if status == "skipped":
            return self._recording.check(recorded, status, reason)
        return self._recording.check(recorded, status, reason, outcome, found)
