"""The passes of each arm, summed up. One that the endpoint failed says nothing of the model, and
is left out of the figures."""

import statistics
import textwrap
from collections import Counter
from collections.abc import Iterator
from operator import attrgetter

from msgspec import Struct

from recorder.terminal import printable
from recorder.tokens import METHOD
from replay.model.passes import Ending, Pass
from replay.show.text import counted, table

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
    endings: dict[Ending, int]
    spread: dict[str, Spread]
    passes: list[Pass]

    @classmethod
    def of(cls, arm: str, name: str, passes: list[Pass]) -> "Arm":
        own = [each for each in passes if each.arm == arm]
        sound = [each for each in own if each.ending != "failed"]
        spread = {m: Spread.of(list(map(attrgetter(m), sound))) for m in _MEASURES if sound}
        endings = Counter(each.ending for each in own)
        return cls(arm, name, endings["finished"], dict(endings), spread, own)


def pass_line(done: Pass) -> str:
    tokens = f"{'~' * done.estimated}{done.prompt_tokens + done.completion_tokens:,} tokens"
    figures = f"{counted(done.calls, 'call')}, {counted(done.repeats, 'repeat')}, {tokens}"
    said = done.cause or (done.answer and textwrap.shorten(done.answer, 60, placeholder="..."))
    remark = f": {printable(said)}" if said else ""
    return f"pass {done.number:<3} {done.arm:<9} {done.ending:<14} {figures}{remark}"


def side_by_side(arms: list[Arm]) -> Iterator[str]:
    rows = []
    endings: list[Ending] = ["finished", *(ending for arm in arms for ending in arm.endings)]
    for ending in dict.fromkeys(endings):
        rows.append([ending, *(f"{a.endings.get(ending, 0)} of {len(a.passes)}" for a in arms)])
    for measure in _MEASURES:
        rows.append([measure.replace("_", " "), *(str(a.spread.get(measure, "-")) for a in arms)])
    yield from table("<" + ">" * len(arms), ["", *(arm.arm for arm in arms)], rows)
    yield ""
    yield "Figures are for one pass: the median (least-most)."
    passes = [each for arm in arms for each in arm.passes]
    if any(each.estimated for each in passes):
        yield f"The endpoint did not count tokens. {METHOD}"
    if missed := sum(each.missed for each in passes):
        yield f"The recording had no answer to {counted(missed, 'call')}; the model got an error."
