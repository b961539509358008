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
    that it has stopped answering. `broken_in` has the segments in which it breaks each.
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
    broken_in: dict[str, list[str]] = field(default_factory=dict)


@dataclass(frozen=True)
class Change:
    """At about `time`, in seconds since 1970, something moved from `before` to `after`.

    If `kind` is "mean", it was the arm's mean reward, or its mean of a `metric` with a guardrail.
    If "lead", it was its share of traffic. If "guardrail", `before` is the limit that it broke.
    In `Stats.changes`, `recovered` says that it has since gone back. In an alert, it says that this
    is the way back. Without a `segment`, it is of all the traffic together.
    """

    kind: str
    time: float
    arm: str
    before: float
    after: float
    recovered: bool = False
    segment: str | None = None
    metric: str | None = None


@dataclass(frozen=True)
class Interval:
    """A value with its 95% interval, which stays valid however often one looks.

    The ends are infinite until there is enough evidence, and the value is None without any.
    """

    value: float | None
    low: float
    high: float


@dataclass(frozen=True)
class ArmResult:
    """`difference` is the arm's mean reward less the baseline's, over the periods when both ran.

    All the arms' intervals hold at once, at 95%, however often one looks. `mean` is the baseline's
    mean plus the difference. Both are None if the two never ran together. `metrics` has each
    metric's difference.
    """

    difference: float | None
    low: float
    high: float
    mean: float | None
    chance_best: float
    trials: int
    metrics: dict[str, Interval] = field(default_factory=dict)


@dataclass(frozen=True)
class Results:
    """`winner` is the arm to ship, or None. `leader` is the best so far, and `text` explains.

    `gain` is all that was earned, or saved, beyond an even split. `status` is "winner"; "waiting",
    with the `days_needed` if they can be guessed; "changed", "recurs", "segments" or "contexts",
    if no one arm is always best; "apart", if arms never ran together; or "mismatch", if the
    `mismatched` arms have had more traffic than their probabilities allow.
    """

    winner: str | None
    leader: str | None
    text: str
    arms: dict[str, ArmResult]
    gain: Interval
    baseline: str
    status: str
    days_needed: float | None
    mismatched: list[str]


@dataclass(frozen=True)
class Stats:
    """decisions = rewards + pending + expired.

    `refused` counts rewards that came too late, and `cancelled` decisions that were withdrawn.
    `guardrails_met` is False when every arm breaks one, so that the least bad serves, and None
    without guardrails. `lift` is the gain over the holdout for each trial, or None without one.
    `default_reward` is what silence counts as now, or None. `heavy_keys` has the visits of keys
    that have far more than the rest, by digest. `waiting` counts the rewards whose decision has
    not come, and `unmatched` those for which none ever did.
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
    lift: Interval | None = None
    default_reward: float | dict[str, float] | None = None
    heavy_keys: dict[str, int] = field(default_factory=dict)
    waiting: int = 0
    unmatched: int = 0


@dataclass(frozen=True)
class Timeline:
    """The past in periods from `starts` to `times`: each arm's decisions, and estimate after."""

    times: list[float]
    decisions: dict[str, list[float]]
    estimates: dict[str, list[float | None]]
    starts: list[float] = field(default_factory=list)
