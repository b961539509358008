"""Rewards and their like, on their way into a client's buffer."""

import time
from collections.abc import Iterable, Mapping
from concurrent.futures import Future
from typing import Any

from driftbandit.client.deciding import DROPPED
from driftbandit.client.outbox import Call, Outbox
from driftbandit.client.sender import Sender
from driftbandit.client.waiting import Waiting
from driftbandit.errors import InputError, UnknownDecision
from driftbandit.protocol.requests import RewardRequest
from driftbandit.protocol.values import Flag, Text, checked, list_of_any, shown
from driftbandit.protocol.wire import MAX_ITEMS, error_of

_ITEM = "id", "reward", "time"


def decision_id(id: Any) -> str:
    """What cannot be an id gets the error that a bandit would give."""
    try:
        return checked("id", Text, id)
    except InputError:
        raise UnknownDecision(f"id: this bandit made no decision {shown(id)}.") from None


def send_later(sender: Sender, outbox: Outbox, method: str, arguments: dict[str, Any]) -> bool:
    """Whether there was room for the call, and for the local decision that it may name."""
    call = Call.dated(method, arguments)
    with sender.lock:
        if arguments.get("id", "").endswith(DROPPED):
            sender.drop(1)
            return False
        return sender.buffer(outbox, call)


class Buffered(Waiting[Any]):
    """A call that stays in the buffer if the service's verdict does not come in time."""

    def __init__(self, sender: Sender, outbox: Outbox, call: Call, waits: bool) -> None:
        call.answer = Future()
        super().__init__(sender, outbox, call, sender.timeout)
        with sender.lock:
            self._is_buffered = sender.buffer(outbox, call)
            is_away = outbox.failures > 1 or outbox.is_down(call.made, sender.timeout)
            if waits and self._is_buffered and not is_away:
                outbox.hurried = call.number
                sender.wake(outbox)
            else:
                self._answer.set_result(None)
                call.answer = None


class Pausing(Buffered):
    """This client stops drawing the arm at once."""

    def __init__(
        self, sender: Sender, outbox: Outbox, arm: str, seconds: float, waits: bool
    ) -> None:
        call = Call.dated("pause_arm", {"arm": arm, "seconds": seconds}, quiet=not waits)
        with sender.lock:
            super().__init__(sender, outbox, call, waits)
            pauses = outbox.allocation.pauses
            pauses[arm] = max(time.time() + seconds, pauses.get(arm, (0.0,))[0]), call.number
            outbox.refresh_at = 0.0

    def _answered(self, answer: dict[str, Any]) -> None:
        return None

    def _unanswered(self) -> None:
        return None


class Rewarding(Buffered):
    """A batch of rewards. `wait` is the service's, and `waits` says if we wait for its verdict."""

    def __init__(
        self, sender: Sender, outbox: Outbox, rewards: Any, partial: bool, wait: bool, waits: bool
    ) -> None:
        self._partial = checked("partial", Flag, partial)
        pairs = rewards.items() if isinstance(rewards, Mapping) else rewards
        self._items = list(self._checked(checked("rewards", list_of_any(MAX_ITEMS), pairs)))
        sent = [item for item in self._items if isinstance(item, dict)]
        arguments = {"rewards": sent, "partial": partial, "wait": checked("wait", Flag, wait)}
        super().__init__(sender, outbox, Call.dated("reward_many", arguments), waits)
        if dropped := sum(item is False for item in self._items):
            with sender.lock:
                sender.drop(dropped)

    def _checked(self, pairs: list[Any]) -> Iterable[Any]:
        """For each pair: its fields, False if its decision was dropped, or what is wrong."""
        for place, pair in enumerate(pairs):
            try:
                if not isinstance(pair, tuple | list) or len(pair) not in (2, 3):
                    raise InputError(
                        f"expected (id, reward) or (id, reward, time), not {shown(pair)}."
                    )
                given = dict(zip(_ITEM, (decision_id(pair[0]), *pair[1:]), strict=False))
                item = {n: v for n, v in RewardRequest.of(given) if n in given}
                yield False if item["id"].endswith(DROPPED) else item
            except InputError as error:
                if not self._partial:
                    raise type(error)(f"rewards[{place}]: {error}") from None
                yield error

    def _answered(self, answer: dict[str, Any]) -> Any:
        if not self._partial:
            return answer["counted"]
        results = (error_of(one) or bool(one["counted"]) for one in answer["results"])
        return [next(results) if isinstance(item, dict) else item for item in self._items]

    def _unanswered(self) -> Any:
        results = [self._is_buffered if isinstance(item, dict) else item for item in self._items]
        return results if self._partial else sum(results)
