"""Files written by every earlier format open whole, and go on working."""

import json
import shutil
from pathlib import Path

import pytest

import driftbandit as db
from driftbandit.evidence.periods import TOTAL, TRIALS
from driftbandit.protocol.codec import FORMAT
from tests.live.formats.make import reward_of

FOLDER = Path(__file__).with_name("formats")
EXPECTED = {
    k: v for f in FOLDER.glob("expected-*.json") for k, v in json.loads(f.read_text()).items()
}


def pooled_lift(bandit):
    """As format 2 had it: over all the trials at once, and not period by period."""
    if lift := bandit._journal.state.learning.lift:
        sums = lift.stream.view().evidence.periods
        ours, holdout = sums.cells[: sums.count].sum(axis=0)
        return ours[TOTAL] / ours[TRIALS] - holdout[TOTAL] / holdout[TRIALS]


def test_every_format_is_archived():
    for version in range(1, FORMAT + 1):
        assert f"store-{version}.db:plain" in EXPECTED
        assert f"plain-{version}.npz:plain" in EXPECTED


@pytest.mark.parametrize("archived", EXPECTED)
def test_an_archived_bandit_opens_whole(archived, tmp_path, clock):
    (file, name), expected = archived.split(":"), EXPECTED[archived]
    path, clock.now = shutil.copy(FOLDER / file, tmp_path), expected["now"]
    if file.endswith(".db"):
        bandit = db.Bandit(store=path, name=name, clock=clock)
    else:
        bandit = db.Bandit.load(path, clock=clock)

    stats, pooled = bandit.stats(), pooled_lift(bandit)
    settings = expected["settings"] | {"max_pending": None}
    assert settings.items() <= json.loads(json.dumps(bandit.settings)).items()
    for count in ("decisions", "rewards", "pending", "expired", "refused"):
        assert getattr(stats, count) == expected["stats"][count] > 0
    assert list(stats.arms) == list(expected["stats"]["arms"])
    for arm, was in expected["stats"]["arms"].items():
        for field in ("decisions", "rewards", "pending", "paused"):
            assert getattr(stats.arms[arm], field) == was[field]
    # Each release has its own estimator, but their intervals must meet.
    blue, was = stats.arms["blue"], expected["stats"]["arms"]["blue"]
    assert 0 < max(blue.low, was["low"]) < min(blue.high, was["high"])
    assert blue.total == pytest.approx(was.get("total", blue.rewards))
    assert list(bandit.choose(**expected["asked"])) == expected["decision"]
    assert bandit.reward(expected["waiting"], reward_of(1, expected["settings"]))
    for segment, decisions in expected.get("segments", {}).items():
        assert bandit.stats(segment).decisions == decisions
    if adjusted := expected.get("adjusted"):
        again = reward_of(0.5, expected["settings"])
        assert not bandit.adjust(adjusted, again, idempotency_key="second order")
        assert stats.cancelled == expected["stats"]["cancelled"] == 1
        if lift := expected["stats"]["lift"]:
            assert lift["value"] == pytest.approx(pooled if "-2." in file else stats.lift.value)
    if test := expected.get("test"):
        assert (stats.waiting, stats.unmatched) == (1, 1)
        assert (bandit.record_counts(test["counts"]), bandit.reward_keys(test["orders"])) == (0, 0)
        assert bandit.choose(key="member", exclude=["red"]).arm == test["arm"]
        assert bandit.record_decision("local-2", "blue", 0.5)
        assert not bandit.reward("local-2", 1)
    assert bandit.choose(expected["asked"]["context"]).arm in ("blue", "grün")
