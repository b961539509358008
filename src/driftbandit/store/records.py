"""One bandit's rows in a store: its events, snapshot and keys. The caller holds the lock."""

import json
import secrets
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from driftbandit.errors import NoSuchBandit, suggestion
from driftbandit.protocol.codec import FORMAT, Row
from driftbandit.store.database import Database

_EVENT = "time, kind, decision, arm, value, key, detail"
_INSERT = "INSERT INTO driftbandit_events VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)"
_SINCE = f"""SELECT sequence, {_EVENT} FROM driftbandit_events
    WHERE bandit = ? AND sequence >= ? ORDER BY sequence LIMIT ?"""
_DETAILED = f"""SELECT sequence, {_EVENT} FROM driftbandit_events
    WHERE bandit = ? AND sequence >= ? AND sequence < ? AND (
        detail <> '' AND kind IN ('decided', 'rewarded', 'expired', 'swept')
        OR kind IN ('adjusted', 'added', 'removed', 'paused', 'resumed')
    ) ORDER BY sequence"""
_MADE, _ENDED = (f"{t}.sequence, {_EVENT}".replace(", ", f", {t}.") for t in ("made", "ended"))
_DECISIONS = f"""SELECT {_MADE}, {_ENDED}
    FROM driftbandit_events made LEFT JOIN driftbandit_events ended
    ON ended.bandit = made.bandit AND ended.decision = made.decision
        AND ended.kind IN ('rewarded', 'expired')
    WHERE made.bandit = ? AND made.kind = 'decided' AND made.sequence """
_KEYS = "SELECT key, value FROM driftbandit_keys WHERE bandit = ? AND key IN ({})"
_SAVE_KEY = """INSERT INTO driftbandit_keys VALUES (?, ?, ?, ?, ?) ON CONFLICT (bandit, key)
    DO UPDATE SET kind = excluded.kind, time = excluded.time, value = excluded.value"""
_SAVE_STATE = """INSERT INTO driftbandit_states VALUES (?, ?, ?, ?, ?) ON CONFLICT (bandit, format)
    DO UPDATE SET reader = excluded.reader, sequence = excluded.sequence, state = excluded.state"""
_AT_ONCE = 500  # values in one query; older versions of SQLite allow 999
_PAST_DIGESTS = "g"  # sorts after every digest, since those are hexadecimal
_PRUNED = "pruned"  # the key of the sequence number at which the log begins

Decision = tuple[int, Row, tuple[int, Row] | None]  # its number, its row, and any outcome's


class KeyRow(NamedTuple):
    key: str
    kind: str
    time: float
    value: Any


