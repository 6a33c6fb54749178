"""One live run of a recording: its sessions in turn, each on a connection of its own.

Requests go one at a time, in the order in which the server first got them.
"""

import time
from collections.abc import Iterator, Sequence

from recorder.policy import matches
from recorder.progress import tracked
from recorder.protocol import wire
from recorder.protocol.revisions import TASK_WRITES
from recorder.protocol.wire import Json, as_object
from recorder.terminal import printable
from recorder.transports.connect import Upstream
from replay.client import NoAnswer
from replay.compare.checks import Check, Report, changes
from replay.compare.secrets import MissingSecret
from replay.compare.steps import Normalised, Step
from replay.normalise import Follower
from replay.normalise.times import Window
from replay.verify import safety
from replay.verify.baseline import Baseline
from replay.verify.ids import LiveIds
from replay.verify.server import LiveServer, ServerGone
from replay.verify.session import LiveSession, Skip
from replay.verify.writes import SkippedWrites


def run(baseline: Baseline, upstream: Upstream, allow: Sequence[str], timeout: float) -> Report:
    live = _Run(baseline, allow)
    checks = list(tracked(live.checks(upstream, timeout), "Verifying", len(baseline.steps)))
    return baseline.report(checks, live.follower.count)


class _Run:
    """What lasts from one session to the next, as a server's files and ids do."""

    def __init__(self, baseline: Baseline, allow: Sequence[str]) -> None:
        self.follower = Follower(baseline.normaliser)
        self._baseline, self._allow = baseline, allow
        self._writes = SkippedWrites(baseline)
        self._ids = LiveIds(baseline, self.follower)
        self._began = time.time()

    def checks(self, upstream: Upstream, timeout: float) -> Iterator[Check]:
        baseline = self._baseline
        for transcript, steps in zip(baseline.transcripts, baseline.sessions, strict=True):
            if steps:
                with LiveServer(upstream, baseline.secrets, timeout) as client:
                    session = LiveSession(client, transcript, self._sendable)
                    yield from (self._check(session, recorded) for recorded in steps)

    def _check(self, session: LiveSession, recorded: Normalised) -> Check:
        step = recorded.step
        try:
            check = self._ask(session, recorded)
        except NoAnswer as error:
            if isinstance(error, ServerGone) or not session.is_open:
                session.ended_at = step.name
            check = self._baseline.check(recorded, "failed", str(error))
        except Skip as skip:
            self._ids.skipped.add(step.name)
            if self._wrote(recorded):
                self._writes.skip(recorded)
            return self._baseline.check(recorded, "skipped", str(skip))
        if self._wrote(recorded):
            self._writes.run()
        return check

    def _wrote(self, recorded: Normalised) -> bool:
        """Whether a step may have changed the state of the server that was recorded."""
        step = recorded.step
        if step.refused or step.failed:
            return False
        if step.method == "tools/call":
            tool = self._baseline.tool(step.subject)
            return tool.guess_writes(revoked=tool.name in self._baseline.revoked)
        return step.method in TASK_WRITES or not safety.is_harmless(recorded)

    def _ask(self, session: LiveSession, recorded: Normalised) -> Check:
        step = recorded.step
        if step.why_unanswered:
            raise Skip(step.why_unanswered)
        if session.ended_at:
            raise Skip(f"the session ended at {session.ended_at}")
        session.prepare(step)
        danger = self._why_unsafe(session, recorded)
        if not matches(step.subject, self._allow):
            if self._is_gone(session, step):
                raise NoAnswer("the server no longer lists this tool")
            if danger:
                raise Skip(f"{danger}; --allow {printable(step.subject)} runs it")
        if danger or step.method != "tools/call":
            self._ids.require_unchanged(step.params)
        answer, asked = session.exchange(step, self._sendable(step.params))
        return self._compare(recorded, step.outcome(answer, asked))

    def _is_gone(self, session: LiveSession, step: Step) -> bool:
        was_listed = step.method == "tools/call" and step.subject in self._baseline.tools
        return was_listed and step.subject not in session.tools

    def _why_unsafe(self, session: LiveSession, recorded: Normalised) -> str | None:
        if recorded.step.method == "tools/call":
            return safety.why_unsafe(recorded.step.subject, session.tools, self._baseline)
        return None if safety.is_harmless(recorded) else "it may write"

    def _sendable(self, value: Json) -> Json:
        """Recorded JSON, with this run's ids and with secrets in place of placeholders."""
        try:
            return as_object(self._baseline.secrets.reveal(self._ids.rebound(value)))
        except MissingSecret as missing:
            raise Skip(f"it holds a secret that is not at hand; set {missing} to it") from None

    def _compare(self, recorded: Normalised, live: Json) -> Check:
        step, expected = recorded.step, recorded.outcome or {}
        self.follower.window = Window(self._began, time.time())
        is_plainly_same = not recorded.count and wire.canonical(live) == wire.canonical(
            step.outcome(step.answer or {}, step.server_requests)
        )
        outcome, found = expected, []
        if not is_plainly_same:
            outcome = self.follower.answer_like(expected, live, step.mints)
            found = changes(expected, outcome, self._baseline.ignored)
        if not found:
            self._writes.saw(recorded)
            return self._baseline.check(recorded, "same", outcome=expected)
        differences = [change.difference for change in found]
        self._ids.differ(step, differences)
        status, reason = self._writes.judge(recorded, outcome, differences)
        if status == "skipped":
            return self._baseline.check(recorded, status, reason)
        return self._baseline.check(recorded, status, reason, outcome, found)
