"""Write tables that spreadsheets show as they are, and that the reader gets back unchanged."""

import csv
import gzip
import json
import os
import re
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TextIO

import duckdb
import numpy as np

from driftbandit.errors import InputError
from driftbandit.files import replacing
from driftbandit.tables.text import guard, identifier, literal

Rows = Iterable[Sequence[Any]]
# A spreadsheet splits on its own locale's separator, so a row that holds any is quoted.
_SEPARATORS = re.compile(r"[,;\t|\r\n]")
_SQL_TYPES = {bool: "BOOLEAN", int: "BIGINT", float: "DOUBLE", datetime: "TIMESTAMPTZ"}


def write_table(
    path: str | os.PathLike[str], header: Sequence[str], rows: Rows, private: bool = False
) -> None:
    """Write .csv, .tsv (either with .gz) or .parquet, a row at a time, and whole or not at all.

    A cell is text, a number, a boolean, a datetime or None.
    """
    path = Path(path).expanduser()
    name = path.name.lower()
    if not name.endswith((".csv", ".tsv", ".csv.gz", ".tsv.gz", ".parquet")):
        raise InputError(f"Cannot write {path}: end its name in .csv, .tsv or .parquet.")
    with replacing(path, private) as draft:
        if name.endswith(".parquet"):
            _write_parquet(draft, header, rows)
        else:
            opener: Any = gzip.open if name.endswith(".gz") else open
            with opener(draft, "wt", encoding="utf-8", newline="") as stream:
                tabs = name.removesuffix(".gz").endswith(".tsv")
                write_csv(stream, header, rows, separator="\t" if tabs else ",")


def write_csv(stream: TextIO, header: Sequence[str], rows: Rows, separator: str = ",") -> None:
    """Write to an open stream. Text that a spreadsheet would run gets an apostrophe first."""
    writer = csv.writer(stream, delimiter=separator, lineterminator="\n")
    quoting = csv.writer(stream, writer.dialect, quoting=csv.QUOTE_NONNUMERIC)
    for row in chain([header], rows):
        cells = [guard(cell) if isinstance(cell, str) else cell for cell in row]
        risky = any(isinstance(cell, str) and _SEPARATORS.search(cell) for cell in cells)
        (quoting if risky else writer).writerow(cells)


def _write_parquet(draft: Path, header: Sequence[str], rows: Rows) -> None:
    kinds: list[set[type]] = [set() for _ in header]
    with TemporaryDirectory(prefix="driftbandit-") as folder:
        lines = Path(folder) / "rows"
        with lines.open("w", encoding="utf-8") as stream:
            for row in rows:
                cells = [cell.item() if isinstance(cell, np.generic) else cell for cell in row]
                for seen, cell in zip(kinds, cells, strict=True):
                    seen.add(datetime if isinstance(cell, datetime) else type(cell))
                print(json.dumps(dict(enumerate(cells)), default=_stamp), file=stream)
        types = ", ".join(f"'{i}': '{_sql_type(seen)}'" for i, seen in enumerate(kinds))
        names = ", ".join(f'"{i}" AS {identifier(name)}' for i, name in enumerate(header))
        with duckdb.connect() as database:
            database.execute(
                f"""COPY (SELECT {names} FROM read_json({literal(lines)}, columns = {{{types}}},
                format = 'newline_delimited')) TO {literal(draft.resolve())} (FORMAT parquet)"""
            )


def _stamp(cell: Any) -> str:
    return str(cell.replace(tzinfo=cell.tzinfo or UTC) if isinstance(cell, datetime) else cell)


def _sql_type(kinds: set[type]) -> str:
    kinds = kinds - {type(None)}
    if kinds == {int, float}:
        return "DOUBLE"
    return _SQL_TYPES.get(kinds.pop(), "VARCHAR") if len(kinds) == 1 else "VARCHAR"
