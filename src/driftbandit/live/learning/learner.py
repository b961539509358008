"""A policy's learner as a live bandit uses it: it outlasts its horizon, and changes of arms."""

import hashlib
import json
from collections import deque
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from driftbandit.errors import InputError
from driftbandit.evidence.learner import Wrapped, wrap
from driftbandit.evidence.stream import Stream, bound
from driftbandit.kernel import is_kernel, pack, unpack
from driftbandit.kernel.background import compiled
from driftbandit.kernel.state import carry_over, is_saveable, restore, snapshot
from driftbandit.limits import MAX_HORIZON
from driftbandit.live.allocation import Allocator
from driftbandit.live.configuration import Configuration
from driftbandit.live.features import Inputs, RowEncoder, row_width
from driftbandit.policies.learner import Learner, Problem
from driftbandit.policies.policy import Trait
from driftbandit.store.snapshots import Snapshot

FIRST_HORIZON = 100_000
MAX_LEARNER_BYTES = 32 * 2**20
EXAMPLES = 4000


@dataclass
class Setup:
    """What all the learners of a bandit share."""

    config: Configuration
    n_arms: int
    seed: int
    encoder: RowEncoder
    allocator: Allocator
    now: float
    number: int = 0  # of the latest decision
    # The table has no contexts, so a new contextual learner is taught the latest outcomes:
    examples: Any = ()  # arm, value, probability, inputs and segment

    def __post_init__(self) -> None:
        self.examples = deque(self.examples, EXAMPLES)


def problem_of(config: Configuration, n_arms: int, horizon: int = 0, seed: int = 0) -> Problem:
    settings = config.settings
    horizon = horizon or settings.horizon or FIRST_HORIZON
    width = row_width(settings) if config.contextual else 0
    return Problem(n_arms, horizon, seed, width, bool(settings.arm_feature_kinds))


def new_learner(config: Configuration, problem: Problem) -> Learner:
    """A learner for these settings, or the error that says why there can be none."""
    try:
        learner = config.policy.build(problem)
    except InputError as error:
        raise InputError(f"policy: {error}") from None
    if (size := size_of(learner)) > MAX_LEARNER_BYTES:
        raise InputError(
            f"policy: {config.settings.policy} would need {size >> 20} MB here, and the limit is "
            f"{MAX_LEARNER_BYTES >> 20} MB. Use a shorter window, or fewer arms or features."
        )
    return learner


def size_of(part: Any) -> int:
    """Copies nothing, so that arrays of zeros that are refused never take memory."""
    return sum(map(size_of, vars(part).values())) if is_kernel(part) else getattr(part, "nbytes", 0)


def layout(fresh: Learner) -> str | None:
    """Compiled code checks no bounds, so it may be given only arrays that began in these shapes."""
    if not is_saveable(fresh):
        return None
    shapes = sorted((name, a.dtype.str, a.shape) for name, a in snapshot(fresh).items())
    return hashlib.blake2b(json.dumps(shapes).encode(), digest_size=12).hexdigest()


