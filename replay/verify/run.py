"""Verify a recording: play it, play it again if that shows what varies, and judge each step."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from recorder.errors import UserError
from recorder.policy import matches
from recorder.progress import tracked
from recorder.terminal import printable
from recorder.transports.connect import Upstream
from replay.compare.checks import Check, Report, noise_check
from replay.compare.documents import Documents
from replay.compare.secrets import Secrets, variable_for
from replay.compare.unnamed import hidden, named_later
from replay.compare.variation import AnsweredStep, Comparison, Variation, not_seen, shifted_time
from replay.normalise.counterparts import Counterparts, Pair
from replay.normalise.places import by_name, here
from replay.normalise.shapes import bare_numbers, values_in
from replay.normalise.traits import is_about_as_long
from replay.verify.baseline import Baseline
from replay.verify.play import LiveRun, Played


def run(baseline: Baseline, upstream: Upstream, allow: Sequence[str], timeout: float) -> Report:
    _refuse_unused(allow, baseline)
    options, live_run = baseline.options, LiveRun(baseline, upstream, allow, timeout)
    playing = tracked(live_run.play(len(baseline.steps)), "Verifying", len(baseline.steps))
    first = {each.recorded.step.name: each for each in playing}
    played = [first[step.name] for step in baseline.steps]
    variation = Variation(options)
    if count := _steps_in_doubt(played, variation, baseline):
        variation.wait()
        variation.learn(_play_again(LiveRun(baseline, upstream, allow, timeout), first, count))
        late = named_later(variation, baseline.secrets)
        for each in played:
            each.recorded = hidden(each.recorded, late, baseline.secrets)
            each.live = each.live and hidden(each.live, late, baseline.secrets)
        if live_run.has_written:
            for key in _maybe_leftovers(played, variation, live_run.comparison.counterparts):
                del variation.varied[key]

    documents = Documents(options, variation, baseline.secrets)
    checks: list[Check] = []
    for transcript, noise in zip(baseline.transcripts, live_run.noise, strict=True):
        then, now = options.folders(transcript.places), options.folders(here(upstream))
        names = by_name(then, now, options.maps)
        has_our_key = transcript.key_mark in (None, baseline.secrets.key_mark)
        opening = len(checks)
        for each in played[opening : opening + len(transcript.steps)]:
            check = _judge(each, live_run.comparison, variation, baseline, has_our_key)
            if each.live and check.status != "skipped":
                given_by = "both" if check.status == "same" else "server"
                document, seconds = documents.of(each.live, names), each.live.clock.call.seconds
                check = replace(check, document=document, given_by=given_by, seconds=seconds)
            checks.append(check)
        if noise and (noisy := noise_check(transcript, noise, len(transcript.noise), options)):
            checks[opening] = noisy
    return baseline.report(checks, documents.count)


def _refuse_unused(allow: Sequence[str], baseline: Baseline) -> None:
    known = {*baseline.tools, *(step.subject for step in baseline.steps)}
    for glob in allow:
        if not any(matches(name, [glob]) for name in known):
            raise UserError(f"--allow {printable(glob)} matches no tool or method of the log.")


def _steps_in_doubt(played: list[Played], variation: Variation, baseline: Baseline) -> int:
    """How far a second run has to go. A value that the recording has too is seen to be fixed."""
    count = 0
    for number, each in enumerate(played, 1):
        if each.live and each.status != "skipped" and each.live.spelled != each.recorded.spelled:
            variation.follows_the_clock(each.pairs)
            settled = [*values_in(each.recorded.outcome, True), *baseline.secrets.supplied]
            if variation.is_in_doubt(each.live, settled, {pair.new.key for pair in each.pairs}):
                count = number
    return count


def _play_again(
    live_run: LiveRun, first: dict[str, Played], count: int
) -> Iterator[tuple[AnsweredStep | None, AnsweredStep | None]]:
    """The first run's writes may have changed what the second finds. From then on it writes
    nothing: "delete the oldest" would take something that the recording never touched."""
    for second in tracked(live_run.play(count), "Asking again", count):
        before = first[second.recorded.step.name]
        if not second.went_like(before):
            live_run.allow = ()
        yield before.live, second.live


def _maybe_leftovers(played: list[Played], seen: Variation, paired: Counterparts) -> set[str]:
    """The values that may differ in the second run only because the first one wrote.

    Those are the ones that the recording has too, and numbers that may be totals: nothing calls
    them ids, and the client never sent them back.
    """
    recorded = values_in([each.recorded.outcome for each in played], or_words=True)
    sent = values_in([each.recorded.request for each in played])
    ids = {
        new.key for old, new in paired.bound.values() if old.shape != "number" or old.key in sent
    }
    totals = set(bare_numbers([each.live.outcome for each in played if each.live])) - ids
    doubted = totals | (recorded.keys() - paired.taken)
    return {key for key, pair in seen.varied.items() if key in doubted and pair.old.shape != "time"}


def _keeps_its_length(pair: Pair, secrets: Secrets) -> bool:
    """A secret in the place of an id may be such an id, or a key that now leaks."""
    is_newly_hidden = pair.is_half_hidden and pair.new.shape == "secret"
    return not is_newly_hidden or is_about_as_long(
        len(pair.old.text), secrets.length(pair.new.text)
    )


def _judge(
    each: Played, comparison: Comparison, seen: Variation, baseline: Baseline, has_our_key: bool
) -> Check:
    check = Check.of(each.recorded.step, each.status, each.reason)
    if each.live is None or each.status == "skipped" or not (each.pairs or each.changes):
        return check
    excused = [
        pair
        for pair in each.pairs
        if (seen.excuses(pair) and _keeps_its_length(pair, baseline.secrets))
        or baseline.secrets.stands_for(pair.old.text, pair.new.text)
    ]
    found = each.changes
    if len(excused) < len(each.pairs):
        found = comparison.changes(each.recorded, each.live, excused)
    if each.changes or not found:
        reason = each.reason or shifted_time(found, each.recorded.clock, each.live.clock)
        return replace(check, reason=reason, changes=found, is_reliable=each.status != "unsure")

    # Only values of an unchanged shape differ. Is it sure that those do not vary?
    rest = [pair for pair in each.pairs if pair not in excused]
    foreign = [pair for pair in rest if pair.old.shape == "secret" and not has_our_key]
    known = seen.steady, seen.varied, baseline.secrets.supplied
    unseen = [pair for pair in rest if not any(pair.new.key in keys for keys in known)]
    if comparison.changes(each.recorded, each.live, [*excused, *{*foreign, *unseen}]):
        reason = shifted_time(found, each.recorded.clock, each.live.clock)
        reason = reason or "the server is not seen to give such a value there"
        return replace(check, status="changed", reason=reason, changes=found)
    if unseen:
        reason = not_seen(unseen[0].new.kind)
    else:
        reason = (
            "it was recorded under another key, so its secret cannot be compared; a suite, a "
            f"snapshot, or {variable_for(foreign[0].old.text)} set to that value would settle it"
        )
    return replace(check, status="unsure", reason=reason, changes=found, is_reliable=not unseen)
