"""Which of a request's recorded answers a client gets, given the writes that it has made.

Each answer has a trigger: the last write that was recorded since the same request was made before.
A client gets the answer whose trigger it has made most recently, and the earliest until it has
made one. An answer without a trigger changed by itself, as a poll's does, and follows the one
before it.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from operator import attrgetter

from msgspec import Struct

from replay.mock.candidates import SESSION_SPAN, Candidate, ClientProfile, leaves

WriteKey = tuple[bytes, int]
"""A request's key, and how often its session had made it before. Sessions share their writes."""


class RecordedWrites:
    """The recorded calls that may have changed the server's state."""

    def __init__(self, writes: Iterable[Candidate], ignores: bool) -> None:
        self._ignores = ignores
        self._by_position = {write.position: write for write in writes}
        self._positions = list(self._by_position)
        self.keys: dict[Candidate, WriteKey] = {}
        self._made: dict[tuple[int, bytes], list[Candidate]] = {}
        for write in self._by_position.values():
            made = self._made.setdefault((write.session, write.key), [])
            self.keys[write] = write.key, len(made)
            made.append(write)

    def repeats(self, write: Candidate) -> Iterator[Candidate]:
        """Each later time that its session made the same request."""
        made = self._made[write.session, write.key]
        return map(made.__getitem__, range(self.keys[write][1] + 1, len(made)))

    @cached_property
    def _by_name(self) -> dict[str, list[int]]:
        """For each string among their arguments, the positions of the writes that hold it."""
        by_name: dict[str, list[int]] = {}
        for position, write in self._by_position.items():
            for name in self.names(write):
                by_name.setdefault(name, []).append(position)
        return by_name

    def names(self, call: Candidate) -> list[str]:
        """The strings among its arguments. Its key has them all, unless some path is ignored."""
        params = call.request.params if self._ignores else call.params
        named = params.get("arguments" if call.tool else "uri")
        return list(dict.fromkeys(leaf for _, leaf in leaves(named) if type(leaf) is str and leaf))

    def count_before(self, call: Candidate) -> int:
        return bisect_left(self._positions, call.position)

    def last_before(self, read: Candidate, since: int) -> Candidate | None:
        """The last write from a position on that names what `read` names, else the last of all."""
        last = self._last(self._positions, since, read)
        if last is None:
            return None
        # The rarest name says most: every call to a git server names the same repository.
        holders = (self._by_name.get(name, []) for name in self.names(read))
        for positions in sorted(holders, key=len):
            if related := self._last(positions, since, read):
                return related
        return last

    def _last(self, positions: list[int], since: int, read: Candidate) -> Candidate | None:
        index = bisect_left(positions, read.position) - 1
        if index < 0 or positions[index] < since:
            return None
        return self._by_position[positions[index]]


class Choices(Struct, eq=False):
    """The candidates for one request, arranged for a client with one profile."""

    candidates: list[Candidate]
    profile: ClientProfile
    initial: set[Candidate] = set()
    """Those that a client can get before it has made any write."""
    opening: set[Candidate] = set()
    """Those before which their own session had made no write."""
    following: dict[Candidate, Candidate] = {}
    triggered: dict[WriteKey, list[Candidate]] = {}
    incidental: set[Candidate] = set()
    """Those whose trigger names something else, while another's names what was asked for."""
    best_likeness: tuple[bool, ...] = ()

    def arrange(self, writes: RecordedWrites) -> None:
        latest: dict[tuple[int, ClientProfile], Candidate] = {}
        names = set(writes.names(self.candidates[0]))
        related: list[tuple[Candidate, Candidate]] = []
        for index, candidate in enumerate(self.candidates):
            before = latest.get((candidate.session, candidate.profile))
            latest[candidate.session, candidate.profile] = candidate
            since = before.position + 1 if before else candidate.session * SESSION_SPAN
            trigger = writes.last_before(candidate, since)
            if not (trigger or before):
                self.opening.add(candidate)
                if index:  # the state may have outlived its session
                    trigger = writes.last_before(candidate, self.candidates[index - 1].position + 1)
            if trigger:
                self.triggered.setdefault(writes.keys[trigger], []).append(candidate)
                written = writes.names(trigger) if names else ()
                if not names.isdisjoint(written):
                    related.append((trigger, candidate))
                elif written:
                    self.incidental.add(candidate)
            elif before:
                self.following[before] = candidate
            else:
                self.initial.add(candidate)
        if not related:
            self.incidental.clear()
        for found in self.triggered.values():  # that a state outlived its session is only a guess
            found[:] = [each for each in found if each not in self.opening] or found
        self._add_repeats(related, writes)
        self.best_likeness = max(map(self.likeness, self.candidates))

    def _add_repeats(
        self, related: list[tuple[Candidate, Candidate]], writes: RecordedWrites
    ) -> None:
        """A trigger that was made again, with no answer of its own, leads where it led before."""
        for trigger, candidate in related:
            for write in writes.repeats(trigger):
                if writes.keys[write] in self.triggered:
                    break
                after = bisect_left(related, write.position, key=lambda pair: pair[1].position)
                if after == len(related) or related[after][0].position > write.position:
                    self.triggered[writes.keys[write]] = [candidate]

    def triggered_by(self, write: WriteKey, session: int) -> list[Candidate]:
        """Of the many sessions that may share a write, the client's will do if none beats it."""
        found, key = self.triggered[write], attrgetter("session")
        own = found[bisect_left(found, session, key=key) : bisect_right(found, session, key=key)]
        return own if self.best_likeness in map(self.likeness, own) else found

    def likeness(self, candidate: Candidate) -> tuple[bool, ...]:
        """How much the client that was recorded is like this one."""
        live, recorded = self.profile, candidate.profile
        return (
            live.modern == recorded.modern,
            live.samples == recorded.samples,
            live.capabilities == recorded.capabilities,
            live == recorded,
        )


