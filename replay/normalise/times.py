"""Find timestamps in text, and read their format and their distance from a call.

A date without a time of day is never a timestamp. A time without a zone is read as UTC.
"""

import re
import time
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from typing import NamedTuple

_SETUP_SECONDS = 10  # a fixture makes its files just before the server starts
_SKEW_SECONDS = 2
_DAY = 86_400

_MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
_MONTH = rf"(?P<b>(?:{'|'.join(_MONTHS)})[a-z]{{0,6}})"
_WEEKDAY = r"(?:(?P<a>(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun)[a-z]{0,6}),? )?"
_DAY_OF_MONTH, _YEAR = r"(?P<d>\d\d?)", r"(?P<Y>\d{4})"
# A group of one letter is named after its code in `strftime`.
_DATES = [
    re.compile(rf"(?<!\d){date}(?:T|,? |,? at )\Z")
    for date in (
        rf"{_YEAR}[-/](?P<m>\d\d)[-/]{_DAY_OF_MONTH}",
        rf"{_WEEKDAY}{_DAY_OF_MONTH} {_MONTH},? {_YEAR}",
        rf"{_WEEKDAY}{_MONTH}  ?{_DAY_OF_MONTH}(?:,? {_YEAR})?",
        rf"(?P<m>\d\d?)/{_DAY_OF_MONTH}/{_YEAR}",
    )
]
_LONGEST_DATE = 40
# It starts at the colon, which the regex engine finds many times sooner than a digit.
_CLOCK = re.compile(
    r":(?<=\d:)(?P<M>\d\d)(?::(?P<S>\d\d)(?:[.,](?P<f>\d{1,9}))?)?(?!\d)"
    r"(?:\s(?P<p>[AP]M)\b)?(?: (?:UTC|GMT)(?= \d{4}))?(?: (?P<Y>20\d\d)\b)?"
    r"(?P<zone> ?(?:GMT|UTC)?(?P<sign>[+-])(?P<hours>\d\d):?(?P<minutes>\d\d)(?![\d:])"
    r"(?: \([A-Z][\w ]{2,40}\))?|Z\b| (?:UTC|GMT)\b)?"
)
_UNIX = re.compile(r"[12](?<![\w.-][12])\d{9}(?:\d{3}){0,3}(?:\.\d{1,9})?(?![\w-])")
MILLISECONDS = "%3f"
UNIX_FORMATS = {10: "unix-s", 13: "unix-ms", 16: "unix-us", 19: "unix-ns"}


class Window(NamedTuple):
    """When a run or a call began and ended, in seconds since 1970."""

    start: float
    end: float

    @property
    def seconds(self) -> float:
        return self.end - self.start


class Reading(NamedTuple):
    """The shape of a timestamp."""

    format: str
    """As for `strftime`, with the offset spelled out."""
    distance: int
    """Seconds after the call: the roundest number that is possible."""
    slack: float
    is_now: bool
    """It is a time of the run itself, up to this call."""
    exact: float
    """Seconds after the call, also for a time of the run: "5 minutes ago" is one in a long run."""

    def is_like(self, other: "Reading") -> bool:
        gap = min(abs(self.distance - other.distance), abs(self.exact - other.exact))
        return self.format == other.format and gap <= self.slack + other.slack


class Clock(NamedTuple):
    """When a run began, and when one of its calls was made."""

    began: float
    call: Window

    def read(self, timestamp: str) -> Reading | None:
        """None for a date that no calendar has."""
        try:
            form, seconds, step, has_zone = _parsed(timestamp, self.call.end // 60 * 60)
        except ValueError:
            return None
        slack = (step + self.call.seconds) / 2 + 1
        exact = seconds + (step - self.call.start - self.call.end) / 2
        earliest, latest = self.began - _SETUP_SECONDS - step, self.call.end + _SKEW_SECONDS
        for offset in (0,) if has_zone else (0, time.localtime(self.call.end).tm_gmtoff):
            if earliest <= seconds - offset <= latest:
                return Reading(form, offset, slack, True, exact)
        rounded = (round(exact / unit) * unit for unit in (3600, 60, 10, 5, 1))
        distance = next(each for each in rounded if abs(each - exact) <= slack)
        return Reading(form, distance, slack, False, exact)


def timestamps(text: str) -> Iterator[tuple[int, int]]:
    """Where each starts and ends."""
    for date, hour, clock in _clocks(text):
        yield hour - len(date[0] if date else ""), clock.end()
    yield from (number.span() for number in _UNIX.finditer(text))


def _clocks(text: str) -> Iterator[tuple[re.Match[str] | None, int, re.Match[str]]]:
    """Each one's date, where its hour starts, and the rest."""
    for clock in _CLOCK.finditer(text):
        colon = clock.start()
        hour = colon - 2 if colon > 1 and text[colon - 2].isdecimal() else colon - 1
        before = text[max(0, hour - _LONGEST_DATE) : hour]
        dates = (form.search(before) for form in _DATES if before.endswith(("T", " ")))
        date = next(filter(None, dates), None)
        if date or clock["S"]:
            yield date, hour, clock


@lru_cache(maxsize=65536)
def _parsed(text: str, near: float) -> tuple[str, float, int, bool]:
    """The format, the seconds since 1970, the smallest step, and whether it has a zone."""
    if ":" not in text:
        return UNIX_FORMATS[len(text.partition(".")[0])], int(text[:10]), 1, True
    date, start, clock = next(_clocks(text))
    hour = int(text[start : clock.start()])
    if clock["p"]:
        hour = hour % 12 + 12 * (clock["p"] == "PM")
    seconds: float = hour * 3600 + int(clock["M"]) * 60 + int(clock["S"] or 0)
    if clock["sign"]:
        offset = timedelta(hours=int(clock["hours"]), minutes=int(clock["minutes"]))
        seconds -= offset.total_seconds() * (-1 if clock["sign"] == "-" else 1)
    if date:
        parts = date.groupdict()
        year = int(parts["Y"] or clock["Y"] or time.gmtime(near).tm_year)
        month = int(parts["m"]) if "m" in parts else _MONTHS.index(parts["b"][:3]) + 1
        seconds += datetime(year, month, int(parts["d"]), tzinfo=UTC).timestamp()
    else:
        seconds += round((near - seconds) / _DAY) * _DAY
    form = _format(date) + ("%I" if clock["p"] else "%H") + _format(clock)
    if len(clock["f"] or "") <= 3:  # past that, the digits depend on the machine's clock
        form = form.replace("%f", MILLISECONDS)
    return " ".join(form.split()), seconds, 1 if clock["S"] else 60, bool(clock["zone"])


def _format(match: re.Match[str] | None) -> str:
    if match is None:
        return ""
    form, done = "", match.start()
    for code, value in match.groupdict().items():
        if value and len(code) == 1:
            form += f"{match.string[done : match.start(code)]}%{code}"
            done = match.end(code)
    return form + match.string[done : match.end()]
