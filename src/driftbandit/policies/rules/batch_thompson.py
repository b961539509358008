"""The rule of experiment platforms: Thompson weights, worked out again at intervals."""

import math
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from driftbandit.kernel import lean_kernel
from driftbandit.kernel.best_chance import chances_of_best, set_normal
from driftbandit.kernel.state import PerArm, Scratch, record_dtype
from driftbandit.parameters import parameter
from driftbandit.policies.learner import Learner, Problem
from driftbandit.policies.policy import Policy, Trait
from driftbandit.policies.sampling import posterior_table

ROUNDS, LONG_DAYS = 100, 45  # a period without a clock; and traffic that has a period a day
MOST_PERIODS = 1024
PRIOR = 4.0  # conversions' worth, which draw an arm's effect towards 1
MOST_STEPS, CONVERGED, FORGOTTEN = 30, 1e-4, 1e-6

CELL = record_dtype(count=float, total=float, squares=float)
PERIOD = record_dtype(first=int, weight=float)


@dataclass(frozen=True, kw_only=True)
class BatchThompson(Policy):
    """What experiment platforms do: Thompson weights, worked out again every hour.

    Rule: at the end of each period, give each arm its chance of being best under normal errors,
        and keep those weights for the next. An arm's effect is its rewards over those that its
        periods' common levels predict. With `pooled` it is its plain mean over all periods.
        A reward counts in the period of its visit. Where zeros are never reported, a visit counts
        as 0 until its reward comes.
    Parameters: `period` and `memory` are hours on traffic in real time, and otherwise rounds. A
        period is by default an hour, a day from 45 days on, or 100 rounds. A period's weight falls
        by e in `memory`, which is by default for ever. `floor` is the traffic that is split evenly.
    Guarantee: none. Pooled means favour the arm that had most traffic at the best times.
    Departures: chances are computed to within 0.04, and not sampled. Beyond 1,024 periods the
        oldest are joined. A live `Bandit` counts its periods in rounds.
    Cost: O(K) a round, and O(K · periods) a period.
    Reference: common practice.
    """

    name = "batch-thompson"
    traits = Trait.LIVE | Trait.BOUNDED

    period: int | None = parameter(at_least=1)
    memory: float | None = parameter(above=0)
    floor: float = parameter(0.01, at_least=0, at_most=1)
    pooled: bool = parameter(False)

    def suited_to(self, scenario: Any) -> Self:
        if self.period or (schedule := scenario.schedule) is None:
            return self
        return replace(self, period=1 if schedule.days < LONG_DAYS else 24)

    def tuning(self, problem: Problem) -> dict[str, Any]:
        return {"period": self.period or ROUNDS}

    def learner(self, problem: Problem) -> Learner:
        n, period = problem.n_arms, self.period or ROUNDS
        discount = math.exp(-period / self.memory) if self.memory else 1.0
        periods = np.zeros(MOST_PERIODS, PERIOD)
        periods["weight"][0] = 1.0
        return BatchThompsonLearner(
            *(period, discount, self.floor, self.pooled, periods),
            cells=np.zeros((MOST_PERIODS, n), CELL),
            effects=np.ones(n),
            errors=np.ones(n),
            weights=np.full(n, 1 / n),
            sums=np.zeros((2, n)),
            posteriors=posterior_table(n),
        )


