"""The one detector of loops, for the live proxy and for `replay`.

A loop is lack of progress: calls that keep getting answers that the model already has. There are
two ways to get there, and each has a count:

- The same call gets the same answer again. The count starts anew when some other call's answer
  has moved on, or when something new was written, which is a fair reason to ask again.
- One tool gives varied calls the same failure, the same nothing, or the same long answer, with no
  news in between.

An answer counts as had only if it came before the call was made.
"""

from typing import Literal

from msgspec import Struct

from recorder.core.recent import remember
from recorder.protocol.answers import LONG_BYTES, AnsweredCall, Moment, Nature

LoopKind = Literal["repeat", "cycle", "errors", "varied"]

REPEATS = 3
"""The same call with the same answer is a loop from this time on."""
WINDOW = 28
"""A call is compared with no more than so many before it."""
PAUSE_SECONDS = 600
"""Whoever asks again after this long is not stuck."""
_VARIED: dict[Nature, int] = {"failure": 4, "data": 4, "nothing": 6, "idle": 8}
"""Varied calls are how a model explores, so it takes more of them."""


class Verdict(Struct, gc=False):
    """Where one call stands."""

    call: AnsweredCall
    number: int
    """Its place in the conversation."""
    times: int = 1
    """How often this call has had this answer."""
    varied: int = 1
    """How often in a row its tool has said this, whatever the arguments."""
    repeats: int | None = None
    follows: int | None = None
    """The `number` of the call before it in the first count, and in the second."""
    restarts: int | None = None
    """The `number` of the same call with the same answer, if the count has started anew since."""
    is_news: bool = True
    is_exact: bool = True
    """False if the repeated answer has other times or ids than before."""
    advances_on: int | None = None
    """The `number` of the same call, if that had another answer."""
    news: int = 0
    writes: int = 0
    advances: int = 0
    """The conversation's totals of these, up to and with this call."""

    @property
    def is_repeat_loop(self) -> bool:
        return self.times >= REPEATS

    @property
    def is_varied_loop(self) -> bool:
        return self.varied >= self.varied_limit

    @property
    def varied_limit(self) -> int:
        is_failed_read = self.call.nature == "failure" and not self.call.may_write
        return REPEATS if is_failed_read else _VARIED[self.call.nature]


class Progress(Struct):
    """One conversation's recent calls, taken in the order of their answers."""

    by_key: dict[bytes, Verdict] = {}
    by_tool: dict[str, Verdict] = {}
    """The latest of each."""
    last_fruitless: dict[str, int] = {}
    """For each tool, the `number` of its last call that brought no news."""
    calls: int = 0
    news: int = 0
    writes: int = 0
    advances: int = 0
    fruitless: int = 0
    """The calls since the last news."""

    def judge(self, call: AnsweredCall) -> Verdict:
        """Where a call would stand as the next one. Nothing is changed until it is added."""
        verdict = Verdict(call, self.calls)
        if same := self._recent(self.by_key.get(_key(call)), call.asked):
            if call.has_answer_of(same.call):
                self._count(verdict, same)
            else:
                verdict.advances_on = same.number
        last = self._recent(self.by_tool.get(call.tool), call.asked)
        goes_on = last and last.news == self.news and verdict.advances_on is None
        if last and goes_on and _is_alike(last, call):
            verdict.varied, verdict.follows = last.varied + _was_had(last, call), last.number
            verdict.is_news = False
        if call.nature == "idle":
            verdict.is_news = False
        return verdict

    def _count(self, verdict: Verdict, same: Verdict) -> None:
        verdict.is_news = False
        verdict.is_exact = same.call.checksum == verdict.call.checksum
        if not self._counts_on(same):
            verdict.restarts = same.number
            return
        verdict.times, verdict.repeats = same.times, same.number
        if _was_had(same, verdict.call):
            # If only old answers have come since, what started the count anew is going round too.
            goes_round = 0 < self.calls - same.number - 1 < self.fruitless
            verdict.times += 2 if goes_round and same.restarts is not None else 1

    def add(self, verdict: Verdict) -> None:
        call = verdict.call
        self.calls += 1
        self.fruitless = 0 if verdict.is_news else self.fruitless + 1
        self.news += verdict.is_news
        self.writes += verdict.is_news and call.may_write and call.nature != "failure"
        self.advances += verdict.advances_on is not None
        verdict.news, verdict.writes, verdict.advances = self.news, self.writes, self.advances
        remember(self.by_key, _key(call), verdict, WINDOW)
        if not verdict.is_news:
            remember(self.last_fruitless, call.tool, verdict.number, WINDOW)
        remember(self.by_tool, call.tool, verdict, WINDOW)

    def is_over(self, now: Moment) -> bool:
        """Whether no later call will be compared with any of these."""
        return self._recent(next(reversed(self.by_tool.values()), None), now) is None

    def would_repeat(self, call: AnsweredCall) -> Verdict | None:
        """The earlier call whose count goes on if this one gets the same answer."""
        same = self.by_key.get(call.key) or self.by_key.get(call.bare_key or call.key)
        same = self._recent(same, call.asked)
        return same if same and self._counts_on(same) else None

    def has_fruitless(self, tool: str) -> bool:
        """False if the next call of this tool cannot be in a loop, whatever it is and gets."""
        return self.calls - self.last_fruitless.get(tool, -WINDOW - 1) <= WINDOW

    def tools_going_round(self, verdict: Verdict) -> list[str]:
        """The other tools that have repeated themselves since this call was last made."""
        since = verdict.number if verdict.repeats is None else verdict.repeats
        again = (each for each in self.by_key.values() if each.number > since and each.times > 1)
        tools = dict.fromkeys(each.call.tool for each in again)
        return [tool for tool in tools if tool != verdict.call.tool]

    def _recent(self, earlier: Verdict | None, asked: Moment) -> Verdict | None:
        if earlier is None or self.calls - earlier.number > WINDOW:
            return None
        return earlier if asked[0] - earlier.call.answered[0] < PAUSE_SECONDS * 1e6 else None

    def _counts_on(self, same: Verdict) -> bool:
        if self.advances != same.advances:
            return False
        if same.call.nature == "failure" or self.writes == same.writes:
            return True
        return same.call.size >= LONG_BYTES and self.news - same.news == 1


def _key(call: AnsweredCall) -> bytes:
    """A remark is all that an idle call has, so each remark is a call of its own."""
    return call.key if call.bare_key is None or call.nature == "idle" else call.bare_key


def _was_had(earlier: Verdict, call: AnsweredCall) -> bool:
    return earlier.call.answered <= call.asked


def _is_alike(earlier: Verdict, call: AnsweredCall) -> bool:
    other = earlier.call
    is_equal = (call.size, call.checksum) == (other.size, other.checksum)
    if call.shape:
        return (is_equal and call.size > 0) or call.has_shape_of(other)
    return is_equal and call.size >= LONG_BYTES
