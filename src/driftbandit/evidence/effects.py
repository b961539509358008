"""Each arm's effect now, under hypotheses that the effects are steady, drift, or have jumped.

Within a block of periods, an arm's count is Poisson with mean exposure × level × effect. Each
hypothesis is a Kalman filter on the logarithms. Its covariance is kept as a part that all arms
share, which is the level's, and a part for each arm, so time is linear in the arms.

Rates of change are measured against all the evidence so far, and so hold at any pace of traffic.
"""

import math

import numpy as np

from driftbandit.evidence.periods import routine
from driftbandit.kernel import inline
from driftbandit.kernel.numerics import log_add

# The numbers here and in plan.py were fitted on the families in benchmarks/traffic_families.py.
# A kind of effects: its prior odds, how far apart the arms begin, and their drift in all the time.
KINDS = np.array(
    [
        (2.9, 0.15, 0.0),
        (1.0, 0.3, 0.0),
        (0.1, 1.0, 0.0),
        (1.6, 0.12, 0.16),
        (0.55, 0.25, 0.75),
        (0.18, 0.5, 1.5),
    ]
)
STILL = 3  # the first kinds, which do not drift
# A kind of jump: how many to expect, and its size for the busiest arm, the others, and the level.
JUMPS = np.array(
    [(0.11, 0.27, 0.27, 0.0), (0.15, 0.0, 0.14, 0.0), (0.007, 1.0, 1.0, 0.0), (0.5, 0.0, 0.0, 0.5)]
)
AGAIN = 1.5  # each jump so far makes another so much likelier
NEWCOMER, BENEFIT = 0.19, 0.57  # the least spread of a new arm's effect; its head start, in those
BORROWED = 0.16  # the part of the level's drift that is left once arms are thought to move
SLOTS = 3  # hypotheses for each kind of jump
UNJUMPED = len(KINDS)
HYPOTHESES = UNJUMPED + len(JUMPS) * SLOTS
NEGLIGIBLE = -25.0


@routine
def follow(
    blocks: np.ndarray,
    steps: np.ndarray,
    spread: float,
    means: np.ndarray,
    variances: np.ndarray,
    weights: np.ndarray,
) -> None:
    """Write each hypothesis's log means, their variances apart from the level's, and its chance.

    `blocks` is [exposure or count, block, arm]. `steps` has each block's part of all the time;
    the variance that the level has gained since the block before, by drift and by swings; and the
    variance of its level that passes with it.
    """
    arms = blocks.shape[2]
    logs, common = np.full(HYPOTHESES, -math.inf), np.ones(HYPOTHESES)
    kinds, jumped = np.zeros(HYPOTHESES, np.int64), np.zeros((HYPOTHESES, 2))
    born, work = np.zeros(arms, np.bool_), np.zeros((3, arms))
    for h in range(UNJUMPED):
        logs[h], kinds[h] = math.log(KINDS[h, 0]), h
    present = 0
    for block in range(len(steps)):
        exposure, count = blocks[0, block], blocks[1, block]
        part, is_last = steps[block, 0], block == len(steps) - 1
        best = busiest = 0
        for h in range(HYPOTHESES):
            best = h if logs[h] > logs[best] else best
        total, total_count, newcomers, top = 0.0, 0.5, 0, logs[best]
        for arm in range(arms):
            total, total_count = total + exposure[arm], total_count + count[arm]
            newcomers += not born[arm] and (exposure[arm] > 0.0 or is_last)
            busiest = arm if exposure[arm] > exposure[busiest] else busiest
        mass = 0.0
        for h in range(HYPOTHESES):
            logs[h] -= top
            mass += math.exp(logs[h])

        # Each kind of jump may have come just now. It takes the place of the least likely one.
        for kind in range(len(JUMPS) if present and part > 0.0 else 0):
            slot = UNJUMPED + kind * SLOTS
            for h in range(slot + 1, slot + SLOTS):
                slot = h if logs[h] < logs[slot] else slot
            of_level = int(JUMPS[kind, 3] > 0.0)
            chance = mass * part * JUMPS[kind, 0] * (1.0 + AGAIN * jumped[best, of_level])
            logs[slot] = log_add(logs[slot], math.log(chance))
            kinds[slot], common[slot] = kinds[best], common[best] + (spread * JUMPS[kind, 3]) ** 2
            jumped[slot, 0] = jumped[best, 0] + 1 - of_level
            jumped[slot, 1] = jumped[best, 1] + of_level
            for arm in range(arms):
                size = JUMPS[kind, 1 if arm == busiest else 2]
                size *= spread if size < 1.0 else 1.0
                means[slot, arm] = means[best, arm]
                variances[slot, arm] = variances[best, arm] + size**2

        for h in range(HYPOTHESES):
            if h >= UNJUMPED and logs[h] < NEGLIGIBLE:
                logs[h] = -math.inf
                continue
            mean, variance, (_, width, drift) = means[h], variances[h], KINDS[kinds[h]]
            width *= spread if width < 1.0 else 1.0
            if newcomers:
                centre = 0.0 if present else math.log(total_count / max(total, 1e-9))
                for arm in range(arms):
                    centre += mean[arm] / present if born[arm] else 0.0
                if present:
                    width = max(width, NEWCOMER * spread)
                    centre += BENEFIT * width
                for arm in range(arms):
                    if not born[arm]:
                        mean[arm], variance[arm] = centre, width * width
            for arm in range(arms):
                variance[arm] += part * (drift * spread) ** 2
            is_still = kinds[h] < STILL and jumped[h, 0] == 0.0
            common[h] += steps[block, 1] * (1.0 if is_still else BORROWED) + steps[block, 2]
            if total > 0.0:
                evidence, common[h] = _observe(
                    mean, variance, common[h], steps[block, 3], exposure, count, work
                )
                logs[h] += evidence
        for arm in range(arms):
            if exposure[arm] > 0.0 and not born[arm]:
                born[arm], present = True, present + 1
    top, mass = -math.inf, 0.0
    for h in range(HYPOTHESES):
        top = max(top, logs[h])
    for h in range(HYPOTHESES):
        weights[h] = math.exp(logs[h] - top)
        mass += weights[h]
    for h in range(HYPOTHESES):
        weights[h] /= mass


