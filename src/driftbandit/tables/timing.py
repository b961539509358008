"""Finds a table's times, which may be spread over several columns."""

import re

import numpy as np

from driftbandit.errors import InputError
from driftbandit.tables import names, times
from driftbandit.tables.table import Table
from driftbandit.tables.text import key
from driftbandit.tables.times import Times, from_numbers, is_date

_CLOCK = re.compile(r"(?i)\d\d?:\d\d(:\d\d(\.\d+)?)? ?([ap]m)?( ?[-–] \d\d?:[\d: apm]+)?")
_TIME_OF_DAY = re.compile(r"[1-9]\d?:\d\d|:0?[1-9]|^\d{10}")  # other than midnight, or an epoch
_CYCLES = {"hour": 24, "day": 31, "week": 53, "month": 12}
# The last word of a column such as paid_at, and whether a spreadsheet's day number fits it.
_DATED = {"at": True, "date": True, "time": False, "timestamp": False, "ts": False}
_ADVICE = "Name another column with --time, or give --time none for the order of the rows."


def kind_of(table: Table, column: str) -> str:
    """What most of a column's first cells are: "date", "clock", "number" or "text"."""
    cells = table.sample(column)[:20]
    for kind, fits in ("clock", _CLOCK.fullmatch), ("date", is_date):
        if 2 * sum(bool(fits(cell)) for cell in cells) > len(cells):
            return kind
    return "number" if table.is_numeric(column) else "text"


def has_time_of_day(table: Table, column: str) -> bool:
    return any(map(_TIME_OF_DAY.search, table.sample(column)))


def time_columns(table: Table, free: list[str]) -> tuple[list[str], list[str]]:
    """The columns that may be the time, the best first, and those that were joined to that one."""
    named = [column for column in table.find_all(names.TIME) if column in free]
    kinds = {column: kind_of(table, column) for column in [*named, *free[:100]]}
    counts = {key(c): c for c in named if kinds[c] == "number" and table.sample(c)}
    rising = []
    for column in counts.values():
        if (values := _known(table.peek(column).values)).size:
            if from_numbers(values, named_as_date=key(column) == "date").calendar:
                kinds[column] = "date"
            elif (np.diff(values) >= 0).all() and key(column) not in (*_CYCLES, "year"):
                rising.append(column)
    for column in (c for c, kind in kinds.items() if kind == "number" and c not in named):
        last = "".join(names.words(column)[-1:])
        if last in _DATED and (values := _known(table.peek(column).values)).size:
            kinds[column] = "date" if from_numbers(values, _DATED[last]).calendar else "number"
    dates = [column for column in named if kinds[column] == "date"]
    if named and named[0] in rising:
        return named[:1] + dates, []
    parts: list[str] = []
    if not dates and {"year", "month"} <= counts.keys():
        parts = [counts[part] for part in ("year", "month", "day") if part in counts]
        table.join(parts[-1], "{}-{}-{}" if "day" in counts else "{}-{}-1", *parts)
        dates = [parts.pop()]
    if not dates:
        # A campaign's start date hardly varies, and "Reporting starts" comes before "ends".
        variety = {c: len(set(table.sample(c))) for c, kind in kinds.items() if kind == "date"}
        dates = [c for c in variety if 2 * variety[c] >= max(variety.values())]
        dates.sort(key=lambda column: names.has(column, ("end", "ends", "stop", "to", "until")))
        if not dates:
            return named, []
    if not has_time_of_day(table, dates[0]):
        for column in table.find_all(["time", "time of day", "hour", "hour of day"]):
            is_hour = key(column).startswith("hour") and all(
                map(str.isdecimal, table.sample(column))
            )
            if column in free and column != dates[0] and (is_hour or kinds.get(column) == "clock"):
                table.join(dates[0], "{} {}" + ":00" * is_hour, dates[0], column)
                parts.append(column)
                break
    if parts:
        table.notes.append(f"Joined {', '.join(map(repr, parts))} and {dates[0]!r} as the time.")
    return dates, parts


def read_times(table: Table, column: str, day_first: bool | None, guessed: bool) -> Times:
    if kind_of(table, column) == "clock" and not table.time_format:
        table.notes.append(f"{column!r} has no dates, so all its times were taken as one day's.")
        table.join(column, "1970-01-01 {}", column)
        return Times(table.times(column, advice=_ADVICE).values, calendar=False)
    found = table.times(column, day_first=day_first, advice=_ADVICE)
    values = found.values[table.kept]
    wraps = values.min() < values[0] and values[-1] < values.max() <= _CYCLES.get(key(column), -1)
    if guessed and wraps and values[0] > values[-1] and (np.diff(values) > 0).any():
        raise InputError(
            f"{table.name}: the numbers in {column!r} may start again, as after a new year. Give "
            f"--time none for the order of the rows, or --time {column!r} to sort by them."
        )
    if found.zone:
        table.notes.append(f"Times and dates are shown in {found.zone}.")
    return found


def read_periods(table: Table, column: str, day_first: bool | None, guessed: bool) -> Times:
    """Numbers that put the rows in order. Labels that are no times keep the file's."""
    if day_first is None and not table.time_format and kind_of(table, column) in ("text", "clock"):
        return Times(table.categories(column)[0].astype(float), calendar=False)
    try:
        return read_times(table, column, day_first, guessed)
    except InputError as error:
        if times.AMBIGUOUS not in str(error):
            raise
        one, other = (table.times(column, day_first=first) for first in (True, False))
        if (one.values.argsort(kind="stable") != other.values.argsort(kind="stable")).any():
            raise
        return one


def _known(values: np.ndarray) -> np.ndarray:
    return values[np.isfinite(values)]
