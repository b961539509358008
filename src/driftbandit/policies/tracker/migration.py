"""Carries over what a Tracker of an earlier state version had learned."""

from typing import Any

import numpy as np

from driftbandit.kernel.state import restore, snapshot
from driftbandit.policies.reward_models.binomial import BinomialRewards
from driftbandit.policies.tracker.hypotheses import EDGE, MAX_VARIANCE
from driftbandit.policies.tracker.learner import TrackerLearner
from driftbandit.policies.tracker.models import MODELS

# For each of an earlier version's models, the number of the nearest one now.
_FROM_2 = np.array([
    0,  1, 2, 3,  1, 2, 2, 3,  4, 5, 6, 7,  8, 9, 10, 11,  12, 13, 14, 15,  16, 17, 18, 19,
])  # fmt: skip
_FROM_1 = _FROM_2[[
    0,  1, 1, 2, 3,  4, 5, 6, 7,  8, 9, 10,  0, 0, 12, 13, 13,
    16, 16, 17, 18, 19, 19,  20, 20, 21, 22, 23,  1, 2, 5, 6,
]]  # fmt: skip
_WEIGHT_ROW = 7  # of version 1's table of models
_TRUSTED = 2000.0  # it clipped the tails of amounts, so its means count as at most so many rewards


def from_version_2(fresh: TrackerLearner, old: dict[str, Any]) -> TrackerLearner:
    """It had more models. Each one now takes over from the weightiest of those nearest to it."""
    arrays, models = snapshot(fresh), old["estimator.models"][0]
    sources = ((np.arange(MODELS)[:, None] == _FROM_2) * models["weight"]).argmax(axis=1)
    for name in (arms := arrays["estimator.arms"]).dtype.names or ():
        arms[name] = old["estimator.arms"][name][..., sources]
    table = arrays["estimator.models"]
    table["weight"] = np.bincount(_FROM_2, models["weight"], MODELS)
    table["level"] = models["level"][sources]
    return restore(fresh, old | {"estimator.arms": arms, "estimator.models": table})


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


MIGRATIONS = {1: from_version_1, 2: from_version_2}
