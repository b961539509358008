"""A log of past decisions, in order of time."""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from driftbandit.evidence.results import Experiment
from driftbandit.tables import Times

_PER_ROW = (
    *("chosen", "rewards", "trials", "probabilities", "contexts"),
    *("segments", "keys", "available", "positions", "holdout", "visits", "arm_features"),
)


@dataclass(frozen=True)
class Log:
    """A row is one decision, or with `trials` that many, whose rewards add up to `rewards`.

    More reward is always better: costs have been subtracted from `cost_origin`.
    """

    name: str
    arms: tuple[str, ...]
    times: Times
    chosen: np.ndarray
    rewards: np.ndarray
    trials: np.ndarray | None = None
    probabilities: np.ndarray | None = None
    contexts: np.ndarray | None = None  # [row, feature]
    columns: dict[str, str] = field(default_factory=dict)  # for each role, the user's column
    notes: tuple[str, ...] = ()
    targeted: bool = False  # whether the choice of arm is known to have depended on a context
    cost_origin: float | None = None  # for costs: a trial's cost is this minus its reward
    unit: str = ""  # of the rewards, where the cells showed one, such as "s" for durations
    summed: bool = False  # whether a row's reward is a sum of amounts, not a count of successes
    segments: np.ndarray | None = None  # indices into `segment_names`
    segment_names: tuple[str, ...] = ()
    keys: np.ndarray | None = None  # rows of one user share a code; -1 where there is none
    available: np.ndarray | None = None  # indices into `arm_sets`
    arm_sets: np.ndarray | None = None  # [set, arm]: whether the arm could be chosen
    positions: np.ndarray | None = None  # in a ranking, as the log numbers them
    holdout: np.ndarray | None = None
    visits: np.ndarray | None = None  # 1 for a draw; 2, 3, ... when a key returns to its arm
    arm_features: np.ndarray | None = None  # indices into `arm_feature_sets`
    arm_feature_sets: tuple[str, ...] = ()  # each is JSON, {arm: {feature: value}}, or empty
    joined: np.ndarray | None = None  # the time at which each arm was added, if any came late
    experiment: Experiment | None = None  # a live bandit's evidence, with its pending decisions
    doubt: str = ""  # why it can value no policy, if it cannot

    @property
    def decisions(self) -> int:
        return len(self.chosen) if self.trials is None else int(self.trials.sum())

    @property
    def reward_range(self) -> tuple[float, float]:
        """[0, 1] if that holds every reward, and else the least and the greatest.

        Summed rows show only their means, so the range is that of the means.
        """
        if self.trials is not None and not self.summed:
            return 0.0, 1.0
        means = self.rewards if self.trials is None else self.rewards / self.trials
        low, high = float(means.min()), float(means.max())
        if low >= 0 and high <= 1 and not self.summed:
            return 0.0, 1.0
        return low, high if high > low else low + max(1.0, abs(low))

    def on_offer(self) -> tuple[np.ndarray, np.ndarray]:
        """For each row, an index into [set, arm]: whether the arm could be chosen."""
        if self.available is not None and self.arm_sets is not None:
            return self.available, self.arm_sets
        joined = np.full(len(self.arms), -np.inf) if self.joined is None else self.joined
        starts = np.unique(joined)
        return np.searchsorted(starts, self.times.values, "right") - 1, joined <= starts[:, None]

    def take(self, rows: np.ndarray | slice) -> Self:
        taken = {name: a[rows] for name in _PER_ROW if (a := getattr(self, name)) is not None}
        return replace(self, times=replace(self.times, values=self.times.values[rows]), **taken)

    def in_order(self) -> Self:
        times = self.times.values
        ordered = (times[1:] >= times[:-1]).all()
        return self if ordered else self.take(np.argsort(times, kind="stable"))
