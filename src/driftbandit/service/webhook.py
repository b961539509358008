"""Posts alerts to the operator's URL, with bounded retries."""

import queue
import threading
from collections import Counter
from collections.abc import Sequence
from typing import Any

import httpx
from pydantic import AnyHttpUrl, TypeAdapter, ValidationError

from driftbandit.errors import InputError
from driftbandit.network import transport_to
from driftbandit.service.pool import log

MAX_WAITING = 1000
RETRY_SECONDS = (1.0, 4.0, 15.0, 60.0)
REQUEST_SECONDS, CLOSE_SECONDS = 5.0, 3.0


class Webhook:
    """Posts in order from a thread of its own, so a slow receiver delays no request."""

    def __init__(self, url: str, retry_seconds: Sequence[float] = RETRY_SECONDS) -> None:
        try:
            self._url = str(TypeAdapter(AnyHttpUrl).validate_python(url))
        except ValidationError:
            raise InputError("--webhook must be an http:// or https:// URL.") from None
        self._transport = transport_to(httpx.URL(self._url))
        self.outcomes = Counter({"delivered": 0, "failed": 0, "dropped": 0})
        self._retry_seconds, self._closing = retry_seconds, threading.Event()
        self._waiting: queue.SimpleQueue[dict[str, Any] | None] = queue.SimpleQueue()
        self._thread = threading.Thread(target=self._run, name="webhook", daemon=True)
        self._thread.start()

    def send(self, body: dict[str, Any]) -> None:
        if self._waiting.qsize() < MAX_WAITING:
            self._waiting.put(body)
        else:
            self._give_up("dropped", body, f"{MAX_WAITING:,} alerts are waiting")

    def close(self) -> None:
        """Each waiting alert gets one more attempt, as far as time allows."""
        self._closing.set()
        self._waiting.put(None)
        self._thread.join(CLOSE_SECONDS)
        if self._thread.is_alive():
            log.error("webhook unfinished", extra={"alerts": self._waiting.qsize()})

    def _run(self) -> None:
        with httpx.Client(timeout=REQUEST_SECONDS, transport=self._transport()) as client:
            while (body := self._waiting.get()) is not None:
                self._deliver(client, body)

    def _deliver(self, client: httpx.Client, body: dict[str, Any]) -> None:
        for pause in (*self._retry_seconds, None):
            last = pause is None or self._closing.is_set()
            try:
                with client.stream("POST", self._url, json=body) as response:  # left unread
                    status = response.status_code
            except Exception as error:  # a proxy's faults are not all HTTPX's own
                reason = type(error).__name__  # its text might hold the URL, which is a secret
            else:
                if 200 <= status < 300:
                    self.outcomes["delivered"] += 1
                    return
                reason, last = (
                    f"status {status}",
                    last or (status < 500 and status not in (408, 429)),
                )
            if last:
                return self._give_up("failed", body, reason)
            self._closing.wait(pause)

    def _give_up(self, outcome: str, body: dict[str, Any], reason: str) -> None:
        self.outcomes[outcome] += 1
        log.error(f"webhook {outcome}", extra={"alert": body["id"], "reason": reason})
