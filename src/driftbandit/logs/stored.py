"""A live bandit's store, read as a log."""

import os
import re
import sqlite3
from contextlib import closing
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

import numpy as np

from driftbandit.errors import InputError
from driftbandit.policies.policy import Trait
from driftbandit.policies.registry import as_policy
from driftbandit.tables import Table, read_table, write_table

if TYPE_CHECKING:
    from driftbandit.protocol.settings import Settings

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


def stored_table(url: str, bandit: str | None) -> tuple[Table, "Settings"]:
    """The bandit's decisions, as its `export` writes them, and its settings."""
    from driftbandit.live.opening import read_store

    name, state, (header, rows) = read_store(url, bandit)
    if (first := next(rows, None)) is None:
        raise InputError(f"The bandit {name!r} has no decisions in its store.")
    with TemporaryDirectory(prefix="driftbandit-") as folder:  # so that no row stays in Python
        write_table(Path(folder, "log.csv"), header, chain([first], rows))
        table = read_table(Path(folder, "log.csv"))
    table.name = name
    default = state.learning.default
    return table, state.settings.model_copy(update={"default_reward": default})


def is_contextual(settings: "Settings") -> bool:
    """Whether a stored bandit's decisions depended on features. Its policy may be a user's own."""
    try:
        return as_policy(settings.policy).has(Trait.CONTEXT)
    except InputError:
        return bool(settings.features)


def settled(
    table: Table, times: np.ndarray, rewards: np.ndarray, settings: "Settings"
) -> np.ndarray:
    """The rewards up to the oldest pending decision, if silence will count as a reward.

    After it only the clicks have come in so far, which would look like a sudden rise.
    """
    pending = np.isnan(rewards) & (times >= times.max() - settings.expire_after)
    if (default := settings.default_reward) is None or not pending.any():
        return rewards
    if (recent := times >= times[pending].min()).all():
        silence = f"{default:g}" if isinstance(default, float | int) else "NUMBER"
        raise InputError(
            f"The first decision of {table.name!r} still awaits its reward. Wait until it "
            f"expires, or give --missing-reward {silence}."
        )
    table.notes.append("The log ends at the oldest decision that still awaits its reward.")
    return np.where(recent, np.nan, rewards)
