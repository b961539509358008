"""Reads a user's files, data frame or store as a log."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from driftbandit.errors import InputError, refuse_unknown
from driftbandit.logs.log import Log
from driftbandit.logs.options import ReadingOptions
from driftbandit.logs.reading.columns import choose_columns
from driftbandit.logs.reading.rows import read_rows
from driftbandit.logs.stored import is_contextual, store_url, stored_table
from driftbandit.tables import Table, read_table
from driftbandit.tables.options import FileOptions
from driftbandit.tables.paths import is_paths

if TYPE_CHECKING:
    from driftbandit.protocol.settings import Settings

FLIGHTS = Path(__file__).parents[2] / "data" / "flights.csv"


def read_log(source: Any, reading: ReadingOptions, *, with_probabilities: bool = False) -> Log:
    """Read files, a data frame, a store, or the example log "flights"."""
    refuse_unknown("A log", "option", reading, ReadingOptions.__annotations__)
    options: dict[str, Any] = {name: value for name, value in reading.items() if value is not None}
    for name in options.keys() & {"context", "success"}:
        given = options[name]
        options[name] = list(map(str, [given] if isinstance(given, str | int | float) else given))
    table, settings = _open(source, options)
    roles, features = choose_columns(table, options, with_probabilities)
    is_metric = roles["reward"].startswith("metric.")
    waiting = None if "missing_reward" in options else settings
    if settings or is_metric:
        options.setdefault("missing_reward", "skip")
    if settings and settings.minimize and not (is_metric or options.get("maximize")):
        options["minimize"] = True
    log = read_rows(roles, features, waiting)
    del table, roles  # their memory is free before the rows are sorted
    targeted = (settings and is_contextual(settings)) or (features and not options.get("context"))
    return replace(log, targeted=bool(targeted)).in_order()


def _open(source: Any, options: dict[str, Any]) -> tuple[Table, "Settings | None"]:
    if is_paths(source) and isinstance(source, list | tuple):
        if len(source) == 1:
            [source] = source
        elif any(map(store_url, source)):
            raise InputError("A store is read alone. To join it with files, export it first.")
    if url := store_url(source):
        for option in ("trials", "id", "arm_from_file", *FileOptions.__annotations__):
            if option != "where" and options.get(option) not in (None, False, "none"):
                raise InputError(f"--{option.replace('_', '-')} does not apply to a store.")
        table, settings = stored_table(url, options.get("bandit"))
        table.select(options.get("where"))
        return table, settings
    if "bandit" in options:
        raise InputError("--bandit names a bandit in a store, but the log is not a store.")
    shipped = isinstance(source, str) and source == "flights" and not Path(source).is_file()
    table = read_table(FLIGHTS if shipped else source, **{"bad_rows": "stop", **options})
    table.name = source if shipped else table.name
    return table, None
