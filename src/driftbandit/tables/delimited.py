"""Delimited text: find the header, and pass over what is not data."""

import re
from itertools import groupby
from statistics import median_low
from typing import TextIO

from driftbandit.errors import InputError
from driftbandit.tables import names
from driftbandit.tables.numbers import decimal_mark
from driftbandit.tables.text import BLANK, literal, rows_named, tidy
from driftbandit.tables.workspace import MAX_ROW_BYTES, Sheet, Workspace

EDGE = 200  # rows at the top and the bottom that are searched for titles and totals
_END = "\x02"  # a last line of our own: a quote that never closes swallows it
_QUOTED = re.compile(r'(?:^|(?<=[,;\t|])) *"(?:[^"]|"")*+(?:"|\Z)', re.MULTILINE)
# Vowpal Wabbit's text format, and the lines that programs log: a time of day or key=value pairs.
_RECORD = re.compile(r"^(shared|-?\d[-\d.:, ]*('\S*)?) *\|.*[a-zA-Z]|\d\d:\d\d:\d\d|\w=\S+ \w+=")


def read_delimited(space: Workspace, stream: TextIO, separator: str | None) -> Sheet:
    table, fields, separator = _load(space, stream, separator)

    def edge(start: int) -> dict[int, list[str]]:
        near = f"rowid BETWEEN {start} AND {start + EDGE - 1}"
        found = space.rows(f"SELECT rowid + 1, left(COLUMNS(*), 500) FROM {table} WHERE {near}")
        rows = {line: [tidy(cell or "", guarded=True) for cell in row] for line, *row in found}
        return {line: row for line, row in rows.items() if any(row) and row[0] != _END}

    if not (top := edge(0)):
        raise InputError(f"{space.name} is empty.")
    start = _header_line(top)
    header, width = top[start], _span(top[start])
    body = {line: row for line, row in top.items() if line > start}
    if _RECORD.search(separator.join(header[:width])):
        raise InputError(
            f"{space.name} is not a table: it has no header, a first row that names the columns. "
            "Add one, or convert a program's own log format to CSV with a row for each decision."
        )
    used = [i for i in range(width) if header[i] or any(row[i] for row in body.values())]
    first, last, spare = f"c{used[0]}", f"c{width - 1}", f"concat({', '.join(fields[width:])})"
    titles = [line for line in top if line < start]
    notes = [f"Left out {rows_named(titles)}, above the header."] * bool(titles)
    space.rows(
        f"""DELETE FROM {table} WHERE rowid < {start} OR CASE WHEN {first} >= '!' THEN false
        ELSE trim(concat({", ".join(fields)}), ' \t\u00a0{_END}') = '' END"""
    )

    def leave_out(condition: str, reason: str) -> None:
        if lines := space.rows(f"SELECT rowid + 1 FROM {table} WHERE {condition}"):
            notes.append(f"Left out {rows_named([line for (line,) in lines])}, {reason}.")
            space.rows(f"DELETE FROM {table} WHERE {condition}")

    if header[width - 1] >= "A":
        again = f"ltrim({first}, '\ufeff') = {literal(header[used[0]])}"
        leave_out(f"{last} = {literal(header[width - 1])} AND {again}", "a repeated header")
    [(end,)] = space.rows(f"SELECT coalesce(max(rowid), 0) + 1 FROM {table}")
    bottom = dict(reversed(edge(end - EDGE).items()))
    headings = [row[used[0]] for row in (body | bottom).values()]
    for rows in bottom, body:
        for line, row in rows.items():
            heading, *others = filter(None, row)
            is_remark = rows is bottom and width > 1 and not others and not heading[0].isdigit()
            total = next(filter(names.FOOTER.fullmatch, [heading, *row[width:]]), None)
            if not (is_remark or total) or headings.count(heading) > 1:  # that names an arm
                break
            leave_out(f"rowid = {line - 1}", f"which is headed {(total or heading)[:40]!r}")
    ragged = f"{last} IS NULL OR ({fields[width]} IS NOT NULL AND trim({spare}) <> '')"
    cells = f"cells than the {width} of the header (row {start})"
    if space.skips:
        leave_out(ragged, f"with more or fewer {cells}")
    for line, short in space.rows(
        f"SELECT rowid + 1, {last} IS NULL FROM {table} WHERE {ragged} LIMIT 1"
    ):
        raise InputError(
            f"{space.name}, row {line}: {'fewer' if short else 'more'} {cells}. Name every column, "
            "complete every row, and quote cells that hold the separator. If the cells were split "
            f"wrongly, give --separator.{space.skip_advice}"
        )
    columns = {header[i]: [row[i] for row in body.values()] for i in used}
    return Sheet(
        table,
        [header[i] or f"column {i + 1}" * (i in used) for i in range(width)],
        notes,
        decimal_mark(columns, default=None if separator == ";" else ""),
        guarded=True,
    )


