"""Carries what a bandit has learned over to other settings, other arms, or an earlier clock."""

from dataclasses import replace

import numpy as np

from driftbandit.evidence import editing
from driftbandit.evidence.comparisons import gain
from driftbandit.evidence.overdue import blank_timing
from driftbandit.kernel import pack, unpack
from driftbandit.live.allocation import Allocator
from driftbandit.live.configuration import Configuration
from driftbandit.live.counts import Counts
from driftbandit.live.features import RowEncoder
from driftbandit.live.learning.changes import ChangeLog
from driftbandit.live.learning.learning import Learning
from driftbandit.policies.policy import Trait
from driftbandit.protocol.values import Value


def configure(learning: Learning, config: Configuration) -> None:
    """Learners start again only if they depend on what has changed."""
    old, learning.config, setup = learning.config, config, learning.setup
    was, now = old.settings, config.settings
    setup.config, setup.encoder = config, RowEncoder(now, learning.names, setup.encoder.seen)
    is_reweighed = bool(was.objective and now.objective and was.objective != now.objective)
    _change_metrics(learning, old, is_reweighed)
    if (was.objective, was.minimize) != (now.objective, now.minimize):
        learning.changes, learning.banked = ChangeLog(), (0.0, 0.0)
        learning.segments.differences.recent[:] = 0.0
    if any(getattr(was, n) != getattr(now, n) for n in ("objective", "baseline", "default_reward")):
        learning.lift = None
    stays = config.may_be_silent and old.may_be_silent and learning.default is not None
    default = config.zero if stays else config.default
    is_reread = _reading(old, learning.default) != _reading(config, default)
    is_rebuilt = is_reread or _learner_differs(old, config)
    if learning.default is None or not old.contextual:
        learning.settling = setup.number
    learning.default, learning.shares, learning.aimed = default, None, 0
    learning.follow(is_reweighed or is_rebuilt)
    if is_rebuilt:
        learning.restart(keep_horizon=False)
    for learner in () if is_rebuilt else learning.learners():
        learner.follow()
    if (was.guardrails, old.metrics) != (now.guardrails, config.metrics):
        learning.restart_guardrails()
    if learning.is_planned or now.goal == "decide":
        learning.review(everywhere=True)


def remap_arms(
    learning: Learning, config: Configuration, names: list[str], origins: list[int]
) -> None:
    """`config` differs from the present one at most in what it says of single arms."""
    earned = gain(learning.cells()) if -1 not in origins else None
    former, timing = learning.setup, unpack(learning.pool.stream.timing)
    timing.remap_arms(origins)
    learning.config, learning.names, learning.active = config, names, [True] * len(names)
    numbers = {old: new for new, old in enumerate(origins)}
    learning.setup = setup = replace(
        former,
        config=config,
        n_arms=len(names),
        encoder=RowEncoder(config.settings, names, former.encoder.seen),
        allocator=Allocator(timing.arms),
        examples=[(numbers[arm], *rest) for arm, *rest in former.examples if arm in numbers],
    )
    packed, learning.shares, learning.aimed = pack(timing), None, 0
    learning.changes.moves = [move for move in learning.changes.moves if move.arm in names]
    learning.guardrails.remap_arms(origins, setup.allocator.arrays)
    learning.segments.remap_arms(setup, origins)
    for segment in learning:
        segment.arm_counts = [segment.arm_counts[o] if o >= 0 else Counts() for o in origins]
        segment.stream.timing = packed
        with segment.stream.editing() as observer:
            observer.remap_arms(origins)
    learning.follow()
    for learner in learning.learners():
        learner.setup = setup
        learner.remap_arms(former, origins)
    if earned is not None:
        value, variance = (np.add(learning.banked, earned) - gain(learning.cells())).tolist()
        learning.banked = value, max(variance, 0.0)
    if learning.is_planned or config.settings.goal == "decide":
        learning.review(everywhere=True)


def reset_clock(learning: Learning, now: float) -> None:
    timing = blank_timing(len(learning.names))
    timing.arms = learning.setup.allocator.arrays.timing
    timing.arms[:], packed = np.zeros_like(timing.arms), pack(timing)
    for segment in learning:
        editing.reset_clock(segment.stream.view(), now)
        segment.stream.timing = packed
    if learning.lift:
        editing.reset_clock(learning.lift.stream.view(), now)
    learning.follow()
    if learning.config.settings.round_seconds is not None:  # it has forgotten all, or overflowed
        learning.restart()


def _change_metrics(learning: Learning, old: Configuration, is_reweighed: bool) -> None:
    metrics, weights = learning.config.metrics, learning.config.settings.objective
    places = {metric: place for place, metric in enumerate(old.metrics, 1)}
    for segment in learning:
        with segment.stream.editing() as observer:
            if old.metrics != metrics:
                editing.change_metrics(observer, [places.get(metric, -1) for metric in metrics])
            if is_reweighed:
                editing.reweigh(observer, np.array([weights.get(m, 0.0) for m in metrics]))
    if is_reweighed:
        needed, examples = {m for m, weight in weights.items() if weight}, learning.setup.examples
        kept = [e for e in examples if not isinstance(e[1], dict) or needed <= e[1].keys()]
        examples.clear()
        examples.extend(kept)


def _reading(config: Configuration, default: Value | None) -> float | None:
    """What silence counts as, for a learner that reads the table."""
    return None if default is None or config.contextual else config.weigh(default)


def _learner_differs(old: Configuration, new: Configuration) -> bool:
    was, now = old.settings, new.settings
    inputs = [(s.features or {}, s.arm_feature_kinds or {}) for s in (was, now)]
    return (
        (was.policy, was.horizon, was.minimize) != (now.policy, now.horizon, now.minimize)
        or (now.objective is not None and was.objective != now.objective)
        or (old.scaling != new.scaling and not new.policy.has(Trait.SCALE_FREE))
        or (new.contextual and repr(inputs[0]) != repr(inputs[1]))  # their order matters too
        or (was.round_seconds is not None and now.round_seconds is None)
    )
