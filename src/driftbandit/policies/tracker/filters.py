"""One arm's filters, a filter a model, and the two steps that they take: ageing and observing.

A filter keeps two hypotheses, an old and a young one. Ageing adds a third, that the arm has just
jumped. Observing weighs all three by Bayes' rule, and merges the two neighbours most alike.
"""

from typing import Any

import numpy as np

from driftbandit.kernel.state import record_dtype
from driftbandit.policies.tracker import hypotheses as hyp
from driftbandit.policies.tracker import trends
from driftbandit.policies.tracker.elementary import exp, log, over_models, vectorised
from driftbandit.policies.tracker.hypotheses import Hypothesis
from driftbandit.policies.tracker.models import MODELS, PER_MODEL

OLD, YOUNG, FRESH = range(3)
EXTRA_JUMP_VARIANCE = 0.26  # in log odds: a jump may leave all past means behind
JUMP_VARIANCE_FACTOR = 1.4  # the variance of where it lands, over that of the past means
RETURN_VARIANCE_FACTOR = 0.47  # the same for a return, over that of the arm's usual mean
MAX_JUMP_VARIANCE = 0.5  # the most that either may be, as a relative variance
OUTAGE_VARIANCES = 7.2  # an arm is surely down once its squared fall is well over so many variances
BASE_RECOVERY = 0.3  # every model has this much recovery for an arm that was near the top
JUMP_WORTH = 1.95  # the upside of a jump that no reward has shown yet counts so many times
_TINY = 1e-30  # no hypothesis is ever ruled out

_PER_HYPOTHESIS = (float, (3, MODELS))
FILTERS = record_dtype(
    chance=_PER_HYPOTHESIS,
    means=_PER_HYPOTHESIS,
    relative_variance=_PER_HYPOTHESIS,
    trend=(float, (3, MODELS)),
    level_seen=PER_MODEL,  # the models' `level` at the arm's last reward
)


def blank_filters(n_arms: int) -> np.ndarray:
    return np.full(n_arms, np.array((0.5, 0.5, 1 / 3, 0.0, 1.0), FILTERS))


@vectorised
def _read(filters: Any, part: int, j: int) -> Hypothesis:
    return filters.chance[part, j], filters.means[part, j], filters.relative_variance[part, j]


@vectorised
def _write(filters: Any, part: int, j: int, h: Hypothesis) -> None:
    filters.chance[part, j], filters.means[part, j], filters.relative_variance[part, j] = h


@vectorised
def _mean(filters: Any, j: int) -> float:
    chance, mean = filters.chance, filters.means
    return chance[OLD, j] * mean[OLD, j] + chance[YOUNG, j] * mean[YOUNG, j]


@vectorised
def chance_down(mean: float, usual: float, usual_variance: float) -> float:
    """How surely an arm is below its usual mean, from 0 to 1."""
    below = max(usual - mean, 0.0)
    sure = below * below / (below * below + OUTAGE_VARIANCES * usual_variance + _TINY)
    return sure * sure


@over_models
def age(
    arm: Any,
    models: Any,
    ahead: Any,
    times: tuple[float, float, float],
    noises: tuple[float, float],
    past: tuple[float, float, float, float],
) -> None:
    """Write to `ahead` what the arm may be now.

    `times`: the rounds since its last reward; the jumps that every model allows in them; and the
    rounds for which it had been down by then.
    `noises`: a reward's variance as a share of a coin's, and the factor by which that has been
    revised. `past`: the mean and variance of all arms' past means, then of its own usual mean.
    """
    idle, base_jumps, outage = times
    noise, revision = noises
    pooled, pooled_variance, usual, usual_variance = past
    trend, trend_ahead = arm.trend, ahead.trend
    recovery = BASE_RECOVERY * exp(10.0 * (usual - 1.0))
    for j in range(MODELS):
        down = chance_down(_mean(arm, j), usual, usual_variance)
        lengthening = log(1.0 + idle / (outage + models.onset[j]))
        back = (models.recovery[j] + recovery) * lengthening * down + models.reversion[j] * idle
        fall = models.failure[j] * idle * (1.0 - down)
        fall /= 1.0 + 2.0 * fall  # an arm that failed long ago has most likely returned
        jumps = models.jump[j] * idle + base_jumps + back + fall
        odds_of_jump = jumps + 0.5 * jumps * jumps
        stay, each = 1.0 / (1.0 + odds_of_jump), 1.0 / (jumps + _TINY)

        before = trend[0, j], revision * trend[1, j], revision * trend[2, j]
        after, odds, drift = trends.aged(before, idle, models.turn_rate[j], noise)
        trend_ahead[0, j], trend_ahead[1, j], trend_ahead[2, j] = after
        odds *= models.level[j] / arm.level_seen[j]
        drift += models.drift[j] * idle * noise
        for part in range(FRESH):
            chance, mean, relative = _read(arm, part, j)
            mean = hyp.inside(hyp.shifted(mean, odds))
            relative = min(relative * revision + drift, max(relative, hyp.MAX_VARIANCE))
            _write(ahead, part, j, (chance * stay, mean, relative))

        # A jump lands near the past means, unless it is a failure or a return.
        back, fall, failed = back * each, fall * each, models.failed_share[j] * usual
        other = 1.0 - back - fall
        mean = hyp.inside(other * pooled + back * usual + fall * failed)
        away = pooled - mean
        spread = other * (JUMP_VARIANCE_FACTOR * pooled_variance + away * away)
        spread += back * (RETURN_VARIANCE_FACTOR * usual_variance + (usual - mean) * (usual - mean))
        spread += fall * (0.5 * failed * (usual - failed) + (failed - mean) * (failed - mean))
        coin = mean * (1.0 - mean)
        relative = spread / coin + EXTRA_JUMP_VARIANCE * coin * (other + 0.3 * back)
        relative = max(min(relative, MAX_JUMP_VARIANCE), models.jump_variance[j] + 1e-12)
        _write(ahead, FRESH, j, (odds_of_jump * stay, mean, relative))


