"""The rules, one to a file, and the order in which a request meets them."""

from collections.abc import Iterator
from functools import partial

from recorder.core.flows import Proceed, Rule, forward
from recorder.core.state import State
from recorder.rules import determinism, repeats
from recorder.rules.turns import Turns

LIST, CALL = "tools/list", "tools/call"


def chains(state: State) -> dict[str, Proceed]:
    """For each method that the policy has a rule for: where a request enters its rules."""
    chained: dict[str, Proceed] = {}
    for method, rule in reversed(list(_rules(state))):
        chained[method] = partial(rule, chained.get(method, forward))
    return chained


def _rules(state: State) -> Iterator[tuple[str, Rule]]:
    """Outermost first. A rule that the policy does not use is not even imported."""
    policy = state.start.policy
    turns = Turns(has_neighbours=state.start.transport != "stdio")
    if policy.repeats.notes:
        yield LIST, partial(determinism.mark_listing, state)
    if policy.guards:
        from recorder.rules import shape

        yield CALL, shape.refuse_unreadable
    if policy.filters:
        from recorder.rules.groups import Groups

        yield from Groups(state).rules()
    if policy.edit:
        from recorder.rules.edits import Edits

        edits = Edits(state, policy.edit, turns)
        yield from [(LIST, edits.listing), (CALL, edits.call)]
    if policy.sql.read_only and policy.sql.writes != "allow":
        from recorder.rules import sql

        yield CALL, partial(sql.keep_read_only, policy.sql)
    if policy.asks:
        from recorder.rules.confirm import Confirmations

        yield CALL, Confirmations(state, turns).call
    if policy.repeats.warn_loops:
        from recorder.rules import warnings

        yield CALL, partial(warnings.warn_of_loops, state)
    if policy.repeats.notes:
        yield CALL, partial(repeats.note_repeats, state)
    if policy.identifiers.propagate or policy.arguments_as_body:
        from recorder.rules import identifiers

        yield from identifiers.rules(state)
    if policy.tools.mode != "full":
        from recorder.rules import server

        yield LIST, server.join_pages
