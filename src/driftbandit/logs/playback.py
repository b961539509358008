"""Plays one policy on a log, or in a world fitted to it, with a learner for each segment."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from driftbandit.errors import InputError, suggestion
from driftbandit.kernel import Rng, compiled, lean_kernel, pack
from driftbandit.kernel.random import derive_seed
from driftbandit.limits import MAX_FEATURES
from driftbandit.logs.arm_features import encoded_arm_features
from driftbandit.logs.bins import grouped
from driftbandit.logs.covariates import segment_codes
from driftbandit.logs.evaluation import Evaluator, Requests, play_chances, play_choices
from driftbandit.logs.log import Log
from driftbandit.logs.model import Model, no_model
from driftbandit.policies.learner import Learner, Problem, begin
from driftbandit.policies.policy import Trait
from driftbandit.policies.registry import as_policy
from driftbandit.trends.bins import ratio

SLICE = 20_000  # rows between chances to interrupt compiled code
LONG_LOG = 200_000  # rows, past which runs cost more than compiling does


@lean_kernel
class Always(Learner):
    """One arm or, where it is not available, the others alike."""

    arm: int

    def probabilities(self, available: np.ndarray, context: np.ndarray, out: np.ndarray) -> None:
        offered = 0
        for arm in range(len(out)):
            offered += 1 if available[arm] else 0
        for arm in range(len(out)):
            out[arm] = (arm == self.arm) * 1.0 if available[self.arm] else available[arm] / offered

    def learn(
        self, arm: int, reward: float, probability: float, round: int, context: np.ndarray
    ) -> None:
        pass


def requests_of(log: Log, contextual: bool) -> Requests:
    rows, n_arms = len(log.chosen), len(log.arms)
    first, contexts, features = (
        np.zeros(rows, np.int32),
        np.zeros((rows, 0)),
        np.ones((1, n_arms, 1)),
    )
    if contextual and log.contexts is not None:
        contexts = np.ascontiguousarray(log.contexts, float)
    if described := contextual and log.arm_features is not None:
        features = encoded_arm_features(log)
    available, arm_sets = log.on_offer()
    return Requests(
        arm_set=np.array(available, np.int32),
        arm_sets=np.array(arm_sets, order="C"),
        contexts=contexts,
        feature_set=np.array(log.arm_features, np.int32) if described else first,
        arm_features=features,
    )


class Candidate:
    """A built-in policy, "always:ARM", or the user's own. Raises at once if it cannot be played."""

    def __init__(self, policy: Any, log: Log) -> None:
        self.log, self.arm = log, -1
        pulls = np.bincount(log.chosen, minlength=len(log.arms))
        self.means = ratio(np.bincount(log.chosen, log.rewards, len(pulls)), pulls)
        self.reward_range, self.segments = log.reward_range, grouped(segment_codes(log))
        if isinstance(policy, str) and policy.startswith("always:"):
            if (arm := policy.removeprefix("always:")) not in log.arms:
                raise InputError(f"{log.name} has no arm {arm!r}. {suggestion(arm, log.arms)}")
            self.policy, self.name, self.arm = None, policy, log.arms.index(arm)
            self.bounded, self.contextual, self.tells, self.learns = False, False, True, False
        else:
            self.policy = made = as_policy(policy)
            self.name, self.bounded = str(made), made.has(Trait.BOUNDED)
            # An own policy without probabilities could give them only by being copied in each row.
            self.tells = made.has(Trait.LIVE) and not (
                made.is_own and made.has(Trait.DETERMINISTIC)
            )
            self.learns = made.is_own or made.name != "uniform"
            has_features = log.contexts is not None or log.arm_features is not None
            self.contextual = made.has(Trait.CONTEXT) and has_features
            if made.has(Trait.CONTEXT) and not has_features and not made.is_own:
                raise InputError(f"{self.name} reads a context. Name its columns with --context.")
        self.requests = requests_of(
            log if self.policy else replace(log, joined=None), self.contextual
        )
        if hasattr(self._learner(log.decisions, 0), "observe"):
            raise InputError(f"{self.name} needs to see more than a log holds.")

    def share_without_arm(self) -> float:
        """Of the rows, for a policy that wants one arm."""
        return 1 - float(self.requests.arm_sets[self.requests.arm_set, self.arm].mean())

    def play(
        self,
        seed: int,
        records: np.ndarray,
        advance: Callable[[int], None],
        model: Model | None = None,
        full_speed: bool = False,
    ) -> None:
        """Add one run to `records`, telling `advance` of each so many rows played."""
        # Drawing an arm is often far quicker than working out every arm's chance.
        draws = full_speed and len(self.requests.arm_sets) == 1 and len(records) > LONG_LOG
        drive = play_chances if self.tells and not draws else play_choices
        for index, rows in enumerate(self.segments):
            horizon = len(rows) if full_speed else max(1, len(rows) // len(self.log.arms))
            learner = self._learner(horizon, derive_seed(seed, 2 * index))
            evaluator = self._evaluator(
                rows, derive_seed(seed, 2 * index + 1), records, model, full_speed
            )
            if (packed := pack(learner)) is not learner:
                learner, evaluator = packed, pack(evaluator)
            play = compiled(drive, learner, evaluator, 0, 0)
            for start in range(0, len(rows), SLICE):
                stop = min(start + SLICE, len(rows))
                if play(learner, evaluator, start, stop) != stop:
                    last = len(self.log.arms) - 1
                    raise InputError(f"{self.name} did not select an arm from 0 to {last}.")
                advance(stop - start)

    def _learner(self, horizon: int, seed: int) -> Any:
        shared, own = self.requests.contexts.shape[1], self.requests.arm_features.shape[2]
        features = max(shared, 1) * own if self.contextual else 0
        if features > MAX_FEATURES:
            raise InputError(
                f"{self.name} would read {features:,} products of the context's features and the "
                f"arms', and the limit is {MAX_FEATURES:,}. Name fewer columns with --context."
            )
        problem = Problem(len(self.log.arms), horizon, seed, features, own > 1)
        return (
            begin(Always(self.arm), problem) if self.policy is None else self.policy.build(problem)
        )

    def _evaluator(
        self,
        rows: np.ndarray,
        seed: int,
        records: np.ndarray,
        model: Model | None,
        full_speed: bool,
    ) -> Evaluator:
        log, n_arms, (low, high) = self.log, len(self.log.arms), self.reward_range
        assert log.probabilities is not None
        return Evaluator(
            rows=rows,
            chosen=log.chosen,
            rewards=log.rewards,
            probabilities=log.probabilities,
            requests=self.requests,
            model=model or no_model(),
            simulated=model is not None,
            full_speed=full_speed,
            contextual=self.contextual,
            low=low,
            span=high - low,
            bounded=self.bounded,
            memory=max(50.0, 3 * (len(rows) / n_arms) ** 0.5),
            rng=Rng(seed),
            shares=np.zeros(n_arms),
            available=np.ones(n_arms, bool),
            forecasts=self.means.copy(),  # until an arm's first row, which replaces its own
            pulls=np.zeros(n_arms),
            records=records,
        )
