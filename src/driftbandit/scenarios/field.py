"""Rewards as production systems give them: skewed, mostly zero, or interrupted by outages."""

from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from driftbandit.errors import whole_number
from driftbandit.scenarios.distributions import lognormal, timeout, zero_inflated
from driftbandit.scenarios.generators import seeded
from driftbandit.scenarios.piecewise import Piecewise
from driftbandit.scenarios.rewards import Shaped

MAX_OUTAGE_HORIZON = 10**8  # every outage is a period in the table of means
GLITCH = 1e9


def timeouts(*, horizon: int = 50_000) -> Shaped:
    """Latencies in ms. The quickest provider times out on 3% of calls, so is slowest overall."""
    arms = ["quick", "steady", "slow"]
    mixture = _mixture([[100, 140, 200]], 0.25, [[0.03, 0, 0]], 5000)
    return _shaped("timeouts", arms, [1], horizon, *mixture).as_costs()


def timeouts_come_and_go(*, horizon: int = 50_000) -> Shaped:
    """Latencies in ms. For a while, the quickest provider times out on 5% of calls."""
    chances = [[quick, 0.002, 0.001] for quick in (0.001, 0.05, 0.001)]
    arms, mixture = ["quick", "middling", "slow"], _mixture([[300, 450, 600]], 0.4, chances, 10_000)
    return _shaped("timeouts-come-and-go", arms, [3, 3, 4], horizon, *mixture).as_costs()


def brownouts(*, horizon: int = 50_000) -> Shaped:
    """Lognormal latencies in ms. The two quickest regions slow down now and then."""
    usual = [80, 95, 130, 110]
    means = [usual, [240, 95, 130, 110], usual, [200, 300, 130, 110], usual]
    arms, lengths = ["north", "east", "south", "west"], [20, 15, 25, 10, 30]
    return _shaped("brownouts", arms, lengths, horizon, means, lognormal(0.6)).as_costs()


def success_less_cost(*, horizon: int = 50_000) -> Shaped:
    """1 for a success, less a varying fee. The cheapest provider fails most."""
    successes, fees = np.array([0.96, 0.999, 0.998]), np.array([0.01, 0.02, 0.03])
    arms, rewards = ["cheap", "middling", "dear"], [partial(_success_less, fee) for fee in fees]
    return _shaped("success-less-cost", arms, [1], horizon, [successes - fees], rewards)


def revenue(*, horizon: int = 200_000) -> Shaped:
    """Revenue a visitor, mostly zero. The offer with the most orders does not earn the most."""
    orders, baskets = np.array([[0.05, 0.03, 0.04], [0.05, 0.015, 0.04]]), [30, 80, 45]
    arms, rewards = ["discount", "premium", "standard"], [zero_inflated(1 - p) for p in orders.T]
    return _shaped("revenue", arms, [1, 1], horizon, orders * baskets, rewards)


def big_spenders(*, horizon: int = 100_000) -> Shaped:
    """Sales, where one offer is best only because 2% of its sales are very large."""
    mixture = _mixture([[10, 8, 9]], 0.3, [[0, 0.02, 0.002]], 400)
    return _shaped("big-spenders", ["plain", "bundle", "upsell"], [1], horizon, *mixture)


def ratings(*, horizon: int = 30_000) -> Shaped:
    """Ratings of one to five stars, whose leader changes twice."""
    means = [[4.2, 4.04, 3.8, 3.96], [3.88, 4.04, 3.8, 3.96], [3.88, 4.04, 4.28, 3.96]]
    return _shaped("ratings", None, [4, 3, 3], horizon, means, _stars, reward_range=(1, 5))


def glitches(*, horizon: int = 50_000) -> Shaped:
    """Normal readings, of which three are absurd and no part of any arm's mean."""
    means = [[120, 135, 100], [120, 110, 100]]
    return _shaped("glitches", None, [1, 1], horizon, means, _faulty_meter, reward_range=(10, 225))


