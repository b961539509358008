"""A handful of rewards so far from all others that they would decide every result."""

from dataclasses import replace

import numpy as np

from driftbandit.logs.log import Log
from driftbandit.logs.units import Units

FEW = 10  # more than so many extreme rewards are a real part of the distribution
MIN_ROWS = 100
ABSURD = 100_000  # times as far from the median as every other reward; a timeout is far nearer


def screened(log: Log) -> Log:
    """The log with absurd rewards replaced by their arm's median."""
    rewards = log.rewards
    if log.trials is not None or len(rewards) < MIN_ROWS:
        return log
    # Among precise rewards near 1, a failure is far from the rest but is no outlier.
    centre = float(np.median(rewards[:: max(1, len(rewards) // 5000)]))
    distances = np.abs(rewards - centre)
    reach = float(np.partition(distances, -FEW - 1)[-FEW - 1])
    usual = distances <= ABSURD * max(reach, abs(centre))
    if not reach or usual.all():
        return log
    rows, rewards, units = np.flatnonzero(~usual), rewards.copy(), Units.of(log)
    for row in rows:
        others = log.rewards[usual & (log.chosen == log.chosen[row])]
        rewards[row] = np.median(others) if len(others) else centre
    subject = f"{len(rows)} {units.noun}s lie" if len(rows) > 1 else f"One {units.noun} lies"
    note = (
        f"{subject} over {ABSURD:,} times as far from the median as the rest, such as "
        f"{units.shown(log.rewards[rows[0]]):g} at {log.times.label(log.times.values[rows[0]])}. "
        "Each is taken for a fault of measurement, and counts as its arm's median."
    )
    return replace(log, rewards=rewards, notes=(*log.notes, note))
