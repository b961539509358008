"""The events that change a bandit. The codec gives their stored form.

An outcome restates its decision, so that a process can follow without looking anything up.
"""

from typing import Any, NamedTuple

from driftbandit.protocol.values import Context, Value

new: Any = tuple.__new__  # makes a named tuple from all its fields, in half the time


class Holdout(NamedTuple):
    """A decision or a key's term was held out with probability `share`, or was not."""

    held_out: bool
    share: float


class Details(NamedTuple):
    """What a plain decision does without. The first `SHARED` are alike in many decisions."""

    segment: str | None = None
    position: int | None = None  # in a ranking, from 1
    fallback: bool | None = None  # it counts only if it is rewarded, and is no fair trial
    forced: bool | None = None  # it counts for nothing
    holdout: Holdout | None = None
    key: str | None = None  # a digest, since keys often identify people
    linked: str | None = None  # the digest that its term began under, if that was another
    term: int | None = None  # the number of its term's first decision, if it is a later visit
    visit: int | None = None  # its place in the term, from 1
    earlier: tuple[int, float] | None = None  # a returning key's terms on this arm, and their total
    unit: tuple[float, int, Value | None] | None = None  # the lift's trial, if the key changed arm
    made_at: float | None = None  # if a client drew it earlier
    context: Context | None = None
    arm_features: dict[str, Context] | None = None
    available: list[str] | None = None


PLAIN, SHARED = Details(), 5


class Created(NamedTuple):
    time: float
    arms: list[str]
    settings: dict[str, Any]
    seed: int


class Decided(NamedTuple):
    time: float
    id: str
    number: int  # decisions' numbers rise. In a store, it is the event's place in the sequence
    arm: str
    probability: float
    details: Details = PLAIN


class Rewarded(NamedTuple):
    """A decision's first reward. It takes the value of a `trial` from `before` to `after`.

    The trial is the decision itself, or the first of its key's term, or None if there is none.
    """

    time: float
    decision: Decided
    amount: float  # the objective's value, if there are metrics
    value: Value
    trial: Decided | None
    before: Value | None
    after: Value


class Adjusted(Rewarded):
    """An amount that is added to a decision's reward."""

    __slots__ = ()


class Cancelled(NamedTuple):
    """A decision was withdrawn, and with it any `trial`."""

    time: float
    decision: Decided
    trial: Decided | None


class Expired(NamedTuple):
    """Decisions up to the number `through` have waited long enough."""

    time: float
    through: int
    oldest: float  # no later one was made before this
    counts: list[Any]  # of those that had no reward: [arm, segment, count]
    default: Value | None = None


class Settled(NamedTuple):
    """Where silence counts, a contextual policy is taught trials up to the number `through`."""

    time: float
    through: int
    trials: list[tuple[Decided, Value]]


class Refused(NamedTuple):
    """A reward came too late."""

    time: float
    id: str
    reward: Value


class Unmatched(NamedTuple):
    """So many rewards wait, `since` then, for their decision; or if negative have found it.

    Without `since`, they do not wait.
    """

    time: float
    rewards: int
    since: float | None = None


class Imported(NamedTuple):
    """A row of a warm start."""

    time: float
    arm: str
    value: Value
    probability: float
    details: Details = PLAIN


class Counts(NamedTuple):
    trials: int
    total: float
    squares: float | None


class Counted(NamedTuple):
    time: float
    rows: list[Any]  # [time, arm, segment, its Counts, and any that they replace]


class Configured(NamedTuple):
    time: float
    changes: dict[str, Any]


class ArmAdded(NamedTuple):
    time: float
    arm: str
    features: Context | None = None


class ArmRemoved(NamedTuple):
    time: float
    arm: str


class ArmPaused(NamedTuple):
    time: float
    arm: str
    until: float | None = None


class ArmResumed(NamedTuple):
    time: float
    arm: str


class Ticked(NamedTuple):
    """Time has passed, keys were linked, or the evidence is due a `review`."""

    time: float
    review: bool | None = None


class ClockReset(NamedTuple):
    """The one event whose time may be earlier than that of the event before."""

    time: float


class UpgradeRequired(NamedTuple):
    """The events that follow need a release that reads this format."""

    time: float
    format: int


Event = (
    (Created | Decided | Rewarded | Cancelled | Expired | Settled | Refused | Unmatched)
    | (Imported | Counted | Configured | ArmAdded | ArmRemoved | ArmPaused | ArmResumed)
    | (Ticked | ClockReset | UpgradeRequired)
)
