"""One live run of a recording: its sessions in turn, each on a server process of its own.

Requests go in the order in which the server first got them, and in turn, so that none race. Only
a call that takes long is left open, and only while those are sent that it was open for before.
"""

import sys
import time
from collections.abc import Generator, Iterator, Sequence

from msgspec import Struct

from recorder.policy import matches
from recorder.protocol import wire
from recorder.protocol.keys import asked_params
from recorder.protocol.revisions import without
from recorder.protocol.tools import Tool
from recorder.protocol.wire import Json, as_object
from recorder.terminal import printable
from recorder.transports.connect import Upstream
from replay.client import NoAnswer
from replay.compare.checks import Change, Status
from replay.compare.secrets import MissingSecret
from replay.compare.steps import READS, Step, Transcript, is_working
from replay.compare.unnamed import as_scrubbed
from replay.compare.variation import AnsweredStep, Comparison
from replay.normalise.counterparts import Pair
from replay.normalise.places import PathMap, between, folders_in, here
from replay.normalise.times import Clock, Window
from replay.verify import polls
from replay.verify.baseline import Baseline
from replay.verify.ids import LiveIds
from replay.verify.overlaps import TURN_SECONDS
from replay.verify.safety import why_unsafe
from replay.verify.server import LiveServer, ServerGone
from replay.verify.session import LiveSession, Skip
from replay.verify.writes import SkippedWrites

