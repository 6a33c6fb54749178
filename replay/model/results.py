"""The passes of each arm, summed up. One that the endpoint failed says nothing of the model, and
is left out of the figures."""

import statistics
from collections import Counter
from collections.abc import Iterator
from operator import attrgetter

from msgspec import Struct

from recorder.terminal import counted, printable
from recorder.tokens import METHOD
from replay.layout import clipped, table
from replay.model.passes import Ending, Pass

_MEASURES = (
    "rounds",
    "calls",
    "repeats",
    "noted",
    "missed",
    "broken",
    "prompt_tokens",
    "completion_tokens",
)


class Spread(Struct, frozen=True):
    median: float
    min: int
    max: int
    mean: float
    stdev: float | None

    @classmethod
    def of(cls, values: list[int]) -> "Spread":
        stdev = statistics.stdev(values) if len(values) > 1 else None
        mean = statistics.fmean(values)
        return cls(statistics.median(values), min(values), max(values), mean, stdev)

    def __str__(self) -> str:
        median = f"{self.median:,.1f}".removesuffix(".0")
        return median if self.min == self.max else f"{median} ({self.min:,}-{self.max:,})"


class Arm(Struct, frozen=True):
    arm: str
    name: str
    """The name of its sessions in the log."""
    finished: int
    solved: int | None
    endings: dict[Ending, int]
    spread: dict[str, Spread]
    passes: list[Pass]

    @classmethod
    def of(cls, arm: str, name: str, passes: list[Pass]) -> "Arm":
        own = [each for each in passes if each.arm == arm]
        sound = [each for each in own if each.ending != "failed"]
        spread = {m: Spread.of(list(map(attrgetter(m), sound))) for m in _MEASURES if sound}
        endings = Counter(each.ending for each in own)
        verdicts = [each.solved for each in own if each.solved is not None]
        solved = sum(verdicts) if verdicts else None
        return cls(arm, name, endings["finished"], solved, dict(endings), spread, own)


def pass_line(done: Pass, width: int) -> str:
    """`width` is that of the longest name of an arm."""
    tokens = f"{'~' * done.estimated}{done.prompt_tokens + done.completion_tokens:,} tokens"
    figures = f"{counted(done.calls, 'call')}, {counted(done.repeats, 'repeat')}, {tokens}"
    said = done.cause or (done.answer and clipped(" ".join(done.answer.split()), 60))
    remark = f": {printable(said)}" if said else ""
    if done.solved is not None:
        figures = f"{'solved' if done.solved else 'not solved'}, {figures}"
    arm = printable(done.arm).ljust(width)
    return f"pass {done.number:<3} {arm}  {done.ending:<14} {figures}{remark}"


def side_by_side(arms: list[Arm]) -> Iterator[str]:
    rows = []
    endings: list[Ending] = ["finished", *(ending for arm in arms for ending in arm.endings)]
    for ending in dict.fromkeys(endings):
        rows.append([ending, *(f"{a.endings.get(ending, 0)} of {len(a.passes)}" for a in arms)])
    if any(arm.solved is not None for arm in arms):
        judged = (len(arm.passes) - arm.endings.get("failed", 0) for arm in arms)
        rows.append(["solved", *map("{} of {}".format, (a.solved or 0 for a in arms), judged)])
    for measure in _MEASURES:
        rows.append([measure.replace("_", " "), *(str(a.spread.get(measure, "-")) for a in arms)])
    yield from table("<" + ">" * len(arms), ["", *(printable(arm.arm) for arm in arms)], rows)
    yield ""
    yield "Figures are for one pass: the median (least-most)."
    passes = [each for arm in arms for each in arm.passes]
    if any(each.estimated for each in passes):
        yield f"The endpoint did not count tokens. {METHOD}"
    if missed := sum(each.missed for each in passes):
        yield f"The recording had no answer to {counted(missed, 'call')}; the model got an error."


def doubts(passes: list[Pass]) -> Iterator[str]:
    """What the endpoint did without a word, and that skews the figures."""
    if truncated := sum(each.truncated for each in passes):
        yield (
            f"In {truncated} of {len(passes)} passes the endpoint counted too few prompt tokens, "
            "so it seems to drop what does not fit. Ollama does: raise OLLAMA_CONTEXT_LENGTH."
        )
    if unforced := sum(each.unforced for each in passes):
        yield (
            f"In {unforced} of {len(passes)} passes a reply had no call, "
            "so the endpoint ignores --tool-choice required. Ollama does."
        )
