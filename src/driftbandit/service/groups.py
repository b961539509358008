"""Group commit: the requests that wait for one bandit share one transaction."""

import asyncio
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

from driftbandit.errors import StoreError
from driftbandit.live.bandit import Bandit

MAX_GROUP = 256  # requests in one commit
MAX_WAITING = 10_000  # requests for one bandit
_CHECK_SECONDS = 0.25  # one timer looks at all deadlines, which is cheaper than one a request
_GATHER_TURNS, _GATHER_SECONDS = 6, 0.005  # of the event loop, before a commit; whichever is less

Call = Callable[[Bandit], Any]


class _Request(NamedTuple):
    call: Call
    result: asyncio.Future[Any]
    deadline: float


class GroupCommitter:
    """`commit(name, calls)` runs in a thread, and gives a result or an exception for each call."""

    def __init__(self, commit: Callable[[str, list[Call]], list[Any]], seconds: float) -> None:
        self._commit, self._seconds = commit, seconds
        self._queues: dict[str, deque[_Request]] = {}  # a request stays until it has its result
        self._draining: set[asyncio.Task[None]] = set()
        self._threads = ThreadPoolExecutor(64, "bandit")
        self._timer: asyncio.TimerHandle | None = None

    def submit(self, name: str, call: Call) -> asyncio.Future[Any]:
        loop, queue = asyncio.get_running_loop(), self._queues.get(name)
        if queue is None:
            queue = self._queues[name] = deque()
            self._draining.add(task := loop.create_task(self._drain(name)))
            task.add_done_callback(self._draining.discard)
            self._timer = self._timer or loop.call_later(_CHECK_SECONDS, self._refuse_overdue)
        elif len(queue) >= MAX_WAITING:
            raise StoreError(f"{MAX_WAITING:,} requests are already waiting for this bandit.")
        queue.append(request := _Request(call, loop.create_future(), loop.time() + self._seconds))
        return request.result

    async def finish(self) -> None:
        await asyncio.gather(*self._draining)
        self._threads.shutdown()

    async def _drain(self, name: str) -> None:
        queue, loop = self._queues[name], asyncio.get_running_loop()
        while queue and await _gathered(queue):
            group = [request for request, _ in zip(queue, range(MAX_GROUP), strict=False)]
            calls = [request.call for request in group]
            try:
                results = await loop.run_in_executor(self._threads, self._commit, name, calls)
            except Exception as error:
                results = [error] * len(group)
            for request, result in zip(group, results, strict=True):
                if queue and queue[0] is request:  # else it was overdue
                    _settle(queue.popleft().result, result)
        del self._queues[name]

    def _refuse_overdue(self) -> None:
        loop = asyncio.get_running_loop()
        for name, queue in self._queues.items():
            while queue and queue[0].deadline <= loop.time():
                late = StoreError(f"The bandit {name!r} was busy for {self._seconds:g} seconds.")
                _settle(queue.popleft().result, late)
        self._timer = (
            loop.call_later(_CHECK_SECONDS, self._refuse_overdue) if self._queues else None
        )


async def _gathered(queue: deque[_Request]) -> int:
    """Lets the requests that have already reached their sockets join the queue, and counts it.

    A commit costs as much as twenty decisions. On an idle loop this takes microseconds.
    """
    deadline = time.monotonic() + _GATHER_SECONDS
    for _ in range(_GATHER_TURNS):
        if len(queue) < MAX_GROUP and time.monotonic() < deadline:
            await asyncio.sleep(0)
    return len(queue)


def _settle(future: asyncio.Future[Any], result: Any) -> None:
    if not future.cancelled():
        (future.set_exception if isinstance(result, Exception) else future.set_result)(result)
