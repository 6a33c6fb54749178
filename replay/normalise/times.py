"""Find timestamps in text, and tell whether they fall within a run.

A date without a time of day is never a timestamp. A time without a zone may be UTC or local.
"""

import re
import time
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

SLACK_SECONDS = 60
_DAY = 86_400

_MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
_MONTH = rf"(?P<month>{'|'.join(_MONTHS)})[a-z]{{0,6}}"
_WEEKDAY = r"(?:(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun)[a-z]{0,6},? )?"
_DAY_OF_MONTH, _YEAR = r"(?P<day>\d\d?)", r"(?P<year>\d{4})"
_DATES = [
    re.compile(rf"(?<!\d){date}(?:T|,? |,? at )\Z")
    for date in (
        rf"{_YEAR}[-/](?P<month>\d\d)[-/]{_DAY_OF_MONTH}",
        rf"{_WEEKDAY}{_DAY_OF_MONTH} {_MONTH},? {_YEAR}",
        rf"{_WEEKDAY}{_MONTH}  ?{_DAY_OF_MONTH}(?:,? {_YEAR})?",
        rf"(?P<month>\d\d?)/{_DAY_OF_MONTH}/{_YEAR}",
    )
]
_LONGEST_DATE = 40
# It starts at the colon, which the regex engine finds many times sooner than a digit.
_CLOCK = re.compile(
    r":(?<=\d:)(?P<minute>\d\d)(?::(?P<second>\d\d)(?:[.,]\d{1,9})?)?(?!\d)"
    r"(?:\s(?P<half>[AP]M)\b)?(?: (?:UTC|GMT)(?= \d{4}))?(?: (?P<year>20\d\d)\b)?"
    r"(?P<zone> ?(?:GMT|UTC)?(?P<sign>[+-])(?P<hours>\d\d):?(?P<minutes>\d\d)(?![\d:])"
    r"(?: \([A-Z][\w ]{2,40}\))?|Z\b| (?:UTC|GMT)\b)?"
)
_UNIX = re.compile(r"[12](?<![\w.][12])\d{9}(?:\d{3}){0,3}(?:\.\d{1,9})?(?!\w)")
_UNITS = {10: "unix-s", 13: "unix-ms", 16: "unix-us", 19: "unix-ns"}


class Window(NamedTuple):
    """When a run began and ended, in seconds since 1970."""

    start: float
    end: float


class Timestamp(NamedTuple):
    start: int
    end: int
    kind: str
    is_within: bool


def timestamps(text: str, window: Window) -> Iterator[Timestamp]:
    low, high = window.start - SLACK_SECONDS, window.end + SLACK_SECONDS
    for clock in _CLOCK.finditer(text):
        colon = clock.start()
        start = colon - 2 if colon > 1 and text[colon - 2].isdecimal() else colon - 1
        before = text[max(0, start - _LONGEST_DATE) : start]
        dates = (form.search(before) for form in _DATES if before.endswith(("T", " ")))
        date = next(filter(None, dates), None)
        if date or clock["second"]:
            is_within = _is_within(date, int(text[start:colon]), clock, low, high)
            yield Timestamp(start - len(date[0] if date else ""), clock.end(), "time", is_within)
    for number in _UNIX.finditer(text):
        unit = _UNITS[len(number[0].partition(".")[0])]
        yield Timestamp(*number.span(), unit, low <= int(number[0][:10]) <= high)


def _is_within(
    date: re.Match[str] | None, hour: int, clock: re.Match[str], low: float, high: float
) -> bool:
    if clock["half"]:
        hour = hour % 12 + 12 * (clock["half"] == "PM")
    of_day = hour * 3600 + int(clock["minute"]) * 60 + int(clock["second"] or 0)
    if clock["sign"]:
        offset = timedelta(hours=int(clock["hours"]), minutes=int(clock["minutes"]))
        offsets = {offset.total_seconds() * (-1 if clock["sign"] == "-" else 1)}
    else:
        offsets = {0} if clock["zone"] else {0, time.localtime(high).tm_gmtoff}
    if date is None:
        return any((of_day - offset - low) % _DAY <= high - low for offset in offsets)
    year = date["year"] or clock["year"] or time.gmtime(high).tm_year
    month = _MONTHS.index(date["month"]) + 1 if date["month"] in _MONTHS else int(date["month"])
    try:
        midnight = datetime(int(year), month, int(date["day"]), tzinfo=UTC).timestamp()
    except ValueError:
        return False
    return any(low <= midnight + of_day - offset <= high for offset in offsets)
