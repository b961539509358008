"""Explains a bandit's present: estimates, shares of traffic, changes, guardrails and lift."""

import copy
import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from driftbandit.errors import InputError, suggestion
from driftbandit.limits import MAX_MAGNITUDE
from driftbandit.live.calls.decisions import probabilities
from driftbandit.live.calls.requests import Request
from driftbandit.live.learning.summary import Entry, Summary
from driftbandit.live.metrics import plus
from driftbandit.live.monitors.changes import ChangeMonitor
from driftbandit.live.monitors.history import BLANK, add_rewards
from driftbandit.live.monitors.monitoring import as_rows, recent_rewards
from driftbandit.live.state.state import State
from driftbandit.protocol.results import ArmStats, Change, Lift, Stats, Timeline

RECENT_DECISIONS, RECENT_REWARDS, RECENT_METRICS, MAX_CHANGES = 500, 2000, 500, 20
LEAD_SHARE, LEAD_SPANS = 0.7, 2
STEADYING = 8  # rewards' worth
BELIEF_ARMS = 100  # Tracker's beliefs take a millisecond an arm

Estimate = tuple[Any, Any, Any]  # mean, low, high


class _Arm(NamedTuple):
    stats: ArmStats  # all but its estimate and share
    correction: float  # what the adjustments that have not been taught yet do to its mean


class View:
    """A quick copy of a state, or of one segment, so that the arithmetic holds no lock."""

    def __init__(self, state: State, name: str | None) -> None:
        learning, monitoring, self.config = state.learning, state.monitoring, state.config
        segments, self.names = learning.segments.by_name, state.names
        if name is not None and name not in segments:
            hint = suggestion(name, list(segments)[:20]) if segments else "It has none."
            raise InputError(f"segment: this bandit has seen no {name!r}. {hint}")
        segment = segments.get(name)  # type: ignore[arg-type]
        self.counts, self.refused = replace((segment or state).counts), state.refused
        self.latest_arms = None if segment is None else list(segment.latest_arms)
        self.lift = monitoring.lift.interval() if state.settings.holdout and not segment else None

        taught = as_rows(learning.taught)
        self.monitor = copy.deepcopy(monitoring.changes)
        if self.config.default is None:
            ready, _ = monitoring.settling.split(taught, state.time, state.oldest_pending())
            self.monitor.observe(*ready.T)
        decisions = [arm.counts.decisions for arm in state.arms.values()]
        tally = monitoring.history.open_tally(decisions, learning.pool.compiled.estimates())
        add_rewards(tally, taught)
        ends, tallies = zip(*monitoring.history.spans(), (state.time, tally), strict=True)
        self.ends, self.tallies = np.array(ends), np.array(tallies)  # [span, arm]

        learner = learning.learner_for(name)
        self.own = _as_tallies(learner.summary) if learner is not learning.pool else None
        describes_all = segment is not None or not learning.segments.differences.separate.any()
        is_tracker = self.config.policy.name == "tracker" and len(self.names) <= BELIEF_ARMS
        has_beliefs = is_tracker and describes_all
        self.tracker = copy.deepcopy(learner.compiled.learner()) if has_beliefs else None
        self.scaling = learner.compiled.scaling
        self.arms = list(_arms(state, name, self.monitor))

    def stats(self) -> Stats:
        moves = self.monitor.changes()
        since = self.monitor.since_changes() if self.own is None else {}
        arms, beliefs = {}, self._beliefs()
        for number, (share, (stats, correction)) in enumerate(
            zip(self._shares(), self.arms, strict=True)
        ):
            mean = low = high = None
            if self.tallies["outcomes"][:, number].any():
                found = beliefs[number] if beliefs else self._estimate(number, since.get(number))
                mean, low, high = (None if v is None else v + correction for v in found)
            arms[self.names[number]] = replace(
                stats, estimate=mean, low=low, high=high, share=share
            )
        changes = [
            Change("mean", move.time, self.names[move.arm], move.before, move.after, move.recovered)
            for move in moves
        ]
        changes = _listed(sorted([*changes, *self._leads()], key=lambda change: change.time))
        counts, met = self.counts, None
        if self.config.settings.guardrails:
            met = any(not (arm.paused or arm.broken_guardrails) for arm in arms.values())
        totals = counts.decisions, counts.rewards, counts.pending, counts.expired, self.refused
        return Stats(*totals, arms, changes, counts.cancelled, met, self._lift())

    def timeline(self) -> Timeline:
        """If the learner gives no estimate, it is the span's mean, steadied by the one before."""
        used = (self.tallies["decisions"] + self.tallies["outcomes"]).any(axis=1)
        mean, weight = np.zeros((2, len(self.names)))
        estimates = []
        for tally in self.tallies[used]:
            total = weight * mean + tally["total"]
            weight = weight + tally["outcomes"]
            mean, weight = total / np.maximum(weight, 1), np.minimum(weight, STEADYING)
            shown = np.where(np.isnan(tally["estimate"]), mean, tally["estimate"]).astype(object)
            shown[weight == 0] = None
            estimates.append(shown)
        by_arm = self.tallies["decisions"][used].T, np.reshape(estimates, (-1, len(self.names))).T
        named = (dict(zip(self.names, table.tolist(), strict=True)) for table in by_arm)
        return Timeline(self.ends[used].tolist(), *named)

    def _shares(self) -> list[float]:
        if self.latest_arms is None:
            traffic = self.tallies["decisions"]
            recent = traffic[_latest(traffic.sum(axis=1), RECENT_DECISIONS) :].sum(axis=0)
        else:
            recent = np.bincount(np.array(self.latest_arms, int), minlength=len(self.names))
        return (recent / max(recent.sum(), 1.0)).tolist()

    def _lift(self) -> Lift | None:
        if self.lift is None:
            return None
        value, *ends = (self.config.sign * part + 0.0 for part in self.lift)
        return Lift(value, min(ends), max(ends))

    def _leads(self) -> Iterator[Change]:
        """The times at which another arm took most of the traffic."""
        traffic = self.tallies["decisions"]
        busy = np.flatnonzero(traffic.any(axis=1))
        shares = traffic[busy] / traffic[busy].sum(axis=1, keepdims=True)
        leader, since = None, 0
        for span in range(len(busy) - LEAD_SPANS + 1):
            held = shares[span : span + LEAD_SPANS]
            if held.min(axis=0).max() > LEAD_SHARE and (arm := int(held[0].argmax())) != leader:
                if leader is not None:
                    time, before = float(self.ends[busy[span - 1]]), shares[since:span, arm].mean()
                    after = float(held[:, arm].mean())
                    yield Change("lead", time, self.names[arm], float(before), after)
                leader, since = arm, span

    def _beliefs(self) -> list[Estimate]:
        if self.tracker is None or not self.tallies["outcomes"].any():
            return []
        from driftbandit.policies.tracker.beliefs import beliefs_of

        found, (origin, unit) = beliefs_of(self.tracker), self.scaling
        rows = origin + unit * np.array([found.mean, found.low, found.high]).T
        return [(mean, min(mean, *ends), max(mean, *ends)) for mean, *ends in rows.tolist()]

    def _estimate(self, arm: int, since_change: tuple[int, float, float] | None) -> Estimate:
        """The interval adds two rewards at each extreme, as Agresti and Coull's does for coins.

        The extremes are of all arms, since a rare large reward may not have come to this one yet.
        """
        tallies = self.own
        if tallies is None:
            wanted = min(RECENT_REWARDS, since_change[0] if since_change else RECENT_REWARDS)
            tallies = self.tallies[_latest(self.tallies["outcomes"][:, arm], wanted) :]
        count, total, squares = (tallies[f][:, arm].sum() for f in ("outcomes", "total", "squares"))
        if not count:
            return None, None, None
        mean = float(total / count)
        variance = max(squares / count - mean**2, 0.0)
        if since_change and since_change[0] < count:  # the first span holds earlier rewards too
            count, mean, variance = since_change
        least, most = tallies["least"].min(), tallies["greatest"].max()
        if least == most and self.config.bounds[1] < MAX_MAGNITUDE:
            least, most = self.config.bounds
        centre = (count * mean + 2 * (least + most)) / (count + 4)
        padding = 2 * ((least - centre) ** 2 + (most - centre) ** 2)
        reach = 1.96 * math.sqrt(count * (variance + (mean - centre) ** 2) + padding) / (count + 4)
        low, high = float(max(centre - reach, least)), float(min(centre + reach, most))
        return mean, min(low, mean), max(high, mean)


