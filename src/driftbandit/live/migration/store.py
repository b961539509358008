"""Brings one bandit of a store to the present format, once."""

import json
import secrets
from collections.abc import Iterator
from functools import partial
from typing import Any

from driftbandit.errors import InputError, StoreError
from driftbandit.live.calls import keys, outcomes
from driftbandit.live.configuration import OwnPolicies
from driftbandit.live.ledger.ledger import ALIAS, PERSON, RECEIPT, RETRY, alias_key, dumped
from driftbandit.live.ledger.stored import StoredLedger
from driftbandit.live.migration import format2, rows
from driftbandit.live.state import snapshot
from driftbandit.live.state.state import State, plain_digest
from driftbandit.live.state.transitions import apply
from driftbandit.protocol import codec, events
from driftbandit.protocol.codec import FORMAT
from driftbandit.store.records import KeyRow, Records
from driftbandit.store.snapshots import archive, from_bytes

_PAGE = 4096


class _Replay:
    """Stands in for a journal, so that old events go through today's calls and add none."""

    def __init__(self, state: State, ledger: StoredLedger) -> None:
        self.state, self.ledger, self.now = state, ledger, state.time
        self.write = partial(apply, state)


def upgrade(records: Records, name: str, own: OwnPolicies) -> None:
    """A running process of an earlier release stops at the last event, and asks to be upgraded."""
    database = records.database
    with database.lock:
        if records.saved_sequence():
            return
        read(records, name, own)  # the slow part is compiling, which must not hold the lock
    with database.writing(records.id), database.slow_statements():
        if records.saved_sequence():
            return
        state, ledger = read(records, name, own, database.secret())
        apply(state, event := events.UpgradeRequired(state.time, FORMAT))
        records.append(state.sequence, [codec.encode(event)])
        ledger.flush(state)
        records.run("DELETE FROM driftbandit_states WHERE bandit = ?")
        records.save_snapshot(state.sequence, snapshot.encode(state))
        records.run("DELETE FROM driftbandit_snapshots WHERE bandit = ?")
        records.run(
            "INSERT INTO driftbandit_snapshots VALUES (?, ?)", archive({"format": FORMAT}, {})
        )


def read(
    records: Records, name: str, own: OwnPolicies, secret: str | None = None
) -> tuple[State, StoredLedger]:
    """The bandit as it is now. Without the store's `secret`, this changes nothing."""
    ledger = StoredLedger(records, lambda *row: rows.decode(state, *row))
    try:
        for data in _snapshots(records):
            saved = from_bytes(data)
            first = records.events_since(saved.document.get("sequence", 0), 1)
            if first and first[0][0] == saved.document.get("sequence"):
                break
        else:
            raise InputError("is damaged: its snapshot does not meet its events.")
        state = format2.migrate(saved, own, secret or secrets.token_hex(32), name, ledger, False)
    except InputError as error:
        raise StoreError(f"{records.database.label}: the bandit {name!r} {error}") from error
    state.migrated = 2**62
    if secret:
        _rewrite_keys(records, state)
    replay: Any = _Replay(state, ledger)
    while page := records.events_since(state.sequence + 1, _PAGE):
        for sequence, *row in page:
            try:
                _replay(replay, sequence, row)
            except (LookupError, TypeError, ValueError) as error:
                fault = f"In the bandit {name!r}, event {sequence} makes no sense ({error})."
                raise StoreError(f"{records.database.label} is damaged. {fault}") from error
            state.sequence = sequence
    state.migrated, ledger.added = state.sequence, []
    format2.finish(state)
    return state, ledger


def _snapshots(records: Records) -> Iterator[bytes]:
    for table in ("states", "snapshots")[not records.has_keys :]:
        yield from (
            row[0] for row in records.run(f"SELECT state FROM driftbandit_{table} WHERE bandit = ?")
        )


def _rewrite_keys(records: Records, state: State) -> None:
    """Their digests are keyed with the secret, and clients' own decisions get their aliases."""
    records.run("UPDATE driftbandit_keys SET kind = 'old ' || kind WHERE bandit = ?")
    query = """SELECT key, kind, time, value FROM driftbandit_keys
        WHERE bandit = ? AND key > ? AND kind IN ('old term', 'old receipt') ORDER BY key LIMIT ?"""
    page: list[Any] = [[""]]
    while page := records.run(query, page[-1][0], _PAGE):
        new = []
        for key, kind, time, text in page:
            kind, value = RECEIPT if kind == "old receipt" else PERSON, json.loads(text)
            if kind == PERSON:
                value = dumped(PERSON, format2.person(state, key, value))
            new.append(KeyRow(state.keyed(key), kind, time, value))
        records.save_keys(new)
    records.run(
        "DELETE FROM driftbandit_keys WHERE bandit = ? AND kind IN ('old term', 'old receipt')"
    )
    query = """SELECT sequence, decision, time FROM driftbandit_events
        WHERE bandit = ? AND sequence > ? AND kind = 'decided' AND substr(decision, 1, 6) = 'local-'
        ORDER BY sequence LIMIT ?"""
    page = [[0]]
    while page := records.run(query, page[-1][0], _PAGE):
        records.save_keys([KeyRow(alias_key(state, id), ALIAS, time, n) for n, id, time in page])


def _replay(journal: Any, sequence: int, row: list[Any]) -> None:
    state, ledger, (_, kind, id, _, _, retry, text) = journal.state, journal.ledger, row
    event, detail = rows.decode(state, sequence, row), json.loads(text or "{}")
    journal.now = time = event.time
    visit = kind in ("decided", "adjusted") and detail.get("visit")  # it restates its term
    if visit and not ledger.get(PERSON, state.keyed(visit[0])):
        ledger.put(PERSON, state.keyed(visit[0]), format2.person(state, *visit), time)
    if isinstance(event, events.Decided):
        journal.write(event)
        ledger.add(event)
        if id.startswith("local-"):
            ledger.put(ALIAS, alias_key(state, id), sequence, time)
        if event.details.key:
            term = keys.term_of(journal, event) if event.details.term else None
            keys.visit(journal, *keys.person_of(journal, event.details.key), term, event)
        if retry:
            _remember(journal, retry, event)
    elif id is None:
        journal.write(event)
    else:
        made, _ = ledger.find(state, id) or (None, None)
        if made is None:  # only an adjustment's decision can have been pruned
            made = event.decision._replace(number=detail["decided"])  # type: ignore[union-attr]
        if isinstance(event, events.Adjusted):
            outcomes.add_amount(journal, made, detail["before"], event.value)
        elif isinstance(event, events.Rewarded):
            outcomes.credit(journal, made, event.value)
        elif isinstance(event, events.Cancelled):
            outcomes.withdraw(journal, made)
        else:
            counts = [[made.arm if state.arm_of(made) else None, made.details.segment, 1]]
            journal.write(events.Expired(time, made.number, made.time, counts))
        if receipt := detail.get("receipt"):
            ledger.put(RECEIPT, state.keyed(receipt[0]), receipt[1], time)


def _remember(journal: Any, retry: str, made: events.Decided) -> None:
    """A ranking's later positions had keys that were derived from the first's."""
    first, answer = getattr(journal, "ranking", ("", []))
    if retry != plain_digest(f"{first}\0{len(answer)}"):
        first, answer = retry, []
    journal.ranking = first, answer = first, [*answer, (made.id, made.arm, made.probability)]
    journal.ledger.put(RETRY, journal.state.keyed(first), (made.time, None, answer), made.time)
