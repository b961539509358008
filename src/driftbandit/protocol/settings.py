"""What all the processes that share a bandit must agree on. Each setting is declared here only."""

import copy
from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self, TypedDict

from pydantic import AfterValidator, Field, ValidationError, create_model

from driftbandit.errors import InputError, refuse_unknown
from driftbandit.limits import MAX_HORIZON, MAX_MAGNITUDE
from driftbandit.protocol.values import (
    MAX_LIVE_ARMS,
    MAX_METRICS,
    MAX_NAMED_FEATURES,
    MAX_PENDING,
    STRICT,
    FeaturesByArm,
    Flag,
    Metrics,
    Names,
    Number,
    Reward,
    Seconds,
    Share,
    Text,
    described,
    either,
    explained,
    mapping_of,
    number_between,
    pair_of,
    whole_number_between,
)

Kinds = dict[str, str | list[str]]  # of features: "number", "text", or the only values allowed
Limits = Mapping[str, tuple[float | None, float | None]]


def _rising(ends: tuple[float, float]) -> tuple[float, float]:
    if not ends[1] - ends[0] > 1 / MAX_MAGNITUDE:
        raise ValueError(f"must be a low and a higher value, not {ends}")
    return ends


def _ordered(ends: tuple[Any, Any]) -> tuple[Any, Any]:
    if ends == (None, None) or (None not in ends and ends[0] > ends[1]):
        raise ValueError(f"needs a least or a greatest value, in that order, not {ends}")
    return ends


def _limits(kind: Any, wanted: str, most: int, of: str) -> Any:
    ends = pair_of(kind | None, f"(least, greatest), each {wanted} or None")
    return mapping_of(Annotated[ends, AfterValidator(_ordered)], most, of)


AUTO = "auto"  # silence counts as 0 if most decisions go unanswered, and no zero is reported
_Default = either(lambda value: isinstance(value, str) and value == AUTO, Literal["auto"], Reward)
_Default = _Default | None
_Goal = Annotated[Literal["earn", "decide"], described("'earn' or 'decide'")]
_Range: Any = Annotated[pair_of(Number, "a low and a higher value"), AfterValidator(_rising)]
_Kind = Annotated[Literal["number", "text"], described("'number', 'text' or a list of values")]
_Kinds = mapping_of(
    either(lambda kind: isinstance(kind, str), _Kind, Names), MAX_NAMED_FEATURES, "named features"
)


class _Rule:
    """How a setting is checked, its default, and its meaning."""

    def __init__(self, kind: Any, default: Any, meaning: str) -> None:
        self.kind = kind | None if default is None else kind
        self.field = Field(default, description=meaning)


class SettingKeywords(TypedDict, total=False):
    """The settings, as keywords of `Bandit`. docs/live.md explains each."""

    horizon: Annotated[
        int | None,
        _Rule(whole_number_between(2, MAX_HORIZON), None, "For policies that are tuned to one."),
    ]
    reward_range: Annotated[
        tuple[float, float] | None, _Rule(_Range, None, "The least and greatest reward.")
    ]
    minimize: Annotated[bool, _Rule(Flag, False, "Rewards are costs.")]
    floor: Annotated[float | None, _Rule(Share, None, "Each available arm's least share.")]
    expire_after: Annotated[
        float, _Rule(Seconds, 30 * 86_400.0, "Seconds for which a decision takes its reward.")
    ]
    default_reward: Annotated[
        float | Mapping[str, float] | Literal["auto"] | None,
        _Rule(_Default, AUTO, "What a decision without a reward counts as."),
    ]
    max_pending: Annotated[
        int | None,
        _Rule(whole_number_between(1, MAX_PENDING), None, "Beyond this, the oldest expires."),
    ]
    sticky_for: Annotated[
        float | None, _Rule(Seconds, None, "Seconds for which a key keeps its arm.")
    ]
    sticky_renew: Annotated[bool, _Rule(Flag, False, "Each visit starts sticky_for again.")]
    round_seconds: Annotated[
        float | None, _Rule(Seconds, None, "Forget by the clock: one round in so many seconds.")
    ]
    features: Annotated[
        Mapping[str, Any] | None,
        _Rule(_Kinds, None, "The context's features. Taken from the first context if not given."),
    ]
    arm_features: Annotated[
        Mapping[str, Any] | None, _Rule(FeaturesByArm, None, "Named features for each arm.")
    ]
    arm_feature_kinds: Annotated[
        Mapping[str, Any] | None,
        _Rule(_Kinds, None, "As features, for the arms'. Taken from the first arm if not given."),
    ]
    objective: Annotated[
        Mapping[str, float] | None, _Rule(Metrics, None, "The weight of each metric.")
    ]
    metrics: Annotated[
        list[str] | None,
        _Rule(Names, None, "The metrics of every reward. Taken from the first if not given."),
    ]
    guardrails: Annotated[
        Limits | None,
        _Rule(
            _limits(Number, "a number", MAX_METRICS, "metrics"),
            None,
            "The least and greatest mean of a metric.",
        ),
    ]
    shares: Annotated[
        Limits | None,
        _Rule(
            _limits(Share, "a share from 0 to 1", MAX_LIVE_ARMS, "arms"),
            None,
            "An arm's least and greatest share of traffic.",
        ),
    ]
    holdout: Annotated[
        float, _Rule(number_between(0, 0.99), 0.0, "The share of traffic kept on the baseline.")
    ]
    baseline: Annotated[
        str | None, _Rule(Text, None, "The arm that others are compared with, and the holdout's.")
    ]
    goal: Annotated[
        Literal["earn", "decide"],
        _Rule(_Goal, "earn", "To earn the most, or to find the arm to ship soonest."),
    ]


class ConfigureKeywords(SettingKeywords, total=False):
    policy: Annotated[Any, _Rule(str, "tracker", "A policy's name, with any parameters.")]


_RULES: dict[str, _Rule] = {
    name: hint.__metadata__[0] for name, hint in ConfigureKeywords.__annotations__.items()
}
_FIELDS: dict[str, Any] = {"policy": None} | {n: (r.kind, r.field) for n, r in _RULES.items()}
_Model: Any = create_model("_Model", __config__=STRICT | {"frozen": True}, **_FIELDS)


class Settings(_Model):
    """A bandit's settings. In a change, only those that are given count."""

    def changed(self, changes: Mapping[str, Any]) -> Self:
        return self.model_copy(update=checked_settings(changes))

    def to_dict(self) -> dict[str, Any]:
        return copy.deepcopy(dict(self))


def checked_settings(given: Mapping[str, Any]) -> dict[str, Any]:
    """Each setting in its stored form, checked by itself."""
    refuse_unknown("A bandit", "setting", given, _RULES)
    try:
        settings = Settings.model_validate(dict(given))
    except ValidationError as error:
        raise InputError(explained(error.errors()[0])) from None
    return {name: getattr(settings, name) for name in given}
