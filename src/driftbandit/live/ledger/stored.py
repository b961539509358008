"""A ledger in a store. A decision is its own event's row, and other records have a table."""

import json
import secrets
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any

from driftbandit.live.ledger.ledger import (
    CANCELLED,
    EXPIRED,
    OWN_ID,
    Ledger,
    Outcome,
    alias_key,
    dumped,
    lifetimes,
    loaded,
)
from driftbandit.live.state.state import State
from driftbandit.protocol import events
from driftbandit.protocol.events import Decided
from driftbandit.store.records import KeyRow, Records

CACHED = 20_000  # decisions, and as many other records
SWEEP_EVERY = 64  # records written


class StoredLedger(Ledger):
    """What it has read or written stays at hand, until another process writes."""

    def __init__(self, records: Records, decode: Callable[[int, Any], Any]) -> None:
        self.records, self.decode, self.written = records, decode, SWEEP_EVERY
        self.forget()

    def forget(self) -> None:
        self.decisions: dict[int, tuple[Decided, Outcome] | None] = {}
        self.texts: dict[str, str | None] = {}  # read, and not yet parsed
        self.known: dict[str, Any] = {}
        self.changed: dict[str, tuple[str, float]] = {}  # these two are not yet committed
        self.added: list[int] = []

    def new_id(self, state: State, now: float) -> tuple[int, str]:
        """The random part keeps an id from being guessed, or matching one of a backup."""
        return state.sequence + 1, f"{state.sequence + 1}-{secrets.randbits(30)}"

    def add(self, made: Decided) -> None:
        self.settle(made, None)
        self.added.append(made.number)
        if self.undo is not None:
            self.undo.append(self.added.pop)

    def settle(self, made: Decided, outcome: Outcome) -> None:
        if self.undo is not None:
            self.undo.append(
                partial(self.decisions.__setitem__, made.number, self.decisions.get(made.number))
            )
        self.decisions[made.number] = made, outcome

    def numbered(self, number: int) -> tuple[Decided, Outcome] | None:
        if number not in self.decisions:
            self._read_decisions([number])
        return self.decisions[number]

    def after(self, number: int) -> Iterator[tuple[Decided, Outcome]]:
        limit = 2
        while rows := self.records.decisions_after(number, limit):
            for row in rows:
                number = row[0]
                yield self.decisions.get(number) or self._decoded(*row)
            limit = min(8 * limit, 4096)
        yield from (self.decisions[added] for added in self.added if added > number)  # type: ignore[misc]

    def has_forgotten(self, number: int) -> bool:
        return number > 0 and self.numbered(number) is None and number < self.records.log_start()

    def get(self, kind: str, key: str) -> Any:
        if key not in self.known:
            if key not in self.texts:
                self._read_records([key])
            self.known[key] = loaded(kind, json.loads(self.texts.pop(key) or "null"))
        return self.known[key]

    def put(self, kind: str, key: str, record: Any, now: float) -> None:
        if self.undo is not None:
            self.undo.append(partial(self.known.__setitem__, key, self.get(kind, key)))
        self.known[key], self.changed[key] = record, (kind, now)

    def read_ahead(self, state: State, ids: Iterable[str], keys: Iterable[str]) -> None:
        numbers, keys = [], list(keys)
        for id in ids:
            if own := OWN_ID.fullmatch(id):
                numbers.append(int(own[1]))
            else:
                keys.append(alias_key(state, id))
        self._read_records([k for k in {*keys} if k not in self.known and k not in self.texts])
        aliases = (self.texts.get(key) or "" for key in keys)
        numbers += [int(text) for text in aliases if text.isdigit()]
        self._read_decisions([number for number in {*numbers} if number not in self.decisions])

    def flush(self, state: State) -> None:
        """Write what has changed, and delete a few records that have ended."""
        if self.changed:
            changed = sorted(self.changed.items())
            self.records.save_keys(
                [KeyRow(k, *rest, dumped(rest[0], self.known[k])) for k, rest in changed]
            )
            self.written += len(changed)
            if self.written >= SWEEP_EVERY:
                ends = {kind: state.time - seconds for kind, seconds in lifetimes(state).items()}
                self.records.sweep_keys(ends, 3 * self.written)
                self.written = 0
        self.changed, self.added = {}, []
        for cache in (self.decisions, self.known, self.texts):
            if len(cache) > CACHED:
                cache.clear()

    def _read_decisions(self, numbers: list[int]) -> None:
        found = {row[0]: self._decoded(*row) for row in self.records.decisions_among(numbers)}
        self.decisions |= dict.fromkeys(numbers) | found

    def _read_records(self, keys: list[str]) -> None:
        self.texts |= dict.fromkeys(keys) | self.records.keys_among(keys)

    def _decoded(self, number: int, made: Any, ended: Any) -> tuple[Decided, Outcome]:
        """An earlier release wrote an event for each decision that expired."""
        event = ended and self.decode(*ended)
        outcome = event and (
            CANCELLED if isinstance(event, events.Cancelled) else getattr(event, "value", EXPIRED)
        )
        return self.decode(number, made), outcome
