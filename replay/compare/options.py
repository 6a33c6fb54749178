"""What the user says about a comparison."""

import re
from collections.abc import Sequence
from functools import cached_property

from msgspec import Struct

from recorder.errors import UserError
from recorder.protocol.paths import Ignored
from recorder.terminal import printable
from replay.normalise.places import Places, parse_maps
from replay.normalise.tokens import compiled

_MAY_VARY = ("uuid", "id", "tmp", "secret")


class CompareOptions(Struct, frozen=True, dict=True):
    ignore: Sequence[str] = ()
    patterns: Sequence[str] = ()
    maps: Sequence[str] = ()
    varies: Sequence[str] = ()
    """Kinds of value that are taken to vary, without asking the server."""
    exact: Sequence[str] = ()
    """Kinds that are never excused; `folder` for the working folder and the home."""
    strict: bool = False
    breaking_only: bool = False

    def __post_init__(self) -> None:
        """Raises `UserError`, so that a mistake is named before any server starts."""
        for given, known in (self.varies, _MAY_VARY), (self.exact, ("time", *_MAY_VARY, "folder")):
            if unknown := [kind for kind in given if kind not in known]:
                names = ", ".join(known)
                raise UserError(f"'{printable(unknown[0])}' is not one of the kinds {names}.")
        _ = self._ignored, self.regexes, parse_maps(self.maps)

    @cached_property
    def regexes(self) -> list[re.Pattern[str]]:
        return compiled(self.patterns)

    @cached_property
    def _ignored(self) -> Ignored:
        return Ignored(self.ignore)

    def folders(self, places: Places) -> Places:
        """Those of a run's folders that are mapped unasked."""
        return {} if "folder" in self.exact else places

    def ignored(self, more: Sequence[str] = ()) -> Ignored:
        return Ignored([*self.ignore, *more]) if more else self._ignored
