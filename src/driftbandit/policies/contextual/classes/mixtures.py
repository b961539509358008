"""Sparse distributions over rules, and the coordinate descent that finds them.

The solver is that of Agarwal, Hsu, Kale, Langford, Li and Schapire, ICML 2014.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from driftbandit.kernel import inline, lean_kernel
from driftbandit.kernel.numerics import copy_into
from driftbandit.kernel.state import Scratch

_TOLERANCE = 1e-6


@inline
def most_steps(floor: float, n_arms: int) -> int:
    """The paper's bound on the solver's iterations."""
    return math.ceil(4.0 * math.log(1.0 / (n_arms * floor)) / floor)


@lean_kernel
class Mixtures:
    """Mixture m weighs the rules from `starts[m]` to `starts[m + 1]`, and has a floor of its own.

    Mixture 0 plays uniformly.
    """

    rules: np.ndarray
    weights: np.ndarray
    starts: np.ndarray
    floors: np.ndarray
    masses: Scratch  # [row, arm]: the weight of the rules that play the arm there
    leader: Scratch
    rival: Scratch

    def add_chances(
        self, m: int, share: float, oracle: Any, context: np.ndarray, out: np.ndarray
    ) -> None:
        spare = 1.0 - len(out) * self.floors[m]
        for arm in range(len(out)):
            out[arm] += share * self.floors[m]
        for i in range(self.starts[m], self.starts[m + 1]):
            out[oracle.act(self.rules[i], context)] += share * spare * self.weights[i]

    def chance(self, m: int, row: int, arm: int) -> float:
        floor = self.floors[m]
        return floor + (1.0 - self.masses.shape[1] * floor) * self.masses[row, arm]

    def add_mass(self, oracle: Any, rule: np.ndarray, weight: float, end: int) -> None:
        for row in range(end):
            self.masses[row, oracle.action(rule, row)] += weight

    def include(self, m: int, rule: np.ndarray, weight: float) -> None:
        """Add weight to a rule of the last mixture."""
        for i in range(self.starts[m], self.starts[m + 1]):
            same = True
            for j in range(len(rule)):
                same &= self.rules[i, j] == rule[j]
            if same:
                self.weights[i] += weight
                return
        i = self.starts[m + 1]
        copy_into(self.rules[i], rule)
        self.weights[i], self.starts[m + 1] = weight, i + 1

    def solve(self, m: int, oracle: Any, end: int, floor: float, psi: float) -> float:
        """Make mixture m, the last, one of low regret and low variance on the rows before `end`.

        Returns the best rule's mean estimated reward there.
        """
        n_arms, rival = self.masses.shape[1], self.rival
        self.floors[m], self.starts[m + 1] = floor, self.starts[m]
        self.masses[:end, :] = 0.0
        top = oracle.leader(0, end, self.leader)
        assigned = load = 0.0  # Σ Q(π), and Σ Q(π)(2K + b(π))
        for _ in range(most_steps(floor, n_arms)):
            for row in range(end):
                for arm in range(n_arms):
                    variance = oracle.shares[row] / self.chance(m, row, arm)
                    oracle.payoffs[row, arm] = psi * floor * variance + oracle.rewards[row, arm]
            oracle.maximise(0, end, rival)
            regret, variance, square = top, 0.0, 0.0
            for row in range(end):
                arm = oracle.action(rival, row)
                inverse = 1.0 / self.chance(m, row, arm)
                regret -= oracle.rewards[row, arm]
                variance += oracle.shares[row] * inverse
                square += oracle.shares[row] * inverse * inverse
            allowed = 2.0 * n_arms + max(regret, 0.0) / (psi * floor)
            if variance - allowed <= _TOLERANCE:
                break
            step = (2.0 * variance - allowed) / (2.0 * (1.0 - n_arms * floor) * square)
            self.include(m, rival, step)
            self.add_mass(oracle, rival, step, end)
            assigned, load = assigned + step, load + step * allowed
            if load > 2.0 * n_arms:
                shrink = 2.0 * n_arms / load
                self.shrink(m, shrink, end)
                assigned, load = shrink * assigned, 2.0 * n_arms
        self.include(m, self.leader, max(1.0 - assigned, 0.0))
        return top

    def shrink(self, m: int, factor: float, end: int) -> None:
        for i in range(self.starts[m], self.starts[m + 1]):
            self.weights[i] *= factor
        for row in range(end):
            for arm in range(self.masses.shape[1]):
                self.masses[row, arm] *= factor


def support_size(floors: Sequence[float], n_arms: int) -> int:
    return sum(most_steps(floor, n_arms) + 1 for floor in floors)


def blank_mixtures(oracle: Any, rule_size: int, floors: Sequence[float]) -> Mixtures:
    """Room for the uniform mixture, and one with each of these floors."""
    n_arms = oracle.rewards.shape[1]
    size = support_size(floors, n_arms)
    return Mixtures(
        rules=np.zeros((size, rule_size)),
        weights=np.zeros(size),
        starts=np.zeros(len(floors) + 2, np.int64),
        floors=np.full(len(floors) + 1, 1 / n_arms),
        masses=np.zeros(oracle.rewards.shape),
        leader=np.zeros(rule_size),
        rival=np.zeros(rule_size),
    )
