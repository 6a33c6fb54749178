"""One live run of a recording: its sessions in turn, each on a connection of its own.

Requests go one at a time, in the order in which the server first got them.
"""

import time
from collections.abc import Iterator, Sequence

from recorder import wire
from recorder.progress import tracked
from recorder.terminal import printable
from recorder.transports.connect import Upstream
from recorder.wire import Json, as_object
from replay.compare.checks import Check, Report, changes
from replay.compare.secrets import MissingSecret
from replay.compare.steps import Normalised, Step
from replay.normalise import Follower
from replay.normalise.following import Unbound
from replay.normalise.leaves import leaves
from replay.normalise.times import Window
from replay.verify import safety
from replay.verify.client import Client, NoAnswer, ServerGone
from replay.verify.connection import Connection, Skip
from replay.verify.recording import Recording


def run(recording: Recording, upstream: Upstream, allow: Sequence[str], timeout: float) -> Report:
    live = _Run(recording, allow)
    checks = list(tracked(live.checks(upstream, timeout), "Verifying", len(recording.steps)))
    return recording.report(checks, live.follower.count)


class _Run:
    """What lasts from one session to the next, as a server's files and ids do."""

    def __init__(self, recording: Recording, allow: Sequence[str]) -> None:
        self.follower = Follower(recording.normaliser)
        self._recording, self._allow = recording, allow
        self._writes = safety.SkippedWrites()
        self._changed_ids: dict[str, str] = {}
        self._skipped: set[str] = set()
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
            return self._ask(connection, recorded)
        except NoAnswer as error:
            if isinstance(error, ServerGone) or not connection.is_open:
                connection.ended_at = step.name
            return self._recording.check(recorded, "failed", str(error))
        except Skip as skip:
            self._skipped.add(step.name)
            if not (step.refused or self._only_reads(recorded)):
                self._writes.add(recorded)
            return self._recording.check(recorded, "skipped", str(skip))

    def _only_reads(self, recorded: Normalised) -> bool:
        if recorded.step.method == "tools/call":
            return safety.is_marked_safe(self._recording.tools.get(recorded.step.subject))
        return safety.is_harmless(recorded)

    def _ask(self, connection: Connection, recorded: Normalised) -> Check:
        step = recorded.step
        if step.lack:
            raise Skip(step.lack)
        if connection.ended_at:
            raise Skip(f"the session ended at {connection.ended_at}")
        connection.prepare(step)
        if not safety.is_allowed(step, self._allow):
            if self._is_gone(connection, step):
                raise NoAnswer("the server no longer lists this tool")
            self._require_safe(connection, recorded)
        for number in safety.numeric_ids(leaves(step.params) if self._changed_ids else ()):
            if number in self._changed_ids:
                raise Skip(f"it depends on {self._changed_ids[number]}, where id {number} changed")
        answer, asks = connection.exchange(step, self._sendable(step.params))
        return self._compare(recorded, step.outcome(answer, asks))

    def _is_gone(self, connection: Connection, step: Step) -> bool:
        was_listed = step.method == "tools/call" and step.subject in self._recording.tools
        return was_listed and step.subject not in connection.tools

    def _require_safe(self, connection: Connection, recorded: Normalised) -> None:
        step = recorded.step
        hint = f"--allow {printable(step.subject)} runs it"
        if step.method != "tools/call":
            if not safety.is_harmless(recorded):
                raise Skip(f"it may write; {hint}")
        elif not safety.is_marked_safe(connection.tools.get(step.subject)):
            raise Skip(f"the server does not mark it read-only or deterministic; {hint}")
        elif step.subject in self._recording.tools and not self._only_reads(recorded):
            raise Skip(f"the server did not mark it read-only when it was recorded; {hint}")

    def _sendable(self, value: Json) -> Json:
        """Recorded JSON, with this run's ids and with secrets in place of placeholders."""
        try:
            return as_object(self._recording.secrets.reveal(self.follower.rebound(value)))
        except MissingSecret as missing:
            raise Skip(f"it holds a secret that is not at hand; set {missing} to it") from None
        except Unbound as unbound:
            origin = self._recording.origin(str(unbound))
            why = "was skipped" if origin in self._skipped else f"gave no {unbound} this time"
            raise Skip(f"it depends on {origin}, which {why}") from None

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
            return self._recording.check(recorded, "same", outcome=outcome)
        differences = [change.difference for change in found]
        old_ids = safety.numeric_ids((each.path[-1], each.old) for each in differences)
        self._changed_ids |= dict.fromkeys(old_ids, step.name)
        if cause := self._writes.cause(recorded, outcome, differences):
            raise Skip(f"its answer depends on {cause}, which was skipped")
        is_doubtful = self._writes.last and step.is_call
        reason = f"{self._writes.last} was skipped before it" if is_doubtful else ""
        return self._recording.check(recorded, "changed", reason, outcome, found)
