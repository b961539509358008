"""A bandit's settings with its policy: what follows from them, and whether they fit together."""

import math
import re
from collections.abc import Collection, Mapping
from typing import Any

from driftbandit.errors import InputError, suggestion
from driftbandit.limits import MAX_FEATURES, MAX_MAGNITUDE
from driftbandit.live.features import check_features, inferred, row_width
from driftbandit.policies.policy import Policy, Trait
from driftbandit.policies.registry import as_policy
from driftbandit.protocol.settings import AUTO, Settings, checked_settings
from driftbandit.protocol.values import (
    MAX_METRICS,
    Context,
    Value,
    as_metrics,
    as_number,
    converted,
    shown,
)

OwnPolicies = dict[str, Policy]  # by their text, which is all that a store keeps of them
ANY_POLICY: OwnPolicies = {}  # for a reader of a store, to whom an own policy's code is unknown
_ROUNDING = 1e-9


def given_settings(given: Mapping[str, Any], own: OwnPolicies) -> dict[str, Any]:
    """A caller's settings in their stored form. A policy of the caller's own is added to `own`."""
    if "policy" in given:
        try:
            text = given["policy"]
            policy = own[text] if isinstance(text, str) and text in own else as_policy(text)
        except InputError as error:
            raise InputError(f"policy: {error}") from None
        if policy.is_own:
            own[policy.spec()] = policy
        given = {**given, "policy": policy.spec()}
    return checked_settings(given)


