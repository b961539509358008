"""Does a log drift, and does it matter?"""

import json
from collections import Counter
from dataclasses import asdict, dataclass, field, replace
from itertools import pairwise
from pathlib import Path
from typing import Any, Unpack

import numpy as np

from driftbandit.errors import InputError, suggestion
from driftbandit.evidence.results import Experiment, results_of
from driftbandit.limits import MAX_HORIZON
from driftbandit.logs import segments
from driftbandit.logs.bins import gap_warning, gaps, zeros_and_ones
from driftbandit.logs.changes import Change, list_changes
from driftbandit.logs.covariates import covariates
from driftbandit.logs.leaders import leaders_in_turn
from driftbandit.logs.log import Log
from driftbandit.logs.options import ReadingOptions
from driftbandit.logs.outliers import screened
from driftbandit.logs.reading import read_log
from driftbandit.logs.results import experiment_of, results_in
from driftbandit.logs.segments import Segment
from driftbandit.logs.smoothing import Smoothing, smooth
from driftbandit.logs.units import Units
from driftbandit.protocol.results import Results
from driftbandit.scenarios.piecewise import Piecewise
from driftbandit.trends import movement
from driftbandit.trends.bins import Bins

FINDABLE = 4.5  # standard errors of a change in mid-log that is found about nine times in ten
SEGMENTS_SHARE = segments.LEVEL / movement.LEVEL  # of the false alarms, if the log has segments


@dataclass(frozen=True)
class Takeover:
    time: str
    decision: int
    before: str
    after: str


@dataclass(frozen=True, repr=False)
class Diagnosis:
    """What `diagnose` found. `scenario` holds the smoothed means, ready for `simulate`."""

    name: str
    arms: tuple[str, ...]
    decisions: int
    columns: dict[str, str]
    drifts: bool  # some arm's mean moves
    p_value: float
    between_arms: bool  # the arms move against each other, not only together
    too_thin: bool  # no drift was found, but a large one could have been missed
    detectable: float  # the lasting change in a typical arm that would have been found
    changes: list[Change]
    leader_changes: list[Takeover]
    results: Results  # which arm to ship, and how each compares, in the log's own units
    best_arm: str | None  # None if no two arms ran together
    sticking_cost: float  # reward a decision lost by keeping `best_arm` and not following the lead
    notes: tuple[str, ...]
    scenario: Piecewise
    bins: Bins = field(compare=False)
    gaps: np.ndarray = field(compare=False)  # [gap, start or end]: the times without rows
    units: Units = field(default_factory=Units)
    adjusted_for: tuple[str, ...] = ()  # of "context", "segment" and "position"
    segments: list[Segment] = field(default_factory=list)  # the largest ones

    def __repr__(self) -> str:
        return f"<Diagnosis of {self.name}: {self.verdict}>"

    @property
    def policy(self) -> str:
        """The policy to try first."""
        if "context" in self.adjusted_for:
            return "linear-tracker"
        return "thompson" if self._coins and not (self.drifts or self.too_thin) else "tracker"

    @property
    def _coins(self) -> bool:
        """Whether the rewards are zeros and ones, which Thompson sampling is made for."""
        return self.scenario.noise is None

    @property
    def verdict(self) -> str:
        return " ".join(self.sentences)

    @property
    def sentences(self) -> list[str]:
        """The verdict in parts: whether there is drift, what it cost, and what to try."""
        subject, size = f"The {self.units.noun}s drift", self._amount(self.detectable)
        thin = f"This log is too thin to tell whether the {self.units.noun}s drift."
        if self.too_thin and np.count_nonzero(self.bins.counts, axis=0).max() < 2:
            return [
                thin,
                "Each arm has only one period, which cannot show a change.",
                "Collect more, with a row for each day and arm or for each decision.",
            ]
        if self.too_thin:
            size = f"by {size}" if self.detectable else "a lot"
            return [
                thin,
                f"It shows no drift, but a typical arm could have changed {size} unnoticed.",
                "Collect more, or try tracker, which suits either case.",
            ]
        which = "best single" if self.results.winner or self.leader_changes else "leading"
        sticking = f"Sticking with the {which} arm, {self.best_arm}, cost"
        if self.adjusted_for:  # the best arm for each request may do better than any one arm
            sticking = f"On average traffic, s{sticking[1:]}"
        is_passed = self.results.status in ("changed", "recurs")
        keeps_lead = bool(self.best_arm) and not is_passed and self.results.status != "segments"
        if not self.drifts:
            return [
                "No drift was found.",
                f"A lasting change of {size} in a typical arm would have shown.",
                *[f"{sticking} nothing that can be measured."] * keeps_lead,
                f"Try {self.policy}"
                + ", or tracker if the future may differ" * (self.policy == "thompson")
                + ".",
            ]
        if count := len(self.leader_changes):
            times = {1: "once", 2: "twice"}.get(count, f"{count} times")
            total = self.units.with_symbol(f"{self.sticking_cost * self.decisions:,.0f}")
            return [
                f"{subject}, and the lead changed hands {times}.",
                f"{sticking} about {self._amount(self.sticking_cost)} a decision ({total} in all) "
                "against always playing the leader.",
                f"Try {self.policy}.",
            ]
        if len(self.arms) == 1:
            return [f"{subject}.", "The log has one arm, so there is nothing to choose."]
        if any(change.segment is not None for change in self.changes):
            how = "and not alike in all segments"
        elif is_passed:
            how = "and no one arm has kept the lead"
        elif self.between_arms:
            how = "and the gaps between arms change, but the lead did not clearly change hands"
        elif self._some_move_alone():
            how = "but the log is too thin to tell whether the arms move apart or together"
        else:
            how = "but as far as the log shows, all arms move together"
        return [
            f"{subject}, {how}.",
            *[f"{sticking} nothing that can be told from noise."] * keeps_lead,
            f"Try {self.policy}"
            + ", and compare it with thompson" * (self.policy == "tracker" and self._coins)
            + ".",
        ]

    def to_dict(self) -> dict[str, Any]:
        """What `--json` prints."""
        plain = {
            k: v for k, v in vars(self).items() if k not in ("scenario", "bins", "gaps", "units")
        }
        lists = {k: list(map(asdict, plain[k])) for k in ("changes", "leader_changes", "segments")}
        # JSON has no infinity, so an interval without an end has null there.
        lists["results"] = json.loads(
            json.dumps(asdict(self.results)), parse_constant=lambda _: None
        )
        words = {"policy": self.policy, "verdict": self.verdict}
        return plain | lists | words | self.units.as_json(self.notes)

    def _some_move_alone(self) -> bool:
        """Whether single arms' changes are more than strays among those that all arms have."""
        counts = Counter(change.arm for change in self.changes)
        own = [counts[arm] for arm in self.arms]
        return max(own) - min(own) >= max(1, counts[None] + min(own))

    def _amount(self, value: float) -> str:
        return self.units.with_symbol(f"{float(f'{value:.2g}'):,.12g}")


