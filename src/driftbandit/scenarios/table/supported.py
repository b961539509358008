"""Observed means hold sampling noise, which a simulation would play as if it were drift."""

import numpy as np
from scipy import special

from driftbandit.tables import Times
from driftbandit.trends import movement
from driftbandit.trends.bins import MIN_SAMPLES, MIN_SUMMED_ROWS, Bins, ratio

LEVEL = 0.01  # of each of the two tests: whether the arms differ, and whether they move


def supported_means(means: np.ndarray, trials: np.ndarray, summed: bool) -> tuple[np.ndarray, str]:
    """Means [period, arm] with only the gaps and steps that the trials support, and a note."""
    if summed and len(means) < 2 * MIN_SUMMED_ROWS:
        return means, "Warning: these few sums cannot show how much of their movement is noise."
    known = ~np.isnan(means)
    counts, values = trials * known, np.nan_to_num(means)
    if summed:  # a sum hides how its trials vary, so the row is the sample
        counts = counts * ratio(counts.sum(axis=0), (counts**2).sum(axis=0))
    sums = counts * values
    starts = Times(np.arange(len(means), dtype=float), calendar=False)
    least = MIN_SUMMED_ROWS if summed else MIN_SAMPLES
    bins = Bins(
        counts, sums, sums * values if summed else sums, trials, starts, starts.values, least
    )
    fit, apart = _fitted(bins, summed)
    note = "Each arm's mean steps only where its trials show more than sampling noise."
    if not apart and len(bins.rates) > 1 and not _arms_differ(bins, fit):
        fit = _fitted(bins.pooled(), summed)[0]
        note = "The trials cannot tell the arms apart, so they are played as equals."
    return np.where(known, fit if summed else fit.clip(0, 1), np.nan), note


def _fitted(bins: Bins, summed: bool) -> tuple[np.ndarray, bool]:
    """The means, and whether the arms move against each other."""
    if movement.drift_p_value(bins) >= LEVEL:
        return movement.steady(bins).means, False
    chance, way = movement.between_p_value(bins, bounded=not summed)
    return movement.smoothed(bins, way, chance < LEVEL).means, chance < LEVEL


def _arms_differ(bins: Bins, fit: np.ndarray) -> bool:
    """A chi-square test of each arm against all the arms, within the stretches of the fit."""
    parts = bins.merged(np.r_[0, np.flatnonzero(np.diff(fit, axis=0).any(axis=1)) + 1])
    counts, whole = parts.counts, parts.pooled()
    excess, squares = parts.deviations(ratio(whole.sums, whole.counts))
    variances = ratio(squares.sum(axis=1, keepdims=True), whole.counts)
    expected = (variances * counts).sum(axis=0)
    statistic = ratio(excess.sum(axis=0) ** 2, expected).sum()
    return bool(special.chdtrc(counts.shape[1] - 1, statistic) < LEVEL)
