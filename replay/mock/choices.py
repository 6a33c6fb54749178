"""The recorded answers to one request, and the writes that each of them came after."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import groupby
from operator import attrgetter

from recorder.protocol import volatile, wire
from recorder.protocol.keys import substance
from replay.mock.candidates import SESSION_SPAN, Candidate, ClientProfile
from replay.mock.effects import Aftermath, Effect, words
from replay.mock.index import CallIndex
from replay.mock.playable import playable

_position = attrgetter("position")


class Choices:
    """The candidates, in order, for a client with one profile. All else is found on demand."""

    def __init__(self, index: CallIndex, candidates: list[Candidate], profile: ClientProfile):
        self.index, self.candidates, self.profile = index, candidates, profile

    def likeness(self, candidate: Candidate) -> tuple[bool, ...]:
        """How much the client that was recorded is like this one."""
        live, recorded = self.profile, candidate.profile
        return (
            live.modern == recorded.modern,
            live.samples == recorded.samples,
            live.capabilities == recorded.capabilities,
            live == recorded,
        )

    @cached_property
    def suited(self) -> list[Candidate]:
        """Where the client has a part in the answer, only those of the likest clients."""
        samples = {each.profile: each for each in self.candidates}.values()
        if len(samples) == 1 or not any(each.involves_client for each in samples):
            return self.candidates
        best = max(map(self.likeness, samples))[:3]
        return [each for each in self.candidates if self.likeness(each)[:3] == best]

    @cached_property
    def by_trail(self) -> dict[bytes, list[Candidate]]:
        found: dict[bytes, list[Candidate]] = {}
        for each in self.suited:
            found.setdefault(each.trail, []).append(each)
        return found

    @cached_property
    def effect(self) -> Effect:
        return self.index.effect(self.candidates[0])

    def touches(self, write: Candidate) -> bool:
        live = self.index.added_live
        if live and write.session not in live and self._sessions <= live:
            return False  # the user had put the live server in the state that the request needs
        effect = self.index.effect(write)
        if effect.reads or (effect.tool == self.effect.tool and not effect.writes):
            return False
        return effect.touches(self.effect, lambda: self._words, self._is_linked)

    @cached_property
    def _is_linked(self) -> bool:
        """Whether what is written elsewhere may reach this request."""
        if self.effect.tables:
            return self.index.links_tables
        moves = (each for each in map(self.index.effect, self.index.moves) if len(each.paths) > 1)
        return any(each.touches(self.effect, lambda: self._words, linked=False) for each in moves)

    @cached_property
    def _sessions(self) -> set[int]:
        return {each.session for each in self.candidates}

    @cached_property
    def _words(self) -> set[str]:
        return words([substance(self.candidates[end].response()) for end in (0, -1)])

    def writes_before(self, answer: Candidate, start: int | None = None) -> list[Candidate]:
        """From a position on, or else in its session."""
        writes = self.index.writes
        start = answer.session * SESSION_SPAN if start is None else start
        first, end = (bisect_left(writes, at, key=_position) for at in (start, answer.position))
        return writes[first:end]

    @cached_property
    def previous(self) -> dict[Candidate, Candidate | None]:
        """Before each answer, the one that the same client had got."""
        found: dict[Candidate, Candidate | None] = {}
        latest: dict[tuple[int, ClientProfile], Candidate] = {}
        for each in self.suited:
            found[each] = latest.get((each.session, each.profile))
            latest[each.session, each.profile] = each
        return found

    @cached_property
    def following(self) -> dict[Candidate, Candidate]:
        """The answers that changed by themselves, with no write between, as a poll's do."""
        pairs = ((before, after) for after, before in self.previous.items() if before)
        return {a: b for a, b in pairs if not self.writes_before(b, a.position + 1)}

    @cached_property
    def triggered(self) -> dict[tuple[bytes, int], list[Candidate]]:
        """By the last write since the answer before, preferably one that touches the request."""
        found: dict[tuple[bytes, int], list[Candidate]] = {}
        earlier = None
        for each, before in self.previous.items():
            writes = self.writes_before(each, before.position + 1 if before else None)
            if not (writes or before) and earlier:  # the state may have outlived its session
                writes = self.writes_before(each, earlier.position + 1)
            if writes:
                write = next(filter(self.touches, reversed(writes)), writes[-1])
                found.setdefault((write.key, self.index.turns[write]), []).append(each)
            earlier = each
        return found

    @cached_property
    def idle(self) -> set[bytes]:
        """The keys of the writes that came between answers, if the answer never changed."""
        pairs = [(before, after) for after, before in self.previous.items() if before]
        if not pairs or not all(are_alike(self.suited[0], each) for each in self.suited):
            return set()
        return {write.key for a, b in pairs for write in self.writes_before(b, a.position)}

    @cached_property
    def by_state(self) -> dict[int, list[Candidate]]:
        """By the digest of the sure writes before them that touch the request."""
        found: dict[int, list[Candidate]] = {}
        for session, answers in groupby(self.suited, attrgetter("session")):
            for each, digest, _ in self._states([*answers], session * SESSION_SPAN):
                found.setdefault(digest, []).append(each)
        return found

    @cached_property
    def carried(self) -> dict[int, list[Candidate]]:
        """The same over all sessions, for answers that show a write of an earlier session."""
        found: dict[int, list[Candidate]] = {}
        if len(self._sessions) > 1:
            initial = words(self.suited[0].response())
            for each, digest, write in self._states(self.suited, 0):
                is_earlier = write and write.session < each.session
                if write and is_earlier and words(write.params) & words(each.response()) - initial:
                    found.setdefault(digest, []).append(each)
        return found

    def _states(
        self, answers: list[Candidate], start: int
    ) -> Iterator[tuple[Candidate, int, Candidate | None]]:
        state, last = Aftermath(), None
        for each in answers:
            for write in self.writes_before(each, start):
                if (effect := self.index.effect(write)).writes and self.touches(write):
                    state.add(effect)
                    last = write
            start = each.position
            yield each, state.digest, last

    def after(self, made: list[Candidate], answers: list[Candidate]) -> list[Candidate]:
        """The answers whose sessions had made these writes, in this order, among others."""
        found: list[Candidate] = []
        for _, group in groupby(answers, attrgetter("session")):
            own = [*group]
            recorded, write = iter(self.writes_before(own[-1])), None
            for each in made:
                key = self.index.effect(each).key
                write = next((w for w in recorded if self.index.effect(w).key == key), own[-1])
            found += (each for each in own if not write or each.position > write.position)
        return found


def arranged(
    index: CallIndex, candidates: Iterable[Candidate], profile: ClientProfile
) -> Choices | None:
    """Those that can be played to a client with this profile, if there are any."""
    found = playable(candidates, profile)
    return Choices(index, found, profile) if found else None


def are_alike(one: Candidate, other: Candidate) -> bool:
    """Whether two answers differ at most in times and fresh ids."""
    texts = (wire.canonical(substance(each.response())) for each in (one, other))
    return one is other or len({*map(volatile.steady_digest, texts)}) == 1
