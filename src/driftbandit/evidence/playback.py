"""Plays the table to a learner that takes one trial at a time.

Each cell becomes as many trials as it has, of two values with its mean and variance, in a random
order. For rewards of 0 and 1 those are the cell's own trials.
"""

import math

import numpy as np

from driftbandit.evidence import periods as column
from driftbandit.evidence.delays import Delays
from driftbandit.evidence.evidence import COMPLETE, SCATTER, SUM, Evidence, N, read
from driftbandit.evidence.periods import routine
from driftbandit.kernel.random import uniform_at

SETTLED = 0.9  # the share of its outcomes that a cell waits for
ARM, SHARE, VALUES = 0, 1, 2  # a row: the arm, its share of the period, and each metric


@routine
def untaught(
    evidence: Evidence, delays: Delays, now: float, most: int, taught: np.ndarray
) -> np.ndarray:
    """The settled trials that no learner has had, oldest first, and at most `most` of an arm.

    `taught` keeps each arm's total, as it was taught.
    """
    cells, metrics, silent = evidence.periods.cells, len(evidence.silence), evidence.is_silent()
    reading = read(evidence, delays, 0, now)
    periods, arms = reading.shape[1:]
    counts, firsts, size = np.zeros((periods, arms), np.int64), np.zeros(periods + 1, np.int64), 0
    for arm in range(arms):
        left = most
        for period in range(periods - 1, -1, -1):
            cell, n = cells[period, arm], reading[N, period, arm]
            # The latest period may be a batch of decisions whose rewards are about to come.
            is_open = period == periods - 1 and evidence.periods.spans[period].end + 1.0 > now
            is_open &= cell[column.OUTCOMES] < cell[column.TRIALS]
            if n > 0.0 and not (silent and (is_open or reading[COMPLETE, period, arm] < SETTLED)):
                whole = cell[column.TRIALS if silent else column.OUTCOMES]
                new = int(whole - cell[column.TAUGHT] + 0.5)
                if new > 0:
                    cell[column.TAUGHT] += new
                    taught[arm] += new * reading[SUM, period, arm] / n
                    counts[period, arm] = min(new, left)
                    left -= counts[period, arm]
    for period in range(periods):
        for arm in range(arms):
            size += counts[period, arm]
        firsts[period + 1] = size
    rows, seed = np.zeros((size, VALUES + metrics)), int(evidence.trials)
    for metric in range(metrics if size else 0):
        reading = read(evidence, delays, metric, now) if metric else reading
        base = evidence.silence[metric] if silent else 0.0
        least, greatest = evidence.least[metric], evidence.greatest[metric]
        if silent:
            least, greatest = min(least, base), max(greatest, base)
        row = 0
        for period in range(periods):
            for arm in range(arms):
                count, n = counts[period, arm], reading[N, period, arm]
                mean = base + reading[SUM, period, arm] / n if n else math.nan
                variance = reading[SCATTER, period, arm] / n if n else 0.0
                low, high, highs = _two_values(count, mean, variance, least, greatest)
                for trial in range(count):
                    rows[row, ARM] = arm
                    rows[row, SHARE] = count / (firsts[period + 1] - firsts[period])
                    rows[row, VALUES + metric] = high if trial < highs else low
                    row += 1
    for period in range(periods):
        for row in range(firsts[period] + 1, firsts[period + 1]):
            other = firsts[period] + int(uniform_at(seed, row) * (row - firsts[period] + 1))
            for i in range(rows.shape[1]):
                rows[row, i], rows[other, i] = rows[other, i], rows[row, i]
    return rows


@routine
def _two_values(
    count: int, mean: float, variance: float, least: float, greatest: float
) -> tuple[float, float, int]:
    """A low and a high value within the range, and how many trials have the high one."""
    below, above = mean - least, greatest - mean
    if not (variance > 0.0 and below > 0.0 and above > 0.0):
        return mean, mean, 0
    variance, share = min(variance, below * above), 0.5
    if min(below, above) ** 2 < variance:
        share = (
            below**2 / (below**2 + variance) if below < above else variance / (above**2 + variance)
        )
    highs = int(share * count + 0.5)
    if not 0 < highs < count:
        return mean, mean, 0
    odds = highs / (count - highs)
    drop = min(math.sqrt(variance * odds), below, above * odds)
    low, high = mean - drop, mean + drop / odds
    near = 1e-9 * (greatest - least)
    return least if low - least < near else low, greatest if greatest - high < near else high, highs


@routine
def has_drifted(evidence: Evidence, delays: Delays, now: float, taught: np.ndarray) -> bool:
    """Whether stragglers and refunds have moved an arm's total well away from what was taught."""
    reading = read(evidence, delays, 0, now)
    for arm in range(len(taught)):
        total = scatter = 0.0
        for period in range(reading.shape[1]):
            n = reading[N, period, arm]
            if n:
                part = evidence.periods.cells[period, arm, column.TAUGHT] / n
                total += part * reading[SUM, period, arm]
                scatter += part * reading[SCATTER, period, arm]
        if (total - taught[arm]) ** 2 > 4.0 * scatter + 1e-12 * total * total:
            return True
    return False
