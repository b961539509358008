"""A store in an SQLite file, with a write-ahead log (WAL)."""

import sqlite3
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any
from weakref import WeakValueDictionary

from driftbandit.errors import StoreError
from driftbandit.files import PRIVATE
from driftbandit.store.database import PROBE_BYTES, Database
from driftbandit.store.reserve import Reserve, file_size_limit, size_of

WAL_BYTES = 4 * 2**20  # a larger log is folded into the file
_LOOK_EVERY = 256  # commits and rows, between looks at the size of the log
_PAGE_BYTES = 1024  # a commit writes whole pages, and events are small
_SHRINK_PAGES = 256  # given back to the file system in one transaction
_SYNC = {
    "process": "PRAGMA synchronous = NORMAL; PRAGMA checkpoint_fullfsync = ON",
    # On macOS, a plain fsync leaves the data in the drive's cache.
    "power": "PRAGMA synchronous = FULL; PRAGMA fullfsync = ON",
}
_CREATING = threading.Lock()  # closing a new file would drop the locks that another thread took
# SQLite waits for its lock by sleeping, ever longer. So a process's writers first queue here.
_TURNS: "WeakValueDictionary[Path, threading.Lock]" = WeakValueDictionary()
_FULL: set[Path] = set()  # the stores in which this process has run out of room


