"""A table of means whose rewards follow a distribution of each arm's own."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import field, replace
from typing import Any

import numpy as np

from driftbandit.errors import InputError, suggestion
from driftbandit.kernel import lean_kernel
from driftbandit.kernel.random import derive_seed, normal_at, uniform_at
from driftbandit.scenarios import samplers
from driftbandit.scenarios.distributions import Distribution, Kind, as_distribution
from driftbandit.scenarios.piecewise import Piecewise, PiecewiseWorld
from driftbandit.scenarios.scenario import Scenario, World

MAX_SAMPLED = 2 * 10**7  # rewards that samplers draw for one run, all before it starts

_NORMAL, _LOGNORMAL, _PARETO = int(Kind.NORMAL), int(Kind.LOGNORMAL), int(Kind.PARETO)
_SAMPLED = int(Kind.SAMPLED)
ARM = np.dtype([("kind", np.int64), ("shape", float), ("fixed", float), ("row", np.int64)])
CELL = np.dtype([("chance", float), ("usual", float)])  # of the fixed value; mean of the others


def with_rewards(scenario: Scenario, rewards: Any, reward_range: Any = None) -> "Shaped":
    """The scenario's means, with rewards from a distribution for all arms or one for each."""
    if not isinstance(scenario, Piecewise):
        raise InputError(f"{scenario.name} has no fixed table of means, so it takes no rewards.")
    shaped = Shaped(
        -scenario.means if scenario.minimize else scenario.means,
        scenario.pulls,
        rewards,
        arms=scenario.arms,
        labels=scenario.labels,
        name=scenario.name,
        reward_range=reward_range,
        notes=scenario.notes,
    )
    shaped.instance_seed, shaped.schedule = scenario.instance_seed, scenario.schedule
    shaped.dates = scenario.dates
    return shaped.as_costs() if scenario.minimize else shaped


def refuse_noise(noise: float | None, rewards: Any) -> None:
    if rewards is not None and noise is not None:
        raise InputError("Give noise or rewards, not both: noise=2 is rewards=normal:sd=2.")


class Shaped(Piecewise):
    """Each mean is that of all the arm's rewards, timeouts and zeros included."""

    def __init__(self, means: Any, pulls: Any, rewards: Any, **options: Any) -> None:
        super().__init__(means, pulls, noise=0, **options)
        self.noise, self.distributions = None, _by_arm(rewards, self.arms)
        self._sampled = [arm for arm, one in enumerate(self.distributions) if one.sampler]
        if len(self._sampled) * self.horizon > MAX_SAMPLED:
            raise InputError(
                f"{self.name}: samplers can draw {MAX_SAMPLED:,} rewards a run, so the horizon "
                f"can be at most {MAX_SAMPLED // len(self._sampled):,}."
            )
        self._arms, self._cells = np.zeros(self.n_arms, ARM), np.zeros(self.means.shape, CELL)
        bounds = [bound for arm in range(self.n_arms) for bound in self._prepare(arm)]
        if options.get("reward_range") is None:
            low, high = min(bounds), max(bounds)
            self.reward_range = low, high if high > low else low + max(1.0, abs(low))

    @property
    def has_zeros(self) -> bool:
        return any(
            one.kind is Kind.BERNOULLI or (any(one.chance) and not one.fixed)
            for one in self.distributions
        )

    def steady(self, horizon: int) -> "Shaped":
        chances = self.pulls @ self._cells["chance"] / self.horizon
        rewards = [
            replace(d, chance=(c,)) for d, c in zip(self.distributions, chances, strict=True)
        ]
        return with_rewards(super().steady(horizon), rewards)

    def world(self, seed: int) -> World:
        sampled = np.empty((len(self._sampled), self.horizon))
        for row, arm in enumerate(self._sampled):
            rng = np.random.default_rng(derive_seed(seed, 2, arm))
            sampler: Any = self.distributions[arm].sampler
            sampled[row] = samplers.sample(sampler, rng, self._each_round(arm), self._place(arm))
        return ShapedWorld(
            *(self.means, self._best, self.ends, derive_seed(seed, 0), 0.0, 0.0, 1.0),
            arms=self._arms,
            cells=self._cells,
            sampled=sampled,
            mixing_seed=derive_seed(seed, 1),
            sign=-1.0 if self.minimize else 1.0,
        )

    def _prepare(self, arm: int) -> list[float]:
        """Fill in the arm's records, and return values that span its rewards."""
        one, means = self.distributions[arm], self.means[:, arm]
        if len(one.chance) not in (1, len(means)):
            raise InputError(
                f"{self._place(arm)}: give one chance, or one for each of {len(means):,} periods."
            )
        chance = np.array(one.chance)
        usual = (means - chance * one.fixed) / (1 - chance)
        others = np.arange(self.n_arms) != arm
        if one.kind is Kind.BERNOULLI:
            fits = (means >= 0) & (means <= 1)
            self._require(fits[:, None] | others, "is outside [0, 1], as bernoulli needs.")
        fits = (usual * one.fixed >= 0) | (means * one.fixed < 0)
        if not fits.all():
            fault = "is less than its timeouts alone add (chance × value). A mean includes them."
            self._require(fits[:, None] | others, fault)
        self._cells["chance"][:, arm], self._cells["usual"][:, arm] = chance, usual
        row = self._sampled.index(arm) if one.sampler else -1
        self._arms[arm] = one.kind, one.shape, one.fixed, row
        if one.sampler is None:
            return one.bounds(usual)
        drawn = samplers.trial(one.sampler, self._each_round(arm), self._place(arm))
        self.notes += tuple(samplers.bias_notes(drawn, self._each_round(arm), self.arms[arm]))
        return one.bounds(np.r_[drawn, means])

    def _each_round(self, arm: int) -> np.ndarray:
        """The arm's means, with the sign that the user gave them."""
        return np.repeat(self._cells["usual"][:, arm], self.pulls)

    def _place(self, arm: int) -> str:
        return f"{self.name}, arm {self.arms[arm]!r}"


