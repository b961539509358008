"""Rewards on any scale, read as the share of wins in a number of coin tosses.

The share is the reward's place in the range of all rewards, so means are kept exactly. The number
of tosses gives the arm's own variance: a quasi-binomial model. A two-valued reward is one toss.
protocol.py describes the methods.
"""

import math
from typing import Any

import numpy as np

from driftbandit.kernel import inline, lean_kernel
from driftbandit.kernel.state import PerArm, record_dtype

HEADROOM = 0.2  # the range reaches further than the rewards, so that a leader can be beaten
NOISE_MEMORY = 1000.0  # rewards
POOLING = 5.0  # an arm's noise starts as that of all arms, with the weight of so many rewards
MAX_EVIDENCE = 5.0  # the most that one reward gives, in nats, unless one toss would give more
UNSEEN_TAIL = 0.7  # what such a tail may add to a sum, in deviations (or means, if smaller)
SEARCHED_ARMS = 3.0  # more arms than this share the search for such a tail
MAX_TRIALS = 1e9

MOMENTS = record_dtype(
    count=float,
    average=float,
    slack=float,  # the mean of share · (1 - share): what a reward's variance lacks of a coin's
    noise=float,  # a reward's variance about the mean of its time
    last=float,  # the last share, and the step to it from the one before
    step=float,
)


@lean_kernel
class BinomialRewards:
    arms: PerArm
    pooled: np.ndarray  # one record, for all arms
    low: float = math.inf
    high: float = -math.inf

    def widen(self, reward: float) -> tuple[float, float]:
        low, span = self.low, self.high - self.low
        if reward > self.high and span > 0.0:
            reward += HEADROOM * (reward - low - span * self.pooled[0].average)
        self.low, self.high = min(low, reward), max(self.high, reward)
        if self.low == self.high:
            return 0.0, 0.0
        slope, shift = span / (self.high - self.low), (low - self.low) / (self.high - self.low)
        above = max(1.0 - slope - shift, 0.0)
        for arm in range(len(self.arms) + 1):
            own = self.arms[arm] if arm < len(self.arms) else self.pooled[0]
            mean = slope * own.average
            own.slack = slope * slope * own.slack + above * (mean + shift) + shift * (slope - mean)
            own.average, own.last = mean + shift, slope * own.last + shift
            own.noise *= slope * slope
            own.step *= slope
        return slope, shift

    def measure(self, arm: int, reward: float) -> float:
        own, pooled = self.arms[arm], self.pooled[0]
        share = (reward - self.low) / (self.high - self.low) if self.high > self.low else 0.0
        step = share - own.last
        if own.count == 0.0:  # part of its distance from the other arms is noise
            step, noise = 0.0, 0.3 * (share - pooled.average) * (share - pooled.average)
        elif own.count == 1.0:
            noise = 0.5 * step * step
        else:  # noise is mostly a step that the next undoes, so a lasting jump adds little
            noise = 0.2 * step * step + 0.6 * max(-step * own.step, 0.0)
        own.last, own.step = share, step
        _average(own, share, noise)
        _average(pooled, share, noise)
        return share

    def count(self, arm: int) -> float:
        return self.arms[arm].count

    def trials(self, arm: int) -> float:
        own, pooled = self.arms[arm], self.pooled[0]
        count = min(own.count, NOISE_MEMORY)
        slack = count * own.slack + POOLING * pooled.slack
        noise = count * own.noise + POOLING * pooled.noise + 0.5 * own.step * own.step
        most = min(1.0 + pooled.count * pooled.count, MAX_TRIALS)  # few rewards prove little
        return 1.0 + slack / (noise + slack / most + 1e-300)

    def evidence(self, share: float, expected: float, trials: float) -> float:
        """A lone timeout must not prove a change, however rare the variance says that it is."""
        share = min(max(share, 1e-12), 1.0 - 1e-12)
        nats = share * math.log(share / expected)
        nats += (1.0 - share) * math.log((1.0 - share) / (1.0 - expected))
        return max(MAX_EVIDENCE / nats, 1.0) if nats * trials > MAX_EVIDENCE else trials

    def unseen_gain(self, arm: int, trials: float) -> float:
        """Only amounts that are skewed to the right, as sales are, are suspected of such a tail."""
        pooled = self.pooled[0]
        skew = max(1.0 - 2.0 * pooled.average, 0.0) * (1.0 - 1.0 / trials)
        size = min(math.sqrt(pooled.noise), pooled.average)
        search = min(SEARCHED_ARMS / len(self.arms), 1.0)
        return UNSEEN_TAIL * skew * size * search / (self.arms[arm].count + 20.0)

    def restart(self, low: float, high: float) -> None:
        self.low, self.high, self.pooled[0].count = low, high, 0.0
        for arm in range(len(self.arms)):
            self.arms[arm].count = self.arms[arm].step = 0.0


@inline
def _average(moments: Any, share: float, noise: float) -> None:
    moments.count += 1.0
    rate = 1.0 / min(moments.count, NOISE_MEMORY)
    moments.average += rate * (share - moments.average)
    moments.slack += rate * (share * (1.0 - share) - moments.slack)
    moments.noise += rate * (noise - moments.noise)


def blank_rewards(n_arms: int) -> BinomialRewards:
    return BinomialRewards(np.zeros(n_arms, MOMENTS), np.zeros(1, MOMENTS))
