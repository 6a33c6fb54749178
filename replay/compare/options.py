"""What the user says about a comparison."""

from collections.abc import Sequence

from msgspec import Struct

from recorder.errors import UserError
from recorder.terminal import printable

KINDS = ("time", "uuid", "id", "tmp", "secret")
"""The kinds of value that may differ from run to run."""


class CompareOptions(Struct, frozen=True):
    ignore: Sequence[str] = ()
    patterns: Sequence[str] = ()
    maps: Sequence[str] = ()
    varies: Sequence[str] = ()
    """Kinds that are taken to vary, without asking the server."""
    exact: Sequence[str] = ()
    """Kinds that are never excused; `folder` for the working folder and the home."""
    strict: bool = False
    breaking_only: bool = False

    def __post_init__(self) -> None:
        for given, known in (self.varies, KINDS), (self.exact, (*KINDS, "folder")):
            if unknown := [kind for kind in given if kind not in known]:
                names = ", ".join(known)
                raise UserError(f"'{printable(unknown[0])}' is no kind of value. Use {names}.")
