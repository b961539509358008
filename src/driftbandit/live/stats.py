"""Explains a bandit's present: estimates, shares of traffic, changes, guardrails and results."""

import copy
import math
from collections.abc import Iterator
from dataclasses import replace
from itertools import compress
from typing import Any

import numpy as np

from driftbandit.errors import InputError, suggestion
from driftbandit.evidence import estimates
from driftbandit.evidence.comparisons import differences
from driftbandit.evidence.delays import Delays
from driftbandit.evidence.evidence import Evidence
from driftbandit.evidence.observer import Observer
from driftbandit.evidence.periods import INVERSE, OFFERED, TRIALS
from driftbandit.evidence.results import Experiment
from driftbandit.limits import MAX_MAGNITUDE
from driftbandit.live.calls.decisions import probabilities
from driftbandit.live.calls.requests import request_of
from driftbandit.live.guardrails import SHARED
from driftbandit.live.learning.segments import Segment
from driftbandit.live.state.state import State
from driftbandit.live.state.transitions import has_waited_out
from driftbandit.protocol.results import ArmStats, Change, Interval, Stats, Timeline

RECENT_DECISIONS, RECENT_METRICS, MAX_CHANGES = 500, 500, 20
LEAD_SHARE, LEAD_SPANS, LEAD_DECISIONS = 0.7, 2, 64


class View:
    """A quick copy of a state, or of one segment, so that the arithmetic holds no lock."""

    def __init__(self, state: State, name: str | None, now: float) -> None:
        learning, segment = state.learning, _segment(state, name)
        self.config, self.names, self.now, self.name = state.config, state.names, now, name
        self.observer: Observer = copy.deepcopy(segment.stream.view())
        self.delays: Delays = learning.pool.stream.delays(now)
        self.changes, self.arms = learning.changes.listed(name), list(_arms(state, segment))
        has_lift = state.settings.holdout and name is None
        self.lift = learning.lift.cells(now) if learning.lift and has_lift else None
        counts, is_met = segment.counts, None
        if state.settings.guardrails:
            broken = learning.guardrails.tests["broken"].any(axis=2) | ~np.array(state.active)
            rows = broken if name is None else broken[[segment.number + 1]]
            is_met = not (rows | broken[SHARED]).all(axis=1).any()
        waiting = sum(count for day, count in state.waiting.items() if not has_waited_out(day, now))
        self.totals = Stats(
            *(counts.decisions, counts.rewards, counts.pending, counts.expired, state.refused),
            arms={},
            changes=[],
            cancelled=counts.cancelled,
            guardrails_met=is_met,
            default_reward=copy.copy(learning.default),
            heavy_keys=dict(learning.heavy_keys),
            waiting=waiting,
            unmatched=state.unmatched + sum(state.waiting.values()) - waiting,
        )

    def stats(self) -> Stats:
        config, observer = self.config, self.observer
        bounds = config.bounds if config.bounds[1] < MAX_MAGNITUDE else None
        found = np.column_stack(estimates.estimates(observer, self.delays, self.now, bounds))
        traffic = estimates.shown(observer.evidence)
        later = traffic.sum(axis=1)[::-1].cumsum()[::-1] - traffic.sum(axis=1)
        recent = traffic[later < RECENT_DECISIONS].sum(axis=0)
        shares, metrics = (recent / max(recent.sum(), 1.0)).tolist(), {}
        for place, metric in enumerate(config.metrics, 1):
            cells = estimates.reading(observer.evidence, self.delays, place, self.now)
            metrics[metric] = estimates.window(observer, cells, place, RECENT_METRICS).mean.tolist()
        arms = {}
        for number, (name, arm) in enumerate(zip(self.names, self.arms, strict=True)):
            mean, low, high = map(_known, found[number].tolist())
            own = {
                m: means[number] for m, means in metrics.items() if not math.isnan(means[number])
            }
            arms[name] = replace(
                arm, estimate=mean, low=low, high=high, share=shares[number], metrics=own
            )
        changes = sorted([*self.changes, *self._leads(traffic)], key=lambda change: change.time)
        return replace(self.totals, arms=arms, changes=_listed(changes), lift=self._lift())

    def timeline(self) -> Timeline:
        evidence = self.observer.evidence
        traffic, spans = estimates.shown(evidence), evidence.periods.spans[: evidence.periods.count]
        restarts = np.zeros(traffic.shape, bool)
        for time, arm in [
            *((c.time, self.names.index(c.arm)) for c in self.changes if not c.metric),
            *zip(self.observer.stretches["start"][0], range(len(self.names)), strict=True),
        ]:
            restarts[:, arm] |= (spans["start"] == time) & (
                np.diff(spans["start"], prepend=-np.inf) > 0
            )
        means = estimates.history(
            evidence, estimates.reading(evidence, self.delays, 0, self.now), restarts
        )
        known = [list(map(_known, row)) for row in means.T.tolist()]
        by_arm = (dict(zip(self.names, rows, strict=True)) for rows in (traffic.T.tolist(), known))
        return Timeline(spans["end"].tolist(), *by_arm, spans["start"].tolist())  # type: ignore[call-arg, arg-type]

    def _lift(self) -> Interval | None:
        if self.lift is None:
            return None
        found = differences(self.lift, 1)
        value, *ends = (self.config.sign * float(part[0]) + 0.0 for part in found[:3])
        return Interval(_known(value) or 0.0, min(ends), max(ends))

    def _leads(self, traffic: np.ndarray) -> Iterator[Change]:
        """The times at which another arm took most of the traffic."""
        if not traffic.any():
            return
        size = max(LEAD_DECISIONS, traffic.sum() / 100)
        firsts = np.unique(
            (traffic.sum(axis=1).cumsum() - traffic.sum(axis=1)) // size, return_index=True
        )[1]
        traffic = np.add.reduceat(traffic, firsts)
        starts = self.observer.evidence.periods.spans["start"][firsts]
        shares = traffic / np.maximum(traffic.sum(axis=1, keepdims=True), 1.0)
        leader, since = None, 0
        for span in range(len(shares) - LEAD_SPANS + 1):
            held = shares[span : span + LEAD_SPANS]
            if held.min(axis=0).max() > LEAD_SHARE and (arm := int(held[0].argmax())) != leader:
                if leader is not None:
                    moved = float(shares[since:span, arm].mean()), float(held[:, arm].mean())
                    yield Change(
                        "lead", float(starts[span]), self.names[arm], *moved, segment=self.name
                    )
                leader, since = arm, span


