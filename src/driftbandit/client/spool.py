"""A client's calls on disk until the service has them, and the allocations that it last heard.

Each service has a folder. Each process writes to an SQLite file of its own there, and holds that
file's lock for life. So a file that can be locked has no owner, and its calls may be adopted.
"""

import ctypes
import hashlib
import logging
import os
import secrets
import sqlite3
import sys
import time
from collections.abc import Callable, Iterable
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from pydantic_core import from_json, to_json

from driftbandit.errors import InputError, newer_format
from driftbandit.files import PRIVATE

FORMAT = 1
REST = 5.0  # seconds for which a disk that has failed is left alone
_CHUNK = 2000  # calls adopted at a time
# Nothing is synced: what is written survives the process, and the system soon writes it out.
_OPEN = "PRAGMA locking_mode = EXCLUSIVE; PRAGMA synchronous = OFF;"
_CREATE = f"""PRAGMA page_size = 1024; PRAGMA auto_vacuum = FULL; PRAGMA journal_mode = WAL; BEGIN;
    CREATE TABLE calls (number INTEGER PRIMARY KEY, bandit TEXT, work INT, quiet INT, body BLOB);
    PRAGMA user_version = {FORMAT}; COMMIT;"""
_INSERT = "INSERT INTO calls VALUES (?, ?, ?, ?, ?)"
_FAULTS = OSError, sqlite3.Error

Row = tuple[int, str, int, bool, bytes]  # one without work creates its bandit

log = logging.getLogger("driftbandit.client")


def folder_of(spool: Any, service: str) -> Path | None:
    """Where this service's calls are kept, or None if nowhere."""
    if spool is False:
        return None
    if spool is None:
        usual = "~/Library/Application Support" if sys.platform == "darwin" else "~/.local/state"
        state = os.environ.get("XDG_STATE_HOME") or os.environ.get("LOCALAPPDATA") or usual
        spool = Path(state, "driftbandit", "spool")
    if not isinstance(spool, str | os.PathLike) or not os.fspath(spool):
        raise InputError("spool must be a folder's path, or False to keep calls only in memory.")
    return Path(os.path.expanduser(spool), _digest(service)).absolute()


