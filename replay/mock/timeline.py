"""Which of a question's recorded answers a client gets, given the writes that it has made.

Each answer has a trigger: the last write that was recorded since the question was asked before.
A client gets the answer whose trigger it has made most recently, and the earliest until it has
made one. An answer without a trigger changed by itself, as a poll's does, and follows the one
before it.
"""

from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterable
from functools import cached_property
from operator import attrgetter

from msgspec import Struct

from replay.mock.meaning import Manner, leaves
from replay.mock.takes import Take

Write = tuple[bytes, int]
"""A request's key, and how often its session had made it before. Sessions share their writes."""


class Writes:
    """The recorded calls that may have changed the server's state."""

    def __init__(self, takes: Iterable[Take]) -> None:
        self._takes = {take.position: take for take in takes}
        self._positions = list(self._takes)
        self.of: dict[Take, Write] = {}
        made: Counter[tuple[int, bytes]] = Counter()
        for take in self._takes.values():
            self.of[take] = take.key, made[take.session, take.key]
            made[take.session, take.key] += 1

    @cached_property
    def _naming(self) -> dict[str, list[int]]:
        """For each string among their arguments, the positions of the writes that hold it."""
        naming: dict[str, list[int]] = {}
        for position, take in self._takes.items():
            for name in _names(take):
                naming.setdefault(name, []).append(position)
        return naming

    def last_before(self, read: Take, since: int) -> Take | None:
        """The last write from a position on that names what `read` names, else the last of all."""
        last = _last(self._positions, since, read.position)
        if last < 0:
            return None
        # The rarest name says most: every call to a git server names the same repository.
        for writes in sorted((self._naming.get(name, []) for name in _names(read)), key=len):
            if (related := _last(writes, since, read.position)) >= 0:
                return self._takes[related]
        return self._takes[last]


def _names(take: Take) -> list[str]:
    params = take.request.params
    named = params.get("arguments") if take.request.tool else params.get("uri")
    return list(dict.fromkeys(leaf for _, leaf in leaves(named) if type(leaf) is str and leaf))


def _last(positions: list[int], since: int, before: int) -> int:
    index = bisect_left(positions, before) - 1
    return positions[index] if index >= 0 and positions[index] >= since else -1


class Answers(Struct, eq=False):
    """The takes that answer one question, arranged for a client of one manner."""

    takes: list[Take]
    manner: Manner
    firsts: set[Take] = set()
    """Those that a client can get before it has made any write."""
    following: dict[Take, Take] = {}
    triggered: dict[Write, list[Take]] = {}
    incidental: set[Take] = set()
    """Those whose trigger names something else, while another's names what was asked for."""
    best: tuple[bool, ...] = ()
    """The greatest likeness among them."""

    def arrange(self, writes: Writes, session_starts: list[int]) -> None:
        latest: dict[tuple[int, Manner], Take] = {}
        names, is_named = set(_names(self.takes[0])), False
        for index, take in enumerate(self.takes):
            before = latest.get((take.session, take.manner))
            latest[take.session, take.manner] = take
            since = before.position + 1 if before else session_starts[take.session]
            trigger = writes.last_before(take, since)
            if not (trigger or before) and index:  # the state may have outlived its session
                trigger = writes.last_before(take, self.takes[index - 1].position + 1)
            if trigger:
                self.triggered.setdefault(writes.of[trigger], []).append(take)
                theirs = _names(trigger) if names else ()
                if not names.isdisjoint(theirs):
                    is_named = True
                elif theirs:
                    self.incidental.add(take)
            elif before:
                self.following[before] = take
            else:
                self.firsts.add(take)
        if not is_named:
            self.incidental.clear()
        self.best = max(map(self.likeness, self.takes))

    def triggered_by(self, write: Write, session: int) -> list[Take]:
        """Of the many sessions that may share a write, the client's will do if none beats it."""
        takes, of = self.triggered[write], attrgetter("session")
        own = takes[bisect_left(takes, session, key=of) : bisect_right(takes, session, key=of)]
        return own if self.best in map(self.likeness, own) else takes

    def likeness(self, take: Take) -> tuple[bool, ...]:
        """How much the client that was recorded is like this one."""
        mine, theirs = self.manner, take.manner
        return (
            mine.modern == theirs.modern,
            mine.samples == theirs.samples,
            mine.capabilities == theirs.capabilities,
            mine == theirs,
        )


class Timeline:
    """Where one client stands in the recording."""

    def __init__(self) -> None:
        self._session = 0
        self._history: list[Write] = []
        self._made_at: dict[Write, int] = {}
        self._last: dict[Answers, tuple[Take, int]] = {}

    def choose(self, answers: Answers) -> Take:
        if len(answers.takes) == 1:
            return answers.takes[0]
        last, since = self._last.get(answers, (None, 0))
        take = self._triggered(answers, last, since)
        if take is None:
            take = answers.following.get(last, last) if last else self._first(answers)
        self._last[answers] = take, len(self._history)
        return take

    def played(self, answers: Answers, take: Take, write: Write | None) -> None:
        self._session = take.session
        if write:
            self._made_at[write] = len(self._history)
            self._history.append(write)
        if answers in self._last:
            self._last[answers] = take, len(self._history)

    def _triggered(self, answers: Answers, last: Take | None, since: int) -> Take | None:
        """The take that the client's writes lead to. The shorter side is the one searched."""
        triggered, made_at = answers.triggered, self._made_at
        if len(self._history) - since < len(triggered):
            fresh = [write for write in self._history[since:] if write in triggered]
        else:
            fresh = [write for write in triggered if made_at.get(write, -1) >= since]
        ranked = {
            take: (answers.likeness(take), take.session == self._session)
            for write in sorted(fresh, key=made_at.__getitem__)
            for take in reversed(answers.triggered_by(write, self._session))
        }
        best, chosen = max(ranked.values(), default=None), None
        for take, rank in ranked.items():
            now = chosen or last
            goes_back = now and now.session == take.session and now.position > take.position
            if rank == best and not (goes_back and take in answers.incidental):
                chosen = take
        return chosen

    def _first(self, answers: Answers) -> Take:
        def rank(take: Take) -> tuple[bool, ...]:
            era, samples, *rest = answers.likeness(take)
            is_first = take in answers.firsts
            is_early = is_first or take is answers.takes[0]
            return era, samples, is_early, *rest, is_first and take.session == self._session

        return max(answers.takes, key=rank)
