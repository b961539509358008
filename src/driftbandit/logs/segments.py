"""Changes that only some segments saw, which an average over the segments would misreport."""

from dataclasses import dataclass, replace

import numpy as np

from driftbandit.logs.bins import binned
from driftbandit.logs.changes import Change, list_changes
from driftbandit.logs.log import Log
from driftbandit.logs.smoothing import Smoothing
from driftbandit.trends.bins import Bins
from driftbandit.trends.movement import STRICT_LEVEL, Fit
from driftbandit.trends.scan import change_points, each_arm, least_p_value, levels

MAX_SEGMENTS = 50  # the largest so many are examined singly
MAX_CELLS = 2_000_000  # bins times segments times arms
LEVEL = 0.009  # their part of the false alarms


@dataclass(frozen=True)
class Segment:
    name: str
    decisions: int
    best_arm: str | None


@dataclass(frozen=True)
class BySegment:
    sizes: dict[str, int]  # the segments' decisions, the largest first
    p_value: float  # of no drift within any of them
    split: list[str]  # the arms whose movement differs between segments
    changes: list[Change]  # of those arms
    means: np.ndarray  # [bin, arm]; for those arms, the average of the segments' own fits

    def merged_with(self, overall: list[Change]) -> list[Change]:
        """The whole log's changes, with those of the split arms given by segment."""
        if not self.split:
            return overall
        singly = [change for change in overall if change.arm is not None]
        singly += [
            Change(change.time, change.decision, arm, *means)
            for change in overall
            for arm, means in change.arms.items()
        ]
        return [*self.changes, *(change for change in singly if change.arm not in self.split)]


def by_segment(log: Log, whole: Smoothing) -> BySegment:
    tables = _segment_bins(log, whole)
    raw = [each_arm(bins) for bins in tables.values()]
    left = [each_arm(bins, whole.fit.means) for bins in tables.values()]
    n_arms, sizes = len(log.arms), np.array([bins.decisions.sum() for bins in tables.values()])
    alone = [least_p_value([series[arm] for series in raw]) for arm in range(n_arms)]
    split = [
        arm
        for arm in range(n_arms)
        if alone[arm] < LEVEL / n_arms
        and (not whole.fit.places(arm) or least_p_value([s[arm] for s in left]) < LEVEL / n_arms)
    ]
    level = STRICT_LEVEL / (len(tables) * n_arms or 1)
    assert whole.effects is not None
    changes, segments, means = [], {}, whole.fit.means.copy()
    elapsed = whole.bins.elapsed
    for (code, bins), series, size in zip(tables.items(), raw, sizes, strict=True):
        name, expected = log.segment_names[code], whole.fit.means + whole.effects.segments[code]
        own = [change_points(series[arm], level) if arm in split else [] for arm in range(n_arms)]
        fitted = np.column_stack(list(map(levels, series, own)))
        changes += list_changes(bins, Fit(fitted, [], own), log.arms, elapsed, name)
        played = bins.counts.sum(axis=0) > 0
        for arm in filter(played.__getitem__, split):
            means[:, arm] += size / log.decisions * (fitted[:, arm] - expected[:, arm])
        segments[name] = int(size)
    names = [log.arms[arm] for arm in split]
    return BySegment(segments, min(1.0, min(alone) * n_arms), names, changes, means)


def _segment_bins(log: Log, whole: Smoothing) -> dict[int, Bins]:
    """The largest segments' own rewards, in the bins of the whole log."""
    assert log.segments is not None
    assert whole.effects is not None
    sizes, n_arms = np.bincount(log.segments, log.trials), len(log.arms)
    most = min(MAX_SEGMENTS, MAX_CELLS // whole.bins.counts.size, int(np.count_nonzero(sizes)))
    codes = np.argsort(-sizes, kind="stable")[:most]
    ranks = np.full(len(sizes), most)
    ranks[codes] = np.arange(most)
    cells = replace(
        log, arms=log.arms * (most + 1), chosen=ranks[log.segments] * n_arms + log.chosen
    )
    offsets = whole.effects.of_terms(log) if whole.effects.slopes.size else None
    bins = binned(cells, whole.firsts, whole.weights, offsets)
    return {int(c): bins.of(slice(i * n_arms, (i + 1) * n_arms)) for i, c in enumerate(codes)}
