"""The default policy for late outcomes: an allocation for the next period, from the whole table.

It keeps nothing that the table does not hold, so a straggler or a refund counts like any reward.
"""

import math

import numpy as np

from driftbandit.evidence import counts as counting
from driftbandit.evidence import effects, level, patterns
from driftbandit.evidence.delays import Delays
from driftbandit.evidence.evidence import COMPLETE, SUM, Evidence, N, read
from driftbandit.evidence.periods import WEEK, routine
from driftbandit.kernel import lean_kernel
from driftbandit.kernel.best_chance import normal_below

UNIFORM_SHARE = 0.001
BOLDNESS = 0.76  # the part of its standard error by which an arm is given the benefit of the doubt
FLEETING = 0.4  # the worth of finding a better arm if effects move, against one if they hold
GROWTH, LEAST_BLOCK, MOST_BLOCK = 0.4, 12.0, 1 / 10
NEWS = 8.0  # counts, which are worth a new plan
MOVED = 0.5  # twice the share of traffic that has gone to other arms, at which a block ends


@lean_kernel
class Plan:
    means: np.ndarray  # [hypothesis, arm]: the logarithm of each arm's mean count now
    variances: np.ndarray
    weights: np.ndarray
    level: np.ndarray  # as level.py fits it
    patterns: np.ndarray
    outages: np.ndarray
    expected: np.ndarray  # each arm's mean gain, over the hypotheses
    odds: np.ndarray  # of each arm against the leader
    probes: np.ndarray  # the least odds, for an arm whose outcomes may be slow
    leader: int = -1
    origin: float = 0.0  # a reward is origin + unit · count
    unit: float = 0.0
    spread: float = 1.0
    way: float = 1.0  # -1 if fewer counts are better
    daily: float = 0.0  # the chances that the effects have these patterns
    weekly: float = 0.0
    fitted_at: float = 0.0  # the count at which the cycles were last fitted
    trials: float = 0.0  # the evidence behind it
    outcomes: float = 0.0

    def is_stale(self, evidence: Evidence) -> bool:
        """Whether some counts have come since, or should have, or the hour matters."""
        news = evidence.trials / max(self.trials, 1.0)
        news = max(news, evidence.outcomes / max(self.outcomes, 1.0)) - 1.0
        return news > 0.02 or news * self.fitted_at > NEWS or self.daily > 0.2

    def probabilities(self, available: np.ndarray, out: np.ndarray) -> None:
        """An arm's odds against the leader rise with what it may gain, over what it may lose."""
        leader, count, total = self._leader(available), 0.0, 0.0
        for arm in range(len(out)):
            out[arm] = 0.0
            if available[arm]:
                out[arm] = self.odds[arm] if leader == self.leader else self._odds(arm, leader)
                count, total = count + 1.0, total + out[arm]
        for arm in range(len(out)):
            if available[arm]:
                out[arm] = (1.0 - UNIFORM_SHARE) * out[arm] / total + UNIFORM_SHARE / count

    def is_down(self, arm: int) -> bool:
        return self.outages[arm, 0] > 0.0 and self.way > 0.0

    def _leader(self, available: np.ndarray) -> int:
        leader, best = -1, -math.inf
        for arm in range(len(available)):
            merit = self.expected[arm] - 1e3 * self.is_down(arm)
            if available[arm] and merit > best:
                leader, best = arm, merit
        return leader

    def _odds(self, arm: int, leader: int) -> float:
        if arm == leader or self.unit == 0.0:
            return 1.0
        upside, variance = 1e-300, 0.0
        for h in range(len(self.weights)):
            if self.weights[h] > 1e-6:
                gap = self.way * (self.means[h, leader] - self.means[h, arm])
                error = BOLDNESS * math.sqrt(self.variances[h, leader] + self.variances[h, arm])
                z, variance = gap / error, variance + self.weights[h] * error * error
                gain = error * math.exp(-0.5 * z * z) * 0.3989422804 - gap * normal_below(-z)
                lasts = 1.0 if h < effects.STILL else FLEETING
                upside += self.weights[h] * max(gain, 0.0) * lasts
        gap = max(self.expected[leader] - self.expected[arm], 0.0)
        ratio = upside / (upside + gap)
        # A look is worth more where it soon tells the arms apart, since more time is left to gain.
        worth = (0.9 * ratio * (1.0 + self.fitted_at * (gap * gap + variance) / 50) ** 0.33) ** 1.25
        odds = min(0.7 * ratio**0.89 + 1.35 * worth / (1.0 + worth), 1.0)
        if self.is_down(arm) and not self.is_down(leader):
            return odds * min(0.1 / math.sqrt(self.outages[arm, 0]) + 0.003, 0.03)
        return max(odds, self.probes[arm])


