"""The step that every input goes through: decide, store, apply."""

from collections.abc import Callable

from recorder.core.decide import Decider
from recorder.core.events import Event, Start
from recorder.core.state import State, apply
from recorder.rules import chains

Store = Callable[[list[Event]], list[Event]]
"""Takes events as they were decided, and returns them as the log holds them."""


class Proxy:
    def __init__(self, start: Start, store: Store) -> None:
        self.state = State.initial(start)
        self.decider = Decider(self.state, chains(self.state))
        self._store = store

    def step(self, event: Event) -> list[Event]:
        """The input and all that it caused, with live bytes. Send those that have a target."""
        state, decider = self.state, self.decider
        decided = decider.decide(event)
        for stored in self._store(decided):
            apply(state, stored)
        while decider.waiting and (more := decider.resume()) is not None:
            for stored in self._store(more):
                apply(state, stored)
            decided = decided + more
        return decided
