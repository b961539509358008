"""Scenarios whose means are given by a function of the round."""

from collections.abc import Callable, Sequence
from copy import copy
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from driftbandit.errors import InputError, whole_number
from driftbandit.limits import MAX_HORIZON
from driftbandit.scenarios.piecewise import Piecewise, check_size
from driftbandit.scenarios.rewards import Shaped, refuse_noise

MAX_CALLS = 10**7  # of the user's function, which take about ten seconds
_CHUNK = 10_000  # rows that are held as Python objects at one time


def from_function(
    means: Callable[[int], ArrayLike],
    horizon: int,
    *,
    arms: Sequence[str] | None = None,
    name: str = "function",
    noise: float | None = None,
    reward_range: tuple[float, float] | None = None,
    rewards: Any = None,
    hold: int = 1,
) -> Piecewise:
    """A scenario whose means in round t, counting from 0, are exactly `means(t)`.

    Args:
        means: Gives each arm's mean in a round. It may be called at most 10,000,000 times.
        horizon: The number of rounds.
        arms: The arms' names.
        name: The title of its results.
        noise: The standard deviation of normal rewards. Without it, rewards are 0 or 1.
        reward_range: The lowest and the highest reward, if they are not 0 and 1.
        rewards: Another distribution of rewards, as `scenario` takes it.
        hold: Call `means` only every so many rounds, and hold its value in between.

    >>> from_function(lambda t: [0.5, 0.9 if t >= 300 else 0.1], horizon=1000).changes
    1
    """
    horizon = whole_number("horizon", horizon, 1, MAX_HORIZON)
    starts = range(0, horizon, hold := whole_number("hold", hold, 1, MAX_HORIZON))
    if len(starts) > MAX_CALLS:
        raise InputError(
            f"{name}: the function can be called at most {MAX_CALLS:,} times. If the means change "
            f"slowly, pass hold={-(-horizon // MAX_CALLS)} or more, to call it less often."
        )
    table, pulls = tabulated(means, starts, name), np.diff(np.r_[0:horizon:hold, horizon])
    notes = [f"The means are held constant for {hold:,} rounds at a time."] * (hold > 1)
    options = {"arms": arms, "name": name, "reward_range": reward_range, "notes": notes}
    if rewards is None:
        return Piecewise(table, pulls, noise=noise, **options)  # type: ignore[arg-type]
    refuse_noise(noise, rewards)
    return Shaped(table, pulls, rewards, **options)


def tabulated(means: Callable[[int], ArrayLike], steps: range, name: str) -> np.ndarray:
    """[step, arm]: the function's values."""
    if not callable(means):
        raise InputError(f"{name}: means must be a function, not {type(means).__name__}.")
    first = _rows([means(0)], name)
    check_size(name, len(steps), first.shape[1])
    table = np.empty((len(steps), first.shape[1]))
    for start in range(0, len(steps), _CHUNK):
        # Each value is copied at once, since the function may return one array again and again.
        values = [copy(means(step)) for step in steps[start : start + _CHUNK]]
        table[start : start + _CHUNK] = _rows([first[0], *values], name)[1:]
    return table


def _rows(values: list[Any], name: str) -> np.ndarray:
    try:
        if (rows := np.array(values, dtype=float)).ndim == 2:
            return rows
    except (TypeError, ValueError):
        pass
    raise InputError(f"{name}: the means must be equally long rows of numbers, one for each arm.")
