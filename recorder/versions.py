"""Features that need a newer package than this one asks for.

The bounds in pyproject.toml are low, so that the pytest plugin installs beside a project's pins.
"""

import re
from importlib.metadata import version

from recorder.errors import UserError

_OLDEST = {"mcp": (2, 4, 1), "sqlglot": (30, 41)}


def require_recent(package: str, feature: str) -> None:
    """Call this before using the package. `feature` opens the error, as in "The demo"."""
    installed, oldest = version(package), _OLDEST[package]
    if tuple(map(int, re.findall(r"\d+", installed)[:3])) < oldest:
        raise UserError(
            f"{feature} needs version {'.'.join(map(str, oldest))} or later of {package}, and this "
            f"environment has {installed}. Upgrade it, or install the recorder in an environment "
            "of its own, as pipx does."
        )
