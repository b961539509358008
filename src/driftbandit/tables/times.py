"""Dates and times as people write them, as seconds since 1970 in UTC."""

import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta, timezone
from itertools import pairwise
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np
from dateutil import parser

from driftbandit.tables.numbers import MISSING

DAY = 86_400.0
EMPTY = "has no time"
AMBIGUOUS = (
    "could have the day or the month first, and no other row shows which. "
    "Give --day-first or --month-first (day_first= in Python), or write 2024-01-31"
)
_NUMERIC_DATE = re.compile(r"(?<![\d./:-])(\d{1,2})([./-]) ?(\d{1,2})\2 ?(?:\d{4}|\d\d)(?!\d)")
_YEAR = re.compile(r"(?<![\d.:])(?:19|20)\d\d(?!\d)")
_RANGE = re.compile(r"\s+(?:[-–—~]|to)\s+|\s*[–—~]\s*|(?<=\d{4}-\d\d-\d\d)[-/](?=\d{4}-)")
# Abbreviations with one usual meaning, in hours east. CST, IST and BST have several.
_ZONES = {"UTC": 0, "GMT": 0, "Z": 0, "CET": 1, "CEST": 2, "EET": 2, "EEST": 3, "JST": 9}
_ZONES |= {"EST": -5, "EDT": -4, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7}


@dataclass(frozen=True)
class Times:
    """A time for each row: seconds since 1970 if `calendar`, or else the column's own numbers."""

    values: np.ndarray
    calendar: bool
    zone: str = ""  # in which they are shown, if the source gave zones or epoch times
    offsets: tuple[tuple[float, float], ...] = ()  # from each time on, that zone's seconds east

    def local(self, values: Any) -> Any:
        """Times as the zone's clocks show them."""
        starts, offsets = np.array([(-np.inf, 0), *self.offsets]).T
        return values + offsets[np.searchsorted(starts, values, "right") - 1]

    def label(self, value: float, resolution: float = 1.0) -> str:
        """A time as text, to the day, minute or second as `resolution` (in seconds) needs."""
        if not self.calendar:
            return f"{value:.15g}"
        moment = datetime(1970, 1, 1) + timedelta(seconds=float(self.local(value)))
        if resolution >= DAY:
            return moment.date().isoformat()
        return moment.isoformat(" ", "minutes" if resolution >= 60 else "seconds")


def from_numbers(values: np.ndarray, named_as_date: bool) -> Times:
    """Epoch times, 20240131 and spreadsheets' day numbers are dates; the rest only count."""
    low, high = values.min(), values.max()
    for unit in (1.0, 1e3, 1e6, 1e9):
        if low >= 3e8 * unit and high < 5e9 * unit:  # 1979 to 2128
            return Times(values / unit, calendar=True, zone="UTC")
    if named_as_date and low >= 20_000 and high < 80_000:  # 1954 to 2119
        return Times(np.round((values - 25_569) * DAY), calendar=True)
    if low >= 1900_01_01 and high <= 2200_12_31:
        days, codes = np.unique(values, return_inverse=True)
        try:
            dates = [datetime.strptime(f"{day:.15g}", "%Y%m%d") for day in days]
        except ValueError:
            return Times(values, calendar=False)
        return Times(np.array(list(map(timestamp, dates)))[codes], calendar=True)
    return Times(values, calendar=False)


def own_zone(moments: list[datetime]) -> tuple[str, tuple[tuple[float, float], ...]]:
    """The name and offsets of the times' zone. Summer time is allowed for; several give UTC."""
    if all(moment.tzinfo is None for moment in moments):
        return "", ()
    pairs = sorted((timestamp(m), (m.utcoffset() or timedelta()).total_seconds()) for m in moments)
    shifts = [(-np.inf, pairs[0][1]), *(new for old, new in pairwise(pairs) if new[1] != old[1])]
    offsets = sorted({offset for _, offset in shifts})
    if offsets[-1] - offsets[0] > 3600 or (np.diff([t for t, _ in shifts]) < 28 * DAY).any():
        return "UTC", ()
    return "/".join(str(timezone(timedelta(seconds=east))) for east in offsets), tuple(shifts)


