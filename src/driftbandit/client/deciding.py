"""One call that asks for decisions: the service's if they come in time, else local ones."""

import secrets
import time
from concurrent.futures import Future
from typing import Any

from driftbandit.client.allocation import Draw, Request
from driftbandit.client.outbox import Call, Outbox
from driftbandit.client.sender import Sender
from driftbandit.client.waiting import Ready, Waiting, patience
from driftbandit.errors import Conflict
from driftbandit.protocol.results import LOCAL_PREFIX, Decision
from driftbandit.protocol.wire import work_of

DROPPED = "-dropped"  # ends the id of a local decision that found no room in the buffer
_NOT_RECORDED = "idempotency_key", "n", "fallback", "force"


def decide(
    sender: Sender, outbox: Outbox, method: str, requests: list[Request], locally: bool
) -> "Ready[list[Decision]] | Deciding":
    """`requests` are checked. There is one, unless the method is choose_many."""
    with sender.lock:
        for request in requests:
            outbox.used(request)
        if (
            (locally and all(map(outbox.allocation.can_draw, requests)))
            or outbox.is_down(time.monotonic(), sender.timeout)
            or any(map(outbox.is_ahead_of_service, requests))
        ):
            return Ready(_drawn(sender, outbox, requests))
        return Deciding(sender, outbox, method, requests)


class Deciding(Waiting[list[Decision]]):
    def __init__(
        self, sender: Sender, outbox: Outbox, method: str, requests: list[Request]
    ) -> None:
        self._requests = requests
        # With keys, a call can be sent again, and withdrawn if its answer never comes.
        keyed = [{"idempotency_key": secrets.token_hex(12)} | one for one in requests]
        arguments = {"requests": keyed} if method == "choose_many" else keyed[0]
        until = time.time() + patience(sender.timeout, work_of(arguments))
        call = Call.of(method, arguments | {"until": until}, answer=Future())
        super().__init__(sender, outbox, call, sender.timeout)
        outbox.waiting[self._call] = None
        sender.wake(outbox)

    def _answered(self, answer: dict[str, Any]) -> list[Decision]:
        made = [
            Decision(one["id"], one["arm"], one["probability"])
            for one in answer.get("decisions", [answer])
        ]
        each = [made] if len(self._requests) == 1 else [[one] for one in made]
        for request, decisions in zip(self._requests, each, strict=True):
            self._outbox.allocation.remember(request, decisions)
        return made

    def _give_up(self) -> None:
        """Nobody acts on what the service may have decided, so it must not count as a failure.

        A decision under the caller's own idempotency key is left: another process may be using it.
        """
        call, shared = self._call, any("idempotency_key" in one for one in self._requests)
        self._outbox.waiting.pop(call, None)
        if call.attempts and not shared:
            again = Call(b'{"withdraw":true,' + call.body[1:], call.work, quiet=True)
            self._sender.buffer(self._outbox, again)

    def _unanswered(self) -> list[Decision]:
        return _drawn(self._sender, self._outbox, self._requests)


def _drawn(sender: Sender, outbox: Outbox, requests: list[Request]) -> list[Decision]:
    allocation, made = outbox.allocation, list[Decision]()
    sender.recall(outbox)
    for request in requests:  # all are checked before any is recorded
        earlier = allocation.answered.get(request.get("idempotency_key", ""))
        if earlier and earlier[0] != request:
            raise Conflict("idempotency_key was already used for a different request.")
        if not earlier and len(requests) > 1:
            allocation.draw(request)
    for request in requests:
        if earlier := allocation.answered.get(request.get("idempotency_key", "")):
            made += earlier[1]
        else:
            made += (decisions := _recorded(sender, outbox, request, allocation.draw(request)))
            allocation.remember(request, decisions)
    return made


def _recorded(
    sender: Sender, outbox: Outbox, request: Request, drawn: list[Draw]
) -> list[Decision]:
    situation, made = {k: v for k, v in request.items() if k not in _NOT_RECORDED}, []
    if "force" in request:
        situation["forced"] = True
    for position, draw in enumerate(drawn, 1):
        id = LOCAL_PREFIX + secrets.token_hex(12)
        fields = situation | {"id": id, "arm": draw.arm, "probability": draw.probability}
        if draw.held_out is not None:
            fields["held_out"] = draw.held_out
        if "n" in request:
            fields |= {"position": position, "fallback": position > 1 and request["fallback"]}
        if not sender.buffer(outbox, call := Call.dated("record_decision", fields)):
            id += DROPPED
        elif key := situation.get("key"):
            outbox.unsent_keys.put(key, call.number)
        made.append(Decision(id, draw.arm, draw.probability))
        situation["exclude"] = [*situation.get("exclude", ()), draw.arm]
        situation.pop("key", None)  # a key keeps only the first arm
    sender.counts.local += len(made)
    return made