class LiveLearner:
    """Call `start` or `load` first."""

    def __init__(self, setup: Setup, stream: Stream, segment: str | None = None) -> None:
        self.setup, self.stream, self.segment = setup, stream, segment
        self.most_taught, self.remembered = (50_000, 1024) if segment is None else (2000, 128)

    def start(self, horizon: int = 0) -> None:
        """Replace the learner by a new one, which is taught the table."""
        setup, problem = self.setup, self._problem(horizon)
        learner = new_learner(setup.config, problem)
        self.layout, self.started = layout(learner), setup.number
        self._adopt(learner, problem.horizon, setup.config.scaling, setup.number + 1)
        most = min(self.most_taught, problem.horizon // 2)
        rows = self.stream.replayed(setup.now, most)
        if not setup.config.contextual:
            return self.teach(rows)
        own = [example for example in setup.examples if self.segment in (None, example[4])]
        for arm, value, probability, inputs, _ in own[-most:]:
            self.learn(arm, setup.config.weigh(value), probability, -1, inputs)

    def played(self, arm: int, number: int) -> None:
        if self._played(arm, number) >= self._last_round:
            self._double_horizon()

    def learn(
        self, arm: int, reward: float, probability: float, number: int, inputs: Inputs | None
    ) -> None:
        if self._contextual:
            if (rows := self.setup.encoder.for_outcome(arm, inputs)) is None:
                return self.abandon(number, number)
            self.context[:] = rows
        if self._learn(arm, reward, probability, number) >= self._last_round:
            self._double_horizon()

    def teach(self, rows: np.ndarray) -> None:
        if self.rounds() + len(rows) >= self._last_round:
            self._double_horizon()
        elif len(rows):
            compiled(_teach, self.packed, rows)(self.packed, rows)

    def rounds(self) -> int:
        return unpack(self.packed).learner.rounds if self._last_round < 2**62 else 0

    def follow(self) -> None:
        """Take settings that the present learner does not depend on."""
        wrapped = unpack(self.packed)
        wrapped.least, wrapped.greatest = self.setup.config.bounds
        self._pack(wrapped)

    def remap_arms(self, former: Setup, origins: Sequence[int]) -> None:
        """`origins` holds each arm's former number, or -1 for a newcomer."""
        config, problem = self.setup.config, self._problem(self.horizon)
        if not config.policy.has(Trait.NEW_ARMS):
            return self.start(self.horizon)
        self.abandon(0, 2**62)
        fresh, old = new_learner(config, problem), unpack(self.packed)
        self.layout = layout(fresh)
        if problem.arm_features:
            blank = new_learner(config, replace(problem, n_arms=former.n_arms))
            learner = _shared_model(old.learner, blank, fresh)
        else:
            learner = carry_over(old.learner, fresh, origins)
        rings = {"numbers": old.numbers, "count": old.count}
        self._adopt(learner, self.horizon, (old.origin, old.unit), old.first_number, **rings)

    def dump(self) -> Snapshot:
        wrapped = unpack(self.packed)
        document = {
            "horizon": self.horizon,
            "version": self.setup.config.policy.state_version,
            "layout": self.layout,
            "scaling": (wrapped.origin, wrapped.unit),
            "marks": (self.started, wrapped.first_number, wrapped.count),
        }
        rings = {":numbers": wrapped.numbers, ":waiting": wrapped.waiting}
        return Snapshot(document, (snapshot(wrapped.learner) if self.layout else {}) | rings)

    def load(self, document: Mapping[str, Any], arrays: dict[str, np.ndarray]) -> None:
        """A state that is neither current nor migrated is rebuilt from the table."""
        config, problem = self.setup.config, self._problem(document["horizon"])
        fresh, version = new_learner(config, problem), document["version"]
        learner, self.layout = None, layout(fresh)
        if version == config.policy.state_version:
            if self.layout and document["layout"] == self.layout:
                learner = restore(fresh, arrays)
        elif 0 < version < config.policy.state_version:
            learner = config.policy.migrate(version, arrays, problem)
        if learner is None:
            return self.start(problem.horizon)
        self.started, first_number, count = document["marks"]
        numbers, waiting = arrays[":numbers"].astype(np.int64), arrays[":waiting"].astype(np.int32)
        fits = numbers.shape == waiting.shape
        if not (fits and -1 <= waiting.min() <= waiting.max() < problem.n_arms):
            raise ValueError("a learner waits for an arm that it does not have")
        rings = {"numbers": numbers, "waiting": waiting, "count": count}
        scaling = tuple(document["scaling"] or config.scaling)
        self._adopt(learner, problem.horizon, scaling, first_number, **rings)

    def _problem(self, horizon: int) -> Problem:
        return problem_of(self.setup.config, self.setup.n_arms, horizon, self.setup.seed)

    def _adopt(
        self, learner: Learner, horizon: int, scaling: Any, first: int, **rings: Any
    ) -> None:
        config, arrays = self.setup.config, self.setup.allocator.arrays
        self.horizon, self._contextual, self.size = horizon, config.contextual, size_of(learner)
        self._last_round = horizon if config.policy.has(Trait.HORIZON) else 2**62
        request = arrays.among, arrays.preferences
        wrapped = wrap(learner, scaling, config.bounds, *request, first, self.remembered)
        self._pack(replace(wrapped, **rings))

    def _pack(self, wrapped: Wrapped) -> None:
        self.packed, self.context = pack(wrapped), wrapped.context
        own = (self.packed,)
        self.prefer, self.abandon = bound(_prefer, own), bound(_abandon, own, 0, 0)
        self._played, self._learn = bound(_played, own, 0, 0), bound(_learn, own, 0, 0.0, 0.0, 0)
        if self.setup.config.settings.round_seconds is not None:
            self.elapse = bound(_elapse, own, 0.0)
            self.elapse(0.0)  # from now on, only time makes it forget

    def _double_horizon(self) -> None:
        with suppress(InputError):  # a horizon that would outgrow the limits is repeated instead
            return self.start(min(2 * self.horizon, MAX_HORIZON))
        self.start(self.horizon)


def _shared_model(old: Learner, blank: Learner, fresh: Learner) -> Learner:
    """One model serves all arms, so all is kept but what differs between two new learners."""
    learned, before, after = snapshot(old), snapshot(blank), snapshot(fresh)
    same = (n for n in after if before[n].tobytes() == after[n].tobytes())
    return restore(fresh, after | {name: learned[name] for name in same})


def _prefer(wrapped: Wrapped) -> None:
    wrapped.prefer()


def _played(wrapped: Wrapped, arm: int, number: int) -> int:
    return wrapped.played(arm, number)


def _learn(wrapped: Wrapped, arm: int, reward: float, probability: float, number: int) -> int:
    return wrapped.learn(arm, reward, probability, number)


def _teach(wrapped: Wrapped, rows: np.ndarray) -> int:
    return wrapped.teach(rows)


def _abandon(wrapped: Wrapped, first: int, last: int) -> None:
    wrapped.abandon(first, last)


def _elapse(wrapped: Wrapped, rounds: float) -> None:
    wrapped.learner.elapse(rounds)
