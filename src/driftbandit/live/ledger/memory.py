"""A ledger in memory. A plain decision takes 19 bytes, in a page of its neighbours."""

from array import array
from bisect import bisect_left
from collections import OrderedDict, defaultdict, deque
from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import partial
from typing import Any

import numpy as np

from driftbandit.errors import InputError
from driftbandit.live.ledger.ledger import (
    CANCELLED,
    COUNTS,
    PERSON,
    Ledger,
    Outcome,
    dumped,
    lifetimes,
    loaded,
)
from driftbandit.live.state.state import State
from driftbandit.protocol.codec import dump_details, load_details
from driftbandit.protocol.events import PLAIN, SHARED, Decided, Details, new
from driftbandit.store.snapshots import Arrays, Snapshot

# Sizes count a decision with a key, a context or metrics as `DETAILED` plain ones.
MAX_SIZE, RECENT, DETAILED = 50_000_000, 1_100_000, 10
MAX_RECORDS = 10**6  # of each kind
PAGE = 4096
_COLUMNS = {"times": "d", "values": "d", "places": "H", "statuses": "B"}
_OPEN, _REWARDED, _CANCELLED = range(3)


class _Page:
    """A row's value is its probability and then its reward, and its place is among the kinds.

    A kind is an arm and details, with the id and probability if the details are its own. Those are
    a plain tuple, which the garbage collector soon stops scanning.
    """

    def __init__(self, columns: Iterable[Any] = (b"",) * 4) -> None:
        self.columns: list[Any] = [
            array(code, bytes(column))
            for code, column in zip(_COLUMNS.values(), columns, strict=True)
        ]
        self.times, self.values, self.places, self.statuses = self.columns
        self.kinds: list[Any] = []
        self.shared: dict[Any, int] = {}  # the places of the kinds that are shared
        self.metrics: dict[int, Any] = {}
        self.extra = 0  # what its details and metrics add to its size
        self.offsets: Any = None  # of its rows, once only the open ones are left

    @property
    def size(self) -> int:
        return len(self.times) + self.extra

    def details(self) -> Iterator[Details]:
        return (new(Details, kind[1]) for kind in self.kinds)

    def row_of(self, offset: int) -> int | None:
        if self.offsets is None:
            return offset if offset < len(self.times) else None
        row = bisect_left(self.offsets, offset)
        return row if row < len(self.offsets) and self.offsets[row] == offset else None

    def compacted(self) -> "_Page":
        times, values, places, statuses = (np.array(column) for column in self.columns)
        is_needed = np.array([not (one.fallback or one.forced) for one in self.details()])
        kept, self.shared = np.flatnonzero((statuses == _OPEN) & is_needed[places]), {}
        if 2 * len(kept) >= len(times):
            return self
        kinds, places = np.unique(places[kept], return_inverse=True)
        page = _Page((times[kept], values[kept], places.astype(np.uint16), statuses[kept]))
        page.kinds, page.offsets = [self.kinds[kind] for kind in kinds], kept.astype(np.uint16)
        page.extra = DETAILED * len(kinds)
        return page


