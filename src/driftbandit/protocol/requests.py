"""The arguments of a bandit's calls. These check their form; the bandit checks what they name."""

from collections.abc import Mapping
from typing import Annotated, Any, Self

from pydantic import BaseModel, Field, ValidationError

from driftbandit.errors import InputError
from driftbandit.protocol.results import LOCAL_PREFIX
from driftbandit.protocol.values import (
    MAX_LIVE_ARMS,
    STRICT,
    Features,
    FeaturesByArm,
    Flag,
    Key,
    Names,
    Number,
    Probability,
    Reward,
    Text,
    Time,
    described,
    explained,
    list_of,
    number_between,
    shown,
    whole_number_between,
)

Excluded: Any = list_of(Text, MAX_LIVE_ARMS)
_Count: Any = whole_number_between(1, MAX_LIVE_ARMS)
_Age: Any = number_between(0, 1e9, " of seconds")
_Trials: Any = whole_number_between(0, 10**12)
_Squares: Any = number_between(0, 1e212)
_LocalId = Annotated[
    str,
    Field(pattern=rf"^{LOCAL_PREFIX}[\x21-\x7e]{{1,100}}$"),
    described(f"{LOCAL_PREFIX!r} and up to 100 letters or digits"),
]


class Arguments(BaseModel):
    model_config = STRICT

    @classmethod
    def of(cls, fields: Any) -> Self:
        """These arguments, checked, or an InputError."""
        if not isinstance(fields, Mapping):
            raise InputError(f"expected a mapping, not {shown(fields)}.")
        try:
            return cls.model_validate(dict(fields))
        except ValidationError as error:
            raise InputError(explained(error.errors()[0], known=cls.model_fields)) from None


class Situation(Arguments):
    """What a decision is made for."""

    context: Features | None = Field(None, description="Named numbers and texts.")
    available: Names | None = Field(None, description="The arms that may be chosen.")
    exclude: Excluded | None = Field(None, description="Arms that may not be chosen.")
    segment: Text | None = Field(None, description="A group that may have its own best arm.")
    arm_features: FeaturesByArm | None = Field(None, description="For this request, by arm.")
    key: Key | None = Field(None, description="Keeps its arm for `sticky_for` seconds.")


class DecisionRequest(Situation):
    idempotency_key: Text | None = Field(None, description="A retry gets the same decision.")
    force: Text | None = Field(None, description="Show this arm, and leave it out of all evidence.")


class RankingRequest(DecisionRequest):
    n: _Count = Field(description="How many different arms to give, in order.")
    fallback: Flag = Field(False, description="Later positions count only once rewarded.")


class LocalDecision(Situation):
    """A decision that a client drew itself."""

    id: _LocalId
    arm: Text
    probability: Probability
    age: _Age = Field(0.0, description="Seconds since it was made.")
    position: _Count | None = Field(None, description="In a ranking, from 1.")
    fallback: Flag = Field(False, description="It counts only once it is rewarded.")
    held_out: Flag | None = Field(None, description="Whether it was drawn for the holdout.")
    forced: Flag = Field(False, description="It is left out of all evidence.")


class PastRow(Arguments):
    """A row of a warm start."""

    arm: Text
    reward: Reward
    probability: Probability | None = None
    context: Features | None = None
    segment: Text | None = None
    arm_features: FeaturesByArm | None = None


class CountRow(Arguments):
    """The trials of one arm in one period, such as a day."""

    time: Time | None = None
    arm: Text
    trials: _Trials
    reward: Number = Field(description="The sum of their rewards.")
    squares: _Squares | None = Field(None, description="The sum of their rewards' squares.")
    segment: Text | None = None


class OutcomeRequest(Arguments):
    time: Time | None = Field(None, description="When it happened, if not just now.")
    wait: Flag = Field(False, description="Keep it if its decision has not come yet.")


class RewardRequest(OutcomeRequest):
    id: Text
    reward: Reward


class OrderRow(Arguments):
    key: Key
    reward: Reward
    time: Time | None = Field(None, description="When it happened, if not just now.")
    idempotency_key: Key | None = Field(None, description="Names this order among the key's.")


class KeyRewardRequest(OrderRow, OutcomeRequest):
    pass


class AdjustmentRequest(OutcomeRequest):
    id: Text
    amount: Reward
    idempotency_key: Text = Field(description="A retry counts once.")