@inline
def _observe(
    mean: np.ndarray,
    variance: np.ndarray,
    lasting: float,
    passing: float,
    exposure: np.ndarray,
    count: np.ndarray,
    work: np.ndarray,
) -> tuple[float, float]:
    """Update one hypothesis. Gives its log evidence, by Laplace's method, and the new `common`."""
    expected, residual, gain = work[0], work[1], work[2]
    common, total, total_expected = lasting + passing, 0.0, 0.0
    for arm in range(len(mean)):
        expected[arm] = exposure[arm] * math.exp(mean[arm]) if exposure[arm] > 0.0 else 0.0
        total, total_expected = total + count[arm], total_expected + expected[arm]
    # The likelihood is expanded about a gamma prior's answer, which is near even after a big jump.
    rise = (1.0 + common * total) / (1.0 + common * total_expected)
    precision, score, evidence, determinant = 1.0 / common, 0.0, 0.0, common
    for arm in range(len(mean)):
        residual[arm] = gain[arm] = 0.0
        if expected[arm] > 0.0:
            y, v = count[arm], variance[arm]
            factor = rise * (1.0 + v * y) / (1.0 + v * rise * expected[arm])
            fitted, point = expected[arm] * factor, math.log(factor)
            residual[arm], weight = point + y / fitted - 1.0, fitted / (1.0 + v * fitted)
            gain[arm] = v * weight
            precision, score = precision + weight, score + weight * residual[arm]
            evidence += y * (mean[arm] + point) - fitted + 0.5 * (y - fitted) ** 2 / fitted
            evidence -= 0.5 * weight * residual[arm] ** 2
            determinant *= 1.0 + v * fitted
            if determinant > 1e100:
                evidence, determinant = evidence - 0.5 * math.log(determinant), 1.0
    level, kept, precisions, centre = score / precision, lasting / common, 0.0, 0.0
    for arm in range(len(mean)):
        mean[arm] += kept * level + gain[arm] * (residual[arm] - level)
        variance[arm] = variance[arm] * (1.0 - gain[arm]) + 1e-300
        precisions, centre = precisions + 1.0 / variance[arm], centre + gain[arm] / variance[arm]
    # What is unknown of the level is split into a shared part and the arms' own. With two arms,
    # that keeps the variance of their difference exact.
    centre /= precisions
    for arm in range(len(mean)):
        rest = max(1.0 - 1.0 / (variance[arm] * precisions), 1e-9)
        variance[arm] += (gain[arm] - centre) ** 2 / (precision * rest)
    evidence += 0.5 * (score * level - math.log(determinant * precision))
    return evidence, (kept - centre) ** 2 / precision + kept * passing + 1e-300
