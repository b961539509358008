"""The client for code that runs in threads."""

import os
import time
from collections.abc import Iterable
from concurrent.futures import Future
from dataclasses import replace
from typing import Any, Literal, Self, Unpack

from driftbandit.client.bandit import RemoteBandit, settings_as_sent
from driftbandit.client.connection import encoded
from driftbandit.client.outbox import Call
from driftbandit.client.sender import CLOSE_SECONDS, Counts, Sender
from driftbandit.client.waiting import Waiting
from driftbandit.errors import InputError, suggestion, whole_number
from driftbandit.protocol.settings import SettingKeywords
from driftbandit.protocol.values import Names, Seconds, bandit_name, checked

OPENING_SECONDS = 2.0  # or the timeout, if that is longer
_CHOICES = {"on_conflict": ("raise", "stored", "update"), "decide": ("service", "local")}

Folder = str | os.PathLike[str] | Literal[False] | None


class Client:
    """Calls the service at `url`, and keeps deciding when the service does not answer.

    Without a `token`, it takes the variable DRIFTBANDIT_TOKEN. `timeout` is the longest that a
    decision may take, in seconds. Rewards and local decisions wait in the folder `spool` until the
    service has them, by default in the user's state folder, or with False only in memory.
    `max_buffer` is how many may wait: by default five million, or 100,000 in memory. Make one
    client for a process, and share it among threads. It also works in forked processes.
    """

    def __init__(
        self,
        url: str,
        token: str | None = None,
        timeout: float = 0.2,
        *,
        spool: Folder = None,
        max_buffer: int | None = None,
    ) -> None:
        most = None if max_buffer is None else whole_number("max_buffer", max_buffer, 1, 10**8)
        self._sender = Sender(url, token, checked("timeout", Seconds, timeout), most, spool)

    def bandit(
        self,
        name: str,
        arms: Iterable[str] | None = None,
        policy: Any = None,
        *,
        on_conflict: str = "raise",
        decide: Literal["service", "local"] = "service",
        **settings: Unpack[SettingKeywords],
    ) -> RemoteBandit:
        """The bandit of that name, which is created if `arms` are given and the token allows it.

        If the service does not answer within two seconds, that happens later, in the background.
        With `decide="local"`, calls without a key or a context are drawn here, and never wait.
        """
        return self._opening(name, arms, policy, settings, on_conflict, decide).wait()

    @property
    def counts(self) -> Counts:
        """How many decisions were local, and how many rewards are buffered, dropped or refused."""
        return replace(self._sender.counts)

    def flush(self, timeout: float = 60.0) -> None:
        """Return once the service has acknowledged every call made so far, or left in the spool.

        Raises StoreError after `timeout` seconds; the calls stay in the buffer. If the service has
        refused any call since the last flush, raises the first of those errors.
        """
        sender, deadline = self._sender, time.monotonic() + checked("timeout", Seconds, timeout)
        sender.deliver(sender.outboxes.values(), deadline - time.monotonic())
        while sender.adopt():
            sender.deliver(sender.outboxes.values(), deadline - time.monotonic())
        with sender.lock:
            refusal, sender.refusal = sender.refusal, None
        if refusal:
            raise refusal

    def close(self, timeout: float = CLOSE_SECONDS) -> None:
        """Deliver the rest. What is left after `timeout` seconds stays in the spool."""
        self._sender.close(checked("timeout", Seconds, timeout))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _opening(
        self, name: str, arms: Any, policy: Any, settings: Any, on_conflict: str, decide: str
    ) -> "_Opening":
        if self._sender.closed:
            raise InputError("This client is closed.")
        for (option, choices), given in zip(_CHOICES.items(), (on_conflict, decide), strict=True):
            if given not in choices:
                raise InputError(f"{option} cannot be {given!r}. {suggestion(str(given), choices)}")
        described = settings_as_sent(settings if policy is None else settings | {"policy": policy})
        if arms is not None:
            described["arms"] = checked("arms", Names, arms)
        return _Opening(self._sender, bandit_name(name), described, on_conflict, decide == "local")


class _Opening(Waiting[RemoteBandit]):
    def __init__(
        self, sender: Sender, name: str, described: dict[str, Any], on_conflict: str, local: bool
    ) -> None:
        call = Call(encoded(described | {"on_conflict": on_conflict}), answer=Future())
        creation = encoded(described | {"on_conflict": "stored"}) if "arms" in described else None
        with sender.lock:
            outbox, self._is_local = sender.outbox(name), local
            super().__init__(sender, outbox, call, max(OPENING_SECONDS, sender.timeout))
            if outbox.description == call.body:  # so it may be asked for in every request
                self._answer.set_result(None)
            else:
                outbox.description = call.body
                outbox.allocation.assume(described)
                sender.open(outbox, call, creation)

    def _answered(self, answer: dict[str, Any]) -> RemoteBandit:
        return self._unanswered()

    def _unanswered(self) -> RemoteBandit:
        self._sender.recall(self._outbox)
        if self._is_local:
            self._outbox.is_local = True
            self._sender.wake(self._outbox)
        return RemoteBandit(self._sender, self._outbox, self._is_local)
