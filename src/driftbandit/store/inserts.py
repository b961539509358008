"""Sends PostgreSQL the rows of an INSERT as one statement, with a JSON array for each column.

A statement for each row costs three to ten times as much CPU time. A long VALUES list would be
another statement to prepare for each number of rows.
"""

import re
from typing import Any, NamedTuple

from pydantic_core import to_json

_INSERT = re.compile(
    r"""(?P<head> \s* INSERT \s+ INTO \s+ (?P<table> \w+) \s* (\( (?P<columns> [\w\s,]+) \))?)
    \s* VALUES \s* \( [?,\s]+ \)
    (?P<tail> \s* (ON \s+ CONFLICT \s* \( (?P<key> [\w\s,]+) \) [^?]*)?)""",
    re.VERBOSE | re.IGNORECASE,
)
# From JSON's text. Through numeric, a whole number may be written as 3.0.
_READERS = {"bytea": "decode({}, 'hex')", "int4": "{}::numeric", "int8": "{}::numeric"}


class BulkInsert(NamedTuple):
    sql: str
    key: list[int]  # the places of the columns after ON CONFLICT

    def values(self, rows: list[Any]) -> list[str] | None:
        """None if two rows have one key, since a statement may change a row only once."""
        columns = list(zip(*rows, strict=True))
        if self.key and len(set(zip(*(columns[n] for n in self.key), strict=True))) < len(rows):
            return None
        return [to_json(one, bytes_mode="hex", inf_nan_mode="strings").decode() for one in columns]


def bulk_insert(sql: str, connection: Any) -> BulkInsert | None:
    """None unless the statement is an INSERT of nothing but its values, perhaps ON CONFLICT (…)."""
    if not (parts := _INSERT.fullmatch(sql)):
        return None
    query = f"SELECT {parts['columns'] or '*'} FROM {parts['table']} LIMIT 0"
    columns = connection.execute(query, prepare=False).description[: sql.count("?")]
    names = [column.name for column in columns]
    key = re.findall(r"\w+", (parts["key"] or "").lower())
    if not set(key) <= set(names):
        return None
    given = [f"c{n}" for n in range(len(columns))]
    read = (
        _READERS.get(column.type_display, "{}::" + column.type_display).format(name)
        for column, name in zip(columns, given, strict=True)
    )
    arrays = ", ".join(["json_array_elements_text(?::json)"] * len(columns))
    rows = f"SELECT {', '.join(read)} FROM ROWS FROM ({arrays}) given({', '.join(given)})"
    return BulkInsert(f"{parts['head']} {rows} {parts['tail']}", list(map(names.index, key)))
