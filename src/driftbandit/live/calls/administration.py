"""Creates a bandit, and changes its arms and settings. Every check comes before any change."""

import math
import secrets
import warnings
from collections.abc import Mapping
from typing import Any

from driftbandit.errors import Conflict, InputError
from driftbandit.live.calls.requests import check_room_for_segments
from driftbandit.live.configuration import Configuration, OwnPolicies, check_arm
from driftbandit.live.learning.learner import new_learner, problem_of, size_of
from driftbandit.live.learning.learning import Learning
from driftbandit.live.state.journal import Journal
from driftbandit.live.state.state import State
from driftbandit.protocol import events
from driftbandit.protocol.settings import Settings
from driftbandit.protocol.values import MAX_LIVE_ARMS, FeaturesOfArm, Seconds, Text, checked


def new_bandit(
    names: list[str],
    given: dict[str, Any],
    own: OwnPolicies,
    seed: int | None,
    now: float,
    secret: str,
    salt: str | None,
) -> tuple[State, events.Created]:
    default = Configuration(Settings(), own)
    if "policy" not in given and (given.get("arm_features") or given.get("arm_feature_kinds")):
        given = given | {"policy": "linear-tracker"}
    changes = _effective(default, given)
    config = default.changed(changes)
    config.check(names)
    _warn_if_for_study(config)
    seed = secrets.randbits(63) if seed is None else seed
    state = State(now, names, config, seed, secret, salt or str(seed))
    state.learning.pool.learner.start()
    if config.settings.goal == "decide":
        state.learning.review()
    return state, events.Created(now, names, changes, seed)


def compile_learner(config: Configuration, names: list[str]) -> None:
    """Do the slow part of starting a learner, before any lock is held."""
    Learning(config, names, 0, 0.0).pool.learner.start()


def planned(state: State, given: Mapping[str, Any], names: list[str] | None = None) -> Any:
    """The changes of settings that are needed, and the configuration that they lead to."""
    config, names = state.config, names or state.names
    for name in set(state.names).difference(names):
        config = config.without_arm(name)
    changes = _effective(config, given)
    config = config.changed(changes)
    _check(state, config, names)
    return changes, config


def update(journal: Journal, given: Mapping[str, Any], names: list[str] | None = None) -> None:
    """Bring the bandit to these settings and, if they are given, to these arms."""
    state, now = journal.state, journal.now
    changes, config = planned(state, given, names)
    added = [name for name in names or () if name not in state.arms]
    removed = [name for name in state.names if names and name not in names]
    if not added and all(arm.paused or arm.name in removed for arm in state.arms.values()):
        raise Conflict("arms: all that would be left are paused.")
    if "policy" in changes:
        _warn_if_for_study(config)
    for name in added:
        journal.write(events.ArmAdded(now, name))
    for name in removed:
        _remove(journal, name)
    if changes:
        journal.write(events.Configured(now, changes))


def differences(state: State, given: Mapping[str, Any], names: list[str] | None) -> list[str]:
    stored = vars(state.settings)
    found = [f"{k}={stored[k]!r}, not {v!r}" for k, v in given.items() if v != stored[k]]
    if names is not None and set(names) != set(state.names):
        found.insert(0, f"arms {state.names}, not {names}")
    return found


def add_arm(journal: Journal, name: Any, features: Any) -> None:
    state, name = journal.state, checked("arm", Text, name)
    if name in state.arms:
        raise Conflict(f"arm: there is already an arm {name!r}.")
    if len(state.arms) >= MAX_LIVE_ARMS:
        raise InputError(f"arm: a bandit may have at most {MAX_LIVE_ARMS:,}.")
    if isinstance(features, Mapping) and list(features) == [name] and _is_nested(features[name]):
        features = features[name]  # the form that `choose` and the setting take
    features = None if features is None else checked("arm_features", FeaturesOfArm, features)
    config = state.config.with_arm(name, features)
    implied = _effective(config, {})
    _check(state, config.changed(implied), [*state.names, name])
    journal.write(events.ArmAdded(journal.now, name, features))
    if implied:
        journal.write(events.Configured(journal.now, implied))


def remove_arm(journal: Journal, name: Any) -> None:
    state = journal.state
    if _spare(state, name) == state.settings.baseline:
        raise Conflict(f"arm: {name!r} is the baseline. Configure another first.")
    _check(state, state.config.without_arm(name), [other for other in state.names if other != name])
    _remove(journal, str(name))


def pause_arm(journal: Journal, name: Any, seconds: Any) -> None:
    """A pause for a time never shortens one that is under way."""
    until = None if seconds is None else journal.now + checked("seconds", Seconds, seconds)
    arm = journal.state.arms[name := _spare(journal.state, name)]
    if not (until and arm.paused and until <= (arm.resumes or math.inf)):
        resume_arm(journal, name)
        journal.write(events.ArmPaused(journal.now, name, until))


def resume_arm(journal: Journal, name: Any) -> None:
    check_arm("arm", name := checked("arm", Text, name), journal.state.arms)
    if journal.state.arms[name].paused:
        journal.write(events.ArmResumed(journal.now, name))


def _remove(journal: Journal, name: str) -> None:
    """Each event turns an arm on or off, so that the log can be read back from the present."""
    resume_arm(journal, name)
    journal.write(events.ArmRemoved(journal.now, name))


def _effective(config: Configuration, given: Mapping[str, Any]) -> dict[str, Any]:
    stored = vars(config.settings)
    return {k: v for k, v in config.implied_by(given).items() if v != stored[k]}


def _check(state: State, config: Configuration, names: list[str]) -> None:
    config.check(names)
    _check_features_of_all(state, config, names)
    learner = state.learning.pool.learner
    horizon = learner.horizon if config.settings.policy == state.settings.policy else 0
    size = size_of(new_learner(config, problem_of(config, len(names), horizon)))
    check_room_for_segments(state, 0, len(names), size)


def _check_features_of_all(state: State, config: Configuration, names: list[str]) -> None:
    """Requests that have had no need to give arm features must not begin to fail."""
    was, standing = state.settings, config.settings.arm_features
    if was.arm_feature_kinds:
        needed_none = (was.arm_features or {}).keys() >= state.arms.keys()
    else:
        needed_none = state.counts.decisions > 0
    if needed_none and standing and (lacking := [name for name in names if name not in standing]):
        raise InputError(f"arm_features: {lacking[0]!r} has none, and every arm needs them.")


def _spare(state: State, name: Any) -> str:
    check_arm("arm", name := checked("arm", Text, name), state.arms)
    if not state.arms[name].paused and sum(state.active) == 1:
        raise Conflict(f"arm: {name!r} is the only one left to choose.")
    return name


def _is_nested(value: Any) -> bool:
    return hasattr(value, "__len__") and not isinstance(value, str)


def _warn_if_for_study(config: Configuration) -> None:
    if practical := config.policy.practical_form():
        warnings.warn(
            f"{config.policy} is for study: with its paper's constants it barely learns at "
            f"ordinary horizons. Use {practical}.",
            stacklevel=4,
        )
