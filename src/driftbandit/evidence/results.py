"""The answer to a test: which arm to ship, how sure that is, and what the bandit earned."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import lru_cache

import numpy as np

from driftbandit.evidence.comparisons import (
    LEAST_TRIALS,
    Cells,
    cells_of,
    differences,
    gain,
    mismatched,
    standardised,
    terms,
)
from driftbandit.evidence.delays import Delays
from driftbandit.evidence.evidence import Evidence
from driftbandit.evidence.periods import DAY, HOUR, WEEK
from driftbandit.evidence.verdict import REVERSED, Verdict, judge
from driftbandit.protocol.results import ArmResult, Interval, Results

GAIN_ERRORS = 3.0  # about what the boundary of a difference comes to
MOST_SEGMENTS = 20  # the busiest, in which another arm's lead is looked for
_DRAWS = 4000
_DAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")


@dataclass
class Experiment:
    """All that the results are worked out from. A segment's own results have only its table."""

    arms: Sequence[str]
    strata: Mapping[str | None, Evidence]  # by segment
    delays: Delays
    now: float
    baseline: str | None = None
    metrics: Sequence[str] = ()  # those after the objective
    paused: Sequence[str] = ()
    contextual: bool = False
    abandoned: Sequence[str] = ()  # the bandit has lately given them little traffic
    banked: tuple[float, float] = (0.0, 0.0)  # the gain over removed arms

    def cells(self, metric: int = 0) -> Cells:
        return cells_of(list(self.strata.values()), self.delays, metric, self.now)

    def moment(self, time: float) -> str:
        return f"{datetime.fromtimestamp(time, UTC):%Y-%m-%d %H:%M} UTC"

    def more(self, seconds: float) -> str:
        return f"{_duration(seconds)} more"


def results_of(experiment: Experiment) -> Results:
    arms, cells = list(experiment.arms), experiment.cells()
    evidence, baseline = next(iter(experiment.strata.values())), experiment.baseline or arms[0]
    sign, other = evidence.sign, arms.index(baseline)
    candidates = np.array([arm not in experiment.paused for arm in arms])
    suspects = [arms[arm] for arm in np.flatnonzero(mismatched(list(experiment.strata.values())))]
    verdict = judge(cells, sign, candidates) if cells.trials[:, candidates].any() else None

    chances = candidates / candidates.sum()
    if verdict and cells.width:
        recent = cells.where(~(cells.starts < verdict.changed))
        chances = _chances_of_best(recent, sign, candidates, verdict.leader)
    compared = [_compared(cells, other)]
    compared += [_compared(experiment.cells(m + 1), other) for m in range(len(experiment.metrics))]
    by_arm = {
        arm: ArmResult(
            *compared[0][number],
            chance_best=float(chances[number]),
            trials=round(float(cells.trials[:, number].sum())),
            metrics={
                metric: Interval(*rows[number][:3])
                for metric, rows in zip(experiment.metrics, compared[1:], strict=True)
            },
        )
        for number, arm in enumerate(arms)
    }
    value, variance = np.add(gain(cells), experiment.banked).tolist()
    is_known = verdict and all(math.isfinite(a.low) for a in by_arm.values() if a.trials)
    reach = GAIN_ERRORS * math.sqrt(variance) + _gain_to_come(cells) if is_known else math.inf
    earned = Interval(sign * value + 0.0, sign * value - reach, sign * value + reach)

    status, text, days = _conclusion(experiment, cells, verdict, suspects)
    leader = arms[verdict.leader] if verdict else None
    winner = leader if status == "winner" else None
    return Results(winner, leader, text, by_arm, earned, baseline, status, days, suspects)


def _gain_to_come(cells: Cells) -> float:
    """How far outcomes that are slower than any seen so far, or only guessed at, may move it."""
    trials = np.maximum(cells.trials.sum(axis=0), 1e-9)
    totals = np.abs(cells.trials * cells.means)
    guessed = (totals * cells.missing).sum(axis=0) * GAIN_ERRORS / np.sqrt(cells.outcomes + 1)
    unsure = (totals.sum(axis=0) * np.minimum(cells.tails, 3.0) + guessed) / trials
    offered = cells.offered.sum(axis=0) * trials.sum() / max(cells.offered.sum(), 1e-9)
    return float(np.abs(trials - offered) @ unsure)


