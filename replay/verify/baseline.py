"""The recorded steps, and what the user says of them: all that a live run is held against."""

from msgspec.structs import replace

from recorder.protocol.tools import Tool
from replay.compare.checks import Check, Report
from replay.compare.documents import Documents
from replay.compare.options import CompareOptions
from replay.compare.secrets import Secrets
from replay.compare.steps import Transcript, tools_in
from replay.compare.variation import Variation, observation
from replay.normalise.places import by_name
from replay.verify.overlaps import put_in_order
from replay.verify.polls import Poll, polls_in


class Baseline:
    def __init__(
        self, transcripts: list[Transcript], secrets: Secrets, options: CompareOptions
    ) -> None:
        self.transcripts, self.secrets, self.options = transcripts, secrets, options
        self.tools = tools_in(transcripts)
        self.polls: dict[str, Poll] = {}
        self.overtaken: dict[str, str] = {}
        for transcript in transcripts:
            self.overtaken |= put_in_order(transcript.steps, self.tools)
            polls = polls_in(transcript.steps, self.tools)
            joined = {step.name for poll in polls.values() for step in poll.joined}
            transcript.steps = [step for step in transcript.steps if step.name not in joined]
            self.polls |= polls
        self.steps = [step for transcript in transcripts for step in transcript.steps]
        self.recorded = [[observation(s, each) for s in each.steps] for each in transcripts]
        """The steps of each transcript, as they were answered."""
        self.revoked = {name for each in transcripts for name in each.revoked}

    def tool(self, name: str) -> Tool:
        return self.tools.get(name) or Tool(name)

    def report(self, checks: list[Check], normalised: int) -> Report:
        has_gap = any(each.has_gap for each in self.transcripts)
        return Report([check.under(self.options) for check in checks], normalised, has_gap)

    def as_recorded(self) -> Report:
        """The recorded answers, in the form that a live run gives its own."""
        is_redacted = any(each.key_mark for each in self.transcripts)
        options, checks = self.options, []
        documents = Documents(options, Variation(options), None if is_redacted else self.secrets)
        for transcript, steps in zip(self.transcripts, self.recorded, strict=True):
            names = by_name(options.folders(transcript.places), {})
            for each in steps:
                why = each.step.why_unanswered
                check = Check.of(each.step, "skipped" if why else "same", why)
                document = None if each.step.answer is None else documents.of(each, names)
                checks.append(replace(check, document=document, given_by="recording"))
        return self.report(checks, documents.count)
