"""A hypothesis about an arm's mean: a Beta distribution, with the chance that it is the true one.

It is the tuple (chance, mean, relative variance). The last is the variance over mean · (1 - mean):
about one over the number of tosses behind it. All of this is free of branches, so it vectorises.
"""

import math

from driftbandit.policies.tracker.elementary import log, vectorised

Hypothesis = tuple[float, float, float]
EDGE = 1e-9  # no mean comes nearer to 0 or 1
MAX_VARIANCE = 0.6  # drift widens a hypothesis no further
MAX_UPSIDE = 0.115  # the most of the room above the leader that an arm is expected to gain
EXPLORED_VARIANCE = 0.65  # the share of a hypothesis's variance that counts towards exploring it


@vectorised
def inside(mean: float) -> float:
    return min(max(mean, EDGE), 1.0 - EDGE)


@vectorised
def shifted(mean: float, odds: float) -> float:
    """The mean whose odds are `odds` times as high."""
    return mean * odds / (1.0 - mean + mean * odds)


@vectorised
def variance(h: Hypothesis) -> float:
    return h[2] * h[1] * (1.0 - h[1])


@vectorised
def likelihood(h: Hypothesis, share: float, trials: float) -> tuple[float, float]:
    """The chance of so many tosses with this share of wins, as (x, y) in exp(x) · y.

    It is a ratio of Beta functions, by Gosper's form of Stirling's formula.
    """
    _, mean, relative = h
    n = 1.0 / relative - 1.0
    a, b, m = n * mean, n * (1.0 - mean), n + trials
    c, d = a + trials * share, b + trials * (1.0 - share)
    exponent = c * log(c / m) + d * log(d / m) - a * log(mean) - b * log(1.0 - mean)
    above = (c + 1 / 6) * (d + 1 / 6) * (n + 1 / 6)
    below = (a + 1 / 6) * (b + 1 / 6) * (m + 1 / 6)
    return exponent, math.sqrt(above / below) * (a * b * m) / (c * d * n)


@vectorised
def updated(h: Hypothesis, chance: float, share: float, trials: float) -> Hypothesis:
    _, mean, relative = h
    step = relative / (1.0 + relative * (trials - 1.0))
    return chance, inside(mean + step * trials * (share - mean)), step / (1.0 + step)


@vectorised
def merged(a: Hypothesis, b: Hypothesis) -> Hypothesis:
    """The one hypothesis with the same chance, mean and variance as the two together."""
    chance, apart = a[0] + b[0], b[1] - a[1]
    rest, share = a[0] / chance, b[0] / chance  # 1 - share might be rounded below 0
    mean = inside(rest * a[1] + share * b[1])
    spread = rest * (variance(a) + share * apart * apart) + share * variance(b)
    return chance, mean, min(spread / (mean * (1.0 - mean)), 0.99)


@vectorised
def merging_loss(a: Hypothesis, b: Hypothesis) -> float:
    """How much a merger would blur."""
    u, v, apart = variance(a), variance(b), b[1] - a[1]
    distance = apart * apart * (u + v) + 0.1 * (u - v) * (u - v)
    return a[0] * b[0] * distance / ((a[0] + b[0]) * (u * v + 0.01 * (u + v) * (u + v)))


@vectorised
def upside(h: Hypothesis, bar: float) -> float:
    """E[max(mean - bar, 0)], by a normal approximation."""
    _, mean, relative = h
    gap = bar - mean
    between = mean + 0.6 * gap  # taking the variance here allows for the Beta's skew
    spread = math.sqrt(EXPLORED_VARIANCE * relative * between * (1.0 - between))
    z = abs(gap) / spread
    tail = max(
        1.0 - z * (1.25 + 0.28 * z) / 32.0, 0.0
    )  # its 32nd power is the normal loss function
    tail *= tail
    tail *= tail
    tail *= tail
    tail *= tail
    reach = min(0.4 * spread, MAX_UPSIDE * (1.0 - max(bar, mean)))
    return max(-gap, 0.0) + reach * tail * tail
