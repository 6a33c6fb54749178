"""The recorded steps, normalised: all that a live run is held against."""

from collections.abc import Iterable
from functools import cached_property

from recorder.protocol import wire
from recorder.protocol.paths import Ignored
from recorder.protocol.tools import Tool
from recorder.protocol.wire import Json
from replay.compare.checks import Change, Check, Report, Status
from replay.compare.secrets import Secrets
from replay.compare.steps import Normalised, Step, Transcript, listed_tools, normalised, sent_in
from replay.normalise import Normaliser
from replay.normalise.tokens import NUMBERED


class Baseline:
    def __init__(
        self,
        transcripts: list[Transcript],
        secrets: Secrets,
        ignore: Iterable[str] = (),
        patterns: Iterable[str] = (),
    ) -> None:
        self.transcripts, self.secrets, self.ignored = transcripts, secrets, Ignored(ignore)
        self.revoked = {name for each in transcripts for name in each.revoked}
        self.normaliser = Normaliser(sent_in(self.transcripts), patterns)
        self.sessions = [list(normalised(each, self.normaliser)) for each in self.transcripts]
        self.steps = [recorded for session in self.sessions for recorded in session]
        self.tools: dict[str, Tool] = {}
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

    def tool(self, name: str) -> Tool:
        return self.tools.get(name) or Tool(name)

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
        checks = []
        for each in self.steps:
            why = each.step.why_unanswered
            checks.append(self.check(each, "skipped" if why else "same", why, each.outcome))
        return self.report(checks, self.normaliser.count)
