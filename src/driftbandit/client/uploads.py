"""Orders or counts as a request's body. The service reads a table, so we need no library for it."""

import os
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, get_args

from pydantic_core import to_json

from driftbandit.errors import InputError
from driftbandit.protocol.requests import Arguments
from driftbandit.protocol.values import checked, list_of_any
from driftbandit.protocol.wire import MAX_UPLOAD_BYTES, TableFormat

MAX_ROWS = 10**6


def upload(field: str, given: Any, model: type[Arguments]) -> tuple[bytes, str | None]:
    """The body, and its format if it is a file's."""
    if isinstance(given, str | os.PathLike):
        body, format = _file(field, Path(given).expanduser())
    elif hasattr(given, "write_csv") or hasattr(given, "to_csv"):
        body, format = _frame(field, given)
    else:
        rows = given.to_pylist() if hasattr(given, "to_pylist") else given  # Arrow's
        for place, row in enumerate(rows := checked(field, list_of_any(MAX_ROWS), rows)):
            try:
                rows[place] = {name: value for name, value in model.of(row) if value is not None}
            except InputError as error:
                raise InputError(f"{field}[{place}]: {error}") from None
        body, format = to_json({field: rows}), None
    if len(body) > MAX_UPLOAD_BYTES:
        raise InputError(f"{field} may take at most {MAX_UPLOAD_BYTES:,} bytes. Send them by day.")
    return body, format


def _file(field: str, path: Path) -> tuple[bytes, str | None]:
    formats = get_args(TableFormat)
    if not (format := next((f for f in formats if path.name.lower().endswith(f".{f}")), None)):
        raise InputError(f"{field}: a file's name must end in one of {', '.join(formats)}.")
    try:
        with path.open("rb") as file:
            return file.read(MAX_UPLOAD_BYTES + 1), format
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None


def _frame(field: str, frame: Any) -> tuple[bytes, str | None]:
    with TemporaryDirectory() as folder:
        path = Path(folder, "frame.csv")
        if hasattr(frame, "iloc"):  # pandas, whose index is a column if it has a name
            frame.to_csv(path, index=any(frame.index.names))
        else:  # Polars or DuckDB
            frame.write_csv(str(path))
        return _file(field, path)
