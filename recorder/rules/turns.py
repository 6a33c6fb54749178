"""Writes take turns, from the read that they rest on to their answer, so that none is lost.

Only the server knows which paths are the same file, so there is one turn for all of them. Where
the proxy has several sessions, the host hands it from one to the next.
"""

from msgspec import Struct

from recorder.core.flows import Call, LookUp, Until, Work


class Claim(Struct):
    call: Call
    is_over: bool = False


class Turns:
    def __init__(self, has_neighbours: bool) -> None:
        self._has_neighbours = has_neighbours
        self._claim: Claim | None = None

    def take(self, call: Call) -> Work[None]:
        if self._claim:
            yield Until(lambda: self._claim is None)
        self._claim = Claim(call)
        if self._has_neighbours:
            yield LookUp("turn", self._claim)

    def leave(self, call: Call) -> bool:
        """Returns whether it was this call's turn."""
        if not self._claim or self._claim.call is not call:
            return False
        self._claim.is_over, self._claim = True, None
        return True
