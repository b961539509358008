"""The client for code that runs in threads."""

from collections.abc import Iterable
from concurrent.futures import Future
from dataclasses import replace
from typing import Any, Self, Unpack

from driftbandit.client.bandit import RemoteBandit, settings_as_sent
from driftbandit.client.connection import encoded
from driftbandit.client.outbox import Call, Outbox
from driftbandit.client.sender import CLOSE_SECONDS, Counts, Sender
from driftbandit.client.waiting import Waiting
from driftbandit.errors import InputError, suggestion, whole_number
from driftbandit.protocol.settings import SettingKeywords
from driftbandit.protocol.values import Names, Seconds, bandit_name, checked

OPENING_SECONDS = 2.0  # or the timeout, if that is longer
_ON_CONFLICT = ("raise", "stored", "update")


class Client:
    """Calls the service at `url`, and keeps deciding when the service does not answer.

    Without a `token`, it takes the variable DRIFTBANDIT_TOKEN. `timeout` is the longest that a
    decision may take, in seconds. `max_buffer` is how many rewards and local decisions may wait to
    be acknowledged. Make one client for a process, and share it among threads. It also works in
    processes that are forked from this one.
    """

    def __init__(
        self, url: str, token: str | None = None, timeout: float = 0.2, *, max_buffer: int = 100_000
    ) -> None:
        seconds = checked("timeout", Seconds, timeout)
        self._sender = Sender(url, token, seconds, whole_number("max_buffer", max_buffer, 1, 10**8))

    def bandit(
        self,
        name: str,
        arms: Iterable[str] | None = None,
        policy: Any = None,
        *,
        on_conflict: str = "raise",
        **settings: Unpack[SettingKeywords],
    ) -> RemoteBandit:
        """The bandit of that name, which is created if `arms` are given and the token allows it.

        If the service does not answer within two seconds, that happens later, in the background.
        """
        return self._opening(name, arms, policy, on_conflict, settings).wait()

    @property
    def counts(self) -> Counts:
        """How many decisions were local, and how many rewards are buffered, dropped or refused."""
        return replace(self._sender.counts)

    def flush(self, timeout: float = 60.0) -> None:
        """Return once the service has acknowledged every call made so far.

        Raises StoreError after `timeout` seconds; the calls stay in the buffer. If the service has
        refused any call since the last flush, raises the first of those errors.
        """
        sender = self._sender
        sender.deliver(sender.outboxes.values(), checked("timeout", Seconds, timeout))
        with sender.lock:
            refusal, sender.refusal = sender.refusal, None
        if refusal:
            raise refusal

    def close(self, timeout: float = CLOSE_SECONDS) -> None:
        """Deliver the rest. What is left after `timeout` seconds is counted and logged."""
        self._sender.close(checked("timeout", Seconds, timeout))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _opening(
        self, name: str, arms: Any, policy: Any, on_conflict: str, settings: Any
    ) -> "_Opening":
        if self._sender.closed:
            raise InputError("This client is closed.")
        if on_conflict not in _ON_CONFLICT:
            hint = suggestion(str(on_conflict), _ON_CONFLICT)
            raise InputError(f"on_conflict cannot be {on_conflict!r}. {hint}")
        described = settings_as_sent(settings if policy is None else settings | {"policy": policy})
        if arms is not None:
            described["arms"] = checked("arms", Names, arms)
        return _Opening(self._sender, bandit_name(name), described | {"on_conflict": on_conflict})


class _Opening(Waiting[RemoteBandit]):
    def __init__(self, sender: Sender, name: str, described: dict[str, Any]) -> None:
        call = Call(encoded(described), answer=Future())
        with sender.lock:
            if name not in sender.outboxes:
                sender.outboxes[name] = Outbox(name)
            outbox = sender.outboxes[name]
            outbox.fallback.assume(described.get("arms") or ())
            super().__init__(sender, outbox, call, max(OPENING_SECONDS, sender.timeout))
            if outbox.description == call.body:  # so it may be asked for in every request
                self._answer.set_result(None)
            else:
                outbox.description = call.body
                outbox.openings.append(call)
                sender.wake(outbox)

    def _answered(self, answer: dict[str, Any]) -> RemoteBandit:
        return self._unanswered()

    def _unanswered(self) -> RemoteBandit:
        return RemoteBandit(self._sender, self._outbox)
