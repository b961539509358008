"""Scenarios drawn from a seed."""

import math
from collections.abc import Sequence

import numpy as np

from driftbandit.errors import InputError, whole_number
from driftbandit.limits import MAX_ARMS, MAX_HORIZON, MAX_SEED
from driftbandit.parameters import number_between
from driftbandit.scenarios.piecewise import Piecewise, check_size, stretched

MAX_PERIODS = 100_000  # longer smooth scenarios hold their means for several rounds at a time


class Brownian(Piecewise):
    """Means that wander. `volatility` is each arm's standard deviation a round."""

    volatility: np.ndarray


def switching(
    *,
    arms: int = 5,
    changes: int = 10,
    gap: float | None = None,
    horizon: int = 100_000,
    seed: int = 0,
    noise: float | None = None,
) -> Piecewise:
    """All means are drawn afresh at random rounds; with `gap`, one new arm leads by that much."""
    horizon, n_arms, rng = checked_start(horizon, arms, seed)
    changes = whole_number("changes", changes, 0, horizon - 1)
    check_size("switching", changes + 1, n_arms)
    cuts = np.sort(rng.choice(horizon - 1, changes, replace=False)) + 1
    if gap is None:
        means = rng.random((changes + 1, n_arms))
    else:
        gap = number_between("gap", gap, 0, 1)
        leaders = np.cumsum(rng.integers(1, max(n_arms, 2), changes + 1)) % n_arms
        means = 0.5 + gap * ((leaders[:, None] == np.arange(n_arms)) - 0.5)
    return Piecewise(means, np.diff(np.r_[0, cuts, horizon]), name="switching", noise=noise)


def sinusoids(
    *,
    arms: int = 2,
    cycles: float = 3.0,
    amplitude: float = 0.4,
    horizon: int = 100_000,
    seed: int = 0,
    noise: float | None = None,
) -> Piecewise:
    """Means that swing around ½, evenly out of phase; the seed sets the first phase."""
    horizon, n_arms, rng = checked_start(horizon, arms, seed)
    cycles, amplitude = (
        number_between("cycles", cycles, 0, MAX_PERIODS / 10),
        number_between("amplitude", amplitude, 0, 0.5),
    )
    pulls, starts, notes = _periods(horizon)
    check_size("sinusoids", len(pulls), n_arms)
    turns = cycles * starts[:, None] / horizon + np.arange(n_arms) / n_arms + rng.random()
    means = 0.5 + amplitude * np.sin(2 * math.pi * turns)
    return Piecewise(means, pulls, name="sinusoids", noise=noise, notes=notes)


def brownian_motion(
    *,
    arms: int = 5,
    volatility: float | Sequence[float] = 0.002,
    horizon: int = 100_000,
    seed: int = 0,
    noise: float | None = None,
) -> Brownian:
    """Means that take a normal step every round, reflected at 0 and 1."""
    horizon, n_arms, rng = checked_start(horizon, arms, seed)
    each = [number_between("volatility", value, 0, 1) for value in np.ravel(volatility).tolist()]
    if len(each) not in (1, n_arms):
        raise InputError(f"volatility needs one value, or one for each of the {n_arms} arms.")
    pulls, _, notes = _periods(horizon)
    check_size("brownian-motion", len(pulls), n_arms)
    steps = rng.normal(size=(len(pulls), n_arms)) * each * np.sqrt(pulls)[:, None]
    steps[0] = rng.random(n_arms)
    means = 1 - np.abs(1 - np.cumsum(steps, axis=0) % 2)
    scenario = Brownian(means, pulls, name="brownian-motion", noise=noise, notes=notes)
    scenario.volatility = np.full(n_arms, each)
    return scenario


def checked_start(horizon: int, arms: int, seed: int) -> tuple[int, int, np.random.Generator]:
    """The horizon, the number of arms and the random numbers with which a generator starts."""
    horizon = whole_number("horizon", horizon, 1, MAX_HORIZON)
    return horizon, whole_number("arms", arms, 1, MAX_ARMS), seeded(seed)


def seeded(seed: int) -> np.random.Generator:
    return np.random.default_rng(whole_number("seed", seed, 0, MAX_SEED))


def _periods(horizon: int) -> tuple[np.ndarray, np.ndarray, list[str]]:
    pulls = stretched(np.ones(min(horizon, MAX_PERIODS)), horizon)
    notes = [f"The means are held constant within each of {MAX_PERIODS:,} periods."]
    return pulls, np.cumsum(pulls) - pulls, notes if horizon > MAX_PERIODS else []
