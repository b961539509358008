"""Where a bandit's events go. Whoever holds its transaction sees the latest state."""

import logging
import math
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any

from driftbandit.errors import InputError
from driftbandit.forks import guard
from driftbandit.live.ledger.ledger import Ledger
from driftbandit.live.state import snapshot
from driftbandit.live.state.state import State
from driftbandit.live.state.transitions import apply
from driftbandit.protocol import events
from driftbandit.protocol.events import Event
from driftbandit.protocol.results import Change
from driftbandit.protocol.values import MAX_TIME

Clock = Callable[[], float]
OnChange = Callable[[Change], object]

FAR_BEHIND = 86_400  # seconds
SNAPSHOT_EVERY = 4096  # events
log = logging.getLogger("driftbandit")


def possible_time(reading: float) -> float:
    if not -MAX_TIME < reading < MAX_TIME:
        hint = " Is it in milliseconds?" if MAX_TIME <= reading < 1000 * MAX_TIME else ""
        raise InputError(f"clock: {reading!r} is not a time in seconds since 1970.{hint}")
    return reading


class Journal:
    """In memory, a transaction is just the lock. Events are kept only so as to roll back."""

    durable = False

    def __init__(
        self, state: State, ledger: Ledger, clock: Clock, on_change: OnChange | None
    ) -> None:
        self.state, self.ledger, self.now, self.on_change = state, ledger, state.time, on_change
        self.given_clock = clock
        self.clock = clock if clock is time.time else lambda: float(clock())  # NumPy's, say
        self.lock, self.closed, self._has_warned = threading.RLock(), False, False
        self.transaction: AbstractContextManager[Any] = self.lock
        self.events: list[Event] | None = None  # since the checkpoint
        if not self.durable:
            guard(self)

    def read_clock(self) -> bool:
        """Every call begins with this. Says whether time may have left something to record."""
        state, now = self.state, self.clock()
        if state.time <= now < state.due_at:
            self.now = now
            return False
        self._check_open()
        self.now = max(possible_time(now), state.time)
        if self.now - now > FAR_BEHIND and not self._has_warned:
            self._has_warned = True
            log.warning("The bandit's time is far ahead of the clock. See Bandit.reset_clock.")
        return self.now >= state.due_at

    def looking(self) -> AbstractContextManager[Any]:
        """Holds the latest state, without the right to write."""
        return self.lock

    def write(self, event: Event) -> None:
        if self.events is not None:
            self.events.append(event)
            if len(self.events) > SNAPSHOT_EVERY and self.ledger.undo is None:
                self.events = None
        apply(self.state, event)

    @contextmanager
    def atomically(self) -> Iterator[None]:
        """Within a transaction. An exception takes back all that the block has done."""
        ledger, is_outermost = self.ledger, self.ledger.undo is None
        if self.events is None:
            self._checkpoint, self.events = snapshot.encode(self.state), []
        undo = ledger.undo = [] if ledger.undo is None else ledger.undo
        written, done, alerts = len(self.events), len(undo), list(self.state.learning.alerts)
        try:
            yield
        except BaseException:
            while len(undo) > done:
                undo.pop()()
            if len(self.events) > written:
                del self.events[written:]
                self._roll_back()
                self.state.learning.alerts = alerts
            raise
        finally:
            if is_outermost:
                ledger.undo = None

    def reset_clock(self) -> None:
        with self.transaction:
            self._check_open()
            self.now = possible_time(self.clock())
            if self.now < self.state.time:
                self.write(events.ClockReset(self.now))

    def notify(self) -> None:
        """Pass on the alerts that this process's events have raised, once they will stand."""
        with self.lock:
            if self.ledger.undo is not None:
                return
            alerts, self.state.learning.alerts = self.state.learning.alerts, []
        self._deliver(alerts)

    def close(self) -> None:
        with self.lock:
            self.closed, self.state.due_at = True, -math.inf

    def _roll_back(self) -> None:
        self.state = snapshot.decode(self._checkpoint, self.state.config.own)
        for event in self.events or ():
            apply(self.state, event)

    def _deliver(self, alerts: list[Change]) -> None:
        for alert in alerts if self.on_change else ():
            try:
                self.on_change(alert)  # type: ignore[misc]
            except Exception:  # the caller's decision or reward has been made all the same
                log.exception("on_change failed")

    def _check_open(self) -> None:
        if self.closed:
            raise InputError("The bandit is closed.")
