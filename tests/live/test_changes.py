"""Alerts of changes, through a bandit's public methods."""

import copy
import math
import random

import numpy as np
import pytest

import driftbandit as db
from driftbandit.evidence import steps
from driftbandit.evidence.evidence import SCATTER, SUM, N
from tests.live.support import DAY, HOUR, Clock, convert, play
from tests.naive import monitors as naive


class Site:
    """A call each second. Arms other than "a" succeed in 70%, unless they are told otherwise."""

    def __init__(self, policy="uniform", arms="ab", seed=0, **settings):
        self.rng, self.clock, self.alerts = random.Random(seed), Clock(), []
        options = {"clock": self.clock, "on_change": self.alerts.append}
        self.bandit = db.Bandit(list(arms), policy, seed, **options, **settings)

    def run(self, calls, pays, segments=(None,)):
        """`pays(arm, segment)` is a reward, or the chance of a 1 if it is between 0 and 1."""
        for _ in range(calls):
            self.clock.now += 1
            made = self.bandit.choose(segment=(segment := self.rng.choice(segments)))
            paid = pays(made.arm, segment)
            is_chance = isinstance(paid, float) and 0 < paid < 1
            self.bandit.reward(made.id, self.rng.random() < paid if is_chance else paid)
        return self

    def spells(self, *spells, other=0.7):
        for rate, calls in spells:
            self.run(calls, lambda arm, _, rate=rate: rate if arm == "a" else other)
        return self

    def told(self):
        return [(alert.arm, alert.recovered) for alert in self.alerts]

    def listed(self, segment=None):
        return [change for change in self.bandit.stats(segment).changes if change.kind == "mean"]


@pytest.mark.parametrize("seed", range(8))
def test_the_likeliest_step_is_that_of_the_literal_search(seed):
    rng = np.random.default_rng(seed)
    draw = [lambda n, x: 1.0 * (rng.random(n) < x), lambda n, x: 1e6 + rng.lognormal(x, 1, n)]
    periods = [draw[seed % 2](rng.integers(12), 0.2 + 0.5 * (p > 4 * seed)) for p in range(40)]
    cells = np.zeros((4, len(periods), 1))
    for place, x in enumerate(periods):
        if len(x):
            cells[[N, SUM, SCATTER], place, 0] = len(x), x.sum(), len(x) * x.var()
    step = steps.likeliest_step(steps.running_sums(cells, 0, 0), 0, math.nan, 0.0)
    found = step.evidence, step.split, step.before.mean, step.after.mean
    assert found == pytest.approx(naive.likeliest_step([x.tolist() for x in periods]))


@pytest.mark.parametrize(("usual", "failing", "seen"), [(0.95, 0, 24), (0.9, 0.1, 50)])
@pytest.mark.parametrize("longer", [0, 3000])
def test_an_outage_gives_one_alert_and_one_recovery(usual, failing, seen, longer):
    site = Site().spells((usual, 4000), (failing, seen))
    [alert] = site.alerts
    assert (alert.arm, alert.recovered) == ("a", False)
    assert alert.time - Clock().now == pytest.approx(4000, abs=20)
    assert alert.before == pytest.approx(usual, abs=0.02)  # three standard errors
    site.spells((failing, longer), (usual, 3000))
    assert site.told() == [("a", False), ("a", True)]
    [change] = site.listed()
    assert change.recovered
    assert change.after < 0.3


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("failing", [0, 0.1, 0.5])
def test_an_outage_is_told_though_the_default_policy_leaves_the_arm(failing, seed):
    site = Site("tracker", "abc", seed).spells((0.95, 4000), (failing, 2000))
    assert site.told() == [("a", False)]
    assert site.spells((0.95, 8000)).told() == [("a", False), ("a", True)]


def test_a_change_is_revised_as_evidence_arrives():
    site = Site()
    for level, calls in ((120, 2000), (900, 24), (900, 5000)):
        site.run(
            calls, lambda arm, _, x=level: site.rng.gauss(1, 1 / 6) * (x if arm == "a" else 200)
        )
        assert len(site.alerts) == (level == 900)
    [late] = site.listed()
    assert late.before == pytest.approx(120, abs=2)
    assert late.after == pytest.approx(900, abs=9)  # three standard errors


