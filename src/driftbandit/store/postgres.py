"""A store in PostgreSQL. Nothing is set for a session, so a pooler may hand sessions around."""

import re
import time
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import psycopg
from pydantic_core import to_json

from driftbandit.errors import InputError, StoreError
from driftbandit.store.database import PROBE_BYTES, Database
from driftbandit.store.inserts import bulk_insert
from driftbandit.store.pool import ConnectionPool, shared_pool

STALL_SECONDS = 4.0  # a holder of a lock that is silent for so long loses it to those who wait
_LOCK_SECONDS = 1.5  # between looks at the holder
_LOCKS = 0x64726674  # sets ours apart from other programs' advisory locks
_CONNECTING = {
    "connect_timeout": 5,
    "keepalives_idle": 10,
    "keepalives_interval": 2,
    "keepalives_count": 3,
    "tcp_user_timeout": 15_000,
    "fallback_application_name": "driftbandit",
}
# Of the levels of synchronous_commit, only remote_apply is stricter than on.
_BEGIN = f"""BEGIN ISOLATION LEVEL READ COMMITTED;
    SET LOCAL idle_in_transaction_session_timeout = '60s';
    SET LOCAL lock_timeout = '{_LOCK_SECONDS}s';
    SELECT pg_advisory_xact_lock({_LOCKS}, {{:d}}),
        CASE WHEN current_setting('synchronous_commit') <> 'remote_apply'
        THEN set_config('synchronous_commit', 'on', true) END;
    SET LOCAL lock_timeout = '8s'"""
# The server's own timeouts miss a client that froze halfway through sending or reading.
_END_STALLED = f"""SELECT pg_terminate_backend(pid) FROM pg_locks JOIN pg_stat_activity USING (pid)
    WHERE locktype = 'advisory' AND granted AND datname = current_database()
    AND classid = {_LOCKS} AND objid::bigint = %s AND objsubid = 2
    AND usename = current_user AND wait_event_type = 'Client'
    AND state_change < clock_timestamp() - make_interval(secs => %s)"""
# A new table needs new room, whereas one of ours may have some left in its last page.
_PROBE = f"""BEGIN; CREATE TEMPORARY TABLE driftbandit_probe AS
    SELECT repeat('x', 1024) FROM generate_series(1, {PROBE_BYTES // 1024}); ROLLBACK"""
# libpq would take the rest of such a password for the host or the database, which errors name.
_STRAY_AT = re.compile(r"postgresql://[^@/]*[@/][^?]*@")
_AMONG = re.compile(r"(SELECT [^()]*(?:\([^()?]*\)[^()]*)*) IN \([?, ]+\)")


class Postgres(Database):
    """Holds one of the pool's connections for a transaction, or for one statement outside any."""

    label, remote = "The PostgreSQL store", True
    _pool: ConnectionPool | None

    def __init__(self, url: str, may_create: bool) -> None:
        super().__init__(may_create)
        try:
            if _STRAY_AT.match(url):
                raise ValueError
            given = psycopg.conninfo.conninfo_to_dict(url)
        except (psycopg.Error, ValueError):  # its message could show the password
            raise InputError(
                "store: write it as postgresql://USER:PASSWORD@HOST/NAME. In a user or password, "
                "write @ as %40, / as %2F, % as %25 and a space as %20."
            ) from None
        self.options: dict[str, Any] = _CONNECTING | given | {"client_encoding": "utf8"}
        self.dialect = {"bytes": "BYTEA", "clustered": ""}

    def run(self, sql: str, values: Sequence[Any] = ()) -> list[Any]:
        if sql.endswith("?)") and (parts := _AMONG.fullmatch(sql)):
            sql, values = _as_lookups(parts[1], values)
        alone = self._connection is None
        try:
            if alone:
                self._borrow()
            self._connection.patience = self.patience
            # As text, floats are rounded if the server's extra_float_digits is 0 or less.
            cursor = self._connection.execute(sql.replace("?", "%s"), values, binary=True)
            return cursor.fetchall() if cursor.pgresult.nfields else []
        except psycopg.Error as fault:
            raise self._failure(fault) from fault
        finally:
            if alone:
                self._give_back()

    def run_many(self, sql: str, rows: list[Any]) -> None:
        if self._connection is None or self._pool is None:
            raise self._no_transaction()
        if len(rows) < 2:
            for row in rows:
                self.run(sql, row)
            return
        try:
            if sql not in (inserts := self._pool.inserts):
                inserts[sql] = bulk_insert(sql, self._connection)
            if (bulk := inserts[sql]) and (values := bulk.values(rows)):
                self.run(bulk.sql, values)
            else:
                self._connection.cursor().executemany(sql.replace("?", "%s"), rows)
        except psycopg.Error as fault:
            raise self._failure(fault) from fault

    def begin(self, bandit: int = 0) -> None:
        deadline = time.monotonic() + self.patience
        try:
            self._borrow()
            while not self._try_to_lock(bandit):
                if time.monotonic() > deadline:
                    raise self._failure(f"it stayed locked for {self.patience:g} seconds")
                self._connection.execute(_END_STALLED, [bandit, STALL_SECONDS])
        except psycopg.Error as fault:
            raise self._failure(fault) from fault
        except BaseException:
            self.rollback()
            raise

    def commit(self) -> None:
        if self._connection is None:
            raise self._no_transaction()
        try:
            self._connection.commit()
        except psycopg.Error as fault:
            raise self._failure(fault) from fault
        self._give_back()

    def rollback(self) -> None:
        with self.lock:
            try:
                if self._connection is not None:
                    with suppress(psycopg.Error):
                        self._connection.rollback()
            finally:
                self._give_back()

    def close(self) -> None:
        with self.lock:
            self.rollback()
            self._pool = None

    def tables(self) -> set[str]:
        rows = self.run("SELECT tablename FROM pg_tables WHERE schemaname = current_schema()")
        return {name for (name,) in rows}

    def check_writable(self) -> None:
        with self.lock:
            try:
                self._borrow()
                with suppress(psycopg.errors.InsufficientPrivilege):  # this role cannot tell
                    self._connection.execute(_PROBE, prepare=False)
            except psycopg.Error as fault:
                raise self._failure(fault) from fault
            finally:
                self.rollback()

    def _start(self) -> None:
        self._pool = None
        super()._start()

    def _borrow(self) -> None:
        if (pool := self._pool) is None:
            pool = self._pool = shared_pool(self.options)
            self._check_format()
        self._connection = pool.take(self.patience)
        self._connection.patience = self.patience

    def _give_back(self) -> None:
        connection, self._connection = self._connection, None
        if connection is not None and self._pool is not None:
            self._pool.give_back(connection)

    def _try_to_lock(self, bandit: int) -> bool:
        try:
            self._connection.execute(_BEGIN.format(bandit), prepare=False)
        except psycopg.errors.LockNotAvailable:
            self._connection.rollback()
            return False
        return True

    def _failure(self, fault: Exception | str) -> StoreError:
        self.rollback()
        return super()._failure(fault)


def _as_lookups(query: str, values: Sequence[Any]) -> tuple[str, list[Any]]:
    """`query IN (…)` as one lookup for each item.

    Until its statistics know a bandit, the planner would read all that bandit's rows instead.
    """
    own = query.count("?")
    items, kind = list({*values[own:]}), "bigint" if isinstance(values[-1], int) else "text"
    return (
        "SELECT found.* FROM json_array_elements_text(?::json) wanted, "
        f"LATERAL ({query} = wanted::{kind} OFFSET 0) found",
        [to_json(items).decode(), *values[:own]],
    )