def flapping(*, horizon: int = 20_000, seed: int = 0) -> Piecewise:
    """Five zones that are either up or down, in spells of very uneven length."""
    horizon, rng = whole_number("horizon", horizon, 1, MAX_OUTAGE_HORIZON), seeded(seed)
    spells = [(200, 60), (120, 120), (300, 200), (60, 150), (150, 80)]
    is_up, pulls = _states([_switches(rng, horizon, *spell, 1.3) for spell in spells], horizon)
    return Piecewise(is_up, pulls, arms=[f"zone {zone}" for zone in "ABCDE"], name="flapping")


def gateways(*, horizon: int = 100_000, seed: int = 0) -> Piecewise:
    """Payment gateways with different success rates, partial outages and hard ones."""
    horizon, rng = whole_number("horizon", horizon, 1, MAX_OUTAGE_HORIZON), seeded(seed)
    partial_outages = [_switches(rng, horizon, 9000, 700, 1.0) for _ in range(4)]
    hard_outages = [_switches(rng, horizon, 6000, 300, 1.2) for _ in range(4)]
    is_up, pulls = _states(partial_outages + hard_outages, horizon)
    means = np.where(is_up[:, :4], 1.0, 0.7) * is_up[:, 4:] * [0.97, 0.95, 0.92, 0.90]
    return Piecewise(means, pulls, arms=[f"gateway {name}" for name in "ABCD"], name="gateways")


def _shaped(
    name: str, arms: Any, lengths: ArrayLike, horizon: int, means: Any, rewards: Any, **more: Any
) -> Shaped:
    """The periods share the horizon in proportion to `lengths`."""
    return Shaped(means, lengths, rewards, arms=arms, name=name, horizon=horizon, **more)


def _mixture(usual: ArrayLike, sigma: float, chances: ArrayLike, value: float) -> tuple[Any, Any]:
    """The means and distributions of lognormal amounts that are sometimes `value` instead."""
    chance = np.array(chances, float)
    means = (1 - chance) * np.array(usual) + chance * value
    return means, [timeout(value, by_period, sigma) for by_period in chance.T]


def _success_less(fee: float, rng: np.random.Generator, means: np.ndarray) -> np.ndarray:
    succeeded = rng.random(len(means)) < means + fee
    return succeeded - rng.uniform(0.5 * fee, 1.5 * fee, len(means))


def _stars(rng: np.random.Generator, means: np.ndarray) -> np.ndarray:
    return 1 + rng.binomial(4, (means - 1) / 4)


def _faulty_meter(rng: np.random.Generator, means: np.ndarray) -> np.ndarray:
    readings, rounds = rng.normal(means, 30), len(means)
    readings[[rounds // 10, 2 * rounds // 3]], readings[rounds // 3] = -GLITCH, GLITCH
    return readings


def _switches(rng: np.random.Generator, horizon: int, up: int, down: int, sigma: float) -> Any:
    """The rounds in which an arm goes down, up, down and so on. Spells have lognormal lengths."""
    lengths, pairs = np.zeros(0), horizon // (up + down) + 10
    start = rng.random()  # the run begins part of the way through a spell
    while lengths[1:].sum() < horizon:
        factors = rng.lognormal(-(sigma**2) / 2, sigma, (pairs, 2))
        lengths = np.append(lengths, factors * [up, down])
    lengths[0] *= start
    rounds = np.cumsum(np.ceil(lengths), dtype=np.int64)
    return rounds[rounds < horizon]


def _states(switches: list[np.ndarray], horizon: int) -> tuple[np.ndarray, np.ndarray]:
    """[period, process]: whether it is up; and each period's length."""
    starts = np.unique(np.concatenate([[0], *switches]))
    so_far = np.array([rounds.searchsorted(starts, "right") for rounds in switches])
    return so_far.T % 2 == 0, np.diff(starts, append=horizon)