def test_more_timeouts_among_usual_latencies_are_noticed():
    def latency(arm, timeouts):
        is_timeout = site.rng.random() < (timeouts if arm == "a" else 0.01)
        return 3e4 if is_timeout else site.rng.lognormvariate(5, 0.3)

    site = Site()
    site.run(6000, lambda arm, _: latency(arm, 0.01)).run(400, lambda arm, _: latency(arm, 0.25))
    [alert] = site.alerts
    assert alert.after > 5 * alert.before


@pytest.mark.parametrize(
    ("rates", "recovered"),
    [((0.5, 0, 0.95), [True, True]), ((0.7, 0.1, 0.7), [False, True])],
)
def test_a_way_back_undoes_the_steps_that_it_climbs(rates, recovered):
    site = Site().spells(*((rate, 2000) for rate in (0.95, *rates)))
    assert site.told() == [("a", False), ("a", False), ("a", True)]
    assert [change.recovered for change in site.listed()] == recovered


def test_a_failure_after_a_gain_is_no_recovery():
    assert Site().spells((0.6, 6000), (0.8, 6000), (0, 200)).told() == [("a", False)] * 2


def test_steady_skewed_rewards_and_lone_wild_ones_raise_no_alert():
    site = Site(arms=["wild", "sales", "Pareto", "ones"])
    draws = {
        "wild": lambda rng: 1e12 if rng.random() < 3e-4 else rng.gauss(5, 1),
        "sales": lambda rng: (rng.random() < 0.03) * (1 + rng.lognormvariate(3, 1.5)),
        "Pareto": lambda rng: rng.paretovariate(1.1),
        "ones": lambda rng: 1,
    }
    assert site.run(60_000, lambda arm, _: draws[arm](site.rng)).alerts == []


def test_reloads_and_units_change_nothing():
    def told(reload=False, scale=lambda x: x):
        site = Site()
        for rate in [0.9, 0.9, 0.9, 0.1] * 3:
            site.bandit = copy.deepcopy(site.bandit) if reload else site.bandit
            site.run(200, lambda arm, _, x=rate: scale(int(site.rng.random() < (arm > "a" or x))))
        return [(change.time, change.recovered) for change in site.listed()]

    assert [recovered for _, recovered in told()] == [True, True, False]
    assert told() == told(reload=True) == told(scale=lambda x: 1e9 * x)


def test_changes_leave_with_their_arm():
    site = Site(arms="cab").spells((0.95, 2000), (0, 200))
    site.bandit.remove_arm("c")
    assert site.spells((0.95, 200)).told() == [("a", False), ("a", True)]
    site.bandit.remove_arm("a")
    assert site.listed() == []


@pytest.mark.parametrize("policy", ["uniform", "tracker"])
@pytest.mark.parametrize("swing", ["steps", "cycle"])
def test_a_swing_of_all_arms_raises_no_alert(policy, swing):
    def rate(arm, _):
        time = (site.clock.now - Clock().now) / 5000
        level = 0.7 + 0.3 * (time % 1 < 0.7 if swing == "steps" else math.sin(3 * time))
        return level * {"a": 0.9, "b": 0.8, "c": 0.7}[arm]

    site = Site(policy, "abc")
    assert site.run(20_000, rate).alerts == []


def test_a_gentle_fall_is_found_under_a_swing():
    def rate(arm, _):
        time = site.clock.now - Clock().now
        return 0.4 * (1 + 0.4 * math.sin(time / 300)) * (0.75 if arm == "a" and time > 12e3 else 1)

    site = Site(arms="abc")
    assert site.run(24_000, rate).told() == [("a", False)]
    assert site.alerts[0].time - Clock().now == pytest.approx(12e3, abs=1500)


