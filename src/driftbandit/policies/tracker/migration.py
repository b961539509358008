"""Carries over what a Tracker of an earlier state version had learned."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from driftbandit.kernel.state import restore, snapshot
from driftbandit.policies.reward_models.binomial import BinomialRewards
from driftbandit.policies.tracker.hypotheses import EDGE, MAX_VARIANCE
from driftbandit.policies.tracker.learner import TrackerLearner
from driftbandit.policies.tracker.models import MODELS

# For each of an earlier version's models, the number of the nearest one now.
_FROM_3 = np.array([
    0,  1, 3, 4,  5, 5, 6, 7,  9, 10, 12, 13,  14, 15, 16, 17,  19, 20, 21, 23,
])  # fmt: skip
_FROM_2 = _FROM_3[[0,  1, 2, 3,  1, 2, 2, 3,  *range(4, 20)]]  # fmt: skip
_FROM_1 = _FROM_2[[
    0,  1, 1, 2, 3,  4, 5, 6, 7,  8, 9, 10,  0, 0, 12, 13, 13,
    16, 16, 17, 18, 19, 19,  20, 20, 21, 22, 23,  1, 2, 5, 6,
]]  # fmt: skip
_WEIGHT_ROW = 7  # of version 1's table of models
_TRUSTED = 2000.0  # it clipped the tails of amounts, so its means count as at most so many rewards


def with_other_models(
    nearest: np.ndarray, fresh: TrackerLearner, old: dict[str, Any]
) -> TrackerLearner:
    """Each model takes over from the weightiest of those nearest to it, or else of all."""
    arrays, models = snapshot(fresh), old["estimator.models"][0]
    is_near = np.arange(MODELS)[:, None] == nearest
    sources = (is_near + models["weight"]).argmax(axis=1)
    for name in (arms := arrays["estimator.arms"]).dtype.names or ():
        arms[name] = old["estimator.arms"][name][..., sources]
    arms["trend"] *= is_near.any(axis=1)
    table = arrays["estimator.models"]
    table["weight"], table["level"] = is_near @ models["weight"], models["level"][sources]
    changed = {"estimator.arms": arms, "estimator.models": table, "held_at": old["estimator.clock"]}
    return restore(fresh, arrays | old | changed)


def from_version_1(learner: TrackerLearner, old: dict[str, Any]) -> TrackerLearner:
    """Fill a new learner: the range, each arm's moments, and the models' weights."""
    estimator, model = learner.estimator, learner.reward_model
    assert isinstance(model, BinomialRewards)
    learner.rng = restore(learner.rng, old, "rng.")
    learner.rounds, learner.timed = int(old["rounds"]), bool(old["timed"])
    learner.waits[:], estimator.clock = old["waits"], float(old["estimator.clock"])
    seen, latest, latest_square, usual, usual_square, counts = old["estimator.records"].T
    counts, values = counts + old["held"][:, 2], int(old["scale.values"])
    if values == 0:
        return learner
    learner.counts[:], learner.checksums[:] = counts, old["means"]
    model.arms["count"], model.pooled["count"] = counts, counts.sum()
    ends = ("first", "first") if values == 1 else ("low", "high")
    model.low, model.high = (float(old[f"scale.{end}"]) for end in ends)
    learner.clipper.resume(model.low, model.high, int(old["rewards"]))
    if values == 1:
        return learner

    means = np.clip(old["means"], EDGE, 1 - EDGE)
    _set_moments(model, old, means, counts, values > 2)
    trials = np.array([model.trials(arm) for arm in range(learner.n_arms)])
    relative = (latest_square - latest**2) / (latest * (1 - latest))
    least = 1 / (_TRUSTED * trials) if values > 2 else 1e-12
    relative = np.clip(relative, least, MAX_VARIANCE)
    estimator.arms["means"] = means[:, None, None]
    estimator.arms["relative_variance"] = relative[:, None, None]
    histories = estimator.histories
    histories["seen"] = histories["healthy"] = seen
    histories["trials"], histories["rewards"] = trials, counts
    histories["latest"], histories["latest_variance"] = means, relative * means * (1 - means)
    histories["usual"], histories["usual_variance"] = usual, np.maximum(usual_square - usual**2, 0)
    estimator.past = float(old["estimator.past"])
    estimator.past_variance = max(float(old["estimator.past_square"]) - estimator.past**2, 1e-12)

    weights = old["estimator.models"].reshape(-1, len(_FROM_1))[_WEIGHT_ROW]
    models = estimator.models[0]
    models.weight = 0.9 * np.bincount(_FROM_1, weights, MODELS) + 0.1 * models.prior
    learner.rewards = estimator.reviewed = int(old["rewards"])
    learner.leader, learner.means[:] = int(old["leader"]), means
    learner.upsides[:], learner.outdated = old["upsides"], True
    return learner


def _set_moments(
    model: BinomialRewards,
    old: dict[str, Any],
    means: np.ndarray,
    counts: np.ndarray,
    amounts: bool,
) -> None:
    span = model.high - model.low
    _, _, _, noise, slack, _ = old["scale.arms"].T / span / span
    model.arms["average"] = model.arms["last"] = means
    model.arms["slack"], model.arms["noise"] = slack, noise if amounts else means * (1 - means)
    for name in ("average", "slack", "noise"):
        model.pooled[name] = np.average(model.arms[name], weights=counts)


MIGRATIONS: dict[int, Callable[..., TrackerLearner]] = {
    1: from_version_1,
    2: partial(with_other_models, _FROM_2),
    3: partial(with_other_models, _FROM_3),
}
