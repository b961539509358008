"""Makes a bandit's journal: for a new one, a saved one, or one in a store."""

import secrets
import time
from collections.abc import Callable
from contextlib import closing
from typing import Any

from driftbandit.errors import InputError
from driftbandit.live.configuration import ANY_POLICY, OwnPolicies
from driftbandit.live.ledger.memory import MemoryLedger
from driftbandit.live.log import DecisionLog, Log
from driftbandit.live.migration import format2
from driftbandit.live.migration import store as old_store
from driftbandit.live.state import snapshot
from driftbandit.live.state.journal import Clock, Journal, OnChange
from driftbandit.live.state.state import State
from driftbandit.live.state.stored import StoredJournal
from driftbandit.protocol import codec
from driftbandit.protocol.codec import FORMAT
from driftbandit.protocol.events import Event
from driftbandit.store.database import Database, database_at
from driftbandit.store.records import KeyRow, Records, find, register
from driftbandit.store.snapshots import Snapshot, damaged, from_bytes, prefixed, to_bytes, under

# Gives a new bandit in memory, and the events that made it, from a secret and any name.
Create = Callable[[str, str | None], tuple[Journal, list[Event]]]


def open_stored(
    database: Database,
    name: str,
    create: Create | None,
    own: OwnPolicies,
    clock: Clock,
    on_change: OnChange | None,
) -> StoredJournal:
    """With `create`, a bandit that is not there is made, unless another process is first."""
    secret = database.secret()
    if create and database.id_of(name) is None:
        journal, history = create(secret, name)
        with database.writing():
            if database.id_of(name) is None:
                records, ledger = register(database, name), journal.ledger
                assert isinstance(ledger, MemoryLedger)
                records.append(1, list(map(codec.encode, history)))
                records.save_snapshot(journal.state.sequence, snapshot.encode(journal.state))
                if rows := [
                    KeyRow(key, kind, *kept)
                    for kind in ledger.records
                    for key, kept in ledger.records[kind].items()
                ]:
                    records.save_keys(rows)
    old_store.upgrade(records := Records(database, find(database, name)), name, own)
    return StoredJournal(records, name, own, clock, on_change)


def read_store(store: Any, name: str | None = None) -> tuple[str, State, Log]:
    """The name, state and log of a bandit, or of the only one. It changes nothing."""
    with closing(database_at(store)) as database, database.lock:
        if name is None and len(bandits := database.bandits()) != 1:
            found = ", ".join(list(bandits)[:20]) or "no bandits"
            raise InputError(f"{database.label} holds {found}. Name one with --bandit.")
        name = next(iter(bandits)) if name is None else name
        records = Records(database, find(database, name), "driftbandit_keys" in database.tables())
        if records.has_keys and records.saved_sequence():
            state = StoredJournal(records, name, ANY_POLICY, time.time, None).state
        else:
            state = old_store.read(records, name, ANY_POLICY)[0]
        log = DecisionLog(records, state, state.time)
    return name, state, log.read()


def saved_bytes(journal: Journal, seed: int) -> bytes:
    """Beside the state, a file has the ledger and the seed of the draws."""
    assert isinstance(journal.ledger, MemoryLedger)
    (document, arrays), (ledger, rows) = snapshot.dump(journal.state), journal.ledger.dump()
    document |= {"ledger": ledger, "draw_seed": seed}
    return to_bytes(Snapshot(document, arrays | prefixed("ledger.", rows)))


def open_saved(
    data: bytes, own: OwnPolicies, clock: Clock, on_change: OnChange | None
) -> tuple[Journal, int]:
    """With the seed of its draws. An error's text follows a file's name."""
    document, arrays = saved = from_bytes(data)
    if document["format"] < FORMAT:
        ledger = MemoryLedger(secret := secrets.token_hex(32))
        state = format2.migrate(saved, own, secret, None, ledger, renumber=True)
        format2.finish(state)
        seed = (
            document["memory"]["seed"]
            if "memory" in document
            else (document.get("extra") or [None])[0]
        )
        return Journal(state, ledger, clock, on_change), seed
    state = snapshot.restored(saved, own)
    try:
        (ledger := MemoryLedger(state.secret)).load(document["ledger"], under("ledger.", arrays))
        return Journal(state, ledger, clock, on_change), document["draw_seed"]
    except Exception as error:
        raise damaged(error) from error
