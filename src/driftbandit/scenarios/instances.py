"""A scenario that is drawn afresh for each run, so that errors include how instances differ."""

import inspect
import threading
from collections.abc import Callable
from functools import partial
from typing import Any, Self

import numpy as np

from driftbandit.errors import InputError
from driftbandit.scenarios.scenario import Scenario, World

MAX_KEPT_BYTES = 2**27  # instances beyond this are made again for each policy
_SHARED = ("horizon", "n_arms", "n_features", "arm_features", "minimize")
_LOCK = threading.RLock()  # a user's function may seed and use a global generator


class Instances(Scenario):
    """`make(seed)` gives one instance. All have the same number of arms and the same horizon."""

    def __init__(self, make: Callable[[int], Scenario]) -> None:
        self.make, self._kept, self._kept_bytes = make, dict[int, Scenario](), 0
        self.example = example = make(0)
        if isinstance(example, Instances):
            raise InputError(f"Pass the seed on to {example.name}, as in seed=seed.")
        if not _have_equal_arrays(example, make(0)):
            raise InputError(
                f"{example.name} came out differently twice for one seed, so policies would not "
                "meet the same instances. Draw from np.random.default_rng(seed)."
            )
        self.name, self.arms, self.horizon = example.name, example.arms, example.horizon
        self.n_features, self.arm_features = example.n_features, example.arm_features
        self.minimize, self.reward_range = example.minimize, example.reward_range
        self.schedule = example.schedule

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_kept": {}, "_kept_bytes": 0}

    def instance(self, seed: int) -> Scenario:
        with _LOCK:
            if seed in self._kept:
                return self._kept[seed]
            made = self.make(seed)
            for name in _SHARED:
                if getattr(made, name) != getattr(self.example, name):
                    raise InputError(
                        f"{self.name}: all instances need the same {name}, but seed 0 gave "
                        f"{getattr(self.example, name)} and seed {seed} gave {getattr(made, name)}."
                    )
            self._kept_bytes += 1000 + sum(array.nbytes for array in _arrays(made))
            if self._kept_bytes <= MAX_KEPT_BYTES:
                self._kept[seed] = made
            return made

    def as_costs(self) -> Self:
        return self if self.minimize else type(self)(partial(_costs, self.make))

    def world(self, seed: int) -> World:
        return self.instance(seed % 2**32).world(seed)


def takes_a_seed(function: Callable[..., Any]) -> bool:
    try:
        inspect.signature(function).bind(0)
    except TypeError:
        return False
    return True


def _costs(make: Callable[[int], Scenario], seed: int) -> Scenario:
    return make(seed).as_costs()


def _arrays(scenario: Scenario) -> list[np.ndarray]:
    return [value for value in vars(scenario).values() if isinstance(value, np.ndarray)]


def _have_equal_arrays(one: Scenario, other: Scenario) -> bool:
    # Arrays that are computed on first use come last, and either may lack them.
    pairs = zip(_arrays(one), _arrays(other), strict=False)
    return all(a.dtype == object or a.tobytes() == b.tobytes() for a, b in pairs)
