"""One live run of a recording: its sessions in turn, each on a server process of its own.

Requests go one at a time, in the order in which the server first got them.
"""

import time
from collections.abc import Iterator, Sequence

from msgspec import Struct

from recorder.policy import matches
from recorder.protocol.keys import asked_params
from recorder.protocol.revisions import TASK_WRITES
from recorder.protocol.wire import Json, as_object
from recorder.terminal import printable
from recorder.transports.connect import Upstream
from replay.client import NoAnswer
from replay.compare.checks import Change, Status
from replay.compare.secrets import MissingSecret
from replay.compare.steps import Step, Transcript
from replay.compare.variation import AnsweredStep, Comparison
from replay.normalise.counterparts import Pair
from replay.normalise.places import PathMap, between, folders_in, here
from replay.normalise.times import Clock, Window
from replay.verify import safety
from replay.verify.baseline import Baseline
from replay.verify.ids import LiveIds
from replay.verify.server import LiveServer, ServerGone
from replay.verify.session import LiveSession, Skip
from replay.verify.writes import SkippedWrites


class Played(Struct):
    """What came of a step, if all its `pairs` turn out to be excused."""

    recorded: AnsweredStep
    status: Status
    reason: str = ""
    live: AnsweredStep | None = None
    pairs: list[Pair] = []
    changes: list[Change] = []

    def went_like(self, other: "Played") -> bool:
        """Whether it departs from the recording only where the other does."""
        moved = {pair.old.key for pair in self.pairs if pair.old.shape != "time"}
        paths = [[change.difference.path for change in each.changes] for each in (self, other)]
        is_alike = self.status == other.status and paths[0] == paths[1]
        return is_alike and moved <= {pair.old.key for pair in other.pairs}


class LiveRun:
    """What lasts from one session to the next, as a server's files and ids do."""

    def __init__(
        self, baseline: Baseline, upstream: Upstream, allow: Sequence[str], timeout: float
    ) -> None:
        self.comparison = Comparison(baseline.options)
        self.noise: list[list[str]] = []
        """For each session, what its server wrote on stdout beside messages."""
        self.has_written = False
        self._baseline, self._upstream = baseline, upstream
        self.allow, self._timeout = allow, timeout
        self._writes = SkippedWrites(baseline, self.comparison.counterparts)
        self._ids = LiveIds(baseline.steps, self.comparison.counterparts)
        self._paths = PathMap()
        self._began = time.time()

    def play(self, count: int) -> Iterator[Played]:
        """The first `count` steps."""
        baseline = self._baseline
        for transcript, recorded in zip(baseline.transcripts, baseline.recorded, strict=True):
            steps, count = recorded[:count], max(0, count - len(recorded))
            self.noise.append([])
            if steps:
                self._paths = self._paths_of(transcript)
                server = LiveServer(self._upstream, baseline.secrets, self._timeout)
                self.noise[-1] = server.noise
                with server as client:
                    session = LiveSession(client, transcript, self._sendable)
                    yield from (self._step(session, each) for each in steps)

    def _paths_of(self, transcript: Transcript) -> PathMap:
        """A folder that both commands name is the same folder, wherever they are run from."""
        options = self._baseline.options
        paths = between(options.folders(transcript.places), here(self._upstream), options.maps)
        kept = set(folders_in(transcript.command)).intersection(folders_in(self._upstream.command))
        kept.difference_update(old for old, _ in paths.pairs[: len(options.maps)])
        return PathMap([*((folder, folder) for folder in kept), *paths.pairs])

    def _step(self, session: LiveSession, recorded: AnsweredStep) -> Played:
        step, counterparts = recorded.step, self.comparison.counterparts
        wrote = self._wrote(step)
        try:
            played = self._compare(recorded, self._ask(session, step))
        except NoAnswer as error:
            if isinstance(error, ServerGone) or not session.is_open:
                session.ended_at = step.name
            self._ids.differ(step, {}, [])
            played = Played(recorded, "failed", str(error))
        except Skip as skip:
            self._ids.skip(step)
            played = Played(recorded, "skipped", str(skip))
        if played.live is None:
            counterparts.saw(recorded.request)
            counterparts.saw(recorded.outcome, step.name)
        if wrote and played.live is None and played.status == "skipped":
            self._writes.skip(recorded)
        elif wrote:
            self._writes.run()
            self.has_written = True
        return played

    def _wrote(self, step: Step) -> bool:
        """Whether a step may have changed the state of the server that was recorded."""
        if step.refused or step.failed:
            return False
        if step.method == "tools/call":
            tool = self._baseline.tool(step.subject)
            return tool.guess_writes(revoked=tool.name in self._baseline.revoked)
        return step.method in TASK_WRITES or not safety.is_harmless(step, self._ids.is_minted)

    def _ask(self, session: LiveSession, step: Step) -> AnsweredStep:
        if step.why_unanswered:
            raise Skip(step.why_unanswered)
        if session.ended_at:
            raise Skip(f"the session ended at {session.ended_at}")
        for supplied in step.roots, *(each.reply for each in step.server_requests):
            if supplied:
                self.comparison.counterparts.saw(supplied)
        session.prepare(step)
        danger = self._why_unsafe(session, step)
        if not (self.allow and matches(step.subject, self.allow)):
            if self._is_gone(session, step):
                raise NoAnswer("the server no longer lists this tool")
            if danger:
                raise Skip(f"{danger}; --allow {printable(step.subject)} runs it")
        params = self._ids.rebound(self._paths.forward(step.params), step.subject)
        if danger or step.method != "tools/call":
            self._ids.require_unchanged(step.params)
        sent = time.time()
        outcome = step.outcome(*session.exchange(step, self._revealed(params)))
        clock = Clock(self._began, Window(sent, time.time()))
        return AnsweredStep(step, asked_params(step.method, params), outcome, clock)

    def _is_gone(self, session: LiveSession, step: Step) -> bool:
        was_listed = step.method == "tools/call" and step.subject in self._baseline.tools
        return was_listed and step.subject not in session.tools

    def _why_unsafe(self, session: LiveSession, step: Step) -> str | None:
        if step.method == "tools/call":
            return safety.why_unsafe(step.subject, session.tools, self._baseline)
        return None if safety.is_harmless(step, self._ids.is_minted) else "it may write"

    def _sendable(self, value: Json) -> Json:
        """Recorded JSON, with this run's folders and ids, and with its secrets."""
        return self._revealed(self._ids.rebound(self._paths.forward(value)))

    def _revealed(self, value: Json) -> Json:
        try:
            return as_object(self._baseline.secrets.reveal(value))
        except MissingSecret as missing:
            raise Skip(f"it holds a secret that is not at hand; set {missing} to it") from None

    def _compare(self, recorded: AnsweredStep, live: AnsweredStep) -> Played:
        if recorded.spelled != live.spelled:
            recorded = recorded.moved(self._paths.forward)
        pairs = self.comparison.pairs(recorded, live)
        found = self.comparison.changes(recorded, live, pairs)
        if not found:
            self._writes.saw(recorded)
            return Played(recorded, "same", "", live, pairs)
        differences = [change.difference for change in found]
        self._ids.differ(recorded.step, live.outcome, differences)
        status, reason = self._writes.judge(recorded, live.outcome, differences)
        return Played(recorded, status, reason, live, pairs, found)
