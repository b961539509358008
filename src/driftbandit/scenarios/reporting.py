"""Plays a dated table in real time, with outcomes that come hours late or in a nightly batch."""

import copy
import re
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from driftbandit.errors import InputError, whole_number
from driftbandit.limits import MAX_WINDOW
from driftbandit.scenarios.instances import Instances
from driftbandit.scenarios.piecewise import Piecewise
from driftbandit.scenarios.scenario import Scenario
from driftbandit.scenarios.schedule import DAY, HOUR, MAX_VISITS, Schedule

MAX_DELAY = 30 * DAY  # after which a live bandit takes no reward, by default
_UNITS = {"s": 1, "m": 60, "min": 60, "h": HOUR, "d": DAY}


def in_real_time(scenario: Scenario, delay: Any = None, batch: Any = None) -> Scenario:
    """The scenario with a `delay` such as "6h", or with a `batch` that is "nightly"."""
    if isinstance(scenario, Instances):
        return Instances(partial(_instance, scenario, delay, batch))
    timed, schedule = copy.copy(scenario), with_reporting(scenario, delay, batch)
    timed.schedule = schedule if scenario.schedule else replace(schedule, **_by_dates(scenario))
    return timed


def with_reporting(scenario: Scenario, delay: Any, batch: Any) -> Schedule:
    """Its schedule with this way of reporting. A new one has no visits yet."""
    changes: dict[str, Any] = {} if delay is None else {"delay": _seconds(delay)}
    if batch is not None:
        if batch != "nightly":
            raise InputError(f"In real time, batch must be nightly, not {batch!r}.")
        changes["interval"] = DAY
    # Nobody hears, hours later, that a visitor has not ordered.
    silent = bool(changes.get("delay")) and getattr(scenario, "has_zeros", False)
    return replace(scenario.schedule or Schedule(np.zeros(0), silent=silent), **changes)


def split_lateness(delay: Any, batch: Any) -> tuple[int, int, dict[str, str]]:
    """The delay and the batch in rounds, and the options of a scenario for those given as text."""
    timed = {k: v for k, v in {"delay": delay, "batch": batch}.items() if isinstance(v, str)}
    delay = 0 if "delay" in timed else whole_number("delay", delay, 0, MAX_WINDOW)
    batch = 1 if "batch" in timed else whole_number("batch", batch, 1, MAX_WINDOW)
    return delay, batch, timed


def _instance(instances: Instances, delay: Any, batch: Any, seed: int) -> Scenario:
    return in_real_time(instances.make(seed), delay, batch)


def _seconds(delay: Any) -> float:
    """
    >>> _seconds("1.5h"), _seconds("10 min")
    (5400.0, 600.0)
    """
    found = re.fullmatch(rf"(\d*\.?\d+) ?({'|'.join(_UNITS)})", str(delay).strip())
    if not found or (seconds := float(found[1]) * _UNITS[found[2]]) > MAX_DELAY:
        raise InputError(
            f"In real time, delay must be such as 45s, 10m, 6h or 2d, up to 30d, not {delay!r}."
        )
    return seconds


def _by_dates(table: Scenario) -> dict[str, Any]:
    """A period's visits come evenly until the next date. The last has the usual length."""
    if not isinstance(table, Piecewise) or table.dates is None or not np.ptp(table.dates):
        raise InputError(
            f"{table.name} has no dates for two or more periods, so give its delay and batch in "
            "rounds. If it has, give --time COLUMN, or --day-first or --month-first."
        )
    if table.horizon > MAX_VISITS:
        raise InputError(
            f"{table.name} has {table.horizon:,} visits, and in real time the limit is "
            f"{MAX_VISITS:,}. Give a smaller --horizon, or fewer periods."
        )
    start, dates = table.dates[0] // DAY * DAY, np.maximum.accumulate(table.dates)
    edges = np.r_[dates, dates[-1] + np.median(np.diff(np.unique(dates)))] - start
    times = np.interp(np.arange(table.horizon) + 0.5, np.r_[0, table.ends], edges)
    return {"times": times, "start": start}
