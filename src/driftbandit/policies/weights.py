"""The base of learners that keep a distribution over the arms and weigh rewards by it."""

import math

import numpy as np

from driftbandit.kernel import inline, lean_kernel
from driftbandit.kernel.numerics import copy_into, restrict
from driftbandit.policies.learner import Learner


@inline
def importance_weighted(value: float, probability: float) -> float:
    """An unbiased estimate from a value seen with this probability; finite even if that was 0."""
    return value / max(probability, 1e-200)


@inline
def expm1(x: float) -> float:
    """exp(x) - 1. Exponents are nearly always tiny, and there a short series is exact."""
    if abs(x) > 2.0**-6:
        return math.exp(x) - 1.0
    square = x * x
    tail = 1.0 / 24.0 + x * (1.0 / 120.0) + square * (1.0 / 720.0 + x * (1.0 / 5040.0))
    return x + square * (0.5 + x * (1.0 / 6.0)) + square * square * tail


def share_with_new_arms(weights: np.ndarray, origins: np.ndarray) -> None:
    """Give each new arm an even share, and the other arms the rest in proportion."""
    old = origins >= 0
    kept = np.maximum(weights[old], 1e-300)
    weights[old] = kept / kept.sum() * old.mean()
    weights[~old] = 1 / len(weights)


@lean_kernel
class WeightLearner(Learner):
    """Its `learn` keeps `shares` up to date, so there is nothing to compute before a draw."""

    def select(self) -> int:
        return self.rng.choice(self.shares)

    def probabilities(self, available: np.ndarray, context: np.ndarray, out: np.ndarray) -> None:
        copy_into(out, self.shares)
        restrict(out, available)
