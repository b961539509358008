"""Makes a log ready for replay: a row a decision, each with its probability."""

from dataclasses import replace

import numpy as np
from scipy import special

from driftbandit.errors import InputError
from driftbandit.logs.bins import bin_starts, binned, first_rows, grouped
from driftbandit.logs.dependence import key_groups, trial_variances
from driftbandit.logs.log import Log
from driftbandit.tables.text import listing

MAX_DECISIONS = 50_000_000
LATE = 20  # rows of an arm, after as long a stretch without any
ROWS_AN_ARM = 40  # in each stretch whose shares stand for the probabilities


def single_decisions(log: Log, seed: int) -> Log:
    """Split aggregated rows, and shuffle rows of one time: an export may have sorted them."""
    if log.decisions > MAX_DECISIONS:
        raise InputError(
            f"{log.name} holds {log.decisions:,} decisions, and replay takes {MAX_DECISIONS:,}. "
            "Replay a part, or compare policies on the table that diagnose writes."
        )
    if log.trials is not None:
        log = _amounts(log.take(_canonical(log)), seed) if log.summed else _successes(log)
    times = log.times.values
    if (times[1:] > times[:-1]).all():
        return log
    shuffle = np.random.default_rng(seed).random(len(times))
    return log.take(_canonical(log)[np.lexsort([shuffle, times])])


def _canonical(log: Log) -> np.ndarray:
    """An order by time that does not depend on the order in the file."""
    features = [] if log.contexts is None else list(log.contexts.T)
    more = log.positions, log.trials, log.probabilities, log.rewards, log.chosen
    keys = [key for key in more if key is not None]
    if log.segments is not None:
        keys.insert(0, np.argsort(np.argsort(log.segment_names))[log.segments])
    return np.lexsort([*features, *keys, log.times.values])


def _successes(log: Log) -> Log:
    """Ones and zeros. Shared-out credit leaves a fraction, which one trial gets."""
    assert log.trials is not None
    won, fractions = np.divmod(log.rewards, 1)
    counts = np.column_stack([won, fractions > 0, log.trials - won - (fractions > 0)])
    values = np.column_stack([np.ones_like(won), fractions, np.zeros_like(won)]).ravel()
    cells = np.repeat(np.arange(len(values)), counts.astype(int).ravel())
    return replace(log.take(cells // 3), rewards=values[cells], trials=None)


def _amounts(log: Log, seed: int) -> Log:
    """Each sum shared out at random, so that a learner meets about the noise that it would live.

    The shares are those of gamma variables whose variance explains the scatter between rows.
    """
    assert log.trials is not None
    means, variances = log.rewards / log.trials, trial_variances(log)
    rows = np.repeat(np.arange(len(means)), log.trials.astype(int))
    shapes = np.clip(means**2 / np.maximum(variances[log.chosen], 1e-100), 0.01, 1e6)
    parts = np.random.default_rng([seed, 1]).gamma(shapes[rows]) + 1e-300
    rewards = parts / np.bincount(rows, parts)[rows] * log.rewards[rows]
    return replace(log.take(rows), rewards=rewards, trials=None)


def with_probabilities(log: Log, uniform: bool, estimate: bool) -> tuple[Log, str]:
    """The log with probabilities, and whether they are "logged", "uniform" or "estimated"."""
    log = _with_late_arms(log)
    if uniform:
        offered = _offered(log)
        share = (
            f"1/{len(log.arms)} each"
            if offered.min() == len(log.arms)
            else "alike for the available arms"
        )
        note = f"Probabilities: {share}, because the log was declared uniform."
        if not _looks_uniform(log):
            advice = "Use --estimate-probabilities instead."
            log = replace(log, doubt="the arms' shares of this log are not uniform")
            note = f"Warning: {log.doubt}, so --uniform gives biased results. {advice}"
        return replace(log, probabilities=1 / offered, notes=(*log.notes, note)), "uniform"
    if estimate:
        note = (
            "Probabilities: estimated from each arm's share of the nearby rows. The results are "
            "biased if the choice of arm depended on anything else that affects the reward."
        )
        return replace(log, probabilities=_shares(log), notes=(*log.notes, note)), "estimated"
    if log.probabilities is None:
        raise InputError(
            f"{log.name} has no column of probabilities. Name it with --probability, or give "
            "--uniform if arms were chosen uniformly at random, or --estimate-probabilities "
            "(probability=, uniform=True or estimate_probabilities=True in Python)."
        )
    return log, "logged"


def _offered(log: Log) -> np.ndarray:
    """How many arms each row could have had."""
    available, arm_sets = log.on_offer()
    return arm_sets.sum(axis=1)[available]


def _with_late_arms(log: Log) -> Log:
    """An arm was added partway if chance cannot explain its absence from the first rows."""
    joined, times = np.full(len(log.arms), -np.inf), log.times.values
    for rows in grouped(log.chosen) if log.available is None else ():
        # With a steady share, each of these rows is as likely to fall before the first as after.
        if np.count_nonzero(rows < 2 * rows[0]) > LATE and times[rows[0]] > times[0]:
            joined[log.chosen[rows[0]]] = times[rows[0]]
    if not (late := [arm for arm, time in zip(log.arms, joined, strict=True) if time > -np.inf]):
        return log
    note = f"Policies may choose {listing(late)} only from the row at which the log first did."
    return replace(log, joined=joined, notes=(*log.notes, note))


def _shares(log: Log) -> np.ndarray:
    """Each row's arm's share of the nearby rows that had its segment and its available arms."""
    kinds = [
        codes for codes in (log.segments, log.on_offer()[0]) if codes is not None and codes.any()
    ]
    if not kinds:
        return _nearby_shares(log)
    shares = np.empty(log.decisions)
    for rows in grouped(np.unique(np.column_stack(kinds), axis=0, return_inverse=True)[1]):
        shares[rows] = _nearby_shares(log.take(rows))
    return shares


def _nearby_shares(log: Log) -> np.ndarray:
    firsts = first_rows(log, max(1, log.decisions // (ROWS_AN_ARM * len(log.arms))))
    sizes = np.diff(firsts, append=log.decisions)
    stretch = np.repeat(np.arange(len(firsts)), sizes)
    cell = stretch * len(log.arms) + log.chosen
    return np.bincount(cell)[cell] / sizes[stretch]


def _looks_uniform(log: Log) -> bool:
    if not (complete := _offered(log) == len(log.arms)).all():
        return not complete.any() or _looks_uniform(log.take(complete))
    counts = binned(log, bin_starts(log, 20 * len(log.arms))).coarsened(10).counts
    expected = counts.mean(axis=1, keepdims=True)
    # A returning key repeats its arm, which makes the shares vary more.
    repeats = (
        1 if log.keys is None else (np.bincount(key_groups(log.keys)) ** 2).sum() / log.decisions
    )
    statistic = ((counts - expected) ** 2 / expected).sum() / repeats
    return not special.chdtrc(counts.size - len(counts), statistic) < 1e-4
