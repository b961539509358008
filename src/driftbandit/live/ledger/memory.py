"""A ledger in memory. A plain decision takes 19 bytes, in a page of its neighbours."""

import struct
from bisect import bisect_left
from collections import OrderedDict, defaultdict, deque
from collections.abc import Collection, Iterator, Mapping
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
from driftbandit.protocol.events import PLAIN, SHARED, Decided
from driftbandit.store.snapshots import Arrays, Snapshot

# Sizes count a decision with a key, a context or metrics as `DETAILED` plain ones.
MAX_SIZE, RECENT, DETAILED = 50_000_000, 1_100_000, 10
MAX_RECORDS = 10**6  # of each kind
PAGE = 4096
_ROW = struct.Struct("<ddHB")  # time, probability or else reward, kind, status
_ROWS = np.dtype([("time", "<f8"), ("value", "<f8"), ("kind", "<u2"), ("status", "u1")])
_OPEN, _REWARDED, _CANCELLED = range(3)


class _Page:
    """A kind is an arm and details, with the id and probability if the details are its own."""

    def __init__(self) -> None:
        self.rows, self.size = bytearray(), 0
        self.kinds: list[Any] = []
        self.places: dict[Any, int] = {}  # of the shared kinds
        self.metrics: dict[int, Any] = {}
        self.offsets: np.ndarray | None = None  # of its rows, once only the open ones are left

    def row_of(self, offset: int) -> int | None:
        if self.offsets is None:
            return offset if offset * _ROW.size < len(self.rows) else None
        row = bisect_left(self.offsets, offset)  # type: ignore[arg-type]
        return row if row < len(self.offsets) and self.offsets[row] == offset else None

    def compact(self) -> None:
        rows = np.frombuffer(bytes(self.rows), _ROWS)
        is_needed = np.array([not (kind[1].fallback or kind[1].forced) for kind in self.kinds])
        kept = np.flatnonzero((rows["status"] == _OPEN) & is_needed[rows["kind"]])
        if 2 * len(kept) < len(rows):
            rows, self.offsets = rows[kept], kept.astype(np.uint16)
            kinds, rows["kind"] = np.unique(rows["kind"], return_inverse=True)
            self.rows, self.kinds = bytearray(rows.tobytes()), [self.kinds[k] for k in kinds]
            self.metrics, self.size = {}, len(rows) + DETAILED * len(kinds)
        self.places = {}


