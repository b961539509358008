"""A world fitted to a log, which can pay any arm in any row.

Replay slows a learner down. Playing it in this world, at both speeds, measures what that costs.
"""

from itertools import pairwise

import numpy as np

from driftbandit.kernel import lean_kernel
from driftbandit.logs.bins import zeros_and_ones
from driftbandit.logs.covariates import arm_terms, segment_codes
from driftbandit.logs.log import Log
from driftbandit.logs.smoothing import Smoothing, smooth
from driftbandit.trends.movement import Fit
from driftbandit.trends.scan import each_arm, levels, likely_splits

POOL = np.dtype([("start", np.int64), ("size", np.int64)])


@lean_kernel
class Model:
    bins: np.ndarray  # of each row
    means: np.ndarray  # [bin, arm]
    segments: np.ndarray  # of each row
    segment_effects: np.ndarray  # [segment, arm]
    terms: np.ndarray  # [row, term]
    feature_set: np.ndarray  # of each row
    arm_terms: np.ndarray  # [set, arm, term], which stand for the last of `terms`
    slopes: np.ndarray  # [arm, term]
    coins: bool
    errors: np.ndarray  # of the logged rewards about their stretch's mean, by arm and time
    pools: np.ndarray  # [bin, arm] of POOL: the errors of that arm in that stretch

    def mean(self, row: int, arm: int) -> float:
        mean = self.means[self.bins[row], arm] + self.segment_effects[self.segments[row], arm]
        shared = self.terms.shape[1] - self.arm_terms.shape[2]
        for term in range(shared):
            mean += self.terms[row, term] * self.slopes[arm, term]
        for term in range(self.arm_terms.shape[2]):
            mean += (
                self.arm_terms[self.feature_set[row], arm, term] * self.slopes[arm, shared + term]
            )
        return min(max(mean, 0.0), 1.0) if self.coins else mean

    def draw(self, row: int, arm: int, uniform: float) -> float:
        """The mean plus a real error, so that skew and rare events are kept."""
        if self.coins:
            return 1.0 if uniform < self.mean(row, arm) else 0.0
        pool = self.pools[self.bins[row], arm]
        return self.mean(row, arm) + self.errors[pool["start"] + int(uniform * pool["size"])]


def fit_models(log: Log) -> tuple[Model, Model]:
    """A world with the changes that the log proves, and one with those that it only suggests."""
    found = smooth(log)
    series = each_arm(found.bins)
    own = [likely_splits(s, found.fit.places(arm)) for arm, s in enumerate(series)]
    rough = Fit(np.column_stack(list(map(levels, series, own))), [], own)
    return _model(log, found, found.fit), _model(log, found, rough)


def no_model() -> Model:
    """For a pass that needs none. Its fields have the same types, so it needs no other code."""
    rows, table = np.zeros(0, np.int32), np.zeros((0, 0))
    cube, pools = np.zeros((0, 0, 0)), np.zeros((0, 0), POOL)
    return Model(rows, table, rows, table, table, rows, cube, table, False, np.zeros(0), pools)


def _model(log: Log, found: Smoothing, fit: Fit) -> Model:
    n_arms, effects = len(log.arms), found.effects
    order = np.argsort(log.chosen, kind="stable")
    errors = (log.rewards - (effects.of_rows(log) if effects else 0.0))[order]
    counts = found.bins.decisions.astype(np.int64)
    starts = np.r_[0, np.cumsum(counts.T)]  # of each arm's rows in each bin, among `errors`
    pools, n_bins = np.zeros(counts.shape, POOL), len(counts)
    for arm in range(n_arms):
        for begin, end in pairwise([0, *fit.places(arm), n_bins]):
            start, stop = starts[arm * n_bins + begin], starts[arm * n_bins + end]
            errors[start:stop] -= errors[start:stop].sum() / max(1, stop - start)
            # A stretch in which the arm was not played borrows from all its rows.
            if start == stop:
                start, stop = starts[arm * n_bins], starts[(arm + 1) * n_bins]
            pools[begin:end, arm] = start, stop - start
    contiguous, first = np.ascontiguousarray, np.zeros(len(order), np.int32)
    return Model(
        bins=found.bin_of_rows(log).astype(np.int32),
        means=contiguous(fit.means),
        segments=segment_codes(log).astype(np.int32) if effects else first,
        segment_effects=contiguous(effects.segments) if effects else np.zeros((1, n_arms)),
        terms=contiguous(effects.terms) if effects else np.zeros((len(order), 0)),
        feature_set=first if log.arm_features is None else log.arm_features.astype(np.int32),
        arm_terms=arm_terms(log) if effects else np.zeros((1, n_arms, 0)),
        slopes=effects.slopes if effects else np.zeros((n_arms, 0)),
        coins=zeros_and_ones(log.rewards),
        errors=np.r_[errors, 0.0],  # the last serves an arm without rows
        pools=pools,
    )
