"""Scenarios whose means are constant within each of a list of periods."""

import copy
from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from numbers import Real
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from driftbandit.errors import InputError, whole_number
from driftbandit.kernel import lean_kernel
from driftbandit.kernel.random import normal_at, uniform_at
from driftbandit.limits import MAX_ARMS, MAX_CELLS, MAX_HORIZON, MAX_MAGNITUDE
from driftbandit.scenarios.scenario import Scenario, World

DEFAULT_HORIZON = 100_000
NO_PULLS = "No pulls were given"
NOISE_MARGIN = 3  # standard deviations beyond the means that still fit in the reward range


class Piecewise(Scenario):
    """`means[period, arm]`, each period lasting its `pulls`, stretched to `horizon` if given.

    Rewards are one of the two ends of `reward_range`, which is (0, 1) by default. Given `noise`,
    they are instead normal with that standard deviation; 0 makes the means a fixed table of
    rewards.
    """

    dates: np.ndarray | None = None  # of each period's start, in seconds by the table's own clock

    def __init__(
        self,
        means: ArrayLike,
        pulls: ArrayLike | None = None,
        *,
        arms: Sequence[str] | None = None,
        labels: Sequence[str] | None = None,
        name: str = "scenario",
        horizon: int | None = None,
        noise: float | None = None,
        reward_range: tuple[float, float] | None = None,
        notes: Sequence[str] = (),
    ) -> None:
        self.name, self.notes, self.noise = name, tuple(notes), noise
        self.means = self._checked_means(means)
        periods, n_arms = self.means.shape
        self.arms = tuple(map(str, arms)) if arms is not None else numbered_arms(n_arms)
        self.labels = None if labels is None else tuple(map(str, labels))
        if len(self.arms) != n_arms or (self.labels is not None and len(self.labels) != periods):
            raise InputError(f"{name}: give {n_arms} names of arms, and {periods} labels.")
        if (commonest := Counter(self.arms).most_common(1)[0])[1] > 1:
            raise InputError(f"{name}: the arm {commonest[0]!r} appears twice.")
        self.reward_range = self._checked_range(reward_range)
        self.has_own_pulls = pulls is not None
        self.pulls = self._checked_pulls(pulls, horizon)
        self.ends = np.cumsum(self.pulls)
        self.horizon = int(self.ends[-1])

    @cached_property
    def changes(self) -> int:
        return int(np.count_nonzero(self._jumps))

    @cached_property
    def variation(self) -> float:
        return float(self._jumps.sum())

    @cached_property
    def best_total(self) -> float:
        return float(self.pulls @ self._best)

    @property
    def has_zeros(self) -> bool:
        """Whether a reward of exactly 0 is the usual way to fail."""
        return self.noise is None and 0 in self.reward_range

    def steady(self, horizon: int) -> Self:
        """One period, in which each arm has its average mean."""
        made = copy.copy(self)
        made.means, made.labels, made.dates = self.mean_rewards(self.ends[-1:]), None, None
        made.pulls = made.ends = np.array([horizon])
        made.horizon = horizon
        return made._uncached()

    def as_costs(self) -> Self:
        if self.minimize:
            return self
        if self.fixed_regrets() is None:
            raise InputError(f"The arms of {self.name} come and go, so it cannot be minimised.")
        costs, (low, high) = copy.copy(self), self.reward_range
        costs.minimize, costs.means, costs.reward_range = True, 0 - self.means, (0 - high, 0 - low)
        return costs._uncached()

    def world(self, seed: int) -> World:
        low, high = self.reward_range
        noise = -1.0 if self.noise is None else self.noise
        return PiecewiseWorld(self.means, self._best, self.ends, seed, noise, low, high)

    def mean_rewards(self, ends: np.ndarray) -> np.ndarray:
        knots, edges = np.r_[0, self.ends], np.r_[0, ends]
        sums = [np.interp(edges, knots, np.r_[0, np.cumsum(m * self.pulls)]) for m in self.means.T]
        return np.diff(sums).T / np.diff(edges)[:, None]

    def mean_extremes(self, ends: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        first = self.ends.searchsorted(np.r_[0, ends[:-1]], "right")
        last = self.ends.searchsorted(ends)  # a period can reach into several stretches
        low, high = (
            extreme(extreme.reduceat(self.means[: last[-1] + 1], first), self.means[last])
            for extreme in (np.minimum, np.maximum)
        )
        return low, high

    def change_rounds(self) -> np.ndarray:
        return self.ends[:-1][self._jumps > 0]

    def fixed_regrets(self) -> np.ndarray | None:
        if self.schedule and self.schedule.lifetimes is not None:
            return None
        return self.pulls @ (self._best[:, None] - self.means)

    def _uncached(self) -> Self:
        for cached in ("_best", "_jumps", "best_total", "changes", "variation"):
            vars(self).pop(cached, None)
        return self

    @cached_property
    def _best(self) -> np.ndarray:
        return self.means.max(axis=1)

    @cached_property
    def _jumps(self) -> np.ndarray:
        return np.abs(np.diff(self.means, axis=0)).max(axis=1)

    def _checked_means(self, means: ArrayLike) -> np.ndarray:
        try:
            table = np.array(means, dtype=float, order="C")
        except (TypeError, ValueError):
            raise InputError(
                f"{self.name}: the means must be equally long rows of numbers."
            ) from None
        if table.ndim != 2 or table.size == 0:
            raise InputError(f"{self.name}: the means need a row a period and a column an arm.")
        check_size(self.name, *table.shape)
        return table

    def _checked_range(self, given: Any) -> tuple[float, float]:
        self._require(np.abs(self.means) <= MAX_MAGNITUDE, "is not a usable number.")
        is_number = isinstance(self.noise, Real) and not isinstance(self.noise, bool)
        if self.noise is not None and not (is_number and 0 <= self.noise <= MAX_MAGNITUDE):
            raise InputError(f"noise must be a standard deviation, at least 0, not {self.noise!r}.")
        if given is None and self.noise is not None:
            margin = NOISE_MARGIN * self.noise
            low, high = float(self.means.min()) - margin, float(self.means.max()) + margin
            if self.noise == 0 and low >= 0 and high <= 1:
                return 0.0, 1.0
            return low, high if high > low else low + max(1.0, abs(low))
        low, high = (0.0, 1.0) if given is None else map(float, given)
        if not -MAX_MAGNITUDE <= low < high <= MAX_MAGNITUDE:
            raise InputError(f"The reward range must be finite, lowest first, not {given!r}.")
        advice = "Give a reward range that holds it, or Gaussian noise."
        self._require(
            (low <= self.means) & (self.means <= high), f"is outside [{low:g}, {high:g}]. {advice}"
        )
        return low, high

    def _require(self, holds: np.ndarray, fault: str) -> None:
        if not holds.all():
            period, arm = np.argwhere(~holds)[0]
            label = self.labels[period] if self.labels else period + 1
            place = f"{self.name}: period {label}, arm {self.arms[arm]!r}"
            raise InputError(f"{place}: the mean {self.means[period, arm]:g} {fault}")

    def _checked_pulls(self, pulls: ArrayLike | None, horizon: int | None) -> np.ndarray:
        periods = len(self.means)
        lengths = np.ones(periods) if pulls is None else np.asarray(pulls, dtype=float)
        if lengths.shape != (periods,) or not ((lengths >= 1) & (lengths == lengths.round())).all():
            raise InputError(f"{self.name}: pulls must be a whole number, at least 1, a period.")
        if pulls is None and horizon is None:
            horizon = max(DEFAULT_HORIZON, periods)
            self.notes += (f"{NO_PULLS}, so the periods share {horizon:,} rounds equally.",)
        if horizon is None:
            whole_number(f"{self.name}: the sum of the pulls", float(lengths.sum()), 1, MAX_HORIZON)
            return lengths.astype(np.int64)
        horizon = whole_number("horizon", horizon, 1, MAX_HORIZON)
        if horizon < periods:
            raise InputError(
                f"{self.name}: a horizon of {horizon:,} cannot hold {periods:,} periods."
            )
        return stretched(lengths, horizon)


def numbered_arms(n_arms: int) -> tuple[str, ...]:
    return tuple(f"arm{number + 1}" for number in range(n_arms))


def check_size(name: str, periods: int, n_arms: int) -> None:
    if n_arms > MAX_ARMS or periods * n_arms > MAX_CELLS:
        raise InputError(
            f"{name}: {periods:,} periods of {n_arms:,} arms are too many. "
            f"The limits are {MAX_ARMS:,} arms and {MAX_CELLS:,} means."
        )


def stretched(lengths: np.ndarray, horizon: int) -> np.ndarray:
    """Whole lengths in proportion to these, each at least 1, that add up to the horizon."""
    least = np.arange(1, len(lengths) + 1)
    spare = np.round(np.cumsum(lengths) / lengths.sum() * horizon).astype(np.int64) - least
    spare = np.maximum.accumulate(np.clip(spare, 0, horizon - len(lengths)))
    return np.diff(spare + least, prepend=0)


@lean_kernel
class PiecewiseWorld(World):
    means: np.ndarray
    best: np.ndarray
    ends: np.ndarray
    seed: int
    noise: float  # negative for rewards that are either `failure` or `success`
    failure: float
    success: float
    period: int = 0
    round: int = 0

    def advance(self, round: int) -> None:
        self.round = round
        if round >= self.ends[self.period]:
            self.period += 1

    def mean(self, arm: int) -> float:
        return self.means[self.period, arm]

    def position(self, arm: int) -> int:
        return self.round * self.means.shape[1] + arm

    def draw(self, arm: int) -> float:
        position = self.position(arm)
        if self.noise >= 0.0:
            return self.mean(arm) + self.noise * normal_at(self.seed, position)
        level = self.failure + (self.success - self.failure) * uniform_at(self.seed, position)
        return self.success if level < self.mean(arm) else self.failure

    def pull(self, arm: int) -> float:
        if self.noise >= 0.0 or self.failure != 0.0 or self.success != 1.0:
            return self.peek(arm)
        # The usual case needs no scaling, and no branch for the processor to guess wrong.
        return 1.0 * (uniform_at(self.seed, self.position(arm)) < self.mean(arm))

    def gap(self, arm: int) -> float:
        return self.best[self.period] - self.mean(arm)
