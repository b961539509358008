"""What SQLite and PostgreSQL stores have in common, and which of them a URL means."""

import copy
import os
import re
import secrets
import threading
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self

from driftbandit.errors import InputError, StoreError, newer_format, suggestion
from driftbandit.forks import guard
from driftbandit.protocol.codec import FORMAT
from driftbandit.store.schema import BANDIT_TABLES, SCHEMA

PATIENCE = 10.0  # seconds to wait for a lock, a connection or an answer
PROBE_BYTES = 2**17  # that `check_writable` writes
DURABILITIES = ("process", "power")
# A URL of another kind, or a connection string. As a file's name, its password would be shown.
_NOT_A_PATH = re.compile(
    r"^[\w+]{2,}:|^(:memory:)?$|\?|.\w://|:[^/\\]*@|(password|pwd)\s*="
    r"|(^|[\s;'\"])(host|hostaddr|port|dbname|user|service|server)\s*=",
    re.IGNORECASE,
)


class Database(ABC):
    """Connects when first used, and again after any failure, which becomes a StoreError.

    Hold `lock` around `run`, `run_many` and `begin`: a fork waits for it, and then disconnects.
    """

    label: str
    dialect: dict[str, str]
    remote = False
    lock: threading.RLock
    _connection: Any

    def __init__(self, may_create: bool) -> None:
        self.may_create, self.patience = may_create, PATIENCE
        self._start()

    @abstractmethod
    def run(self, sql: str, values: Sequence[Any] = ()) -> list[Any]:
        """The rows of one statement, whose values are marked by `?`."""

    @abstractmethod
    def run_many(self, sql: str, rows: list[Any]) -> None:
        """One statement for each row of values, inside a transaction."""

    @abstractmethod
    def begin(self, bandit: int = 0) -> None:
        """Start a transaction with the right to write the bandit, or with 0 the list of them."""

    @abstractmethod
    def commit(self) -> None: ...

    @abstractmethod
    def rollback(self) -> None:
        """End any open transaction, and keep a healthy connection. It never raises."""

    @abstractmethod
    def close(self) -> None:
        """Roll back, and let go of the connection. The next statement finds another."""

    @abstractmethod
    def tables(self) -> set[str]: ...

    @abstractmethod
    def check_writable(self) -> None:
        """Raise StoreError if the store is full or read-only. It writes, and takes that back."""

    @contextmanager
    def freeing_space(self) -> Iterator[None]:
        """For work that deletes, in small transactions, so that it can succeed on a full disk.

        Enter it before the first read or transaction. It holds no lock meanwhile.
        """
        yield

    def read(self, sql: str, values: Sequence[Any] = ()) -> list[Any]:
        with self.lock:
            return self.run(sql, values)

    @contextmanager
    def writing(self, bandit: int = 0) -> Iterator[None]:
        with self.lock:
            try:
                self.begin(bandit)
                yield
                self.commit()
            except BaseException:
                self.rollback()
                raise

    @contextmanager
    def slow_statements(self) -> Iterator[None]:
        """Wait up to an hour for each answer, for work that grows with the size of the store."""
        with self.lock:
            usual, self.patience = self.patience, 3600.0
            try:
                yield
            finally:
                self.patience = usual

    def secret(self) -> str:
        """What keys the digests. An earlier format's tables are updated first."""
        with self.lock:
            if "driftbandit_secret" not in self.tables():
                with self.writing(), self.slow_statements():
                    if "driftbandit_secret" not in self.tables():
                        self._add_tables()
            return self.run("SELECT secret FROM driftbandit_secret")[0][0]

    def bandits(self) -> dict[str, int]:
        return dict(sorted(self.read("SELECT name, id FROM driftbandit_bandits")))

    def id_of(self, name: str) -> int | None:
        """Quicker than `bandits` when there are thousands."""
        rows = self.read("SELECT id FROM driftbandit_bandits WHERE name = ?", [name])
        return rows[0][0] if rows else None

    def delete(self, bandit: int) -> None:
        with self.writing(bandit), self.slow_statements():
            self.run("DELETE FROM driftbandit_bandits WHERE id = ?", [bandit])
            for table in sorted(BANDIT_TABLES & self.tables()):
                self.run(f"DELETE FROM {table} WHERE bandit = ?", [bandit])

    def new_connection(self) -> Self:
        """The same store, with transactions of its own."""
        other = copy.copy(self)
        other._start()
        return other

    def _start(self) -> None:
        self._connection = None
        self.lock = threading.RLock()
        guard(self, type(self).close)

    def _check_format(self) -> None:
        """Create the tables if that is allowed, and refuse a store that cannot be read."""
        try:
            if "driftbandit_format" not in self.tables():
                self._create()
            (found,) = self.run("SELECT max(version) FROM driftbandit_format")[0]
            if not isinstance(found, int):
                raise StoreError(f"{self.label} is damaged: it names no format.")
            if found > FORMAT:
                raise StoreError(f"{self.label} {newer_format(found, FORMAT)}")
        except BaseException:
            self.close()
            raise
        self.may_create = False  # a store that vanishes must not come back empty

    def _create(self) -> None:
        if not self.may_create:
            raise StoreError(f"{self.label} is not a driftbandit store.")
        with self.writing():
            if "driftbandit_format" not in self.tables():
                self._add_tables()

    def _add_tables(self) -> None:
        for statement in SCHEMA.format(format=FORMAT, **self.dialect).split(";"):
            self.run(statement)
        self.run("INSERT INTO driftbandit_secret VALUES (?)", [secrets.token_hex(32)])

    def _failure(self, fault: Exception | str) -> StoreError:
        reason = str(fault).strip().partition("\n")[0].rstrip(".")
        return StoreError(f"{self.label} cannot be used: {reason}.")

    def _no_transaction(self) -> StoreError:
        """What follows a failure must not be written on its own, without the lock."""
        return self._failure("an earlier failure ended the transaction")


def database_at(store: Any, durability: str | None = None, may_create: bool = False) -> Database:
    """`store` is sqlite:///PATH, a path, or postgresql://…"""
    if durability is not None and durability not in DURABILITIES:
        hint = suggestion(str(durability), DURABILITIES)
        raise InputError(f"durability cannot be {durability!r}. {hint}")
    if not isinstance(store, str | os.PathLike):
        raise InputError(f"store must be a URL or a path, not {type(store).__name__}.")
    url = str(os.fspath(store))
    if match := re.match(r"postgres(ql)?(\+psycopg2?)?://", url):
        try:
            from driftbandit.store.postgres import Postgres
        except ImportError:
            raise InputError("PostgreSQL needs: pip install 'driftbandit[postgres]'") from None
        return Postgres("postgresql://" + url[match.end() :], may_create)
    path = url.removeprefix("sqlite:///")
    if _NOT_A_PATH.search(path):
        raise InputError(
            "store must be sqlite:///PATH, a file's path, or postgresql://USER:PASSWORD@HOST/NAME."
        )
    from driftbandit.store.sqlite import Sqlite

    return Sqlite(Path(path).expanduser(), durability or "power", may_create)
