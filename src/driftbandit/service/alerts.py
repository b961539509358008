"""Tells the operator of a change or a broken guardrail: in the log, a counter and a webhook."""

import hashlib
import html
import logging
import threading
from collections import Counter
from collections.abc import Iterator
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

from prometheus_client.core import CounterMetricFamily, Metric
from prometheus_client.registry import Collector

from driftbandit.protocol.results import Change
from driftbandit.service.pool import log
from driftbandit.service.problems import described

if TYPE_CHECKING:
    from driftbandit.service.webhook import Webhook


class Alerts(Collector):
    """A pool's `on_change`. Only the replica that wrote the deciding reward is called."""

    def __init__(self, webhook: "Webhook | None" = None) -> None:
        self.webhook, self._lock = webhook, threading.Lock()
        self._counts = Counter({"false": 0, "true": 0})

    def __call__(self, bandit: str, change: Change) -> None:
        fields = {"bandit": bandit, **asdict(change)}
        fields["changed_at"] = fields.pop("time")  # a log line has a time of its own
        log.log(logging.INFO if change.recovered else logging.WARNING, "change", extra=fields)
        with self._lock:
            self._counts["true" if change.recovered else "false"] += 1
        if self.webhook:
            self.webhook.send(_body(bandit, change))

    def collect(self) -> Iterator[Metric]:
        yield _counter("changes", "Alerts raised by this process.", "recovered", self._counts)
        if self.webhook:
            yield _counter("webhooks", "Alerts for the webhook.", "outcome", self.webhook.outcomes)

    def close(self) -> None:
        if self.webhook:
            self.webhook.close()


def _body(bandit: str, change: Change) -> dict[str, Any]:
    """`id` lets a receiver drop a repeat. `text` is for chat tools, which read < > & as markup."""
    text = f"{bandit}: {described(change)}"
    id = hashlib.sha256(repr((bandit, change)).encode()).hexdigest()[:16]
    return {"id": id, "bandit": bandit, **asdict(change), "text": html.escape(text, quote=False)}


def _counter(name: str, meaning: str, label: str, counts: Counter[str]) -> Metric:
    family = CounterMetricFamily(f"driftbandit_{name}", meaning, labels=[label])
    for value, count in counts.items():
        family.add_metric([value], count)
    return family