def diagnose(
    log: Any, *, baseline: str | None = None, **reading: Unpack[ReadingOptions]
) -> Diagnosis:
    """Find out whether the arms in a log (a file, a data frame or a store) change over time.

    `time`, `arm`, `reward` and `trials` name columns whose names are not obvious. `context` and
    `segment` name columns to adjust for, and `key` one that tells which rows are one user's.
    `minimize` says that the rewards are costs. The manual lists the other reading options.
    The `results` compare each arm with the `baseline`.
    """
    return diagnose_log(read_log(log, reading), baseline)


def diagnose_log(log: Log, baseline: str | None = None) -> Diagnosis:
    log, adjusted_for = screened(log), covariates(log)
    share = SEGMENTS_SHARE * ("segment" in adjusted_for)
    whole = smooth(log, movement.LEVEL * (1 - share))
    bins, means, elapsed = whole.bins, whole.fit.means, whole.bins.elapsed
    p_value, listed = min(1.0, whole.p_value / (1 - share)), []
    offsets = whole.effects.of_terms(log) if whole.effects and whole.effects.slopes.size else None
    experiment = log.experiment or experiment_of(log, offsets)
    if baseline is not None and (baseline := str(baseline)) not in experiment.arms:
        hint = suggestion(baseline, experiment.arms[:20])
        raise InputError(f"--baseline: {log.name} has no arm {baseline!r}. {hint}")
    results = results_in(log, experiment, baseline)
    changes = list_changes(bins, whole.fit, log.arms, elapsed)
    if share:
        parts = segments.by_segment(log, whole)
        p_value, means = min(p_value, parts.p_value / share), parts.means
        listed = [Segment(*part, _leader(experiment, part[0])) for part in parts.sizes.items()]
        changes = parts.merged_with(changes)
    drifts, means = p_value < movement.LEVEL, np.clip(means, *log.reward_range)
    takeovers = [
        Takeover(bins.label(start), int(elapsed[start]), log.arms[old], log.arms[new])
        for (_, old), (start, new) in pairwise(leaders_in_turn(bins, means))
    ]
    best, lost = results.leader, 0.0
    if takeovers:  # the present leader need not be the one that would have earned most in all
        totals = np.diff(elapsed) @ (means.max(axis=1, keepdims=True) - means)
        best, lost = log.arms[int(totals.argmin())], totals.min()
    elif len(log.arms) > 1 and sum(a.difference is not None for a in results.arms.values()) < 2:
        best = None
    detectable, large = _sensitivity(log, bins)
    notes = [*log.notes, *_method_notes(log, whole, adjusted_for)]
    notes += gap_warning(bins, log.arms, "Its mean there is only carried over.")
    if drifts and not changes:
        notes.append("The movement is too quick or too slight to date.")
    return Diagnosis(
        name=log.name,
        arms=log.arms,
        decisions=log.decisions,
        columns=log.columns,
        drifts=drifts,
        p_value=p_value,
        between_arms=whole.apart or bool(takeovers),
        too_thin=not drifts and not 0 < detectable < large,
        detectable=detectable,
        changes=sorted(changes, key=lambda change: change.decision),
        leader_changes=takeovers,
        results=results,
        best_arm=best,
        sticking_cost=float(lost / log.decisions),
        notes=tuple(notes),
        scenario=_scenario(log, bins, means),
        bins=bins,
        gaps=gaps(log.times.values),
        units=Units.of(log),
        adjusted_for=tuple(adjusted_for),
        segments=listed,
    )


