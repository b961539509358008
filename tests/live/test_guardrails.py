"""Guardrails: their test, their alerts, and keys that leave an arm which breaks one."""

import random

import pytest

import driftbandit as db
from tests.live.support import DAY, play
from tests.naive import monitors as naive

LIMITED = {"objective": {"cost": -1}, "guardrails": {"success": (0.9, None)}}


def providers(rng, cheap=0.99):
    rates, costs = {"cheap": cheap, "dear": 0.99}, {"cheap": 1, "dear": 2}
    return lambda arm: {"success": rng.random() < rates[arm], "cost": costs[arm]}


def guardrail_alerts(alerts):
    return [(a.arm, a.segment, a.metric, a.recovered) for a in alerts if a.kind == "guardrail"]


@pytest.mark.parametrize("seed", range(6))
def test_an_arm_breaks_and_keeps_a_limit_when_the_literal_test_says(seed):
    rng, alerts, places = random.Random(seed), [], []
    draw = [lambda x: 2.0 * (rng.random() < x / 2), lambda x: rng.expovariate(1 / x)][seed % 2]
    values = [draw(mean) for mean in (0.8, 1.6, 0.3, 1.2, 0.2) for _ in range(250)]
    settings = {"objective": {"x": 1}, "guardrails": {"ms": (None, 1)}, "on_change": alerts.append}
    bandit = db.Bandit(["only"], "uniform", **settings)
    for place, value in enumerate(values):
        bandit.reward(bandit.choose().id, {"x": 1, "ms": value})
        places += [place] * (len(guardrail_alerts(alerts)) - len(places))
    assert len(places) >= 2
    assert places == naive.guardrail_turns([value - 1 for value in values])


@pytest.mark.parametrize("broken", ["a", "abcd", "abcde"])
def test_a_broken_guardrail_is_named_with_its_segments_and_each_alert_has_a_recovery(broken):
    rng, alerts = random.Random(0), []
    bandit = db.Bandit(["cheap", "dear"], seed=0, on_change=alerts.append, **LIMITED)
    for call, segment in enumerate("abcde" * 2000):
        is_down = call > 2000 and segment in broken
        play(bandit, providers(rng, 0.5 if is_down else 0.99), 1, segment=segment)
    assert bandit.stats().arms["cheap"].broken_in == {"success": list(broken)}
    assert bandit.stats("e").arms["cheap"].broken_guardrails == ["success"] * ("e" in broken)
    raised = guardrail_alerts(alerts)
    assert raised
    assert {segment for _, segment, _, _ in raised} <= {*broken, None}
    assert {recovered for *_, recovered in raised} == {False}
    for segment in "abcde" * 3000:
        play(bandit, providers(rng), 1, segment=segment)
    for segment in (*broken, None):
        turns = [alert[3] for alert in guardrail_alerts(alerts) if alert[1] == segment]
        assert turns == [False, True] * (len(turns) // 2)
    assert bandit.stats().arms["cheap"].broken_guardrails == []


@pytest.mark.parametrize("segments", [[None], ["eu", "us"]])
def test_keys_leave_an_arm_that_breaks_a_guardrail_with_their_true_probability(segments):
    rng, alerts = random.Random(0), []
    options = {"sticky_for": DAY, "on_change": alerts.append}
    bandit = db.Bandit(["cheap", "dear"], seed=0, **options, **LIMITED)

    def visits(pays):
        requests = ({"key": n % 200, "segment": segments[n % len(segments)]} for n in range(1000))
        return [play(bandit, pays, 1, **request)[0] for request in requests]

    before, during = visits(providers(rng)), visits(providers(rng, cheap=0))
    assert sum(made.arm == "cheap" for made in before) > 800
    assert sum(made.arm == "cheap" for made in during) < 20
    moved = [new for old, new in zip(before, during[:200], strict=False) if new.arm != old.arm]
    assert {(made.arm, made.probability) for made in moved} == {("dear", 1.0)}
    assert guardrail_alerts(alerts)[0][::2] == ("cheap", "success")


def test_an_arm_just_outside_the_limit_does_not_flood_the_operator():
    rng, alerts = random.Random(0), []
    bandit = db.Bandit(["cheap", "dear"], seed=0, on_change=alerts.append, **LIMITED)
    play(bandit, providers(rng, 0.85), 30_000)
    assert 1 <= len(guardrail_alerts(alerts)) <= 7
