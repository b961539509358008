"""The calls that wait to go to one bandit, and which of them go next. The sender locks it."""

import math
import time
from collections import deque
from collections.abc import Iterable
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import Any

from driftbandit.client.allocation import Allocation, Recent, Request
from driftbandit.client.connection import encoded
from driftbandit.client.spool import Row
from driftbandit.errors import StoreError
from driftbandit.protocol.wire import MAX_BODY_BYTES, MAX_ITEMS, work_of

LINGER = 0.01  # seconds for which a reward waits for others, or for a decision to travel with
REFRESH = 0.1  # seconds between requests for the probabilities
LOCAL_LINGER, POLL = 0.05, 1.0  # the same two where no decision waits, and while it is idle
RETRY = 0.05, 1.0  # the first and the longest pause after failures, in seconds
_BUFFERED_WORK = 250  # a request at most, so that a long backlog does not make decisions late
_LOCAL_WORK = 750
_REFRESHED_SEGMENTS = 4  # a request
OLD_SERVICE = "The service is older than this client. Upgrade it."
_FEATURES = "context", "arm_features"


@dataclass(eq=False, slots=True)
class Call:
    """A caller waits for `answer`, if there is one. It gets the result, or an exception."""

    body: bytes
    work: int = 1
    answer: Future[Any] | None = None
    made: float = field(default_factory=time.monotonic)
    number: int = 0  # its place among the client's buffered calls
    attempts: int = 0  # that may have reached the service
    spooled: bool = False
    adopted: bool = False  # another process made it, so `flush` does not raise its refusal
    quiet: bool = False  # its refusal is no news

    @classmethod
    def of(cls, method: str, arguments: dict[str, Any], **marks: Any) -> "Call":
        return cls(encoded({"method": method} | arguments), work_of(arguments), **marks)

    @classmethod
    def dated(cls, method: str, arguments: dict[str, Any], **marks: Any) -> "Call":
        """One that counts as of now, however late it is delivered."""
        return cls.of(method, arguments | {"at": time.time()}, **marks)

    @classmethod
    def of_row(cls, row: Row, **marks: Any) -> "Call":
        return cls(row[4], row[2], number=row[0], quiet=row[3], spooled=True, **marks)

    def row(self, bandit: str) -> Row:
        return self.number, bandit, self.work, self.quiet, self.body


@dataclass
class Batch:
    """In the order in which the service runs them."""

    buffered: list[Call]
    waiting: list[Call]
    refreshes: dict[Call, str | None]  # with the segment of each

    def calls(self) -> list[Call]:
        return [*self.buffered, *self.waiting, *self.refreshes]

    def body(self, skew: float | None) -> bytes:
        calls = b",".join(call.body for call in self.calls())
        return b'{"skew":%.6f,"calls":[%b]}' % (skew or 0.0, calls)


