"""The step that every input goes through: decide, store, apply."""

from collections.abc import Callable, Sequence

from recorder.core.decide import Decider
from recorder.core.events import Event, Start
from recorder.core.rule import Rule
from recorder.core.state import State, apply

Store = Callable[[list[Event]], list[Event]]
"""Takes events as they were decided, and returns them as the log holds them."""


class Proxy:
    def __init__(self, start: Start, rules: Sequence[Rule], store: Store) -> None:
        self.state = State.initial(start, (rule.memory for rule in rules if rule.memory))
        self.decider = Decider(self.state, rules)
        self._store = store

    def step(self, event: Event) -> list[Event]:
        """The input and all that it caused, with live bytes. Send those that have a target."""
        state, decider = self.state, self.decider
        decided = decider.decide(event)
        for stored in self._store(decided):
            apply(state, stored)
        if decider.held.waiting or (state.routes and state.routes.has_culprit):
            return decided + self.resume()
        return decided

    def resume(self) -> list[Event]:
        """Go on with each call that has waited for the state to be as it now is."""
        decided = []
        while (more := self.decider.resume()) is not None:
            for stored in self._store(more):
                apply(self.state, stored)
            decided += more
        return decided
