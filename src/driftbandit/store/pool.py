"""The PostgreSQL connections that all the bandits of a process share.

psycopg_pool connects in background threads. They do not survive a fork, and they turn a refused
connection or a wrong password into a timeout that names no cause.
"""

import os
import queue
import time
import weakref
from collections import deque
from contextlib import suppress
from typing import Any

import psycopg
from psycopg.pq import TransactionStatus

POOL_SIZE = 10


class Connection(psycopg.Connection[Any]):
    """Gives up on a silent server. TCP cannot: the kernel still answers for a frozen process."""

    patience = 10.0

    def wait(self, gen: Any, *args: Any, **kwargs: Any) -> Any:
        return super().wait(self._unless_silent(gen), *args, **kwargs)

    def _unless_silent(self, steps: Any) -> Any:
        """psycopg resumes `steps` when the socket is ready, and ten times a second otherwise."""
        try:
            wanted, heard = next(steps), time.monotonic()
            while True:
                if ready := (yield wanted):
                    heard = time.monotonic()
                elif time.monotonic() - heard > self.patience:
                    self.pgconn.finish()
                    raise psycopg.OperationalError(f"no answer in {self.patience:g} seconds")
                wanted = steps.send(ready)
        except StopIteration as end:
            return end.value


class ConnectionPool:
    """Opens connections as they are needed, and closes them once nothing refers to the pool."""

    def __init__(self, options: dict[str, Any]) -> None:
        self._options = options
        self.inserts: dict[str, Any] = {}  # each INSERT's form for many rows, in this database
        self._places: queue.SimpleQueue[None] = queue.SimpleQueue()  # quicker than a semaphore
        for _ in range(POOL_SIZE):
            self._places.put(None)
        self._idle: deque[Connection] = deque()
        weakref.finalize(self, _close_all, self._idle, os.getpid())

    def take(self, patience: float) -> Connection:
        try:
            self._places.get(timeout=patience)
        except queue.Empty:
            raise psycopg.OperationalError(f"all {POOL_SIZE} connections stayed busy") from None
        try:
            return self._reuse() or self._connect(patience)
        except BaseException:
            self._places.put(None)
            raise

    def give_back(self, connection: Connection) -> None:
        try:
            if connection.pgconn.transaction_status == TransactionStatus.IDLE:
                self._idle.append(connection)
            else:  # what broke this one has probably broken the others
                connection.close()
                _close_all(self._idle, os.getpid())
        finally:
            self._places.put(None)

    def _reuse(self) -> Connection | None:
        with suppress(IndexError):
            while True:
                connection = self._idle.pop()
                try:
                    # Without waiting, read the server's farewell if it sent one, and then the end.
                    connection.pgconn.consume_input()
                    connection.pgconn.consume_input()
                    return connection
                except psycopg.Error:
                    connection.close()
        return None

    def _connect(self, patience: float) -> Connection:
        connection = Connection.connect(autocommit=True, prepare_threshold=None, **self._options)
        connection.patience = patience
        try:
            # A pooler reports a process id of its own. It may send each transaction to another
            # session, which would not know our prepared statements.
            process = connection.execute("SELECT pg_backend_pid()").fetchall()[0][0]
            if process == connection.info.backend_pid:
                connection.prepare_threshold = 5
        except BaseException:
            connection.close()
            raise
        return connection


_POOLS: weakref.WeakValueDictionary[Any, ConnectionPool] = weakref.WeakValueDictionary()


def shared_pool(options: dict[str, Any]) -> ConnectionPool:
    """This process's pool for a server. A forked child never gets its parent's."""
    return _POOLS.setdefault((os.getpid(), *sorted(options.items())), ConnectionPool(options))


def _close_all(connections: deque[Connection], owner: int) -> None:
    with suppress(IndexError):
        while os.getpid() == owner:
            connections.pop().close()
