"""Decides which arms probably break a limit on a metric's mean.

For each arm and limit, a CUSUM adds up how far the metric falls outside. It is linear, so that a
rare timeout counts in full. The arm breaks the limit from when the sum reaches `THRESHOLD` until it
is back near zero, or until a run of good values shows that the arm has changed. An arm with a
long good record needs up to twice the threshold, so one just inside the limit is seldom blamed.

Each segment has tests of its own, beside those that all share. So an outage in one segment warns
the rest. Once an arm is known to break a limit in a segment, the shared tests keep only the other
segments' evidence, so it goes on serving where it works. If it works nowhere, they keep it all.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from driftbandit.evidence.periods import by_arm
from driftbandit.kernel import inline, lean_kernel, pack
from driftbandit.kernel.background import compiled
from driftbandit.kernel.state import record_dtype

THRESHOLD, RELEASE = 5.0, 1.0  # in nats
CONFIRMED = 2.0  # in a segment, of a limit that the shared test has found broken
STEP = 0.2  # tests a mean 0.1 standard deviations outside against one as far inside
LEAST_VALUES = 4  # no fewer can reach the threshold
MEMORY, RECORD, RECENT = 500, 4000, 100  # values: in the scale, the record and the level
CLEAR = 3.0  # standard errors beyond the limit. Short of that, an arm gets the most probes
MAX_GROWTH = 30.0  # a value counts as at most this many times the largest before it
CHANGED = math.log(1e-3)  # a run of good values that is this unlikely
LEAST_PROBES, MOST_PROBES = 0.02, 0.2
SHARED = 0  # the row of the tests that all segments share. Each segment's follows

# An excess is how far a value lies beyond the limit, and is negative within it.
TEST = record_dtype(
    broken=bool,
    evidence=float,
    count=int,
    square=float,  # the excess's recent mean square,
    largest=float,  # and largest size
    values=int,  # these four are since the evidence was last zero
    violations=int,
    total=float,
    good_run=int,
    record=float,  # the excess's mean over a long time,
    level=float,  # and lately
    is_told=bool,  # an alert has said that it is broken
)
LIMIT = record_dtype(metric=int, limit=float, sign=float)


@lean_kernel
class Tests:
    tests: np.ndarray  # [row, arm, limit]
    limits: np.ndarray
    values: np.ndarray  # an outcome's metrics, after the objective
    ranks: np.ndarray  # the allocation's
    probes: np.ndarray

    def observe(self, row: int, arm: int) -> bool:
        """Says whether the arm has come to break a limit there or in all, or has ceased to."""
        was_serving = row == SHARED or not self._is_broken(row, arm)
        changed = False
        if was_serving or self._evidence_where_serving(arm, 0) < 0.0:
            changed = self.record(SHARED, arm)
        if row != SHARED and self.record(row, arm):
            changed = True
            for limit in range(len(self.limits) if was_serving else 0):
                shared, left = (
                    self.tests[SHARED, arm, limit],
                    self._evidence_where_serving(arm, limit),
                )
                if 0.0 <= left < shared.evidence:
                    shared.evidence, shared.broken = left, shared.broken and left >= THRESHOLD
                    if not shared.broken:
                        shared.values, shared.violations, shared.total = 0, 0, 0.0
        return changed

    def record(self, row: int, arm: int) -> bool:
        changed = False
        for number in range(len(self.limits)):
            limit, test = self.limits[number], self.tests[row, arm, number]
            was_broken, value = test.broken, self.values[limit.metric]
            if not math.isnan(value):
                _observe(test, limit.sign * (value - limit.limit))
            if test.evidence >= CONFIRMED and self.tests[SHARED, arm, number].broken > test.broken:
                test.broken, test.evidence = True, THRESHOLD
            changed |= test.broken != was_broken
        return changed

    def restrict(self, row: int) -> None:
        """Rank is the late excess as a part of the limit. Probes grow as the evidence wanes."""
        for arm in range(len(self.ranks)):
            badness = evidence = 0.0
            tests = self.tests[row if self._is_broken(row, arm) else SHARED, arm]
            for number in range(len(self.limits)):
                test = tests[number]
                if test.broken:
                    badness += max(test.level, 0.0) / (abs(self.limits[number].limit) or 1.0)
                    is_clear = test.total > CLEAR * math.sqrt(test.values * test.square)
                    evidence = max(
                        evidence, test.evidence if is_clear or test.values < RECENT else RELEASE
                    )
            self.ranks[arm] = self.probes[arm] = 0.0
            if evidence:
                waned = (THRESHOLD - evidence) / (THRESHOLD - RELEASE)
                self.ranks[arm] = 1.0 + badness
                self.probes[arm] = LEAST_PROBES * (MOST_PROBES / LEAST_PROBES) ** waned

    def _is_broken(self, row: int, arm: int) -> bool:
        broken = False
        for number in range(len(self.limits)):
            broken |= self.tests[row, arm, number].broken
        return broken

    def _evidence_where_serving(self, arm: int, limit: int) -> float:
        """In the segments that have tried the arm and not held it back, or -1 if there are none."""
        total = -1.0
        for row in range(SHARED + 1, len(self.tests)):
            if self.tests[row, arm, limit].count and not self._is_broken(row, arm):
                total = max(total, 0.0) + self.tests[row, arm, limit].evidence
        return total


@inline
def _observe(test: Any, excess: float) -> None:
    if test.count >= 20 and test.largest:
        excess = min(max(excess, -MAX_GROWTH * test.largest), MAX_GROWTH * test.largest)
    test.count += 1
    test.square += (excess * excess - test.square) / min(test.count, MEMORY)
    test.record += (excess - test.record) / min(test.count, RECORD)
    test.largest = max(test.largest * (1 - 1 / MEMORY), abs(excess))
    if test.square > 0.0 and excess != 0.0:
        step = min(STEP / math.sqrt(test.square), THRESHOLD / LEAST_VALUES / test.largest)
        test.evidence = max(test.evidence + step * excess, 0.0)
    test.values, test.total = test.values + 1, test.total + excess
    test.level += (excess - test.level) / min(test.values, RECENT)
    test.violations += excess > 0
    test.good_run = 0 if excess > 0 else test.good_run + 1
    rate = max(test.violations - 1, 0) / (max(test.values - test.good_run, test.violations) + 1)
    if test.broken and test.good_run * math.log1p(-rate) < CHANGED:
        test.evidence, test.count, test.largest = 0.0, 0, 0.0
    if test.evidence == 0.0:
        test.values, test.violations, test.total = 0, 0, 0.0
    if test.evidence >= THRESHOLD:
        errors = -test.record * math.sqrt(min(test.count, RECORD) / test.square)
        if test.broken or test.evidence >= THRESHOLD + min(max(errors, 0.0) ** 2, THRESHOLD):
            test.broken, test.evidence = True, THRESHOLD
    test.broken &= test.evidence > RELEASE


class Guardrails:
    """Write an outcome's metrics to `values`. Pass `packed` to the calls."""

    def __init__(self, limits: Mapping[str, Any], metrics: Sequence[str], allocation: Any) -> None:
        rows = [
            (metrics.index(metric), limit, sign)
            for metric, ends in sorted(limits.items())
            for limit, sign in zip(ends, (-1.0, 1.0), strict=True)
            if limit is not None
        ]
        self.limits, self.metrics = np.array(rows, LIMIT), metrics
        self.values, self._allocation = np.zeros(len(metrics)), allocation
        self.load(np.zeros((1, len(allocation.ranks), len(rows)), TEST))

    def load(self, tests: np.ndarray) -> None:
        if tests.shape[1:] != (len(self._allocation.ranks), len(self.limits)) or not len(tests):
            raise ValueError("its guardrails have the wrong shape")
        self.adopt(tests.astype(TEST))

    def adopt(self, tests: np.ndarray) -> None:
        self.tests, allocation = tests.view(TEST), self._allocation
        self.packed = pack(
            Tests(self.tests, self.limits, self.values, allocation.ranks, allocation.probes)
        )
        self.observe = compiled(_observe_outcome, self.packed, 0, 0, True)
        self.restrict = compiled(_restrict, self.packed, 0)

    def make_room(self, row: int) -> None:
        if row >= len(self.tests):
            tests = np.zeros((2 * row, *self.tests.shape[1:]), TEST)
            tests[: len(self.tests)] = self.tests
            self.adopt(tests)

    def news(self, row: int, arm: int) -> Iterator[tuple[bool, str, float, float, bool]]:
        """What to alert: whether it is of that row alone, the metric, its limit, its mean, and
        whether it is kept again. While all segments are held back, one alert speaks for them.
        """
        for place, (metric, limit, sign) in enumerate(self.limits.tolist()):
            tests = self.tests[:, arm, place]
            for own in sorted({SHARED, row}):
                test, is_shared = tests[own], own == SHARED
                begins = test["broken"] and (is_shared or not tests[SHARED]["broken"])
                ends = not (tests["broken"].any() if is_shared else test["broken"])
                if ends if test["is_told"] else begins:
                    test["is_told"] = not ends
                    mean = limit + sign * float(test["level"])
                    yield not is_shared, self.metrics[metric], limit, mean, bool(ends)

    def remap_arms(self, origins: Sequence[int], allocation: Any) -> None:
        self._allocation = allocation
        self.load(by_arm(self.tests, origins, axis=1))


def _observe_outcome(tests: Tests, row: int, arm: int, is_shared: bool) -> bool:
    return tests.observe(row, arm) if is_shared else tests.record(row, arm)


def _restrict(tests: Tests, row: int) -> None:
    tests.restrict(row)
