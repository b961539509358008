"""Files of orders, counts and past decisions, in the shapes that people have them."""

import numpy as np
import pytest

import driftbandit as db

NOW = 1_772_800_000.0  # 6 March 2026


@pytest.fixture
def saved(tmp_path):
    def save(text):
        (tmp_path / "rows.csv").write_text(text.replace("|", "\n"))
        return tmp_path / "rows.csv"

    return save


def means(bandit):
    return pytest.approx({name: arm.mean for name, arm in bandit.results().arms.items()})


@pytest.mark.parametrize(
    "text",
    [
        'Day,Variant,Impr.,Clicks|2026-03-01,a,"1,000",40|2026-03-01,b,100,10|Total,,"1,100",50',
        "date;arm;Unique visitors;conversion_rate|2026-03-01;A;1.000;4%|2026-03-01;B;100;10%",
        "date,time,arm,trials,reward|2026-03-01,09:00,a,1000,40|2026-03-01,09:00,b,100,10",
    ],
)
def test_counts_are_read_as_diagnose_reads_them(saved, text):
    counted = db.Bandit(["a", "b"], clock=lambda: NOW)
    assert counted.record_counts(saved(text)) == 2
    for bandit in counted, db.Bandit(["a", "b"], warm_start=saved(text), clock=lambda: NOW):
        assert means(bandit) == {"a": 0.04, "b": 0.1}


def test_a_visitors_own_visits_are_no_trials(saved):
    path = saved("user_id,arm,visits,converted|1,a,7,1|2,a,3,0|3,b,2,0|4,b,9,0")
    assert means(db.Bandit(["a", "b"], warm_start=path)) == {"a": 0.5, "b": 0}


def test_counts_with_two_readings_are_refused_without_naming_options(saved):
    rows = [f"2026-03-0{day},{arm},{100 * day},{5 * day}" for day in range(1, 5) for arm in "ab"]
    for text, fault in (
        ("|".join(["date,arm,visitors,conversions", *rows]), "keeps growing"),
        ("date,arm,visitors,sessions,conversions|2026-03-01,a,9,20,1", "which column"),
        ("week,arm,trials,reward|1,a,100,5", "holds no dates"),
    ):
        with pytest.raises(db.InputError, match=fault) as refusal:
            db.Bandit(["a", "b"], clock=lambda: NOW).record_counts(saved(text))
        assert "--" not in str(refusal.value)


def test_orders_keep_their_own_times_and_amounts(saved):
    shop = db.Bandit(["a"], sticky_for=10**6, default_reward=0, clock=lambda: NOW)
    shop.choose(key="ann")
    for text, fault in (
        ("user_id,amount,cost|ann,30,4", "could be 'cost', 'amount'"),
        ("user_id,amount,Order date|ann,30,2026-03-06", "no time of day"),
    ):
        with pytest.raises(db.InputError, match=fault):
            shop.reward_keys(saved(text))
    rows = "user_id,amount,Paid at|ann,$30,2026-03-06 12:27|ann,$99,2026-03-01 10:00"
    assert (shop.reward_keys(saved(rows)), shop.stats().arms["a"].total) == (1, 30)
    assert shop.reward_keys(saved("user_id,amount,paid_at|ann,5,46082.5")) == 0  # 1 March


def test_a_warm_start_leaves_out_decisions_whose_orders_have_not_been_reported(sqlite, tmp_path):
    rng, now = np.random.default_rng(0), [NOW]
    with db.Bandit(["a"], store=sqlite, default_reward=0, clock=lambda: now[0]) as bandit:
        for day in range(3):
            made = []
            for _ in range(24):
                now[0] += 3600
                made += bandit.choose_many(20)
            bandit.reward_many((d.id, 1) for d in made if day < 2 and rng.random() < 0.5)
        bandit.export(tmp_path / "log.csv")
    arm = db.Bandit(["a"], warm_start=tmp_path / "log.csv").results().arms["a"]
    assert (arm.trials, arm.mean) == (960, pytest.approx(0.5, abs=0.05))