def _by_arm(rewards: Any, arms: Sequence[str]) -> list[Distribution]:
    """One for all; one for each in order; or by name, as a dict or "ARM=...", beside a default."""
    if isinstance(rewards, Mapping):
        pairs = [(str(arm), one) for arm, one in rewards.items()]
        return _by_name(pairs, [], arms)
    entries = list(rewards) if isinstance(rewards, list | tuple) else [rewards]
    pairs, unnamed = [], []
    for entry in entries:
        if (arm := _arm_named(entry, arms)) is None:
            unnamed.append(as_distribution(entry))
        else:
            pairs.append((arm, entry[len(arm) + 1 :]))
    if len(unnamed) == len(arms) and not pairs:
        return unnamed
    if len(unnamed) > 1:
        raise InputError(f"rewards: give one distribution, or one for each of {len(arms)} arms.")
    return _by_name(pairs, unnamed, arms)


def _arm_named(entry: Any, arms: Sequence[str]) -> str | None:
    if not isinstance(entry, str):
        return None
    if known := [arm for arm in arms if entry.startswith(f"{arm}=")]:
        return max(known, key=len)
    return entry.partition("=")[0] if "=" in entry.partition(":")[0] else None


def _by_name(
    pairs: list[tuple[str, Any]], default: list[Distribution], arms: Sequence[str]
) -> list[Distribution]:
    named: dict[str, Distribution] = {}
    for arm, one in pairs:
        if arm not in arms:
            raise InputError(f"rewards: there is no arm {arm!r}. {suggestion(arm, arms)}")
        if arm in named:
            raise InputError(f"rewards: the arm {arm!r} is given twice.")
        named[arm] = as_distribution(one)
    if not default and (missing := [arm for arm in arms if arm not in named]):
        raise InputError(f"rewards: the arm {missing[0]!r} has no distribution.")
    return [named.get(arm) or default[0] for arm in arms]


@lean_kernel
class ShapedWorld(PiecewiseWorld):
    arms: np.ndarray = field(kw_only=True)
    cells: np.ndarray = field(kw_only=True)  # [period, arm]
    sampled: np.ndarray = field(kw_only=True)  # [the arm's row, round]
    mixing_seed: int = field(kw_only=True)
    sign: float = field(kw_only=True)  # -1 where the values are costs

    def value(self, arm: int) -> float:
        own, cell, position = self.arms[arm], self.cells[self.period, arm], self.position(arm)
        kind, shape, usual = own["kind"], own["shape"], cell["usual"]
        if kind == _SAMPLED:
            return self.sampled[own["row"], self.round]
        if uniform_at(self.mixing_seed, position) < cell["chance"]:
            return own["fixed"]
        if kind == _LOGNORMAL:
            return usual * math.exp(shape * (normal_at(self.seed, position) - 0.5 * shape))
        if kind == _NORMAL:
            return usual + shape * normal_at(self.seed, position)
        level = uniform_at(self.seed, 2 * position)  # normal_at also uses two places a position
        if kind == _PARETO:
            return usual * (1.0 - 1.0 / shape) * (1.0 - level) ** (-1.0 / shape)
        return 1.0 * (level < usual)

    def draw(self, arm: int) -> float:
        return self.sign * self.value(arm)

    def pull(self, arm: int) -> float:
        return self.peek(arm)