def replan(
    plan: Plan, evidence: Evidence, delays: Delays, now: float, afresh: bool, is_routine: bool
) -> None:
    """A driver. The cycles are fitted again only when the evidence has grown, unless `afresh`."""
    if is_routine and not plan.is_stale(evidence):
        return
    plan.trials, plan.outcomes = evidence.trials, evidence.outcomes
    spans, counts = evidence.periods.spans, read(evidence, delays, 0, now)
    periods, arms = counts.shape[1:]
    plan.origin, plan.unit, spread = counting.as_counts(evidence, counts)
    plan.spread = spread
    plan.way, plan.leader = math.copysign(1.0, plan.unit) * evidence.sign, -1
    for arm in range(arms):
        plan.outages[arm, 0] = plan.outages[arm, 1] = plan.outages[arm, 2] = 0.0
    if plan.unit == 0.0:
        return
    rough, cut = np.zeros((periods, arms)), delays.cut() if evidence.is_silent() else math.inf
    counting.remove_outages(counts, rough, plan.outages)
    seasons, total = np.zeros((periods + 1, level.SEASONS)), 0.0
    for period in range(periods):
        level.seasons(spans[period].start, spans[period].end, seasons[period])
        for arm in range(arms):
            total += counts[SUM, period, arm]
    level.seasons(now, now, seasons[periods])
    refits = afresh or abs(total - plan.fitted_at) > 0.03 * plan.fitted_at
    if refits:
        plan.daily, plan.weekly = patterns.fit(spans, counts, rough, seasons, spread, plan.patterns)
    for period in range(periods if max(plan.daily, plan.weekly) > 0.02 else 0):
        for arm in range(arms):
            counts[N, period, arm] *= math.exp(_pattern(plan, 0, arm, seasons[period]))
    if refits:
        plan.fitted_at = total
        _fit_level(plan, spans, counts, rough, cut, now)

    parts = _parts(evidence, now)
    blocks, steps = _blocks(plan, spans, counts, rough, seasons, parts, total, cut)
    effects.follow(blocks, steps, spread, plan.means, plan.variances, plan.weights)
    quickest = math.inf
    for arm in range(arms):
        plan.expected[arm], quickest = 0.0, min(quickest, delays.tails[arm])
        for h in range(len(plan.weights)):
            plan.means[h, arm] += _pattern(plan, 0, arm, seasons[periods])
            plan.variances[h, arm] += _pattern(plan, 1, arm, seasons[periods])
            if plan.weights[h] > 0.0:
                plan.expected[arm] += plan.way * plan.weights[h] * plan.means[h, arm]
    if afresh:
        for arm in range(arms):
            effect = plan.way * plan.expected[arm] - _pattern(plan, 0, arm, seasons[periods])
            for period in range(periods):
                rough[period, arm] = math.exp(effect)
        _fit_level(plan, spans, counts, rough, cut, now)
    is_young = evidence.is_silent() and 60.0 < now - spans[0].start < WEEK
    for arm in range(arms):
        plan.probes[arm] = 0.0
        if is_young and delays.tails[arm] > 1.0 + 4.0 * quickest:
            seen = 0.0
            for period in range(periods):
                seen += counts[N, period, arm] * delays.rates[arms]
            plan.probes[arm] = 30.0 / (30.0 + seen) / arms
    leader = plan._leader(np.ones(arms, np.bool_))
    for arm in range(arms):
        plan.odds[arm] = plan._odds(arm, leader)
    plan.leader = leader


@routine
def _pattern(plan: Plan, moment: int, arm: int, seasons: np.ndarray) -> float:
    """The mean (0) or variance (1) that its own cycles add to an arm's log effect."""
    total = 0.0
    for cycle in range(len(patterns.CYCLES)):
        x = seasons[patterns.CYCLES[cycle]]
        total += plan.patterns[moment, cycle, arm] * (x * x if moment else x)
    return total


@routine
def _fit_level(
    plan: Plan, spans: np.ndarray, counts: np.ndarray, rough: np.ndarray, cut: float, now: float
) -> None:
    rows = np.zeros((len(rough), 2))
    for period in range(len(rough)):
        for arm in range(rough.shape[1] if spans[period].end <= cut else 0):
            trust = min(counts[COMPLETE, period, arm], 1.0)  # the delays are only estimated
            rows[period, 0] += trust * counts[N, period, arm] * rough[period, arm]
            rows[period, 1] += trust * counts[SUM, period, arm]
    level.fit(spans, rows, now, plan.level)


