"""Run a suite, and report on each of its calls and on the tools that it leaves out."""

from collections.abc import Iterator
from pathlib import Path

from msgspec.structs import replace

from recorder.protocol.wire import Json
from recorder.terminal import printable
from recorder.transports.connect import Upstream
from replay.compare.checks import Check, Report, noise_check
from replay.compare.documents import Documents
from replay.compare.options import CompareOptions
from replay.compare.snapshots import stored_in
from replay.compare.steps import Transcript
from replay.compare.unnamed import hidden, named_later
from replay.compare.variation import AnsweredStep, Variation, not_seen, observation
from replay.normalise.places import PathMap, by_name
from replay.normalise.shapes import values_in
from replay.suites.file import Suite
from replay.suites.live import SuiteRunner


class SuiteReport(Report, frozen=True):
    unexercised: list[str] = []
    """The listed tools that no call ran."""

    @property
    def left_out(self) -> str:
        return f"No call exercised: {printable(', '.join(self.unexercised))}."

    def _summary(self) -> Iterator[str]:
        if self.unexercised:
            yield self.left_out
        yield from super()._summary()

    def as_json(self) -> Json:
        return super().as_json() | {"unexercised": self.unexercised}


def run_suite(
    suite: Suite, server: Upstream | None, timeout: float, options: CompareOptions, folder: Path
) -> SuiteReport:
    """Each check has the document that its snapshot in `folder` should hold.

    There is a second run only if the first holds something that may vary, and its snapshot lacks.
    """
    runner = SuiteRunner(suite, server, timeout)
    both = {key: [*own, *getattr(options, key)] for key, own in suite.options.items()}
    options, secrets = replace(options, **both), runner.secrets
    transcript, variation = runner.run(), Variation(options)
    first = _named(transcript, options)
    documents, in_doubt = Documents(options, variation, secrets, keep_binary=True), []
    for each in filter(None, first):
        stored = stored_in(folder / f"{each.step.name}.json")
        fixed = values_in(stored, or_words=True)
        documents.keep(key for key, value in fixed.items() if value.shape == "time")
        suspects = values_in(each.outcome, or_words=True) if "<id-" in str(stored) else {}
        in_doubt.append(variation.is_in_doubt(each, [*secrets.supplied, *fixed], suspects))
    if any(in_doubt):
        variation.wait()
        variation.learn(zip(first, _named(runner.run(), options), strict=True))
        late = named_later(variation, secrets)
        first = [each and hidden(each, late, secrets) for each in first]
    checks = []
    for step, seen in zip(transcript.steps, first, strict=True):
        if seen:
            check = Check.of(replace(step, params=seen.request), "same")
            if kind := variation.unsettled(seen):
                check = replace(check, reason=not_seen(kind), is_reliable=False)
            document = documents.of(seen, PathMap())
            checks.append(replace(check, document=document, seconds=seen.clock.call.seconds))
        elif step.failure:
            checks.append(Check.of(step, "failed", step.failure))
        else:
            checks.append(Check.of(step, "skipped", step.skipped).under(options))
    checks[0] = noise_check(transcript, transcript.noise, 0, options) or checks[0]
    results = zip(suite.calls, checks, strict=True)
    ran = {call.step.subject for call, check in results if check.status != "skipped"}
    unexercised = [name for name in runner.tools if name not in ran]
    return SuiteReport(checks, documents.count, unexercised=unexercised)


def _named(transcript: Transcript, options: CompareOptions) -> list[AnsweredStep | None]:
    """Each run has a `${tmp}` of its own."""
    names = by_name(options.folders(transcript.places), {}, options.maps)
    return [
        None if s.answer is None or s.failure else observation(s, transcript).moved(names.back)
        for s in transcript.steps
    ]
