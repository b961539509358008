"""An application process of the soak. It prints what it did, and on SIGUSR1 kills itself.

It does that with SIGKILL between two calls, so that its record is exact. Its clients' threads are
then anywhere in their work.
"""

import json
import logging
import os
import random
import secrets
import signal
import sys
import threading

import driftbandit as db

ARMS = list("abcde")
BANDITS = {
    "visits": {"sticky_for": 3600, "default_reward": 0},
    "router": {},
    "banner": {"decide": "local"},
}
doomed = threading.Event()


def note(bandit, arm, id=None, decisions=0, reward=0):
    print(json.dumps([bandit, arm, id, decisions, reward]), flush=True)


def may_die():
    if doomed.is_set() and random.random() < 0.3:
        os.kill(os.getpid(), signal.SIGKILL)


def visit(either, users):
    """A user visits, orders and is refunded through either replica."""
    if not users or random.random() < 0.5:
        users.append(secrets.token_hex(6))
    key = random.choice(users)
    made = either("visits").rank(2, fallback=True, key=key)[0]
    note("visits", made.arm, made.id, decisions=1)
    for amount, chance in ((8, 0.3 + 0.05 * ARMS.index(made.arm)), (-3, 0.3)):
        may_die()
        if random.random() > chance:
            break
        assert either("visits").reward_key(key, amount, idempotency_key=secrets.token_hex(6))
        note("visits", made.arm, reward=amount)


def route(either, _):
    def send(arm):
        note("router", arm, decisions=1, reward=(success := random.random() < 0.6))
        return 1 / success

    try:
        either("router").call(send, attempts=3)
    except ZeroDivisionError:
        return


def show(either, _):
    made = either("banner").choose()
    note("banner", made.arm, made.id, decisions=1)
    may_die()
    assert either("banner").reward(made.id, 4)
    note("banner", made.arm, reward=4)
    may_die()
    if random.random() < 0.5:
        assert either("banner").adjust(made.id, -1, idempotency_key="refund")
        note("banner", made.arm, reward=-1)


def main(rate, *urls):
    signal.signal(signal.SIGUSR1, lambda *_: doomed.set())
    logging.getLogger("driftbandit.client").addFilter(
        lambda line: line.levelno > logging.WARNING or "refused a call" in line.msg
    )
    clients, users = [db.Client(url) for url in urls], []
    opened = {n: [c.bandit(n, ARMS, **options) for c in clients] for n, options in BANDITS.items()}
    while True:
        random.choice((visit, route, show))(lambda name: random.choice(opened[name]), users)
        may_die()
        threading.Event().wait(random.expovariate(float(rate)))


if __name__ == "__main__":
    main(*sys.argv[1:])
