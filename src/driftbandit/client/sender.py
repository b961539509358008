"""The threads that send a client's calls, and retry them. Callers never touch the network."""

import logging
import math
import os
import threading
import time
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing.util import Finalize
from typing import Any
from weakref import WeakSet

from driftbandit.client.connection import Connection, NotAllowed, NotConnected, path_of
from driftbandit.client.outbox import OLD_SERVICE, Batch, Call, Outbox
from driftbandit.client.spool import Row, Spool, folder_of
from driftbandit.errors import InputError, NoSuchBandit, StoreError
from driftbandit.forks import guard
from driftbandit.protocol.wire import error_of

THREADS = 4  # so many bandits can have a request under way
SILENCE = 3.0  # seconds after which a request is sent again, perhaps to another replica
LONG_SILENCE = 15.0  # after failures, or for opening; a slow service must get to answer
IN_MEMORY, IN_SPOOL = 100_000, 5_000_000  # rewards and local decisions, unless max_buffer is given
ADOPT_SECONDS = SAVE_SECONDS = 5.0  # between looks for calls without an owner; and allocations
CLOSE_SECONDS = 10.0

log = logging.getLogger("driftbandit.client")


@dataclass
class Counts:
    """Of a client's decisions and rewards. A call such as `cancel` counts as a reward.

    `local` decisions were drawn by the client. `buffered` are waiting to be acknowledged, in the
    spool even after closing. `dropped` found no room, or had no spool at closing, and `refused`
    were turned down by the service.
    """

    local: int = 0
    buffered: int = 0
    dropped: int = 0
    refused: int = 0


