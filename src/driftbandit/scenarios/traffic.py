"""Traffic as a shop or a publisher has it: in real time, with outcomes that come late or nightly.

A level that follows the hour and the day moves all arms together, by more than they differ.
`horizon` is the number of visits, which share a fixed number of days.
"""

from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np

from driftbandit.errors import whole_number
from driftbandit.scenarios.distributions import zero_inflated
from driftbandit.scenarios.generators import seeded
from driftbandit.scenarios.piecewise import Piecewise, stretched
from driftbandit.scenarios.rewards import Shaped
from driftbandit.scenarios.schedule import DAY, HOUR, MAX_VISITS, Schedule

PERIOD = 20  # the means hold for a period of so many visits


def cycles(*, horizon: int = 280_000) -> Piecewise:
    """Nothing changes but the hour and the weekday. Conversions take about ten minutes."""
    schedule = Schedule(arrivals(horizon, 14), 600)
    rates = cycle(period_times(schedule)) * [0.036, 0.030, 0.040, 0.034]
    return on_schedule("cycles", schedule, rates)


def nightly(*, horizon: int = 280_000) -> Piecewise:
    """A nightly job reports every visit's outcome. The best arm changes after two weeks."""
    schedule = Schedule(arrivals(horizon, 28), interval=DAY, silent=False)
    day = period_times(schedule)
    rates = np.where(day < 14, [0.044, 0.050, 0.040, 0.044], [0.044, 0.040, 0.052, 0.044])
    return on_schedule("nightly", schedule, cycle(day) * rates)


def nightly_orders(*, horizon: int = 280_000) -> Piecewise:
    """A nightly job reports only the orders."""
    schedule = Schedule(arrivals(horizon, 28), HOUR, interval=DAY)
    rates = cycle(period_times(schedule)) * [0.045, 0.042, 0.050]
    return on_schedule("nightly-orders", schedule, rates)


