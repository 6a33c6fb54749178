"""Put a live run's ids into recorded requests, and hold back a request whose id is in doubt.

A wrong id on an allowed call would change or delete something that the recording never touched.
"""

import re
from functools import partial
from typing import Any

from recorder.protocol import wire
from recorder.protocol.tools import name_words
from recorder.protocol.wire import Json, as_object
from recorder.terminal import printable
from replay.compare.differences import Difference
from replay.compare.steps import Step
from replay.normalise.counterparts import Counterparts
from replay.normalise.leaves import leaves, replaced
from replay.normalise.shapes import Piece, as_text, is_id_key, is_numeric_id, values_in
from replay.normalise.tokens import TOKEN, renamed
from replay.verify.session import Skip

_SMALL_NUMBER = re.compile(r"\d{1,4}")
_NUMBER = re.compile(r"\d+")
_NO_THINGS = {
    *("get", "read", "show", "view", "fetch", "find", "list", "create", "add", "new", "make"),
    *("set", "update", "edit", "delete", "remove", "cancel", "close", "by", "id", "for", "to"),
}


class LiveIds:
    def __init__(self, steps: list[Step], counterparts: Counterparts) -> None:
        self._steps, self._counterparts = {step.name: step for step in steps}, counterparts
        self._skipped: set[str] = set()
        self._differing: dict[str, Json] = {}
        """The live outcome of each step that did not go as recorded."""
        self._changed: dict[str, str] = {}
        tools = {step.subject for step in steps if step.method == "tools/call"}
        self._in_all_names = set.intersection(*map(_things, tools)) if tools else set()

    def skip(self, step: Step) -> None:
        self._skipped.add(step.name)

    def differ(self, step: Step, live: Json, found: list[Difference]) -> None:
        """Note the numbers that an answer no longer holds, though they may be ids."""
        self._differing[step.name] = live
        for each in found:
            if isinstance(each.old, str) or is_numeric_id(str(each.path[-1]), each.old):
                kept = _NUMBER.findall(each.new) if isinstance(each.new, str) else ()
                gone = set(_NUMBER.findall(TOKEN.sub("", str(each.old)))).difference(kept)
                self._changed |= dict.fromkeys(gone, step.name)

    def require_unchanged(self, request: Json) -> None:
        """Raises `Skip` if a numeric id was in an answer that differed, and so was not rebound."""
        if not self._changed:
            return
        for key, leaf in leaves(request):
            if is_numeric_id(key, leaf) and (name := self._changed.get(str(leaf))):
                raise Skip(f"it depends on {name}, where id {leaf} changed")

    def is_minted(self, value: Any) -> bool:
        """Whether an answer held this first."""
        return any(map(self._counterparts.origin, values_in(value)))

    def rebound(self, request: Json, tool: str = "") -> Json:
        """Raises `Skip`."""
        if not (self._counterparts.bound or self._skipped or self._differing):
            return request
        return as_object(replaced(request, partial(self._rebound_leaf, tool)))

    def _rebound_leaf(self, tool: str, key: str, leaf: Any) -> Any:
        text = leaf if isinstance(leaf, str) else as_text(key, leaf)
        if text is None:
            return leaf
        live = renamed(key, text, partial(self._counterpart, tool, key), self._counterparts.bound)
        if live == text:
            return leaf
        return int(live) if type(leaf) is int and live.isdecimal() else live

    def _counterpart(self, tool: str, key: str, value: Piece) -> str | None:
        pair, origin = self._counterparts.bound.get(value.key), self._counterparts.origin(value.key)
        if pair:
            if origin and _SMALL_NUMBER.fullmatch(value.text):
                self._vet(tool, key, value.text, self._steps[origin])
            return pair.new.text
        if value.shape in ("time", "folder", "secret"):  # the environment may have a secret
            return None
        if origin in self._skipped:
            raise Skip(f"it depends on {origin}, which was skipped")
        if origin in self._differing and value.key not in values_in(self._differing[origin]):
            raise Skip(f"it depends on {origin}, which gave no such {value.kind} this time")
        return None

    def _vet(self, tool: str, key: str, recorded: str, origin: Step) -> None:
        """Small numbers recur: order 7 may have become order 8, while product 7 is still 7.

        The key says what the id is of, or else the tool's name does.
        """
        things = _things(key) if is_id_key(key) else set()
        things = things or _things(tool) - self._in_all_names
        said = wire.dump([origin.subject, origin.answer]).decode().lower()
        if things and not any(thing in said for thing in things):
            raise Skip(
                f"its {printable(key)} {recorded} may or may not be the id "
                f"that {origin.name} gave, which changed"
            )


def _things(name: str) -> set[str]:
    """What a tool's or key's name speaks of: `order` for `getOrdersById`."""
    return {word.removesuffix("s") for word in name_words(name)} - _NO_THINGS
