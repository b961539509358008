"""An arm's slope: a Kalman filter for a velocity that fades, and is renewed at random.

A trend is the tuple (slope, covariance, known): the change in log odds a round; its covariance with
the mean; and how far its variance is below the prior's. Variances are relative ones.
"""

from driftbandit.policies.tracker.elementary import vectorised

Trend = tuple[float, float, float]
TREND_SIZE = 0.38  # how far a mean moves before its slope fades, in standard deviations of a reward


@vectorised
def aged(trend: Trend, idle: float, turn_rate: float, noise: float) -> tuple[Trend, float, float]:
    """The trend `idle` rounds on, the factor by which the odds moved, and the variance added."""
    slope, covariance, known = trend
    turns = turn_rate * idle
    kept = 1.0 / (1.0 + turns + 0.5 * turns * turns)
    reach = idle * (1.0 + 0.5 * turns) * kept
    prior = TREND_SIZE * TREND_SIZE * turn_rate * turn_rate * noise
    unknown = max(prior - known, 0.0)
    added = reach * (2.0 * covariance + reach * (unknown + 2.0 / 3.0 * turns * prior))
    covariance = kept * (covariance + reach * unknown) + prior * reach * reach * turn_rate
    half = min(max(0.5 * slope * reach, -0.6), 0.6)
    return (kept * slope, covariance, kept * kept * known), (1.0 + half) / (1.0 - half), added


@vectorised
def updated(trend: Trend, expected: float, relative: float, share: float, trials: float) -> Trend:
    """The trend after some tosses, of a mean that was `expected` with this relative variance."""
    slope, covariance, known = trend
    step = covariance / (1.0 + relative * trials)
    slope += step * trials * (share - expected) / (expected * (1.0 - expected))
    return min(max(slope, -1.0), 1.0), step, known + step * trials * covariance
