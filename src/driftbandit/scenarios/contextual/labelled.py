"""Reads a user's labelled table: which column is the time, which are features, and the arms."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Unpack

import numpy as np

from driftbandit.errors import InputError, refuse_unknown
from driftbandit.limits import MAX_ARMS
from driftbandit.scenarios.contextual.examples import Examples
from driftbandit.tables import Table, Times, names, read_table
from driftbandit.tables.features import read_features
from driftbandit.tables.options import FileOptions
from driftbandit.tables.text import listing
from driftbandit.tables.timing import kind_of

_SETTINGS = ("context", "time", "day_first", "horizon", *FileOptions.__annotations__)
_FEW_ROWS = 20  # in a shorter table, values that never repeat may well be chance


def read_labelled(
    source: Any,
    *,
    label: str,
    context: str | Sequence[str] | None = None,
    time: str | None = None,
    day_first: bool | None = None,
    horizon: int | None = None,
    **file_format: Unpack[FileOptions],
) -> Examples:
    """A table played row by row: the features are the context, and `label` names the right arm.

    `context` lists the features; by default they are all columns but the time and identifiers.
    Rows are sorted by `time`, or by a column of dates with a usual name, or else stay as written.
    `horizon` plays that many evenly spaced rows. `file_format` may hold `separator`, `decimal`,
    `encoding`, `sheet`, `time_format` and `where`.

    >>> read_labelled({"size": [3, 250, 4], "van": ["small", "big", "small"]}, label="van").arms
    ('big', 'small')
    """
    refuse_unknown("A labelled table", "setting", file_format, _SETTINGS)
    table = read_table(source, **file_format)
    label = table.column(str(label), "--label")
    answers, arms = _arms(table, label)
    time, order = _time_order(table, label, time, day_first)
    if context is None:
        columns = _usable(table, [name for name in table.columns if name not in (label, time)])
    else:
        given = [context] if isinstance(context, str) else context
        columns = list(dict.fromkeys(table.column(str(name), "--context") for name in given))
    if label in columns:
        raise InputError(f"--context: {label!r} is the label, so it would give the answer away.")
    contexts = read_features(table, columns)[order]
    notes = [f"The context is {listing(columns) or 'empty'}; the right arm is {label!r}."]
    name = Path(source).name.split(".")[0] if isinstance(source, str | os.PathLike) else "table"
    return Examples(name, contexts, answers[order], arms, horizon, notes + table.notes)


def _arms(table: Table, label: str) -> tuple[np.ndarray, list[str]]:
    """The arms are sorted, so that they do not depend on the order of the rows."""
    codes, arms = table.labels(label, strict=False)
    table.require(np.array(list(map(bool, arms)))[codes], label, "is empty")
    if len(arms) > MAX_ARMS or (len(table) >= _FEW_ROWS and 2 * len(arms) > len(table)):
        raise InputError(
            f"--label: {label!r} has {len(arms):,} different values in {len(table):,} rows. "
            f"A label names one of a few arms: at most {MAX_ARMS:,}, and half the rows."
        )
    return np.argsort(np.argsort(arms))[codes], sorted(arms)


def _time_order(
    table: Table, label: str, time: str | None, day_first: bool | None
) -> tuple[str | None, np.ndarray]:
    """The time column, if any, and the rows in its order."""
    written = np.arange(len(table))
    if time is not None:
        time = table.column(str(time), "--time")
        times = table.times(time, day_first=day_first)
    elif found := _find_time(table, label, day_first):
        time, times = found
    elif day_first is not None:
        raise InputError(f"--day-first: {table.name} has no time column. Name it with --time.")
    else:
        table.notes.append("Found no time column, so the rows are played as written.")
        return None, written
    order = np.argsort(times.values, kind="stable")
    if (order != written).any():
        table.notes.append(f"Sorted the rows by {time!r}.")
    return time, order


def _find_time(table: Table, label: str, day_first: bool | None) -> tuple[str, Times] | None:
    """Numbers called "day" or "hour" may go round, so they are the time only if already sorted."""
    for column in dict.fromkeys(table.find([alias]) for alias in names.TIME):
        if column is None or column == label:
            continue
        if kind_of(table, column) in ("number", "date"):
            times = table.times(column, day_first=day_first)
            steps = np.diff(times.values)
            if times.calendar or (steps.any() and (steps >= 0).all()):
                return column, times
    return None


def _usable(table: Table, columns: list[str]) -> list[str]:
    left_out = [column for column in columns if _tells_nothing(table, column)]
    if left_out:
        table.notes.append(
            f"Left out {listing(left_out)}, whose values are missing, seldom repeat or count the "
            "rows. Choose the features with --context."
        )
    return [column for column in columns if column not in left_out]


def _tells_nothing(table: Table, column: str) -> bool:
    if column in names.INDEX:
        return True
    long = len(table) >= _FEW_ROWS
    if not table.is_numeric(column):
        return long and 2 * len(table.categories(column, missing=True)[1]) > len(table)
    values = table.numbers(column, missing=True)
    counts = any((np.diff(values) == step).all() for step in (1, -1))
    return bool(np.isnan(values).all()) or (long and counts)
