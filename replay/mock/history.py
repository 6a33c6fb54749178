"""Which of a request's recorded answers a client gets, given what it has done so far.

While its calls are those of a recorded session, it gets that session's answers. After that it gets
an answer that came after the same writes, of those that touch the request. If there is none, a read
is a miss. Of several, it gets the one that its latest write led to, or else they play in turn.
"""

from bisect import bisect_left
from collections import Counter, defaultdict
from heapq import merge

from replay.mock.candidates import Candidate
from replay.mock.choices import Choices, are_alike
from replay.mock.effects import Aftermath
from replay.mock.misses import StaleError


class _View:
    """What one client's calls mean for one request."""

    def __init__(self) -> None:
        self.last: Candidate | None = None
        self.first_asked = self.last_asked = self.considered = 0
        """Each is a number of the client's calls."""
        self.state = Aftermath()
        self.touching: list[Candidate] = []
        self.doubtful: list[Candidate] = []
        """Those of `touching` that may not be writes at all. They are no part of `state`."""


class ClientHistory:
    """The calls that one client has made, and the answer that it last got to each request."""

    def __init__(self) -> None:
        self._session, self._trail = 0, b""
        self._steps: list[tuple[Candidate, int]] = []
        """Each with how often the client had made that request with success before."""
        self._made = Counter[bytes]()
        self._writes = defaultdict[str | None, list[int]](list)
        """The places in `_steps` of the sure writes, under None, and of each tool's other ones."""
        self._sorted = 0
        self._views = defaultdict[Choices, _View](_View)
        self._forks = defaultdict[int, list[tuple[Candidate, Candidate]]](list)
        """By session: its answers to the client's very calls, each with the one that was played."""

    def choose(self, choices: Choices) -> Candidate:
        """Raises StaleError."""
        view = self._views[choices]
        is_asked_again = view.last and view.last_asked == len(self._steps)
        if is_asked_again and not choices.candidates[0].is_step:
            return self._by_writes(choices, view, [])
        on_trail = choices.by_trail.get(self._trail, [])
        on_trail = sorted(on_trail, key=lambda each: self._rank(choices, each), reverse=True)
        agreeing = next(filter(self._agrees, on_trail), None)
        return agreeing or self._by_writes(choices, view, on_trail)

    def played(self, choices: Choices, chosen: Candidate) -> None:
        if chosen.is_step:
            for rival in choices.by_trail.get(self._trail, ()):
                if rival is not chosen:
                    self._forks[rival.session].append((rival, chosen))
            self._session, self._trail = chosen.session, chosen.extending(self._trail)
            self._steps.append((chosen, self._made[chosen.key]))
            self._made[chosen.key] += chosen.succeeded
        view = self._views[choices]
        view.first_asked = view.first_asked if view.last else len(self._steps)
        view.last, view.last_asked = chosen, len(self._steps)

    def _rank(self, choices: Choices, each: Candidate) -> tuple[object, ...]:
        return bool(self._steps) and each.session == self._session, choices.likeness(each)

    def _agrees(self, candidate: Candidate) -> bool:
        """Whether its session had the answers that the client got to the same calls."""
        forks = self._forks[candidate.session]
        while forks and are_alike(*forks[-1]):
            forks.pop()
        return not forks

    def _by_writes(self, choices: Choices, view: _View, on_trail: list[Candidate]) -> Candidate:
        """Those `on_trail` contradict an earlier answer, so they are only better than a miss."""
        first, *others = choices.suited
        if not others and not (self._steps and first.is_step and not choices.effect.writes):
            return first
        fitting = self._fitting(choices, view) if self._steps and first.is_step else choices.suited
        if on_trail:
            fitting = [c for c in fitting if c.session == self._session and self._agrees(c)]
            is_sure = all(choices.index.effect(each).writes for each in view.touching)
            if not (fitting and is_sure and view.state.digest in choices.by_state):
                return on_trail[0]
        if not fitting and not choices.effect.writes:
            raise StaleError(view.touching[-1])
        return self._next(choices, view, fitting or choices.suited)

    def _fitting(self, choices: Choices, view: _View) -> list[Candidate]:
        """The answers that came after the client's writes."""
        index = choices.index
        for turn in self._writes_since(view.considered, choices):
            if choices.touches(step := self._steps[turn][0]):
                if (effect := index.effect(step)).writes:
                    view.state.add(effect)
                elif step.key in choices.idle:
                    continue
                elif choices.effect.reads or (view.last and turn >= view.first_asked):
                    view.doubtful.append(step)
                view.touching.append(step)
        view.considered, digest = len(self._steps), view.state.digest
        if len(choices.suited) == 1 and not (digest or view.doubtful):
            return choices.suited
        found = choices.by_state.get(digest) or (
            choices.carried.get(digest, []) if digest else choices.suited
        )
        return choices.after(view.doubtful, found) if view.doubtful else found

    def _writes_since(self, first: int, choices: Choices) -> list[int]:
        """Of a request's own tool only the sure ones, so that most clients have none to weigh."""
        for turn, (step, _) in enumerate(self._steps[self._sorted :], self._sorted):
            if step in choices.index.turns and not (effect := choices.index.effect(step)).reads:
                self._writes[None if effect.writes else effect.tool].append(turn)
        self._sorted, own = len(self._steps), choices.effect.tool
        others = (turns for tool, turns in self._writes.items() if tool is None or tool != own)
        return [*merge(*(turns[bisect_left(turns, first) :] for turns in others))]

    def _next(self, choices: Choices, view: _View, fitting: list[Candidate]) -> Candidate:
        if len(choices.suited) == 1:
            return fitting[0]
        last = view.last if view.last in fitting else None
        for step, turn in reversed(self._steps[view.last_asked :]):
            led_to = choices.triggered.get((step.key, turn), []) if step.succeeded else []
            if last and led_to and not choices.touches(step):  # it turns no poll back
                led_to = [c for c in led_to if c.position > last.position]
            if led_to and (found := {*led_to}.intersection(fitting)):
                return max(
                    found,
                    key=lambda each: (
                        bool(choices.writes_before(each)),  # or the state outlived a session
                        self._agrees(each),
                        self._rank(choices, each),
                        -each.position,
                    ),
                )
        if last:
            return choices.following.get(last, last)
        ranked = sorted(fitting, key=lambda each: self._rank(choices, each), reverse=True)
        if view.touching or fitting[0].session == fitting[-1].session:
            return next(filter(self._agrees, ranked), ranked[0])
        openers = (c for c in ranked if not choices.previous[c] and self._agrees(c))
        untouched = (c for c in openers if not any(map(choices.touches, choices.writes_before(c))))
        return next(untouched, ranked[0])