class Outbox:
    """One request at a time goes to a bandit, so it sees a process's calls in their order."""

    def __init__(self, name: str) -> None:
        self.name, self.allocation = name, Allocation(name)
        self.is_local = False  # a handle draws its own decisions, so the allocation is kept fresh
        self.skew: float | None = None  # the bandit's time less ours, once it has answered
        self.saved_at = self.recalled_at = -math.inf  # the allocation, to and from the spool
        self.description = b""  # what it was last opened with
        self.openings: list[Call] = []  # they go before all else
        self.unsent_keys = Recent()  # with the number of each key's last local decision
        self._features_of: dict[str | None, Any] = {}  # segments used since their last refresh
        self._last_used: dict[str | None, Any] = {None: {}}
        self.reset()

    def reset(self) -> None:
        self.buffered: deque[Call] = deque()  # they stay until they are acknowledged
        self.overflow = 0  # the work of later calls, which are only in the spool
        self.waiting: dict[Call, None] = {}
        self.busy_since: float | None = None
        self.failures, self.failed_at, self.refresh_at = 0, 0.0, 0.0
        self.fault = ""  # why the latest request failed, if it did
        self.logged_faults: set[str] = set()  # in this outage
        self.hurried = 0  # the buffered calls up to this number do not linger
        self.work = _BUFFERED_WORK  # of the buffer, in the next request
        self.unsent_keys.clear()

    def succeeded(self) -> None:
        most = _LOCAL_WORK if self.is_local else _BUFFERED_WORK
        self.failures, self.fault, self.work = 0, "", min(2 * self.work, most)
        self.logged_faults.clear()

    def failed(self, fault: str) -> None:
        """An overloaded service may have been too slow for so much, and would be again."""
        self.failures, self.failed_at, self.fault = self.failures + 1, time.monotonic(), fault
        self.work = max(self.work // 2, 8)

    def compare_clocks(self, answer: dict[str, Any], sent: float, received: float) -> None:
        """The skew moves only as far as an answer proves, so calls stay in their order in time."""
        if "time" not in answer:
            raise StoreError(OLD_SERVICE)
        self.skew = min(max(self.skew or 0.0, answer["time"] - received), answer["time"] - sent)

    def due(self) -> float:
        """When the next request should start, or infinity if there is nothing to send."""
        first, longest = RETRY
        if self.waiting:
            return self.failed_at + first if self.failures > 1 else 0.0
        times = [self.refresh_at + POLL if self.is_local else math.inf]
        if self.openings:
            times.append(0.0)
        if self.buffered:
            oldest, linger = self.buffered[0], LOCAL_LINGER if self.is_local else LINGER
            is_hurried = oldest.number <= self.hurried or len(self.buffered) >= self.work
            times.append(0.0 if is_hurried else oldest.made + linger)
        pause = min(longest, first * 2 ** min(self.failures - 2, 10)) if self.failures > 1 else 0
        return max(min(times), self.failed_at + pause)

    def is_down(self, now: float, timeout: float) -> bool:
        """Whether waiting for the service is pointless just now."""
        if self.busy_since is not None:
            return now - self.busy_since > timeout
        return self.failures > 1 and now < self.failed_at + RETRY[0]

    def is_ahead_of_service(self, request: Request) -> bool:
        """Whether the service would contradict a local decision that it does not know of."""
        earlier = self.allocation.answered.get(request.get("idempotency_key", ""))
        if earlier and earlier[1][0].local:
            return True
        key = request.get("key", "")
        if key not in self.unsent_keys or not self.buffered:
            return False
        is_unsent = self.unsent_keys[key] >= self.buffered[0].number
        return is_unsent and (self.failures > 0 or len(self.buffered) > self.work)

    def has_delivered(self, number: int) -> bool:
        return not self.buffered or self.buffered[0].number > number

    def used(self, request: Request) -> None:
        self._last_used = {request.get("segment"): {name: request.get(name) for name in _FEATURES}}
        self._features_of |= self._last_used

    def next_batch(self, now: float) -> Batch:
        room = [MAX_BODY_BYTES - 100]
        buffered = _fitting(self.buffered, 0 if self.skew is None else self.work, room)
        waiting = _fitting(self.waiting, MAX_ITEMS - len(buffered) - _REFRESHED_SEGMENTS, room)
        return Batch(buffered, waiting, self._refreshes(now, room))

    def _refreshes(self, now: float, room: list[int]) -> dict[Call, str | None]:
        if now < self.refresh_at and not self.is_local:
            return {}
        self.refresh_at, wanted = now + REFRESH, self._features_of or dict(self._last_used)
        calls = {
            Call.of("allocation", {"segment": segment} | wanted.pop(segment)): segment
            for segment in list(wanted)[:_REFRESHED_SEGMENTS]
        }
        return {call: calls[call] for call in _fitting(calls, _REFRESHED_SEGMENTS, room)}


def _fitting(calls: Iterable[Call], work: int, room: list[int]) -> list[Call]:
    """The first calls, up to so much work. Their bytes are taken from `room`."""
    taken = []
    for call in calls:
        if work <= 0 or (size := len(call.body) + 1) > room[0]:
            break
        taken.append(call)
        work, room[0] = work - call.work, room[0] - size
    return taken
