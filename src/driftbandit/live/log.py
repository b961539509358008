"""A bandit's stored events as a log: a row a decision, with its reward."""

import json
import math
from collections import defaultdict, deque
from collections.abc import Iterator
from contextlib import closing
from datetime import UTC, datetime
from typing import Any

from driftbandit.live.export import FIRST_COLUMNS, LATER_COLUMNS, METRIC
from driftbandit.live.migration.rows import decode
from driftbandit.live.state.state import State
from driftbandit.protocol import events
from driftbandit.protocol.events import Decided
from driftbandit.protocol.values import MAX_TIME
from driftbandit.store.records import Records

_PAGE = 20_000  # events; a long read would keep SQLite from reusing its write-ahead log
_JOINING, _LEAVING = events.ArmAdded | events.ArmResumed, events.ArmRemoved | events.ArmPaused

Log = tuple[list[str], Iterator[list[Any]]]


class DecisionLog:
    """Make it while the state is held, and then `read` it without. Its connection is its own.

    An expired decision has the default reward of its day, and a pending one has none. Cancelled
    and forced decisions, and fallbacks without a reward, are left out.
    """

    def __init__(self, records: Records, state: State, now: float) -> None:
        self.records = Records(records.database.new_connection(), records.id, records.has_keys)
        self.state, self.config, self.end = state, state.config, state.sequence + 1
        self.offered = dict(zip(state.names, state.active, strict=True))
        self.default, self.expired_through = state.learning.default, state.expired_through
        settings, self.now, self.latest = state.settings, now, 0.0
        baseline = settings.baseline or state.names[0]
        idle = [name for name in state.removed if name not in state.arms]
        idle += [name for name, is_on in self.offered.items() if not is_on]
        self.constants: dict[str, Any] = {
            "minimize": int(settings.minimize) or None,
            "contextual": int(self.config.contextual) or None,
            "baseline": baseline if settings.baseline or baseline != min(state.names) else None,
            "paused": json.dumps(idle, ensure_ascii=False) if idle else None,
        }
        if self.default is not None:
            self.constants |= {
                "pending": 0,
                "default_reward": self.config.weigh(self.default),
                "expire_after": state.expire_after,
                "sticky_for": settings.sticky_for,
                "as_of": _moment(now),
            }
        self.used = {"reward_time", *(n for n, one in self.constants.items() if one is not None)}
        self.used |= {"available"} if state.arms_changed else set()
        self.features = dict(settings.features or {})
        self.metrics = dict.fromkeys(settings.metrics or ())
        self.adjustments: dict[str, list[events.Adjusted]] = defaultdict(list)
        self.arm_changes: deque[tuple[int, Any]] = deque()
        self.sweeps: deque[events.Expired] = deque()

    def read(self, since: float = -math.inf, until: float = math.inf) -> Log:
        """A first pass finds the columns, and the adjustments that the rows must include."""
        records, database = self.records, self.records.database
        with closing(database):
            with database.lock:
                first = records.log_start()
                if since > -math.inf and not self.state.reset[0]:
                    first = records.first_at(since, first, self.end)
            pages = [
                (start, min(start + _PAGE, self.end)) for start in range(first, self.end, _PAGE)
            ]
            for page in pages:
                with database.lock:
                    found = records.events_with_details(*page)
                for sequence, *row in found:
                    self._survey(sequence, decode(self.state, sequence, row))

        def rows() -> Iterator[list[Any]]:
            with closing(database):
                for page in pages:
                    with database.lock:
                        found = records.decisions_between(*page)
                    for number, made, ended in found:
                        decision: Any = decode(self.state, number, made)
                        row = self._row(decision, ended and decode(self.state, *ended))
                        if row and since <= row[1] < until:
                            row[1] = _moment(row[1])
                            yield row

        return self._header(), rows()

    def _survey(self, sequence: int, event: Any) -> None:
        if isinstance(value := getattr(event, "value", None), dict):
            self.metrics |= dict.fromkeys(value)
        if isinstance(event, events.Adjusted):
            self.adjustments[event.decision.id].append(event)
        elif isinstance(event, _JOINING | _LEAVING):
            self.arm_changes.append((sequence, event))
        elif isinstance(event, events.Expired) and event.through:
            if self.sweeps and self.sweeps[-1].default == event.default:
                self.sweeps.pop()
            self.sweeps.append(event._replace(counts=[]))
        elif isinstance(event, Decided):
            self.features |= event.details.context or {}
            self.used.update(n for n, value in self._later(event).items() if value is not None)

    def _header(self) -> list[str]:
        for _, event in reversed(self.arm_changes):
            self.offered[event.arm] = isinstance(event, _LEAVING)
        self.offered = dict(sorted(self.offered.items()))
        self.later = [name for name in LATER_COLUMNS if name in self.used]
        own = [*self.later, *(METRIC + name for name in self.metrics)]
        taken = {name.lower() for name in (*FIRST_COLUMNS, *LATER_COLUMNS, *own)}
        features = [f"context.{name}" if name.lower() in taken else name for name in self.features]
        return [*FIRST_COLUMNS, *features, *own]

    def _row(self, made: Decided, ended: Any) -> list[Any] | None:
        details, is_rewarded = made.details, isinstance(ended, events.Rewarded)
        is_unused = details.fallback and not is_rewarded
        if details.forced or is_unused or isinstance(ended, events.Cancelled):
            return None
        while self.arm_changes and self.arm_changes[0][0] < made.number:
            _, event = self.arm_changes.popleft()
            self.offered[event.arm] = isinstance(event, _JOINING)
        while self.sweeps and self.sweeps[0].through < made.number:
            self.sweeps.popleft()
        later = self.constants | self._later(made)
        if is_rewarded:
            reward, value = ended.amount, ended.value
            later["reward_time"] = _moment(self._possible(ended.time))
        elif (
            ended
            or made.number <= self.expired_through
            or made.time + self.state.expire_after <= self.now
        ):
            value = (ended or (self.sweeps[0] if self.sweeps else self)).default
            reward = None if value is None else self.config.weigh(value)
        else:
            reward, value, later["pending"] = None, None, 1
        metrics = dict(value) if isinstance(value, dict) else {}
        for adjustment in self.adjustments.get(made.id, ()):
            reward = (reward or 0.0) + adjustment.amount
            if isinstance(adjustment.value, dict):
                for name, amount in adjustment.value.items():
                    metrics[name] = metrics.get(name, 0.0) + amount
        if details.available is None and not all(self.offered.values()):
            later["available"] = [a for a, is_on in self.offered.items() if is_on or a == made.arm]
        for name in ("available", "arm_features"):
            later[name] = later[name] and json.dumps(later[name], ensure_ascii=False)
        time = self._possible(details.made_at or made.time)
        return [
            *(made.id, time, made.arm, made.probability, reward),
            *map((details.context or {}).get, self.features),
            *map(later.get, self.later),
            *map(metrics.get, self.metrics),
        ]

    def _later(self, made: Decided) -> dict[str, Any]:
        details, standing = made.details, self.config.settings.arm_features or {}
        return {
            "key": details.linked or details.key,
            "visit": details.visit,
            "segment": details.segment,
            "position": details.position,
            "fallback": details.fallback and 1,
            "holdout": details.holdout and int(details.holdout.held_out),
            "available": details.available,
            "arm_features": details.arm_features and standing | details.arm_features,
        }

    def _possible(self, time: float) -> float:
        """Format 1 stored any reading of the clock. An impossible one becomes the last before."""
        if -MAX_TIME / 2 < time < MAX_TIME:
            self.latest = time
        return self.latest


def _moment(time: float) -> datetime:
    return datetime.fromtimestamp(time, UTC)
