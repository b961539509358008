"""JSON records, as lines or as an array.

DuckDB's own records would ignore the case of keys, and guess the order of day and month.
"""

import json
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, TextIO

from driftbandit.errors import InputError
from driftbandit.tables.text import literal, rows_named, tidy
from driftbandit.tables.workspace import MAX_ROW_BYTES, Sheet, Workspace

_DEPTH = 4  # of nested objects that become columns
_MAX_SHAPES = 100_000

Keys = tuple[str, ...]


def read_records(space: Workspace, stream: TextIO) -> Sheet:
    table, notes = _load(space, stream), []
    fields = _fields(space, table)
    lists = [keys for keys, kind in fields.items() if isinstance(kind, list)]
    lists = [keys for keys in lists if isinstance(fields[keys][0], dict)]
    if len(lists) == 1 and space.rows(f"SELECT count(*) FROM {table}") == [(1,)]:  # an API's answer
        notes.append(f"Read the records in {lists[0][-1]!r}.")
        each = f"unnest(json_extract(json, {_pointer(lists[0])})::JSON[])"
        fields = _fields(space, table := space.stored(f"SELECT {each} AS json FROM {table}"))
    good = "coalesce(starts_with(json, '{'), false)"
    if lines := [n for (n,) in space.rows(f"SELECT rowid + 1 FROM {table} WHERE NOT {good}")]:
        if not space.skips:
            raise InputError(
                f'{space.name}, row {lines[0]} is not an object such as {{"arm": "red"}}.'
                + space.skip_advice
            )
        notes.append(f"Left out {rows_named(lines)}: not a JSON object.")
    parents = {keys[:depth] for keys in fields for depth in range(1, len(keys))}
    columns = [keys for keys in fields if keys not in parents or fields[keys] != "NULL"]
    space.admit(rows=space.rows(f"SELECT count(*) FROM {table}")[0][0], columns=len(columns))
    values = f"json_extract_string(json, [{', '.join(map(_pointer, columns))}])"
    each = ", ".join(f"v[{i + 1}] AS c{i}" for i in range(len(columns)))
    cells = space.stored(f"SELECT {each}, good FROM (SELECT {values} v, {good} good FROM {table})")
    space.rows(f"DELETE FROM {cells} WHERE NOT good; DROP TABLE {table}")
    names = [tidy(".".join(keys)) or f"column {i}" for i, keys in enumerate(columns, 1)]
    return Sheet(cells, names, notes)


def _load(space: Workspace, stream: TextIO) -> str:
    with (path := space.copy(stream, "}")).open(encoding="utf-8") as text:
        if not (start := text.read(1000).lstrip()):
            raise InputError(f"{space.name} is empty.")
        source = f"FROM read_json_objects({literal(path)}, maximum_object_size={2 * MAX_ROW_BYTES}"
        is_array = start.startswith("[")
        try:
            return space.stored(f"{source}, format = '{'array' if is_array else 'unstructured'}')")
        except InputError:
            if space.skips and not is_array:
                return space.stored(f"{source}, format = 'newline_delimited', ignore_errors = 1)")
            text.seek(0)  # DuckDB's own count of lines is off by one
            whole = is_array or start.startswith("{\n")
            for before, document in enumerate([text.read()] if whole else text):
                with suppress(RecursionError):
                    try:
                        json.loads(document.rstrip() or "{}")
                    except json.JSONDecodeError as error:
                        raise InputError(
                            f"{space.name}, line {before + error.lineno}, character {error.colno} "
                            f"is not JSON: {error.msg}.{space.skip_advice * (not whole)}"
                        ) from None
            raise


def _fields(space: Workspace, table: str) -> dict[Keys, Any]:
    """Each key that any record has, with DuckDB's name for the type of a value that it holds."""
    shapes = space.rows(
        f"""SELECT json_structure(json) FROM {table} WHERE starts_with(json, '{{')
        GROUP BY 1 ORDER BY min(rowid) LIMIT {_MAX_SHAPES + 1}"""
    )
    if len(shapes) > _MAX_SHAPES:
        raise InputError(f"{space.name} has over {_MAX_SHAPES:,} sets of keys, the limit.")
    fields: dict[Keys, Any] = {}
    try:
        for keys, kind in (leaf for (shape,) in shapes for leaf in _leaves(json.loads(shape))):
            if keys and fields.get(keys, "NULL") == "NULL":
                fields[keys] = "NULL" if kind == "JSON" else kind  # which is an empty object's
    except RecursionError:
        raise InputError(f"{space.name} is nested too deeply. Save flatter records.") from None
    return fields


def _leaves(shape: Any, above: Keys = ()) -> Iterator[tuple[Keys, Any]]:
    if isinstance(shape, dict) and len(above) < _DEPTH:
        for key, value in shape.items():
            yield from _leaves(value, (*above, key))
    else:
        yield above, shape


def _pointer(keys: Keys) -> str:
    """A JSON pointer (RFC 6901) in SQL."""
    return literal("".join("/" + key.replace("~", "~0").replace("/", "~1") for key in keys))