def _compared(cells: Cells, other: int) -> list[tuple[float | None, float, float, float | None]]:
    """Each arm's difference, its interval, and its mean had it had all the traffic."""
    found, level = standardised(cells, other)
    means = np.clip(level + found.value, *cells.extremes)
    rows = np.column_stack([found.value, found.low, found.high, means]).tolist()
    return [tuple(None if math.isnan(x) else x for x in row) for row in rows]  # type: ignore[misc]


def _chances_of_best(cells: Cells, sign: float, candidates: np.ndarray, leader: int) -> np.ndarray:
    """Under normal errors, of which the leader's part is common to all the differences."""
    found, by_period = differences(cells, leader), terms(cells, leader)
    is_known = candidates & ~np.isnan(found.value)
    share = (by_period.weight**2 / np.maximum(cells.trials[:, [leader]], 1e-9)).sum(axis=0)
    share /= np.maximum(by_period.weight.sum(axis=0), 1e-300)
    later = np.abs((cells.trials * cells.means).sum(axis=0)) / np.maximum(
        cells.trials.sum(axis=0), 1
    )
    later *= np.minimum(cells.tails, 1.0)
    noise = _noise(len(candidates))
    draws = np.sqrt(np.maximum(1 - share, 0)) * noise[:, 0] + np.sqrt(share) * noise[:, 0, [leader]]
    draws = sign * np.nan_to_num(found.value) + found.error * draws + later * noise[:, 1]
    best = np.where(is_known, draws, -math.inf).argmax(axis=1)
    chances = np.bincount(best, minlength=len(candidates)) / len(noise)
    # An arm that cannot be compared keeps the chance that it began with.
    return np.where(is_known, chances * is_known.sum(), candidates) / candidates.sum()


