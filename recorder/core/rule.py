"""How a rule declares itself. `flows` has what its steps are made of."""

from collections.abc import Callable, Iterable, Mapping
from functools import partial

from msgspec import Struct

from recorder.core.events import Event
from recorder.core.flows import Call, Flow, Proceed, forward
from recorder.core.state import Memory
from recorder.policy import Policy


class Rule(Struct, frozen=True, kw_only=True):
    name: str
    """As the log's `rule` column has it."""
    is_on: Callable[[Policy], bool]
    steps: Mapping[str, Callable[[Proceed, Call], Flow]]
    """What it does with a client's request, by method."""
    memory: type[Memory] | None = None
    """Its part of the state."""
    reads_live: Callable[[Call, Event], bool] | None = None
    """Whether it reads a secret in this input: the call, or an answer that came for the call.

    It is asked only of an input with a secret, and must judge by `message.logged`. A yes is logged,
    and replay then lets this rule decide otherwise on this call. What the rule writes is also
    searched for pieces of secrets. A rule without it must decide from `message.logged` alone.
    """


def in_request(call: Call, event: Event) -> bool:
    return event is call.event


def in_answer(call: Call, event: Event) -> bool:
    return event.request == call.event.seq


def chains(rules: Iterable[Rule]) -> dict[str, Proceed]:
    """For each method that has a rule: where a request enters the first of them."""
    chained: dict[str, Proceed] = {}
    for rule in reversed(list(rules)):
        for method, step in rule.steps.items():
            chained[method] = partial(step, chained.get(method, forward))
    return chained
