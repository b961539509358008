"""Checks the Markov chains that users give to scenarios and to the index functions."""

from typing import Any

import numpy as np

from driftbandit.errors import InputError
from driftbandit.limits import MAX_MAGNITUDE

MAX_STATES = 500
_ROUNDING = 1e-6  # by which a row's sum may miss 1


def numbers(name: str, given: Any) -> np.ndarray:
    try:
        values = np.array(given, dtype=float, order="C")
    except (TypeError, ValueError):
        raise InputError(f"{name} must be numbers, in equally long rows.") from None
    if not (np.abs(values) <= MAX_MAGNITUDE).all():
        raise InputError(f"{name} must be finite numbers.")
    return values


def one_or_each(name: str, given: Any, low: float, high: float) -> float | tuple[float, ...]:
    """A parameter that is one number for all arms, or one for each."""
    values = numbers(name, given)
    if values.ndim > 1 or not values.size or isinstance(given, bool):
        raise InputError(f"{name} is one number, or one for each arm.")
    if (outside := values[(values < low) | (values > high)]).size:
        raise InputError(f"{name} must be from {low:g} to {high:g}, not {outside[0]:g}.")
    return tuple(values.tolist()) if values.ndim else float(values)


def transition_matrix(name: str, given: Any, states: int | None = None) -> np.ndarray:
    """[state, next state], with rows that sum to 1."""
    matrix = numbers(name, given)
    if matrix.ndim != 2 or not 0 < len(matrix) == matrix.shape[1]:
        raise InputError(f"{name} must be a square matrix, not of shape {matrix.shape}.")
    if states not in (None, len(matrix)):
        raise InputError(f"{name} must have {states} states, not {len(matrix)}.")
    if len(matrix) > MAX_STATES:
        raise InputError(f"{name} has {len(matrix):,} states. The limit is {MAX_STATES}.")
    for state, row in enumerate(matrix):
        if row.min() < 0:
            raise InputError(f"{name}: the row of state {state} has a negative probability.")
        if abs(row.sum() - 1) > _ROUNDING:
            raise InputError(f"{name}: the row of state {state} sums to {row.sum():.7g}, not 1.")
    return matrix / matrix.sum(axis=1, keepdims=True)


def state_rewards(name: str, given: Any, states: int) -> np.ndarray:
    rewards = numbers(name, given)
    if rewards.shape != (states,):
        raise InputError(f"{name} must hold one number for each of the {states} states.")
    return rewards


def chances(name: str, given: Any) -> np.ndarray:
    values = numbers(name, given)
    if (outside := values[(values < 0) | (values > 1)]).size:
        raise InputError(f"{name} must be from 0 to 1, not {outside[0]:g}.")
    return values


def check_channels(stay_good: Any, turn_good: Any) -> None:
    if np.any((stay_good == 1) & (turn_good == 0)):
        raise InputError("A channel with stay_good=1 and turn_good=0 has no steady state.")
