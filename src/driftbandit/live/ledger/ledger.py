"""What every ledger does, and the kinds of record that it keeps beside the decisions."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Iterator
from typing import Any, NamedTuple

from driftbandit.live.state.state import State
from driftbandit.live.state.transitions import WAIT
from driftbandit.protocol.codec import dump_decided, load_decided
from driftbandit.protocol.events import Decided
from driftbandit.protocol.values import MAX_TEXT, Value

CANCELLED, EXPIRED = "cancelled", "expired"  # the second is for one that is no longer known
Outcome = Value | str | None  # a decision's first reward, one of those two, or None
OWN_ID = re.compile(r"([0-9]{1,18})-[0-9]{1,10}")

PERSON = "person"
RECEIPT = "receipt"  # of an order or adjustment, or an adjusted decision's total
RETRY = "retry"  # the answer to a request with an idempotency key
ALIAS = "alias"  # the number of a decision whose id does not tell it
WAITING = "waiting"  # outcomes whose decision has not come
COUNTS = "counts"


class Term(NamedTuple):
    """A key's time with one arm, which is one trial however many visits it has."""

    trial: Decided  # its first decision
    start: float
    renewed: float  # sticky_for runs from here
    visited: float
    latest: str  # the ids of its latest decision, and of the one before
    previous: str | None = None
    visits: int = 1
    rewards: int = 0
    total: Value = 0.0
    counted: Value | None = None  # its value, as the evidence has it
    paid: str | None = None  # the id of its latest decision with a reward
    times: tuple[float, ...] = ()  # of the visits just before its latest


class Order(NamedTuple):
    name: str  # the digest of its idempotency key
    time: float
    value: Value
    decision: str


class Person(NamedTuple):
    """A key's latest terms and orders, unless it has been linked to be the `same_as` another."""

    terms: tuple[Term, ...] = ()
    orders: tuple[Order, ...] = ()
    same_as: str | None = None
    linked: float = 0.0  # a link lasts for as long as it is used


def lifetimes(state: State) -> dict[str, float]:
    """Seconds after their last change. Receipts and aliases last as long as their decisions."""
    return {PERSON: state.config.window, RETRY: state.expire_after, WAITING: WAIT + 86_400}


def dumped(kind: str, record: Any) -> Any:
    """A record as JSON holds it."""
    if kind != PERSON or record is None:
        return record
    return [[[dump_decided(t.trial), *t[1:]] for t in record.terms], *record[1:]]


def loaded(kind: str, saved: Any) -> Any:
    if kind != PERSON or saved is None:
        return saved
    terms = tuple(Term._make((load_decided(t[0]), *t[1:-1], tuple(t[-1]))) for t in saved[0])
    return Person(terms, tuple(map(Order._make, saved[1])), *saved[2:])


class Ledger(ABC):
    """Only the process that holds the transaction writes to it.

    While `undo` is a list, each change adds the call that would take it back.
    """

    undo: list[Callable[[], Any]] | None = None
    room = 2**62  # decisions that it can take before it must `make_room`

    @abstractmethod
    def new_id(self, state: State, now: float) -> tuple[int, str]:
        """The next decision's number and id."""

    @abstractmethod
    def add(self, made: Decided) -> None: ...

    @abstractmethod
    def settle(self, made: Decided, outcome: Outcome) -> None: ...

    @abstractmethod
    def numbered(self, number: int) -> tuple[Decided, Outcome] | None: ...

    @abstractmethod
    def after(self, number: int) -> Iterator[tuple[Decided, Outcome]]:
        """The later decisions, in order."""

    @abstractmethod
    def has_forgotten(self, number: int) -> bool: ...

    @abstractmethod
    def get(self, kind: str, key: str) -> Any: ...

    @abstractmethod
    def put(self, kind: str, key: str, record: Any, now: float) -> None: ...

    def make_room(self, state: State, now: float, decisions: int, keys: Collection[str]) -> None:  # noqa: B027
        """Refuse a call for which there is none."""

    def read_ahead(self, state: State, ids: Iterable[str], keys: Iterable[str]) -> None:  # noqa: B027
        """A hint that this transaction will ask about these decisions and records."""

    def find(self, state: State, id: str) -> tuple[Decided | None, Outcome] | None:
        """None if the bandit made no such decision."""
        if not may_be_id(id):
            return None
        own = OWN_ID.fullmatch(id)
        if own and (found := self.numbered(int(own[1]))) and found[0].id == id:
            return found
        if (number := self.get(ALIAS, alias_key(state, id))) is not None:
            return self.numbered(number) or (None, EXPIRED)
        return (None, EXPIRED) if own and self.has_forgotten(int(own[1])) else None


def may_be_id(text: str) -> bool:
    return len(text) <= MAX_TEXT and text.isascii()


def alias_key(state: State, id: str) -> str:
    return state.digest(f"alias\0{id}")
