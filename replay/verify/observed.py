"""Runs that have no recording to go by, as a suite's: their answers as snapshots hold them."""

from collections.abc import Callable
from pathlib import Path

from msgspec.structs import replace

from replay.compare.checks import Check, Report, noise_check
from replay.compare.documents import Documents
from replay.compare.options import CompareOptions
from replay.compare.secrets import Secrets
from replay.compare.snapshots import stored_in
from replay.compare.steps import Transcript
from replay.compare.variation import AnsweredStep, Variation, not_seen, observation
from replay.normalise.places import PathMap, by_name
from replay.normalise.shapes import values_in


def observe(
    fresh_run: Callable[[], Transcript], secrets: Secrets, options: CompareOptions, folder: Path
) -> Report:
    """There is a second run only if the first holds something that may vary.

    A value that its snapshot in `folder` has too is seen to be fixed.
    """
    transcript, variation = fresh_run(), Variation(options)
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
        variation.learn(zip(first, _named(fresh_run(), options), strict=True))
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
    return Report(checks, documents.count)


def _named(transcript: Transcript, options: CompareOptions) -> list[AnsweredStep | None]:
    """Each run has a `${tmp}` of its own."""
    names = by_name(options.folders(transcript.places), {}, options.maps)
    return [
        None if s.answer is None or s.failure else observation(s, transcript).moved(names.back)
        for s in transcript.steps
    ]
