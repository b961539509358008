"""A real labelled stream that drifts: who flies from JFK to LAX at each time of day."""

from pathlib import Path

import numpy as np

from driftbandit.scenarios.contextual.examples import Examples
from driftbandit.tables import read_table
from driftbandit.tables.times import DAY

_FILE = Path(__file__).parents[2] / "data" / "flights.csv"
_SLOT = 15 * 60  # seconds


def flights(*, horizon: int | None = None) -> Examples:
    """Name each JFK-LAX flight's carrier from its time of day, as the 2013 timetables change."""
    table = read_table(_FILE)
    departures = table.times("departure").values
    order = np.argsort(departures, kind="stable")
    codes, carriers = table.categories("carrier")
    slots = departures[order] % DAY // _SLOT
    notes = [
        "The context is the quarter of an hour in which a flight is due to leave; "
        "the right arm is its carrier.",
        "Data from nycflights13 (CC0) and the US Bureau of Transportation Statistics.",
    ]
    contexts = slots[:, None] == np.unique(slots)
    return Examples("flights", contexts, codes[order], carriers, horizon, notes)