class Spool:
    """No method raises: a fault of the disk is logged. The caller holds the sender's lock."""

    def __init__(self, folder: Path | None) -> None:
        self.folder = folder
        self._file: sqlite3.Connection | None = None
        self._path, self._rests_until, self._logged = Path(), 0.0, set[str]()

    def add(self, rows: list[Row], urgently: bool = False) -> bool:
        """Whether they are all on disk. If not, none is."""
        if not self.folder or (self._rests_until > time.monotonic() and not urgently):
            return False
        try:
            with self._file or self._create() as file:
                if len(rows) > 1:
                    file.execute("BEGIN")
                file.executemany(_INSERT, rows)
        except _FAULTS as fault:
            self._failed(fault)
            return False
        return True

    def remove(self, numbers: list[int]) -> None:
        """If that fails they may be sent again, which is harmless."""
        if self._file and numbers:
            with suppress(sqlite3.Error), self._file as file:
                file.execute("BEGIN")
                file.executemany("DELETE FROM calls WHERE number = ?", zip(numbers))

    def after(self, number: int, bandit: str, limit: int) -> list[Row]:
        query = "SELECT * FROM calls WHERE number > ? AND bandit = ? AND work ORDER BY 1 LIMIT ?"
        try:
            return self._file.execute(query, (number, bandit, limit)).fetchall()  # type: ignore[union-attr]
        except sqlite3.Error as fault:
            self._failed(fault)
            return []

    def adopt(self, take: Callable[[list[Row]], bool]) -> bool:
        """Offer `take` some calls that have no owner, and say whether it took any."""
        for path in self._files("*.calls"):
            try:
                if path != self._path and self._adopt(path, take):
                    return True
            except (OSError, sqlite3.OperationalError):  # its owner lives, or another has taken it
                pass
            except sqlite3.DatabaseError as fault:
                log.error("The spool's file %s is damaged, and is set aside: %s.", path, fault)
                with suppress(OSError):
                    path.rename(path.with_suffix(".damaged"))
        return False

    def save(self, bandit: str, known: dict[str, Any]) -> None:
        if self.folder and self._rests_until <= time.monotonic():
            draft = self.folder / f"{secrets.token_hex(8)}.draft"
            try:
                self._prepare()
                draft.touch(PRIVATE)
                draft.write_bytes(to_json({"format": FORMAT, "bandit": bandit} | known))
                draft.replace(self.folder / f"{_digest(bandit)}.json")
            except OSError as fault:
                self._failed(fault)
                with suppress(OSError):
                    draft.unlink()

    def load(self, bandit: str) -> dict[str, Any] | None:
        """What a client on this machine last heard of the bandit."""
        with suppress(OSError, ValueError):
            if self.folder and _is_private(self.folder):
                known = from_json((self.folder / f"{_digest(bandit)}.json").read_bytes())
                return known if isinstance(known, dict) and known.get("format") == FORMAT else None
        return None

    def close(self, is_delivered: bool) -> None:
        file, self._file = self._file, None
        if file:
            with suppress(*_FAULTS):
                file.close()
                if is_delivered:
                    self._path.unlink()

    def leave_to_parent(self) -> None:
        """After a fork. Closing the file, even at exit, would delete the parent's latest writes."""
        if self._file:
            ctypes.pythonapi.Py_IncRef(ctypes.py_object(self._file))
        self._file = None

    def _create(self) -> sqlite3.Connection:
        self._path = self._prepare() / f"{secrets.token_hex(8)}.calls"
        self._path.touch(PRIVATE, exist_ok=False)
        file = _connect(self._path, patience=1.0)
        try:
            file.executescript(_CREATE)
        except sqlite3.Error:
            file.close()
            self._path.unlink()
            raise
        self._file = file
        return file

    def _prepare(self) -> Path:
        assert self.folder
        self.folder.mkdir(0o700, parents=True, exist_ok=True)
        if not _is_private(self.folder):
            raise OSError("it is another user's, or others can write to it")
        return self.folder

    def _files(self, pattern: str) -> Iterable[Path]:
        with suppress(OSError):
            if self.folder and _is_private(self.folder):
                return list(self.folder.glob(pattern))
        return ()

    def _adopt(self, path: Path, take: Callable[[list[Row]], bool]) -> bool:
        if not path.stat().st_size and path.stat().st_mtime > time.time() - 60:
            return False  # its owner is about to lock it
        with closing(_connect(path, patience=0.0)) as file:
            file.execute("BEGIN EXCLUSIVE")
            if (format := file.execute("PRAGMA user_version").fetchone()[0]) > FORMAT:
                self._log_once(f"The spool's file {path} {newer_format(format, FORMAT)}")
                return False
            query = f"SELECT * FROM calls ORDER BY number LIMIT {_CHUNK}"
            rows = file.execute(query).fetchall() if format else []
            if has_work := any(row[2] for row in rows):
                if not take(rows):
                    return False
                file.execute("DELETE FROM calls WHERE number <= ?", [rows[-1][0]])
                file.execute("COMMIT")
        if len(rows) < _CHUNK:
            path.unlink(missing_ok=True)
        return has_work

    def _failed(self, fault: Exception) -> None:
        self._rests_until = time.monotonic() + REST
        self._log_once(
            f"The spool {self.folder} cannot be used: {getattr(fault, 'strerror', 0) or fault}. "
            "Calls wait in memory, and are lost if the process dies. Give spool= another folder."
        )

    def _log_once(self, message: str) -> None:
        if message not in self._logged:
            self._logged.add(message)
            log.error("%s", message)


def _connect(path: Path, patience: float) -> sqlite3.Connection:
    uri = f"{path.as_uri()}?mode=rw"
    file = sqlite3.connect(uri, patience, isolation_level=None, check_same_thread=False, uri=True)
    try:
        file.executescript(_OPEN)
    except sqlite3.Error:
        file.close()
        raise
    return file


def _is_private(folder: Path) -> bool:
    """Whoever can write there can make calls with our token."""
    found = folder.lstat()
    return sys.platform == "win32" or (found.st_uid == os.geteuid() and not found.st_mode & 0o022)


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:24]
