"""Rare changes to a table, which run as plain Python: counts, and new meanings for its rewards."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from driftbandit.evidence import periods as column
from driftbandit.evidence.changes import blank_stretches
from driftbandit.evidence.evidence import Evidence
from driftbandit.evidence.observer import Observer
from driftbandit.evidence.periods import PER_METRIC, SCATTER, SHIFT, TOTAL


def add_counts(
    evidence: Evidence, time: float, arm: int, counts: Sequence[Any], sign: float = 1.0
) -> None:
    """Trials, their total and any squares. A sign of -1 takes them out. Then call `remeasure`."""
    trials, total, squares = counts
    if not trials:
        return
    evidence.periods.make_room(evidence.silence)
    period, mean = evidence.periods.place_counts(time), total / trials
    evidence.show(period, arm, sign * trials)
    evidence.periods.add(period, arm, 0, sign * trials, sign * total)
    cell = evidence.periods.cells[period, arm]
    cell[[column.TRIALS, column.OUTCOMES]] += sign * trials
    ends = [mean]
    if squares is None and total == int(total) and 0 <= total <= trials:  # successes
        squares, ends = total, [0.0, 1.0]
    if squares is None:
        cell[column.UNSQUARED] += sign * trials
    else:
        cell[SCATTER] += sign * max(squares - total * mean, 0.0)
        ends += [squares / total, 0.0] if total and squares > 2 * total * mean else []
    cells = evidence.periods.cells[period]
    is_offered = cells[:, column.TRIALS] > 0
    cells[:, column.OFFERED] = is_offered * cells[:, column.TRIALS].sum() / max(is_offered.sum(), 1)
    evidence.least[0] = min(evidence.least[0], *ends)
    evidence.greatest[0] = max(evidence.greatest[0], *ends)
    evidence.periods.make_room(evidence.silence)


def remeasure(evidence: Evidence) -> None:
    """Work out again what the table keeps beside its cells."""
    cells = evidence.periods.cells[: evidence.periods.count]
    n = np.maximum(cells[..., column.OUTCOMES], 0.0)
    evidence.trials, evidence.outcomes = float(cells[..., column.TRIALS].sum()), float(n.sum())
    surplus = cells[..., TOTAL] - n * evidence.base()
    evidence.gains, evidence.losses = (float(np.maximum(s, 0).sum()) for s in (surplus, -surplus))
    means = surplus / np.maximum(n, 1e-9)
    if cells[..., column.UNSQUARED].any():
        evidence.assumed_variance = _residual_variance(n, means)
    scatter = cells[..., SCATTER] + cells[..., column.UNSQUARED] * evidence.assumed_variance
    size = evidence.gains + evidence.losses
    evidence.typical = float((scatter + surplus * means).sum() / size) if size else 0.0
    for end in (evidence.least[0], evidence.greatest[0]):
        if size and abs(end - evidence.base()) > (abs(means) + np.sqrt(abs(scatter))).max() * 1.01:
            evidence.forget_extreme(end)  # no cell can hold it


def _residual_variance(n: np.ndarray, means: np.ndarray) -> float:
    """A trial's variance, from how far the cells lie from a period's level plus an arm's effect.

    It errs high while there are few cells.
    """
    freedom = (n > 0).sum() - n.any(axis=0).sum() - n.any(axis=1).sum() + 1
    if freedom < 3:
        return float(100 * (n * means**2).sum() / n.sum())
    residuals = means.copy()
    for axis in (0, 1) * 20:
        weights = np.maximum(n.sum(axis=axis, keepdims=True), 1e-9)
        residuals -= (n * residuals).sum(axis=axis, keepdims=True) / weights
    return float((n * residuals**2).sum() / freedom * (1 + 3 / math.sqrt(freedom)))


def change_metrics(observer: Observer, origins: Sequence[int]) -> None:
    """`origins` has each metric's former place, or -1. A new one is unknown in past outcomes."""
    evidence, places = observer.evidence, np.array([0, *origins])
    cells, is_new = evidence.periods.cells, places < 0
    parts = cells[..., TOTAL:].reshape(*cells.shape[:2], -1, PER_METRIC)[:, :, places]
    parts[:, :, is_new] = 0.0
    parts[:, :, is_new, 0] = np.where(cells[..., [column.OUTCOMES]] > 0, np.nan, 0.0)
    joined = np.concatenate([cells[..., :TOTAL], parts.reshape(*cells.shape[:2], -1)], axis=2)
    evidence.periods.cells = np.ascontiguousarray(joined)
    evidence.periods.is_open &= not evidence.outcomes
    evidence.silence = evidence.silence[places]
    evidence.least = np.where(is_new, np.inf, evidence.least[places])
    evidence.greatest = np.where(is_new, -np.inf, evidence.greatest[places])
    observer.stretches = observer.stretches[places]
    observer.stretches[is_new] = blank_stretches(cells.shape[1], 1)
    observer.before, observer.after = np.zeros(len(places)), np.zeros(len(places))


def reweigh(observer: Observer, weights: np.ndarray) -> None:
    """Make the objective this sum of the metrics. Outcomes that lack one of them are dropped.

    The table has no covariances, so the scatter is the most that it can be.
    """
    evidence, used = observer.evidence, np.flatnonzero(weights)
    cells, weights, at = evidence.periods.cells, weights[used], PER_METRIC * (used + 1)
    cells[..., TOTAL], cells[..., SHIFT] = (cells[..., c + at] @ weights for c in (TOTAL, SHIFT))
    cells[..., SCATTER] = (np.sqrt(np.maximum(cells[..., SCATTER + at], 0)) @ abs(weights)) ** 2
    cells[np.isnan(cells[..., TOTAL]), column.SHOWN + 1 :] = 0.0
    cells[..., column.BUSIER] = evidence.repeats[:] = 0.0
    ends = np.array([evidence.least[used + 1], evidence.greatest[used + 1]]) * weights
    is_known = np.isfinite(ends).all()
    evidence.least[0] = ends.min(axis=0).sum() if is_known else math.inf
    evidence.greatest[0] = ends.max(axis=0).sum() if is_known else -math.inf
    observer.stretches[0] = blank_stretches(cells.shape[1], 1)[0]


def reset_clock(observer: Observer, now: float) -> None:
    """Whatever happened later than now is taken to have happened now."""
    for times in (observer.evidence.periods.spans, observer.stretches):
        for name in {"start", "end"} & set(times.dtype.names or ()):
            times[name] = np.minimum(times[name], now)
