"""Open files or a data frame as a table."""

import codecs
import gzip
import io
import os
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, Unpack

from driftbandit.errors import InputError
from driftbandit.tables.delimited import read_delimited
from driftbandit.tables.options import FileOptions, TableOptions
from driftbandit.tables.paths import is_paths, matching, refuse_address, short_names
from driftbandit.tables.records import read_records
from driftbandit.tables.table import FILE_COLUMN, LINES, Table
from driftbandit.tables.text import listing, literal
from driftbandit.tables.typed import read_frame, read_parquet, read_rows
from driftbandit.tables.workbooks import read_workbook
from driftbandit.tables.workspace import Sheet, Workspace

MAX_FILES = 10_000
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")  # xlsx and ods; xls
_WORDS = {"comma": ",", "semicolon": ";", "tab": "\t", "\\t": "\t", "bar": "|", "pipe": "|"}
_WORDS |= {"space": " ", "point": ".", "dot": "."}


def read_table(source: Any, **options: Unpack[TableOptions]) -> Table:
    """Open a data frame, or files: CSV, TSV, Parquet, JSON Lines or xlsx, gzipped or not.

    A pattern or a list of paths gives one table, with each row's file in the column "file name".
    `arm_from_file` adds that column for a single file too. A caller that gives `bad_rows` must
    use only the rows that the table has `kept`.
    """
    if (bad_rows := options.get("bad_rows")) not in (None, "stop", "skip"):
        raise InputError(f"--bad-rows must be stop or skip, not {bad_rows!r}.")
    decimal = _character(options.get("decimal"))
    if decimal not in (None, ".", ","):
        raise InputError(f"--decimal must be point or comma, not {options['decimal']!r}.")
    space = Workspace(None if bad_rows is None else bad_rows == "skip")
    if is_paths(source):
        given = [source] if isinstance(source, str | os.PathLike) else source
        paths = list({os.path.realpath(p): p for each in given for p in matching(each)}.values())
        if len(paths) > MAX_FILES:
            raise InputError(f"The limit is {MAX_FILES:,} files, not {len(paths):,}. Join some.")
        sheets = [_numbered(space, _open(space, path, options)) for path in paths]
        sheet, lacking = sheets[0], dict[str, str]()
        if len(paths) > 1 or options.get("arm_from_file"):
            sheet, lacking = _stacked(space, sheets, paths)
            more = f"{paths[0]} and {len(paths) - 1:,} more"
            space.name = str(given[0]) if len(given) == 1 else more
        table = Table(space, sheet, list(map(str, paths)), lacking)
    else:
        space.name = "the data frame"
        _refuse_others(space, options, "a data frame")
        if options.get("arm_from_file"):
            raise InputError("--arm-from-file needs files, not a data frame.")
        table = Table(space, _numbered(space, read_frame(space, source)), [space.name], {})
    table.decimal, table.time_format = decimal, options.get("time_format")
    table.select(options.get("where"))
    return table


def table_of_rows(name: str, header: list[str], rows: Iterator[Iterable[Any]]) -> Table:
    """Rows of Python's own values, of which few are held at a time."""
    space = Workspace()
    space.name = name
    return Table(space, read_rows(space, header, rows), [name], {})


def _character(given: object) -> str | None:
    return None if given is None else _WORDS.get(str(given).lower(), str(given))


def _refuse_others(space: Workspace, options: FileOptions, kind: str, *allowed: str) -> None:
    for option in ("separator", "encoding", "sheet"):
        if options.get(option) is not None and option not in allowed:
            raise InputError(f"--{option} does not apply to {space.name}, which is {kind}.")


