"""What Tracker knows: every arm under every model, and the models' weights. Means lie in [0, 1]."""

import math

import numpy as np

from driftbandit.kernel import lean_kernel
from driftbandit.kernel.state import PerArm, Scratch, record_dtype
from driftbandit.policies.tracker import filters
from driftbandit.policies.tracker.hypotheses import inside
from driftbandit.policies.tracker.models import MODELS, model_table

# In round t, every model lets an arm jump with a chance of at least BASE_JUMP_RATE / t, and the
# share PRIOR_SHARE / t of the models' weight goes back to the prior, so that no model dies.
BASE_JUMP_RATE = 0.18
PRIOR_SHARE = 0.14
TIME_OFFSET = 220.0  # rounds, added to t in both
USUAL_MEMORY = 0.45  # the latest share of an arm's rewards that its usual mean rests on

HISTORY = record_dtype(
    seen=float,  # the time of the arm's last reward, or -1
    healthy=float,  # the last time at which it was seen at its usual mean
    trials=float,  # the tosses that its last reward was worth
    latest=float,  # its mean then, and the variance of that
    latest_variance=float,
    usual=float,  # the same over all its rewards
    usual_variance=float,
    rewards=float,
)


@lean_kernel
class Estimator:
    arms: PerArm  # the records of filters.py
    histories: PerArm
    models: np.ndarray
    ahead: Scratch
    weighed: Scratch
    clock: float = 0.0  # rounds
    past: float = 0.5  # the mean and variance of all arms' past means: where a jump may land
    past_variance: float = 1 / 12
    reviewed: int = 0  # the number of rewards at the last review

    def age(self, arm: int, time: float, trials: float) -> None:
        """Fill `ahead` with the arm as it may be then, if a reward is worth so many tosses."""
        own = self.histories[arm]
        idle = time - own.seen
        jumps = BASE_JUMP_RATE * math.log1p(idle / (own.seen + TIME_OFFSET))
        times = idle, jumps if own.seen >= 0.0 else 1e6, own.seen - own.healthy
        error = 2.0 * own.latest * (1.0 - own.latest) / (trials * own.rewards + 1.0)  # of `usual`
        past = self.past, self.past_variance, own.usual, own.usual_variance + error
        noises = 1.0 / trials, own.trials / trials
        filters.age(self.arms[arm], self.models[0], self.ahead[0], times, noises, past)

    def forecast(self, arm: int, leader: int, trials: float) -> tuple[float, float]:
        """The arm's mean, and by how much it is expected to beat the leader."""
        self.age(arm, self.clock, trials)
        idle = self.clock - self.histories[arm].seen if self.histories[arm].seen >= 0.0 else 0.0
        return filters.forecast(self.ahead[0], self.arms[leader], self.models[0], idle)

    def observe(
        self, arm: int, time: float, share: float, rewards: float, trials: float, evidence: float
    ) -> float:
        """Take in the mean of some rewards of one arm, and return the arm's new mean.

        Each is worth `trials` tosses for the mean, and `evidence` tosses as a sign of change.
        """
        self.age(arm, time, trials)
        own, ahead, weighed = self.histories[arm], self.ahead[0], self.weighed
        filters.weigh(ahead, min(max(share, 0.0), 1.0), rewards * evidence, weighed)
        prior_share = min(PRIOR_SHARE * rewards / (self.clock + TIME_OFFSET), 0.5)
        mean, variance = filters.observe(
            self.arms[arm],
            self.models[0],
            ahead,
            weighed,
            share,
            rewards * trials,
            rewards,
            prior_share,
        )
        error = 2.0 * mean * (1.0 - mean) / (trials * own.rewards + 1.0)
        down = filters.chance_down(mean, own.usual, own.usual_variance + error)
        if down < 0.5 or own.seen < 0.0:
            own.healthy = time
        own.seen, own.trials, own.latest, own.latest_variance = time, trials, mean, variance
        weight = rewards * (1.05 - down)  # an outage is mostly left out of the usual mean
        rate, apart = weight / (weight + USUAL_MEMORY * own.rewards), mean - own.usual
        own.rewards += weight
        own.usual += rate * apart
        own.usual_variance += rate * (variance + (1.0 - rate) * apart * apart - own.usual_variance)
        return mean

    def review(self, rewards: int) -> None:
        """Update the past means, and measure the common level afresh before it can overflow."""
        rate = (rewards - self.reviewed) / (rewards + 15.0)
        self.reviewed, total, squares, seen, level = rewards, 0.0, 0.0, 0, self.models[0].level
        for arm in range(len(self.arms)):
            own, level_seen = self.histories[arm], self.arms[arm].level_seen
            if own.seen >= 0.0:
                apart = own.latest - self.past
                total += apart
                squares += apart * apart + own.latest_variance
                seen += 1
            for j in range(MODELS):
                level_seen[j] = min(max(level_seen[j] / level[j], 1e-3), 1e3)
        for j in range(MODELS):
            level[j] = 1.0
        if seen:
            step = rate * total / seen
            self.past += step
            spread = max(rate * squares / seen - step * step, 0.0)
            self.past_variance = (1.0 - rate) * self.past_variance + spread

    def rescale(self, slope: float, shift: float) -> None:
        """Move to a wider scale, where a mean m has become slope · m + shift."""
        self.past = inside(slope * self.past + shift)
        self.past_variance *= slope * slope
        for arm in range(len(self.arms)):
            own, mean, trend = self.histories[arm], self.arms[arm].means, self.arms[arm].trend
            own.latest, own.usual = slope * own.latest + shift, slope * own.usual + shift
            own.latest_variance *= slope * slope
            own.usual_variance *= slope * slope
            for part in range(3):
                for j in range(MODELS):
                    mean[part, j], trend[part, j] = inside(slope * mean[part, j] + shift), 0.0

    def restart(self) -> None:
        """Count every arm as untried."""
        self.past, self.past_variance, self.reviewed = 0.5, 1 / 12, 0
        for arm in range(len(self.arms)):
            own = self.histories[arm]
            own.seen, own.healthy, own.rewards, own.usual_variance = -1.0, -1.0, 0.0, 1 / 12
        for j in range(MODELS):
            self.models[0].weight[j] = self.models[0].prior[j]


def blank_estimator(n_arms: int) -> Estimator:
    histories = np.full(n_arms, np.array((-1, -1, 1, 0.5, 1 / 12, 0.5, 1 / 12, 0), HISTORY))
    scratch = filters.blank_filters(1), np.zeros((2, 3, MODELS))
    return Estimator(filters.blank_filters(n_arms), histories, model_table(), *scratch)
