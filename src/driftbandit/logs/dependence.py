"""What a row is worth as evidence, when a log's trials are not independent or not seen singly."""

from dataclasses import replace

import numpy as np

from driftbandit.live.export import first_visits
from driftbandit.logs.bins import grouped
from driftbandit.logs.log import Log
from driftbandit.trends.bins import ratio

STICKY = 0.99  # the share of returning keys that keep their arm
CHI_SQUARE_MEDIAN = 0.4549  # with one degree of freedom


def sample_weights(log: Log) -> np.ndarray | None:
    """How much of an independent sample each row's trials are worth; None if one each."""
    if log.summed and log.trials is not None:
        return _summed_weights(log.chosen, log.trials)
    if log.keys is not None and log.trials is None:
        return _key_weights(log, log.keys)
    return None


def key_groups(keys: np.ndarray) -> np.ndarray:
    """A code for each row's key. A row without a key is a group of its own."""
    return np.where(keys >= 0, keys, keys.max() + np.cumsum(keys < 0))


def clusters(log: Log) -> np.ndarray | None:
    """For single decisions, codes for the groups whose errors may be related; None if none are.

    Trials that were split from summed rows are known only a period at a time.
    """
    if log.summed:
        periods = np.unique(log.times.values, return_inverse=True)[1]
        rows = len(np.unique(periods * len(log.arms) + log.chosen))
        return periods // round(len(log.arms) * (periods[-1] + 1) / rows)
    return None if log.keys is None else np.unique(key_groups(log.keys), return_inverse=True)[1]


def assignments(log: Log) -> tuple[Log, np.ndarray | None]:
    """A row for each time that an arm was drawn, and which of them each row of the log follows.

    A sticky key's visits follow one draw, whose reward is their mean. Without a column of visits,
    keys count as sticky if hardly any of them changes its arm.
    """
    if log.keys is None or log.trials is not None:
        return log, None
    origins = first_visits(log.keys, log.chosen, log.visits, log.positions)
    firsts, origins = np.unique(origins, return_inverse=True)
    returns = len(origins) - len(np.unique(key_groups(log.keys)))
    repeats = len(origins) - len(firsts)
    if not repeats or (log.visits is None and repeats < STICKY * returns):
        return log, None
    means = np.bincount(origins, log.rewards) / np.bincount(origins)
    return replace(log.take(firsts), rewards=means), origins


def trial_variances(log: Log) -> np.ndarray:
    """The variance of one trial of each arm, from the differences between successive summed rows.

    The median ignores the few differences that are changes.
    """
    assert log.trials is not None
    variances = np.zeros(len(log.arms))
    for rows in grouped(log.chosen):
        if len(rows) > 1:
            inverses = 1 / log.trials[rows]
            squares = np.diff(log.rewards[rows] * inverses) ** 2 / (inverses[1:] + inverses[:-1])
            variances[log.chosen[rows[0]]] = np.median(squares) / CHI_SQUARE_MEDIAN
    return variances


def _summed_weights(chosen: np.ndarray, trials: np.ndarray) -> np.ndarray:
    """A sum hides its trials' variance, so the row is the sample.

    An arm's rows add up to Kish's effective number of them, which is safe whether their scatter
    comes from single trials or from whole rows.
    """
    return ratio(np.bincount(chosen, trials), np.bincount(chosen, trials**2.0))[chosen]


def _key_weights(log: Log, keys: np.ndarray) -> np.ndarray:
    """One over the design effect 1 + (m - 1)ρ, for m rows of a key and arm that correlate by ρ."""
    counts = np.bincount(log.chosen)
    errors = log.rewards - ratio(np.bincount(log.chosen, log.rewards), counts)[log.chosen]
    errors = ratio(errors, np.sqrt(ratio(np.bincount(log.chosen, errors**2), counts))[log.chosen])
    cells = key_groups(keys).astype(np.int64) * len(log.arms) + log.chosen
    groups = np.unique(cells, return_inverse=True)[1]
    sizes = np.bincount(groups).astype(float)
    products = np.bincount(groups, errors) ** 2 - np.bincount(groups, errors**2)
    # The first estimate follows the few heaviest keys, and the second the many light ones.
    by_pair = ratio(products.sum(), sizes @ (sizes - 1))
    by_row = ratio(ratio(products, sizes - 1).sum(), sizes[sizes > 1].sum())
    correlation = np.clip(max(by_pair, by_row), 0, 1)
    return (1 / (1 + (sizes - 1) * correlation))[groups]
