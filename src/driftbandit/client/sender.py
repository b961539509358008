"""The threads that send a client's calls, and retry them. Callers never touch the network."""

import logging
import math
import os
import secrets
import threading
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing.util import Finalize
from typing import Any
from weakref import WeakSet

from driftbandit.client.connection import Connection, NotAllowed, NotConnected, path_of
from driftbandit.client.outbox import Batch, Call, Outbox
from driftbandit.errors import InputError, NoSuchBandit, StoreError, UnknownDecision
from driftbandit.protocol.results import LOCAL_PREFIX
from driftbandit.protocol.wire import error_of

THREADS = 4  # so many bandits can have a request under way
SILENCE = 3.0  # seconds after which a request is sent again, perhaps to another replica
LONG_SILENCE = 15.0  # after failures, or for opening; a slow service must get to answer
DEFER_SECONDS = 30.0  # for which another process's local decision is waited for
CLOSE_SECONDS = 10.0

log = logging.getLogger("driftbandit.client")


@dataclass
class Counts:
    """Of a client's decisions and rewards. A call such as `cancel` counts as a reward.

    `local` decisions were drawn by the client. `buffered` are waiting to be acknowledged, `dropped`
    found no room in the buffer or no service by the time of closing, and `refused` were turned
    down by the service.
    """

    local: int = 0
    buffered: int = 0
    dropped: int = 0
    refused: int = 0


