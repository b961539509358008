"""From a log to its arms' means over time: weigh the rows, adjust them, test, and fit."""

from dataclasses import dataclass, replace

import numpy as np

from driftbandit.logs.bins import bin_starts, binned
from driftbandit.logs.covariates import Effects, covariates, fit_effects, regression_terms
from driftbandit.logs.dependence import sample_weights
from driftbandit.logs.log import Log
from driftbandit.trends import movement
from driftbandit.trends.bins import Bins


@dataclass(frozen=True)
class Smoothing:
    firsts: np.ndarray  # each bin's first row
    weights: np.ndarray | None  # of each row's trials, as samples
    effects: Effects | None  # if the log has covariates
    bins: Bins  # of the rewards less those effects
    p_value: float  # of no drift
    apart: bool  # whether the arms move against each other
    fit: movement.Fit

    def bin_of_rows(self, log: Log) -> np.ndarray:
        return np.repeat(np.arange(len(self.firsts)), np.diff(self.firsts, append=len(log.chosen)))


def smooth(log: Log, level: float = movement.LEVEL) -> Smoothing:
    """The fit is flat unless the test for drift fires at this level."""
    firsts, weights = bin_starts(log), sample_weights(log)
    effects = fit_effects(log, regression_terms(log)) if covariates(log) else None
    bins = binned(log, firsts, weights, effects.of_rows(log) if effects else None)
    p_value = movement.drift_p_value(bins)
    found = Smoothing(firsts, weights, effects, bins, p_value, False, movement.steady(bins))
    if p_value >= level:
        return found
    found = _fitted(found, log)
    if effects:  # they absorbed a part of the drift, so they are estimated again between its steps
        effects = fit_effects(log, effects.terms, _periods(found, log))
        bins = binned(log, firsts, weights, effects.of_rows(log))
        found = _fitted(replace(found, effects=effects, bins=bins), log)
    return found


def _fitted(found: Smoothing, log: Log) -> Smoothing:
    chance, way = movement.between_p_value(found.bins, log.reward_range == (0, 1))
    apart = chance < movement.LEVEL
    return replace(found, apart=apart, fit=movement.smoothed(found.bins, way, apart))


def _periods(found: Smoothing, log: Log) -> np.ndarray:
    """For each row, how many steps its arm has taken."""
    steps = np.zeros(found.fit.means.shape, np.int64)
    for arm in range(len(log.arms)):
        steps[found.fit.places(arm), arm] = 1
    return steps.cumsum(axis=0)[found.bin_of_rows(log), log.chosen]
