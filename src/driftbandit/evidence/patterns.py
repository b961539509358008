"""Effects with a cycle of their own: one arm is best by day and another by night, or at weekends.

Each day gives its own estimate of each arm's daily cycle, and each week of its weekend. No single
one can be very precise, so a change that happens once does not pass for a pattern.
"""

import math

import numpy as np

from driftbandit.evidence.evidence import SUM, N
from driftbandit.evidence.periods import DAY, WEEK, routine

CYCLES = (0, 1, 4)  # among the level's seasons: the day's sine and cosine, and the weekend
SPREAD, NOISE = 0.15, 0.08  # of the arms' amplitudes, and of one day's about its arm's
PRIOR_ODDS = 0.05


@routine
def fit(
    spans: np.ndarray,
    counts: np.ndarray,
    effects: np.ndarray,
    seasons: np.ndarray,
    spread: float,
    out: np.ndarray,
) -> tuple[float, float]:
    """Writes [mean or variance, cycle, arm]. Gives the chances of a daily and a weekly pattern."""
    periods, arms = effects.shape
    prior, noise = (SPREAD * spread) ** 2, (NOISE * spread) ** 2
    evidence = np.zeros(len(CYCLES))
    for cycle in range(len(CYCLES)):
        length = DAY if cycle < 2 else WEEK
        sums, score, information = np.zeros((arms, 5)), np.zeros(arms), np.zeros(arms)
        for period in range(periods):
            total = exposure = 0.0
            for arm in range(arms):
                total += counts[SUM, period, arm]
                exposure += counts[N, period, arm] * effects[period, arm]
            x = seasons[period, CYCLES[cycle]]
            for arm in range(arms if total > 0.0 else 0):
                share = counts[N, period, arm] * effects[period, arm] / exposure
                residual, own = counts[SUM, period, arm] - total * share, sums[arm]
                for power in range(3):
                    own[power] += total * share * (1 - share) * x**power
                own[3], own[4] = own[3] + residual, own[4] + residual * x
            following = spans[period + 1].start if period + 1 < periods else math.inf
            if (following + 3 * DAY) / length >= (spans[period].start + 3 * DAY) // length + 1:
                for arm in range(arms):
                    own = sums[arm]
                    centre = own[1] / max(own[0], 1e-9)
                    precision = max(own[2] - centre * own[1], 0.0)
                    score[arm] += (own[4] - centre * own[3]) / (1.0 + noise * precision)
                    information[arm] += precision / (1.0 + noise * precision)
                    for i in range(5):
                        own[i] = 0.0
        # Each arm was set against the rest, so K estimates hold K - 1 differences.
        overlap = 1.0 - 1.0 / max(arms, 2)
        for arm in range(arms):
            variance = 1.0 / (overlap / prior + information[arm])
            out[0, cycle, arm] = overlap * variance * score[arm]
            out[1, cycle, arm] = overlap * variance
            gain = variance * score[arm] ** 2 + math.log(overlap * variance / prior)
            evidence[cycle] += 0.5 * overlap * gain
    daily = 1.0 / (1.0 + math.exp(min(-evidence[0] - evidence[1], 50.0)) / PRIOR_ODDS)
    weekly = 1.0 / (1.0 + math.exp(min(-evidence[2], 50.0)) / PRIOR_ODDS)
    for cycle in range(len(CYCLES)):
        chance = daily if cycle < 2 else weekly
        for arm in range(arms):
            mean = out[0, cycle, arm]
            out[1, cycle, arm] = chance * (out[1, cycle, arm] + (1.0 - chance) * mean * mean)
            out[0, cycle, arm] = chance * mean
    return daily, weekly
