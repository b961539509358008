"""Calls whose callers wait for the service, in a thread or in a coroutine, until the deadline."""

import asyncio
import time
from abc import ABC, abstractmethod
from contextlib import suppress
from typing import Any, Generic, TypeVar

from driftbandit.client.outbox import Call, Outbox
from driftbandit.client.sender import Sender
from driftbandit.errors import InputError

T = TypeVar("T")
_WAITED = 0.9  # of the timeout; the rest is for waking up and drawing
_SECONDS_EACH = 1e-4  # more, to check and draw each decision of a batch


def patience(timeout: float, work: int) -> float:
    return max(_WAITED * timeout - _SECONDS_EACH * work, timeout / 2)


class Ready(Generic[T]):
    """In place of a `Waiting`, if there is nothing to wait for."""

    def __init__(self, result: T) -> None:
        self._result = result

    def wait(self) -> T:
        return self._result

    async def wait_async(self) -> T:
        return self._result


class Waiting(ABC, Generic[T]):
    """A subclass queues the call, and sets its answer to None if waiting is pointless."""

    def __init__(self, sender: Sender, outbox: Outbox, call: Call, seconds: float) -> None:
        assert call.answer is not None
        self._sender, self._outbox, self._call, self._answer = sender, outbox, call, call.answer
        self._deadline = call.made + patience(seconds, call.work)

    def wait(self) -> T:
        try:
            with suppress(TimeoutError):
                self._answer.result(self._deadline - time.monotonic())
        except BaseException:
            self._interrupted()
            raise
        return self._result()

    async def wait_async(self) -> T:
        try:
            answer = asyncio.wrap_future(self._answer)
            await asyncio.wait([answer], timeout=self._deadline - time.monotonic())
        except BaseException:
            self._interrupted()
            raise
        return self._result()

    @abstractmethod
    def _answered(self, answer: dict[str, Any]) -> T: ...

    @abstractmethod
    def _unanswered(self) -> T: ...

    def _give_up(self) -> None:
        self._call.answer = None

    def _interrupted(self) -> None:
        with self._sender.lock:
            self._give_up()

    def _result(self) -> T:
        with self._sender.lock:
            answer = self._answer.result() if self._answer.done() else None
            if isinstance(answer, InputError):
                raise answer
            if isinstance(answer, dict):
                return self._answered(answer)
            self._give_up()
            return self._unanswered()
