"""Sources whose columns have types: Parquet files, data frames, and a store's rows."""

import json
import shutil
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from itertools import islice
from typing import IO, Any

import duckdb

from driftbandit.errors import InputError
from driftbandit.tables.text import identifier, literal, tidy
from driftbandit.tables.workspace import Sheet, Workspace


def read_parquet(space: Workspace, file: IO[bytes]) -> Sheet:
    with (path := space.new_file()).open("wb") as copy:
        shutil.copyfileobj(file, copy)
    source, units, zones = f"read_parquet({literal(path)})", {}, list[str]()
    space.admit(rows=space.rows(f"SELECT count(*) FROM {source}")[0][0])
    # Parquet has neither durations nor zones, so pandas notes them on the side.
    query = f"SELECT value FROM parquet_kv_metadata({literal(path)}) WHERE key = 'pandas'"
    with suppress(ValueError, LookupError, TypeError, AttributeError):
        for column in json.loads(space.rows(query)[0][0])["columns"]:
            if column["numpy_type"].startswith("timedelta64["):
                units[column["name"]] = column["numpy_type"][12:-1]
            zones += filter(None, [(column.get("metadata") or {}).get("timezone")])
    return _as_text(space, source, {}, units, zones)


def read_frame(space: Workspace, frame: Any) -> Sheet:
    names, zones = {}, []
    if isinstance(frame, Mapping | list) or hasattr(frame, "iloc"):
        import pandas as pd

        try:
            frame = pd.DataFrame(frame)
        except ValueError as error:
            raise InputError(f"The columns do not make a table: {error}.") from None
        if any(frame.index.names) or not pd.api.types.is_integer_dtype(frame.index):
            repeats = set(frame.index.names) <= set(frame.columns)
            frame = frame.reset_index(drop=repeats, allow_duplicates=True)
        columns = list(_scannable(frame.reset_index(drop=True)))
        space.admit(columns=len(columns))
        names = {f"f{i}": name for i, (name, _) in enumerate(columns)}
        zones = [str(cells.dtype.tz) for _, cells in columns if hasattr(cells.dtype, "tz")]
        frame = pd.DataFrame({f"f{i}": cells for i, (_, cells) in enumerate(columns)}, copy=False)
    try:
        space.database.register("frame", frame)
    except duckdb.Error:
        raise InputError(f"Expected a path or a data frame, not {type(frame).__name__}.") from None
    return _as_text(space, "frame", names, {}, zones)


def read_rows(space: Workspace, header: list[str], rows: Iterator[Iterable[Any]]) -> Sheet:
    import pandas as pd

    cells = ", ".join(f"''::VARCHAR AS c{i}" for i in range(len(header)))
    table = space.stored(f"SELECT {cells} LIMIT 0")
    while page := list(islice(rows, 50_000)):
        space.admit(rows=len(page), columns=len(header))
        space.database.register("page", pd.DataFrame(page, dtype=object).astype("string"))
        space.rows(f"INSERT INTO {table} FROM page")
    return Sheet(table, header, line="rowid + 2")  # as in its export


def _scannable(frame: Any, prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Columns of one type each. DuckDB would take an object column's from a sample of its cells."""
    import pandas as pd

    for label, cells in frame.items():
        name = prefix + (" ".join(map(str, label)) if isinstance(label, tuple) else str(label))
        if isinstance(cells.dtype, pd.PeriodDtype):
            yield name, cells.dt.start_time
        elif cells.dtype.kind != "O" and not isinstance(cells.dtype, pd.SparseDtype):
            yield name, cells.dt.as_unit("us") if cells.dtype.kind == "m" else cells
        elif len(filled := cells.dropna()) and all(isinstance(c, Mapping) for c in filled):
            nested = pd.DataFrame(filled.tolist(), filled.index, dtype=object)
            yield from _scannable(nested.reindex(cells.index), f"{name}.")
        else:
            yield name, cells.astype(object).astype("string")


def _as_text(
    space: Workspace, source: str, names: dict[str, str], units: dict[str, str], zones: list[str]
) -> Sheet:
    for zone in ["UTC", *zones[:1]]:  # times are written with their offsets in this zone
        with suppress(duckdb.NotImplementedException):
            space.rows(f"SET TimeZone = {literal(zone)}")
    columns = []
    for i, (column, kind, *_) in enumerate(space.rows(f"DESCRIBE FROM {source}"), 1):
        name, cell = tidy(names.get(column, column)) or f"column {i}", identifier(column)
        if kind.startswith("STRUCT") and kind.endswith(")"):
            for field, inner in space.database.sqltype(kind).children:
                columns.append((f"{name}.{field}", _text(f"{cell}[{literal(field)}]", str(inner))))
        elif name != "__index_level_0__":  # pandas' unnamed index
            columns.append((name, f"{_text(cell, kind)} || {literal(units.get(column, ''))}"))
        elif kind.startswith(("TIMESTAMP", "DATE")):
            columns.append(("index", _text(cell, kind)))
    space.admit(columns=len(columns))
    texts = ", ".join(f"{text} AS c{i}" for i, (_, text) in enumerate(columns))
    return Sheet(space.stored(f"SELECT {texts} FROM {source}"), [name for name, _ in columns])


def _text(cell: str, kind: str) -> str:
    if kind in ("DOUBLE", "FLOAT"):  # a column of integers with gaps is one of floats
        return f"if({cell} = TRY_CAST({cell} AS BIGINT), {cell}::BIGINT::TEXT, {cell}::TEXT)"
    return f"epoch({cell}) || 's'" if kind == "INTERVAL" else f"{cell}::VARCHAR"
