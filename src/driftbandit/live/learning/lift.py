"""The gain over a holdout: a table of its own, whose two arms are the bandit and the holdout."""

import copy
import math
from typing import Any

from driftbandit.evidence.comparisons import Cells, cells_of
from driftbandit.evidence.observer import blank_observer
from driftbandit.evidence.overdue import blank_timing
from driftbandit.evidence.stream import Stream
from driftbandit.kernel import pack
from driftbandit.kernel.state import restore, snapshot
from driftbandit.live.configuration import Configuration
from driftbandit.live.learning.segments import checked_like
from driftbandit.protocol.events import Decided
from driftbandit.store.snapshots import Arrays


class Lift:
    """Its calls take decisions that have a `holdout`. Only a ranking's first position counts.

    A key that had to change arm is still one trial of its group: that of its first `unit`.
    """

    def __init__(self, saved: Arrays | None = None) -> None:
        parts: dict[str, Any] = {"lift.": blank_observer(2), "lift-timing.": blank_timing(2)}
        for prefix, fresh in parts.items() if saved else ():
            parts[prefix] = checked_like(restore(fresh, saved or {}, prefix), fresh)
        self.stream = Stream(parts["lift."], pack(parts["lift-timing."]), True)

    def follow(self, config: Configuration, silence: float) -> None:
        self.config, self.silence = config, silence
        with self.stream.editing() as observer:
            observer.evidence.silence[0], observer.evidence.window = silence, config.window
            observer.watched[0] = False

    def decided(self, made: Decided, at: float) -> None:
        is_trial = (group := _group(made)) is not None and not made.details.unit
        if is_trial and self.stream.decide(made.time, at, made.number, group, 0.5, 1.0, 0.0):
            self.stream.review(made.time)

    def observed(self, trial: Decided, now: float, at: float, old: float, new: float) -> None:
        at, number, earlier = trial.details.unit or (at, trial.number, None)
        if (group := _group(trial)) is None or (earlier is not None and math.isnan(self.silence)):
            return
        if earlier is not None:
            surplus = self.config.weigh(earlier) - self.silence
            old, new = surplus + (self.silence if math.isnan(old) else old), surplus + new
        if self.stream.observe(now, at, number, group, 1.0, old, new):
            self.stream.review(now)

    def withdrawn(self, trial: Decided, at: float) -> None:
        if (group := _group(trial)) is not None and not trial.details.unit:
            self.stream.withdraw(at, trial.number, group, 0.5, 1.0)

    def cells(self, now: float) -> Cells:
        evidence = copy.deepcopy(self.stream.view().evidence)
        return cells_of([evidence], self.stream.delays(now), 0, now)

    def dump(self) -> Arrays:
        return snapshot(self.stream.packed, "lift.") | snapshot(self.stream.timing, "lift-timing.")


def _group(made: Decided) -> int | None:
    holdout, position = made.details.holdout, made.details.position or 1
    return int(holdout.held_out) if holdout and position == 1 else None
