"""Gives a user's learner, which may have only `select` and `update`, every method of `Learner`.

Compiled code cannot ask what an object has, so each optional member is a mixin of its own.
"""

import copy
import inspect
from functools import cache
from numbers import Integral
from typing import Any

import numpy as np
from numba import types
from numba.extending import overload

from driftbandit.errors import InputError
from driftbandit.kernel import allocates, is_kernel, lean_kernel
from driftbandit.kernel.classes import CALLEE_OPTIONS
from driftbandit.kernel.copying import copied
from driftbandit.kernel.numerics import copy_into, restrict
from driftbandit.kernel.state import Scratch
from driftbandit.policies.learner import Learner, Problem

_NO_ARM = "The policy's select() must return an arm's number, from 0 to n_arms - 1."
_NO_CHANCES = "The policy's probabilities() must return a number for each arm, adding up to 1."


def _as_arm(choice: Any, n_arms: int) -> int:
    """The arm, or -1 if there is none such."""
    whole = isinstance(choice, Integral) and not isinstance(choice, bool)
    return int(choice) if whole and 0 <= choice < n_arms else -1


@overload(_as_arm, strict=False, jit_options=CALLEE_OPTIONS)
def _native_as_arm(choice: Any, n_arms: Any) -> Any:
    if not isinstance(choice, types.Integer):
        raise InputError(f"{_NO_ARM} Its result has the type {choice}.")
    return lambda choice, n_arms: np.int64(choice) if 0 <= choice < n_arms else -1


@lean_kernel
class OwnLearner(Learner):
    """Calls the user's `select` once for each decision, and `update` once for each reward."""

    own: Any
    spare: Scratch  # room for a copy of a compiled `own`
    selected: bool = False  # whether the user's `select` has been called for the next decision

    def select(self) -> int:
        self._show(self.context)
        self._note_shares()
        self.selected = True
        return _as_arm(self.own.select(), self.n_arms)

    def update(self, arm: int, reward: float) -> None:
        self.rounds += 1
        self.selected = False
        self._teach(arm, reward, self.shares[arm])
        self._count_restarts()

    @allocates
    def probabilities(self, available: np.ndarray, context: np.ndarray, out: np.ndarray) -> None:
        """If the policy wants none of the available arms, they share alike."""
        self._preferences(context, out)
        restrict(out, available)

    def played(self, arm: int) -> None:
        if not self.selected:
            self._advance()
        self.rounds += 1
        self.selected = False

    def learn(
        self, arm: int, reward: float, probability: float, round: int, context: np.ndarray
    ) -> None:
        self._recall(context)
        self._teach(arm, reward, probability)
        self._count_restarts()

    @allocates
    def _preferences(self, context: np.ndarray, out: np.ndarray) -> None:
        """Asks a copy, because `select` may draw or count."""
        self._show(context)
        choice = _as_arm(copied(self.spare, self.own).select(), self.n_arms)
        if choice < 0:
            raise InputError(_NO_ARM)
        for arm in range(self.n_arms):
            out[arm] = 1.0 if arm == choice else 0.0

    def _advance(self) -> None:
        self.own.select()

    def _teach(self, arm: int, reward: float, probability: float) -> None:
        self.own.update(arm, reward)

    def _show(self, context: np.ndarray) -> None:
        pass

    def _recall(self, context: np.ndarray) -> None:
        pass

    def _note_shares(self) -> None:
        pass

    def _count_restarts(self) -> None:
        pass


@lean_kernel
class _Probabilities(OwnLearner):
    @allocates
    def _preferences(self, context: np.ndarray, out: np.ndarray) -> None:
        self._show(context)
        chances, total = self.own.probabilities(), 0.0
        if len(chances) != self.n_arms:
            raise InputError(_NO_CHANCES)
        for arm in range(self.n_arms):
            out[arm] = chances[arm]
            total += out[arm] if out[arm] >= 0.0 else np.nan
        if not abs(total - 1.0) < 1e-6:
            raise InputError(_NO_CHANCES)


@lean_kernel
class _Weights(OwnLearner):
    def _note_shares(self) -> None:
        self._preferences(self.context, self.shares)

    def _teach(self, arm: int, reward: float, probability: float) -> None:
        self.own.update(arm, reward, probability)


@lean_kernel
class _Context(OwnLearner):
    """`played` has no context, so `select` is called later, just before that round's `update`."""

    def _show(self, context: np.ndarray) -> None:
        copy_into(self.own.context, context)

    def _advance(self) -> None:
        pass

    def _recall(self, context: np.ndarray) -> None:
        self._show(context)
        self.own.select()


@lean_kernel
class _Restarts(OwnLearner):
    def _count_restarts(self) -> None:
        self.restarts = self.own.restarts


@lean_kernel
class _Clear(OwnLearner):
    def clear(self, arm: int) -> None:
        self.own.clear(arm)


@lean_kernel
class _Observe(OwnLearner):
    def observe(self, world: Any, arm: int) -> None:
        self.own.observe(world, arm)


def adapted(own: Any, name: str, problem: Problem) -> OwnLearner:
    """The user's started learner as a `Learner`, or an error that says what it lacks."""
    weighs = _wants_probability(own)
    if weighs and not takes(own, "probabilities", 0):
        raise InputError(f"{name}: its update takes a probability, so it needs probabilities().")
    for method, given, count in (("select", "", 0), ("update", "arm, reward", 2 + weighs)):
        if not takes(own, method, count):
            raise InputError(
                f"{name}: what start returns has no {method} method to call as {method}({given})."
            )
    reads = problem.n_features > 0 and hasattr(own, "context")
    if reads:
        own.context = problem.blank_context()
    optional = {
        _Probabilities: takes(own, "probabilities", 0),
        _Weights: weighs,
        _Context: reads,
        _Restarts: hasattr(own, "restarts"),
        _Clear: takes(own, "clear", 1),
        _Observe: takes(own, "observe", 2),
    }
    cls = _combined(*(mixin for mixin, present in optional.items() if present))
    return cls(own, copy.deepcopy(own) if is_kernel(own) else 0)


def takes(own: Any, method: str, count: int) -> bool:
    """Whether it has such a method, and not just an attribute of that name."""
    try:
        inspect.signature(getattr(own, method)).bind(*range(count))
    except (AttributeError, TypeError):
        return False
    return True


def _wants_probability(own: Any) -> bool:
    if not takes(own, "update", 3):
        return False
    named = list(inspect.signature(own.update).parameters)[2:3] == ["probability"]
    return named and (takes(own, "probabilities", 0) or not takes(own, "update", 2))


@cache
def _combined(*mixins: type) -> Any:
    if not mixins:
        return OwnLearner
    name = "".join(part.__name__ for part in (OwnLearner, *mixins))
    cls: Any = lean_kernel(type(name, mixins, {"__module__": __name__}))
    globals()[name] = cls  # where pickle looks for it
    return cls
