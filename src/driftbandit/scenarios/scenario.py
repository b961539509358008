"""What every scenario is, and the compiled world in which one run of it is played."""

from dataclasses import field
from functools import cached_property
from typing import Any, Self

import numpy as np

from driftbandit.display.text import counted
from driftbandit.errors import InputError
from driftbandit.kernel import lean_kernel
from driftbandit.scenarios.schedule import Schedule


class Scenario:
    """A problem to be played. A subclass sets `name`, `arms` and `horizon`, and defines `world`.

    Attributes:
        name: The title of its results.
        arms: A name for each arm.
        horizon: The number of rounds in a run.
        reward_range: Mapped onto [0, 1] for the policies that need rewards in that range.
        notes: Sentences that are shown with every result.
        n_features: The number of columns in the world's `context`, if it has one.
        arm_features: Whether the context has a row for each arm, and not a single row.
        minimize: Whether the user's values are costs. Means, rewards and `reward_range` are then
            the negated costs, so that policies always maximise. Reports turn the sign back.
        schedule: When each round's visit comes and its outcome is reported, if it is in real time.
    """

    name: str
    arms: tuple[str, ...]
    horizon: int
    reward_range: tuple[float, float] = (0.0, 1.0)
    notes: tuple[str, ...] = ()
    n_features: int = 0
    arm_features: bool = False
    minimize: bool = False
    schedule: Schedule | None = None
    instance_seed: int | None = None  # the seed from which a generator drew this scenario

    def __repr__(self) -> str:
        return f"<Scenario {self.name}: {self.n_arms} arms, {self.extent}>"

    @property
    def n_arms(self) -> int:
        return len(self.arms)

    @property
    def extent(self) -> str:
        """How long a run is, in words."""
        if self.schedule:
            return f"{counted(self.horizon, 'visit')} in {counted(self.schedule.days, 'day')}"
        return counted(self.horizon, "round")

    @cached_property
    def changes(self) -> int | None:
        """L: in how many rounds some mean differs from the round before. None if undefined."""
        return None

    @cached_property
    def variation(self) -> float | None:
        """V: the sum over rounds of the largest change in a mean. None if undefined."""
        return None

    @cached_property
    def best_total(self) -> float | None:
        """The total mean reward against which regret is measured. None if runs differ."""
        return None

    def as_costs(self) -> Self:
        """The same scenario, with its values taken as costs to be minimised."""
        if self.minimize:
            return self
        raise InputError(
            f"{self.name} defines its own regret, so it cannot be minimised. "
            "Tables, traces and functions of means can."
        )

    def fact(self, name: str, policy: str) -> Any:
        """What a policy is told when it asks for `name`."""
        if (value := getattr(self, name, None)) is None:
            raise InputError(f"{policy} must be told the {name}, which {self.name} does not have.")
        return value

    def world(self, seed: int) -> "World":
        """A new world for one run. The same seed must give the same draws."""
        raise NotImplementedError(f"{type(self).__name__} must define world(seed).")

    def mean_rewards(self, ends: np.ndarray) -> np.ndarray | None:
        """[stretch, arm]: average means from one of `ends` to the next. None if runs differ."""
        return None

    def mean_extremes(self, ends: np.ndarray) -> tuple[np.ndarray, np.ndarray] | None:
        """The lowest and the highest means within the stretches of `mean_rewards`, if known."""
        return None

    def change_rounds(self) -> np.ndarray:
        """The first round after each known change, counting from 0."""
        return np.zeros(0, np.int64)

    def fixed_regrets(self) -> np.ndarray | None:
        """The regret of always playing each arm. None if only playing can tell."""
        return None


@lean_kernel
class World:
    """One run of a scenario. A subclass defines `advance`, `draw` and `gap`.

    In each round the simulator calls `advance`, lets the policy select an arm, adds that arm's
    `gap` to the regret, and pays the policy what `pull` returns. A subclass that is decorated with
    `@kernel` is compiled. A contextual world also has a matrix `context`, which `advance` fills.
    """

    low: float = field(default=0.0, init=False)
    span: float = field(default=0.0, init=False)  # 0 leaves rewards as they are
    unscaled: float = field(default=0.0, init=False)  # the last reward that was scaled

    def advance(self, round: int) -> None:
        """Move on to this round. Rounds come in order, from 0."""
        raise NotImplementedError("A world must define advance(round).")

    def draw(self, arm: int) -> float:
        """The arm's reward in this round, without any effect on the world."""
        raise NotImplementedError("A world must define draw(arm).")

    def gap(self, arm: int) -> float:
        """The regret of playing the arm in this round."""
        raise NotImplementedError("A world must define gap(arm).")

    def peek(self, arm: int) -> float:
        """The arm's reward as the policy gets it."""
        return self.scaled(self.draw(arm))

    def pull(self, arm: int) -> float:
        """Play the arm. A world that reacts to what is played overrides this, and calls `peek`."""
        return self.peek(arm)

    def scaled(self, reward: float) -> float:
        if self.span == 0.0:
            return reward
        self.unscaled = reward
        return min(max((reward - self.low) / self.span, 0.0), 1.0)
