import numpy as np
import pytest

import driftbandit as db
from driftbandit.scenarios.schedule import DAY, HOUR

WIDE = "date,pulls,a,b\n2025-03-04,40,0.1,0.2\n2025-03-03,20,0.3,0.2\n2025-03-05,20,0.1,0.2\n"
LONG = "time,arm,rate\n" + "".join(
    f"2025-03-0{day}T00:00:00+09:00,{arm},0.1\n" for day in (3, 4, 5) for arm in "ab"
)


@pytest.fixture
def table(tmp_path):
    def written(text):
        (path := tmp_path / "days.csv").write_text(text)
        return path

    return written


@pytest.mark.parametrize(
    ("name", "days", "even_regret"),
    [
        ("cycles", 14, 1520),
        ("nightly", 28, 1899),
        ("nightly-orders", 28, 1317),
        ("sale-week", 24, 112_340),
        ("dayparts", 35, 2221),
        ("novelty", 24, 1391),
        ("small-shop", 360, 1630),
        ("broken-checkout", 9, 2279),
    ],
)
def test_an_even_split_loses_what_it_does_with_random_arrivals(name, days, even_regret):
    world = db.scenario(name)
    assert world.schedule.days == days
    assert world.fixed_regrets().mean() == pytest.approx(even_regret, rel=0.005)


def test_evenings_are_four_times_as_busy_as_mornings():
    by_hour = np.bincount((db.scenario("cycles").schedule.times % DAY // HOUR).astype(int))
    assert (by_hour.argmin(), by_hour.argmax()) == (7, 19)
    assert by_hour.max() / by_hour.min() == pytest.approx(4, rel=0.02)


def test_a_period_has_its_visits_on_its_own_date(table):
    schedule = db.scenario(table(WIDE), delay="6h").schedule
    assert np.datetime64(int(schedule.start), "s") == np.datetime64("2025-03-03")
    assert np.bincount((schedule.times // DAY).astype(int)).tolist() == [20, 40, 20]
    assert (schedule.delay, schedule.silent, schedule.days) == (6 * HOUR, True, 3)


def test_a_nightly_job_follows_the_tables_own_midnight(table):
    schedule = db.scenario(table(LONG), batch="nightly", horizon=30).schedule
    assert (schedule.reported(0) / HOUR).tolist() == [27] * 10 + [51] * 10 + [75] * 10
    assert not schedule.silent


def test_half_of_the_outcomes_come_within_the_delay(table):
    schedule = db.scenario(table(WIDE), delay="90m", horizon=40_000).schedule
    delays = (schedule.reported(0) - schedule.times) / (1.5 * HOUR)
    assert [(delays < 1).mean(), (delays < 4.7).mean()] == pytest.approx([0.5, 0.9], abs=0.01)


@pytest.mark.parametrize(
    ("options", "silent"),
    [
        ({"rewards": "zero-inflated"}, True),
        ({"rewards": "lognormal"}, False),
        ({"noise": 1}, False),
    ],
)
def test_only_rewards_that_can_be_zero_go_unreported(table, options, silent):
    assert db.scenario(table(WIDE), delay="1h", **options).schedule.silent is silent


def test_dates_that_may_be_days_or_months_apart_are_asked_about(table):
    path = table("date,a,b\n01/02/2025,0.1,0.2\n01/03/2025,0.1,0.2\n01/04/2025,0.1,0.2\n")
    with pytest.raises(db.InputError, match="--day-first or --month-first"):
        db.scenario(path, delay="1h")
    days = [db.scenario(path, delay="1h", day_first=d).schedule.days for d in (False, True)]
    assert days == [3, 89]


def test_a_delay_reaches_every_instance_and_leaves_the_original_alone():
    original = db.scenario("newsletter", horizon=4000)
    changed = db.scenario(original, delay="1m")
    assert [one.instance(7).schedule.delay for one in (original, changed)] == [2 * HOUR, 60]


def test_too_many_visits_are_refused(table):
    with pytest.raises(db.InputError, match="the limit is 20,000,000"):
        db.scenario(table(WIDE), delay="1h", horizon=10**9)