class Sender:
    """Hold `lock` to use an outbox or the spool, and for all but `adopt`, `deliver` and `close`."""

    _numbered: int  # the calls buffered so far
    _adopt_at: float
    _quiet_until: float  # no overflow is logged before then

    def __init__(
        self, url: str, token: str | None, timeout: float, max_buffer: int | None, spool: Any
    ) -> None:
        self.connection, self.timeout, self.max_buffer = Connection(url, token), timeout, max_buffer
        self.spool = Spool(folder_of(spool, self.connection.service))
        self.outboxes: dict[str, Outbox] = {}
        self.closed = False
        self._start()
        _SENDERS.add(self)
        guard(self)
        self.adopt()

    def __reduce__(self) -> Any:
        raise InputError("A client cannot be copied or pickled. Make another with its URL.")

    def outbox(self, name: str) -> Outbox:
        if name not in self.outboxes:
            self.outboxes[name] = Outbox(name)
        return self.outboxes[name]

    def buffer(self, outbox: Outbox, call: Call) -> bool:
        """Whether there was room for it. It is in the spool before its caller goes on."""
        total, call.number = self.counts.buffered + call.work, self._number()
        if total <= (self.max_buffer or IN_SPOOL):
            call.spooled = self.spool.add([call.row(outbox.name)])
        if not call.spooled and (outbox.overflow or total > (self.max_buffer or IN_MEMORY)):
            self.drop(call.work)
            return False
        self._queue(outbox, call)
        return True

    def open(self, outbox: Outbox, call: Call, creation: bytes | None) -> None:
        """Whoever adopts the bandit's calls may first have to send `creation`."""
        call.number = self._number()
        if creation:
            self.spool.add([(call.number, outbox.name, 0, False, creation)])
        outbox.openings.append(call)
        self.wake(outbox)

    def learn(self, outbox: Outbox, answer: dict[str, Any], segment: str | None = None) -> None:
        allocation, now = outbox.allocation, time.monotonic()
        pauses, outbox.recalled_at = allocation.pauses.items(), now
        allocation.pauses = {arm: one for arm, one in pauses if not outbox.has_delivered(one[1])}
        if allocation.learn(answer, segment) or now > outbox.saved_at + SAVE_SECONDS:
            self._save(outbox)

    def recall(self, outbox: Outbox) -> None:
        """Another client on this machine may have heard from the service since we did."""
        if (now := time.monotonic()) > outbox.recalled_at + 1.0:
            known, outbox.recalled_at = self.spool.load(outbox.name), now
            if known and known["heard"] > outbox.allocation.known["heard"]:
                outbox.allocation.recall(known)

    def adopt(self) -> bool:
        """Take over calls that ended processes have left, while there is room. Says if any were."""
        work = 0
        while True:
            with self.lock:
                self._adopt_at, had = time.monotonic() + ADOPT_SECONDS, self.counts.buffered
                is_full = 2 * had >= min(self.max_buffer or IN_MEMORY, IN_MEMORY)
                if self.closed or is_full or not self.spool.adopt(self._take):
                    break
                work += self.counts.buffered - had
        if work:
            log.warning("Sending %d rewards and local decisions that were left in the spool.", work)
        return work > 0

    def drop(self, work: int) -> None:
        self.counts.dropped += work
        if (now := time.monotonic()) >= self._quiet_until:
            self._quiet_until = now + 10
            message = "The buffer of %d is full. Rewards and local decisions dropped so far: %d."
            log.error(message, self.max_buffer or self.counts.buffered, self.counts.dropped)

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
            self.closed, lost = True, 0
            for outbox in self.outboxes.values():
                rows = [call.row(outbox.name) for call in outbox.buffered if not call.spooled]
                if rows and not self.spool.add(rows, urgently=True):
                    lost += sum(row[2] for row in rows)
                self._save(outbox)
            self.counts.dropped += lost
            self.counts.buffered -= lost
            self.spool.close(is_delivered=not self.counts.buffered and not self._is_unread)
            self._work.notify_all()
            self._progress.notify_all()
        if lost:
            log.error("Closed, and lost %d rewards and local decisions that had no spool.", lost)
        if left := self.counts.buffered:
            message = "Closed with %d rewards and local decisions in %s, for the next client."
            log.warning(message, left, self.spool.folder)
        if self._threads:
            self._at_exit.cancel()
        self.connection.close()

    def _start(self) -> None:
        """Also in a forked child, which leaves what is buffered to its parent."""
        self.counts = Counts()
        self.spool.leave_to_parent()
        self._is_unread = False  # the spool has calls that could not be read back
        self.refusal: Exception | None = None  # the first since the last flush
        self.lock = threading.RLock()
        self._work, self._progress = threading.Condition(self.lock), threading.Condition(self.lock)
        self._active: dict[Outbox, None] = {}  # in the order of their turns
        self._threads: list[threading.Thread] = []
        self._numbered, self._quiet_until, self._adopt_at = 0, 0.0, time.monotonic() + ADOPT_SECONDS
        for outbox in self.outboxes.values():
            outbox.reset()
            outbox.openings = [Call(call.body) for call in outbox.openings]

    def _number(self) -> int:
        self._numbered += 1
        return self._numbered

    def _queue(self, outbox: Outbox, call: Call) -> None:
        self.counts.buffered += call.work
        if call.spooled and (outbox.overflow or len(outbox.buffered) >= IN_MEMORY):
            outbox.overflow += call.work
        else:
            outbox.buffered.append(call)
            if len(outbox.buffered) in (1, outbox.work):
                self.wake(outbox)

    def _take(self, rows: list[Row]) -> bool:
        if is_taken := self.spool.add(rows := [(self._number(), *row[1:]) for row in rows]):
            for row in rows:
                outbox, call = self.outbox(row[1]), Call.of_row(row, adopted=True)
                if call.work:
                    self._queue(outbox, call)
                else:
                    outbox.openings.append(call)
                    self.wake(outbox)
        return is_taken

    def _refill(self, outbox: Outbox, latest: int) -> None:
        """Bring calls from the spool into memory."""
        rows = self.spool.after(latest, outbox.name, 2 * outbox.work)
        outbox.buffered.extend(map(Call.of_row, rows))
        outbox.overflow -= sum(row[2] for row in rows)
        if not rows:
            self.counts.buffered -= outbox.overflow
            outbox.overflow, self._is_unread = 0, True

    def _save(self, outbox: Outbox) -> None:
        """Unless another client has heard more since."""
        known, outbox.saved_at = outbox.allocation.known, time.monotonic()
        if known["heard"] > (self.spool.load(outbox.name) or {"heard": 0.0})["heard"]:
            self.spool.save(outbox.name, known)

    def _start_threads(self) -> None:
        # Unlike atexit, this also runs when a worker of multiprocessing ends.
        self._at_exit = Finalize(None, self.close, (CLOSE_SECONDS,), exitpriority=0)
        for _ in range(THREADS):
            self._threads.append(
                threading.Thread(target=self._run, name="driftbandit", daemon=True)
            )
            self._threads[-1].start()

    def _run(self) -> None:
        while not self.closed:
            if (outbox := self._next_due()) is None:
                self.adopt()
                continue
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
        """None if it is time to look for calls to adopt, or to end."""
        with self.lock:
            while not self.closed:
                if (now := time.monotonic()) >= (soonest := self._adopt_at):
                    self._adopt_at = now + ADOPT_SECONDS
                    break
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
                self._work.wait(soonest - now)
        return None

    def _ask(self, outbox: Outbox, route: str, seconds: float, body: bytes) -> Any:
        sent = time.time()
        answer = self.connection.ask("POST", path_of(outbox.name, route), seconds, body)
        outbox.compare_clocks(answer, sent, time.time())
        return answer

    def _open(self, outbox: Outbox) -> None:
        call = outbox.openings[0]
        try:
            result = self._ask(outbox, "open", LONG_SILENCE, call.body)
        except InputError as refusal:
            if isinstance(refusal, NotAllowed) and call.answer is None:
                raise
            result = refusal
        with self.lock:
            if isinstance(result, Exception):
                outbox.description = b""
                if call.answer is None:
                    self._refused(outbox, result, call, 0)
            else:
                self.learn(outbox, result)
            self.spool.remove([call.number])
            del outbox.openings[0]
            if call.answer is not None:
                call.answer.set_result(result)

    def _send(self, outbox: Outbox) -> None:
        with self.lock:
            batch = outbox.next_batch(time.monotonic())
            for call in batch.waiting:
                call.attempts += 1
        calls = batch.calls()
        silence = max(min(SILENCE * (1 + outbox.failures), LONG_SILENCE), self.timeout)
        try:
            answer = self._ask(outbox, "calls", silence, batch.body(outbox.skew))
            results = [error_of(result) or result for result in answer["results"]]
        except NotConnected:
            for call in batch.waiting:
                call.attempts -= 1
            raise
        except NotAllowed:  # as in an outage, nothing is lost while a token is being replaced
            raise
        except InputError as refusal:
            if "'skew'" in str(refusal):
                raise StoreError(OLD_SERVICE) from None
            results, outbox.skew = [refusal] * len(calls), outbox.skew or 0.0
            if isinstance(refusal, NoSuchBandit):  # so that `Client.bandit` creates it again
                outbox.description = b""
        with self.lock:
            if not self.closed:
                self._acknowledge(outbox, batch, dict(zip(calls, results, strict=True)))

    def _acknowledge(self, outbox: Outbox, batch: Batch, results: dict[Call, Any]) -> None:
        self.spool.remove([call.number for call in batch.buffered])
        if outbox.overflow and len(outbox.buffered) <= len(batch.buffered) + outbox.work:
            self._refill(outbox, outbox.buffered[-1].number)
        for call in batch.buffered:
            outbox.buffered.popleft()
            self.counts.buffered -= call.work
            if call.answer:
                call.answer.set_result(results[call])
            elif not isinstance(result := results[call], Exception):
                for refusal in filter(None, map(error_of, result.get("results", ()))):
                    self._refused(outbox, refusal, call, 1)
            elif not call.quiet:
                self._refused(outbox, result, call, call.work)
        if not outbox.buffered:
            outbox.unsent_keys.clear()
        for call, segment in batch.refreshes.items():
            if not isinstance(results[call], Exception):
                self.learn(outbox, results[call], segment)
        for call in batch.waiting:
            _answer(outbox, call, results[call])

    def _refused(self, outbox: Outbox, refusal: Exception, call: Call, work: int) -> None:
        self.counts.refused += work
        if not call.adopted:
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
