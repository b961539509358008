"""The list of a bandit's changes, and one alert for each."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from driftbandit.protocol.results import Change

MAX_MOVES = 200
DILUTED = 1.5  # times: a segment's change, against that of all
NEAR = 0.3  # a mean has recovered within this part of its change, or within sampling error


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
    is_undone: bool = False
    is_told: bool = True  # or else the alert for all segments has told of it

    @property
    def series(self) -> tuple[str, str | None, str | None]:
        return self.arm, self.segment, self.metric

    def is_undone_by(self, later: "Move") -> bool:
        step = self.after - self.before
        reach = min(max(NEAR * abs(step), 3 * later.error), 0.6 * abs(step))
        return step * (later.after - later.before) < 0 and abs(later.after - self.before) <= reach

    def is_like(self, other: "Move") -> bool:
        """In whichever segment."""
        way = (self.after - self.before) * (other.after - other.before)
        return (self.arm, self.metric) == (other.arm, other.metric) and way > 0

    def change(self, recovered: bool) -> Change:
        means = self.before, self.after, recovered
        return Change("mean", self.time, self.arm, *means, self.segment, self.metric)


class ChangeLog:
    """A way back is no move of its own: it marks those that it undoes."""

    def __init__(self, saved: Sequence[Any] = ()) -> None:
        self.moves = [Move(*fields) for fields in saved]

    def add(self, move: Move, parts: Sequence[Any] = ()) -> Change | None:
        """The alert that it raises. For a move of all segments, `parts` has the stretch of each."""
        standing = [one for one in self.moves if not one.is_undone]
        own = [one for one in standing if one.series == move.series]
        if own and own[-1].time < move.time:
            own[-1].after = move.before
        others = [one for one in standing if one.segment != move.segment]
        if matches := [place for place, one in enumerate(own) if one.is_undone_by(move)]:
            # An outage may have come in steps.
            undone = own[min(matches, key=lambda place: abs(own[place].before - move.after)) :]
            alike = [one for one in others if one.is_like(undone[0])]
            if move.segment is None and alike:  # traffic may only have left the bad segments
                return None
            if alike and all(one.segment is None for one in alike) and not undone[0].is_told:
                undone, move = [*undone, *alike], replace(move, segment=None)
            for one in undone:
                one.is_undone = True
            return move.change(True) if any(one.is_told for one in undone) else None
        alike = [one for one in others if one.is_like(move)]
        if len(parts) and (alike or any(_could_explain(part, move) for part in parts)):
            return None
        for overall in (one for one in alike if one.segment is None):
            move.is_told = abs(move.after - move.before) > DILUTED * abs(
                overall.after - overall.before
            )
            if move.is_told:  # the change was only some segments' after all
                self.moves.remove(overall)
                for one in alike:
                    one.is_told = True
        if len(self.moves) >= MAX_MOVES:  # an outage that goes on outlasts another arm's flapping
            self.moves.remove(next((one for one in self.moves if one.is_undone), self.moves[0]))
        self.moves.append(move)
        return move.change(False) if move.is_told else None

    def revise(
        self,
        segment: str | None,
        names: Sequence[str],
        metrics: Sequence[Any],
        stretches: np.ndarray,
    ) -> None:
        """An alarm picks extreme rewards, so it overshoots. Later ones give the true `after`."""
        seen = set()
        for move in reversed(self.moves):
            if move.segment == segment and move.metric in metrics and move.series not in seen:
                seen.add(move.series)
                stretch = stretches[metrics.index(move.metric), names.index(move.arm)]
                if stretch["start"] == move.time and not move.is_undone:
                    move.after, move.error = float(stretch["level"]), float(stretch["error"])

    def listed(self, segment: str | None = None) -> list[Change]:
        """A segment has only its own, since the overall mean can move without it."""
        return [
            move.change(move.is_undone)
            for move in self.moves
            if segment in (None, move.segment) and (move.is_told or not move.is_undone)
        ]


def _could_explain(stretch: Any, move: Move) -> bool:
    """Whether a segment is known to be where the mean went, so that more of it would do that."""
    way = np.sign(move.after - move.before)
    beyond = way * (stretch["level"] - (move.before + move.after) / 2)
    return bool(stretch["count"] >= 8 and beyond > 2 * stretch["error"])