class Configuration:
    def __init__(self, settings: Settings, own: OwnPolicies) -> None:
        self.settings, self.own = settings, own
        if own is ANY_POLICY and re.search(r"\bown:", settings.policy):
            policy = as_policy("linear-tracker" if settings.features else "tracker")
        else:
            policy = own.get(settings.policy) or as_policy(settings.policy)
        self.policy = policy
        self.contextual = policy.has(Trait.CONTEXT)
        free = (0.0, 1.0) if policy.has(Trait.BOUNDED) else (-MAX_MAGNITUDE, MAX_MAGNITUDE)
        self.bounds: tuple[float, float] = settings.reward_range or free
        self.by_arm, self.is_guarded = bool(settings.arm_feature_kinds), bool(settings.guardrails)
        self.has_objective = settings.objective is not None
        self.sign = -1.0 if settings.minimize else 1.0
        low, high = settings.reward_range or (0.0, 1.0)
        # The learner maximises (reward - origin) / unit.
        self.scaling = (high, low - high) if settings.minimize else (low, high - low)
        named = [*(settings.objective or ()), *(settings.guardrails or ())]
        self.metrics: list[str] = settings.metrics or list(dict.fromkeys(named))
        self.zero: Value = dict.fromkeys(self.metrics, 0.0) if settings.objective else 0.0
        self.may_be_silent = settings.default_reward == AUTO and not settings.minimize
        given = None if settings.default_reward == AUTO else settings.default_reward
        self.default: Value | None = self.zero if given == 0 else given
        # A key's last visit may earn the reward of the trial that its first began.
        self.window: float = settings.expire_after + (settings.sticky_for or 0.0)

    def changed(self, changes: Mapping[str, Any]) -> "Configuration":
        return Configuration(self.settings.changed(changes), self.own)

    def with_arm(self, name: str, features: Context | None) -> "Configuration":
        """The configuration once this arm has been added."""
        standing = self.settings.arm_features or {}
        return self._with(arm_features=standing | {name: features}) if features else self

    def without_arm(self, name: str) -> "Configuration":
        by_arm = {"shares": self.settings.shares, "arm_features": self.settings.arm_features}
        return self._with(
            **{
                setting: {arm: value for arm, value in values.items() if arm != name} or None
                for setting, values in by_arm.items()
                if values
            }
        )

    def implied_by(self, changes: Mapping[str, Any]) -> dict[str, Any]:
        """These changes, with the settings that are taken from them."""
        settings, implied = self.settings.changed(changes), dict(changes)
        if settings.arm_features and settings.arm_feature_kinds is None:
            implied["arm_feature_kinds"] = inferred(next(iter(settings.arm_features.values())))
        if settings.metrics is None and isinstance(settings.default_reward, dict):
            implied["metrics"] = list(settings.default_reward)
        if settings.objective is None and settings.metrics and "metrics" not in changes:
            implied["metrics"] = None
        return implied

    def floor_among(self, n_arms: int) -> float:
        if self.settings.floor is None:
            return min(0.01, 0.1 / n_arms) if self.policy.has(Trait.DETERMINISTIC) else 0.0
        return self.settings.floor

    def weigh(self, value: Any) -> float:
        """A reward as one number."""
        if isinstance(value, dict):
            total = 0.0
            for name, weight in (self.settings.objective or {}).items():
                total += weight * value.get(name, 0.0)
            return total
        return value

    def has_gain(self, metrics: dict[str, float]) -> bool:
        """Whether any metric adds to the objective, though others may outweigh it."""
        weights = (self.settings.objective or {}).items()
        return any(weight > 0 and metrics.get(name, 0.0) > 0 for name, weight in weights)

    def listed(self, value: Value) -> list[float]:
        """Each metric in order, or NaN if it came before the bandit had that metric."""
        given = value if isinstance(value, dict) else {}
        return [given.get(name, math.nan) for name in self.metrics]

    def reward(self, given: Any, field: str = "reward") -> Value:
        """A caller's reward, checked."""
        value = number = self.amount(given, field)
        if isinstance(value, dict):
            self._check_complete(value, field)
            number = self.weigh(value)
        if not self.bounds[0] <= number <= self.bounds[1]:
            self.check_range(number, field)
        return value

    def _check_complete(self, value: dict[str, float], field: str) -> None:
        if missing := [metric for metric in self.metrics if metric not in value]:
            unknown = [name for name in value if name not in self.metrics]
            hint = f" The bandit's settings have no metric {unknown[0]!r}." if unknown else ""
            raise InputError(f"{field}.{missing[0]} is missing.{hint}")

    def amount(self, given: Any, field: str) -> Any:
        """A number or some of the metrics, whichever this bandit takes."""
        if not self.has_objective:
            try:
                return as_number(given)
            except ValueError as error:
                hint = " To give metrics, set objective." * hasattr(given, "keys")
                raise InputError(f"{field} {error}.{hint}") from None
        if not hasattr(given, "keys"):
            names = ", ".join(self.metrics)
            raise InputError(f"{field} must be a mapping of {names}, not {shown(given)}.")
        value = converted(field, as_metrics, given)
        for name in value if self.settings.metrics else ():
            if name not in self.metrics:
                self._check_metric(field, name)
        return value

    def check_range(self, reward: float, field: str) -> None:
        low, high = self.bounds
        if not low <= reward <= high:
            what = f"The objective of {field}" if self.settings.objective else field
            assumed = self.settings.reward_range is None and self.policy.has(Trait.BOUNDED)
            hint = " For another scale, set reward_range." * assumed
            raise InputError(
                f"{what} must be a number from {low:g} to {high:g}, not {reward:g}.{hint}"
            )

    def check(self, arms: Collection[str]) -> None:
        """Refuse settings that cannot hold together, on these arms."""
        self._check_policy()
        self._check_metrics()
        self._check_shares(arms)
        self._check_arm_features(arms)
        if self.settings.sticky_renew and self.settings.sticky_for is None:
            raise InputError("sticky_renew needs sticky_for, the seconds for which a key lasts.")

    def _with(self, **checked_values: Any) -> "Configuration":
        return Configuration(self.settings.model_copy(update=checked_values), self.own)

    def _check_policy(self) -> None:
        policy, settings = self.policy, self.settings
        if not policy.has(Trait.LIVE):
            raise InputError(
                f"policy: {policy.name} cannot run live: it needs each reward at once."
            )
        if settings.horizon is not None and not policy.has(Trait.HORIZON):
            raise InputError(f"horizon: {policy} has no use for one.")
        if settings.round_seconds is not None and not policy.has(Trait.CLOCK):
            raise InputError(
                f"round_seconds: {policy.name} cannot forget by the clock; tracker can."
            )
        if settings.goal == "decide" and self.contextual:
            raise InputError(f"goal: {policy.name} chooses by context, so it finds no one winner.")
        if self.contextual and row_width(settings) > MAX_FEATURES:
            raise InputError(f"features: they need more than {MAX_FEATURES:,} columns.")

    def _check_metrics(self) -> None:
        settings = self.settings
        if settings.objective is None:
            for name in ("guardrails", "metrics"):
                if getattr(settings, name):
                    raise InputError(f"{name} needs an objective, such as {{'cost': -1}}.")
        elif not any(settings.objective.values()):
            raise InputError("objective needs a weight that is not 0.")
        if len(self.metrics) > MAX_METRICS:
            raise InputError(f"metrics: a bandit may have at most {MAX_METRICS}.")
        for field in ("objective", "guardrails"):
            for name in getattr(settings, field) or ():
                self._check_metric(field, name)
        if self.default is not None:
            self.reward(self.default, "default_reward")

    def _check_metric(self, field: str, name: str) -> None:
        if name not in self.metrics:
            raise InputError(
                f"{field}: there is no metric {name!r}. {suggestion(name, self.metrics)} "
                "To add one, list all in the setting metrics."
            )

    def _check_shares(self, arms: Collection[str]) -> None:
        settings, floor = self.settings, self.settings.floor or 0.0
        shares, baseline = settings.shares or {}, settings.baseline
        for name in shares:
            check_arm("shares", name, arms)
        if baseline is not None:
            check_arm("baseline", baseline, arms)
        if floor * len(arms) > 1:
            raise InputError(f"floor: {len(arms)} arms cannot each have a share of {floor:g}.")
        needed = allowed = 0.0
        for name in arms:
            least, most = shares.get(name, (None, None))
            held = settings.holdout * (1 / len(arms) if baseline is None else name == baseline)
            least, most = max(least or 0.0, floor, held), 1.0 if most is None else most
            if least > most + _ROUNDING:
                cause = "holdout" if least == held else "floor"
                raise InputError(
                    f"shares: {name!r} may have at most {most:g}, but {cause} gives it {least:g}."
                )
            needed, allowed = needed + least, allowed + most
        if needed > 1 + _ROUNDING:
            raise InputError(
                f"shares: the least shares, with any floor and holdout, add up to {needed:g}, "
                "which is more than 1."
            )
        if allowed < 1 - _ROUNDING:
            raise InputError(f"shares: the greatest add up to {allowed:g}, which is less than 1.")

    def _check_arm_features(self, arms: Collection[str]) -> None:
        settings = self.settings
        if settings.arm_feature_kinds and not self.contextual:
            raise InputError(
                f"arm_features: {self.policy.name} does not read them. Try linear-tracker."
            )
        for name, features in (settings.arm_features or {}).items():
            check_arm("arm_features", name, arms)
            check_features(f"arm_features.{name}", features, settings.arm_feature_kinds)


def check_arm(field: str, name: str, arms: Collection[str]) -> None:
    if name not in arms:
        raise InputError(f"{field}: there is no arm {name!r}. {suggestion(name, list(arms)[:20])}")
