"""The ways in which the manual uses a bandit. Each runs on a Bandit or a client's handle alike."""

import random
import time
from collections.abc import Callable
from contextlib import contextmanager
from itertools import count
from typing import NamedTuple

from tests.live.support import Postgres

WEEK = 7 * 86_400
luck, visitors = random.Random(0).random, count()


class Use(NamedTuple):
    settings: dict
    step: Callable  # one decision with its outcome, given the bandit and each arm's rate


def arms(number):
    return {f"arm {arm}": 0.5 - 0.3 * arm / number for arm in range(number)}


def plain(bandit, rates):
    decision = bandit.choose()
    bandit.reward(decision.id, luck() < rates[decision.arm])


def conversions(bandit, rates):
    decision = bandit.choose()
    if luck() < rates[decision.arm] / 5:
        bandit.reward(decision.id, 1)


def shop(bandit, rates):
    """A user makes three visits, and may order after any."""
    visit = next(visitors)
    decision = bandit.choose(key=(user := f"user {visit // 3}"))
    if luck() < rates[decision.arm] / 5:
        bandit.reward_key(user, 20 + 40 * luck(), idempotency_key=f"order {visit}")


def metrics(bandit, rates):
    decision = bandit.choose()
    success = luck() < 0.88 + rates[decision.arm] / 5
    bandit.reward(decision.id, {"success": success, "cost": 0.002 * luck()})


def segments(bandit, rates):
    """Half of the segments prefer the arms in the other order."""
    segment = int(20 * luck())
    decision = bandit.choose(segment=f"region {segment}")
    rate = rates[decision.arm]
    bandit.reward(decision.id, luck() < (0.7 - rate if segment % 2 else rate))


def context(bandit, rates):
    decision = bandit.choose({"hour": 24 * luck(), "device": "phone" if luck() < 0.6 else "desk"})
    bandit.reward(decision.id, luck() < rates[decision.arm])


def routing(bandit, rates):
    bandit.call(rates.get, attempts=2)


GUARDED = {"objective": {"success": 1, "cost": -20}, "guardrails": {"success": (0.9, None)}}
USES = {
    "plain": Use({}, plain),
    "conversions": Use({"default_reward": 0}, conversions),
    "the shop guide": Use({"sticky_for": WEEK, "default_reward": 0, "goal": "decide"}, shop),
    "keys and a holdout": Use({"sticky_for": WEEK, "default_reward": 0, "holdout": 0.1}, shop),
    "metrics and a guardrail": Use(GUARDED, metrics),
    "20 segments": Use({}, segments),
    "a context": Use({"policy": "linear-tracker"}, context),
    "a call with a fallback": Use({}, routing),
}


@contextmanager
def both_stores(folder):
    server = Postgres()
    try:
        yield {"SQLite": f"sqlite:///{folder}/store.db", "PostgreSQL": server.new_store()}
    finally:
        server.discard()


def microseconds(steps, calls, rounds=5):
    """For each step, the best of some rounds, taken in turns so that a busy moment hits all."""
    best = dict.fromkeys(steps, float("inf"))
    for _ in range(rounds):
        for name, step in steps.items():
            began = time.perf_counter()
            for _ in range(calls):
                step()
            best[name] = min(best[name], (time.perf_counter() - began) / calls * 1e6)
    return best
