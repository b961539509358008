"""Small formulas that several policies and detectors share."""

import math

import numpy as np

from driftbandit.kernel.classes import inline

_EDGE = 1e-12


@inline
def kl(p: float, q: float) -> float:
    """The relative entropy between Bernoulli distributions, kept just inside (0, 1)."""
    p, q = min(max(p, _EDGE), 1.0 - _EDGE), min(max(q, _EDGE), 1.0 - _EDGE)
    return p * math.log(p / q) + (1.0 - p) * math.log((1.0 - p) / (1.0 - q))


@inline
def kl_upper(p: float, budget: float) -> float:
    """The largest q with kl(p, q) <= budget.

    kl is convex in q, so Newton's method descends to it from any upper bound.
    """
    p = max(p, _EDGE)
    if budget <= 0.0 or p >= 1.0 - _EDGE:
        return min(p, 1.0)
    own = p * math.log(p)
    q = p + min(math.sqrt(0.5 * budget), budget + math.sqrt(budget * (budget + 2.0 * p)))
    if q > 0.5 * (1.0 + p):
        q = min(q, 1.0 - (1.0 - p) * math.exp((own - budget) / (1.0 - p)))
        if q >= 1.0 - _EDGE:
            return 1.0
    own += (1.0 - p) * math.log(1.0 - p)
    for _ in range(50):
        excess = own - p * math.log(q) - (1.0 - p) * math.log(1.0 - q) - budget
        if excess <= 0.0:
            break
        step = excess * q * (1.0 - q) / (q - p)
        q -= step
        if step < 1e-5 * min(q - p, 1.0 - q):
            break
    return q


@inline
def log_add(a: float, b: float) -> float:
    """ln(exp(a) + exp(b)), without overflow."""
    high, low = max(a, b), min(a, b)
    return high if low == -math.inf else high + math.log1p(math.exp(low - high))


@inline
def copy_into(target: np.ndarray, source: np.ndarray) -> None:
    """As much as fits. A lean kernel cannot assign one array to a slice of another."""
    for index in range(min(target.size, source.size)):
        target.flat[index] = source.flat[index]


@inline
def restrict(chances: np.ndarray, available: np.ndarray) -> None:
    """Condition a distribution on the available arms; uniform on them if they had no chance."""
    total, count = 0.0, 0
    for arm in range(len(chances)):
        if available[arm]:
            total += chances[arm]
            count += 1
    for arm in range(len(chances)):
        share = chances[arm] / total if total > 0.0 else 1.0 / count
        chances[arm] = share if available[arm] else 0.0


@inline
def share_among_best(scores: np.ndarray, available: np.ndarray) -> None:
    """Turn scores into the distribution that is uniform on the best available arms."""
    best, ties = -math.inf, 0
    for arm in range(len(scores)):
        if available[arm] and scores[arm] >= best:
            ties = ties + 1 if scores[arm] == best else 1
            best = scores[arm]
    for arm in range(len(scores)):
        scores[arm] = 1.0 / ties if available[arm] and scores[arm] == best else 0.0
