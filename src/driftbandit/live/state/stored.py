"""A journal that processes share. Each transaction reads the others' events, and adds ours.

Events are applied as they are recorded. If they then fail to commit, the state is read afresh.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from typing import Any

from driftbandit.errors import InputError, NoSuchBandit, StoreError, newer_format
from driftbandit.live.configuration import OwnPolicies
from driftbandit.live.ledger.stored import StoredLedger
from driftbandit.live.migration import rows as old_rows
from driftbandit.live.state import snapshot
from driftbandit.live.state.journal import SNAPSHOT_EVERY, Clock, Journal, OnChange
from driftbandit.live.state.transitions import apply
from driftbandit.protocol import codec, events
from driftbandit.protocol.codec import FORMAT, UnknownEvent
from driftbandit.protocol.events import Event
from driftbandit.protocol.results import Change
from driftbandit.store.records import Records
from driftbandit.store.snapshots import from_bytes

_PAGE = 4096  # events read at a time


class StoredJournal(Journal):
    durable = True
    ledger: StoredLedger
    events: list[Event]  # this transaction's

    def __init__(
        self,
        records: Records,
        name: str,
        own: OwnPolicies,
        clock: Clock,
        on_change: OnChange | None,
    ) -> None:
        self.records, self.database, self.name, self.own = records, records.database, name, own
        self.depth, self.trusted, self.applying, self.must_save = 0, False, False, False
        self.saved = 0  # the sequence number of the latest snapshot that we know of
        self.ledger = StoredLedger(records, lambda *row: old_rows.decode(self.state, *row))
        with self.database.lock:
            self._catch_up()
        super().__init__(self.state, self.ledger, clock, on_change)
        self.transaction, self.lock, self.events = self, self.database.lock, []

    def __enter__(self) -> None:
        """Transactions nest, and the outermost commits them all."""
        self.lock.acquire()
        self.depth += 1
        try:
            self._check_open()
            if self.depth == 1:
                if self.database.remote or not self.trusted:
                    self._follow()  # so that little is left to read under the lock
                self.database.begin(self.records.id)
                self._catch_up()
        except BaseException:
            self.depth -= 1
            if self.depth == 0:
                self.database.rollback()
            self.lock.release()
            raise

    def __exit__(self, kind: Any, error: Any, traceback: Any) -> None:
        alerts: list[Change] = []
        try:
            self.depth -= 1
            if self.depth == 0:
                # Bad input is found before anything changes, so what was recorded stands.
                alerts = self._end(
                    (kind is None or issubclass(kind, InputError)) and not self.applying
                )
        finally:
            self.lock.release()
        if alerts:
            self._deliver(alerts)

    @contextmanager
    def looking(self) -> Iterator[None]:
        with self.lock:
            self._check_open()
            if self.depth == 0:
                self._follow()
            yield

    def write(self, event: Event) -> None:
        self.events.append(event)
        self.applying = True
        apply(self.state, event)
        self.applying = False

    def notify(self) -> None:
        """Alerts are passed on when their transaction commits."""

    def close(self) -> None:
        with self.lock:
            super().close()
            self.database.close()

    def _roll_back(self) -> None:
        self.applying = True
        self._reload()
        for event in self.events:
            apply(self.state, event)
        self.applying = False

    def _end(self, commit: bool) -> list[Change]:
        state, written, was_trusted = self.state, self.events, self.trusted
        self.events, self.applying = [], False
        alerts, state.learning.alerts = state.learning.alerts, []
        self.trusted = False
        try:
            if not commit:
                self.database.rollback()
                return []
            if written:
                self.records.append(
                    state.sequence - len(written) + 1, list(map(codec.encode, written))
                )
            self.ledger.flush(state)
            if self.must_save or (self._is_far_past_snapshot() and self._is_due()):
                self.records.save_snapshot(state.sequence, snapshot.encode(state))
                self.saved, self.must_save = state.sequence, False
            self.database.commit()
        except BaseException:
            self.database.rollback()
            raise
        self.trusted = was_trusted
        return alerts

    def _is_far_past_snapshot(self) -> bool:
        cells = len(self.state.arms) * (len(self.state.learning.segments.by_name) + 1)
        return self.state.sequence - self.saved >= SNAPSHOT_EVERY + 20 * max(cells - 20, 0)

    def _is_due(self) -> bool:
        """Another process may have written a snapshot meanwhile."""
        self.saved = self.records.saved_sequence()
        return self._is_far_past_snapshot()

    def _follow(self) -> None:
        """Catch up without the lock. A connection may have died while idle, so try a second."""
        try:
            self._catch_up()
        except StoreError:
            if not self.database.remote:
                raise
            self._catch_up()

    def _catch_up(self) -> None:
        """The latest event that we know is read too: if it is gone, so is our place."""
        rows = self.records.events_since(self.state.sequence, _PAGE) if self.trusted else []
        is_ours = bool(rows) and rows[0][:2] == (self.state.sequence, self.state.time)
        if is_ours and len(rows) == 1:
            return
        self.trusted = False
        self.ledger.forget()
        # A worker that was forked late is quicker to start from the snapshot.
        if (
            not is_ours
            or (len(rows) == _PAGE and self.records.saved_sequence() > rows[-1][0] + 2 * _PAGE)
            or not self._apply_from(rows)
        ):
            self._reload()
        self.trusted = True

    def _reload(self) -> None:
        for _ in range(2):  # events can be pruned between the two reads
            if not self.records.exists():
                raise NoSuchBandit(f"The bandit {self.name!r} has been deleted.")
            if (found := self.records.snapshot()) is None:
                raise self._damaged("its snapshot is missing")
            self._check_reader(found[0])
            try:
                self.state = snapshot.restored(from_bytes(found[1]), self.own)
            except InputError as error:
                raise StoreError(
                    f"{self.database.label}: the bandit {self.name!r} {error}"
                ) from error
            self.saved = self.state.sequence
            rows = self.records.events_since(self.saved, _PAGE)
            if rows and rows[0][0] == self.saved and self._apply_from(rows):
                return
        raise self._damaged(
            f"event {self.state.sequence + 1} is missing, or its snapshot does not meet its events"
        )

    def _apply_from(self, rows: list[Any]) -> bool:
        """`rows` is the first page of events, from the latest that we know. False at a gap."""
        while True:
            for row in islice(rows, 1, None):
                if row[0] != self.state.sequence + 1:
                    return False
                self._apply(row)
            self.state.learning.alerts.clear()  # whoever wrote the events has passed them on
            if len(rows) < _PAGE:
                self.state.due_at = -float("inf")
                return True
            rows = [None, *self.records.events_since(self.state.sequence + 1, _PAGE - 1)]

    def _apply(self, row: Any) -> None:
        try:
            event = codec.decode(row[0], row[1:])
            if isinstance(event, events.UpgradeRequired):
                self._check_reader(event.format)
            apply(self.state, event)
        except (UnknownEvent, InputError) as error:
            raise StoreError(
                f"{self.database.label}: this program cannot follow event {row[0]} of the bandit "
                f"{self.name!r}. {error} If a newer release wrote it, upgrade driftbandit."
            ) from error
        except (LookupError, TypeError, ValueError) as error:
            raise self._damaged(f"event {row[0]} makes no sense ({error})") from error

    def _check_reader(self, needed: int) -> None:
        if needed > FORMAT:
            fault = newer_format(needed, FORMAT)
            raise StoreError(f"{self.database.label}: the bandit {self.name!r} {fault}")

    def _damaged(self, fault: str) -> StoreError:
        return StoreError(
            f"{self.database.label} is damaged. In the bandit {self.name!r}, {fault}."
        )
