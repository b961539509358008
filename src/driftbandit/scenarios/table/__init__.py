"""Scenario tables: a mean reward for each period and arm, in wide or long form."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Unpack

import numpy as np

from driftbandit.errors import InputError, refuse_unknown
from driftbandit.scenarios.piecewise import Piecewise
from driftbandit.scenarios.table.long import is_long, read_long
from driftbandit.scenarios.table.wide import read_wide
from driftbandit.tables import read_table, write_table
from driftbandit.tables.options import TableOptions
from driftbandit.tables.paths import is_paths
from driftbandit.tables.roles import Roles

# Dates such as 01/02/2024 and 01/03/2024 have one order, but may be a day or a month apart.
_EITHER_WAY = re.compile(r"((0?\d|1[012])[./-]){2}")


def read_scenario(
    source: Any,
    *,
    horizon: int | None = None,
    noise: float | None = None,
    reward_range: tuple[float, float] | None = None,
    fill: str | float | None = None,
    **reading: Unpack[TableOptions],
) -> Piecewise:
    """A scenario from files, a data frame, or an array with a row a period and a column an arm.

    `horizon` stretches the periods. `noise` is the standard deviation of Gaussian rewards.
    `fill` replaces empty cells with a number, the "previous" mean or a "linear" interpolation.
    The other keywords say how to read the table, as they do for a log.

    >>> read_scenario([[0.9, 0.1], [0.1, 0.9]], horizon=1000).changes
    1
    """
    shape: dict[str, Any] = {"horizon": horizon, "noise": noise, "reward_range": reward_range}
    refuse_unknown("A table", "setting", reading, [*shape, "fill", *TableOptions.__annotations__])
    options: dict[str, Any] = {name: value for name, value in reading.items() if value is not None}
    if isinstance(source, np.ndarray | list | tuple) and not (
        is_paths(source) or _is_records(source)
    ):
        for option in sorted(options.keys() - {"minimize", "maximize"}):
            if options[option] is not False:
                raise InputError(f"An array has no columns or format, so it takes no {option}.")
        made = Piecewise(
            source if fill is None else _filled(_array(source), fill), name="array", **shape
        )
        return made.as_costs() if options.get("minimize") else made
    table = read_table(source, **{"bad_rows": "stop", **options})
    roles = Roles(table, options, ("time", "arm", "reward", "trials"))
    rates = read_long(roles) if is_long(roles) else read_wide(roles)
    advice = "Give one, or --fill previous, linear or a number (fill= in Python)"
    if fill is not None:
        if empty := int(np.isnan(rates.means).sum()):
            table.notes.append(f"Filled {empty:,} empty cell{'s' * (empty > 1)} ({fill}).")
        rates.means, advice = _filled(rates.means, fill), "No other value of that arm can fill it"
    rates.require(table, ~np.isnan(rates.means), f"has no value. {advice}")
    rates.require(
        table,
        (noise is not None or reward_range is not None) | ((rates.means >= 0) & (rates.means <= 1)),
        "gives a mean outside [0, 1]. Write percentages with %, "
        "or give a reward range (--reward-range), Gaussian noise (--noise), --rewards lognormal, "
        "or --trace if the rows are single measurements",
    )
    name = Path(source).name.split(".")[0] if isinstance(source, str | os.PathLike) else "table"
    shape |= {"arms": rates.arms, "labels": rates.labels, "name": name, "notes": table.notes}
    made = Piecewise(rates.means, rates.pulls, **shape)
    is_told = "day_first" in options or "time_format" in options
    if is_told or not all(map(_EITHER_WAY.match, rates.labels or ())):
        made.dates = rates.dates
    return made.as_costs() if options.get("minimize") else made


def write_scenario(scenario: Piecewise, path: str | os.PathLike[str]) -> None:
    """Write a scenario's periods as a table (.csv, .tsv or .parquet) that reads back the same.

    It holds the means, with costs as costs, and not how the rewards vary around them.
    """
    if not isinstance(scenario, Piecewise):
        raise InputError(f"{scenario!r} has no fixed table of means to write.")
    labels = scenario.labels or range(1, len(scenario.means) + 1)
    table = -scenario.means if scenario.minimize else scenario.means
    periods = zip(labels, scenario.pulls.tolist(), table.tolist(), strict=True)
    if {"period", "pulls"} & {arm.casefold() for arm in scenario.arms}:
        header = ["period", "pulls", "arm", "rate"]  # the long form takes any name
        rows = (
            [label, pulls, arm, mean]
            for label, pulls, means in periods
            for arm, mean in zip(scenario.arms, means, strict=True)
        )
        write_table(path, header, rows)
    else:
        header = ["period", "pulls", *scenario.arms]
        write_table(path, header, ([label, pulls, *means] for label, pulls, means in periods))


def _is_records(source: Any) -> bool:
    return isinstance(source, list) and bool(source) and isinstance(source[0], Mapping)


def _array(source: Any) -> np.ndarray:
    try:
        return np.array(source, dtype=float, ndmin=2)
    except (TypeError, ValueError):
        raise InputError("array: the means must be equally long rows of numbers.") from None


def _filled(means: np.ndarray, fill: str | float) -> np.ndarray:
    if fill not in ("previous", "linear"):
        try:
            return np.where(np.isnan(means), float(fill), means)
        except (TypeError, ValueError):
            raise InputError(f"fill must be previous, linear or a number, not {fill!r}.") from None
    periods = np.arange(len(means))
    for column in means.T:
        if not (known := np.flatnonzero(~np.isnan(column))).size:
            continue
        if fill == "linear":
            column[:] = np.interp(periods, known, column[known])
        else:
            column[:] = column[known[np.maximum(np.searchsorted(known, periods, "right") - 1, 0)]]
    return means