def _arms(state: State, name: str | None, monitor: ChangeMonitor) -> Iterator[_Arm]:
    learning, config = state.learning, state.config
    segment = learning.segments.by_name.get(name)  # type: ignore[arg-type]
    summary = segment.summary if segment else learning.summary
    chances: list[Any] = [None] * len(state.names)
    known = (config.settings.arm_features or {}).keys()
    if not config.contextual or (known >= state.arms.keys() and not config.settings.features):
        chances = probabilities(state, Request(state.active, segment=name))
    changed = {} if segment else monitor.since_changes()
    for number, arm in enumerate(state.arms.values()):
        depth = min(RECENT_METRICS, changed[number][0]) if number in changed else RECENT_METRICS
        counts = segment.arm_counts[number] if segment else arm.counts
        owed = learning.owed(number, name)
        stats = ArmStats(
            *(None, None, None, 0.0),
            probability=chances[number],
            decisions=counts.decisions,
            rewards=counts.rewards,
            pending=counts.pending,
            paused=arm.paused,
            total=counts.total,
            metrics=_metric_means(summary.latest(number, depth), owed)
            if config.settings.objective
            else {},
            broken_guardrails=learning.guardrails.broken(number, name),
            overdue=number in state.monitoring.overdue.overdue,
            cancelled=counts.cancelled,
        )
        yield _Arm(stats, sum(map(config.weigh, owed)))


def _listed(changes: list[Change]) -> list[Change]:
    """The latest. Other arms' changes must not hide an outage that goes on, so those come first."""
    latest = {change.arm: place for place, change in enumerate(changes) if change.kind == "mean"}
    standing = {place for place in latest.values() if not changes[place].recovered}
    places = sorted(range(len(changes)), key=standing.__contains__)[-MAX_CHANGES:]
    return [changes[place] for place in sorted(places)]


def _metric_means(entries: list[Entry], owed: list[Any]) -> dict[str, float]:
    rows = [metrics for *_, metrics in entries if metrics]
    rows = [row for row in rows if row.keys() == rows[-1].keys()]
    totals: Any = {name: math.fsum(row[name] for row in rows) for name in (rows or [{}])[-1]}
    for balance in owed:
        totals = plus(totals, balance, len(rows))
    return {name: total / len(rows) for name, total in totals.items()}


def _as_tallies(summary: Summary) -> np.ndarray:
    """A segment's recent outcomes, as a history of one span."""
    add_rewards(tally := BLANK.repeat(len(summary.recent)), recent_rewards(summary))
    return tally[None]


def _latest(counts: np.ndarray, wanted: int) -> int:
    """The first of the fewest latest spans that hold so many."""
    return max(len(counts) - 1 - int(counts[::-1].cumsum().searchsorted(wanted)), 0)
