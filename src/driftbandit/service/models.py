"""The bodies of requests and answers, made from the protocol's models where it has them."""

from dataclasses import fields
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, WithJsonSchema, create_model

from driftbandit.protocol import results
from driftbandit.protocol.requests import Arguments, DecisionRequest
from driftbandit.protocol.settings import Settings
from driftbandit.protocol.values import FeaturesOfArm, Flag, Names, Text, list_of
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


class Cancellation(Arguments):
    id: Text


class BatchedReward(Arguments):
    """The bandit checks the reward, so that with `partial` a wrong one fails alone."""

    id: Text
    reward: Annotated[Any, WithJsonSchema({"type": ["number", "boolean", "object"]})]


_Requests: Any = list_of(DecisionRequest, MAX_ITEMS)
_Rewards: Any = list_of(BatchedReward, MAX_ITEMS)
_Calls: Any = list_of(dict[str, Any], MAX_ITEMS)


class DecisionBatch(Arguments):
    requests: _Requests


class RewardBatch(Arguments):
    rewards: _Rewards
    partial: Flag = Field(False, description="Give a result for each, instead of all or none.")


class Calls(Arguments):
    calls: _Calls = Field(description="Each is a `method` and the body of that method's route.")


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


class Results(BaseModel):
    results: list[dict[str, Any]] = Field(description="Each call's answer, or its problem.")


class Pruned(BaseModel):
    events: int


class Bandits(BaseModel):
    bandits: list[str]


class Segments(BaseModel):
    segments: list[str]


def _fields_of(result: Any, kind: Any = None) -> dict[str, Any]:
    return {field.name: (kind or field.type, ...) for field in fields(result)}


# JSON has no infinity, so an interval without an end has null.
Lift: Any = create_model("Lift", **_fields_of(results.Interval, float | None))
_ADDED: dict[str, Any] = {"lift": (Lift | None, ...), "settings": (dict[str, Any], ...)}
Stats: Any = create_model("Stats", **_fields_of(results.Stats) | _ADDED)