class Records:
    """A store of the first format has no table of keys."""

    def __init__(self, database: Database, id: int, has_keys: bool = True) -> None:
        self.database, self.id, self.has_keys = database, id, has_keys
        self._next_sweep = secrets.token_hex(12)  # random, so that short-lived processes cover all

    def run(self, sql: str, *values: Any) -> list[Any]:
        """The first value of a statement is the bandit's id."""
        return self.database.run(sql, (self.id, *values))

    def exists(self) -> bool:
        return bool(self.run("SELECT 1 FROM driftbandit_bandits WHERE id = ?"))

    def append(self, first: int, rows: Sequence[Row]) -> None:
        id = self.id
        self.database.run_many(_INSERT, [(id, n, *row) for n, row in enumerate(rows, first)])

    def events_since(self, sequence: int, limit: int) -> list[Any]:
        """Each row starts with its sequence number."""
        return self.database.run(_SINCE, (self.id, sequence, limit))

    def events_with_details(self, start: int, end: int) -> list[Any]:
        return self.run(_DETAILED, start, end)

    def decisions_between(self, start: int, end: int) -> list[Decision]:
        query = f"{_DECISIONS} >= ? AND made.sequence < ? ORDER BY made.sequence"
        return _paired(self.run(query, start, end))

    def decisions_after(self, number: int, limit: int) -> list[Decision]:
        return _paired(self.run(f"{_DECISIONS} > ? ORDER BY made.sequence LIMIT ?", number, limit))

    def decisions_among(self, numbers: list[int]) -> list[Decision]:
        return _paired(self._among(_DECISIONS + "IN ({})", numbers))

    def first_at(self, time: float, start: int, end: int) -> int:
        """The first event from this time on, between two numbers. Times rise with the sequence."""
        while start < end:
            found = self.events_since(middle := (start + end) // 2, 1)
            start, end = (found[0][0] + 1, end) if found and found[0][1] < time else (start, middle)
        return min(start, end)

    def log_start(self) -> int:
        """The events before it have been pruned, but for decisions that were still open."""
        first = self.events_since(0, 1)
        return max(int(self.keys_among([_PRUNED]).get(_PRUNED, 0)), first[0][0] if first else 0)

    def delete_events(self, start: int, end: int, kept: list[int]) -> int:
        """`kept` is in order."""
        query = "DELETE FROM driftbandit_events WHERE bandit = ? AND sequence >= ? AND sequence < ?"
        deleted, log_start = 0, max(self.log_start(), end)
        for first in range(0, len(kept) + 1, _AT_ONCE):
            part = kept[first : first + _AT_ONCE]
            stop = kept[first + _AT_ONCE] if first + _AT_ONCE < len(kept) else end
            but = f" AND sequence NOT IN ({', '.join('?' * len(part))})" * bool(part)
            deleted += len(self.run(f"{query}{but} RETURNING 1", start, stop, *part))
            start = stop
        self.save_keys([KeyRow(_PRUNED, _PRUNED, 0.0, log_start)])
        return deleted

    def snapshot(self) -> tuple[int, bytes] | None:
        """The format that a release must read to follow this bandit, and its latest snapshot."""
        query = """SELECT reader, state FROM driftbandit_states WHERE bandit = ? AND format >= ?
            ORDER BY format DESC LIMIT 1"""
        return next(iter(self.run(query, FORMAT)), None)

    def saved_sequence(self) -> int:
        query = "SELECT max(sequence) FROM driftbandit_states WHERE bandit = ? AND format >= ?"
        return self.run(query, FORMAT)[0][0] or 0

    def save_snapshot(self, sequence: int, state: bytes) -> None:
        self.run(_SAVE_STATE, FORMAT, FORMAT, sequence, state)

    def keys_among(self, keys: list[str]) -> dict[str, str]:
        """Each one's record, as JSON."""
        return dict(self._among(_KEYS, keys)) if self.has_keys else {}

    def save_keys(self, rows: list[KeyRow]) -> None:
        self.database.run_many(
            _SAVE_KEY, [(self.id, *row[:3], json.dumps(row.value)) for row in rows]
        )

    def sweep_keys(self, ends: Mapping[str, float], count: int) -> None:
        """Among the next so many, going round the table, delete those that have ended."""
        limit = """SELECT key FROM driftbandit_keys WHERE bandit = ? AND key >= ?
            ORDER BY key LIMIT 1 OFFSET ?"""
        for start in (self._next_sweep, ""):
            end = next(iter(self.run(limit, start, count)), [_PAST_DIGESTS])[0]
            self.delete_keys(ends, start, end)
            if end != _PAST_DIGESTS:
                break
        self._next_sweep = end

    def delete_keys(self, ends: Mapping[str, float], start: str, end: str) -> None:
        is_old = " OR ".join(["kind = ? AND time < ?"] * len(ends))
        query = (
            f"DELETE FROM driftbandit_keys WHERE bandit = ? AND key >= ? AND key < ? AND ({is_old})"
        )
        self.run(query, start, end, *(part for pair in ends.items() for part in pair))

    def _among(self, sql: str, values: list[Any]) -> Iterator[Any]:
        for start in range(0, len(values), _AT_ONCE):
            part = values[start : start + _AT_ONCE]
            yield from self.run(sql.format(", ".join("?" * len(part))), *part)


def _paired(rows: Any) -> list[Decision]:
    return [(row[0], row[1:8], row[8] and (row[8], row[9:])) for row in rows]


def find(database: Database, name: str) -> int:
    if (id := database.id_of(name)) is None:
        names = list(database.bandits())
        hint = suggestion(name, names[:100]) if names else "The store is empty."
        raise NoSuchBandit(f"There is no bandit {name!r}. {hint}")
    return id


def register(database: Database, name: str) -> Records:
    """A random id is not reused, so a deleted bandit's users never reach its namesake."""
    while (records := Records(database, 1 + secrets.randbelow(2**31 - 1))).exists():
        pass
    database.run("INSERT INTO driftbandit_bandits VALUES (?, ?)", (records.id, name))
    return records