def sale_week(*, horizon: int = 288_000) -> Piecewise:
    """Revenue, half a day late. Two sales triple it for all arms."""
    schedule = Schedule(arrivals(horizon, 24), 10 * HOUR, sigma=0.9)
    day = period_times(schedule)
    level = cycle(day) * np.where(np.isin(day // 1, (4, 5, 6, 18, 19)), 3, 1)
    orders = level * [0.034, 0.040, 0.031]
    baskets = [zero_inflated(1 - chances, sigma=0.8) for chances in orders.T]
    made = Shaped(50 * orders, _pulls(schedule), baskets, name="sale-week")
    made.schedule = schedule
    return made


def dayparts(*, horizon: int = 280_000) -> Piecewise:
    """One arm is best by day and another by night, week after week."""
    schedule = Schedule(arrivals(horizon, 35), 300)
    day = period_times(schedule)
    rates = [0.050, 0.050, 0.053] * (1 + np.sin(2 * np.pi * day) * [0.25, -0.25, 0])
    return on_schedule("dayparts", schedule, cycle(day) * rates, ["morning", "evening", "steady"])


def novelty(*, horizon: int = 288_000) -> Piecewise:
    """A new design starts a third better, and ends a tenth worse."""
    schedule = Schedule(arrivals(horizon, 24), 2 * HOUR)
    day = period_times(schedule)
    rates = 0.05 * (np.exp(-day / 4) * [0, 0.45, 0] + [1, 0.9, 0.85])
    return on_schedule("novelty", schedule, cycle(day) * rates, ["old", "new", "plain"])


def newsletter(*, horizon: int = 240_000, seed: int = 0) -> Piecewise:
    """Each morning a mailing goes out within a minute. Clicks come all day, and days differ."""
    mailing, place = np.divmod(np.arange(_visits(horizon)) * 40 / horizon, 1)
    schedule = Schedule(mailing * DAY + 8 * HOUR + 60 * place, 2 * HOUR)
    day = period_times(schedule).astype(int)
    before, after = [0.052, 0.060, 0.048, 0.045, 0.052], [0.052, 0.050, 0.048, 0.045, 0.062]
    level = seeded(seed).lognormal(0, 0.3, 40)[day]
    return on_schedule("newsletter", schedule, level * np.where(day < 22, before, after))


def headlines(*, horizon: int = 240_000, seed: int = 0) -> Piecewise:
    """A story is published every four hours, fades, and is taken down after a day."""
    whole_number("horizon", horizon, 2000, MAX_VISITS)  # so that each story has a period
    rng, published = seeded(seed), np.arange(-5, 36) / 6
    schedule = Schedule(arrivals(horizon, 6), 10, sigma=0.8)
    day, starts = period_times(schedule), np.r_[0, np.cumsum(_pulls(schedule))]
    periods = np.searchsorted(day[:, 0], published[:, None] + [0, 1])
    appeal, days = 0.05 * rng.lognormal(0, 0.4, len(published)), rng.uniform(10, 40, 41) / 24
    rates = np.zeros((len(day), len(published)))
    for story, (first, end) in enumerate(periods):
        age = day[first:end, 0] - published[story]
        rates[first:end, story] = appeal[story] * np.exp(-age / days[story])
    schedule = replace(schedule, lifetimes=starts[periods])
    stories = [f"story {number}" for number in range(1, 42)]
    return on_schedule("headlines", schedule, np.minimum(cycle(day) * rates, 1), stories)


def small_shop(*, horizon: int = 144_000) -> Piecewise:
    """Four hundred visits a day for a year, with seasons. The best arm changes once."""
    schedule = Schedule(arrivals(horizon, 360), 3 * HOUR)
    day = period_times(schedule)
    rates = np.where(day < 200, [0.068, 0.080, 0.060], [0.068, 0.066, 0.082])
    season = 1 + 0.3 * np.sin(2 * np.pi * day / 360)
    return on_schedule("small-shop", schedule, season * cycle(day) * rates)


def broken_checkout(*, horizon: int = 270_000) -> Piecewise:
    """The best checkout stops selling for six hours, twice."""
    schedule = Schedule(arrivals(horizon, 9), 300)
    day = period_times(schedule)
    is_down = (abs(day - 3.725) < 0.125) | (abs(day - 6.825) < 0.125)
    rates = np.where(is_down, [0.052, 0, 0.048], [0.052, 0.060, 0.048])
    return on_schedule("broken-checkout", schedule, cycle(day) * rates)


@lru_cache(maxsize=2)
def arrivals(visits: int, days: int) -> np.ndarray:
    """The times of visits, of which evenings have four times as many as mornings."""
    day = np.linspace(0, days, 288 * days + 1)
    so_far = day - 0.6 / (2 * np.pi) * np.cos(2 * np.pi * (day - 0.55))
    return DAY * np.interp(
        (np.arange(_visits(visits)) + 0.5) * days / visits, so_far - so_far[0], day
    )


def cycle(day: np.ndarray, weekly: float = 0.15) -> np.ndarray:
    """The level, which is highest in the evening and at weekends."""
    weekday = 1 + weekly * np.where(day % 7 >= 5, 1, -0.4)
    return weekday * (1 + 0.3 * np.sin(2 * np.pi * (day - 0.6)))


def period_times(schedule: Schedule) -> np.ndarray:
    """The middle of each period, in days, as a column."""
    pulls = _pulls(schedule)
    return schedule.times[np.cumsum(pulls) - 1 - pulls // 2, None] / DAY


def on_schedule(name: str, schedule: Schedule, rates: np.ndarray, arms: Any = None) -> Piecewise:
    """A scenario with a row of conversion rates for each of `period_times`."""
    made = Piecewise(rates, _pulls(schedule), arms=arms, name=name)
    made.schedule = schedule
    return made


def _pulls(schedule: Schedule) -> np.ndarray:
    return stretched(np.ones(len(schedule.times) // PERIOD or 1), len(schedule.times))


def _visits(horizon: int) -> int:
    return whole_number("horizon", horizon, 1, MAX_VISITS)
