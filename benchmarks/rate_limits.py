"""`call` against providers that limit their rate, beside a plain list with a cooldown.

python benchmarks/rate_limits.py
"""

import math
import random
import statistics
from collections import Counter

import httpx

import driftbandit as db

PRICES = {"cheap": 1, "fast": 3, "steady": 5}
QUOTAS = {"cheap": 150, "fast": 200, "steady": math.inf}  # a minute
MINUTES, PER_SECOND, SEEDS = 20, 5, 5


class Providers:
    """In simulated time. Each fails 1% of the time, and `sick` ones 30% in the second half."""

    def __init__(self, seed, sick):
        self.now, self.luck, self.sick = 0.0, random.Random(seed), sick
        self.used, self.answers, self.cost = Counter(), Counter(), 0
        self.http = httpx.Client(transport=httpx.MockTransport(self.answer))

    def answer(self, request):
        name, (minute, second) = request.url.host, divmod(self.now, 60)
        self.used[name, minute] += 1
        if self.used[name, minute] > QUOTAS[name]:
            return httpx.Response(429, headers={"Retry-After": str(math.ceil(60 - second))})
        is_sick = name in self.sick and minute >= MINUTES / 2
        return httpx.Response(503 if self.luck.random() < (0.3 if is_sick else 0.01) else 200)

    def send(self, name):
        self.answers[(response := self.http.post(f"http://{name}/")).status_code] += 1
        self.cost += PRICES[name] * response.is_success
        return response


def plain_list(providers, _):
    resumes = dict.fromkeys(PRICES, 0.0)

    def deliver():
        for name in [name for name in PRICES if resumes[name] <= providers.now][:2]:
            if (response := providers.send(name)).is_success:
                break
            resumes[name] = providers.now + float(response.headers.get("Retry-After", 0))

    return deliver


def router(providers, seed):
    rules = {"objective": {"cost": -1}, "guardrails": {"success": (0.95, None)}}
    bandit = db.Bandit(list(PRICES), seed=seed, clock=lambda: providers.now, **rules)
    return lambda: bandit.call(providers.send, metrics=lambda arm, _: {"cost": PRICES[arm]})


def run(way, seed, sick):
    deliver = way(providers := Providers(seed, sick), seed)
    for _ in range(calls := MINUTES * 60 * PER_SECOND):
        deliver()
        providers.now += providers.luck.expovariate(PER_SECOND)
    answers = providers.answers
    return answers[429], answers[503], calls - answers[200], providers.cost / answers[200]


if __name__ == "__main__":
    print(f"{'':36}rate limits   errors   undelivered   mean price")
    for label, sick in (("all are well", ()), ("cheap falls sick", ["cheap"])):
        for way in (plain_list, router):
            runs = [run(way, seed, sick) for seed in range(SEEDS)]
            means = map(statistics.mean, zip(*runs, strict=True))
            print(f"{label:20}{way.__name__:16}" + "{:11.0f}{:9.0f}{:14.0f}{:13.2f}".format(*means))