def experiment(state: State, name: str | None, now: float) -> Experiment:
    """A copy of all that the results need."""
    learning, segment = state.learning, _segment(state, name)
    strata = learning.strata() if name is None else {name: segment.stream.view()}
    return Experiment(
        state.names,
        {name: copy.deepcopy(observer.evidence) for name, observer in strata.items()},
        learning.pool.stream.delays(now),
        now,
        state.settings.baseline,
        state.config.metrics,
        [arm.name for arm in state.arms.values() if arm.paused],
        state.config.contextual,
        _abandoned(state, segment.stream.view().evidence),
        learning.banked if name is None else (0.0, 0.0),
    )


def _abandoned(state: State, evidence: Evidence) -> list[str]:
    """The arms that have had far less than an even share of the latest trials that were drawn."""
    cells = evidence.periods.cells[: evidence.periods.count][::-1]
    cells = cells[cells[..., INVERSE].any(axis=1)]
    trials = cells[..., TRIALS].sum(axis=1)
    recent = cells[trials.cumsum() - trials < RECENT_DECISIONS].sum(axis=0)
    is_left = recent[:, TRIALS] < 0.3 * recent[:, OFFERED] - 3
    limited = state.settings.shares or {}
    return [name for name in compress(state.names, is_left) if name not in limited]


def _segment(state: State, name: str | None) -> Segment:
    segments = state.learning.segments.by_name
    if name is not None and name not in segments:
        hint = suggestion(name, list(segments)[:20]) if segments else "It has none."
        raise InputError(f"segment: this bandit has seen no {name!r}. {hint}")
    return state.learning.pool if name is None else segments[name]


def _arms(state: State, segment: Segment) -> Iterator[ArmStats]:
    """All but their estimates, shares and metrics."""
    learning, config, guardrails = state.learning, state.config, state.learning.guardrails
    chances: list[Any] = [None] * len(state.names)
    known = (config.settings.arm_features or {}).keys()
    if not config.contextual or (known >= state.arms.keys() and not config.settings.features):
        chances = probabilities(state, request_of(state.active, segment.name))
    names = [None, *learning.segments.by_name]
    overdue = learning.setup.allocator.arrays.timing["wanted"]
    broken: list[dict[str, list[str]]] = [{} for _ in state.names]
    for row, number, limit in np.argwhere(guardrails.tests["broken"]).tolist():
        if None in (segment.name, names[row]) or names[row] == segment.name:
            metric = config.metrics[guardrails.limits[limit]["metric"]]
            broken[number].setdefault(metric, []).extend(filter(None, [names[row]]))
    for arm, counts in zip(state.arms.values(), segment.arm_counts, strict=True):
        yield ArmStats(
            *(None, None, None, 0.0, chances[arm.number]),
            *(counts.decisions, counts.rewards, counts.pending, arm.paused, counts.total),
            broken_guardrails=sorted(broken[arm.number]),
            overdue=bool(overdue[arm.number]),
            cancelled=counts.cancelled,
            broken_in={metric: places for metric, places in broken[arm.number].items() if places},
        )


def _listed(changes: list[Change]) -> list[Change]:
    """The latest. Other arms' changes must not hide an outage that goes on, so those come first."""
    latest = {
        (c.arm, c.segment, c.metric): place for place, c in enumerate(changes) if c.kind == "mean"
    }
    standing = {place for place in latest.values() if not changes[place].recovered}
    places = sorted(range(len(changes)), key=standing.__contains__)[-MAX_CHANGES:]
    return [changes[place] for place in sorted(places)]


def _known(value: float) -> float | None:
    return None if math.isnan(value) else value
