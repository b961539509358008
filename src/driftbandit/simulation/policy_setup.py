"""One policy made ready for one scenario, whether it is built in or the user's own."""

from dataclasses import fields
from typing import TYPE_CHECKING, Any

import numpy as np

from driftbandit.errors import InputError
from driftbandit.kernel import pack
from driftbandit.kernel.random import derive_seed
from driftbandit.limits import MAX_CELLS
from driftbandit.policies.learner import Problem
from driftbandit.policies.policy import Policy, Trait
from driftbandit.policies.registry import as_policy
from driftbandit.scenarios.instances import Instances
from driftbandit.scenarios.scenario import Scenario, World
from driftbandit.simulation.called import CalledLearner
from driftbandit.simulation.delayed import delayed
from driftbandit.simulation.tracing import TracedWorld
from driftbandit.simulation.visits import visits_of

if TYPE_CHECKING:
    from driftbandit.simulation.traffic import Site

_WORLD, _LEARNER, _INSTANCE, _DELAYS = range(4)  # a run's random streams


def instance_seed(seed: int, run: int) -> int:
    """Of 32 bits, which every library's generator takes."""
    return derive_seed(seed, run, _INSTANCE) >> 31


class PolicySetup:
    """Raises at once if the policy cannot play the scenario under these conditions.

    Where each run has its own instance, `scenario` and `parameters` are those of an example.
    """

    def __init__(self, policy: Any, scenario: Scenario, delay: int = 0, batch: int = 1) -> None:
        self._given, self._instances = as_policy(policy), None
        if isinstance(scenario, Instances):
            self._instances, scenario = scenario, scenario.example
        self.scenario, self.delay, self.batch = scenario, delay, batch
        self.name, self.told = str(self._given), self._given.told()
        self.policy = policy = self._given.suited_to(scenario)
        self.rescaled = policy.has(Trait.BOUNDED)
        if scenario.schedule and self._is_late():
            raise InputError(
                f"{scenario.name} is in real time, so give a delay such as 6h, or batch nightly."
            )
        if scenario.schedule and not policy.has(Trait.LIVE):
            raise InputError(f"{policy.name} needs each reward at once: it cannot play traffic.")
        if self._is_late() and not policy.has(Trait.LIVE):
            raise InputError(
                f"{policy.name} needs each reward at once: it takes no delay or batch."
            )
        given = {field.name: getattr(policy, field.name) for field in fields(policy)}
        resolved = given | policy.tuning(self._problem(0))
        self.parameters = {
            key: _plain(value) for key, value in resolved.items() if value is not None
        }
        self.learner(0)

    def learner(self, seed: int) -> Any:
        learner = self.policy.build(self._problem(seed))
        if not self._is_late():
            return learner
        if (self.delay + self.batch) * learner.context.size > MAX_CELLS:
            raise InputError(f"The waiting contexts would hold more than {MAX_CELLS:,} numbers.")
        return delayed(learner, self.delay, self.batch)

    def learner_and_world(self, seed: int, run: int, *trace: np.ndarray) -> tuple[Any, Any]:
        """The learner and the world of one run: both packed, or both for the loop in Python.

        `trace` is two arrays, to be filled with each round's arm and reward.
        """
        if self._instances is not None:
            return self._of_run(seed, run).learner_and_world(seed, run, *trace)
        learner = self.learner(derive_seed(seed, run, _LEARNER))
        world: Any = self._world(derive_seed(seed, run, _WORLD))
        plays_several = getattr(learner, "set_size", 1) > 1
        if trace and plays_several:
            raise InputError(f"{self.name} plays several arms a round, so it cannot be traced.")
        if trace:
            world = TracedWorld(world, arms=trace[0], rewards=trace[1])
        if (packed := pack(learner)) is learner:
            return learner, world
        if (packed_world := pack(world)) is not world:
            return packed, packed_world
        if plays_several or hasattr(learner, "observe"):  # these look into the world themselves
            return learner, world
        return CalledLearner(learner), world

    def site(self, seed: int, run: int) -> "Site":
        """One run of a scenario in real time."""
        from driftbandit.simulation.traffic import site_for  # which loads all of a live bandit

        own: Any = self._of_run(seed, run)
        world = own.scenario.world(derive_seed(seed, run, _WORLD))
        visits = visits_of(world, own.scenario.schedule, derive_seed(seed, run, _DELAYS))
        return site_for(own.policy, own.scenario, visits, derive_seed(seed, run, _LEARNER))

    def _of_run(self, seed: int, run: int) -> "PolicySetup":
        if self._instances is None:
            return self
        instance = self._instances.instance(instance_seed(seed, run))
        return PolicySetup(self._given, instance, self.delay, self.batch)

    def _world(self, seed: int) -> World:
        if not isinstance(world := self.scenario.world(seed), World):
            raise InputError(f"{self.scenario.name}: world(seed) must return a World.")
        if self.scenario.n_features:
            shape = self._problem(0).blank_context().shape
            if getattr(getattr(world, "context", None), "shape", None) != shape:
                raise InputError(
                    f"{self.scenario.name} has features, so its world needs an array `context` "
                    f"of shape {shape}."
                )
        if self.rescaled:
            low, high = self.scenario.reward_range
            world.low, world.span = low, high - low
        return world

    def _problem(self, seed: int) -> Problem:
        scenario = self.scenario
        return Problem(
            scenario.n_arms, scenario.horizon, seed, scenario.n_features, scenario.arm_features
        )

    def _is_late(self) -> bool:
        return self.delay > 0 or self.batch > 1


def _plain(value: Any) -> Any:
    """The value as JSON can hold it."""
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, bool | int | float | str):
        return value
    return str(value) if isinstance(value, Policy) else f"<{type(value).__name__}>"
