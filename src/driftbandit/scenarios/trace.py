"""Measured values, played as they are."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from driftbandit.errors import InputError
from driftbandit.limits import MAX_MAGNITUDE
from driftbandit.parameters import number_between
from driftbandit.scenarios.piecewise import NO_PULLS, Piecewise

_ANY = -MAX_MAGNITUDE, MAX_MAGNITUDE
_FIXED = ("horizon", "noise", "label")


class Trace(Piecewise):
    """A period a round, whose "means" are the rewards themselves."""

    benchmark = "each round's best value"


def from_trace(
    values: Any,
    *,
    arms: Sequence[str] | None = None,
    name: str | None = None,
    minimize: bool = False,
    maximize: bool = False,
    reward_range: tuple[float, float] | None = None,
    **reading: Any,
) -> Trace:
    """A scenario that pays these values as they are: a row a round, and a column an arm.

    Args:
        values: An array, a data frame or a file.
        arms: The arms' names, in place of those in the table.
        name: The title of its results.
        minimize: The values are costs or latencies.
        maximize: More is better, although the values look like costs or times.
        reward_range: Mapped onto [0, 1] for the policies that need it, which get values
            outside it clipped. By default it holds all the values.
        **reading: How to read the table, as for `read_scenario`; for example `fill`.

    >>> from_trace([[120, 95], [5000, 101], [118, 99]], minimize=True)
    <Scenario trace: 2 arms, 3 rounds>
    """
    from driftbandit.scenarios.table import read_scenario  # reports need `Trace` without it
    from driftbandit.tables.observations import placeholders

    for option in _FIXED:
        if option in reading:
            raise InputError(f"A trace is played as it is, so it takes no {option}.")
    if minimize and maximize:
        raise InputError("Give only one of --minimize and --maximize.")
    table = read_scenario(values, noise=0, maximize=minimize or maximize, **reading)  # as written
    if table.has_own_pulls and (table.pulls != 1).any():
        raise InputError(f"{table.name}: a trace has a row a round, so it takes no pulls column.")
    notes = [note for note in table.notes if not note.startswith(NO_PULLS)]
    if minimize and len(marks := table.means[placeholders(table.means)]):
        raise InputError(
            f"{table.name}: {len(marks):,} of the costs are {marks[0]:g}, and no other is "
            "negative. If they mark failures, replace them by what a failure costs."
        )
    notes.append(
        "Regret is against each round's best value, which no policy can foresee. Every run plays "
        "the same values, so errors cover only the policies' own randomness."
    )
    trace = Trace(
        table.means,
        np.ones(len(table.means)),
        arms=table.arms if arms is None else arms,
        labels=table.labels,
        name=name or ("trace" if table.name in ("array", "table") else table.name),
        noise=0,
        notes=notes,
    )
    trace.dates = table.dates
    if reward_range is not None:  # unlike a mean, a single value may lie outside it
        low, high = (number_between("reward_range", end, *_ANY) for end in reward_range)
        if not low < high:
            raise InputError(f"The reward range must be lowest first, not {reward_range!r}.")
        trace.reward_range = low, high
    return trace.as_costs() if minimize else trace
