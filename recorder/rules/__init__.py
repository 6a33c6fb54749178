"""The rules, one to a file, and the order in which a request meets them."""

from functools import partial

from recorder.core.flows import Proceed, Rule, forward
from recorder.core.state import State
from recorder.rules import determinism, repeats


def chains(state: State) -> dict[str, Proceed]:
    """For each method that the policy has a rule for: its rules, outermost first."""
    policy = state.start.policy
    rules: list[tuple[str, Rule]] = []
    if policy.repeats.notes:
        rules.append(("tools/list", partial(determinism.mark_listing, state)))
        rules.append(("tools/call", partial(repeats.note_repeats, state)))
    chained: dict[str, Proceed] = {}
    for method, rule in reversed(rules):
        chained[method] = partial(rule, chained.get(method, forward))
    return chained
