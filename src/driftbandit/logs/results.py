"""A log as the table of evidence, from which a live bandit's results come too."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from driftbandit.evidence import periods as column
from driftbandit.evidence.delays import blank_delays
from driftbandit.evidence.editing import remeasure
from driftbandit.evidence.evidence import MOST_INVERSE, MOST_PERIODS, Evidence
from driftbandit.evidence.periods import DAY, PER_METRIC, SPAN, Periods
from driftbandit.evidence.results import Experiment, results_of
from driftbandit.logs.bins import MAX_CELLS, binned, first_rows, gaps, grouped
from driftbandit.logs.dependence import assignments, key_groups
from driftbandit.logs.log import Log
from driftbandit.logs.units import Units
from driftbandit.protocol.results import Results
from driftbandit.tables.names import CONTROL
from driftbandit.tables.text import key
from driftbandit.trends.bins import ratio

LEAST_ROWS, ROWS_AN_ARM = 48, 4  # in a period
ABSENT = 20  # rows: of an arm, and before or after all of them, for it to have come or gone


def experiment_of(log: Log, offsets: np.ndarray | None = None) -> Experiment:
    """`offsets` are the effects of the rows' contexts, for a log without probabilities."""
    # The inverses of some other chance than the arm's would not average the number of arms.
    inverse = 0.0 if log.probabilities is None else float(np.mean(1 / log.probabilities))
    weighted = log.trials is None and 0.5 < inverse / len(log.arms) < 2
    if not weighted:
        effects = 0.0 if offsets is None else offsets * (1 if log.trials is None else log.trials)
        log = replace(log, rewards=log.rewards - effects, probabilities=None)
    trials = assignments(log)[0]
    strata = tabulated(trials, [trials.rewards], [np.nan], weighted)
    now, delays = float(clock(log)[-1]), blank_delays(len(log.arms))
    return Experiment(log.arms, strata, delays, now, contextual=log.contexts is not None)


def tabulated(
    trials: Log, outcomes: Sequence[np.ndarray], silence: Sequence[float], weighted: bool
) -> dict[str | None, Evidence]:
    """A table for each segment. `outcomes` are the rewards and then any metrics, or NaN for none.

    Arms that are chosen by context compare fairly only if the trials are `weighted`.
    """
    units, strata = Units.of(trials), {}
    timed = replace(trials, times=replace(trials.times, values=clock(trials)))
    least, greatest = np.array([_range(trials, *pair) for pair in enumerate(outcomes)]).T.copy()
    meant, sign = np.array([units.shown(silence[0]), *silence[1:]]), -1.0 if units.costs else 1.0
    for name, rows in _segments(trials).items():
        part, own = timed.take(rows), [values[rows] for values in outcomes]
        room = MAX_CELLS * len(part.chosen) // (len(trials.chosen) * len(trials.arms))
        periods = _periods(part, _period_starts(part, min(room, MOST_PERIODS)), own, weighted)
        if units.costs:  # results are in the user's own units
            cells = periods.cells.T
            cells[column.TOTAL] = units.cost_origin * cells[column.OUTCOMES] - cells[column.TOTAL]
        repeats = _repeats(part, units.shown(own[0]), meant[0])
        strata[name] = Evidence(periods, meant, least, greatest, repeats, sign)
        remeasure(strata[name])
    return strata


def results_in(log: Log, experiment: Experiment, baseline: str | None = None) -> Results:
    """The results, with times as the log has them."""
    baseline = baseline or experiment.baseline or _baseline(experiment)
    found = results_of(replace(_Logged(**vars(experiment), log=log), baseline=baseline))
    return found if log.times.calendar else replace(found, days_needed=None)


@dataclass(kw_only=True)
class _Logged(Experiment):
    log: Log

    def moment(self, time: float) -> str:
        log, times = self.log, self.log.times
        if times.calendar:
            return super().moment(time).replace(" UTC", f" {times.zone}".rstrip())
        row = min(int(np.searchsorted(clock(log), time)), len(times.values) - 1)
        return f"{log.columns.get('time', 'row')} {times.label(times.values[row])}"

    def more(self, seconds: float) -> str:
        if self.log.times.calendar:
            return super().more(seconds)
        return f"{float(f'{seconds / DAY * self.log.decisions:.2g}'):,.0f} more decisions"


def clock(log: Log) -> np.ndarray:
    """Each row's time on the log's own clocks. Without dates it lasts a day, too short to recur."""
    times = log.times.values
    if log.times.calendar:  # which must not go back when summer time ends
        return np.maximum.accumulate(log.times.local(times)) if log.times.offsets else times
    return (times - times[0]) * (DAY / (times[-1] - times[0] or 1))


def _baseline(experiment: Experiment) -> str:
    """An arm that is named as the control, or else the first that often ran beside others."""
    played = experiment.cells().trials > 0
    beside = (played.sum(axis=1) - 1) @ played
    named = [arm for arm in experiment.arms if key(arm) in CONTROL]
    return named[0] if named else experiment.arms[int((2 * beside >= beside.max()).argmax())]


def _segments(log: Log) -> dict[str | None, np.ndarray | slice]:
    """The rows of each. Those without one share a table with any that are too many to fit."""
    if log.segments is None:
        return {None: slice(None)}
    ranks = np.argsort(np.argsort(-np.bincount(log.segments), kind="stable"))
    fits = ranks < MAX_CELLS // (4 * len(log.arms))
    is_own = fits & np.array(log.segment_names[: len(fits)], object).astype(bool)
    codes, names = np.where(is_own[log.segments], log.segments + 1, 0), (None, *log.segment_names)
    return {names[codes[rows[0]]]: rows for rows in grouped(codes)}