def _load(space: Workspace, stream: TextIO, separator: str | None) -> tuple[str, list[str], str]:
    """A table of every line, its fields, and the separator. A short row ends in nulls."""
    quoted = False

    def marked(block: str) -> str:
        nonlocal quoted
        quoted = quoted or '"' in block
        return re.sub(r"(?m)^\n", BLANK + "\n", block) if "\n\n" in "\n" + block else block

    path = space.copy(stream, "\n", marked)
    with path.open("r+", encoding="utf-8", newline="\n") as text:
        sample = _QUOTED.sub("x", "".join(text.readlines(2 * MAX_ROW_BYTES)[:EDGE]))
        text.seek(0, 2)
        text.write(f"\n{_END}\n")
    lines = [line for line in sample.split("\n") if line.strip(BLANK + " ")]

    def even_rows(mark: str) -> int:
        """The most rows in a row that it splits alike. Only the true one includes the header."""
        runs = groupby(line.count(mark) for line in lines)
        return max((len(list(run)) for count, run in runs if count), default=0)

    separator = separator or max("\t;|,", key=even_rows)
    width = 1 + max((line.count(separator) for line in lines), default=0)
    space.admit(columns=width)
    fields = [f"c{i}" for i in range(width + 2)]  # the spare ones catch long rows
    table = space.stored(
        f"""FROM read_csv({literal(path)}, columns = {dict.fromkeys(fields, "VARCHAR")},
        delim = {literal(separator)}, quote = '"', escape = '"', nullstr = {literal(BLANK)},
        auto_detect = false, header = false, null_padding = true, strict_mode = false,
        parallel = {not quoted}, max_line_size = {MAX_ROW_BYTES},
        buffer_size = {4 * MAX_ROW_BYTES})"""
    )
    path.unlink()
    [(ended, count)] = space.rows(f"SELECT bool_or(c0 = '{_END}'), count(*) FROM {table}")
    if not ended:
        raise InputError(f'{space.name}, row {count}: a quotation mark (") is never closed.')
    return table, fields, separator


def _span(row: list[str]) -> int:
    return max(i for i, cell in enumerate(row, 1) if cell)


def _header_line(rows: dict[int, list[str]]) -> int:
    """The first row that names every column of the data, save perhaps an index."""
    body = list(rows.values())[len(rows) // 2 :]
    used = [i for i in range(median_low(map(_span, body))) if any(row[i] for row in body)]
    above = next(iter(rows))
    for line, row in rows.items():
        filled, below = [*filter(None, row)], [*filter(None, rows.get(line + 1, []))]
        numbered = filled == [str(i) for i in range(len(filled))]
        if len(filled) > 1 and all(re.match(r"[-+.]?\d", cell) for cell in filled):
            return line if numbered else above
        # "Dimension, Metric, Metric" only stands above the real header.
        groups = len(set(below)) == len(filled) >= 2 * len(set(filled))
        if all(row[i] for i in used[1:] or used) and not (groups and min(below) >= "A"):
            return line
        above = line if len(filled) > 1 else above
    return above
