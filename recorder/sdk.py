"""The MCP SDK is optional in its version: only the demo and sign-in need 2.x.

So this package installs in a project that is pinned to `mcp<2`, and leaves that pin alone.
"""

import re
from importlib.metadata import PackageNotFoundError, version

from recorder.errors import UserError

_OLDEST = (2, 4, 1)


def require_sdk(feature: str) -> None:
    """Call this before importing `mcp`. `feature` opens the error, as in "The demo"."""
    try:
        installed = version("mcp")
    except PackageNotFoundError:
        installed = "none"
    if tuple(map(int, re.findall(r"\d+", installed)[:3])) < _OLDEST:
        raise UserError(
            f"{feature} needs version {'.'.join(map(str, _OLDEST))} or later of the package mcp, "
            f"and this environment has {installed}. Upgrade it, or install the recorder in an "
            "environment of its own, as pipx does."
        )
