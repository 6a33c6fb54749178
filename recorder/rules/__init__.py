"""The rules, and the one registry of them.

A rule is a module with a `RULE` (see `core.rule`), listed in `REGISTRY`. Nothing outside this
package knows one by name. A rule never changes the state and does no I/O: it yields effects.
"""

from msgspec.structs import replace

from recorder.core.events import Start
from recorder.core.rule import Rule
from recorder.policy import Policy
from recorder.rules import bodies, headers, identifiers, misfits, shape
from recorder.rules.confirm import rule as confirm
from recorder.rules.edits import rule as edits
from recorder.rules.groups import announcements, pages
from recorder.rules.groups import rule as groups
from recorder.rules.loops import copies, determinism, notes, warnings
from recorder.rules.sql import rule as sql

VERSION = 3
"""Raise it when a release decides or words anything differently for the same inputs. A session
that was recorded under another version is shown as it was logged, and not checked again."""

REGISTRY = [
    determinism.RULE,
    shape.RULE,
    warnings.RULE,
    groups.RULE,
    announcements.RULE,
    misfits.RULE,
    edits.RULE,
    sql.RULE,
    confirm.RULE,
    copies.RULE,
    notes.RULE,
    identifiers.RULE,
    bodies.RULE,
    pages.RULE,
    headers.RULE,
]
"""In the order in which a request meets them. An answer meets them in reverse."""


def under(start: Start, policy: Policy) -> Start:
    """The start of a session that runs this build's rules under `policy`."""
    names = tuple(rule.name for rule in REGISTRY if rule.is_on(policy))
    return replace(start, policy=policy, rules=names, rules_version=VERSION, unknown_settings=())


def of(start: Start) -> list[Rule]:
    """The rules that a session runs."""
    return [rule for rule in REGISTRY if rule.name in start.rules and rule.is_on(start.policy)]
