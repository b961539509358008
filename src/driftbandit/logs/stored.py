"""A live bandit's store, read as a log."""

import os
import re
import sqlite3
from contextlib import closing
from itertools import chain
from pathlib import Path
from typing import Any

from driftbandit.errors import InputError
from driftbandit.evidence.results import Experiment
from driftbandit.tables import Table
from driftbandit.tables.sources import table_of_rows

_URL = re.compile(r"[a-z][a-z0-9+]+://")


def store_url(source: Any) -> str | None:
    """The store's URL, if the source is one or is the path of an SQLite file."""
    if isinstance(source, str) and _URL.match(source):
        if not source.startswith(("sqlite", "postgres")):
            raise InputError("A log is a local file, or a store at sqlite:/// or postgresql://.")
        return source
    if isinstance(source, str | os.PathLike) and os.path.isfile(path := Path(source).expanduser()):
        return f"sqlite:///{path}" if _is_sqlite(path) else None
    return None


def _is_sqlite(path: Path) -> bool:
    """Only SQLite may open it: closing a file drops the locks that our live bandits hold on it."""
    try:
        with closing(sqlite3.connect(f"{path.resolve().as_uri()}?mode=rw", uri=True)) as connection:
            return bool(connection.execute("PRAGMA page_count").fetchone()[0])
    except sqlite3.Error as error:  # the reader of tables, or of stores, says what is wrong
        return error.sqlite_errorcode not in (sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_CANTOPEN)


def stored_table(url: str, bandit: str | None) -> tuple[Table, Experiment]:
    """The bandit's decisions, as its `log` gives them, and its evidence as of its latest event."""
    from driftbandit.live.opening import read_store
    from driftbandit.live.stats import experiment

    name, state, (header, rows) = read_store(url, bandit)
    if (first := next(rows, None)) is None:
        raise InputError(f"The bandit {name!r} has no decisions in its store.")
    return table_of_rows(name, header, chain([first], rows)), experiment(state, None, state.time)
