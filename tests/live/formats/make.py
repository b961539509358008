"""Writes the archived files of the present format: python -m tests.live.formats.make

Run it once, when a format is introduced. The files of earlier formats are never rewritten.
"""

import json
import random
from dataclasses import asdict
from pathlib import Path

import driftbandit as db
from driftbandit.protocol.codec import FORMAT
from tests.live.support import Clock

BANDITS = {
    "plain": {},
    "conversions": {"policy": "sw-ucb:window=50", "default_reward": 0, "sticky_for": 500},
    "context": {"policy": "linear-tracker", "features": {"hour": "number", "device": "text"}},
    "router": {
        "objective": {"success": 1, "cost": -20},
        "guardrails": {"success": (0.9, None)},
        "shares": {"blue": (0.1, 0.9)},
    },
    "shop": {"sticky_for": 500, "sticky_renew": True, "default_reward": 0, "holdout": 0.3},
    "test": {"sticky_for": 500, "default_reward": 0, "goal": "decide", "baseline": "red"},
    "catalogue": {
        "policy": "linear-tracker",
        "arm_features": {"red": {"price": 1}, "blue": {"price": 2}, "old": {"price": 3}},
    },
}


def reward_of(success, settings):
    return {"success": success, "cost": 0.001} if settings.get("objective") else success


def use_the_rest(bandit):
    """Segments, rankings, cancellations, adjustments and a client's own decisions."""
    settings = bandit.settings
    for segment in ("eu", "us") * 10:
        first, _ = bandit.rank(2, fallback=True, segment=segment)
        bandit.reward(first.id, reward_of(first.arm == "blue", settings))
    bandit.adjust(first.id, reward_of(0.5, settings), idempotency_key="second order")
    bandit.cancel(bandit.choose().id)
    bandit.record_decision("local-1", "blue", 0.5)
    if settings["sticky_for"]:
        bandit.choose(key="buyer")
        bandit.reward_key("buyer", 1, idempotency_key="order")
    return first.id


def run_a_test(bandit, clock):
    """Counts, dated orders, linked keys, a forced arm, and a reward that waits for its decision."""
    counts = [{"time": clock.now - 86_400, "arm": "blue", "trials": 20, "reward": 15}]
    orders = [{"key": "member", "time": clock.now, "reward": 1}]
    bandit.record_counts(counts)
    arm = bandit.choose(key="visitor", available=["blue"]).arm
    bandit.link_keys("visitor", "member")
    bandit.reward_keys([*orders, {"key": "stranger", "reward": 1}])
    bandit.choose(force="red")
    bandit.reward("local-2", 1, wait=True)
    bandit.pause_arm("old", seconds=1)
    clock.now += 1
    return {"counts": counts, "orders": orders, "arm": arm}


def live_a_little(bandit, clock, midway):
    """Cause every kind of event, and give what a reader must find."""
    rng, settings, waiting = random.Random(0), bandit.settings, []
    for round in range(60):
        clock.now += 2
        context = settings["features"] and {"hour": round % 24, "device": rng.choice("pq")}
        asked = {"context": context, "idempotency_key": f"visit {round}"}
        asked["key"] = settings["sticky_for"] and round % 40
        if round == 0:  # without a key, whose term would keep it open
            waiting.append(bandit.choose(context).id)
        decision = bandit.choose(**asked)
        if rng.random() < 0.7:
            bandit.reward(decision.id, reward_of(decision.arm == "blue", settings))
        else:
            waiting.append(decision.id)
        if round == 30:
            midway(bandit)
    is_basic = not (settings["objective"] or settings["holdout"] or settings["arm_features"])
    adjusted = None if is_basic else use_the_rest(bandit)
    test = run_a_test(bandit, clock) if settings["goal"] == "decide" else None
    bandit.add_arm("grün", settings["arm_features"] and {"price": 4})
    bandit.remove_arm("old")
    for change in (bandit.pause_arm, bandit.resume_arm, bandit.pause_arm):
        change("red")
    bandit.configure(floor=0.02)
    try:
        bandit.reward(waiting[0], reward_of(1, settings))
    except db.ExpiredDecision:
        clock.now += 5
    return {
        "stats": asdict(bandit.stats()),
        "settings": bandit.settings,
        "now": clock.now,
        "waiting": waiting[-1],
        "asked": asked,
        "decision": decision,
        "adjusted": adjusted,
        "test": test,
        "segments": {name: bandit.stats(name).decisions for name in bandit.segments},
    }


def main():
    folder, expected = Path(__file__).parent, {}
    store = folder / f"store-{FORMAT}.db"
    for name, settings in BANDITS.items():
        for file in (store, folder / f"{name}-{FORMAT}.npz"):
            clock, stored = Clock(), file == store
            place = {"store": store, "name": name} if stored else {}
            past = [("blue", reward_of(1, settings)), ("red", reward_of(0, settings))]
            past = None if "features" in settings else past
            options = {"seed": 0, "expire_after": 60, "clock": clock, "warm_start": past}
            with db.Bandit(["red", "blue", "old"], **options, **place, **settings) as bandit:
                # Pruning nothing writes a snapshot, so that events follow one.
                found = live_a_little(bandit, clock, lambda one, on=stored: on and one.prune(0))
                expected[f"{file.name}:{name}"] = found
                if not stored:
                    bandit.save(file)
    (folder / f"expected-{FORMAT}.json").write_text(json.dumps(expected) + "\n")


if __name__ == "__main__":
    main()