class MemoryLedger(Ledger):
    """Keeps every open decision, and at least the latest 100,000 others."""

    def __init__(self, secret: str) -> None:
        self.pages: OrderedDict[int, _Page] = OrderedDict()
        self.recent: deque[int] = deque()  # the pages that are still whole
        self.records: dict[str, OrderedDict[str, Any]] = defaultdict(OrderedDict)  # with times
        self.open: dict[str, Decided] = {}  # of the latest page, since most rewards are for those
        self.count, self.room, self.token = 0, 0, int(secret[:7], 16)

    def new_id(self, state: Any, now: float, number: int = 0) -> tuple[int, str]:
        """The second part keeps it from matching a decision of another bandit, or of a copy."""
        number = number or self.count + 1
        return number, f"{number}-{int(now % 1000 * 1e6) ^ self.token}"

    def add(self, made: Decided) -> None:
        time, id, number, arm, probability, details = made
        if (page := self.pages.get(index := (number - 1) // PAGE)) is None:
            page = self.pages[index] = _Page()
            self.recent.append(index)
            self.open = {}
        if self.undo is not None:
            self.undo.append(partial(self._remove_latest, page, page.extra))
        if details is PLAIN or not any(details[SHARED:]):
            kind = arm if details is PLAIN else (arm, details)
            if (place := page.shared.get(kind)) is None:
                place = page.shared[kind] = len(page.kinds)
                page.kinds.append((arm, details, None, None))
        else:
            place, page.extra = len(page.kinds), page.extra + DETAILED - 1
            page.kinds.append((arm, tuple(details), id, probability))
        page.times.append(time)
        page.values.append(probability)
        page.places.append(place)
        page.statuses.append(_OPEN)
        self.open[id], self.count, self.room = made, number, self.room - 1

    def settle(self, made: Decided, outcome: Outcome) -> None:
        page, offset = self.pages[(made.number - 1) // PAGE], (made.number - 1) % PAGE
        row: Any = offset if page.offsets is None else page.row_of(offset)
        self.open.pop(made.id, None)
        if self.undo is not None:
            self.undo.append(partial(self._reopen, page, row, offset, page.values[row]))
        if type(outcome) is float:
            page.values[row] = outcome
        elif outcome != CANCELLED:
            page.metrics[offset], page.extra = outcome, page.extra + DETAILED - 1
        page.statuses[row] = _CANCELLED if outcome is CANCELLED else _REWARDED

    def find(self, state: State, id: str) -> tuple[Decided | None, Outcome] | None:
        return (made, None) if (made := self.open.get(id)) else super().find(state, id)

    def numbered(self, number: int) -> tuple[Decided, Outcome] | None:
        index, offset = divmod(number - 1, PAGE)
        if (page := self.pages.get(index)) is None or (row := page.row_of(offset)) is None:
            return None
        time, value, status = page.times[row], page.values[row], page.statuses[row]
        arm, details, id, probability = page.kinds[page.places[row]]
        outcome = None
        if status != _OPEN:
            outcome = CANCELLED if status == _CANCELLED else page.metrics.get(offset, value)
        probability = probability or (value if status == _OPEN else 1.0)
        details = new(Details, details) if id else details
        id = id or self.new_id(None, time, number)[1]
        return new(Decided, (time, id, number, arm, probability, details)), outcome

    def after(self, number: int) -> Iterator[tuple[Decided, Outcome]]:
        first = max(number // PAGE, next(iter(self.pages), 0))
        for index in range(first, (self.count - 1) // PAGE + 1):
            if page := self.pages.get(index):
                start = max(number - index * PAGE, 0)
                offsets = range(start, len(page.times))
                if page.offsets is not None:
                    offsets = page.offsets[page.offsets >= start].tolist()
                for offset in offsets:
                    yield self.numbered(index * PAGE + offset + 1)  # type: ignore[misc]

    def has_forgotten(self, number: int) -> bool:
        return 0 < number <= self.count and self.numbered(number) is None

    def get(self, kind: str, key: str) -> Any:
        found = self.records[kind].get(key)
        return found and found[1]

    def put(self, kind: str, key: str, record: Any, now: float) -> None:
        records = self.records[kind]
        old, records[key] = records.pop(key, None), (now, record)
        if self.undo is not None:
            undo = partial(records.__setitem__, key, old) if old else partial(records.pop, key, 0)
            self.undo.append(undo)
        elif len(records) > MAX_RECORDS and kind not in (PERSON, COUNTS):
            records.popitem(last=False)

    def make_room(self, state: State, now: float, decisions: int, keys: Collection[str]) -> None:
        """No pending decision or running term is cut short."""
        if decisions >= self.room:
            if self.undo is None:
                self._forget_old(state, now)
            left = MAX_SIZE - sum(page.size for page in self.pages.values())
            if decisions > left:
                raise InputError(
                    f"A bandit in memory holds at most {MAX_SIZE:,} pending decisions, or a tenth "
                    "as many with keys or contexts. Give it a store, or a shorter expire_after."
                )
            self.room = min(left // DETAILED, max(PAGE, 4 * len(self.pages)))
        people = self.records[PERSON]
        if keys and len(people) + len(keys) > MAX_RECORDS:
            new = sum(key not in people for key in keys)
            while len(people) + new > MAX_RECORDS:
                if not people or next(iter(people.values()))[0] + state.settings.sticky_for > now:
                    raise InputError(
                        f"key: a bandit in memory holds at most {MAX_RECORDS:,} keys. Give it a "
                        "store, which has no such limit, or a shorter sticky_for."
                    )
                new += people.popitem(last=False)[0] in keys

    def dump(self) -> Snapshot:
        pages, arrays = [], dict[str, Any]()
        for index, page in self.pages.items():
            kinds = [(arm, dump_details(details), *rest) for arm, details, *rest in page.kinds]
            pages.append([index, page.extra, kinds, list(page.metrics.items())])
            arrays |= {f"{index}.{name}": np.array(getattr(page, name)) for name in _COLUMNS}
            if page.offsets is not None:
                arrays[f"{index}.offsets"] = page.offsets
        records = {
            kind: [(key, time, dumped(kind, record)) for key, (time, record) in kept.items()]
            for kind, kept in self.records.items()
        }
        marks = {"recent": list(self.recent), "count": self.count}
        return Snapshot({"pages": pages, "records": records} | marks, arrays)

    def load(self, document: Mapping[str, Any], arrays: Arrays) -> None:
        for index, extra, kinds, metrics in document["pages"]:
            page = self.pages[index] = _Page(arrays[f"{index}.{name}"] for name in _COLUMNS)
            page.kinds = [(arm, load_details(details), *rest) for arm, details, *rest in kinds]
            page.extra, page.metrics = extra, dict(metrics)
            page.offsets = arrays.get(f"{index}.offsets")
        self.recent, self.count = deque(document["recent"]), document["count"]
        for kind, kept in document["records"].items():
            self.records[kind].update((key, (time, loaded(kind, one))) for key, time, one in kept)

    def _remove_latest(self, page: _Page, extra: int) -> None:
        for column in page.columns:
            column.pop()
        page.extra, self.count, self.open = extra, self.count - 1, {}

    def _reopen(self, page: _Page, row: int, offset: int, probability: float) -> None:
        page.values[row], page.statuses[row] = probability, _OPEN
        page.metrics.pop(offset, None)

    def _forget_old(self, state: State, now: float) -> None:
        pages, recent = self.pages, self.recent
        whole = sum(pages[index].size for index in recent)
        while len(recent) > 1 and whole - pages[recent[0]].size >= RECENT:
            whole -= pages[index := recent.popleft()].size
            pages[index] = pages[index].compacted()
            if not pages[index].times:
                del pages[index]
        while pages and (index := next(iter(pages))) < recent[0]:
            is_in_term = pages[index].times[-1] + state.config.window > now
            if (index + 1) * PAGE > state.expired_through:
                break
            if is_in_term and any(details.key for details in pages[index].details()):
                break
            del pages[index]
        for kind, seconds in lifetimes(state).items():
            records = self.records[kind]
            while records and next(iter(records.values()))[0] + seconds < now:
                records.popitem(last=False)