def _period_starts(log: Log, most: int) -> np.ndarray:
    """Each period's first row. A period ends where the log pauses, or an arm comes or goes."""
    times, n_arms, is_counted = log.times.values, len(log.arms), log.trials is not None
    firsts = np.r_[0, np.flatnonzero(np.diff(times)) + 1]
    if len(firsts) < len(times) and not is_counted and "time" not in log.columns:
        return firsts[:1]  # the arms' rows were only laid side by side
    if is_counted and len(firsts) <= min(most, 0.9 * len(times)):
        return firsts
    size = 2 * n_arms if is_counted else max(LEAST_ROWS, ROWS_AN_ARM * n_arms)
    starts = first_rows(replace(log, trials=None), max(min(len(times) // size, most), 1))
    rows, least = np.arange(len(times)), 1 if is_counted else ABSENT
    came, went = np.full(n_arms, len(times)), np.zeros(n_arms, int)
    came[log.chosen[::-1]], went[log.chosen] = rows[::-1], rows
    ends = np.c_[
        np.searchsorted(times, times[came % len(times)]),
        np.searchsorted(times, times[went], "right"),
    ]
    ends = ends[np.bincount(log.chosen, minlength=n_arms) >= least].ravel()
    edges = np.r_[ends, np.searchsorted(times, gaps(times)[:, 1])]
    edges = np.unique(edges[(edges >= least) & (edges <= len(times) - least)])
    return np.union1d(starts, edges) if len(edges) <= 4 * most else starts


def _periods(log: Log, firsts: np.ndarray, outcomes: list[np.ndarray], weighted: bool) -> Periods:
    """With weights, a cell keeps its number of trials, and has their weighted mean."""
    inverses = weights = None
    if log.probabilities is not None:
        inverses = np.minimum(
            1 / log.probabilities, MOST_INVERSE * (len(log.arms) if weighted else 1)
        )
        weights = inverses if weighted else None
    whole = binned(log, firsts, weights)
    trials, scale = whole.decisions, ratio(whole.decisions, whole.counts)
    cells = np.zeros((column.TOTAL + PER_METRIC * len(outcomes), *trials.shape))
    cells[[column.SHOWN, column.TRIALS]] = trials
    if log.available is None:
        offered = 1.0 * (trials > 0)
        # A bandit may pass over an arm for a while, so it is on offer from its first period on.
        offered = np.maximum.accumulate(offered) if log.trials is None else offered
    else:
        assert log.arm_sets is not None
        shares = log.arm_sets / log.arm_sets.sum(axis=1, keepdims=True).clip(1)
        offered = np.array(
            [shares[sets].sum(axis=0) for sets in np.split(log.available, firsts[1:])]
        )
    cells[column.OFFERED] = ratio(offered, offered.sum(1, keepdims=True)) * trials.sum(1)[:, None]
    if inverses is not None:
        squared = binned(log, firsts, inverses**2).counts
        if weighted:
            cells[column.CLUSTERED] = squared * scale**2 - trials
        else:
            cells[column.INVERSE] = binned(log, firsts, inverses).counts
            cells[column.INVERSE_SQUARED] = squared
    for metric, values in reversed(list(enumerate(outcomes))):
        bins, at = whole, PER_METRIC * metric
        if metric or np.isnan(values).any():
            known = ~np.isnan(values) * (1.0 if weights is None else weights)
            bins = binned(replace(log, rewards=np.nan_to_num(values)), firsts, known)
        cells[column.OUTCOMES], cells[column.TOTAL + at] = scale * bins.counts, scale * bins.sums
        if not log.summed:
            cells[column.SCATTER + at] = scale * bins.deviations(ratio(bins.sums, bins.counts))[1]
    cells[column.UNSQUARED] = trials * log.summed
    spans = np.zeros(len(firsts), SPAN)
    spans["start"], spans["end"], spans["shown"] = whole.starts.values, whole.ends, trials.sum(1)
    return Periods(spans, np.ascontiguousarray(cells.transpose(1, 2, 0)), len(spans), len(spans))


def _range(log: Log, metric: int, values: np.ndarray) -> list[float]:
    if log.trials is not None:
        values = values / log.trials if log.summed else np.array([0.0, 1.0])
    ends = np.array([np.fmin.reduce(values), np.fmax.reduce(values)])
    if np.isnan(ends).any():
        return [np.inf, -np.inf]
    return sorted(ends if metric else Units.of(log).shown(ends))


def _repeats(log: Log, values: np.ndarray, silence: float) -> np.ndarray:
    """Over the pairs of trials of one key and arm: their products, their sums, and their number."""
    if log.keys is None or log.trials is not None:
        return np.zeros(3)
    pairs = key_groups(log.keys).astype(np.int64) * len(log.arms) + log.chosen
    groups = np.unique(pairs, return_inverse=True)[1]
    counted = ~np.isnan(values) | ~np.isnan(silence)
    values = np.nan_to_num(values - np.nan_to_num(silence))
    counts, sums, squares = (np.bincount(groups, x) for x in (counted, values, values**2))
    products = (sums**2 - squares).sum() / 2
    return np.array([products, (counts - 1) @ sums, counts @ (counts - 1) / 2])
