"""The database and scratch folder in which tables are read, and the sizes that they can take."""

import re
import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TextIO

import duckdb
import numpy as np

from driftbandit.errors import InputError

MAX_COLUMNS = 10_000
MAX_ROW_BYTES = 8_000_000
BYTES_A_ROW = 200  # of memory, to read a row of a log and analyse it
BYTES_A_TEXT = 2000  # to list one distinct text and parse it in Python
_BYTES_A_THREAD = 2**29


@dataclass
class Sheet:
    """One source's cells, as text in the columns c0, c1, ... so that no name reaches a query."""

    table: str
    names: list[str]  # of those columns; "" for one that is not in use
    notes: list[str] = field(default_factory=list)
    mark: str | None = "."  # the decimal mark; "" if a point is usual but unproven
    guarded: bool = False  # whether text may carry the writer's apostrophe
    line: str = "rowid + 1"  # the row number that the user sees


class Workspace:
    """Counts the rows and bytes that are read, so that too many are refused before they fit."""

    def __init__(self, skips: bool | None = None) -> None:
        self.name = ""  # of the source that is being read
        self.skips = skips  # whether bad rows are left out; None if the user has no such choice
        self.skip_advice = " To leave out such rows, give --bad-rows skip." * (skips is False)
        self._folder = TemporaryDirectory(prefix="driftbandit-")
        self._names, self._rows, self._bytes = count(), 0, 0
        self.database = duckdb.connect(
            config={"autoinstall_known_extensions": False, "temp_directory": self._folder.name}
        )
        [(limit, threads)] = self.rows(
            "SELECT current_setting('memory_limit'), current_setting('threads')"
        )
        self.memory = _memory(limit)
        # Past its share DuckDB spills to disk, which leaves room for the arrays made from it.
        self.rows(
            f"""SET enable_progress_bar = false; SET memory_limit = '{self.memory // 4}B';
            SET threads = {max(1, min(threads, self.memory // _BYTES_A_THREAD // 2))}"""
        )

    def __del__(self) -> None:
        self._folder.cleanup()

    def rows(self, query: str) -> list[tuple[Any, ...]]:
        return self._run(lambda: self.database.execute(query).fetchall())

    def arrays(self, query: str) -> list[np.ndarray]:
        """The query's columns, with NaN for a missing number."""
        found = self._run(lambda: self.database.execute(query).fetchnumpy())
        return [np.ma.filled(column, np.nan) for column in found.values()]

    def stored(self, query: str) -> str:
        """The name of a new table that holds the query's rows."""
        self.rows(f"CREATE TABLE t{(number := next(self._names))} AS {query}")
        return f"t{number}"

    def distinct(self, relation: str, text: str) -> tuple[np.ndarray, list[str]]:
        """A code for each row, and the texts that they stand for in order of appearance."""
        text, most = f"coalesce({text}, '')", self.memory // BYTES_A_TEXT
        found = self.stored(
            f"SELECT {text} AS text, min(rowid) AS top FROM {relation} GROUP BY 1 LIMIT {most + 1}"
        )
        if self.rows(f"SELECT count(*) FROM {found}")[0][0] > most:
            raise self.too_large(f"{most:,} different texts in one column")
        ordered = f"SELECT text FROM {found} ORDER BY top"
        self.rows(f"CREATE TYPE {found}_enum AS ENUM ({ordered})")
        [codes] = self.arrays(f"SELECT enum_code({text}::{found}_enum) FROM {relation}")
        return codes, [text for (text,) in self.rows(ordered)]

    def new_file(self) -> Path:
        """DuckDB reads copies, because it takes some paths for patterns or addresses."""
        return Path(self._folder.name, f"copy-{next(self._names)}")

    def copy(self, stream: TextIO, row_end: str, edit: Callable[[str], str] = str) -> Path:
        """Copy text to a new file, and stop as soon as it passes a limit."""
        path, unended = self.new_file(), 0
        with path.open("w", encoding="utf-8", newline="\n") as copy:
            while block := stream.read(1 << 20) + stream.readline(1 << 20):
                if unended + len(block.partition(row_end)[0]) > MAX_ROW_BYTES:
                    raise self._long_row()
                unended = unended * (row_end not in block) + len(block.rpartition(row_end)[2])
                self.admit(rows=block.count("\n") * (row_end == "\n"), size=len(block))
                copy.write(edit(block))
        return path

    def admit(self, *, rows: int = 0, size: int = 0, columns: int = 1) -> None:
        self._rows, self._bytes = self._rows + rows, self._bytes + size
        if self._rows > self.memory // BYTES_A_ROW:
            raise self.too_large(f"{self.memory // BYTES_A_ROW:,} rows")
        if self._bytes > self.memory:
            raise self.too_large(f"{self.memory / 1e9:.1f} GB of unzipped text")
        if columns > MAX_COLUMNS:
            raise InputError(f"{self.name} has more than {MAX_COLUMNS:,} columns, the limit.")
        if not columns:
            raise InputError(f"{self.name} has no columns.")

    def too_large(self, limit: str) -> InputError:
        return InputError(
            f"{self.name} is too large: with {self.memory / 1e9:.1f} GB of memory, the limit is "
            f"{limit}. Read a part of it, or add up its rows by hour and arm."
        )

    def _long_row(self) -> InputError:
        return InputError(
            f"{self.name} has a row of more than {MAX_ROW_BYTES // 10**6} MB, the limit. "
            'Remove the long cells, or close the quotation mark (") that joins rows into one.'
        )

    def _run(self, query: Callable[[], Any]) -> Any:
        try:
            return query()
        except RuntimeError as error:
            if str(error) == "Query interrupted":  # what DuckDB makes of Ctrl-C
                self.database.interrupt()  # or its other threads would run on
                raise KeyboardInterrupt from None
            raise
        except (duckdb.OutOfMemoryException, MemoryError):
            raise self.too_large(f"{self.memory / 4e9:.1f} GB for one column") from None
        except (duckdb.InvalidInputException, duckdb.IOException, duckdb.DataError) as error:
            if re.search("Maximum line size|maximum_object_size", str(error)):
                raise self._long_row() from None
            reason = str(error).splitlines()[0].replace(self._folder.name, "")
            raise InputError(f"{self.name} cannot be read: {reason}") from None


def _memory(duckdb_limit: str) -> int:
    """The bytes this process may use. DuckDB's default is 80% of the machine's or container's."""
    number, unit = duckdb_limit.split()
    limits = [int(float(number) * 1024 ** ("KMGTP".index(unit[0]) + 1) / 0.8)]
    if sys.platform != "win32":
        import resource

        limits += [resource.getrlimit(r)[0] for r in (resource.RLIMIT_AS, resource.RLIMIT_DATA)]
    return min(limit for limit in limits if limit > 0)