class ClientHistory:
    """The calls that one client has made, and the answer that it last got to each request."""

    def __init__(self, writes: Callable[[], RecordedWrites]) -> None:
        """`writes` takes a pass over every recorded call, so it is asked only if need be."""
        self._writes = writes
        self._session = 0
        self._played: list[Candidate] = []
        self._made_at: dict[WriteKey, int] = {}  # for the first `_sorted` of those
        self._sorted = 0
        self._last: dict[Choices, tuple[Candidate, int]] = {}

    def choose(self, choices: Choices) -> Candidate:
        if len(choices.candidates) == 1:
            return choices.candidates[0]
        last, since = self._last.get(choices, (None, 0))
        chosen = self._triggered(choices, last, since) if choices.triggered else None
        if chosen is None:
            chosen = choices.following.get(last, last) if last else self._first(choices)
        self._last[choices] = chosen, len(self._played)
        return chosen

    def played(self, choices: Choices, candidate: Candidate) -> None:
        self._session = candidate.session
        self._played.append(candidate)
        if choices in self._last:
            self._last[choices] = candidate, len(self._played)

    def _triggered(self, choices: Choices, last: Candidate | None, since: int) -> Candidate | None:
        """The candidate that the client's writes lead to. The shorter side is the one searched."""
        triggered, made_at, keys = choices.triggered, self._made_at, self._writes().keys
        for index, call in enumerate(self._played[self._sorted :], self._sorted):
            if call in keys:
                made_at[keys[call]] = index
        self._sorted = len(self._played)
        if len(self._played) - since < len(triggered):
            fresh = [keys[call] for call in self._played[since:] if keys.get(call) in triggered]
        else:
            fresh = [write for write in triggered if made_at.get(write, -1) >= since]
        ranked = [
            (
                self._played[made_at[key]],
                each,
                (choices.likeness(each), each.session == self._session),
            )
            for key in sorted(fresh, key=made_at.__getitem__)
            for each in reversed(choices.triggered_by(key, self._session))
        ]
        best, chosen, preferred = max((rank for *_, rank in ranked), default=None), None, None
        for write, each, rank in ranked:
            is_incidental = each in choices.incidental
            if rank == best:
                if not (is_incidental and _precedes(each, chosen or last)):
                    chosen = preferred = each
            elif best and rank[0] == best[0] and not is_incidental and _precedes(preferred, write):
                chosen = each  # only another session asked again after that write
        return chosen

    def _first(self, choices: Choices) -> Candidate:
        earliest = min(choices.opening or choices.candidates, key=attrgetter("position"))

        def rank(candidate: Candidate) -> tuple[bool, ...]:
            modern, samples, *rest = choices.likeness(candidate)
            is_initial = candidate in choices.initial
            is_of_this_session = is_initial and candidate.session == self._session
            is_early = is_initial or candidate is earliest
            return modern, samples, is_early, *rest, is_of_this_session

        return max(choices.candidates, key=rank)


def _precedes(one: Candidate | None, other: Candidate | None) -> bool:
    return bool(one and other and one.session == other.session and one.position < other.position)