_LEAST_POLL_SECONDS = 0.05
_STILL_PENDING = (
    "it seems to be pending still, after --timeout or in words that the recording lacks; "
    "--ignore or --pattern leaves such words out"
)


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
        self._last_write_at = 0.0

    def play(self, count: int) -> Iterator[Played]:
        """The first `count` steps and any that they may wait for, each as it ends."""
        baseline = self._baseline
        for transcript, steps in zip(baseline.transcripts, baseline.recorded, strict=True):
            self.noise.append([])
            if steps and count > 0:
                self._paths = self._paths_of(transcript)
                server = LiveServer(self._upstream, baseline.secrets, self._timeout)
                self.noise[-1] = server.noise
                with server as client:
                    session = LiveSession(client, transcript, baseline.secrets, self._sendable)
                    yield from self._in_turn(session, steps, count)
            count -= len(steps)

    def _in_turn(
        self, session: LiveSession, steps: list[AnsweredStep], count: int
    ) -> Iterator[Played]:
        left_open: dict[int, Iterator[Played | None]] = {}  # by the `seq` of the recorded answer
        starts = [*(each.step.span.start for each in steps[1:]), sys.maxsize]
        for number, (each, next_start) in enumerate(zip(steps, starts, strict=True), 1):
            turn = self._step(session, each, each.step.is_call and next_start < each.step.span.stop)
            if played := next(turn):
                yield played
            else:
                left_open[each.step.span.stop] = turn
            while left_open and min(left_open) < next_start:
                yield from filter(None, left_open.pop(min(left_open)))
            if number >= count and not left_open:
                return

    def _paths_of(self, transcript: Transcript) -> PathMap:
        """A folder that both commands name is the same folder, wherever they are run from."""
        options = self._baseline.options
        paths = between(options.folders(transcript.places), here(self._upstream), options.maps)
        kept = set(folders_in(transcript.command)).intersection(folders_in(self._upstream.command))
        kept.difference_update(old for old, _ in paths.pairs[: len(options.maps)])
        return PathMap([*((folder, folder) for folder in kept), *paths.pairs])

    def _step(
        self, session: LiveSession, recorded: AnsweredStep, may_stay_open: bool
    ) -> Iterator[Played | None]:
        """Yields None first if the call is left open."""
        step, counterparts = recorded.step, self.comparison.counterparts
        skipped = self._writes.skipped
        try:
            live = yield from self._ask(session, recorded, may_stay_open)
            played = self._compare(recorded, live)
        except NoAnswer as error:
            if isinstance(error, ServerGone) or not session.is_open:
                session.ended_at = step.name
            self._ids.differ(step, {}, [])
            played = Played(recorded, "failed", f"{error}{self._writes.advice_since(skipped)}")
        except Skip as skip:
            self._ids.skip(step)
            played = Played(recorded, "skipped", str(skip))
        if played.live is None:
            counterparts.saw(recorded.request)
            counterparts.saw(recorded.outcome, step.name)
        if self._wrote(step):
            if played.live is None and played.status == "skipped":
                self._writes.skip(recorded)
                self._last_write_at = 0
            else:
                self._writes.run += 1
                self._last_write_at = time.time()
                self.has_written = True
        yield played

    def _wrote(self, step: Step) -> bool:
        """Whether a step may have changed the state of the server that was recorded."""
        if step.refused or step.failed:
            return False
        if step.method == "tools/call":
            tool = self._baseline.tool(step.subject)
            return tool.guess_writes(revoked=tool.name in self._baseline.revoked)
        return step.method not in READS

    def _ask(
        self, session: LiveSession, recorded: AnsweredStep, may_stay_open: bool
    ) -> Generator[None, None, AnsweredStep]:
        step, params = recorded.step, self._vetted(session, recorded.step)
        request, revealed = asked_params(step.method, params), self._revealed(params)
        if poll := self._baseline.polls.get(step.name):
            session.client.idle(self._last_write_at + min(poll.pause, self._timeout) - time.time())
        began = time.time()
        if step.method == "tools/list" and params.get("cursor") is None:
            outcome, window = session.listing(step, revealed), Window(began, time.time())
            return AnsweredStep(step, request, outcome, Clock(self._began, window))
        sent = session.send(step, revealed)
        if may_stay_open:
            session.client.idle(TURN_SECONDS, until=lambda: sent.request.outcome)
            if sent.request.outcome is None:
                yield
        while True:
            outcome, window = session.outcome(sent)
            live = AnsweredStep(step, request, outcome, Clock(self._began, window))
            live = as_scrubbed(live, recorded, self._baseline.secrets)
            if poll:
                live = polls.as_given_up(live, recorded, poll, self._baseline.options)
            waited = window.end - began
            if not self._asks_again(session, recorded, live, waited):
                return live
            session.client.idle(max(_LEAST_POLL_SECONDS, waited / 8))
            sent = session.send(step, revealed)

    def _asks_again(
        self, session: LiveSession, recorded: AnsweredStep, live: AnsweredStep, waited: float
    ) -> bool:
        """A job gets as long as it took in the recording, and the timeout on top. It does not
        get that if it was never pending after the last write, which may have ended it at once."""
        step, options = recorded.step, self._baseline.options
        if not (poll := self._baseline.polls.get(step.name)):
            is_a_task = step.method == "tasks/get"
            return is_a_task and is_working(live.outcome) and waited < self._timeout
        return (
            waited < poll.seconds + (self._timeout if poll.joined else 0)
            and polls.may_be_polled(session.tools.get(step.subject) or Tool(step.subject))
            and not self._writes.skipped_since_asked(recorded)
            and polls.is_still_pending(live.moved(self._paths.back), recorded, poll, options)
        )

    def _vetted(self, session: LiveSession, step: Step) -> Json:
        """The params to send, but for their secrets. Raises `Skip` and `NoAnswer`."""
        if step.why_unanswered:
            raise Skip(step.why_unanswered)
        if session.ended_at:
            raise Skip(f"the session ended at {session.ended_at}")
        for supplied in step.roots, *(each.reply for each in step.server_requests):
            if supplied:
                self.comparison.counterparts.saw(supplied)
        session.prepare(step)
        danger = why_unsafe(step, session.tools, self._baseline, self._ids.is_minted)
        if not (self.allow and matches(step.subject, self.allow)):
            was_listed = step.method == "tools/call" and step.subject in self._baseline.tools
            if was_listed and step.subject not in session.tools:
                raise NoAnswer("the server no longer lists this tool")
            if danger:
                raise Skip(f"{danger}; --allow {printable(step.subject)} runs it")
        params = self._ids.rebound(self._paths.forward(step.params), step.subject)
        if danger or step.method != "tools/call":
            self._ids.require_unchanged(step.params)
        return params

    def _sendable(self, value: Json) -> Json:
        """Recorded JSON, with this run's folders and ids, and with its secrets."""
        return self._revealed(self._ids.rebound(self._paths.forward(value)))

    def _revealed(self, value: Json) -> Json:
        try:
            return as_object(self._baseline.secrets.reveal(value))
        except MissingSecret as missing:
            raise Skip(f"it holds a secret that is not at hand; set {missing} to it") from None

    def _without_known_secrets(self, recorded: AnsweredStep) -> AnsweredStep:
        """This run may have met a secret, as in an earlier session, that the recording had not."""
        step, response = recorded.step, wire.dump({"jsonrpc": "2.0", "id": 0, **recorded.outcome})
        if not step.is_call or (hidden := self._baseline.secrets.hide_known(response)) is response:
            return recorded
        outcome = without(as_object(wire.load(hidden)), "jsonrpc", "id")
        return AnsweredStep(step, recorded.request, outcome, recorded.clock)

    def _compare(self, recorded: AnsweredStep, live: AnsweredStep) -> Played:
        if recorded.spelled != live.spelled:
            recorded = self._without_known_secrets(recorded).moved(self._paths.forward)
        pairs = self.comparison.pairs(recorded, live)
        found = self.comparison.changes(recorded, live, pairs)
        if not found:
            self._writes.saw(recorded)
            return Played(recorded, "same", "", live, pairs)
        differences = [change.difference for change in found]
        self._ids.differ(recorded.step, live.outcome, differences)
        status, reason = self._writes.judge(recorded, live.outcome, differences)
        poll = self._baseline.polls.get(recorded.step.name)
        is_over = not (poll and poll.joined and polls.says_pending(live.outcome))
        if not (is_over or status == "skipped" or polls.says_pending(recorded.outcome)):
            status, reason = "unsure", _STILL_PENDING
        if not reason and (write := self._baseline.overtaken.get(recorded.step.name)):
            reason = f"it was answered before {write}, and may not have seen it; use a suite"
        return Played(recorded, status, reason, live, pairs, found)
