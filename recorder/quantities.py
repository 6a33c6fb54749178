"""Moments and sizes: as people type them, and as the log has them."""

import re
import time
from datetime import UTC, datetime, timedelta

from recorder.errors import UserError

_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 7 * 86400}
_AGE = re.compile(r"(\d{1,9}(?:\.\d+)?) ?([smhdw])")
_SIZE = re.compile(r"(?i)(\d{1,15}(?:\.\d+)?) ?(b|[kmgt]i?b?)")
_EPOCH, _MICROSECOND = datetime(1970, 1, 1, tzinfo=UTC), timedelta(microseconds=1)


def as_micros(at: datetime | None) -> int:
    """A time as the log has it, in microseconds since 1970. No zone is UTC, and no time is 0."""
    return (at.replace(tzinfo=at.tzinfo or UTC) - _EPOCH) // _MICROSECOND if at else 0


def as_datetime(micros: int) -> datetime:
    return _EPOCH + micros * _MICROSECOND


def moment(text: str, option: str) -> int:
    """An age or an ISO time (local, unless it says otherwise), in microseconds since 1970."""
    if age := _AGE.fullmatch(text):
        return round((time.time() - float(age[1]) * _SECONDS[age[2]]) * 1e6)
    try:
        return round(datetime.fromisoformat(re.sub(" ?UTC$", "Z", text)).timestamp() * 1e6)
    except (ValueError, OverflowError, OSError):
        raise UserError(
            f"{option} takes an age such as 90m, 12h or 30d, or a time such as 2026-05-01T09:00Z, "
            f"not {text}."
        ) from None


def retention(text: str, option: str) -> float:
    """For how many seconds to keep something. Not in minutes: 6m would be meant as months."""
    age = _AGE.fullmatch(text)
    if not age or age[2] in "sm" or not float(age[1]):
        raise UserError(f"{option} takes an age such as 12h, 30d or 8w, not {text}.")
    return float(age[1]) * _SECONDS[age[2]]


def size(text: str, option: str) -> int:
    """A size in bytes. It needs a unit: a bare 500, taken as bytes, would empty a log."""
    found = _SIZE.fullmatch(text)
    if not found:
        raise UserError(f"{option} takes a size such as 500MB or 2GiB, not {text}.")
    unit = found[2].lower()
    step: int = (1024 if "i" in unit else 1000) ** "bkmgt".index(unit[0])
    return round(float(found[1]) * step)
