"""What a bandit's calls give back."""

from dataclasses import dataclass, field
from typing import NamedTuple

LOCAL_PREFIX = "local-"
RETRY_PREFIX = "driftbandit-retry-"  # of an idempotency key that a client adds to guard retries


class Decision(NamedTuple):
    """Keep `id` to send the reward. `probability` is the chance that `arm` had."""

    id: str
    arm: str
    probability: float

    @property
    def local(self) -> bool:
        """Whether a client drew it itself, because the service did not answer in time."""
        return self.id.startswith(LOCAL_PREFIX)


class Ranking(tuple[Decision, ...]):
    """Different arms in order. Each probability is given the positions before it."""

    __slots__ = ()

    @property
    def arms(self) -> list[str]:
        return [decision.arm for decision in self]


@dataclass(frozen=True)
class ArmStats:
    """`estimate` is the mean reward now, from `low` to `high` at 95%, or None without evidence.

    `share` is of the latest decisions. `probability` is for the next, unless contexts decide it.
    `total` is the sum of its rewards, and `metrics` holds each metric's recent mean.
    `broken_guardrails` names the metrics whose limits the arm probably breaks, and `overdue` says
    that it has stopped answering. A decision that is withdrawn moves from `decisions` to
    `cancelled`, so their sum never falls.
    """

    estimate: float | None
    low: float | None
    high: float | None
    share: float
    probability: float | None
    decisions: int
    rewards: int
    pending: int
    paused: bool
    total: float = 0.0
    metrics: dict[str, float] = field(default_factory=dict)
    broken_guardrails: list[str] = field(default_factory=list)
    overdue: bool = False
    cancelled: int = 0


@dataclass(frozen=True)
class Change:
    """At about `time`, in seconds since 1970, something moved from `before` to `after`.

    It was the arm's mean reward if `kind` is "mean", or its share of traffic if it took the "lead".
    In `Stats.changes`, `recovered` says that the mean has since gone back. In an alert, it says
    that this is the way back.
    """

    kind: str
    time: float
    arm: str
    before: float
    after: float
    recovered: bool = False


@dataclass(frozen=True)
class Lift:
    """The bandit's gain over the holdout, for each decision or, with keys, for each key's term.

    A saving counts as a gain when minimising. The 95% interval stays valid however often one
    looks. Its ends are infinite until both groups have enough rewards.
    """

    value: float
    low: float
    high: float


@dataclass(frozen=True)
class Stats:
    """decisions = rewards + pending + expired.

    `refused` counts rewards that came too late, and `cancelled` decisions that were withdrawn.
    `guardrails_met` is False when every arm breaks one, so that the least bad serves, and None
    without guardrails. `lift` is None without a holdout.
    """

    decisions: int
    rewards: int
    pending: int
    expired: int
    refused: int
    arms: dict[str, ArmStats]
    changes: list[Change]
    cancelled: int = 0
    guardrails_met: bool | None = None
    lift: Lift | None = None


@dataclass(frozen=True)
class Timeline:
    """The past in spans that end at `times`: each arm's decisions in them, and estimate after."""

    times: list[float]
    decisions: dict[str, list[float]]
    estimates: dict[str, list[float | None]]