@lru_cache(4)
def _noise(arms: int) -> np.ndarray:
    return np.random.default_rng(0).standard_normal((min(_DRAWS, 10**6 // arms), 2, arms))


def _conclusion(
    experiment: Experiment, cells: Cells, verdict: Verdict | None, suspects: list[str]
) -> tuple[str, str, float | None]:
    """The status, the text, and the days that are still needed."""
    arms, evidence = experiment.arms, next(iter(experiment.strata.values()))
    if suspects:
        text = (
            f"No result can be trusted: {suspects[0]} has had far more traffic than its logged "
            "probabilities allow. Check that each decision is shown as drawn, and that none of "
            "the other arms' is lost or cancelled."
        )
        return "mismatch", text, None
    if verdict is None:
        return "waiting", "No result yet: no outcomes have come that can be compared.", None
    leader, stay = arms[verdict.leader], "Keep the bandit on."
    if verdict.rival < 0:
        return "waiting", f"{leader} is the only arm, so there is nothing to compare.", None
    former, rival = arms[verdict.former], arms[verdict.rival]
    if verdict.cycle:
        if verdict.cycle == DAY:
            first, last = (experiment.moment(phase)[11:] for phase in verdict.phases)
            when = f"from {first[:5]} to {last} each day"
        else:
            first, last = (
                _DAYS[round(phase / DAY) - end] for end, phase in enumerate(verdict.phases)
            )
            when = f"from {first} to {last} each week" if first != last else f"each {first}"
        by = "hour" if verdict.cycle == DAY else "weekday"
        text = f"The lead recurs by {by}: {former} is better {when}, and {leader} at other times."
        return "recurs", f"{text} {stay}", None
    if leader in experiment.abandoned and not _other_leader(experiment, verdict.leader):
        text = f"{leader} did best where the arms ran together, but the bandit has lately left it"
        return "waiting", f"No winner yet: {text}. {stay}", None
    changed = ""
    if verdict.former >= 0:
        when = experiment.moment(verdict.changed)
        changed = f"The lead has changed: {former} led until about {when}"
        if verdict.is_suspected:
            text = f"{former} led until about {when}, and {leader} has led since"
            return "waiting", f"No winner yet: {text}. That could be chance. {stay}", None
        if not verdict.is_settled:
            return "changed", f"{changed}, and {leader} leads now. {stay}", None
        changed, cells = f" {changed}.", cells.where(cells.starts >= verdict.changed)
    found = standardised(cells, verdict.leader)[0]
    gap = abs(found.value[verdict.rival])
    least, most = sorted(-evidence.sign * end[verdict.rival] for end in (found.low, found.high))
    if math.isnan(gap) and cells.trials.sum() < LEAST_TRIALS * len(arms):
        return "waiting", "No result yet: too few outcomes have come.", None
    if math.isnan(gap):
        text = f"{leader} and {rival} have not run together, so they cannot be compared."
        return "apart", text, None
    lead = f"{leader} leads {rival} by {_number(gap)}"
    if verdict.leads[verdict.rival] < 0:
        lead = f"{leader} has the surer record, though {rival} is ahead by {_number(gap)}"
        least, most = -most, -least
    lead += f" (from {_number(least)} to {_number(most)})" if math.isfinite(least) else ""
    if exception := _other_leader(experiment, verdict.leader):
        text = f"The best arm differs by segment: {exception}, though {leader} leads overall."
        return "segments", f"{text} {stay}", None
    age = experiment.now - float(
        min(e.periods.spans[0]["start"] for e in experiment.strata.values() if e.periods.count)
    )
    wait = max(min(WEEK, evidence.window) - age, 0.0) if evidence.is_silent() else 0.0
    if verdict.is_settled and experiment.contextual:
        text = f"{leader} is the best single arm: {lead}. Another may be better in some contexts."
        return "contexts", f"{text} {stay}", None
    if verdict.is_settled and not wait:
        text = f"Ship {leader}: it is better than every other arm."
        return "winner", f"{text} It leads the closest, {rival}, by {_number(gap)}.{changed}", 0.0
    if verdict.is_settled or verdict.could_be_overturned:
        text = f"No winner yet: {lead}, but outcomes that are still to come could overturn that."
        wait = wait or max(age / 2, DAY)
        return "waiting", f"{text} That needs about {experiment.more(wait)}.", wait / DAY
    if verdict.leads[verdict.rival] > verdict.needed[verdict.rival]:
        return "waiting", f"No winner yet: {lead} overall, but not of late. {stay}", None
    more = _time_needed(cells, verdict, age)
    text = f"No winner yet: {lead}, which could be chance."
    if not math.isfinite(more):
        return "waiting", f"{text} It needs more outcomes of both.", None
    more = max(more, wait)
    if verdict.leads[verdict.rival] < 1:
        text += f" They are close, so telling them apart needs at least {experiment.more(more)}"
    else:
        text += f" If the gap holds, that needs about {experiment.more(more)}"
    return "waiting", f"{text}.", more / DAY


def _other_leader(experiment: Experiment, leader: int) -> str | None:
    """A busy segment in which another arm is clearly better."""
    named = [(e.trials, name, e) for name, e in experiment.strata.items() if name is not None]
    for _, name, evidence in sorted(named, reverse=True)[: MOST_SEGMENTS * (len(named) > 1)]:
        cells = cells_of([evidence], experiment.delays, 0, experiment.now)
        z = evidence.sign * terms(cells, leader).summed().z(cells.width)
        if z.max() > REVERSED + 0.2:
            return f"{experiment.arms[z.argmax()]} is better in {name}"
    return None


def _time_needed(cells: Cells, verdict: Verdict, age: float) -> float:
    """At the pace of the last third of the time. A lead under one standard error counts as one."""
    weights = terms(cells, verdict.leader).weight[:, verdict.rival]
    recent = weights[cells.ends >= cells.ends.max() - age / 3].sum()
    if age <= 0 or not recent or not cells.width:
        return math.inf
    needed = min(verdict.needed[verdict.rival], REVERSED + 0.2)
    factor = max((needed / max(verdict.leads[verdict.rival], 1.0)) ** 2, 1.1)
    return float((factor - 1) * weights.sum() / recent * age / 3)


def _number(value: float) -> str:
    return f"{value:,.0f}" if 1e3 <= abs(value) < 1e15 else f"{value:.3g}"


def _duration(seconds: float) -> str:
    size, unit = (
        (DAY, "day") if seconds > DAY else (HOUR, "hour") if seconds > HOUR else (60, "minute")
    )
    count = max(math.ceil(seconds / size - 1e-6), 1)
    return f"{count:,} {unit}{'s' * (count != 1)}"