class Sqlite(Database):
    _has_turn: bool
    _freeing: int  # blocks of `freeing_space` that are under way

    def __init__(self, path: Path, durability: str, may_create: bool) -> None:
        super().__init__(may_create)
        self.path, self.label, self.durability = path.resolve(), f"The store {path}", durability
        self.dialect = {"bytes": "BLOB", "clustered": "WITHOUT ROWID"}
        self.reserve, self._turn = (
            Reserve(self.path),
            _TURNS.setdefault(self.path, threading.Lock()),
        )

    def run(self, sql: str, values: Sequence[Any] = ()) -> list[Any]:
        try:
            cursor = self._cursor if self._connection else self._open()
            return cursor.execute(sql, values).fetchall()
        except sqlite3.Error as fault:
            raise self._failure(fault) from fault

    def run_many(self, sql: str, rows: list[Any]) -> None:
        if not (self._connection and self._connection.in_transaction):
            raise self._no_transaction()
        self._writes += len(rows)
        try:
            self._cursor.executemany(sql, rows)
        except sqlite3.Error as fault:
            raise self._failure(fault) from fault

    def begin(self, bandit: int = 0) -> None:
        self._has_turn = self._has_turn or self._turn.acquire(timeout=self.patience / 10)
        if self._writes >= _LOOK_EVERY or self._freeing or not self._has_wal:
            self._maintain_wal()
        self._writes += 1
        self.run("BEGIN IMMEDIATE")

    def commit(self) -> None:
        if not self._connection:
            raise self._no_transaction()
        self.run("COMMIT")
        self._end_turn()

    def rollback(self) -> None:
        with self.lock:
            if self._connection:
                try:
                    self._connection.rollback()
                except sqlite3.Error:
                    self.close()
            self._end_turn()

    def close(self) -> None:
        with self.lock:
            connection, self._connection, self._has_wal = self._connection, None, False
            if connection is not None:
                with suppress(sqlite3.Error):
                    connection.close()
            self._end_turn()

    def tables(self) -> set[str]:
        return {name for (name,) in self.run("SELECT name FROM sqlite_master")}

    def check_writable(self) -> None:
        """Once room has run out it asks for more, since what did not fit may be a snapshot."""
        size = max(PROBE_BYTES, self.reserve.size() // 2 if self.path in _FULL else 0)
        with closing(self.new_connection()) as probe, probe.lock:
            probe.begin()
            probe.run("PRAGMA cache_size = 0")  # so that the pages go to the disk at once
            probe.run(f"CREATE TABLE driftbandit_probe AS SELECT zeroblob({size})")
        _FULL.discard(self.path)

    @contextmanager
    def freeing_space(self) -> Iterator[None]:
        """Gives up the reserve, starts each transaction on an empty log, and shrinks the file."""
        with self.lock:
            self._freeing += 1
        self.reserve.release()
        try:
            yield
            while self._shrink():
                pass
            _FULL.discard(self.path)
        finally:
            with self.lock:
                self._freeing, self._writes = self._freeing - 1, _LOOK_EVERY
            self.reserve.grow(size_of(self.path), urgently=True)

    def _shrink(self) -> bool:
        """Whether it did. A store that an earlier release created can only reuse its free pages."""
        with self.lock:
            if self._connection and self._connection.in_transaction:
                return False
            with self.writing():
                free = self._pragma("freelist_count") if self._pragma("auto_vacuum") else 0
                for _ in range(min(free, _SHRINK_PAGES)):
                    self.run("PRAGMA incremental_vacuum(1)")
        return free > 0

    def _end_turn(self) -> None:
        if self._has_turn:
            self._has_turn = False
            self._turn.release()

    def _pragma(self, name: str) -> int:
        return self.run(f"PRAGMA {name}")[0][0]

    def _start(self) -> None:
        self._has_wal, self._has_turn, self._writes, self._freeing = False, False, 0, 0
        super()._start()

    def _open(self) -> sqlite3.Cursor:
        try:
            self._connection = self._connect()
        except sqlite3.Error as fault:
            if _code(fault) != sqlite3.SQLITE_IOERR_SHMSIZE:
                raise
            self.reserve.release(2**16)  # even to read, the log's index needs a file
            self._connection = self._connect()
        self._cursor: sqlite3.Cursor = self._connection.cursor()
        self._check_format()
        return self._cursor

    def _connect(self) -> sqlite3.Connection:
        with _CREATING:
            if self.may_create:
                with suppress(OSError):  # it exists, or SQLite will say what is wrong
                    self.path.touch(PRIVATE, exist_ok=False)  # its -wal and -shm take this mode
            uri = f"{self.path.as_uri()}?mode=rw"
            connection = sqlite3.connect(
                uri, self.patience, isolation_level=None, check_same_thread=False, uri=True
            )
        try:
            connection.executescript(
                f"PRAGMA page_size = {_PAGE_BYTES}; PRAGMA wal_autocheckpoint = 0;"
                f"PRAGMA journal_size_limit = {WAL_BYTES}; {_SYNC[self.durability]}"
            )
        except BaseException:
            connection.close()
            raise
        return connection

    def _create(self) -> None:
        if (tables := self.tables()) and "driftbandit_format" not in tables:
            raise StoreError(f"{self.label} is another program's database. Use a file of its own.")
        if self.may_create:
            self.run("PRAGMA auto_vacuum = INCREMENTAL")
        super()._create()

    def _maintain_wal(self) -> None:
        try:
            if not self._connection:
                self._open()
            if not self._has_wal:
                self._switch_to_wal()
            page, limit = self._pragma("page_size"), file_size_limit()
            if limit:  # pages past it could enter the log, but never leave it
                usable = limit if self._freeing else limit * 4 // 5
                self._pragma(f"max_page_count = {usable // page}")
            if self._freeing:
                with suppress(sqlite3.OperationalError):  # deleting may be what lets it succeed
                    self._checkpoint()
            else:
                # Sooner if room is short: the file may grow by as much as the log holds.
                room = min(WAL_BYTES, self.reserve.free(), limit // 2 or WAL_BYTES)
                if size_of(f"{self.path}-wal") > room or self.path in _FULL:
                    self._checkpoint()
                self.reserve.grow(page * self._pragma("page_count"))
        except (sqlite3.Error, OSError) as fault:
            raise self._failure(fault) from fault
        self._has_wal, self._writes = True, 0

    def _switch_to_wal(self) -> None:
        """Not only for a new store: a copy made by VACUUM INTO has lost the setting."""
        deadline = time.monotonic() + self.patience
        while True:
            try:
                self._cursor.execute("PRAGMA journal_mode = WAL").fetchall()
                return
            except sqlite3.OperationalError as fault:  # this statement does not wait for locks
                if fault.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                    raise
                time.sleep(0.01)

    def _checkpoint(self) -> None:
        """Fold the log into the file, while holding the write lock.

        SQLite's automatic checkpoints do not hold it. Before 3.51.3, one that starts just as
        another connection's commit resets the log can lose later commits (the WAL-reset bug).
        """
        self._cursor.execute("BEGIN IMMEDIATE")
        try:
            with closing(self._connect()) as other:
                other.execute("PRAGMA wal_checkpoint(PASSIVE)").fetchall()
        finally:
            self._connection.rollback()

    def _failure(self, fault: Exception | str) -> StoreError:
        self.close()
        if _code(fault) in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR_WRITE):
            _FULL.add(self.path)
        return super()._failure(fault)


def _code(fault: Exception | str) -> int | None:
    return getattr(fault, "sqlite_errorcode", None)
