"""A log summed over short stretches of time, which is all that a diagnosis needs."""

from dataclasses import replace
from typing import Any

import numpy as np

from driftbandit.logs.log import Log
from driftbandit.tables.text import listing
from driftbandit.trends.bins import MIN_SAMPLES, MIN_SUMMED_ROWS, Bins

MAX_BINS = 1024
MAX_CELLS = 200_000  # bins times arms


def grouped(codes: np.ndarray) -> list[np.ndarray]:
    """The rows of each code that occurs, in their own order."""
    parts = np.split(np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes)))
    return [rows for rows in parts if len(rows)]


def zeros_and_ones(rewards: np.ndarray) -> bool:
    return bool(((rewards == 0) | (rewards == 1)).all())


def first_rows(log: Log, count: int) -> np.ndarray:
    """Where each of at most `count` stretches, with about equally many decisions, begins."""
    rows = np.arange(count) * log.decisions // count
    if log.trials is not None:
        rows = np.searchsorted(np.cumsum(log.trials), rows, side="right")
    return np.unique(np.searchsorted(log.times.values, log.times.values[rows]))


def bin_starts(log: Log, least: int = 20) -> np.ndarray:
    """The first rows of bins of about `least` decisions or more."""
    most = min(MAX_BINS, MAX_CELLS // len(log.arms), log.decisions // least)
    after_gaps = np.searchsorted(log.times.values, gaps(log.times.values)[:, 1])
    return np.union1d(first_rows(log, max(1, most)), after_gaps)


def gaps(times: np.ndarray) -> np.ndarray:
    """[gap, start or end]: where ordered times have no row for far longer than is usual."""
    steps = np.diff(times)
    if not (long := np.flatnonzero(steps > (times[-1] - times[0]) / 100)).size:
        return np.zeros((0, 2))
    usual = np.quantile(steps[steps > 0], 0.8, method="lower")
    long = long[steps[long] > 4 * usual]
    return np.c_[times[long] + usual, times[long + 1]]  # the last row lasts like any other


def binned(
    log: Log,
    firsts: np.ndarray | None = None,
    weights: np.ndarray | None = None,
    offsets: np.ndarray | None = None,
) -> Bins:
    """Bins that begin at the rows `firsts`.

    Each trial of a row counts as `weights` of a sample, and has `offsets` taken from its reward.
    """
    n_arms, firsts = len(log.arms), bin_starts(log) if firsts is None else firsts
    counts, sums, squares, decisions = np.zeros((4, len(firsts), n_arms))
    for index, rows in enumerate(map(slice, firsts, [*firsts[1:], None])):
        chosen, total = log.chosen[rows], log.rewards[rows]
        if log.trials is None:
            trials: Any = 1.0
            square = total**2
        else:
            trials = log.trials[rows]
            square = total**2 / trials if log.summed else total
        counts[index] = decisions[index] = np.bincount(
            chosen, None if log.trials is None else trials, n_arms
        )
        if offsets is not None:
            offset = offsets[rows]
            total, square = total - trials * offset, square - offset * (2 * total - trials * offset)
        if weights is not None:
            weight = weights[rows]
            total, square = weight * total, weight * square
            counts[index] = np.bincount(chosen, weight * trials, n_arms)
        sums[index] = np.bincount(chosen, total, n_arms)
        squares[index] = np.bincount(chosen, square, n_arms)
    starts = replace(log.times, values=log.times.values[firsts])
    least = MIN_SUMMED_ROWS if log.summed else MIN_SAMPLES
    ends = log.times.values[np.r_[firsts[1:], 0] - 1]
    return Bins(counts, sums, squares, decisions, starts, ends, least)


def gap_warning(bins: Bins, arms: tuple[str, ...], consequence: str) -> list[str]:
    """A warning if some arm is missing from a twentieth of the log, or from more of a short one."""
    count = bins.decisions.sum() // (15 * len(arms))
    if np.count_nonzero(bins.decisions) == len(bins):  # aggregated rows whose order is the time
        count = min(count, len(bins) // (2 * len(arms)))
    periods = bins.coarsened(int(np.clip(count, 1, 20)))
    absent = periods.decisions == 0
    if not (lacking := np.flatnonzero(absent.any(axis=0))).size:
        return []
    missing = absent[:, lacking[0]]
    first = int(missing.argmax())
    last = first + int(np.r_[missing[first:], False].argmin())
    others = [arms[arm] for arm in lacking[1:]]
    also = f" There are such gaps for {listing(others, 5)} too." if others else ""
    return [
        f"The arm {arms[lacking[0]]!r} has no support from {periods.label(first)} to "
        f"{periods.label(last)}: the log never played it then.{also} {consequence}"
    ]