@over_models
def forecast(ahead: Any, leader: Any, models: Any, idle: float) -> tuple[float, float]:
    """An aged arm's mean, and by how much it is expected to beat the leader, over all models."""
    mean = upside = 0.0
    for part in range(3):
        worth = JUMP_WORTH if part == FRESH else 1.0
        for j in range(MODELS):
            bar = hyp.shifted(_mean(leader, j), models.level[j] / leader.level_seen[j])
            h = _read(ahead, part, j)
            weight = models.weight[j] * h[0]
            mean += weight * h[1]
            upside += weight * worth * hyp.upside(h, bar) / (1.0 + models.fade[j] * idle)
    return mean, upside


@over_models
def weigh(ahead: Any, share: float, trials: float, out: np.ndarray) -> None:
    """Write each hypothesis's chance times its likelihood to `out[0]`, up to a common factor."""
    for part in range(3):
        for j in range(MODELS):
            h = _read(ahead, part, j)
            out[1, part, j], factor = hyp.likelihood(h, share, trials)
            out[0, part, j] = h[0] * factor
    top = -1e300
    for part in range(3):
        for j in range(MODELS):
            top = max(top, out[1, part, j])
    for part in range(3):
        for j in range(MODELS):
            out[0, part, j] *= exp(max(out[1, part, j] - top, -200.0))


@over_models
def observe(
    arm: Any,
    models: Any,
    ahead: Any,
    weighed: np.ndarray,
    share: float,
    trials: float,
    rewards: float,
    prior_share: float,
) -> tuple[float, float]:
    """Update the aged and weighed arm, and the models. Returns the arm's mean and variance.

    `prior_share` is the share of the models' weight that goes back to the prior.
    """
    trend, trend_ahead = arm.trend, ahead.trend
    total = mean = spread = 0.0
    for j in range(MODELS):
        old, young, fresh = _read(ahead, OLD, j), _read(ahead, YOUNG, j), _read(ahead, FRESH, j)
        expected = hyp.inside(old[0] * old[1] + young[0] * young[1] + fresh[0] * fresh[1])
        relative = old[0] * old[2] + young[0] * young[2] + fresh[0] * fresh[2]
        before = trend_ahead[0, j], trend_ahead[1, j], trend_ahead[2, j]
        after = trends.updated(before, expected, relative, share, trials)
        trend[0, j], trend[1, j], trend[2, j] = after
        gain = models.gain[j] * rewards
        moved = hyp.inside(expected + gain / (1.0 + 0.5 * gain) * (share - expected))
        rise = min(max(moved * (1.0 - expected) / (expected * (1.0 - moved)), 0.5), 2.0)

        a, b, c = weighed[0, OLD, j], weighed[0, YOUNG, j], weighed[0, FRESH, j]
        evidence = a + b + c + 1e-250
        scale = 1.0 / evidence
        old = hyp.updated(old, a * scale + _TINY, share, trials)
        young = hyp.updated(young, b * scale + _TINY, share, trials)
        fresh = hyp.updated(fresh, c * scale + _TINY, share, trials)

        early = hyp.merging_loss(old, young) <= hyp.merging_loss(young, fresh)
        to_old, to_young = young[0] if early else 0.0, 0.0 if early else young[0]
        old = hyp.merged(old, (to_old, young[1], young[2]))
        young = hyp.merged((to_young, young[1], young[2]), fresh)
        _write(arm, OLD, j, old)
        _write(arm, YOUNG, j, young)

        arm.level_seen[j] = models.level[j]
        models.level[j] *= rise
        models.weight[j] = weight = models.weight[j] * evidence
        total += weight
        mean += weight * hyp.shifted(old[0] * old[1] + young[0] * young[1], rise)
        spread += weight * (old[0] * hyp.variance(old) + young[0] * hyp.variance(young))
    kept = (1.0 - prior_share) / total
    for j in range(MODELS):
        models.weight[j] = kept * models.weight[j] + prior_share * models.prior[j]
    return mean / total, spread / total