def _open(space: Workspace, path: Path, options: FileOptions) -> Sheet:
    refuse_address(path)
    space.name, encoding = str(path), options.get("encoding") or "UTF-8"
    separator = _character(options.get("separator"))
    if separator is not None and (len(separator) != 1 or separator in '"\r\n\0\x01\x02'):
        raise InputError(f"--separator must be one character or tab, not {separator!r}.")
    try:
        codec = codecs.lookup(str(encoding)).name.replace("utf-8-sig", "utf-8")
        io.TextIOWrapper(io.BytesIO(), codec)  # which refuses codecs that are not for text
    except LookupError:
        raise InputError(f"--encoding: {encoding!r} is unknown. Try utf-16 or cp1252.") from None
    try:
        with path.open("rb") as raw:
            file: Any = gzip.open(raw) if raw.peek(2)[:2] == b"\x1f\x8b" else raw  # noqa: SIM115
            if (start := file.peek(4)[:4]) == b"PAR1":
                _refuse_others(space, options, "Parquet")
                return read_parquet(space, file)
            if start in _WORKBOOKS:
                _refuse_others(space, options, "a workbook", "sheet")
                return read_workbook(space, file, options.get("sheet"))
            text = io.TextIOWrapper(file, codec + "-sig" * (codec == "utf-8"))
            if "json" in "".join(path.suffixes[-2:]).lower() or start.startswith(b'{"'):
                _refuse_others(space, options, "JSON", "encoding")
                return read_records(space, text)
            _refuse_others(space, options, "delimited text", "separator", "encoding")
            return read_delimited(space, text, separator)
    except UnicodeError:
        raise InputError(
            f"{path} is not {encoding} text. Save it as 'CSV UTF-8', or give its --encoding: "
            "utf-16 for Google Ads' and Excel's Unicode text, cp1252 for Excel's CSV."
        ) from None
    except IsADirectoryError:
        raise InputError(f"{path} is a folder. Give a pattern, such as '{path}/*.csv'.") from None
    except (OSError, EOFError, zlib.error) as error:
        reason = getattr(error, "strerror", None) or error
        raise InputError(f"{path} cannot be read: {reason}.") from None


def _numbered(space: Workspace, sheet: Sheet) -> Sheet:
    """Columns of one name become "clicks#1" and "clicks#2". A mere copy loses its name."""
    for name in [name for name, count in Counter(sheet.names).items() if name and count > 1]:
        places = [i for i, other in enumerate(sheet.names) if other == name]
        differ = " OR ".join(f"c{i} IS DISTINCT FROM c{places[0]}" for i in places)
        differs = space.rows(f"FROM {sheet.table} WHERE {differ} LIMIT 1")
        for number, i in enumerate(places, 1):
            sheet.names[i] = f"{name}#{number}" if differs else name * (number == 1)
    return sheet


def _stacked(
    space: Workspace, sheets: list[Sheet], paths: list[Path]
) -> tuple[Sheet, dict[str, str]]:
    """One sheet with the columns matched by name, and for each column a file that lacks it."""
    owns = [
        {name.casefold(): f"c{i}" for i, name in reversed([*enumerate(s.names)])} for s in sheets
    ]
    names: dict[str, str] = {}
    for name in (name for sheet in sheets for name in sheet.names if name):
        names.setdefault(name.casefold(), name)
    space.admit(columns=len(names))
    columns = ", ".join(f"''::VARCHAR AS c{i}" for i in range(len(names) + 1))
    table, lacking = space.stored(f"SELECT 0::BIGINT AS line, {columns} LIMIT 0"), dict[str, str]()
    files: dict[str, list[str]] = {}
    for number, label in enumerate(short_names(paths)):
        sheet, own, file = sheets[number], owns[number], str(paths[number])
        cells = ", ".join([*(own.get(name, "NULL") for name in names), literal(label)])
        [(rows,)] = space.rows(
            f"INSERT INTO {table} SELECT rowid + {1 + number * LINES}, {cells} FROM {sheet.table}"
        )
        lacking = {name: file for key, name in names.items() if key not in own} | lacking
        for note in sheet.notes + ["It has no rows below its header."] * (not rows):
            files.setdefault(note, []).append(file)
    notes = [f"Read {len(paths):,} files: {listing(map(str, paths))}."] * (len(paths) > 1)
    notes += [f"In {listing(named, 3)}: {note}" for note, named in files.items()]
    marks = {sheet.mark for sheet in sheets}
    proven = marks - {"", None}
    mark = proven.pop() if len(proven) == 1 else "" if marks == {""} else None
    guarded = any(sheet.guarded for sheet in sheets)
    return Sheet(table, [*names.values(), FILE_COLUMN], notes, mark, guarded, "line"), lacking
