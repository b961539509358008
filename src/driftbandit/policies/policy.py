"""What every policy is: frozen parameters that start learners."""

from dataclasses import dataclass, fields, replace
from enum import Flag, auto
from typing import Any, ClassVar, Self

from driftbandit.errors import InputError, refuse_unknown, whole_number
from driftbandit.kernel.references import is_library
from driftbandit.limits import MAX_ARMS, MAX_FEATURES, MAX_HORIZON, MAX_SEED
from driftbandit.parameters import checked
from driftbandit.policies.learner import Learner, Problem, begin
from driftbandit.policies.own.digest import digest
from driftbandit.policies.running import Running
from driftbandit.specs import format_spec


class Trait(Flag):
    """What a policy needs and what it can do. The drivers refuse what it cannot."""

    BOUNDED = auto()  # needs rewards in [0, 1]
    HORIZON = auto()  # is tuned to the horizon
    DETERMINISTIC = auto()  # gives most arms no chance in a given round
    CONTEXT = auto()  # reads the context
    RESTARTS = auto()  # counts its restarts
    LIVE = auto()  # `probabilities`, `played` and `learn` work apart: late rewards, masked arms
    NEW_ARMS = auto()  # `carry_over` gives it another set of arms
    CLOCK = auto()  # once `elapse(rounds)` has been called, only such calls make it forget
    PLANS = auto()  # where outcomes are late, it allocates from the evidence by period
    SCALE_FREE = auto()  # shifting or scaling all the rewards changes none of its choices


@dataclass(frozen=True, kw_only=True)
class Policy:
    """The base of the built-in policies, which define `learner` and often `tuning`."""

    name: ClassVar[str]
    traits: ClassVar[Trait]
    exclusive: ClassVar[tuple[tuple[str, str], ...]] = ()  # pairs that set the same thing
    lifted_by: ClassVar[tuple[Any, ...]] = ()  # a trait, then the parameters that together end it
    state_version: ClassVar[int] = 1  # raised whenever the learner's fields change meaning

    def __post_init__(self) -> None:
        for field in fields(self):
            value = checked(self.name, field, getattr(self, field.name))
            object.__setattr__(self, field.name, value)
        for pair in self.exclusive:
            if set(pair) <= self.settings().keys():
                raise InputError(f"{self.name}: give {pair[0]} or {pair[1]}, not both.")

    def __str__(self) -> str:
        return format_spec(self.name, self.settings())

    def start(
        self,
        n_arms: int,
        horizon: int = 1_000_000,
        seed: int = 0,
        *,
        n_features: int = 0,
        arm_features: bool = False,
    ) -> Running:
        """A compiled learner, with `select()`, `update(arm, reward)` and `restarts`."""
        problem = Problem(
            whole_number("n_arms", n_arms, 1, MAX_ARMS),
            whole_number("horizon", horizon, 1, MAX_HORIZON),
            whole_number("seed", seed, 0, MAX_SEED),
            whole_number("n_features", n_features, 0, MAX_FEATURES),
            arm_features,
        )
        return self.running(self.build(problem))

    def running(self, learner: Learner) -> Running:
        """The handle that `start` returns. A policy with more to tell returns a subclass."""
        return Running(learner, bounded=self.has(Trait.BOUNDED))

    def build(self, problem: Problem) -> Any:
        """A new learner, as a plain object."""
        for name in self.told():
            raise InputError(f"{self.name}: {name}=true needs a scenario. Give a number here.")
        return begin(self.learner(problem), problem)

    def learner(self, problem: Problem) -> Learner:
        """The learner's own fields; `build` adds those of `Learner`."""
        raise NotImplementedError

    def migrate(self, version: int, arrays: dict[str, Any], problem: Problem) -> Learner | None:
        """A learner from the arrays that an earlier `state_version` saved, or None if none can be.

        Without one, a live bandit teaches a new learner its summary of each arm.
        """
        return None

    def tuning(self, problem: Problem) -> dict[str, Any]:
        """The values that the policy derives from the problem, recorded with every result."""
        return {}

    def suited_to(self, scenario: Any) -> Self:
        """This policy with what it is told filled in, or an error if it cannot play there."""
        return replace(self, **{name: scenario.fact(name, self.name) for name in self.told()})

    def caveats(self, scenario: Any) -> list[str]:
        """What a reader of this policy's result on the scenario should know."""
        return []

    def practical_form(self) -> str | None:
        """The spec to use instead, if these constants barely learn at ordinary horizons."""
        return None

    def has(self, trait: Trait) -> bool:
        if trait in self.lifted_by[:1]:
            return any(getattr(self, name) is None for name in self.lifted_by[1:])
        return trait in self.traits

    def told(self) -> list[str]:
        """The parameters that stand for the scenario's own value."""
        return [
            f.name for f in fields(self) if f.metadata.get("told") and getattr(self, f.name) is True
        ]

    def settings(self) -> dict[str, Any]:
        """The parameters that differ from their defaults."""
        pairs = ((field, getattr(self, field.name)) for field in fields(self))
        return {
            field.name: value
            for field, value in pairs
            if type(value) is not type(field.default) or value != field.default
        }

    def varied(self, **settings: Any) -> "Policy":
        """This policy with some parameters changed."""
        refuse_unknown(self.name, "parameter", settings, (field.name for field in fields(self)))
        return replace(self, **settings)

    @property
    def is_own(self) -> bool:
        """Whether a user's code is part of it, so that `as_policy` cannot rebuild it from text."""
        return bool(self.own_parts())

    def own_parts(self) -> list[Any]:
        """The objects in it whose class is the user's."""
        inner = (value for value in self.settings().values() if isinstance(value, Policy))
        found = [part for policy in inner for part in policy.own_parts()]
        return found if is_library(type(self)) else [self, *found]

    def spec(self) -> str:
        """The text to store. An own policy appears as `own:class=NAME`, with its settings."""
        settings = self._settings_as_text("spec")
        if is_library(type(self)):
            return format_spec(self.name, settings)
        return format_spec("own", {"class": type(self).__name__} | settings)

    def spec_label(self) -> str:
        """The text to show among its variants: as `str`, but with an own policy's settings too."""
        return format_spec(self.name, self._settings_as_text("spec_label"))

    def fingerprint(self) -> str:
        """A text that changes with the settings, and with any edit to an own policy's code."""
        return " ".join([self.spec(), *map(digest, self.own_parts())])

    def _settings_as_text(self, form: str) -> dict[str, Any]:
        return {
            key: getattr(value, form)() if isinstance(value, Policy) else value
            for key, value in self.settings().items()
        }
