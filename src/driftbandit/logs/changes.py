"""The steps of a fit, as each arm's own mean reward before and after."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np
from scipy import special

from driftbandit.trends.bins import Bins, ratio
from driftbandit.trends.movement import MANY_STEPS, Fit, noise, out_of_step, precision
from driftbandit.trends.scan import Series, each_arm

MOVED = 2.0  # standard errors, at a place that a stricter test has already found
MIXED = 2.5  # standard errors from its neighbours, for a bin to hold a part of the change


@dataclass(frozen=True)
class Change:
    """A step in one arm's mean or, if `arm` is None, in every arm's."""

    time: str
    decision: int  # how many came before it
    arm: str | None
    before: float  # for a shared step, the average of the arms
    after: float
    segment: str | None = None  # if the step is that of one segment
    arms: dict[str, tuple[float, float]] = field(default_factory=dict, hash=False)  # if shared


def list_changes(
    bins: Bins, fit: Fit, arms: tuple[str, ...], elapsed: np.ndarray, segment: str | None = None
) -> list[Change]:
    """In order of time. A step counts as shared only if the rewards show that all arms took it."""
    stretches = [_stretches(series, fit.places(arm)) for arm, series in enumerate(each_arm(bins))]
    variances, changes = noise(bins, fit.means), []
    for place in sorted({*fit.shared, *(place for own in fit.own for place in own)}):
        which = np.array([arm for arm in range(len(arms)) if place in stretches[arm]])
        counts, means = np.array([stretches[arm][place] for arm in which]).transpose(2, 1, 0)
        moves, precisions = means[1] - means[0], precision(counts[0], counts[1], variances[which])
        when = bins.label(place), int(elapsed[place])
        # Among the many steps of a cycle, some are too slight for each arm to show singly.
        in_cycle = len(fit.shared) >= MANY_STEPS and not out_of_step(moves, precisions).any()
        is_shared = not any(place in fit.own[arm] for arm in which)
        if is_shared and (in_cycle or _all_moved(moves, precisions)):
            plenty = counts.min() >= bins.min_samples
            before, after = (means if plenty else fit.means[place - 1 : place + 1]).mean(axis=1)
            each = {arms[i]: tuple(means[:, i].tolist()) for i in np.flatnonzero(precisions)}
            changes.append(Change(*when, None, float(before), float(after), segment, each))
            continue
        least = -special.ndtri(0.01 / len(arms)) if place in fit.shared else MOVED
        for i in np.flatnonzero(np.abs(moves) * np.sqrt(precisions) >= least):
            before, after = means[:, i].tolist()
            changes.append(Change(*when, arms[which[i]], before, after, segment))
    return changes


def _all_moved(moves: np.ndarray, precisions: np.ndarray) -> bool:
    """Each arm moved the same way, or has too few samples to show it and moved with its like."""
    moves = moves * np.sign(moves @ precisions)
    unclear = (moves * np.sqrt(precisions) < MOVED) & (precisions > 0)
    if np.count_nonzero(precisions) < 2 or (unclear & out_of_step(moves, precisions)).any():
        return False
    return bool(moves[unclear] @ precisions[unclear] >= MOVED * np.sqrt(precisions[unclear].sum()))


def _stretches(series: Series, places: list[int]) -> dict[int, tuple[tuple[float, float], ...]]:
    """For each place, the (count, mean) of the stretch before it and of the one after."""
    return dict(zip(places, pairwise(_settled(series, [0, *places, len(series)])), strict=True))


def _settled(series: Series, edges: list[int]) -> Iterator[tuple[float, float]]:
    """Each stretch's count and mean, without an end bin that a change falls inside."""
    for start, stop in pairwise(edges):
        part = series[start:stop]
        if np.count_nonzero(part.counts) > 2:
            first, last = np.flatnonzero(part.counts)[[0, -1]]
            odd = _odd_bins(part)
            part = part[
                first + (start > 0 and odd[first]) : last + 1 - (stop < edges[-1] and odd[last])
            ]
        yield float(part.counts.sum()), part.mean


def _odd_bins(series: Series) -> np.ndarray:
    """The bins whose means are far from that of the rest, by the spread of the rest."""
    centred, total = series.centred(), series.counts.sum()
    rest = total - series.counts
    variances = ratio(centred.squares.sum() - centred.squares - ratio(centred.sums**2, rest), rest)
    far = centred.sums**2 > MIXED**2 * variances * series.counts * rest / total
    return far & (series.counts < rest)
