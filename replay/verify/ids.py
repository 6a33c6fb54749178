"""Put a live run's ids into recorded requests, and hold back a request whose id is in doubt.

A wrong id on an allowed call would change or delete something that the recording never touched.
"""

import re

from recorder.protocol import wire
from recorder.protocol.wire import Json, as_object
from recorder.terminal import printable
from replay.compare.differences import Difference
from replay.compare.steps import Step
from replay.normalise import Follower
from replay.normalise.following import Unbound
from replay.normalise.leaves import leaves
from replay.normalise.shapes import is_numeric_id
from replay.normalise.tokens import NUMBERED
from replay.verify.baseline import Baseline
from replay.verify.session import Skip

_SMALL_NUMBER = re.compile(r"\d{1,4}")
_OWNER = re.compile(r"(.+?)[_-]?(?:id|Id|ID)s?")
_NUMBER = re.compile(r"\d+")


class LiveIds:
    def __init__(self, baseline: Baseline, follower: Follower) -> None:
        self.skipped: set[str] = set()
        """The names of the steps that were not run."""
        self._baseline, self._follower = baseline, follower
        self._changed: dict[str, str] = {}

    def require_unchanged(self, request: Json) -> None:
        """Raises `Skip` if a numeric id was in an answer that differed, and so was not rebound."""
        if not self._changed:
            return
        for key, leaf in leaves(request):
            if is_numeric_id(key, leaf) and (name := self._changed.get(str(leaf))):
                raise Skip(f"it depends on {name}, where id {leaf} changed")

    def rebound(self, request: Json) -> Json:
        """Raises `Skip`."""
        try:
            return as_object(self._follower.rebound(request, self._vet))
        except Unbound as unbound:
            origin = self._origin(str(unbound))
            raise Skip(f"it depends on {origin.name}, which gave no {unbound} this time") from None

    def differ(self, step: Step, found: list[Difference]) -> None:
        """Note the numbers that an answer no longer holds, though they may be ids."""
        for each in found:
            if isinstance(each.old, str) or is_numeric_id(str(each.path[-1]), each.old):
                kept = _NUMBER.findall(each.new) if isinstance(each.new, str) else ()
                gone = set(_NUMBER.findall(self._as_recorded(each))).difference(kept)
                self._changed |= dict.fromkeys(gone, step.name)

    def _as_recorded(self, difference: Difference) -> str:
        """The old text, with the ids that the new one lacks spelled out, and no other token."""

        def spelled(token: re.Match[str]) -> str:
            value = self._baseline.normaliser.values.get(token[0], "")
            return value if value.isdecimal() and token[0] not in str(difference.new) else ""

        return NUMBERED.sub(spelled, str(difference.old))

    def _origin(self, token: str) -> Step:
        """Raises `Skip` if it did not run: what stood in the id's place later is another thing."""
        origin = self._baseline.origins[token]
        if origin.name in self.skipped:
            raise Skip(f"it depends on {origin.name}, which was skipped")
        return origin

    def _vet(self, key: str, token: str) -> None:
        """Small numbers recur: order 7 may have become order 8, while product 7 is still 7."""
        origin, recorded = self._origin(token), self._baseline.normaliser.values[token]
        if _SMALL_NUMBER.fullmatch(recorded) and (owner := _OWNER.fullmatch(key)):
            said = wire.dump([origin.subject, origin.answer]).decode()
            if owner[1].lower() not in said.lower():
                raise Skip(
                    f"its {printable(key)} {recorded} may or may not be the id "
                    f"that {origin.name} gave, which changed"
                )
