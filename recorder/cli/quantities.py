"""Moments and sizes, as people type them."""

import re
import time
from datetime import datetime

from recorder.errors import UserError

_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 7 * 86400}
_AGE = re.compile(r"(\d{1,9}(?:\.\d+)?) ?([smhdw])")


def moment(text: str, option: str) -> int:
    """An age or an ISO time (local, unless it says otherwise), in microseconds since 1970."""
    if age := _AGE.fullmatch(text):
        return round((time.time() - float(age[1]) * _SECONDS[age[2]]) * 1e6)
    try:
        return round(datetime.fromisoformat(text).timestamp() * 1e6)
    except (ValueError, OverflowError, OSError):
        raise UserError(
            f"{option} takes an age such as 90m, 12h or 30d, or a time such as 2026-05-01T09:00Z, "
            f"not {text}."
        ) from None