def _leader(experiment: Experiment, segment: str) -> str | None:
    if (evidence := experiment.strata.get(segment or None)) is None:
        return None
    return results_of(replace(experiment, strata={segment: evidence}, metrics=())).leader


def _sensitivity(log: Log, bins: Bins) -> tuple[float, float]:
    """The change in the median arm that would show, and one that is too large to miss."""
    counts, (low, high) = bins.counts.sum(axis=0), log.reward_range
    # The most even division of an arm's samples into those before a change and those after it.
    before = np.cumsum(bins.counts, axis=0)
    if not (typical := float(np.median((4 * before * (1 - before / before[-1])).max(axis=0)))):
        return 0.0, 0.0
    spread = float(np.sqrt(bins.deviations(bins.rates)[1].sum() / counts.sum()))
    if spread == 0 and (low, high) == (0, 1):  # no arm varied, which bounds its chance of doing so
        return FINDABLE * 2 / typical, 0.05 * bool(bins.sums.any())
    detectable = FINDABLE * 2 * spread / typical**0.5
    large = 0.4 * spread * (np.sqrt(log.decisions / counts.sum()) if log.summed else 1)
    if low >= 0 or high <= 0:
        large = min(large, 0.5 * abs(Units.of(log).shown(bins.sums.sum() / counts.sum())))
    return detectable, float(large) * (typical >= 2 * bins.min_samples or not log.summed)


def _method_notes(log: Log, whole: Smoothing, adjusted_for: list[str]) -> list[str]:
    notes, samples = [], whole.bins.counts.sum()
    if adjusted_for:
        notes.append(
            f"Means are adjusted for each row's {' and '.join(adjusted_for)}: they are what each "
            "arm would have had on the log's average traffic."
        )
    if log.targeted and log.contexts is None:
        notes.append(
            "This bandit chooses by a context that the log lacks. As it learns whom to show an "
            "arm, that arm's mean moves even in a steady world, and this looks like drift."
        )
    if log.summed:
        notes.append(
            f"The tests count each summed row as one sample: {samples:,.0f} in all, allowing for "
            "their sizes. They miss a change that lasts only a few rows."
        )
    elif samples < 0.95 * log.decisions:
        notes.append(
            f"Rows of one key are alike, so the tests count the {log.decisions:,} rows as "
            f"{samples:,.0f} independent samples, and a busy key weighs less in the means."
        )
    return notes


def _scenario(log: Log, bins: Bins, means: np.ndarray) -> Piecewise:
    firsts = np.r_[0, np.flatnonzero(np.diff(means, axis=0).any(axis=1)) + 1]
    noise = None
    if log.summed or (log.trials is None and not zeros_and_ones(log.rewards)):
        # A summed row's mean varies less than one trial does, by the number of its trials.
        rows = log.decisions / len(log.chosen)
        noise = float(np.sqrt(rows * bins.deviations(means)[1].sum() / bins.counts.sum()))
    pulls = np.add.reduceat(bins.decisions.sum(axis=1), firsts)
    return Piecewise(
        means[firsts],
        pulls,
        arms=log.arms,
        labels=[bins.label(first) for first in firsts],
        name=Path(log.name).name.split(".")[0],
        horizon=MAX_HORIZON if pulls.sum() > MAX_HORIZON else None,
        noise=noise,
    )
