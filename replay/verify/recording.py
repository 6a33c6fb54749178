"""The server's view of a log, normalised: all that a live run is held against."""

from collections.abc import Iterable
from functools import cached_property
from pathlib import Path

from recorder.log.reader import Log
from recorder.protocol import wire
from recorder.protocol.paths import Ignored
from recorder.protocol.wire import Json
from recorder.transports.connect import Upstream
from replay.compare.checks import Change, Check, Report, Status
from replay.compare.secrets import Secrets
from replay.compare.steps import Normalised, Step, listed_tools, normalised, sent_in, transcripts
from replay.normalise import Normaliser
from replay.normalise.tokens import NUMBERED


class Recording:
    def __init__(
        self,
        log: Path,
        session: str | None = None,
        name: str | None = None,
        ignore: Iterable[str] = (),
        patterns: Iterable[str] = (),
        upstream: Upstream | None = None,
    ) -> None:
        self.ignored, self.secrets = Ignored(ignore), Secrets(upstream)
        with Log(log) as opened:
            chosen = opened.sessions_of_one_server(session, name)
            events = (opened.events(each.start.id) for each in chosen)
            self.transcripts = transcripts(events, "server", self.secrets)
        self.normaliser = Normaliser(sent_in(self.transcripts), patterns)
        self.sessions = [list(normalised(each, self.normaliser)) for each in self.transcripts]
        self.steps = [recorded for session in self.sessions for recorded in session]
        self.tools: Json = {}
        """Each tool as it was last listed."""
        for recorded in self.steps:
            if recorded.step.method == "tools/list":
                self.tools |= listed_tools(recorded.step.answer)

    @cached_property
    def origins(self) -> dict[str, Step]:
        """For each token, the step whose answer first held it."""
        return {
            token[0]: recorded.step
            for recorded in reversed(self.steps)
            for token in NUMBERED.finditer(wire.dump(recorded.outcome).decode())
        }

    def check(
        self,
        recorded: Normalised,
        status: Status,
        reason: str = "",
        outcome: Json | None = None,
        found: Iterable[Change] = (),
    ) -> Check:
        step = recorded.step
        request = {"method": step.method, "params": recorded.request}
        document = None if outcome is None else request | self.ignored.without(outcome)
        return Check(step.name, recorded.title, status, step.is_call, reason, [*found], document)

    def report(self, checks: list[Check], normalised: int) -> Report:
        return Report(checks, normalised, any(each.has_gap for each in self.transcripts))

    def as_recorded(self) -> Report:
        """The recorded answers, in the form that a live run gives its own."""
        checks = [
            self.check(each, "skipped" if (why := each.step.lack) else "same", why, each.outcome)
            for each in self.steps
        ]
        return self.report(checks, self.normaliser.count)
