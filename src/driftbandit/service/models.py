"""The bodies of requests and answers, made from the protocol's models where it has them."""

from dataclasses import fields
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, WithJsonSchema, create_model

from driftbandit.protocol import results
from driftbandit.protocol.requests import Arguments, DecisionRequest
from driftbandit.protocol.routing import MAX_PAUSE
from driftbandit.protocol.settings import Settings
from driftbandit.protocol.values import (
    Features,
    FeaturesByArm,
    FeaturesOfArm,
    Flag,
    Key,
    Names,
    Number,
    Seconds,
    Text,
    Time,
    list_of,
    number_between,
)
from driftbandit.protocol.wire import MAX_ITEMS


def body_config(example: dict[str, Any]) -> ConfigDict:
    """FastAPI needs a body's model built at once, whereas the protocol's are built when used."""
    return ConfigDict(json_schema_extra={"examples": [example]}, defer_build=False)


class SettingsChange(Settings):
    """Only the settings that are sent count."""

    model_config = body_config({"floor": 0.05})


class Description(Settings):
    """What is left out is taken from the stored bandit."""

    model_config = body_config({"arms": ["red", "blue"]})

    arms: Names | None = None
    on_conflict: Literal["raise", "stored", "update"] = Field(
        "raise", description="If the stored bandit differs: answer 409, keep it, or change it."
    )


class NewBandit(Description):
    arms: Names


class NewArm(Arguments):
    model_config = body_config({"arm": "green"})

    arm: Text
    arm_features: FeaturesOfArm | None = None


class ArmChange(Arguments):
    model_config = body_config({"paused": False})

    paused: Flag
    seconds: Seconds | None = Field(None, description="Resume it after so long.")


_Brief: Any = number_between(1e-6, MAX_PAUSE, " of seconds")
_WAIT: Any = Field(False, description="Keep it if its decision has not come yet.")


class Pause(Arguments):
    arm: Text
    seconds: _Brief


class Cancellation(Arguments):
    id: Text
    wait: Flag = _WAIT


class Link(Arguments):
    key: Key = Field(description="Its arm is the one that is kept.")
    other: Key


class Audience(Arguments):
    context: Features | None = None
    segment: Text | None = None
    arm_features: FeaturesByArm | None = None


class BatchedReward(Arguments):
    """The bandit checks the reward, so that with `partial` a wrong one fails alone."""

    id: Text
    reward: Annotated[Any, WithJsonSchema({"type": ["number", "boolean", "object"]})]
    time: Time | None = None


_Requests: Any = list_of(DecisionRequest, MAX_ITEMS)
_Rewards: Any = list_of(BatchedReward, MAX_ITEMS)
_Calls: Any = list_of(dict[str, Any], MAX_ITEMS)


class DecisionBatch(Arguments):
    requests: _Requests


class RewardBatch(Arguments):
    rewards: _Rewards
    partial: Flag = Field(False, description="Give a result for each, instead of all or none.")
    wait: Flag = _WAIT


class Calls(Arguments):
    calls: _Calls = Field(description="Each is a `method` and the body of that method's route.")
    skew: Number = Field(0.0, description="Seconds by which the caller's clock is behind.")


class Problem(BaseModel):
    detail: str = Field(description="What is wrong, and in which field.")
    error: str | None = Field(None, description="The exception that `Bandit` raises for it.")


_DECISION: dict[str, Any] = {n: (kind, ...) for n, kind in results.Decision.__annotations__.items()}
Decision: Any = create_model("Decision", **_DECISION)


class Decisions(BaseModel):
    decisions: list[Decision]


class Counted(BaseModel):
    counted: int = Field(description="How many were new, and not repeats.")


class CountedBatch(Counted):
    results: list[Counted | Problem] | None = Field(None, description="With `partial`.")


class Probabilities(BaseModel):
    probabilities: dict[str, float]


class Allocation(Probabilities):
    fallbacks: dict[str, float] = Field(description="The probabilities without the likeliest arm.")
    paused: dict[str, float | None] = Field(description="The paused arms, and when each resumes.")
    contextual: bool
    settings: dict[str, Any]
    time: float = Field(description="The bandit's, in seconds since 1970.")


class Answers(BaseModel):
    results: list[dict[str, Any]] = Field(description="Each call's answer, or its problem.")
    time: float = Field(description="The bandit's, in seconds since 1970.")


class Pruned(BaseModel):
    events: int


class Bandits(BaseModel):
    bandits: list[str]


class Segments(BaseModel):
    segments: list[str]


def _model_of(result: Any, **kinds: Any) -> Any:
    """A model of a dataclass, with these fields changed or added."""
    every = {field.name: field.type for field in fields(result)} | kinds
    declared: dict[str, Any] = {name: (kind, ...) for name, kind in every.items()}
    return create_model(result.__name__, **declared)


_ENDS = dict.fromkeys(("low", "high"), float | None)  # JSON has no infinity, so null stands for it
Interval: Any = _model_of(results.Interval, **_ENDS)
ArmResult: Any = _model_of(results.ArmResult, metrics=dict[str, Interval], **_ENDS)
Results: Any = _model_of(results.Results, arms=dict[str, ArmResult], gain=Interval)
Stats: Any = _model_of(results.Stats, lift=Interval | None, settings=dict[str, Any])
