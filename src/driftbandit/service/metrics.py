"""Prometheus metrics: of requests to this process, and of the bandits in the store."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import islice
from typing import Any

from prometheus_client import CollectorRegistry, Histogram, ProcessCollector
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from driftbandit.errors import InputError, StoreError
from driftbandit.live.bandit import Bandit
from driftbandit.protocol.results import Interval, Results, Stats
from driftbandit.service.pool import BanditPool, log
from driftbandit.service.problems import is_worse, net_changes, overdue_arms

MAX_ARMS = 5000  # with series of their own, in all bandits together
MAX_NAMED = 20  # in each bandit: arms that are overdue, guardrails that are broken, and where
SCRAPE_SECONDS = 5.0  # half of Prometheus's default timeout
_BUCKETS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 10)
_METHODS = {"GET", "HEAD", "PUT", "POST", "PATCH", "DELETE"}

_BANDIT, _ARM = ["bandit"], ["bandit", "arm"]
_CHANGE = [*_ARM, "direction", "metric", "segment"]
_COUNTERS = {
    "decisions": (_ARM, "Decisions, with those that were then cancelled."),
    "cancelled": (_ARM, "Decisions that were cancelled."),
    "rewards": (_ARM, "Rewards."),
    "expired": (_BANDIT, "Decisions that expired without a reward."),
    "refused": (_BANDIT, "Rewards that came too late."),
}
_GAUGES = {
    "reward_amount": (_ARM, "The sum of the rewards."),
    "pending": (_ARM, "Decisions that await a reward."),
    "overdue": (_ARM, "Present while the arm has stopped answering."),
    "guardrail_broken": ([*_ARM, "metric"], "Present while the arm probably breaks a guardrail."),
    "guardrail_broken_in": ([*_ARM, "metric", "segment"], "The segments in which it does."),
    "guardrails_met": (_BANDIT, "0 if every arm breaks a guardrail."),
    "waiting": (_BANDIT, "Rewards whose decision has not come yet."),
    "unmatched": (_BANDIT, "Rewards whose decision never came."),
    "mismatched": (_ARM, "Present if the arm has had more traffic than its probabilities allow."),
    "winner": (_ARM, "Present while the arm is the one to ship."),
    "chance_best": (_ARM, "The chance that the arm is the best."),
    "gain": ([*_BANDIT, "bound"], "What was earned beyond an even split: its value, low and high."),
    "lift": ([*_BANDIT, "bound"], "The gain over the holdout: its value, low and high."),
    "change_timestamp_seconds": (_CHANGE, "When the arm's mean last changed."),
    "change_before": (_CHANGE, "The mean before that change."),
    "change_after": (_CHANGE, "The mean after that change."),
    "change_recovered": (_CHANGE, "1 if the mean has since gone back."),
}


class MetricsMiddleware:
    """Times every request. Logs changes and faults, and with debug logging every request."""

    def __init__(self, app: ASGIApp, registry: CollectorRegistry) -> None:
        self.app, self._series = app, dict[tuple[str, str, int], Any]()
        self._seconds = Histogram(
            "driftbandit_request_seconds",
            "Time to answer a request.",
            ["method", "route", "status"],
            buckets=_BUCKETS,
            registry=registry,
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        began, status = time.perf_counter(), 500

        def noting(message: Message) -> Any:
            nonlocal status
            status = message.get("status", status)
            return send(message)

        try:
            await self.app(scope, receive, noting)
        finally:
            self._note(scope, status, time.perf_counter() - began)

    def _note(self, scope: Scope, status: int, seconds: float) -> None:
        # Labels come from fixed sets, so callers cannot create series without end.
        method = scope["method"] if scope["method"] in _METHODS else "other"
        route = scope.get("label") or getattr(scope.get("route"), "path", "other")
        labels = method, route, status
        if labels not in self._series:
            self._series[labels] = self._seconds.labels(*labels)
        self._series[labels].observe(seconds)
        changes = status < 300 and (method in ("PUT", "PATCH", "DELETE") or route.endswith("/arms"))
        failed = status >= 500 and route != "/ready"
        level = logging.ERROR if failed else logging.INFO if changes else logging.DEBUG
        if log.isEnabledFor(level):
            fields = {"method": method, "path": scope["path"], "status": status}
            log.log(level, "request", extra=fields | {"seconds": round(seconds, 6)})


class BanditMetrics(Collector):
    """What the store holds, so replicas agree. With many bandits, those used most recently."""

    def __init__(self, pool: BanditPool) -> None:
        self.pool = pool

    def collect(self) -> Iterator[Metric]:
        families: dict[str, Any] = {
            name: kind(f"driftbandit_{name}", meaning, labels=labels)
            for kind, table in ((CounterMetricFamily, _COUNTERS), (GaugeMetricFamily, _GAUGES))
            for name, (labels, meaning) in table.items()
        }
        names, up = [], 0
        with suppress(StoreError):
            names = self.pool.names()
            self.pool.ping()
            up = 1
        room, whole, deadline = MAX_ARMS, list[str](), time.monotonic() + SCRAPE_SECONDS

        def add(name: str, samples: Iterator[Sample]) -> None:
            for family, labels, value in samples:
                families[family].add_metric([name, *labels], value)

        wanted = names if len(names) <= self.pool.max_open else self.pool.open_names()[::-1]
        for name, (stats, settings) in self._read(
            wanted, lambda b: (b.stats(), b.settings), deadline
        ):
            add(name, _health(stats, settings))
            if len(stats.arms) <= room:
                add(name, _counts(stats))
                room -= len(stats.arms)
                whole.append(name)
        for name, results in self._read(whole, Bandit.results, deadline):  # with the time left
            add(name, _results(results))
        yield GaugeMetricFamily("driftbandit_store_up", "Whether the store can be written.", up)
        yield GaugeMetricFamily("driftbandit_bandits", "Bandits in the store.", len(names))
        yield GaugeMetricFamily("driftbandit_bandits_reported", "Those with counts.", len(whole))
        yield from families.values()

    def _read(
        self, names: list[str], read: Callable[[Bandit], Any], deadline: float
    ) -> Iterator[tuple[str, Any]]:
        for name in names if self.pool.compiled else []:
            if time.monotonic() > deadline:
                return
            with suppress(InputError, StoreError):  # one bandit must not hide the others
                yield name, self.pool.use(name, read, touch=False)


Sample = tuple[str, list[str], float]  # the family, the labels after the bandit's, the value


def _counts(stats: Stats) -> Iterator[Sample]:
    for name, arm in stats.arms.items():
        yield "decisions", [name], arm.decisions + arm.cancelled
        yield "cancelled", [name], arm.cancelled
        yield "rewards", [name], arm.rewards
        yield "reward_amount", [name], arm.total
        yield "pending", [name], arm.pending


def _results(results: Results) -> Iterator[Sample]:
    yield from (("chance_best", [name], arm.chance_best) for name, arm in results.arms.items())
    yield from (("mismatched", [name], 1) for name in results.mismatched)
    yield from (("winner", [name], 1) for name in filter(None, [results.winner]))
    yield from _interval("gain", results.gain)


def _health(stats: Stats, settings: dict[str, Any]) -> Iterator[Sample]:
    """The few series that alerts need, which every bandit gets."""
    for count in ("expired", "refused", "waiting", "unmatched"):
        yield count, [], getattr(stats, count)
    if stats.guardrails_met is not None:
        yield "guardrails_met", [], stats.guardrails_met
    yield from _interval("lift", stats.lift)
    broken = [
        [name, metric] for name, arm in stats.arms.items() for metric in arm.broken_guardrails
    ]
    places = ([a, m, one] for a, m in broken for one in stats.arms[a].broken_in.get(m, ()))
    overdue = ([name] for name in overdue_arms(stats))
    named = {"overdue": overdue, "guardrail_broken": broken, "guardrail_broken_in": places}
    for family, series in named.items():
        yield from ((family, labels, 1) for labels in islice(series, MAX_NAMED))
    for change in net_changes(stats):
        direction = "worse" if is_worse(change, settings) else "better"
        labels = [change.arm, direction, change.metric or "", change.segment or ""]
        yield "change_timestamp_seconds", labels, change.time
        yield "change_before", labels, change.before
        yield "change_after", labels, change.after
        yield "change_recovered", labels, change.recovered


def _interval(family: str, interval: Interval | None) -> Iterator[Sample]:
    bounds = vars(interval) if interval else {}
    return ((family, [bound], value) for bound, value in bounds.items() if value is not None)


def new_registry(pool: BanditPool) -> CollectorRegistry:
    registry = CollectorRegistry(auto_describe=False)
    registry.register(BanditMetrics(pool))
    ProcessCollector(registry=registry)
    return registry