@lean_kernel
class BatchThompsonLearner(Learner):
    period: int
    discount: float  # a period
    floor: float
    pooled: bool
    periods: np.ndarray  # oldest first
    cells: np.ndarray  # [period, arm]
    effects: PerArm
    errors: PerArm
    weights: PerArm  # while all arms are available
    sums: Scratch
    posteriors: Scratch
    latest: int = 0

    def probabilities(self, available: np.ndarray, context: np.ndarray, out: np.ndarray) -> None:
        for arm in range(self.n_arms):
            if not available[arm]:
                self._weigh(available, out)
                return
            out[arm] = self.weights[arm]

    def played(self, arm: int) -> None:
        self.rounds += 1
        if self.rounds % self.period == 0:
            self.end_period(self.rounds, 1)

    def learn(
        self, arm: int, reward: float, probability: float, round: int, context: np.ndarray
    ) -> None:
        self.add(arm, round, 1.0, reward, reward * reward)

    def add(self, arm: int, round: int, count: float, total: float, squares: float) -> None:
        period = self.latest
        while period > 0 and self.periods[period].first > round:
            period -= 1
        cell = self.cells[period, arm]
        cell.count += count
        cell.total += total
        cell.squares += squares

    def end_period(self, next_round: int, elapsed: int) -> None:
        """Work out the weights, and begin a period that is `elapsed` periods later."""
        self._estimate()
        self._weigh(self.everyone, self.weights)
        factor = self.discount**elapsed
        for period in range(self.latest + 1):
            self.periods[period].weight *= factor
        if self.latest + 1 == len(self.periods):
            self._join_oldest()
        self.latest += 1
        self.periods[self.latest].first, self.periods[self.latest].weight = next_round, 1.0

    def _estimate(self) -> None:
        count = total = squares = 0.0
        for period in range(self.latest + 1):
            for arm in range(self.n_arms):
                cell = self.cells[period, arm]
                count, total = count + cell.count, total + cell.total
                squares += cell.squares
        if count <= 0.0 or total <= 0.0:
            return
        # A reward's variance over its mean, which is near 1 for rare conversions.
        dispersion = max(squares / total - total / count, 1e-9)
        # From 1 each time: where arms come and go, a converged fit drifts away from the newcomers.
        for arm in range(self.n_arms):
            self.effects[arm] = 1.0
        for _ in range(1 if self.pooled else MOST_STEPS):
            if self._refit(total / count, dispersion) < CONVERGED:
                break

    def _refit(self, mean: float, dispersion: float) -> float:
        """Each period's level given the effects, then the reverse. Gives the largest move."""
        earned, expected = self.sums[0], self.sums[1]
        for arm in range(self.n_arms):
            earned[arm] = expected[arm] = mean if self.pooled else PRIOR * dispersion
        for period in range(self.latest + 1):
            weight, total, exposure = self.periods[period].weight, 0.0, 1e-9
            if weight > FORGOTTEN:
                for arm in range(self.n_arms):
                    total += self.cells[period, arm].total
                    exposure += self.cells[period, arm].count * self.effects[arm]
                level = mean if self.pooled else total / exposure
                for arm in range(self.n_arms):
                    earned[arm] += weight * self.cells[period, arm].total
                    expected[arm] += weight * self.cells[period, arm].count * level
        moved = 0.0
        for arm in range(self.n_arms):
            effect = earned[arm] / expected[arm]
            moved, self.effects[arm] = max(moved, abs(effect - self.effects[arm])), effect
            variance = dispersion * (1.0 if self.pooled else effect) / expected[arm]
            self.errors[arm] = math.sqrt(variance)
        return moved

    def _weigh(self, available: np.ndarray, out: np.ndarray) -> None:
        count = 0.0
        for arm in range(self.n_arms):
            set_normal(self.posteriors, arm, self.effects[arm], self.errors[arm])
            count += available[arm]
        chances_of_best(self.posteriors, False, available, out)
        for arm in range(self.n_arms):
            out[arm] += self.floor * (available[arm] / count - out[arm])

    def _join_oldest(self) -> None:
        older = self.periods[0].weight / max(self.periods[1].weight, 1e-300)
        for arm in range(self.n_arms):
            first, second = self.cells[0, arm], self.cells[1, arm]
            second.count += older * first.count
            second.total += older * first.total
            second.squares += older * first.squares
        for period in range(self.latest):
            self.periods[period] = self.periods[period + 1]
            for arm in range(self.n_arms):
                self.cells[period, arm] = self.cells[period + 1, arm]
        for arm in range(self.n_arms):
            last = self.cells[self.latest, arm]
            last.count = last.total = last.squares = 0.0
        self.latest -= 1
