"""Reads any rewards as Poisson counts, whose means are a level times each arm's effect.

Revenue, say, is counted in units that make its variance equal to its mean (a quasi-Poisson model).
An outage is taken out of the counts, so that an arm which recovers is as good as it was before.
"""

import math
from typing import NamedTuple

import numpy as np

from driftbandit.evidence.evidence import SCATTER, SUM, Evidence, N
from driftbandit.evidence.periods import BUSIER, OUTCOMES, TRIALS, routine

WILD = 1000.0  # a cell is left out if it holds a reward of so many times the typical one
MEMORY, LEVEL_MEMORY = 500.0, 100.0  # counts, behind an arm's usual effect and the usual level
DOWN, UP = 7.0, 4.5  # nats, which show an outage and its end
LEFT = 0.04  # the part of its usual rewards that an arm is thought to keep in an outage
PROVEN, LASTING = 10.0, 30.0  # counts: before an arm can be down, and after which it has changed


class Scale(NamedTuple):
    """A reward is origin + unit · count. `spread` scales the effects that are to be expected."""

    origin: float
    unit: float
    spread: float


@routine
def as_counts(evidence: Evidence, reading: np.ndarray) -> Scale:
    """Turn the reading's sums into counts, and its trials into exposures."""
    cells, silent = evidence.periods.cells, evidence.is_silent()
    trials = total = scatter = freedom = 0.0
    wild = (WILD * evidence.typical) ** 2
    for period in range(reading.shape[1]):
        for arm in range(reading.shape[2]):
            n, x = reading[N, period, arm], reading[SUM, period, arm]
            heard = max(cells[period, arm, OUTCOMES], 1.0)
            if reading[SCATTER, period, arm] + (x / heard) ** 2 > wild * (1.0 + 1e-3 * heard) > 0.0:
                reading[N, period, arm] = reading[SUM, period, arm] = 0.0
            elif n > 0.0:
                trials, total = trials + n, total + x
                scatter += reading[SCATTER, period, arm]
                whole = cells[period, arm, TRIALS] if silent else n
                freedom += n * max(1.0 - 1.0 / whole, 0.0)
    if trials == 0.0 or evidence.gains + evidence.losses == 0.0:
        return Scale(evidence.base(), 0.0, 1.0)
    # One more trial, as far out as any so far, keeps a few equal rewards from seeming exact.
    width = evidence.typical if silent else evidence.greatest[0] - evidence.least[0]
    width = min(width, 30.0 * evidence.typical) if width > 0.0 else evidence.typical
    variance = (scatter + 0.5 * width * width) / (freedom + 1.0)
    way = 1.0 if evidence.gains >= evidence.losses else -1.0
    mean, padding = way * total / trials, 0.0
    is_mixed = min(evidence.gains, evidence.losses) > 0.1 * max(evidence.gains, evidence.losses)
    if is_mixed or mean <= 0.0:
        padding = 3.0 * math.sqrt(variance) + abs(mean)  # counts cannot be negative
    unit = variance / (mean + padding)
    for period in range(reading.shape[1]):
        for arm in range(reading.shape[2]):
            n, cell = reading[N, period, arm], cells[period, arm]
            if n > 0.0:
                count = (way * reading[SUM, period, arm] + padding * n) / unit
                reading[SUM, period, arm] = max(count, 0.0)
                counted = cell[TRIALS] if silent else max(cell[TRIALS], cell[OUTCOMES])
                reading[N, period, arm] = n * max(1.0 + cell[BUSIER] / counted, 0.1)
    spread = min(math.sqrt(variance) / (mean + padding), 1.0)
    return Scale(evidence.base() - way * padding, way * unit, spread)


@routine
def remove_outages(counts: np.ndarray, effects: np.ndarray, outages: np.ndarray) -> None:
    """Find the runs of periods in which an arm had next to none of its usual counts.

    Writes each arm's rough effect before each period to `effects`. For an outage that goes on,
    `outages[arm]` gets the counts that were expected in it, those that came, and its exposure.
    """
    periods, arms = counts.shape[1:]
    own, expected = np.zeros(arms), np.zeros(arms)
    statistic, run, began = np.zeros(arms), np.zeros(arms, np.int64), np.full(arms, -1)
    level_counts = level_exposure = 0.0
    for period in range(periods):
        level, total, exposure = level_counts / max(level_exposure, 1e-9), 0.0, 0.0
        for arm in range(arms):
            effect = effects[period, arm] = (own[arm] + 3.0) / (expected[arm] + 3.0)
            n, y = counts[N, period, arm], counts[SUM, period, arm]
            if n == 0.0:
                continue
            usual = n * effect * level
            # The level may have fallen too, so less than the usual is enough to look healthy.
            fall = 0.7 * usual + y * math.log(LEFT)
            if statistic[arm] == 0.0:
                run[arm] = period
            statistic[arm] = max(statistic[arm] + (fall if began[arm] < 0 else -fall), 0.0)
            if began[arm] < 0 and statistic[arm] > DOWN and own[arm] >= PROVEN:
                began[arm], statistic[arm] = run[arm], 0.0
                outages[arm, 0] = usual
            elif began[arm] >= 0:
                outages[arm, 0] += usual
                outages[arm, 1] += y
                if statistic[arm] > UP:
                    for down in range(began[arm], run[arm]):
                        counts[N, down, arm] = counts[SUM, down, arm] = 0.0
                elif outages[arm, 1] > LASTING:
                    own[arm] = expected[arm] = 0.0
                else:
                    continue
                began[arm], statistic[arm], outages[arm, 0], outages[arm, 1] = -1, 0.0, 0.0, 0.0
            if began[arm] < 0:
                total, exposure = total + y, exposure + n * effect
        for arm in range(arms):
            if began[arm] < 0 and exposure > 0.0:
                mean = counts[N, period, arm] * total / exposure
                kept = MEMORY / (MEMORY + counts[SUM, period, arm])
                own[arm] = kept * own[arm] + counts[SUM, period, arm]
                expected[arm] = kept * expected[arm] + mean
        kept = LEVEL_MEMORY / (LEVEL_MEMORY + total)
        level_counts, level_exposure = kept * level_counts + total, kept * level_exposure + exposure
    for arm in range(arms):
        outages[arm, 1] = 0.0
        for period in range(began[arm] if began[arm] >= 0 else periods, periods):
            outages[arm, 1] += counts[SUM, period, arm]
            outages[arm, 2] += counts[N, period, arm]
            counts[N, period, arm] = counts[SUM, period, arm] = 0.0
