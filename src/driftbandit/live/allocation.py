"""Turns a learner's preferences into the true probabilities, and draws from them."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from driftbandit.evidence.stream import bound
from driftbandit.kernel import inline, lean_kernel, pack
from driftbandit.kernel.random import uniform_at
from driftbandit.protocol.settings import Settings

NEWCOMERS = 0.4  # the greatest share of the arms that have no outcome yet
OVERDUE_PROBES = 0.01  # the share of an arm that has stopped answering
MOST_PROBES = 0.25  # of all restricted arms together
_ROUNDING = 1e-12


@lean_kernel
class Allocation:
    """After `begin`, ask the learner about the arms `among`, and call `fill`, until that is done.

    An arm with a rank above 0 gets only its probes, unless no lower rank can take the rest.
    """

    available: np.ndarray
    among: np.ndarray
    preferences: np.ndarray
    shares: np.ndarray  # the probabilities outside the holdout, and within it
    held: np.ndarray
    least: np.ndarray  # as they are set. They count the holdout's traffic too
    most: np.ndarray
    baseline: np.ndarray
    added: np.ndarray  # after the bandit was made
    tried: np.ndarray
    ranks: np.ndarray  # from the guardrails
    probes: np.ndarray
    timing: np.ndarray  # the overdue monitor's records
    limits: np.ndarray  # working space: each arm's greatest share outside the holdout
    floor: float
    holdout: float

    def begin(self) -> None:
        available, shares, limits, arms = self.available, self.shares, self.limits, len(self.shares)
        count = baselines = newcomers = tried = room = probes = 0.0
        for arm in range(arms):
            if available[arm]:
                count, baselines = count + 1.0, baselines + self.baseline[arm]
                newcomers += self.added[arm] and not self.tried[arm]
                tried, probes = tried + self.tried[arm], probes + self._probes(arm)
        for arm in range(arms):
            self.held[arm] = available[arm] * (self.baseline[arm] if baselines else 1.0 / count)
            shares[arm], limits[arm] = 0.0, self._outside(arm, self.most[arm])
            room += limits[arm]
        if room <= 1.0:  # the request must be served, so the greatest shares give way
            for arm in range(arms):
                limits[arm] = shares[arm] = limits[arm] / room if room else available[arm] / count
        elif newcomers and tried:
            cap = max(NEWCOMERS / newcomers, self.floor)
            for arm in range(arms):
                room -= limits[arm] - self._capped(arm, cap)
            for arm in range(arms if room >= 1.0 else 0):
                limits[arm] = self._capped(arm, cap)
        scale, spare = MOST_PROBES / max(probes, MOST_PROBES), 1.0
        for step in range(2):  # the least shares come first, then the floor and the probes
            wanted = 0.0
            for arm in range(arms):
                least = max(scale * self._probes(arm), self.floor) if step else self.least[arm]
                more = min(self._outside(arm, least), limits[arm]) - shares[arm]
                self.preferences[arm] = max(more, 0.0)
                wanted += self.preferences[arm]
            for arm in range(arms if wanted else 0):
                shares[arm] += self.preferences[arm] * min(spare / wanted, 1.0)
            spare = max(spare - wanted, 0.0)
        self._ask()

    def fill(self) -> bool:
        """What a full arm cannot take goes to the arm that the learner would choose without it."""
        shares, spare, is_done = self.shares, 1.0, True
        for arm in range(len(shares)):
            spare -= shares[arm]
        for arm in range(len(shares) if spare > _ROUNDING else 0):
            if (
                self.among[arm]
                and shares[arm] + spare * self.preferences[arm] > self.limits[arm] + _ROUNDING
            ):
                shares[arm], is_done = self.limits[arm], False
        for arm in range(len(shares) if is_done and spare > _ROUNDING else 0):
            shares[arm] += spare * self.preferences[arm] if self.among[arm] else 0.0
        return is_done or not self._ask()

    def rank(self, arm: int) -> float:
        return math.inf if self.timing[arm].wanted else self.ranks[arm]

    def _ask(self) -> bool:
        """Set `among` to the arms of the lowest rank that have room, and say if there are any."""
        lowest, found = math.inf, False
        for arm in range(len(self.among)):
            self.among[arm] = self.available[arm] and self.shares[arm] < self.limits[arm]
            if self.among[arm]:
                lowest, found = min(lowest, self.rank(arm)), True
        for arm in range(len(self.among)):
            is_lowest = self.among[arm] and self.rank(arm) == lowest
            self.among[arm] = is_lowest if found else self.available[arm]
        return found

    def _outside(self, arm: int, share: float) -> float:
        if not self.available[arm]:
            return 0.0
        return max(share - self.holdout * self.held[arm], 0.0) / (1.0 - self.holdout)

    def _probes(self, arm: int) -> float:
        return OVERDUE_PROBES if self.timing[arm].wanted else self.probes[arm]

    def _capped(self, arm: int, cap: float) -> float:
        if self.tried[arm] or not self.added[arm]:
            return self.limits[arm]
        return min(self.limits[arm], max(self._outside(arm, self.least[arm]), cap))


class Allocator:
    """An allocation's compiled calls. `arrays` is the same allocation, as a plain object."""

    def __init__(self, timing: np.ndarray) -> None:
        def blank(kind: type = float) -> np.ndarray:
            return np.zeros(len(timing), kind)

        request = blank(bool), blank(bool), blank(), blank(), blank()
        rules = blank(), blank(), blank(bool), blank(bool), blank(bool), blank(), blank()
        self.arrays = Allocation(*request, *rules, timing, blank(), 0.0, 0.0)
        self.mask: Any = None  # what `available` holds, to spare copying it

    def follow(self, settings: Settings, names: Sequence[str], floor: float) -> None:
        arrays, shares = self.arrays, [(settings.shares or {}).get(n, (None, None)) for n in names]
        arrays.least[:] = [least or 0.0 for least, _ in shares]
        arrays.most[:] = [1.0 if most is None else most for _, most in shares]
        arrays.baseline[:] = [name == settings.baseline for name in names]
        arrays.floor, arrays.holdout, self.mask = floor, settings.holdout, None
        self.packed = pack(arrays)
        self.begin = bound(_begin, (self.packed,))
        self.draw = bound(draw, (self.packed,), False, 0.0, 0, 0)
        self.prefer = bound(prefer, (self.packed,), arrays.shares)
        self.is_held_back = bound(_is_held_back, (self.packed,), 0)


def _begin(allocation: Allocation) -> None:
    allocation.begin()


def _is_held_back(allocation: Allocation, arm: int) -> bool:
    return allocation.rank(arm) > 0.0


@inline
def prefer(allocation: Allocation, shares: np.ndarray) -> None:
    """Answer in a learner's place, with these shares."""
    total = 0.0
    for arm in range(len(shares)):
        total += shares[arm] * allocation.among[arm]
    for arm in range(len(shares)):
        allocation.preferences[arm] = shares[arm] * allocation.among[arm] / total


@inline
def draw(
    allocation: Allocation, held_out: bool, chance: float, seed: int, position: int
) -> tuple[int, float]:
    """An arm and its probability, or -1 if the learner must be asked again.

    `chance` is that of being held out.
    """
    if not allocation.fill():
        return -1, 0.0
    chances = allocation.held if held_out else allocation.shares
    left, chosen = uniform_at(seed, position), 0
    for arm in range(len(chances)):
        if left >= 0.0 and chances[arm] > 0.0:
            chosen = arm
            left -= chances[arm]
    probability = chance * allocation.held[chosen] + (1.0 - chance) * allocation.shares[chosen]
    return chosen, min(float(probability), 1.0)