def shop(delay, rate, policy="tracker"):
    """Gives the alerts of ten days, with 4,300 visits a day and a daily cycle."""
    clock, alerts, usual = Clock(), [], {"a": 0.08, "b": 0.06, "c": 0.05}
    bandit, start = db.Bandit(usual, policy, 0, clock=clock, on_change=alerts.append), clock.now

    def swung(arm, time):
        level = 1 + 0.3 * math.sin(2 * math.pi * time / DAY)
        return usual[arm] * level * rate(arm, (time - start) / DAY)

    convert(bandit, clock, swung, delay, 10 * DAY // 20, 20)
    return [(alert.arm, alert.recovered) for alert in alerts]


DELAYS = {
    "minutes": lambda rng, arm, time: rng.expovariate(1 / 600),
    "hours": lambda rng, arm, time: rng.expovariate(1 / (HOUR * (6 if arm == "a" else 1))),
    "nightly": lambda rng, arm, time: DAY - time % DAY,
    "a night is missed": lambda rng, arm, time: DAY * (1 + (time // DAY % 6 == 2)) - time % DAY,
}


@pytest.mark.parametrize("delay", DELAYS)
def test_a_sale_and_late_orders_raise_no_alert(delay):
    assert shop(DELAYS[delay], lambda arm, day: 2.5 if 5 < day < 7 else 1) == []


def test_orders_that_stall_for_all_arms_raise_no_alert():
    def delay(rng, arm, time):
        return max(rng.expovariate(1 / 600), (time % (6 * DAY) > 5.5 * DAY) * (-time % DAY))

    assert shop(delay, lambda arm, day: 1) == []


@pytest.mark.parametrize("delay", ["minutes", "nightly"])
def test_a_leader_that_stops_converting_is_told_of(delay):
    assert shop(DELAYS[delay], lambda arm, day: arm != "a" or day < 6) == [("a", False)]


def in_segments(rate, broken):
    return lambda arm, segment: 0.7 if arm != "a" else rate if segment in broken else 0.95


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("policy", ["uniform", "tracker"])
def test_a_fall_in_one_segment_stands_and_belongs_to_it(policy, seed):
    site, segments = Site(policy, seed=seed), ("eu", "us")
    site.run(4000, in_segments(0, ()), segments).run(8000, in_segments(0.1, ["eu"]), segments)
    assert [(a.arm, a.segment, a.recovered) for a in site.alerts] == [("a", "eu", False)]
    [change] = site.listed()
    assert (change.segment, change.recovered) == ("eu", False)
    assert change.after < 0.35  # of a dozen rewards at least, with a standard error of 0.09
    assert (site.listed("eu"), site.listed("us")) == ([change], [])


@pytest.mark.parametrize("policy", ["uniform", "tracker"])
def test_an_outage_in_many_segments_is_told_once(policy):
    site, segments = Site(policy), [f"site {number}" for number in range(20)]
    for broken in ((), segments, ()):
        site.run(6000, in_segments(0, broken), segments)
    assert [(a.segment, a.recovered) for a in site.alerts] == [(None, False), (None, True)]


@pytest.mark.parametrize("seed", range(4))
def test_an_outage_in_most_segments_is_not_over_when_traffic_has_left_them(seed):
    site = Site("tracker", seed=seed)
    site.run(5000, in_segments(0, ()), "vwxyz").run(15_000, in_segments(0.2, "wxyz"), "vwxyz")
    assert {recovered for _, recovered in site.told()} == {False}
    assert {change.segment for change in site.listed()} <= {None, *"wxyz"}


def test_a_new_mix_of_segments_is_no_change():
    site, pays = Site(), in_segments(0.1, ["eu"])
    for segments in (("eu", "us"), ("us",), ("eu",), ("us",)):
        site.run(2000, pays, segments)
    assert site.alerts == []


def test_a_metric_with_a_guardrail_is_watched_though_it_is_no_part_of_the_objective():
    site = Site(objective={"sold": 1}, guardrails={"ms": (None, 500)})
    for slow in (100, 300):
        site.run(
            2000, lambda arm, _, ms=slow: {"sold": 1, "ms": ms if arm == "a" else 100, "x": ms}
        )
    assert site.told() == [("a", False)]
    assert [(c.metric, c.before, round(c.after, -1)) for c in site.listed()] == [("ms", 100, 300)]


def test_an_outage_outlasts_hundreds_of_changes_of_another_arm():
    bandit = db.Bandit(["down", "flaps"], "uniform", 0, clock=Clock())
    play(bandit, lambda arm: 1.0, 400)
    for level in [0.0, 1.0] * 220:
        play(bandit, lambda arm, level=level: level * (arm == "flaps"), 60)
    assert [change.arm for change in bandit.stats().changes if not change.recovered] == ["down"]
