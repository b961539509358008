"""Ridge regressions that keep every observation, a window of them, or a discounted sum.

Each holds one model an arm, or one for all arms. Time is counted in rewards, as they arrive.
"""

import math

import numpy as np

from driftbandit.kernel import lean_kernel
from driftbandit.kernel.numerics import copy_into
from driftbandit.kernel.state import ArmNumbers, PerArm, Scratch
from driftbandit.policies.contextual.algebra import (
    diagonals,
    dot,
    factorise,
    quadratic,
    rank_one,
    solve_lower,
    solve_upper,
)
from driftbandit.policies.memory import NEGLIGIBLE

NO_MODEL = -1  # time passes, but nothing is learned


@lean_kernel
class Ridge:
    """V = ridge · I + Σ xxᵀ as its Cholesky factor C, and b = Σ yx."""

    ridge: float
    factors: PerArm
    totals: PerArm  # b
    whitened: PerArm  # C⁻¹b
    work: Scratch
    count: float  # of observations, as the confidence radius counts them

    def predict(self, model: int, x: np.ndarray) -> tuple[float, float]:
        """The estimate xᵀV⁻¹b, and its variance in units of the noise. Leaves C⁻¹x in x."""
        solve_lower(self.factors[model], x)
        return dot(x, self.whitened[model]), self.variance(model, x)

    def variance(self, model: int, x: np.ndarray) -> float:
        return dot(x, x)

    def add(self, model: int, x: np.ndarray, reward: float) -> None:
        if model != NO_MODEL:
            self.count += 1.0
            self.change(model, x, reward, 1.0)

    def change(self, model: int, x: np.ndarray, reward: float, sign: float) -> bool:
        """Add or remove an observation. False if rounding has spoilt the factor."""
        for i in range(len(x)):
            self.totals[model, i] += sign * reward * x[i]
            self.work[i] = x[i]
        accurate = rank_one(self.factors[model], self.work, sign, 0.5 * self.ridge)
        self.whiten(model)
        return accurate

    def whiten(self, model: int) -> None:
        copy_into(self.whitened[model], self.totals[model])
        solve_lower(self.factors[model], self.whitened[model])


@lean_kernel
class WindowedRidge(Ridge):
    """Holds the latest `window` observations in a ring, which may be longer."""

    window: int
    models: ArmNumbers
    features: np.ndarray
    rewards: np.ndarray
    slot: int = 0

    def add(self, model: int, x: np.ndarray, reward: float) -> None:
        slot, oldest = self.slot, self.models[self.slot]
        if model != NO_MODEL:
            self.change(model, x, reward, 1.0)
        accurate = oldest == NO_MODEL or self.change(
            oldest, self.features[slot], self.rewards[slot], -1.0
        )
        self.models[slot], self.rewards[slot] = model, reward
        copy_into(self.features[slot], x)
        self.slot = (slot + 1) % self.window
        if not accurate or self.slot == 0:  # removals leave rounding errors behind
            self.rebuild()

    def rebuild(self) -> None:
        for model in range(len(self.factors)):
            for i in range(len(self.work)):
                self.totals[model, i] = self.whitened[model, i] = 0.0
                for j in range(i + 1):
                    self.factors[model, i, j] = math.sqrt(self.ridge) if i == j else 0.0
        for slot in range(self.window):
            if self.models[slot] != NO_MODEL:
                self.change(self.models[slot], self.features[slot], self.rewards[slot], 1.0)

    def restart(self, window: int) -> None:
        self.window, self.slot = window, 0
        self.models[:] = NO_MODEL
        self.rebuild()


@lean_kernel
class DiscountedRidge(Ridge):
    """Weighs an observation of age s by γˢ in V, and by γ²ˢ in W. The ridge never fades."""

    discount: float
    grams: PerArm  # V
    squares: PerArm  # W

    def variance(self, model: int, x: np.ndarray) -> float:
        solve_upper(self.factors[model], x)
        return max(quadratic(self.squares[model], x), 0.0)

    def add(self, model: int, x: np.ndarray, reward: float) -> None:
        once, twice = self.discount, self.discount * self.discount
        self.count = twice * self.count + 1.0
        for each in range(len(self.grams)):
            gram, square, totals = self.grams[each], self.squares[each], self.totals[each]
            for i in range(len(x)):
                own = x[i] if each == model else 0.0
                totals[i] = self.decayed(totals[i], once) + own * reward
                for j in range(i + 1):
                    gram[i, j] = self.decayed(gram[i, j], once) + own * x[j]
                    square[i, j] = self.decayed(square[i, j], twice) + own * x[j]
                gram[i, i] += (1.0 - once) * self.ridge
                square[i, i] += (1.0 - twice) * self.ridge
            factorise(gram, self.ridge, self.factors[each])
            self.whiten(each)

    def decayed(self, value: float, discount: float) -> float:
        return discount * value if abs(value) > NEGLIGIBLE else 0.0


def _empty(models: int, size: int, ridge: float) -> tuple:
    factors, sums = diagonals((models,), size, math.sqrt(ridge)), np.zeros((models, size))
    return ridge, factors, sums, sums.copy(), np.zeros(size), 0.0


def full_memory(models: int, size: int, ridge: float) -> Ridge:
    return Ridge(*_empty(models, size, ridge))


def windowed(models: int, size: int, ridge: float, window: int) -> WindowedRidge:
    ring = np.full(window, NO_MODEL), np.zeros((window, size)), np.zeros(window)
    return WindowedRidge(*_empty(models, size, ridge), window, *ring)  # type: ignore[call-arg]


def discounted(models: int, size: int, ridge: float, discount: float) -> DiscountedRidge:
    gram = diagonals((models,), size, ridge)
    return DiscountedRidge(*_empty(models, size, ridge), discount, gram, gram.copy())  # type: ignore[call-arg]
