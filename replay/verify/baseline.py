"""The recorded steps, and what the user says of them: all that a live run is held against."""

from collections.abc import Iterator

from msgspec.structs import replace

from recorder.protocol.tools import Tool
from recorder.protocol.wire import Json
from replay.compare.checks import Check, Report
from replay.compare.documents import Documents
from replay.compare.options import CompareOptions
from replay.compare.secrets import Secrets
from replay.compare.steps import Transcript, listed_tools
from replay.compare.variation import Variation, observation
from replay.normalise.places import by_name
from replay.verify.polls import with_polls_joined


class Baseline:
    def __init__(
        self, transcripts: list[Transcript], secrets: Secrets, options: CompareOptions
    ) -> None:
        self.transcripts, self.secrets, self.options = transcripts, secrets, options
        self.tools: dict[str, Tool] = {}
        """Each tool as it was last listed."""
        for transcript in transcripts:
            for step in transcript.steps:
                if step.method == "tools/list":
                    self.tools |= listed_tools(step.answer)
        for transcript in transcripts:
            transcript.steps = with_polls_joined(transcript.steps, self.tools)
        self.steps = [step for transcript in transcripts for step in transcript.steps]
        self.recorded = [[observation(s, each) for s in each.steps] for each in transcripts]
        """The steps of each transcript, as they were answered."""
        self.revoked = {name for each in transcripts for name in each.revoked}
        is_redacted = any(each.key_mark for each in transcripts)
        self._documents = Documents(options, Variation(options), None if is_redacted else secrets)

    def tool(self, name: str) -> Tool:
        return self.tools.get(name) or Tool(name)

    def documents(self) -> Iterator[Json | None]:
        """For each step, what a snapshot of its recorded answer holds."""
        for transcript, steps in zip(self.transcripts, self.recorded, strict=True):
            names = by_name(self.options.folders(transcript.places), {})
            for each in steps:
                yield None if each.step.answer is None else self._documents.of(each, names)

    def report(self, checks: list[Check], normalised: int) -> Report:
        has_gap = any(each.has_gap for each in self.transcripts)
        return Report([check.under(self.options) for check in checks], normalised, has_gap)

    def as_recorded(self) -> Report:
        """The recorded answers, in the form that a live run gives its own."""
        checks = []
        for step, document in zip(self.steps, self.documents(), strict=True):
            why = step.why_unanswered
            check = Check.of(step, "skipped" if why else "same", why)
            checks.append(replace(check, document=document, recorded=document))
        return self.report(checks, self._documents.count)
