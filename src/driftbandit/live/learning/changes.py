"""The list of a bandit's changes, and one alert for each."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from driftbandit.protocol.results import Change

MAX_MOVES = 200
NEAR = 0.25  # a mean has recovered within this part of its change, or within sampling error


@dataclass
class Move:
    """At about `time`, an arm's mean went from `before` to `after`, give or take `error`."""

    arm: str
    segment: str | None
    metric: str | None
    time: float
    before: float
    after: float
    error: float

    @property
    def series(self) -> tuple[str, str | None, str | None]:
        return self.arm, self.segment, self.metric

    def is_undone_by(self, later: "Move") -> bool:
        step = self.after - self.before
        reach = min(max(NEAR * abs(step), 3 * later.error), 0.6 * abs(step))
        return step * (later.after - later.before) < 0 and abs(later.after - self.before) <= reach

    def change(self, recovered: bool) -> Change:
        means = self.before, self.after, recovered
        return Change("mean", self.time, self.arm, *means, self.segment, self.metric)


class ChangeLog:
    def __init__(self, saved: Sequence[Any] = ()) -> None:
        self.moves = [Move(*fields) for fields in saved]

    def add(self, move: Move, is_pooled: bool) -> Change | None:
        """The alert that it raises. A change that is pooled over segments is not theirs again."""
        standing = [one for one, recovered in self._judged() if not recovered]
        others = [
            m for m in standing if m.series[::2] == move.series[::2] and m.segment != move.segment
        ]
        own = [one for one in self.moves if one.series == move.series]
        is_back = any(one.is_undone_by(move) for one in standing if one.series == move.series)
        if not is_back:
            recent = [m for m in self.moves if m.series[::2] == move.series[::2] and m.segment]
            if is_pooled and (any(m.segment for m in others) or (recent and not own)):
                return None
            if move.segment and any(m.segment is None and m.time <= move.time for m in others):
                return None
        if own and own[-1].time < move.time:
            own[-1].after = move.before
        self.moves = [*self.moves[1 - MAX_MOVES :], move]
        return move.change(is_back)

    def revise(
        self,
        segment: str | None,
        names: Sequence[str],
        metrics: Sequence[Any],
        stretches: np.ndarray,
    ) -> None:
        """An alarm picks extreme rewards, so it overshoots. Later ones give the true `after`."""
        for move in self.moves:
            if move.segment == segment and move.metric in metrics:
                stretch = stretches[metrics.index(move.metric), names.index(move.arm)]
                if stretch["start"] == move.time and move is self._latest(move):
                    move.after, move.error = float(stretch["level"]), float(stretch["error"])

    def listed(self, segment: str | None = None) -> list[Change]:
        """Those of one segment include those of all."""
        judged = self._judged()
        return [
            m.change(back)
            for m, back in judged
            if None in (segment, m.segment) or m.segment == segment
        ]

    def _latest(self, move: Move) -> Move:
        return next(one for one in reversed(self.moves) if one.series == move.series)

    def _judged(self) -> Iterator[tuple[Move, bool]]:
        """Each move that is no way back, and whether it has been undone. An outage may come in steps."""
        standing: dict[Any, list[int]] = {}
        undone, returns = set[int](), set[int]()
        for place, move in enumerate(self.moves):
            stack = standing.setdefault(move.series, [])
            matches = [n for n in stack if self.moves[n].is_undone_by(move)]
            if matches:
                first = min(matches, key=lambda n: abs(self.moves[n].before - move.after))
                undone.update(stack[stack.index(first) :])
                del stack[stack.index(first) :]
                returns.add(place)
            else:
                stack.append(place)
        return ((m, n in undone) for n, m in enumerate(self.moves) if n not in returns)
