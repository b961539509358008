"""Reads a user's files, data frame or store as a log."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from driftbandit.errors import InputError, refuse_unknown
from driftbandit.evidence.results import Experiment
from driftbandit.live.export import Export
from driftbandit.logs.log import Log
from driftbandit.logs.options import ReadingOptions
from driftbandit.logs.reading.columns import choose_columns
from driftbandit.logs.reading.rows import read_rows
from driftbandit.logs.stored import store_url, stored_table
from driftbandit.tables import Table, read_table
from driftbandit.tables.options import FileOptions
from driftbandit.tables.paths import is_paths

FLIGHTS = Path(__file__).parents[2] / "data" / "flights.csv"


def read_log(source: Any, reading: ReadingOptions, *, with_probabilities: bool = False) -> Log:
    """Read files, a data frame, a store, or the example log "flights"."""
    refuse_unknown("A log", "option", reading, ReadingOptions.__annotations__)
    options: dict[str, Any] = {name: value for name, value in reading.items() if value is not None}
    for name in options.keys() & {"context", "success"}:
        given = options[name]
        options[name] = list(map(str, [given] if isinstance(given, str | int | float) else given))
    table, own = _open(source, options)
    # An option that reads a store otherwise than its bandit does asks for other results.
    is_reread = any(given is not False for name, given in options.items() if name != "bandit")
    export = Export.of(table)
    log = read_rows(*choose_columns(table, options, export, with_probabilities), export)
    del table, export  # their memory is free before the rows are sorted
    return (replace(log, experiment=own) if own and not is_reread else log).in_order()


def _open(source: Any, options: dict[str, Any]) -> tuple[Table, Experiment | None]:
    if is_paths(source) and isinstance(source, list | tuple):
        if len(source) == 1:
            [source] = source
        elif any(map(store_url, source)):
            raise InputError("A store is read alone. To join it with files, export it first.")
    if url := store_url(source):
        for option in ("arm_from_file", *FileOptions.__annotations__):
            if option != "where" and options.get(option) not in (None, False, "none"):
                raise InputError(f"--{option.replace('_', '-')} does not apply to a store.")
        table, own = stored_table(url, options.get("bandit"))
        table.select(options.get("where"))
        return table, own
    if "bandit" in options:
        raise InputError("--bandit names a bandit in a store, but the log is not a store.")
    shipped = isinstance(source, str) and source == "flights" and not Path(source).is_file()
    table = read_table(FLIGHTS if shipped else source, **{"bad_rows": "stop", **options})
    table.name = source if shipped else table.name
    return table, None