@routine
def _parts(evidence: Evidence, now: float) -> np.ndarray:
    """Each period's part of all the time, by traffic or by the clock; and then the part since."""
    spans, count = evidence.periods.spans, evidence.periods.count
    parts, total = np.zeros(count + 1), 1e-300
    for period in range(count + 1):
        if evidence.round_seconds:
            before = spans[period - 1].end if period else spans[0].start
            parts[period] = max((spans[period].end if period < count else now) - before, 0.0)
        elif period < count:
            parts[period] = spans[period].shown
        total += parts[period]
    for period in range(count + 1):
        parts[period] /= total
    return parts


@routine
def _blocks(
    plan: Plan,
    spans: np.ndarray,
    counts: np.ndarray,
    rough: np.ndarray,
    seasons: np.ndarray,
    parts: np.ndarray,
    total: float,
    cut: float,
) -> tuple[np.ndarray, np.ndarray]:
    """Join periods into blocks, which lengthen with age and end where the allocation moved."""
    periods, arms = rough.shape
    blocks, steps = np.zeros((2, periods + 1, arms)), np.zeros((periods + 1, 4))
    exposures, weighted = np.zeros(arms), np.zeros(arms)
    block, first, later = 0, 0, total
    count = exposure = seasonal = missing = 0.0
    time = spans[0].start
    for period in range(periods):
        own = expected = season = trials = 0.0
        for i in range(level.SEASONS):
            season += plan.level[i] * seasons[period, i]
        for arm in range(arms):
            own, trials = own + counts[SUM, period, arm], trials + counts[N, period, arm]
            expected += counts[N, period, arm] * rough[period, arm]
        for arm in range(arms if trials > 0.0 else 0):
            n = counts[N, period, arm]
            # Weighting by the period's own level keeps a busy hour from favouring any arm.
            weighted[arm] += n * (own + 1e-3) / expected
            exposures[arm] += n
            blocks[1, block, arm] += counts[SUM, period, arm]
            is_cut = spans[period].end > cut
            missing += n * (1.0 if is_cut else abs(1.0 - counts[COMPLETE, period, arm]))
        count, exposure, later = count + own, exposure + trials, later - own
        seasonal += expected * math.exp(season)
        steps[block, 0] += parts[period]
        ends = count >= min(max(GROWTH * later, LEAST_BLOCK), max(MOST_BLOCK * total, LEAST_BLOCK))
        if not ends and period + 1 < periods and count >= LEAST_BLOCK:
            following = moved = 0.0
            for arm in range(arms):
                following += counts[N, period + 1, arm]
            for arm in range(arms if following > 0.0 else 0):
                share, noise = counts[N, period + 1, arm] / following, exposures[arm] / exposure
                moved += max(abs(share - noise) - math.sqrt(noise / spans[period + 1].shown), 0.0)
            ends = moved > MOVED
        if ends or period + 1 == periods:
            levels = 0.0
            for arm in range(arms):
                levels += weighted[arm] * rough[period, arm]
            for arm in range(arms):
                blocks[0, block, arm] = weighted[arm] * seasonal / max(levels, 1e-300)
                weighted[arm] = exposures[arm] = 0.0
            middle = 0.5 * (spans[first].start + spans[period].end)
            # A swing lasts from one short block to the next, and averages out within a long one.
            apart, swing = (middle - time) / level.SWING_TIME, plan.level[level.SWING_VARIANCE]
            length = (spans[period].end - spans[first].start) / level.SWING_TIME
            steps[block, 1] = 0.87 * plan.level[level.SLOW_VARIANCE] * steps[block, 0]
            steps[block, 2] = 1.3 * swing * min(apart, 1.0) / (1.0 + length * length) + 0.005**2
            steps[block, 3] = 1.4 * swing * length / (1.0 + length * length)
            steps[block, 3] += (0.4 * missing / max(exposure, 1e-9)) ** 2
            block, first, time = block + 1, period + 1, middle
            count = exposure = seasonal = missing = 0.0
    steps[block, 0] = parts[periods]
    return blocks, steps[: block + (parts[periods] > 0.0)]


def blank_plan(n_arms: int) -> Plan:
    beliefs = np.zeros((effects.HYPOTHESES, n_arms)), np.ones((effects.HYPOTHESES, n_arms))
    fitted = np.zeros(level.FITTED), np.zeros((2, len(patterns.CYCLES), n_arms))
    by_arm = np.zeros((n_arms, 3)), np.zeros(n_arms), np.ones(n_arms), np.zeros(n_arms)
    return Plan(*beliefs, np.zeros(effects.HYPOTHESES), *fitted, *by_arm)