class Sender:
    """Hold `lock` to use an outbox, and to call `buffer`, `drop` or `wake`."""

    _numbered: int  # the calls buffered so far
    _quiet_until: float  # no overflow is logged before then

    def __init__(self, url: str, token: str | None, timeout: float, max_buffer: int) -> None:
        self.connection, self.timeout, self.max_buffer = Connection(url, token), timeout, max_buffer
        self.outboxes: dict[str, Outbox] = {}
        self.closed = False
        self._start()
        _SENDERS.add(self)

    def __reduce__(self) -> Any:
        raise InputError("A client cannot be copied or pickled. Make another with its URL.")

    def buffer(self, outbox: Outbox, call: Call) -> bool:
        """Whether there was room for it."""
        if self.counts.buffered + call.work > self.max_buffer:
            self.drop(call.work)
            return False
        self.counts.buffered += call.work
        self._numbered = call.number = self._numbered + 1
        outbox.buffered.append(call)
        if len(outbox.buffered) == 1:
            self.wake(outbox)
        return True

    def drop(self, work: int) -> None:
        self.counts.dropped += work
        if (now := time.monotonic()) >= self._quiet_until:
            self._quiet_until = now + 10
            message = "The buffer of %d is full. Rewards and local decisions dropped so far: %d."
            log.error(message, self.max_buffer, self.counts.dropped)

    def wake(self, outbox: Outbox) -> None:
        self._active[outbox] = None
        if outbox.busy_since is None:
            if not self._threads:
                self._start_threads()
            self._work.notify()

    def deliver(self, outboxes: Iterable[Outbox], seconds: float, patient: bool = True) -> None:
        """Wait for all that is buffered now, or raise. Impatient, it stops at a failure."""
        with self.lock:
            last, began, boxes = self._numbered, time.monotonic(), list(outboxes)

            def undelivered() -> list[Outbox]:
                return [box for box in boxes if box.openings or not box.has_delivered(last)]

            def is_over() -> bool:
                failed = (box.failures > 1 and box.failed_at > began for box in undelivered())
                return self.closed or not undelivered() or (not patient and any(failed))

            for outbox in undelivered():
                outbox.hurried, outbox.refresh_at, outbox.failed_at = last, 0.0, 0.0
                self.wake(outbox)
            self._progress.wait_for(is_over, seconds)
            if late := undelivered():
                cause = late[0].fault or f"{self.connection.label} is silent or still busy."
                raise StoreError(f"Calls to {late[0].name!r} are not acknowledged yet. {cause}")

    def close(self, seconds: float) -> None:
        """Deliver what can be within the time, and stop."""
        with suppress(StoreError):
            self.deliver(self.outboxes.values(), seconds)
        with self.lock:
            if self.closed:
                return
            self.closed, lost = True, self.counts.buffered
            self.counts.dropped, self.counts.buffered = self.counts.dropped + lost, 0
            self._work.notify_all()
            self._progress.notify_all()
        if lost:
            log.error("Closed with %d rewards and local decisions unacknowledged.", lost)
        if self._threads:
            self._at_exit.cancel()
        self.connection.close()

    def _start(self) -> None:
        """Also in a forked child, which leaves what is buffered to its parent."""
        self.counts = Counts()
        self.local_prefix = LOCAL_PREFIX + secrets.token_hex(4)
        self.refusal: Exception | None = None  # the first since the last flush
        self.lock = threading.RLock()
        self._work, self._progress = threading.Condition(self.lock), threading.Condition(self.lock)
        self._active: dict[Outbox, None] = {}  # in the order of their turns
        self._threads: list[threading.Thread] = []
        self._numbered, self._quiet_until = 0, 0.0
        for outbox in self.outboxes.values():
            outbox.reset()
            outbox.openings = [Call(call.body) for call in outbox.openings]

    def _start_threads(self) -> None:
        # Unlike atexit, this also runs when a worker of multiprocessing ends.
        self._at_exit = Finalize(None, self.close, (CLOSE_SECONDS,), exitpriority=0)
        for _ in range(THREADS):
            self._threads.append(
                threading.Thread(target=self._run, name="driftbandit", daemon=True)
            )
            self._threads[-1].start()

    def _run(self) -> None:
        while outbox := self._next_due():
            try:
                self._open(outbox) if outbox.openings else self._send(outbox)
            except Exception as fault:  # whatever it is, the calls must not be left unsent
                self._failed(outbox, fault)
            else:
                if outbox.failures:
                    log.info("%s answers again for %r.", self.connection.label, outbox.name)
                outbox.succeeded()
            with self.lock:
                outbox.busy_since = None
                self._progress.notify_all()

    def _next_due(self) -> Outbox | None:
        with self.lock:
            while not self.closed:
                now, soonest = time.monotonic(), math.inf
                for outbox in [box for box in self._active if box.busy_since is None]:
                    if (due := outbox.due()) <= now:
                        self._active[outbox] = self._active.pop(outbox)
                        outbox.busy_since = now
                        if len(self._active) > 1:
                            self._work.notify()  # another thread takes over the watch
                        return outbox
                    if math.isinf(due):
                        del self._active[outbox]
                    soonest = min(soonest, due)
                self._work.wait(None if math.isinf(soonest) else soonest - now)
        return None

    def _open(self, outbox: Outbox) -> None:
        call, path = outbox.openings[0], path_of(outbox.name, "open")
        try:
            result = self.connection.ask("POST", path, LONG_SILENCE, call.body)
        except InputError as refusal:
            if isinstance(refusal, NotAllowed) and call.answer is None:
                raise
            result = refusal
        with self.lock:
            if isinstance(result, Exception):
                outbox.description = b""
                if call.answer is None:
                    self._refused(outbox, result, 0)
            else:
                outbox.fallback.learn(result["probabilities"])
            del outbox.openings[0]
            if call.answer is not None:
                call.answer.set_result(result)

    def _send(self, outbox: Outbox) -> None:
        with self.lock:
            batch = outbox.next_batch(now := time.monotonic())
            for call in batch.waiting:
                call.attempts += 1
        calls, path = batch.calls(), path_of(outbox.name, "calls")
        silence = max(min(SILENCE * (1 + outbox.failures), LONG_SILENCE), self.timeout)
        try:
            answer = self.connection.ask("POST", path, silence, batch.body(now))
            results = [error_of(result) or result for result in answer["results"]]
        except NotConnected:
            for call in batch.waiting:
                call.attempts -= 1
            raise
        except NotAllowed:  # as in an outage, nothing is lost while a token is being replaced
            raise
        except InputError as refusal:
            results = [refusal] * len(calls)
            if isinstance(refusal, NoSuchBandit):  # so that `Client.bandit` creates it again
                outbox.description = b""
        with self.lock:
            if not self.closed:
                self._acknowledge(outbox, batch, dict(zip(calls, results, strict=True)).__getitem__)

    def _acknowledge(self, outbox: Outbox, batch: Batch, result_of: Callable[[Call], Any]) -> None:
        now = time.monotonic()
        for queue, calls in ((outbox.deferred, batch.deferred), (outbox.buffered, batch.buffered)):
            for call in calls:
                queue.popleft()
                result = result_of(call)
                unknown = call.foreign and isinstance(result, UnknownDecision)
                if unknown and not call.attempts:
                    call.attempts, call.made = 1, now
                if unknown and now - call.made < DEFER_SECONDS:
                    outbox.deferred.append(call)
                    outbox.deferred_until = now + 0.5
                    continue
                self.counts.buffered -= call.work
                if call.answer:
                    call.answer.set_result(result)
                elif not isinstance(result, Exception):
                    for refusal in filter(None, map(error_of, result.get("results", ()))):
                        self._refused(outbox, refusal, 1)
                elif not call.quiet:
                    self._refused(outbox, result, call.work)
        if not outbox.buffered:
            outbox.unsent_keys.clear()
        for call, segment in batch.refreshes.items():
            if not isinstance(result := result_of(call), Exception):
                outbox.fallback.learn(result["probabilities"], segment)
        for call in batch.waiting:
            _answer(outbox, call, result_of(call))

    def _refused(self, outbox: Outbox, refusal: Exception, work: int) -> None:
        self.counts.refused += work
        self.refusal = self.refusal or refusal
        log.warning("The bandit %r refused a call: %s", outbox.name, refusal)

    def _failed(self, outbox: Outbox, fault: Exception) -> None:
        """One failure may be a connection that had gone stale, so callers wait for a second."""
        with self.lock:
            outbox.failed(str(fault))
            if outbox.failures > 1:
                for call in list(outbox.waiting):
                    _answer(outbox, call, None)
                for call in outbox.openings:
                    if call.answer:
                        call.answer.set_result(None)
                        call.answer = None
        if outbox.failures > 1 and outbox.fault not in outbox.logged_faults and not self.closed:
            outbox.logged_faults.add(outbox.fault)
            log.warning("%s Until it answers, %r decides locally.", fault, outbox.name)


def _answer(outbox: Outbox, call: Call, result: Any) -> None:
    if call in outbox.waiting and call.answer:  # else its caller has given up
        del outbox.waiting[call]
        call.answer.set_result(result)


def _restart() -> None:
    for sender in _SENDERS:
        if not sender.closed:
            sender._start()


_SENDERS: WeakSet[Sender] = WeakSet()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_restart)