def timestamp(moment: datetime) -> float:
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()


def is_date(text: str) -> bool:
    if not re.search(r"\d[-/. ]+\w+[-/., ]+\d|\d{4}-(W?\d\d|Q\d)|[A-Za-z]{3} (\d+, )?\d{4}", text):
        return False
    with suppress(ValueError):
        return bool(parse_time(text[:100], bool(day_order([text]))))
    return False


def day_order(texts: Iterable[str]) -> bool | None:
    """Whether dates such as 01/02/2024 put the day first. None if it matters and none shows it."""
    pairs = [(int(m[1]), int(m[3])) for m in map(_NUMERIC_DATE.search, texts) if m]
    day_first, month_first = (sum(pair[i] > 12 for pair in pairs) for i in (0, 1))
    if day_first or month_first:
        return day_first >= month_first
    return None if any(first != second for first, second in pairs) else False


def parse_time(text: str, day_first: bool | None) -> datetime:
    """For a range of dates or times, its start. A ValueError says what is wrong."""
    if text.lower() in MISSING:
        raise ValueError(EMPTY)
    start, *end = _RANGE.split(text, maxsplit=1)
    if end and (_YEAR.search(end[0]) or _NUMERIC_DATE.search(end[0]) or ":" in start):
        text = start
    text = re.sub(r"(?<=/[A-Za-z]{3}/\d{4}):", " ", text)  # as web servers write it
    if re.match(r"\d{4}[-/.](1[3-9]|[2-9]\d)\b", text):  # dateutil would swap day and month
        raise ValueError("is not a date with the month before the day")
    if date := _NUMERIC_DATE.search(text):
        first, second = int(date[1]), int(date[3])
        if day_first is None and first != second:
            raise ValueError(AMBIGUOUS)
        if (second if day_first else first) > 12:
            raise ValueError(f"is not a date with the {'day' if day_first else 'month'} first")
    if quarter := re.fullmatch(r"(\d{4})[- ]?Q([1-4])|Q([1-4])[- ](\d{4})", text):
        text = f"{quarter[1] or quarter[4]}-{3 * int(quarter[2] or quarter[3]) - 2:02}-01"
    if week := re.fullmatch(r"(\d{4})-?W(\d\d)", text):
        text = datetime.fromisocalendar(int(week[1]), int(week[2]), 1).isoformat()
    # dateutil reads GMT+2 as two hours west, and knows no zone by its region.
    text = re.sub(r"(GMT|UTC)(?=[+-]\d)|\(.*\)$", "", text)
    region = re.search(r"\[?([A-Z][a-z]+(?:/[A-Z][A-Za-z_]+)+)\]?$", text)
    options: dict[str, Any] = {"dayfirst": bool(date and day_first), "tzinfos": _offset}
    try:
        stamp = text[: region.start()] if region else text
        moment = parser.parse(stamp, default=datetime(4, 1, 1), **options)
        moment = moment.replace(tzinfo=moment.tzinfo or (ZoneInfo(region[1]) if region else None))
        moment.utcoffset()  # which refuses one of a day or more
    except KeyError:
        raise ValueError("has an unclear time zone. Write an offset, such as +02:00") from None
    except (ValueError, OverflowError):
        raise ValueError("is not a date in a known form (--time-format gives another)") from None
    if moment.year < 1000:
        raise ValueError("is not a date with a year")
    if (years := _YEAR.findall(text)) and str(moment.year) not in text:  # as in Mar 3-9 2025
        raise ValueError(f"is not one date in {years[0]}")
    return moment


def _offset(name: str | None, seconds: int | None) -> int | None:
    return seconds if seconds is not None or name is None else _ZONES[name] * 3600
