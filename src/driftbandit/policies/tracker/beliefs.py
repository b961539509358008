"""What Tracker believes, in the rewards' own units."""

from dataclasses import dataclass, replace

import numpy as np

from driftbandit.kernel import compiled, pack
from driftbandit.policies.tracker import trends
from driftbandit.policies.tracker.estimator import BASE_JUMP_RATE, TIME_OFFSET, Estimator
from driftbandit.policies.tracker.filters import blank_filters
from driftbandit.policies.tracker.learner import TrackerLearner

_DRAWS = 2000
_EXTRA_WIDTH = 0.25  # the variance of amounts is only estimated, and their errors come in runs
_UNSEEN = 3.0  # the rule of three: what n rewards have not shown has a chance of up to 3 / n


@dataclass(frozen=True)
class Beliefs:
    """Each arm's mean now, with a 95% interval and its chance of being best; and the world's pace.

    `jump_rate` is the jumps that an arm makes a round. `drift` is the standard deviation of an
    arm's own gradual movement over 1,000 rounds. `common_swing` is the probability that all arms
    rise and fall with one level.
    """

    mean: np.ndarray
    low: np.ndarray
    high: np.ndarray
    chance_best: np.ndarray
    jump_rate: float
    drift: float
    common_swing: float


def beliefs_of(learner: TrackerLearner) -> Beliefs:
    """The beliefs of an unpacked learner, which is left as it was.

    Intervals and chances come from a fixed set of 2,000 draws, so they are good to about 0.01.
    """
    model, models, arms = learner.reward_model, learner.estimator.models[0], range(learner.n_arms)
    trials, counts = np.array([(model.trials(arm), model.count(arm)) for arm in arms]).T.copy()
    origin, span = model.low, model.high - model.low
    if span > 0.0:
        mean, low, high, chance_best = _posterior(learner, trials)
        amounts = 1 - 1 / trials  # 0 for coins, whose model is exact
        low, high = (end + _EXTRA_WIDTH * amounts * (end - mean) for end in (low, high))
        unseen = np.minimum(_UNSEEN * amounts / (counts + 1), 1.0)
        low, high = (
            np.minimum(low, mean - unseen * mean),
            np.maximum(high, mean + unseen * (1 - mean)),
        )
        margin = 0.1 * (high - low) + 1e-6  # no quantile of a Beta is 0 or 1, but a mean can be
        low[low < margin], high[high > 1 - margin] = 0.0, 1.0
    else:
        origin, span, value = _guessed_range(model.low)
        mean, unseen = np.full(len(arms), value), _UNSEEN / (counts + _UNSEEN)
        low, high = mean - unseen * mean, mean + unseen * (1 - mean)
        chance_best = np.full(len(arms), 1 / len(arms))

    weights, level = models.weight, mean.mean()
    jumps = weights @ (models.jump + models.failure)
    of_trends = [
        trends.aged((0.0, 0.0, 0.0), 1000.0, turn_rate, 1.0)[2]
        for turn_rate in models.turn_rate.tolist()
    ]
    variance = weights @ (1000 * models.drift + of_trends) * (1 / trials).mean()
    return Beliefs(
        mean=origin + span * mean,
        low=origin + span * low,
        high=origin + span * high,
        chance_best=chance_best,
        jump_rate=float(jumps + BASE_JUMP_RATE / (learner.estimator.clock + TIME_OFFSET)),
        drift=float(span * np.sqrt(variance * level * (1 - level))),
        common_swing=float(weights @ (models.gain > 0)),
    )


def _guessed_range(reward: float) -> tuple[float, float, float]:
    """The origin and span to show while all rewards are equal, and their share of it."""
    if reward in (0.0, 1.0, np.inf):
        return 0.0, 1.0, 0.5 if reward == np.inf else reward
    return reward - abs(reward), 2 * abs(reward), 0.5


def _posterior(learner: TrackerLearner, trials: np.ndarray) -> tuple[np.ndarray, ...]:
    """Each arm's mean share, its 2.5% and 97.5% points, and its chance of being best."""
    ahead, weights = blank_filters(learner.n_arms), learner.estimator.models[0].weight
    arguments = pack(replace(learner.estimator, ahead=blank_filters(1))), trials, ahead
    compiled(_age_all, *arguments)(*arguments)
    chance, size = ahead["chance"], 1 / ahead["relative_variance"] - 1
    wins, losses = size * ahead["means"], size * (1 - ahead["means"])
    wins[learner.leader] += trials[learner.leader] * learner.held_sum
    losses[learner.leader] += trials[learner.leader] * max(learner.held - learner.held_sum, 0.0)

    rng, bounds = np.random.default_rng(0), np.empty((learner.n_arms, 2))
    model = weights.cumsum()[:-1].searchsorted((np.arange(_DRAWS) + 0.5) / _DRAWS)
    top, best = np.full(_DRAWS, -1.0), np.zeros(_DRAWS, int)
    for arm in range(learner.n_arms):
        part = (rng.random(_DRAWS) > chance[arm].cumsum(axis=0)[:2, model]).sum(axis=0)
        draws = rng.beta(wins[arm, part, model], losses[arm, part, model])
        bounds[arm] = np.sort(draws)[[_DRAWS // 40, -1 - _DRAWS // 40]]
        best[draws > top], top = arm, np.maximum(top, draws)
    mean = (chance * wins / (wins + losses)).sum(axis=1) @ weights
    return mean, *bounds.T, np.bincount(best, minlength=learner.n_arms) / _DRAWS


def _age_all(estimator: Estimator, trials: np.ndarray, out: np.ndarray) -> None:
    for arm in range(len(out)):
        estimator.age(arm, estimator.clock, trials[arm])
        out[arm] = estimator.ahead[0]