class MemoryLedger(Ledger):
    """Keeps every open decision, and at least the latest 100,000 others."""

    def __init__(self, secret: str) -> None:
        self.pages: OrderedDict[int, _Page] = OrderedDict()
        self.recent: deque[int] = deque()  # the pages that are still whole
        self.records: dict[str, OrderedDict[str, Any]] = defaultdict(
            OrderedDict
        )  # with their times
        self.count, self.size, self.token = 0, 0, int(secret[:8], 16)

    def new_id(self, state: State, now: float) -> tuple[int, str]:
        return self.count + 1, self._id(self.count + 1, now)

    def add(self, made: Decided) -> None:
        time, id, number, arm, probability, details = made
        if (page := self.pages.get((number - 1) // PAGE)) is None:
            page = self.pages[(number - 1) // PAGE] = _Page()
            self.recent.append((number - 1) // PAGE)
        if self.undo is not None:
            self.undo.append(partial(self._remove_latest, page, page.size))
        size, kinds = 1, page.kinds
        if details is not PLAIN and any(details[SHARED:]):
            size, place = DETAILED, len(kinds)
            kinds.append((arm, details, id, probability))
        elif (place := page.places.get((arm, details), -1)) < 0:
            place = page.places[arm, details] = len(kinds)
            kinds.append((arm, details, None, None))
        page.rows += _ROW.pack(time, probability, place, _OPEN)
        page.size, self.size, self.count = page.size + size, self.size + size, number

    def settle(self, made: Decided, outcome: Outcome) -> None:
        index, offset = divmod(made.number - 1, PAGE)
        page = self.pages[index]
        at = (offset if page.offsets is None else page.row_of(offset)) * _ROW.size  # type: ignore[operator]
        if self.undo is not None:
            self.undo.append(
                partial(page.rows.__setitem__, slice(at, at + 19), page.rows[at : at + 19])
            )
        if type(outcome) is float:
            struct.pack_into("<d", page.rows, at + 8, outcome)
        elif outcome != CANCELLED:
            page.metrics[offset] = outcome
            page.size, self.size = page.size + DETAILED - 1, self.size + DETAILED - 1
            if self.undo is not None:
                self.undo.append(partial(page.metrics.pop, offset))
        page.rows[at + 18] = _CANCELLED if outcome == CANCELLED else _REWARDED

    def numbered(self, number: int) -> tuple[Decided, Outcome] | None:
        index, offset = divmod(number - 1, PAGE)
        if (page := self.pages.get(index)) is None or (row := page.row_of(offset)) is None:
            return None
        time, value, kind, status = _ROW.unpack_from(page.rows, row * _ROW.size)
        arm, details, id, probability = page.kinds[kind]
        outcome = None
        if status != _OPEN:
            outcome = CANCELLED if status == _CANCELLED else page.metrics.get(offset, value)
        probability = probability or (value if status == _OPEN else 1.0)
        return Decided(
            time, id or self._id(number, time), number, arm, probability, details
        ), outcome

    def after(self, number: int) -> Iterator[tuple[Decided, Outcome]]:
        first = max(number // PAGE, next(iter(self.pages), 0))
        for index in range(first, (self.count - 1) // PAGE + 1):
            if page := self.pages.get(index):
                start = max(number - index * PAGE, 0)
                offsets = range(start, len(page.rows) // _ROW.size)
                for offset in (
                    offsets
                    if page.offsets is None
                    else page.offsets[page.offsets >= start].tolist()
                ):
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
            self.undo.append(
                partial(records.__setitem__, key, old) if old else partial(records.pop, key, 0)
            )
        elif len(records) > MAX_RECORDS and kind not in (PERSON, COUNTS):
            records.popitem(last=False)

    def check_room(self, state: State, now: float, decisions: int, keys: Collection[str]) -> None:
        """No pending decision or running term is cut short to make room."""
        if self.undo is None and (
            self.count % PAGE < decisions or self.size + decisions > MAX_SIZE
        ):
            self._forget_old(state, now)
        if self.size + decisions > MAX_SIZE:
            raise InputError(
                f"A bandit in memory holds at most {MAX_SIZE:,} pending decisions, or a tenth as many "
                "with keys or contexts. Give it a store, or a shorter expire_after."
            )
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
        pages, arrays = [], {}
        for index, page in self.pages.items():
            kinds = [(arm, dump_details(details), *rest) for arm, details, *rest in page.kinds]
            pages.append([index, page.size, kinds, list(page.metrics.items())])
            arrays[f"{index}.rows"] = np.frombuffer(bytes(page.rows), np.uint8)
            if page.offsets is not None:
                arrays[f"{index}.offsets"] = page.offsets
        records = {
            kind: [(key, time, dumped(kind, record)) for key, (time, record) in kept.items()]
            for kind, kept in self.records.items()
        }
        return Snapshot(
            {"pages": pages, "recent": list(self.recent), "count": self.count, "records": records},
            arrays,
        )

    def load(self, document: Mapping[str, Any], arrays: Arrays) -> None:
        for index, size, kinds, metrics in document["pages"]:
            page = self.pages[index] = _Page()
            page.rows, page.offsets = (
                bytearray(arrays[f"{index}.rows"]),
                arrays.get(f"{index}.offsets"),
            )
            page.kinds = [(arm, load_details(details), *rest) for arm, details, *rest in kinds]
            page.size, page.metrics, self.size = size, dict(metrics), self.size + size
        self.recent, self.count = deque(document["recent"]), document["count"]
        for kind, kept in document["records"].items():
            self.records[kind].update((key, (time, loaded(kind, one))) for key, time, one in kept)

    def _id(self, number: int, time: float) -> str:
        """The second part keeps it from matching a decision of another bandit, or of a copy."""
        return f"{number}-{(int(time * 1e6) + number * 0x9E3779B1 ^ self.token) & 0x3FFFFFFF}"

    def _remove_latest(self, page: _Page, size: int) -> None:
        del page.rows[-_ROW.size :]
        page.size, self.size, self.count = size, self.size - page.size + size, self.count - 1

    def _forget_old(self, state: State, now: float) -> None:
        pages, recent = self.pages, self.recent
        whole = sum(pages[index].size for index in recent)
        while len(recent) > 1 and whole - pages[recent[0]].size >= RECENT:
            size = (page := pages[index := recent.popleft()]).size
            page.compact()
            whole, self.size = whole - size, self.size - size + page.size
            if not page.rows:
                del pages[index]
        while pages and (index := next(iter(pages))) < recent[0]:
            time = _ROW.unpack_from(pages[index].rows, len(pages[index].rows) - _ROW.size)[0]
            has_keys = any(kind[1].key for kind in pages[index].kinds)
            if (index + 1) * PAGE > state.expired_through or (
                has_keys and time + state.config.window > now
            ):
                break
            self.size -= pages.pop(index).size
        for kind, seconds in lifetimes(state).items():
            records = self.records[kind]
            while records and next(iter(records.values()))[0] + seconds < now:
                records.popitem(last=False)
