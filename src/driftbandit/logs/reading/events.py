"""Logs with a row for each event, such as a view or a click, and rewards that are words."""

from collections.abc import Sequence

import numpy as np

from driftbandit.errors import InputError
from driftbandit.tables import Table, names
from driftbandit.tables.observations import Observations
from driftbandit.tables.text import listing


def successes(table: Table, column: str, wanted: Sequence[str]) -> np.ndarray:
    """1 where a cell is one of the wanted values, whatever its case, NaN if empty, and else 0."""
    codes, texts = table.categories(column, missing=True)
    folded = [text.casefold() for text in texts]
    for value in (value for value in wanted if value.casefold() not in folded):
        raise InputError(f"--success: no row has {value!r} in {column!r}, only {listing(texts)}.")
    good = np.isin(folded, [value.casefold() for value in wanted])
    if others := listing(text for text, is_good in zip(texts, good, strict=True) if not is_good):
        table.notes.append(f"In {column!r}, {listing(wanted)} is a success, and {others} is not.")
    return np.where(np.array(texts) == "", np.nan, good)[codes]


def join_events(rows: Observations, named: np.ndarray) -> None:
    """Keep each id's exposure, its first row that names an arm, with the rewards from then on."""
    table, column, times = rows.table, rows.roles["id"], rows.times.values
    values, capped = np.nan_to_num(rows.rewards), bool(rows.options.get("success"))
    table.require((ids := table.identities(column)) >= 0, column, "is empty")
    ids, order = ids + 1, np.flatnonzero(table.kept & named)
    # A purchase may carry its user's arm, though the user has not seen it yet.
    is_outcome = (values > 0) & (capped and names.has(rows.roles["reward"], names.EVENT))
    order = order[np.lexsort([values[order], times[order], is_outcome[order], ids[order]])]
    starts, first = order[np.diff(ids[order], prepend=-1) != 0], np.full(ids.max() + 1, -1)
    first[ids[starts]] = starts
    exposure = first[ids]
    table.leave_out(exposure < 0, f"whose {column!r} was never shown an arm")
    if (early := table.kept & (times < times[exposure])).any():
        paid = np.count_nonzero(values[early])
        table.leave_out(early, f"which came before their exposure ({paid:,} with a reward)")
    mixed = np.bincount(ids, table.kept & named & (rows.chosen != rows.chosen[exposure])) > 0
    table.require(~mixed[ids], column, "has rows of more than one arm")
    totals, events = np.bincount(ids, values * table.kept), table.kept.sum()
    rows.rewards = (np.minimum(totals, 1) if capped else totals)[ids]
    table.kept &= exposure == np.arange(len(ids))
    table.notes.append(
        f"Joined {events:,} rows into {table.kept.sum():,} decisions by {column!r}. Each one's "
        f"reward is {'1 if any of its rows is a success' if capped else 'the sum of its rows'}."
    )
