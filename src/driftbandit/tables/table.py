"""A user's table, whose columns are read as numbers, names or times."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import cached_property
from itertools import chain, groupby
from typing import Any

import numpy as np

from driftbandit.errors import InputError
from driftbandit.tables import numbers, times
from driftbandit.tables.numbers import MISSING, THOUSANDS, Numbers, is_number, read_numbers
from driftbandit.tables.text import LISTED_ROWS, folded, key, listing, literal, rows_named, tidy
from driftbandit.tables.times import Times
from driftbandit.tables.workspace import Sheet, Workspace

FILE_COLUMN = "file name"
LINES = 2**40  # `line` counts on by this many with each file
RARE = 0.2  # of the usual spelling's rows, for another spelling to be a slip
_MINUTES = r"((?:^|\D)\d\d?):([0-5]\d)(?::([0-5]\d(?:[.,]\d+)?))?"
_TIMESTAMP = r"[12]\d{3}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(?:\.\d+)?"
_COUNTERS = {"round", "step", "t", "index", "id", "sequence", "seq", "period", "trial"}


class Table:
    """Columns by name. Every fault is an InputError that names the file, row and column.

    Arrays have a value for every row, also for those that are no longer `kept`.
    """

    decimal: str | None = None  # the mark, if the user gave it
    time_format: str | None = None

    def __init__(
        self, space: Workspace, sheet: Sheet, files: list[str], lacking: dict[str, str]
    ) -> None:
        self._space, self._sheet, self._files, self._lacking = space, sheet, files, lacking
        self._cells = {name: f"c{i}" for i, name in enumerate(sheet.names) if name}
        self._rows, self._samples = sheet.table, dict[str, list[str]]()
        self.name, self.columns = space.name, list(self._cells)
        self._keys = {k: list(same) for k, same in groupby(sorted(self.columns, key=key), key)}
        self.is_stacked = len(files) > 1
        self.notes = sheet.notes  # what was left out or assumed, for the user to see
        self.units: dict[str, str] = {}  # "s", "%" or a currency, for columns read as numbers
        self.selected: dict[str, list[str]] = {}  # the values that the user chose in each column

    def __len__(self) -> int:
        return len(self.kept)

    @cached_property
    def kept(self) -> np.ndarray:
        """For each row, whether it still counts."""
        if not (rows := self._space.rows(f"SELECT count(*) FROM {self._rows}")[0][0]):
            raise InputError(f"{self.name} has no rows below its header.")
        return np.ones(rows, bool)

    def select(self, where: Any) -> None:
        """Keep the rows that match {"os": "ios"} or ["os=ios"]. Call it before any is read."""
        if not isinstance(where, Mapping):
            texts, where = [where] if isinstance(where, str) else where or [], {}
            for name, equals, value in (str(text).partition("=") for text in texts):
                if not equals:
                    raise InputError(f"--where takes COLUMN=VALUE, not {name!r}.")
                where.setdefault(self.column(name.strip(), "--where"), []).append(value)
        for name, given in where.items():
            values = list(map(str, given if isinstance(given, list | tuple | set) else [given]))
            column, before, wanted = self.column(name, "--where"), len(self), list[str]()
            cell = f"coalesce({self._cell(column)}, '')"
            cells = self._space.distinct(self._rows, cell)[1]
            for value in values:
                found = [text for text in cells if folded(self._tidy(text)) == folded(value)]
                if not found:
                    raise InputError(
                        f"--where: no row has {value!r} in {column!r}, only {listing(cells)}."
                    )
                wanted += map(literal, found)
            self._space.rows(f"DELETE FROM {self._rows} WHERE {cell} NOT IN ({', '.join(wanted)})")
            self.selected[column] = values
            del self.kept
            self._note(f"Kept {len(self):,} of {before:,} rows: {column!r} is {listing(values)}.")

    def join(self, column: str, template: str, *parts: str) -> None:
        """From now on, read the column as these parts written into a template such as "{} {}"."""
        cells = (f"replace(trim({self._cell(part)}), ' 00:00:00', '')" for part in parts)
        self._cells[column] = f"format({literal(template)}, {', '.join(cells)})"
        self._samples.pop(column, None)

    def find(self, aliases: Iterable[str]) -> str | None:
        """The column named by the earliest alias, whatever its case, spaces and punctuation."""
        found = next(iter(self.find_all(aliases)), None)
        if found and found.endswith("#1") and f"{found[:-1]}2" in self._cells:
            name = found[:-2]
            raise InputError(
                f"{self.name}: two columns are named {name!r}. "
                f"Rename one, or pick one as '{name}#1' or '{name}#2'."
            )
        return found

    def find_all(self, aliases: Iterable[str]) -> list[str]:
        found = (sorted(self._keys.get(key(alias), ()), key=alias.__ne__) for alias in aliases)
        return list(dict.fromkeys(chain(*found)))

    def column(self, name: str, option: str) -> str:
        """The column that the user named with an option."""
        if (name := tidy(str(name))) in self._cells:
            return name
        found = [other for other in self.columns if other.casefold() == name.casefold()]
        # "Clicks (all)" must not stand in for "Clicks (unique)".
        found = found or [c for c in self.find_all([name]) if "(" not in name or "(" not in c]
        if len(found) > 1:
            raise InputError(f"{option}: {name!r} could be {listing(found)}. Give one exactly.")
        if not found:
            raise InputError(
                f"{option}: {self.name} has no column {name!r}. It has {listing(self.columns)}."
            )
        return found[0]

    def place(self, row: int) -> str:
        """A row's file, and its number there."""
        line = self._value(self._sheet.line, row)
        return f"{self._files[line // LINES]}, row {line % LINES}"

    def fault(self, row: int, column: str, problem: str) -> InputError:
        """An error about one cell. `problem` follows the cell's text, as in "is negative"."""
        text = tidy(self._value(f"left({self._cell(column)}, 99)", row) or "")
        shown = repr(text if len(text) < 60 else text[:57] + "...") if text else "the cell"
        return InputError(f"{self.place(row)}, column {column!r}: {shown} {problem}.")

    def require(self, good: np.ndarray, column: str, problem: str, advice: str = "") -> None:
        """Raise the fault of the first kept row that is not good, or skip all such if asked to."""
        if not (bad := self.kept & ~good).any():
            return
        fault, others = self.fault(int(bad.argmax()), column, problem), (self.kept & good).any()
        if problem in (numbers.AMBIGUOUS, times.AMBIGUOUS):  # any other row could be misread too
            raise fault
        if not (self._space.skips and others):
            skip = self._space.skip_advice * bool(others)
            advice = advice or "Correct such cells, or use another column." * (not skip)
            raise InputError(f"{fault} {advice}".rstrip() + skip)
        first = str(fault).removeprefix(f"{self.name}, ").removesuffix(".")
        self.leave_out(bad, f"which cannot be used ({first})")

    def leave_out(self, rows: np.ndarray, reason: str) -> None:
        """Stop counting these rows, with a note such as "Left out row 6, <reason>."."""
        if (rows := rows & self.kept).any():
            named = [
                f"{line % LINES}" + f" of {self._files[line // LINES]}" * self.is_stacked
                for line in self._array(self._sheet.line)[rows][:LISTED_ROWS].tolist()
            ]
            self.notes.append(f"Left out {rows_named(named, int(rows.sum()))}, {reason}.")
            self.kept &= ~rows

    def sample(self, column: str) -> list[str]:
        """The column's first cells that are not empty."""
        if column not in self._samples:
            cell = self._cells[column]
            query = f"SELECT left({cell}, 200) FROM {self._rows} WHERE {cell} <> '' LIMIT 200"
            texts = (self._tidy(text) for (text,) in self._space.rows(query))
            self._samples[column] = [text for text in texts if text.lower() not in MISSING]
        return self._samples[column]

    def is_numeric(self, column: str) -> bool:
        """Whether most filled cells are numbers, so that a typo is a fault, not a category."""
        return not (cells := self.sample(column)) or 2 * sum(map(is_number, cells)) > len(cells)

    def peek(self, column: str, *, whole: bool = False) -> Numbers:
        """The column as numbers, with its faults listed and not raised."""
        mark, whole = self.decimal or self._sheet.mark, whole and not THOUSANDS.search(column)
        cell, declared = self._cells[column], bool(self.decimal)
        return read_numbers(self._space, self._rows, cell, mark, declared, whole)

    def numbers(
        self, column: str, *, missing: bool = False, whole: bool = False, advice: str = ""
    ) -> np.ndarray:
        """Finite floats, with durations in seconds. `missing` allows empty cells, as NaN."""
        self._cell(column)
        found = self.peek(column, whole=whole)
        values, units = found.values, sorted(found.units)
        for problem, rows in (found.faults | {"is not a finite number": np.isinf(values)}).items():
            self.require(~rows, column, problem, advice)
            values[rows] = np.nan
        self.units[column] = "s" if "s" in units else next(iter(units), "")
        if len(units) > 1:
            raise InputError(
                f"{self.name}: {column!r} mixes {listing(units)}. Convert them to one unit, or "
                "keep the rows of one with --where COLUMN=VALUE."
            )
        if "s" in units:
            self._note(f"Read {column!r} as durations, in seconds.")
        elif re.search(r"[(\[]%[)\]]$", column) and "%" not in units:
            values, self.units[column] = values / 100, "%"
            self._note(f"Read {column!r} as percentages.")
        elif THOUSANDS.search(column):
            values = np.round(1000 * values, 6)
            self._note(f"Read {column!r} as thousands.")
        if not missing:
            self.require(~np.isnan(values), column, "has no value")
        if whole:
            self.require(~(values > np.floor(values)), column, "is not a whole number", advice)
        return values

    def categories(self, column: str, *, missing: bool = False) -> tuple[np.ndarray, list[str]]:
        """A code for each row, and the names that they stand for in order of appearance.

        If `missing` allows empty cells, their name is "".
        """
        len(self)
        codes, texts = self._space.distinct(self._rows, self._cell(column))
        codes, names = _merged(codes, list(map(self._tidy, texts)))
        if "" in names and not missing:
            self.require(codes != names.index(""), column, "is empty")
        return codes, names

    def labels(self, column: str, *, strict: bool = True) -> tuple[np.ndarray, list[str]]:
        """Like `categories`, for names that people type: a rare 'Red' counts as the usual 'red'.

        If both are common, they count as two, which is a fault if `strict`.
        """
        codes, names = self.categories(column, missing=True)
        counts, usual = np.bincount(codes), dict[str, int]()
        for code in np.argsort(-counts, kind="stable").tolist():
            if (main := usual.setdefault(folded(names[code]), code)) == code:
                continue
            if counts[code] <= RARE * counts[main]:
                self._note(f"In {column!r}, read {names[code]!r} as {names[main]!r}.")
                names[code] = names[main]
            elif strict and column not in self.selected:
                problem = (
                    f"looks like {names[main]!r}. Spell them alike or, if they really differ, "
                    "list the values to keep with --where COLUMN=VALUE"
                )
                raise self.fault(int(np.argmax(codes == code)), column, problem)
        return _merged(codes, names)

    def texts(self, column: str) -> list[str]:
        codes, names = self.categories(column, missing=True)
        return [names[code] for code in codes]

    def identities(self, *columns: str, in_file: bool = False) -> np.ndarray:
        """Codes that are equal where all these cells are, and -1 where all are empty."""
        cells = ", ".join(f"trim({self._cells[column]})" for column in columns) or "''"
        # Two of 50 million ids share a 64-bit hash with a chance below 1 in 10,000.
        file = f", ({self._sheet.line}) // {LINES}" * in_file
        hashes = self._array(f"if(concat({cells}) <> '', hash({cells}{file}), 0::UBIGINT)")
        distinct, codes = np.unique(hashes, return_inverse=True)
        return (codes - int(distinct[0] == 0)).astype(np.int32)

    def times(
        self, column: str, *, day_first: bool | None = None, advice: str = "", missing: bool = False
    ) -> Times:
        """Dates, epoch times or plain numbers. A time without a zone is taken as UTC.

        `missing` allows empty cells, as NaN.
        """
        cell = self._cell(column)
        known = self._array(f"coalesce(trim({cell}), '') <> ''") if missing else np.True_
        if self.time_format:
            cell = f"try_strptime(trim({cell}), {literal(self.time_format)})::VARCHAR"
            fits = self._array(f"{cell} IS NOT NULL") | ~known
            self.require(fits, column, "does not fit --time-format")
        elif self.is_numeric(column):
            values = self.numbers(column, advice=advice, missing=missing)
            rows = self.kept & ~np.isnan(values)
            found = times.from_numbers(values[rows], key(column) not in _COUNTERS)
            values[rows] = found.values
            return replace(found, values=values)
        # The long logs that programs write are all of DuckDB's own type, and need no parser.
        if typed := re.fullmatch(f"{_TIMESTAMP}(Z|[+]00(:00)?)?", "".join(self.sample(column)[:1])):
            form = _TIMESTAMP + re.escape(typed[1] or "")
            micros = f"epoch_us(TRY_CAST({cell} AS TIMESTAMP))"
            values = self._array(f"if(regexp_full_match({cell}, '{form}'), {micros} / 1e6, NULL)")
            if not (np.isnan(values) & known).any():
                return Times(values, calendar=True, zone="UTC" * bool(typed[1]))
        # With the minutes and seconds set aside, few distinct texts remain to be parsed.
        cell = f"if({cell} LIKE '__/___/____:%', regexp_replace({cell}, ':', ' '), {cell})"
        hourly = rf"regexp_replace({cell}, '{_MINUTES}', '\1:00')"
        codes, texts = self._space.distinct(self._rows, hourly)
        texts = [self._tidy(text[:200]) for text in texts]
        order = times.day_order(texts) if day_first is None else day_first
        hours, moments, faults = np.full(len(texts), np.nan), [], dict[str, list[int]]()
        for code, text in enumerate(texts):
            try:
                moments.append(times.parse_time(text, order))
                hours[code] = times.timestamp(moments[-1])
            except ValueError as error:
                faults.setdefault(str(error), []).append(code)
        if missing:
            faults.pop(times.EMPTY, None)
        for problem, faulty in faults.items():
            self.require(~np.isin(codes, faulty), column, problem, advice)
        if len({moment.tzinfo is None for moment in moments}) > 1:
            self._note(f"Some times in {column!r} have no zone. They were taken as UTC.")
        [seconds] = self._space.arrays(
            f"""SELECT coalesce(60 * TRY_CAST(c.m AS DOUBLE), 0)
            + coalesce(TRY_CAST(replace(c.s, ',', '.') AS DOUBLE), 0) FROM (SELECT
            regexp_extract({cell}, '{_MINUTES}', ['h', 'm', 's']) AS c FROM {self._rows})"""
        )
        return Times(hours[codes] + seconds, True, *times.own_zone(moments))

    def _cell(self, column: str) -> str:
        if file := self._lacking.get(column):
            raise InputError(
                f"{file} has no column {column!r}, which other files have. "
                "Give it the same name in all, or leave this file out."
            )
        return self._cells[column]

    def _array(self, expression: str) -> np.ndarray:
        len(self)  # which refuses a table without rows
        return self._space.arrays(f"SELECT {expression} FROM {self._rows}")[0]

    def _value(self, expression: str, row: int) -> Any:
        return self._space.rows(f"SELECT {expression} FROM {self._rows} LIMIT 1 OFFSET {row:d}")[0][
            0
        ]

    def _tidy(self, text: str) -> str:
        return tidy(text, self._sheet.guarded)

    def _note(self, note: str) -> None:
        if note not in self.notes:
            self.notes.append(note)


def _merged(codes: np.ndarray, texts: list[str]) -> tuple[np.ndarray, list[str]]:
    names: dict[str, int] = {}
    merged = np.array([names.setdefault(text, len(names)) for text in texts], np.int32)
    return merged[codes], list(names)
